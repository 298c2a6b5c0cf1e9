"""Random programs over arrays large enough to be tiled, threaded and sent to BLAS.

Every value is a whole number that its dtype holds exactly, so the order of a sum cannot matter.
"""

import math
import random
import warnings

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from oracle import assert_same, define, faithful_copy

import jitmlir

DTYPES = ("float64", "float64", "float32", "int64", "int32", "int16", "uint8", "bool")
VIEWS = ("", "", ".T", "[..., None]", "[::-1]")
SIZES = (12_000, 70_000, 250_000)
MOST_ELEMENTS = 1_000_000

#: A tolerance that forgives nothing but which of two equal zeros a maximum picks.
ANY_ZERO = 1e-300


class Program:
    """Grows by random statements, keeping those that NumPy runs exactly and without complaint."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.shape, self.dtype = self.any_shape(), self.pick(*DTYPES)
        self.args = [self.argument(self.shape), *(self.argument(self.part_of(self.shape)) for _ in range(2))]
        if self.random.random() < 0.2:
            self.args[1] = self.pick(self.args[0], self.args[0][::-1], self.args[0][..., :1])
        self.lines, self.variables = [], dict(zip("abc", faithful_copy(self.args), strict=True))
        for _ in range(self.random.randint(2, 9)):
            while not self.accepts(self.statement()):
                pass
        made = list(self.variables)[3:]
        self.results = sorted({*made[-1:], *self.random.sample(made, len(made) // 3)})

    def function(self, *preamble):
        body = [*preamble, *self.lines, f"return [{', '.join(self.results)}]"]
        return define(["def f(a, b, c, shape):", *(f"    {line}" for line in body)])

    def pick(self, *options):
        return self.random.choice(options)

    def any_shape(self):
        short = [self.pick(2, 3, 4, 7, 17, 64, 130) for _ in range(self.pick(0, 1, 1, 1, 2, 2, 3))]
        while math.prod(short) > SIZES[-1]:
            short.pop()
        shape = [*short, self.pick(*SIZES) // math.prod(short) + self.pick(1, 2, 5)]
        self.random.shuffle(shape)
        return self.pick(*[tuple(shape)] * 5, (self.pick(101, 256, 301),) * 2)

    def part_of(self, shape):
        """A shape that broadcasts to this one."""
        return self.pick(shape, shape, shape[1:] or shape, tuple(self.pick(1, n) for n in shape))

    def argument(self, shape):
        order = self.pick(range(len(shape)), self.random.sample(range(len(shape)), len(shape)))
        steps = self.pick([1] * len(shape), [self.pick(1, 1, -1, 2, -3) for _ in shape])
        values = self.numbers.integers(-3, 4, [shape[axis] * abs(steps[axis]) for axis in order], np.int8)
        whole = values.astype(self.pick(self.dtype, self.dtype, self.pick(*DTYPES)))
        return whole.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]

    def accepts(self, line):
        variables = faithful_copy(self.variables)
        try:
            with warnings.catch_warnings(action="error"):
                exec(line, {"np": np}, variables)
        except (ValueError, TypeError, IndexError, OverflowError, RuntimeWarning):
            return False
        if not all(map(is_tame, variables.values())):
            return False
        self.lines.append(line)
        self.variables = variables
        return True

    def name(self):
        """Recent values are likelier, so that statements build on each other."""
        names = list(self.variables)
        return self.pick(*names, *names[-2:], names[-1])

    def fitting(self, shape):
        """An expression that broadcasts to the shape."""
        views = [
            name + view for name, value in self.variables.items() for view in VIEWS if value.ndim or not view
        ]
        self.random.shuffle(views)
        for view in views:
            own = eval(view, {}, self.variables).shape
            if len(own) <= len(shape) and all(
                m in (1, n) for m, n in zip(own[::-1], shape[::-1], strict=False)
            ):
                return view
        return "2"

    def windows(self, shape, count):
        """Keys that pick parts of one shape from different places."""
        keys = [[] for _ in range(count)]
        for n in shape:
            step = self.pick(1, 1, 1, 2, 3)
            length = max(self.pick(n, n, n - 1, n - 2, n // 2) // step, 1)
            is_dropped = self.random.random() < (0.3 if n < 5 else 0.05)
            for key in keys:
                slack = n - (length - 1) * step - 1
                first = self.pick(0, slack, min(slack, 1))
                last = first + (length - 1) * step
                forwards, backwards = f"{first}:{last + 1}:{step}", f"{last}:{first - 1 - n}:{-step}"
                key.append(
                    str(self.random.randrange(n)) if is_dropped else self.pick(*[forwards] * 5, backwards)
                )
        return [f"[{', '.join(key)}]" if key else "" for key in keys]

    def statement(self):
        x = self.name()
        shape = self.variables[x].shape
        if self.random.random() < 0.3 and isinstance(self.variables[x], np.ndarray):
            return self.update(x, shape)
        kind = self.pick(
            self.elementwise,
            self.elementwise,
            self.reduction,
            self.reduction,
            self.product,
            self.view,
            self.creation,
        )
        return f"v{len(self.lines)} = {kind(x, shape)}"

    def update(self, x, shape):
        y, sign = self.fitting(shape), self.pick("+", "-", "*")
        here, there, elsewhere = (x + key for key in self.windows(shape, 3))
        return self.pick(
            f"{x} {sign}= {y}",
            f"{x}[...] = {self.elementwise(x, shape)}",
            f"{here} = {there}",
            f"{here} = {self.pick('1', y)}",
            f"{here} {sign}= {there}",
            f"{here} = {there} {sign} {elsewhere}",
            f"np.maximum({there}, {elsewhere}, out={here})",
            f"np.add({y}, {self.fitting(shape)}, out={x})",
            f"np.sum({x}, axis=0, dtype={x}.dtype, out={x}[-1])",
            f"{x}[..., 0] = {x}.max(axis=-1)",
            f"{x} -= {x}.min(axis={self.axes(shape)}, keepdims=True)",
        )

    def elementwise(self, x, shape):
        y, z = self.fitting(shape), self.fitting(shape)
        here, there = (x + key for key in self.windows(shape, 2))
        return self.pick(
            f"{x} {self.pick('+', '-', '*', '>', '==')} {y}",
            f"{y} * 2 - {x} * {z}",
            f"np.where({y} > 0, {x}, {z})",
            f"np.minimum({x}, {y})",
            f"np.clip({x}, 0, 2)",
            f"abs({x}) % 3 + {y} // 2",
            f"np.floor(np.sqrt(abs({x}) + 0.5))",
            f"{here} - {there}",
            f"{x}.astype(np.{self.pick(*DTYPES)})",
        )

    def axes(self, shape):
        some = tuple(axis for axis in range(len(shape)) if self.pick(True, False))
        return self.pick(None, 0, -1, self.random.randrange(len(shape) or 1), some) if shape else None

    def reduction(self, x, shape):
        axes = self.axes(shape)
        options = f"axis={axes}, keepdims={self.pick(True, False)}"
        name = self.pick("sum", "sum", "sum", "max", "min", "any", "all", "argmax", "argmin")
        return self.pick(
            *[f"{x}.{name}({options})"] * 4,
            f"({x} * {self.fitting(shape)}).{name}({options})",
            f"np.floor({x}.mean({options}))",
            f"np.floor({x}.var({options}, dtype=float) + 0.123456)",
            f"{x} - {x}.{name}(axis={axes}, keepdims=True)",
        )

    def product(self, x, shape):
        if not shape:
            return f"{x} + 1"
        y, columns = self.name(), self.pick(1, 3, 5, 20)
        weights = f"(np.arange({shape[-1] * columns}) % 3).reshape(-1, {columns}).astype({x}.dtype)"
        options = [f"{x} @ {weights}", f"np.dot({x}, {weights}[:, 0])"]
        if len(shape) > 1 and math.prod(shape) * shape[-1] < 30 * MOST_ELEMENTS:
            options += [f"{x}.mT @ {x}", f"{x}[{'0, ' * (len(shape) - 1)}:] @ {x}.mT"]
        if (
            self.variables[y].ndim
            and math.prod(shape) * self.variables[y].size < 30 * MOST_ELEMENTS * shape[-1]
        ):
            options += [f"{x} @ {y}", f"{x} @ {y}.mT"]
        return self.pick(*options)

    def view(self, x, shape):
        if not shape:
            return f"np.array([{x}, 1])"
        return self.pick(
            f"{x}.T",
            f"{x}.transpose({self.random.sample(range(len(shape)), len(shape))})",
            x + self.windows(shape, 1)[0],
            f"{x}.reshape({self.pick(-1, (shape[0], -1), (-1, shape[-1]), shape[::-1], (-1, 2), (3, -1))})",
            f"{x}.{self.pick('ravel', 'flatten', 'copy')}('{self.pick('C', 'F')}')",
            f"np.broadcast_to({self.fitting(shape)}, {shape})",
        )

    def creation(self, x, shape):
        return self.pick(
            f"{x}.copy()",
            f"np.array({x})",
            f"np.array([{x}, {x} + 1])",
            f"np.zeros_like({x})",
            f"np.full({shape}, {self.fitting(shape)})",
            f"np.ones({shape}, order='F')",
            f"np.arange({math.prod(shape)}).reshape({shape}) % 5",
        )


def is_tame(value):
    """Whether sums of its products with another such value stay exact."""
    if value.size > MOST_ELEMENTS:
        return False
    limit = 4 if value.dtype == np.float32 else 10_000 if value.dtype == np.float64 else 10**9
    return bool(-limit <= value.min().item() and value.max().item() <= limit)


def sharing(function, args):
    """For each array that a call returns, the arguments and results that it shares memory with."""
    args = faithful_copy(args)
    arrays = [result for result in function(*args) if isinstance(result, np.ndarray)]
    return [[np.may_share_memory(one, other) for other in (*args[:3], *arrays)] for one in arrays]


@given(st.integers(0, 2**32))
def test_a_random_program_does_what_numpy_does(seed):
    program = Program(seed)
    assert_same(program.function(), *program.args, program.shape, rtol=ANY_ZERO, threads=3)


@given(st.integers(0, 2**32))
def test_a_random_program_shares_memory_as_numpy_does(seed):
    program = Program(seed)
    plain, args = program.function(), (*program.args, program.shape)
    assert sharing(jitmlir.compile(plain, strict=True), args) == sharing(plain, args)


@given(st.integers(0, 2**32))
def test_a_random_program_does_what_numpy_does_with_a_run_time_extent(seed):
    program = Program(seed)
    function = program.function("a = a[: shape[0]]")
    assert_same(function, *program.args, np.array(program.shape), rtol=ANY_ZERO, threads=3, strict=False)
