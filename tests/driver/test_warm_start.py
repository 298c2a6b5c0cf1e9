"""A later process neither traces nor is served stale code."""

import pytest
from interpreters import run, written

PROGRAM = """
import enum
from typing import NamedTuple

SCALE, TABLE, OPTIONS = 2.0, np.array([1.0, 2.0]), {"shift": 1}

class Mode(enum.Enum):
    LOW, HIGH = 1, 2

class Pair(NamedTuple):
    left: float
    right: float = 5.0

class Base:
    gain = 3.0
    def apply(self, x):
        return x * self.gain

class Layer(Base):
    @property
    def bias(self):
        return 0.5

def closure(k):
    return lambda x: x + k

def helper(x, power=2, *, sign=1):
    return sign * x**power

shifted, step = closure(7), np.floor

def work(x, layer):
    y = layer.apply(helper(x)) + layer.bias + Pair(1.0).right + (Mode.HIGH is Mode.LOW)
    return step(shifted(y) * SCALE + TABLE[1] + OPTIONS["shift"])

f, x = jitmlir.compile(work, strict=True), np.linspace(0, 3, 50)
assert np.array_equal(f(x, Layer()), work(x, Layer()))
print("jitmlir.tracing.tracer" in sys.modules)
"""

EDITS = {
    "global": ("= 2.0, np", "= 4.0, np"),
    "global's type": ("= 2.0, np", "= np.float32(2.5), np"),
    "array's contents": ("[1.0, 2.0]", "[1.0, 9.0]"),
    "dict's item": ('"shift": 1', '"shift": 6'),
    "helper": ("sign * x", "sign + x"),
    "default": ("power=2", "power=1"),
    "keyword's default": ("sign=1", "sign=-1"),
    "closure": ("closure(7)", "closure(8)"),
    "ufunc": ("np.floor", "np.ceil"),
    "class attribute": ("gain = 3.0", "gain = 1.0"),
    "method": ("x * self.gain", "x - self.gain"),
    "override": ("class Layer(Base):", "class Layer(Base):\n    def apply(self, x): return x"),
    "property": ("return 0.5", "return 2.5"),
    "named tuple's default": ("= 5.0", "= 8.0"),
    "enum's alias": ("HIGH = 1, 2", "HIGH = 1, 1"),
}


def test_second_process_does_not_import_the_tracer(tmp_path):
    script = written(tmp_path, PROGRAM)
    assert [run(script, PYTHONHASHSEED=seed) for seed in "12"] == ["True", "False"]


@pytest.mark.parametrize("edits", [list(EDITS)[start::3] for start in range(3)], ids=", ".join)
def test_edit_is_never_stale(tmp_path, edits):
    """Each run checks its own result, and differs from the last by one more edit."""
    text = PROGRAM
    run(written(tmp_path, text))
    for old, new in map(EDITS.get, edits):
        assert text.count(old) == 1
        run(written(tmp_path, text := text.replace(old, new)))


def test_moved_file_warns_from_where_it_is_now(tmp_path):
    text = """
        import warnings
        with warnings.catch_warnings(record=True) as given:
            jitmlir.compile(lambda x: 1 / x, strict=True)(np.zeros(3))
        print(given[0].filename)
    """
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
        assert run(script := written(tmp_path / name, text)) == str(script)


def test_function_that_cannot_compile_is_not_tried_again(tmp_path):
    text = """
        f = jitmlir.compile(lambda a: a + "!")
        print(f(np.array(["a"], object))[0], "jitmlir.tracing.tracer" in sys.modules)
    """
    script = written(tmp_path, text)
    assert [run(script), run(script)] == ["a! True", "a! False"]


#: Each has a `{}` for what is edited, and the two texts to put there.
UNGUARDED = {
    "enum's truth": (
        "class M(enum.Enum):\n    A = 1\n    def __bool__(s): return {}\nf = lambda x: x + 1 if M.A else x",
        (True, False),
    ),
    "metaclass's text": (
        "class Meta(type):\n    def __repr__(cls): return '{}'\n"
        "K = Meta('K', (), dict())\nf = lambda x: x * len(repr(K))",
        ("a", "bb"),
    ),
    "mutable default of a field": (
        "class P(typing.NamedTuple):\n    w: list = [{}]\nf = lambda x: x * P().w[0]",
        (1.0, 5.0),
    ),
    "property over a field": (
        "class P(collections.namedtuple('P', 'a')):\n    a = property(lambda self: {})\n"
        "f = lambda x: x * P(1).a",
        (2, 3),
    ),
    "attribute that becomes a property": (
        "class L:\n    n = 0\nlayer = L()\ndef counted(self):\n    L.n += 1\n    return np.floor\n{}\n"
        "def f(x):\n    y = layer.act(x) + L.n\n    L.n = 0\n    return y",
        ("layer.act = np.floor", "L.act = property(counted)"),
    ),
    "print options": (
        "np.set_printoptions(legacy={})\nf = lambda x: x * len(repr(np.float64(2)))",
        (False, "'1.25'"),
    ),
    "order of a set display": (
        "def f(x):\n    for k in {{'a', 'bb', 'ccc', 'dddd', 'eeeee', 'ffffff'}}:\n"
        "        x = x * 2 + len(k)\n    return x{}",
        ("", ""),
    ),
}


@pytest.mark.parametrize("name", UNGUARDED)
def test_what_tracing_would_run_is_never_stale(tmp_path, name):
    template, texts = UNGUARDED[name]
    for seed, text in zip("12", texts, strict=True):
        check = "print(np.array_equal(jitmlir.compile(f)(np.arange(3.0)), f(np.arange(3.0))))"
        script = written(tmp_path, f"import collections, enum, typing\n{template.format(text)}\n{check}")
        assert run(script, PYTHONHASHSEED=seed) == "True"
