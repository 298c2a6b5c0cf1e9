"""Random functions that mix array work with calls that never compile: same results, writes and effects."""

import contextlib
import textwrap
import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import define, difference, outcome

from jitmlir.dispatch import estimates
from jitmlir.dispatch.policy import Unit
from jitmlir.dispatch.regions import residual, sites
from jitmlir.driver import options

ARRAYS = ("a", "b", "c", "d")

EXPRESSIONS = (
    "({e} + {e})",
    "({e} * 0.5 - {e})",
    "({e} * {n})",
    "np.abs({e})",
    "{e}[::-1]",
    "({e} + {e}[k])",
    "w.see({e})",
    "({e} + w.spoil({v}))",
    "(w.fail() + {e})",
    "({e} if w.flip() else {e})",
    "helper({e}, w)",
    "(peek() + {e})",
    "(w.box.x - {e})",
    "[{e} * j + 1 for j in w.some()][-1]",
    "(e := {e} + 1)",
)
SIMPLE = (
    "{v} = {e}",
    "{v} = {v} * 0.5 + {v}",
    "{v} = {v} - {v} * 0.25",
    "{v}, {v} = {e}, {e}",
    "{v} += {e}",
    "{v}[1:] = {e}[:-1]",
    "{v}[k] += {e}[0] * 2",
    "w.box.x += {e} * 0.5",
    "w.table['x'] -= {e} * 0.5",
    "k = k + 2",
    "k = int(w.flip())",
    "w.see({e})",
    "w.fail()",
    "if w.flip(): return {e}",
    "if {v}[0] > {v}[1]: return {e}",
    "if w.flip(): {jump}",
    "if {v}[0] < {v}[2]: {jump}",
)
COMPOUND = (
    "if w.flip():\n{block}\nelse:\n{block}",
    "if w.see({e})[0] > {e}[1]:\n{block}",
    "if {v}[1] > 0:\n{block}",
    "for i in range(2):\n{loop}",
    "for i in w.some():\n{loop}\nelse:\n{block}",
    "while w.flip():\n{loop}",
    "try:\n{block}\nexcept (KeyError, IndexError):\n{block}",
    "try:\n{block}\nfinally:\n{block}",
    "try:\n{block}\n    w.fail()\nexcept LookupError:\n{block}\nelse:\n{block}\nfinally:\n    w.see({v})",
    "with w.forgiving():\n{block}",
    "match w.flip():\n  case True:\n{block}\n  case _:\n{block}",
)


class World:
    """Everything here is logged, and none of it can be compiled."""

    def __init__(self, seed):
        self.log, self.random = [], np.random.default_rng(seed)
        self.box, self.table = types.SimpleNamespace(x=np.ones(4)), {"x": np.ones(4)}

    def see(self, value):
        self.log.append(np.copy(value))
        return value

    def flip(self):
        return self.see(bool(self.random.integers(2)))

    def some(self):
        return iter(self.see([1.0, 2.0]))

    def spoil(self, array):
        array[self.see(self.random.integers(4))] += 1
        self.box.x, self.table["x"] = self.box.x + 1, self.table["x"] + 1
        return 1.0

    def fail(self):
        return {False: 1.0}[self.flip()]

    @contextlib.contextmanager
    def forgiving(self):
        self.see(1)
        with contextlib.suppress(LookupError):
            yield
        self.see(2)


def helper(x, w):
    return w.see(x * 2 - 1) + x


def filled(random, template, depth=0, nesting=0, in_loop=False):
    def block(in_loop):
        kinds = [SIMPLE, SIMPLE, COMPOUND] if nesting < 2 else [SIMPLE]
        templates = [random.choice(random.choice(kinds)) for _ in range(random.randint(1, 3))]
        lines = [filled(random, template, 0, nesting + 1, in_loop) for template in templates]
        return textwrap.indent("\n".join(lines), "    ")

    def expression():
        is_leaf = depth > 1 or random.random() < 0.4
        return filled(random, "{v}" if is_leaf else random.choice(EXPRESSIONS), depth + 1)

    makers = {
        "v": lambda: random.choice(ARRAYS),
        "n": lambda: random.choice(["2", "-0.5", "k"]),
        "e": expression,
        "jump": lambda: random.choice(["break", "continue"]) if in_loop else "k = 0",
        "block": lambda: block(in_loop),
        "loop": lambda: block(True),
    }
    parts = template.replace("}", "{").split("{")
    return "".join(makers[part]() if n % 2 else part for n, part in enumerate(parts))


@st.composite
def programs(draw):
    random = draw(st.randoms(use_true_random=True))
    return [
        "def f(a, b, w, helper):",
        f"    c, d, k, peek = a + 1, b * 2, 1, lambda: {random.choice(['1.0', '1.0', 'c'])}",
        *filled(random, "{block}\n{block}").splitlines(),
        f"    return {random.choice(ARRAYS)}, k",
    ]


def observed(function, seed):
    a, b, world = np.array([1.0, -2.0, 3.0, 0.5]), np.array([4.0, 0.25, -1.0, 2.0]), World(seed)
    return outcome(function, a, b, world, helper), a, b, world.log, world.box, world.table


@pytest.fixture(scope="module", autouse=True)
def every_region_is_worth_compiling():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(estimates, "saving", lambda *_: sites.policy.LEAST_SAVING)
        yield


@settings(max_examples=settings.default.max_examples // 2)
@given(programs(), st.booleans())
def test_a_rewritten_function_does_what_it_did(lines, explains):
    function = define(lines)
    unit = Unit(options.checked(threads=1, cache=False), threshold=0, explains=explains)
    rewritten = residual.rewrite(function.__code__, function.__globals__, unit).like(function)
    for seed in range(4):
        found = difference(observed(function, seed), observed(rewritten, seed))
        assert found is None, "\n".join([found, *lines])
