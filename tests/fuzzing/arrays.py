"""Random array programs that hold for many shapes. All values are whole, so sums are exact in any order."""

import math
import random
import textwrap
import warnings

import numpy as np
from oracle import faithful_copy

from fuzzing.test_large_programs import DTYPES, MOST_ELEMENTS, Program

ALL_DTYPES = (*DTYPES, "float64", "float64", "complex128", "complex64", "int8", "uint64")
SHARE_OF_LARGE = 0.12

#: Each row picks parts of one length from an axis of any length.
WINDOWS = (
    (":", ":", "::-1"),
    (":",),
    ("1:", ":-1"),
    ("1:-1", "2:", ":-2", "-2:0:-1"),
    ("2:-2", "4:", ":-4", "1:-3", "3:-1"),
    (":-1:2", "1::2"),
    (":2", "-2:"),
    ("0", "-1", "1"),
)
REFUSALS = (ValueError, TypeError, IndexError, ArithmeticError, AttributeError, NameError)


class ArrayProgram(Program):
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.is_large = self.random.random() < SHARE_OF_LARGE
        self.shape = self.any_shape() if self.is_large else self.small_shape()
        self.args = self.arguments(self.shape)
        self.lines, self.variables = [], dict(zip("abc", faithful_copy(self.args), strict=True))
        for _ in range(self.random.randint(1, 7 if self.is_large else 4)):
            any(self.accepts(self.statement()) for _ in range(30))
        made = list(self.variables)[3:]
        self.results = sorted({*made[-1:], *self.random.sample(made, len(made) // 3)})

    def small_shape(self):
        shape = [self.pick(1, 2, 3, 4, 5, 7) for _ in range(self.pick(0, 0, 1, 1, 1, 2))]
        shape.insert(self.random.randint(0, len(shape)), self.pick(3, 6, 8, 17, 33))
        return self.pick(*[tuple(shape)] * 5, (max(shape),) * 2)

    def other_shapes(self):
        """The same axes keep changing, and equal extents mostly stay equal."""
        varying = {n for n in self.shape if self.pick(True, False)} or {max(self.shape)}
        for turn in range(3):
            new = {n: self.pick(n + 1, n + 3, n - 1, n // 2 + 2, *[2, 3, 1, 0][: 2 * turn]) for n in varying}
            yield tuple(new.get(n, n) + (turn == 2 and self.random.random() < 0.1) for n in self.shape)

    def arguments(self, shape):
        """Arrays whose dtypes, layouts and overlap depend on the seed alone."""
        choices, self.random = self.random, random.Random(-self.seed)
        self.numbers = np.random.default_rng([self.seed, *shape])
        self.dtype = self.pick(*ALL_DTYPES, *["float16"] * (not self.is_large))
        args = [self.argument(shape), *(self.argument(self.part_of(shape)) for _ in range(2))]
        if self.random.random() < 0.15:
            args[1] = self.pick(args[0], args[0][::-1], args[0][..., :1])
        self.random = choices
        return args

    def argument(self, shape):
        axes = range(len(shape))
        order = self.pick(axes, axes, self.random.sample(axes, len(shape)))
        steps = self.pick(*[[1] * len(shape)] * 3, [self.pick(1, 1, -1, 2, -3) for _ in shape])
        real, imaginary = self.numbers.integers(-3, 4, [2, *(shape[n] * abs(steps[n]) for n in order)], "i1")
        whole = real.astype(self.pick(*[self.dtype] * 4, self.pick(*ALL_DTYPES)))
        if whole.dtype.kind == "c":
            whole.imag = imaginary
        return whole.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]

    def accepts(self, line):
        variables = faithful_copy(self.variables)
        try:
            if not runs_exactly(line, variables):
                return False
        except REFUSALS:
            return False
        self.lines.append(line)
        self.variables = variables
        return True

    def windows(self, shape, count):
        rows = [self.pick(*WINDOWS[: 5 if n > 7 and self.is_large else None]) for n in shape]
        keys = [", ".join(self.pick(*row) for row in rows) for _ in range(count)]
        return [f"[{key}]" if key else "" for key in keys]

    def statement(self):
        x = self.name()
        shape = self.variables[x].shape
        if not shape or self.random.random() < 0.45:
            return super().statement()
        if self.random.random() < 0.4:
            return self.pick(self.scatter, self.stencil, self.control_flow)(x, shape)
        kind = self.pick(self.gather, self.joining, self.joining, self.library)
        return f"v{len(self.lines)} = {kind(x, shape)}"

    def indices(self, x, axis):
        n = f"{x}.shape[{axis}]"
        return self.pick(
            f"np.arange({n})[::-1]",
            f"np.arange({n}) // 2",
            f"np.arange({n}) * 3 % {n} - 1",
            f"{self.name()}.real.ravel()[:9].astype(int)",
            "[0, -1, 0]",
        )

    def mask(self, x, shape):
        rows = f"{x}[:{', 0' * (len(shape) - 1)}]"
        return self.pick(f"{x}.real > 0", f"{x} != {self.fitting(shape)}", f"{rows}.real < 1", f"{x} == 77")

    def gather(self, x, shape):
        mask, first, last = self.mask(x, shape), self.indices(x, 0), self.indices(x, -1)
        return self.pick(
            f"{x}[{mask}]",
            f"{x}[{mask}].{self.pick('sum', 'max', 'any')}()",
            f"({x}[{mask}] * 2 + {self.name()}[{mask}]){self.pick('', '.sum()', '[::-1]', '[0]')}",
            f"np.{self.pick('nonzero', 'where')}({mask})[-1]",
            f"{x}[{first}]",
            f"{x}[..., {last}] + 1",
            f"{x}[{first}, ..., {last}]",
            f"np.take({x}, {last}, axis=-1, mode='{self.pick('raise', 'wrap', 'clip')}')",
            f"np.take_along_axis({x}, {x}.real.argmax(0, keepdims=True), 0)",
        )

    def scatter(self, x, shape):
        mask, index, y = self.mask(x, shape), self.indices(x, 0), self.name()
        key, sign = self.pick(mask, index), self.pick("", "+", "-", "*")
        value = self.pick("2", f"{y}[{key}]", f"{x}[::-1][{key}]", self.fitting(shape[1:]))
        return self.pick(
            f"{x}[{key}] {sign}= {value}",
            f"{x}[{key}] {sign}= {y}[{key}] + 1",
            f"np.{self.pick('add', 'maximum')}.at({x}, {index}, {self.pick('1', f'{y}[{index}]')})",
            f"np.copyto({x}, {y}, where={mask})",
            f"np.add({x}, {self.fitting(shape)}, out={x}, where={mask})",
        )

    def stencil(self, x, shape):
        y = self.pick(x, x, self.name())
        here, *others = self.windows(shape, 4)
        rolled = f"np.roll({y}, {self.pick(1, -1, 2)}, {self.axis(shape)})"
        return self.pick(
            f"{x}{here} {self.pick('', '+')}= {y}{others[0]} + {x}{others[1]} - {y}{others[2]}",
            f"{x}[...] = {rolled} - {x}",
            f"{x} += {rolled}",
        )

    def control_flow(self, x, shape):
        def update():
            return self.pick(self.update, self.scatter, self.stencil)(x, shape)

        def step():
            rebinding = f"{x} = {self.pick(self.elementwise, self.joining)(x, shape)}"
            return "    " + self.pick(update(), update(), rebinding)

        test = self.pick(f"{self.name()}.real.sum() > 0", f"len({x}) % 2", f"{x}.size > 20")
        return self.pick(
            f"if {test}:\n{step()}\nelse:\n{step()}",
            f"for _ in range(2):\n{step()}\n{step()}",
            f"for _ in range(len({x}) % 3):\n{step()}\n    if {test}:\n        break",
            f"for _ in range(1, len({x})):\n    {x}[_] = {x}[_ - 1] - {self.pick(x, self.name())}[_]",
            f"with np.errstate(divide='ignore'):\n{step()}",
            f"try:\n{step()}\nexcept KeyError:\n    pass",
            f"repr({x}.dtype)\n{update()}",
        )

    def axis(self, shape):
        return self.random.randrange(-1, len(shape))

    def joining(self, x, shape):
        axis, y = self.axis(shape), self.pick(x, self.name())
        widths = self.pick(1, (2, 0), [(self.pick(0, 1), self.pick(0, 2)) for _ in shape])
        mode = self.pick("constant", "constant", "edge", "wrap", "reflect", "symmetric")
        joined = self.pick(
            f"np.roll({x}, {self.pick(1, -1, 2, -5, f'len({x}) // 2')}, {self.pick(axis, axis, None)})",
            f"(np.roll({x}, 1, {axis}) + np.roll({y}, -1, {self.axis(shape)}) - {x})",
            f"np.pad({x}, {widths}, '{mode}')",
            f"np.concatenate([{x}, {y} * 2, {x}[::-1]], {axis})",
            f"np.concatenate([{x}[1:], {y}[:1]])",
            f"np.stack([{x}, {y}], {axis})",
            f"np.{self.pick('hstack', 'vstack', 'column_stack', 'dstack')}([{x}, {y}])",
        )
        here, there = self.windows(shape, 2)
        uses = ("", "", " * 2", f".sum({axis})", f" + {x}", f"{here} + {joined}{there}")
        return joined + self.pick(*uses)

    def library(self, x, shape):
        axis, y = self.axis(shape), self.name()
        is_long = max(shape) > 1000  # too long to make a square of
        matrix = f"np.atleast_2d({x})" if is_long else x
        subscripts = self.pick("i...,i...", "...i,...i", "ij,ij->j", *["ij,kj"] * (not is_long))
        return self.pick(
            f"np.{self.pick('cumsum', 'sort', 'flip', 'diff', 'ptp', 'count_nonzero')}({x}, axis={axis})",
            f"np.{self.pick('nansum', 'nanmax', 'maximum.accumulate', 'expand_dims')}({x}, axis={axis})",
            f"np.{self.pick('triu', 'tril', 'trace', 'diagonal', 'diag', 'squeeze', 'rot90')}({matrix})",
            f"np.{self.pick('conj', 'real', 'imag', 'unique', 'atleast_2d', 'ediff1d', 'argwhere')}({x})",
            f"np.{self.pick('repeat', 'delete', 'take')}({x}, 2, {axis})",
            f"np.{self.pick('array_split', 'split')}({x}, 2, {axis})[1]",
            f"np.{self.pick('outer', 'kron', 'inner', 'convolve', 'append', 'isin')}({x}, {y}.ravel()[:3])",
            f"np.{self.pick('vdot', 'vecdot', 'cross')}({x}, {y})",
            f"np.tile({x}, {self.pick(2, (2, 1))})",
            f"np.gradient({x} * 2.0, axis={axis})",
            f"np.trapezoid({x} * 2.0, axis={axis})",
            f"np.argsort({x}, {axis}, kind='stable')",
            f"np.bincount(abs({x}.real.ravel()).astype(int) % 9)",
            f"np.einsum('{subscripts}', {x}, {y})",
            f"np.lib.stride_tricks.sliding_window_view({x}, 2, {axis}).sum(-1)",
            f"{x}.astype(np.{self.pick('float16', 'complex64', 'complex128')})",
            f"{x} * (len({x}) % 4) + {x}.size // 7",
        )

    def product(self, x, shape):
        return self.for_any_shape(super().product(x, shape), x, shape)

    def view(self, x, shape):
        return self.for_any_shape(super().view(x, shape), x, shape)

    def creation(self, x, shape):
        return self.for_any_shape(super().creation(x, shape), x, shape)

    def for_any_shape(self, text, x, shape):
        if not shape:
            return text
        for columns in (1, 3, 5, 20):
            text = text.replace(f"({shape[-1] * columns}) % 3", f"({x}.shape[-1] * {columns}) % 3")
        text = text.replace(str(shape), f"{x}.shape").replace(str(shape[::-1]), f"{x}.shape[::-1]")
        return text.replace(f"arange({math.prod(shape)})", f"arange({x}.size)")

    def source(self):
        body = "\n".join([*self.lines, f"return [{', '.join(self.results)}]"])
        return ["def f(a, b, c):", *textwrap.indent(body, "    ").splitlines()]

    def calls(self):
        candidates = [self.args, *map(self.arguments, self.other_shapes())]
        return [args for args in candidates if self.is_fair(args)]

    def is_fair(self, args):
        """Whether NumPy's outcome is the only right one. An exception is an outcome too."""
        variables = dict(zip("abc", faithful_copy(args), strict=True))
        try:
            return all(runs_exactly(line, variables) for line in self.lines)
        except REFUSALS:
            return True


def runs_exactly(line, variables):
    with warnings.catch_warnings(record=True, action="always") as given:
        try:
            exec(line, {"np": np}, variables)
        except MemoryError:
            return False
    variables.pop("_", None)
    return not given and all(map(is_exact, variables.values()))


def is_exact(value):
    """Whether sums of its products with another such value stay exact."""
    if not isinstance(value, np.ndarray | np.generic) or value.size > MOST_ELEMENTS:
        return False
    if value.dtype.kind not in "fc":
        return not value.size or max(value.max().item(), -value.min().item()) < 10**5
    wide = value.astype(np.result_type(value, float)).ravel()
    is_whole = np.array_equal(wide, np.round(wide))
    return is_whole and np.vdot(wide, wide).real <= 2.0 ** np.finfo(value.dtype).nmant
