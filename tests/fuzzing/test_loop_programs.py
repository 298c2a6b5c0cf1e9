"""Random programs with loops and branches behave as in Python. `--hypothesis-profile long` tries more."""

import numpy as np
from hypothesis import given, note
from hypothesis import strategies as st
from oracle import assert_faithful, define

import jitmlir

# Each `{kind}` is filled from the list of that name, in which the simplest choices come first.
LEAVES = {
    "int": ["i", "j", "k", "n", "m", "0", "1", "2", "3", "(-1)", "len(a)"],
    "number": ["x", "y", "s", "0.5", "2", "i", "a[0]"],
    "test": ["i < j", "k % 2", "x > y", "n > 2", "a[1] > 0"],
    "vector": ["a", "b"],
    "index": ["i", "j", "k", "0", "-1", "m"],
    "scalar": ["x", "y"],
    "counter": ["i", "j"],
    "sign": ["+", "-"],
    "order": ["<", "<=", "==", "!=", ">", ">="],
}
COMPOUNDS = {
    "int": [
        "({int} {sign} {int})",
        "({int} * {int})",
        "({int} // 2)",
        "({int} % 3)",
        "({int} // {int})",
        "min({int}, {int})",
        "max({int}, {int})",
        "abs({int})",
        "({int} if {test} else {int})",
        "int(c[{index}])",
    ],
    "number": [
        "{vector}[{index}]",
        "grid[{index}, {index}]",
        "c[{index}]",
        "{int}",
        "({number} {sign} {number})",
        "({number} * 0.5)",
        "max({number}, {number})",
        "abs({number})",
        "float({number})",
        "({number} if {test} else {number})",
        "c[{int} : {int}].sum()",
        "first_above({vector}, {number})",
    ],
    "test": [
        "{int} {order} {int}",
        "{number} {order} {number}",
        "({test} and {test})",
        "({test} or {test})",
        "not ({test})",
        "{int} < {int} <= {int}",
    ],
    "index": ["i", "j", "i + 1", "j - 1", "{int}", "{int} % 5"],
}
SIMPLE_STATEMENTS = [
    "{scalar} = {number}",
    "{scalar} {sign}= {number}",
    "x, y = y, {number}",
    "k = {int} % 7",
    "k += 1",
    "{vector}[{index}] = {number}",
    "{vector}[{index}] {sign}= {number}",
    "grid[{index}, {index}] {sign}= {number}",
    "quotients[{index} % 2] += {number} / c[{index}]",
    "{scalar} = {int} / s",
    "{vector}[i % 4 : i % 4 + 3] {sign}= {vector}[j % 4 : j % 4 + 3]",
    "{vector}[{int} : {int}] = {number}",
    "{vector}[1 : i % 6 + 1] = {vector}[: i % 6] * 0.5",
    "{vector}[:k] {sign}= {vector}[:k][::-1]",
    "grid[{index}, :j] {sign}= grid[:j, {index}]",
    "grid[{index}] = {vector} - grid[{index}]",
    "a, b = b, a",
    "{vector} = {vector} * 0.5 + {vector}",
    "{vector} = grid[{index}]",
    "{vector} = {vector}[::-1]",
    "{scalar} = bump({vector}, {index}) + {number}",
]
# These hand over to Python: an int outgrows 64 bits within three runs, or the slices' lengths differ.
EXITING_STATEMENTS = [
    "{vector}[i : i + 3] {sign}= {vector}[j : j + 3]",
    "{vector}[1 : {counter} + 1] = {vector}[:{counter}] * 0.5",
    "big = big * 2**25 + {int}",
    "big *= 2**25 + int(bump(c, {index}))",
    "{vector}[{index}] += bump(c, {index}) + grown(big, c) % 5",
    "big = grown(big, c) + int(bump(c, {index}))",
]
FOR_HEADERS = [
    "for {counter} in range({int}):",
    "for {counter} in range(n):",
    "for {counter} in range(1, len(a) - 1):",
    "for {counter} in range({int}, {int}):",
    "for {counter} in range(4, {int}, -2):",
    "for {counter} in reversed(range({int})):",
    "for {counter}, {scalar} in enumerate({vector}[:{int}]):",
    "for x, y in zip({vector}, c[{int} :]):",
]
PROLOGUE = """\
def generated(a, b, c, grid, quotients, n, m, s):
    def first_above(values, limit):
        for position, value in enumerate(values):
            if value > limit:
                return position
        return 0.5

    def bump(values, position):
        values[position] += 1
        return values[position]

    def grown(number, tally):
        for _ in range(2):
            tally[0] += 1
            number *= 2**13
        return number

    i, j, k, x, y, big, fuel = 0, 1, 2, 0, 1.5, 2**20, 12"""
RETURN = "return i, j, k, x, y, big, a"


class Writer:
    def __init__(self, random, simple_statements):
        self.random, self.simple_statements = random, simple_statements

    def filled(self, template, depth=2):
        before, brace, rest = template.partition("{")
        if not brace:
            return template
        kind, _, after = rest.partition("}")
        is_compound = depth and kind in COMPOUNDS and self.random.random() > 0.5
        choice = self.random.choice((COMPOUNDS if is_compound else LEAVES)[kind])
        return before + self.filled(choice, depth - 1) + self.filled(after, depth)

    def one_of(self, templates):
        return self.filled(self.random.choice(templates))

    def block(self, depth, in_loop):
        statements = [self.statement(depth, in_loop) for _ in range(self.random.randint(1, 3))]
        return [f"    {line}" for lines in statements for line in lines]

    def otherwise(self, depth, in_loop):
        return ["else:", *self.block(depth, in_loop)] if self.random.random() > 0.7 else []

    def loop(self, depth, in_loop):
        if self.random.random() > 0.75:
            header = [self.filled("while fuel > 0 and {test}:"), "    fuel -= 1"]
        else:
            header = [self.one_of(FOR_HEADERS)]
        return header + self.block(depth - 1, True) + self.otherwise(0, in_loop)

    def statement(self, depth, in_loop):
        kind = self.random.choice(["simple"] * 4 + ["jump"] + ["if", "loop"] * bool(depth))
        if kind == "simple":
            return [self.one_of(self.simple_statements)]
        if kind == "loop":
            return self.loop(depth, in_loop)
        header = self.filled("if {test}:")
        if kind == "if":
            return [header, *self.block(depth - 1, in_loop), *self.otherwise(depth - 1, in_loop)]
        jumps = ["break", "continue"] * 2 * in_loop + [RETURN, "return {number}", "raise KeyError(k)"]
        return [header, f"    {self.one_of(jumps)}"]

    def program(self):
        body = [*self.statement(0, False), *self.loop(3, False), RETURN]
        return [*PROLOGUE.splitlines(), *(f"    {line}" for line in body)]


def arguments(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(-8, 9, (2, 6)) / 2
    grid = rng.integers(-8, 9, (6, 6)) / 2
    n, m, s = int(rng.integers(0, 7)), int(rng.integers(-3, 7)), float(rng.integers(-2, 3))
    return a, b, rng.integers(-2, 6, 6), grid, np.zeros(2), n, m, s


def check(lines, strict):
    compiled = jitmlir.compile(define(lines), strict=strict)
    for seed in range(4):
        assert_faithful(compiled, *arguments(seed))


@given(st.randoms(use_true_random=False))
def test_programs_compile_whole_and_agree_with_python(random):
    lines = Writer(random, SIMPLE_STATEMENTS).program()
    note("\n".join(lines))
    check(lines, strict=True)


@given(st.randoms(use_true_random=False))
def test_python_takes_over_wherever_an_assumption_fails(random):
    lines = Writer(random, EXITING_STATEMENTS * 3 + SIMPLE_STATEMENTS).program()
    note("\n".join(lines))
    check(lines, strict=False)
