"""Under IPython's `%autoreload`, an edit reaches a decorated function wherever it reaches a plain one."""

import pytest
from interpreters import run, written

MODULE = """
import functools
from jitmlir import compile as jit

def doubled(function):
    @functools.wraps(function)
    def wrapper(a):
        return function(a) * 2
    return wrapper

@jit
def f(a, k=1, *, shift=0):
    "First."
    return a * k + shift

@jit
@doubled
def under(a):
    return a + 10

@doubled
@jit
def over(a):
    return a + 20

class Base:
    def method(self, a):
        return a + 30

class Model(Base):
    @jit
    def method(self, a):
        return a + 40

    @staticmethod
    @jit
    def static(a):
        return a + 50

    @classmethod
    @jit
    def of_class(cls, a):
        return a + 60
"""

EDITS = [
    ("a * k", "a * k * 100"),
    ("k=1, *, shift=0", "k=2, *, shift=7"),
    ("First", "Second"),
    ("a + 40", "a + 41"),
    ("a + 50", "a + 51"),
    ("a + 10", "a + 11"),
    ("a + 20", "a + 21"),
    ("a + 60", "a + 61"),
    ("import functools", "import functools\nlen('which takes a whole reload')"),
    ("* 100", "* 200"),
    ("@jit\ndef f", "def f"),
    ("def f(a, k=2", "@jit\ndef f(a, k=3"),
]

#: This gives the function a closure, which only the newer of IPython's two reloaders can follow.
ANOTHER_DECORATOR = [EDITS[0], ("@jit\ndef f", "@doubled\n@jit\ndef f"), EDITS[1]]

SESSION = """
import pathlib
from IPython import InteractiveShell

text, file = {text!r}, pathlib.Path(__file__).with_name("edited.py")
file.write_text(text)
shell = InteractiveShell.instance()
shell.run_cell("%load_ext autoreload")
shell.run_cell("%autoreload {mode}")
shell.run_cell("from edited import f, under, over, Model; import numpy as np")
shell.run_cell("a, model = np.ones(1), Model(); bound = model.method; functions = f, under, over, bound")
shell.run_cell("functions += Model.static, Model.of_class")
for number, edit in enumerate([("", ""), *{edits!r}]):
    file.write_text(text := text.replace(*edit))
    os.utime(file, (2**32 + number,) * 2)
    shell.run_cell("print(*(g(a) for g in functions), model.method(a), f.__doc__, f.__name__)")
shell.run_cell("print(hasattr(f, 'cache_info') and any(f.cache_info()))")
"""


@pytest.mark.parametrize(
    ("mode", "edits"),
    [("2", EDITS), ("2", ANOTHER_DECORATOR), ("2 --full", EDITS), ("3", EDITS)],
    ids=["2", "another decorator", "full", "3"],
)
def test_edits_reach_what_was_imported_before(tmp_path, mode, edits):
    def session(text):
        script = written(tmp_path, SESSION.format(text=text, mode=mode, edits=edits))
        return run(script, IPYTHONDIR=str(tmp_path), PYTHONDONTWRITEBYTECODE="1").splitlines()

    *want, _ = session(MODULE.replace("from jitmlir import compile as jit", "jit = lambda f: f"))
    *got, is_compiled = session(MODULE)
    assert got == want
    assert len(want) == len(edits) + 1 and want[1].startswith("[100.]")
    assert is_compiled == "True"
