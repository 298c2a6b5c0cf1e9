"""Estimates what some statements cost to run in Python, and to compile, from the shapes of their variables.

No clock is read, so every run of a program comes to the same figures.
"""

from __future__ import annotations

import ast
import collections
import contextlib
import itertools
import math
import operator
import sys
import types
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from jitmlir.dispatch import peeking
from jitmlir.support.ownership import is_users
from jitmlir.support.reasons import Unsupported
from jitmlir.syntax import trees
from jitmlir.syntax.origin import definition_of

# In nanoseconds. A function is taken to cost as much as a few operators, to run and to compile.
_SCALAR_OP, _ARRAY_OP, _PER_ELEMENT, _OPS_PER_CALL = 40, 600, 0.7, 4
_TO_COMPILE_SCALAR_OP, _TO_COMPILE_ARRAY_OP = 400_000, 1_500_000

_REDUCTIONS = ("sum", "mean", "std", "var", "max", "min", "argmax", "argmin", "any", "all", "norm", "prod")

#: What some functions cost beyond that, by their names: for a call, and for each element.
_COSTLY = {
    **{f"{way}fft{axes}": (5000, 12) for way in ("", "i", "r", "ir") for axes in ("", "2", "n")},
    **dict.fromkeys(("sin", "cos", "tan", "power"), (100, 8)),
    **dict.fromkeys(("normal", "standard_normal", "randn", "exponential"), (600, 12)),
    **dict.fromkeys(("randint", "integers", "choice", "poisson", "binomial"), (2000, 8)),
}

#: What pandas or xarray spends on each use of one of its arrays.
_FOR_LABELS = {"Series": 8000, "DataArray": 80_000}

#: Reading or writing one element of an array, in scalar operations.
_OPS_PER_ELEMENT = 3

#: A loop's body is traced until its types settle, and is then optimised harder.
_TO_COMPILE_IN_A_LOOP = 1.5

#: How often the costlier arm of a branch is taken to run.
_COSTLIER_ARM = 0.2

_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
}

_UNKNOWN_ITERATIONS, _DEEPEST_CALL, _MOST_NODES = 10, 8, 20_000

Shape = tuple[int, ...]


class Estimate(NamedTuple):
    """In nanoseconds."""

    work: float  # of one run in Python
    cost: float  # of compiling
    spared: float = 0  # the work that it would also be, but for machine code inside it
    is_open: bool = False  # whether it is a loop whose length cannot be told


class _Shaped(NamedTuple):
    """Stands for a value that has yet to be computed."""

    shape: Shape


class Meter:
    """Leaves out the work of the functions that are called, and of the `counted` loops."""

    def __init__(self, variables: Mapping[str, Any], counted: Collection[ast.AST] = ()) -> None:
        self._variables, self._assigned, self._counted = variables, dict[str, Any](), counted
        self._work = self._cost = self._spared = 0.0
        self._runs, self._traces = 1.0, 1.0
        self._nodes = 0  # how many have been looked at
        self.was_guessed = False  # whether the last loop's iterations were

    def estimate(self, block: Iterable[ast.stmt]) -> Estimate:
        self._work = self._cost = self._spared = 0.0
        for statement in block:
            self.shape(statement)
        return Estimate(self._work, self._cost, self._spared)

    def _value(self, node: ast.AST) -> Any:
        """What a name, or an attribute or an item of one, stands for. Any item does for a container's."""
        if isinstance(node, ast.Name):
            known = self._variables.get(node.id)
            return self._assigned.get(node.id) if known is None else known
        if isinstance(node, ast.Attribute):
            holder = self._value(node.value)
            is_extent = peeking.is_array(holder) and node.attr in ("shape", "size")
            return getattr(holder, node.attr) if is_extent else peeking.bound_attribute(holder, node.attr)
        if isinstance(node, ast.Subscript):
            return _an_item(self._value(node.value))
        return node.value if isinstance(node, ast.Constant) else None

    def _evaluated(self, node: ast.AST) -> Any:
        shape, value = self.shape(node), self._value(node)
        return _Shaped(shape) if value is None else value

    def _bind(self, target: ast.AST, value: Any) -> None:
        for part in trees.walk(target) if isinstance(target, ast.Name | ast.Tuple) else ():
            if isinstance(part, ast.Name):
                self._assigned[part.id] = value

    def shape(self, node: ast.AST) -> Shape:
        """Add the figures of a node, and give roughly the shape of its value."""
        self._nodes += 1
        if peeking.is_array(value := self._value(node)) or type(value) is _Shaped:
            return tuple(value.shape)
        if size := peeking.operand_size(value):
            self._work += self._runs * (
                _FOR_LABELS[type(value).__name__] if peeking.is_labelled(value) else 0
            )
            return (size,)
        if node in self._counted or isinstance(node, (ast.Name, ast.Constant, *trees.SCOPES)):
            return ()
        if isinstance(node, ast.For | ast.While | ast.ListComp):
            return self._repeated(node)
        if isinstance(node, ast.If):
            return self._branched(node)
        if isinstance(node, ast.Call):
            return self._called(node)
        if isinstance(node, ast.Subscript):
            self._charge((), 1)
            whole = self.shape(node.value)
            self._work += self._runs * (_OPS_PER_ELEMENT - 1) * _SCALAR_OP * bool(whole)
            return self._indexed(whole, node.slice)
        if isinstance(node, ast.Assign):
            value = self._evaluated(node.value)
            for target in node.targets:
                self._bind(target, value)
                self._charge(self.shape(target) if isinstance(target, ast.Subscript) else (), 0.5)
            return ()
        if isinstance(node, ast.Attribute) and value is not None and type(value) is not property:
            return ()
        shapes = self._shapes_of_parts(node)
        largest = max(shapes, key=math.prod, default=())
        if isinstance(node, ast.Attribute):
            return () if node.attr in ("shape", "size", "ndim", "dtype") else largest
        if isinstance(node, ast.BinOp | ast.Compare | ast.UnaryOp | ast.AugAssign):
            largest = largest if isinstance(getattr(node, "op", None), ast.MatMult) else _broadcast(shapes)
            self._charge(largest, 1)
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
                self._surcharge("" if getattr(node.right, "value", None) in (2, 0.5) else "power", largest)
        return largest

    def _shapes_of_parts(self, node: ast.AST) -> list[Shape]:
        return [self.shape(child) for child in trees.children(node)]

    def _charge(self, shape: Shape, ops: float) -> None:
        each = _ARRAY_OP + min(math.prod(shape), sys.maxsize) * _PER_ELEMENT if shape else _SCALAR_OP
        self._work += self._runs * ops * each
        self._cost += self._traces * ops * (_TO_COMPILE_ARRAY_OP if shape else _TO_COMPILE_SCALAR_OP)

    def _called(self, node: ast.Call) -> Shape:
        largest = max(self._shapes_of_parts(node), key=math.prod)
        name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
        if name == "len":
            largest = ()
        elif name in ("array", "zeros", "ones", "empty", "full") and node.args and not largest:
            extents = map(self._value, getattr(node.args[0], "elts", node.args[:1]))
            largest = tuple(n for n in extents if type(n) is int and n > 0 and name != "array") or (1,)
        reduces = isinstance(node.func, ast.Attribute) and name in _REDUCTIONS
        self._charge(largest or (1,) * reduces, _OPS_PER_CALL)
        self._surcharge(name or "", largest)
        return self._reduced(node, largest) if reduces else largest

    def _reduced(self, call: ast.Call, shape: Shape) -> Shape:
        options = {keyword.arg: keyword.value for keyword in call.keywords}
        given = options.get("axis") or next((one for one in call.args if self._number(one) is not None), None)
        axis = self._number(given) if given else None
        if axis is None or not shape:
            return shape[1:] if given else ()
        axis %= len(shape)
        return shape[:axis] + (1,) * ("keepdims" in options) + shape[axis + 1 :]

    def _surcharge(self, name: str, shape: Shape) -> None:
        for_the_call, for_each = _COSTLY.get(name, (0, 0))
        self._work += self._runs * (for_the_call + min(math.prod(shape), sys.maxsize) * for_each)

    def _branched(self, node: ast.If) -> Shape:
        """Unless the test can be seen, the cheaper arm is the likelier: the other is often a fallback."""
        self.shape(node.test)
        holds, works = self._number(node.test), []
        for arm in (node.body, node.orelse) if holds is None else [node.body if holds else node.orelse]:
            before = self._work
            for statement in arm:
                self.shape(statement)
            works.append(self._work - before)
            self._work = before
        self._work += min(works) + _COSTLIER_ARM * (max(works) - min(works))
        return ()

    def _number(self, node: ast.AST) -> Any:
        """The value of a simple expression of plain numbers, or None."""
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "len" and len(node.args) == 1:
            held = self._value(node.args[0])
            return len(held) if _is_sequence(held) or (_has_rows(held) and held.ndim) else None
        if isinstance(node, ast.Subscript):
            held, key = self._value(node.value), self._number(node.slice)
            is_an_item = type(held) is tuple and type(key) is int and -len(held) <= key < len(held)
            return held[key] if is_an_item and type(held[key]) is int else None
        if isinstance(node, ast.BinOp | ast.UnaryOp):
            operands = list(map(self._number, trees.children(node)))
            with contextlib.suppress(KeyError, TypeError, ArithmeticError):
                return None if None in operands else _OPERATORS[type(node.op)](*operands)
            return None
        value = self._value(node)
        return value if peeking.is_one_of(value, int, bool) and abs(value) <= sys.maxsize else None

    def _iterations(self, iterable: ast.expr) -> int | None:
        is_range = isinstance(iterable, ast.Call) and str(getattr(iterable.func, "id", "")).endswith("range")
        bounds = list(map(self._number, getattr(iterable, "args", ()))) if is_range else []
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return len(range(*bounds))
        return None

    def _repeated(self, node: Any) -> Shape:
        clause = getattr(node, "generators", [node])[0]
        named = list(map(self._value, trees.walk(clause.iter))) if hasattr(clause, "iter") else []
        sized = [one for one in named if _is_sequence(one) or (_has_rows(one) and one.ndim)]
        counts = [*(value for value in named if type(value) is int and value > 1), *map(len, sized)]
        if hasattr(clause, "iter") and (exact := self._iterations(clause.iter)):
            counts = [exact]
        if sized and sized[0] is named[0]:
            items = sized[0]
            self._bind(clause.target, _an_item(items) if _is_sequence(items) else _Shaped(items.shape[1:]))
        outer = self._runs, self._traces
        self._runs = min(self._runs * min(max(counts, default=_UNKNOWN_ITERATIONS), sys.maxsize), sys.maxsize)
        self._traces *= _TO_COMPILE_IN_A_LOOP
        for child in getattr(node, "body", None) or [node.elt]:
            self.shape(child)
        self._runs, self._traces = outer
        self.was_guessed = not counts
        return ()

    def _indexed(self, shape: Shape, key: ast.expr) -> Shape:
        axes, result = list(shape), list[int]()
        for part in key.elts if isinstance(key, ast.Tuple) else [key]:
            if getattr(part, "value", ...) is None or getattr(part, "attr", None) == "newaxis":
                result.append(1)
            elif isinstance(part, ast.Slice) or self._value(part) is ...:
                result += axes[:1]
                del axes[:1]
            else:
                picks = self.shape(part)
                result += picks
                del axes[: len(picks) or 1]
        return (*result, *axes) if shape else ()


class InliningMeter(Meter):
    """Takes in the user's functions, as a trace would. Lines that are `compiled` have no work left."""

    def __init__(
        self, variables: Mapping[str, Any], compiled: Collection[tuple[str, str, int, int]], filename: str
    ) -> None:
        super().__init__(variables)
        self._compiled, self._filename, self._callers = compiled, filename, list[types.CodeType]()
        self._returned: Shape = ()
        self.inlined: dict[types.FunctionType, tuple[str, range]] = {}  # with the file and lines of each
        self._margin = 0  # the statements that are asked about are not left out, though a version covers them

    def shape(self, node: ast.AST) -> Shape:
        if not isinstance(node, ast.stmt):
            return super().shape(node)
        before, shape, line = self._work, super().shape(node), node.lineno
        if isinstance(node, ast.Return):
            self._returned = max(self._returned, shape, key=math.prod)
        is_inside = self._callers or node.col_offset > self._margin
        if is_inside and any(file == self._filename and a <= line <= b for _, file, a, b in self._compiled):
            self._work, self._spared = before, self._spared + self._work - before
        return shape

    def estimate(self, block: Iterable[ast.stmt]) -> Estimate:
        block = list(block)
        self._margin = block[0].col_offset
        return super().estimate(block)

    def _called(self, node: ast.Call) -> Shape:
        function, receivers = self._value(node.func), []
        if peeking.is_one_of(function, types.MethodType):
            function, receivers = function.__func__, [function.__self__]
        if (definition := self._definition(function)) is None:
            return super()._called(node)
        given = dict(
            zip(
                function.__code__.co_varnames, receivers + list(map(self._evaluated, node.args)), strict=False
            )
        )
        given |= {keyword.arg or "": self._evaluated(keyword.value) for keyword in node.keywords}
        self._charge((), _OPS_PER_CALL)
        outer = self._variables, self._assigned, self._filename, self._returned
        given = dict.fromkeys(function.__code__.co_varnames) | given  # which hide globals of the same names
        self._variables = collections.ChainMap(given, peeking.closure_of(function), function.__globals__)
        lines = range(definition.lineno, (definition.end_lineno or 0) + 1)
        self.inlined[function] = function.__code__.co_filename, lines
        self._assigned, self._filename, self._returned = {}, function.__code__.co_filename, ()
        self._callers.append(function.__code__)
        for statement in definition.body:
            self.shape(statement)
        self._callers.pop()
        returned = self._returned
        self._variables, self._assigned, self._filename, self._returned = outer
        return returned

    def _definition(self, function: Any) -> ast.FunctionDef | None:
        if type(function) is not types.FunctionType or not is_users(function.__code__.co_filename):
            return None
        if (
            function.__code__ in self._callers
            or len(self._callers) > _DEEPEST_CALL
            or self._nodes > _MOST_NODES
        ):
            return None
        try:
            found = definition_of(function.__code__, function.__globals__)
        except Unsupported:
            return None
        return found if isinstance(found, ast.FunctionDef) else None


def _is_sequence(value: Any) -> bool:
    return peeking.is_one_of(value, list, tuple)


def _has_rows(value: Any) -> bool:
    return peeking.is_array(value) or peeking.is_labelled(value)


def _an_item(held: Any) -> Any:
    is_known = _is_sequence(held) or type(held) is dict
    return next(iter(held.values() if type(held) is dict else held), None) if is_known else None


def _broadcast(shapes: Iterable[Shape]) -> Shape:
    return tuple(map(max, itertools.zip_longest(*map(reversed, shapes), (), fillvalue=1)))[::-1]
