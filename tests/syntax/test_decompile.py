"""Syntax recovered from bytecode: what comes back, that it behaves the same, and what is refused."""

import ast
import contextlib
import random
import sys
import textwrap

import pytest

from jitmlir.syntax.decompile import Unrecoverable, recover
from jitmlir.syntax.decompile.equivalence import equivalent

# Bodies of `def f(a, b, c)` that come back as they were written.
EXACT = r"""
return -a + +b * ~c - a @ b // c % 2 ** a / (a << 1 >> b & c | a ^ b)
return -1, (-2.5, -0.0, (1j, None, ..., b'x')), (-1) ** a
return a[1:], a[:, ::-1], a[b:c:2, None], a[b, :c], a[:]
return g(a, b, key=c), np.sum(a, axis=0).max(), a.b.c(), g()
return g(*a), g(b, *a, c), g(**a), g(a, *b, x=1, **c, y=2), a.m(*b, x=c)
return [a, *b], (*a, b), {a, *b}, {a: b, **c}, {'x': a, 'y': b}, [1, 2, 3], [], {}
return a is b, a is not None, a in b, a not in c, not a
return g(a < b <= c != 4, a < (b if c else a) < c)
return g(a and b, a or b or c, a and b or c, (a or b) and c, a or b and c, not a and b)
return g(a if b else c, a if not b else c if a and c else b, (a or b) if c else 0)
return f'{a} and {b!r:>{c}.2f}', f'{a:3}', f'{a!s}'
return lambda x, /, y=a, *z, k=1, **w: x + b
return lambda: a if b else c, lambda: None
return [x * y for x in a if x if not b for y in x]
return {x for x in a}, {k: v for k, v in a if k or v}, sum(x + b for x in a)
x = [[y + c for y in x] for x in a]; return x
return [x if x else b for x in a if 0 < x < c], g(x for x in g())
return any(x for x in a), tuple(x for x in b), all(x > c for x in a), list(x for x in a), set(x for x in a)
g(None, None, None); return a[1:2], a[True:], a[1:-1, ::-1]
return g(x := a + 1, x)
x = y = a[0] = a.b = c
a[0] = x = y = c
a, b = b, a
a, b, c = c, a, b
a[0], a[1] = a[1], a[0]
x, a.y, z = a + 1, b or c, g(c)
w, x, y, z = a, b, c, a
(x, y), *z, w = a
x, y = z = a
_, _, x = a; return [y for y, _, _ in b]
a += 1; a[b] -= c; a.x *= 2; a[1:b] /= c; a[b, :] @= c; a[b] **= b if c else a
del a[0]; del a.x; del a[1:]; del b
g(a); a and g(b)
global x, y\nx = a; del y
import os; import os.path; import numpy as np; import a.b.c as d; from . import x; from m import y as z, w
assert a; assert a and b, 'no'; assert a or not b, g(); return c
raise ValueError(a) from b
if a:\n raise
if a:\n x = 1\nelif b is None:\n x = 2\nelse:\n x = 3\nreturn x
if a and not b or c:\n g()\nreturn a
if not a and b not in c:\n g()\nreturn a
if 0 <= a < b and c:\n g()\nreturn a
if a if b else c:\n g()\nreturn a
if a:\n return b\nif b:\n return c\ng()
for x, (y, z) in a:\n for w in x:\n  g(w)\n g(y)
for x in a:\n if x:\n  break\n g(x)\nelse:\n g()\nreturn x
for x in a:\n for y in x:\n  if y:\n   return y\n  if b:\n   return 1\nreturn a
for x in a:\n if x:\n  if b:\n   continue\n  g(1)\n g(2)
for x in a:\n if x:\n  return x\nreturn b.get(c)
while a < b and c:\n a += 1\nreturn a
while a:\n g()\n if b:\n  break\n g()\nelse:\n g(1)\nreturn a
while True:\n a += 1\n if a > b:\n  break\n g()\nreturn a
while (x := g()):\n while b:\n  g(x)\n g()
def h(x: int, y=1, *, z=b) -> float:\n 'Text.'\n nonlocal a\n a += x\n return c\nreturn h
@g\n@a.b(1)\ndef h():\n yield a\nreturn h
with g(a) as x:\n with b:\n  return x[c]
for x in a:\n with b as (y, z):\n  if y:\n   break\n  g(z)\n g()\nreturn a
try:\n x = g()\nexcept (E, F) as e:\n g(e)\nexcept G:\n raise\nexcept:\n return b\nelse:\n g(x)\nreturn a
for x in a:\n try:\n  return g(x)\n except E:\n  pass
if a is None:\n def a(x):\n  return x\nreturn a
"""


def source_of(body):
    return "def f(a, b, c):\n" + textwrap.indent(body.replace(r"\n", "\n"), " ")


def defined(source):
    scope = {}
    exec(source, scope)
    return scope["f"]


def code_of(body):
    return defined(source_of(body)).__code__


@pytest.mark.parametrize("body", EXACT.strip().splitlines())
def test_syntax_comes_back_as_written(body):
    want = ast.unparse(ast.parse(source_of(body.replace("if x if not b", "if x and not b"))))
    assert ast.unparse(recover(code_of(body))) == want


def test_lambdas_closures_and_methods():
    step = 2

    class Scaled(dict):
        def get(self, key, /, *rest, by=1, **more):
            return super().get(key) * self.__factor

    assert ast.unparse(recover((lambda x: x + step).__code__)) == "lambda x: x + step"
    assert ast.unparse(recover(Scaled.get.__code__)).splitlines() == [
        "def get(self, key, /, *rest, by, **more):",
        "    return super().get(key) * self._Scaled__factor",
    ]


def test_nodes_are_on_the_lines_of_their_instructions():
    source = source_of(
        r"x = (a +\n  b[0])\n\nfor y in c:\n if y:\n  x /= g(\n   y)\nwhile x:\n x -= 1\nreturn x"
    )

    def lines(tree):
        return [(type(node), node.lineno) for node in ast.walk(tree) if isinstance(node, ast.stmt | ast.expr)]

    assert lines(recover(defined(source).__code__)) == lines(ast.parse(source).body[0])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("return 1", "return 1.0"),
        ("return 1", "return True"),
        ("return 0.0", "return -0.0"),
        ("return a[1:]", "return a[True:]"),
        ("return a[0, 1]", "return a[0, True]"),
        ("return a in {1, 2}", "return a in {1.0, 2}"),
        ("return a + b", "return b + a"),
        ("a += b", "a = a + b"),
        ("return a < b", "return a <= b"),
        ("return a.x", "return a.y"),
        ("return g(a, x=b)", "return g(a, y=b)"),
        ("return g(a, b)", "return g(a(b))"),
        ("x = 1", "global x; x = 1"),
        ("return a and b", "return a or b"),
        ("return lambda: 1", "return lambda: 2"),
        ("return lambda x: x", "return lambda *x: x"),
        (r"if a is None:\n g()", r"if a is not None:\n g()"),
        (r"if a in b:\n g()", r"if a not in b:\n g()"),
        (r"if not a < b:\n g()", r"if a >= b:\n g()"),
        (r"while a:\n g()", r"if a:\n g()"),
        (r"for x in a:\n g()\nh()", r"for x in a:\n g()\n h()"),
        (r"try:\n g()\n h()\nexcept E:\n pass", r"g()\ntry:\n h()\nexcept E:\n pass"),
        (r"try:\n g()\nexcept E:\n pass", r"try:\n g()\nexcept F:\n pass"),
    ],
)
def test_code_that_differs_is_told_apart(first, second):
    assert equivalent(code_of(first), code_of("pass\\n" + first))
    assert not equivalent(code_of(first), code_of(second))


@pytest.mark.parametrize(
    "body",
    ["yield from a", r"try:\n g()\nfinally:\n h()", r"class C:\n x = 1", r"match a:\n case [x]:\n  return x"],
)
def test_other_syntax_is_refused(body):
    with pytest.raises(Unrecoverable):
        recover(code_of(body))


def test_a_tree_that_compiles_to_other_code_is_refused():
    code = code_of("return a + x")
    with pytest.raises(Unrecoverable, match="does not compile back"):
        recover(code.replace(co_names=("b",)))  # a global that the parameter would hide


def random_test(rng, depth=2):
    if depth == 0 or rng.random() < 0.55:
        return f"a({rng.randrange(100)})"
    forms = ["({} and {})", "({} or {})", "(not {})", "({} if {} else {})", "({} < {} < {})", "({} is None)"]
    return rng.choice(forms).format(*(random_test(rng, depth - 1) for _ in range(3)))


def random_block(rng, depth, in_loop=False):
    lines = []
    for _ in range(rng.randint(1, 2)):
        kind = rng.choice(["if", "if", "for", "while", "with", "try", "simple"]) if depth else "simple"
        if kind == "simple":
            lines.append(rng.choice(["c = {}", "a({})", "c += {}"]).format(random_test(rng)))
            continue
        if kind == "try":
            body, handler = (random_block(rng, depth - 1, in_loop) for _ in range(2))
            lines += ["try:", " 1 / a(0)", *body, "except ZeroDivisionError:", *handler]
            continue
        if kind == "with":
            lines += ["with b:", *random_block(rng, depth - 1, in_loop)]
            continue
        lines.append("for c in (0, 1):" if kind == "for" else f"{kind} {random_test(rng)}:")
        lines += random_block(rng, depth - 1, in_loop or kind != "if")
        if rng.random() < (0.5 if kind == "if" else 0.15):
            lines += ["else:", *random_block(rng, depth - 1, in_loop)]
    if rng.random() < 0.25:
        lines.append(rng.choice(["return c", "return", *["break", "continue"] * 2 * in_loop]))
    return [" " + line for line in lines]


def calls_made(function, seed):
    """Run a random program on a random stream of answers, until it ends or has asked for enough."""
    rng, calls = random.Random(seed), []
    answers = iter([rng.randrange(2) for _ in range(60)])
    try:
        return function(
            lambda label: calls.append(label) or next(answers), contextlib.nullcontext(), 0
        ), calls
    except StopIteration:
        return None, calls


def test_random_control_flow_is_recovered_and_behaves_the_same():
    refused = 0
    for seed in range(150):
        original = defined("\n".join(["def f(a, b, c):", *random_block(random.Random(seed), 3)]))
        try:
            tree = recover(original.__code__)
        except Unrecoverable:
            refused += 1
            continue
        recovered = defined(compile(ast.Module([tree], []), "<recovered>", "exec"))
        for run in range(3):
            assert calls_made(recovered, run) == calls_made(original, run), seed
    # 3.14 leaves some tests of truth outside their handlers, which no other syntax reproduces.
    assert refused <= (12 if sys.version_info[:2] == (3, 14) else 8)
