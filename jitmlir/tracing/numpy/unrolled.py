"""Kernels on small matrices, unrolled into one nest so that the lanes of a vector take a matrix each.

A kernel runs as real Python, on lists of `Term`s, which is many times quicker than tracing it.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from typing import Any, NamedTuple

from jitmlir.dialects.linalg import Generic, Output
from jitmlir.ir import maps
from jitmlir.ir.affine import Index
from jitmlir.ir.core import Value
from jitmlir.ir.maps import Access
from jitmlir.ir.types import BOOL, FLOAT64, DType
from jitmlir.tracing.numpy import arrays, native
from jitmlir.tracing.registry import intrinsic
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, Outside

#: So many ops are allowed in any loop, and for a few matrices. Compiling the most takes about a second.
_FEW_MATRICES, _FEW_OPS, _MOST_OPS = 8, 400, 2600

#: In between, the ops go by the root of the number of matrices, since the larger gain less over LAPACK.
_OPS_PER_ROOT = 9


class _Body(NamedTuple):
    t: Trace
    generic: Generic

    def value_of(self, term: Term | float) -> Value:
        return term.value if isinstance(term, Term) else self.t.ir(term, FLOAT64)


class Term:
    """A double or a truth value, for each matrix. The kernel must keep its arithmetic from raising flags."""

    __slots__ = ("body", "value")

    def __init__(self, body: _Body, value: Value) -> None:
        self.body, self.value = body, value

    def apply(self, ufunc: str, *others: Term | float, dtype: DType | None = None) -> Term:
        b, operands = self.body.t.b, [self.value, *map(self.body.value_of, others)]
        result = b.elementwise(f"np.{ufunc}", operands, dtype, quiet=True)
        self.body.generic.body.append(b.ops.pop())
        return Term(self.body, result)

    def constant(self, number: float) -> Term:
        return Term(self.body, self.body.value_of(number))

    def choose(self, if_true: Term | float, if_false: Term | float) -> Term:
        return self.apply("where", if_true, if_false)

    def __add__(self, other: Term | float) -> Term:
        return self.apply("add", other)

    def __sub__(self, other: Term | float) -> Term:
        return self.apply("subtract", other)

    def __mul__(self, other: Term | float) -> Term:
        return self.apply("multiply", other)

    def __truediv__(self, other: Term | float) -> Term:
        return self.apply("divide", other)

    def __neg__(self) -> Term:
        return self.apply("negative")

    def __abs__(self) -> Term:
        return self.apply("absolute")

    def __lt__(self, other: Term | float) -> Term:
        return self.apply("less", other, dtype=BOOL)

    def __gt__(self, other: Term | float) -> Term:
        return self.apply("greater", other, dtype=BOOL)

    def __and__(self, other: Term) -> Term:
        return self.apply("bitwise_and", other)

    def __or__(self, other: Term) -> Term:
        return self.apply("bitwise_or", other)

    def __invert__(self) -> Term:
        return self.apply("logical_not")


@intrinsic
def pays_to_unroll(t: Trace, stack: Array, ops: int) -> bool:
    """Whether to spend so many ops on each matrix. Even a kernel may underflow, which must not raise."""
    count = maps.volume(stack.shape[:-2])
    if t.mode.precise or count == 0 or (count < _FEW_MATRICES and not t.loops_open):
        return False
    return ops <= min(max(_OPS_PER_ROOT * math.isqrt(count), _FEW_OPS), _MOST_OPS)


def _elements(array: Array, batch: Index) -> Iterator[Access]:
    for position in itertools.product(*map(range, maps.static(array.shape[len(batch) :]))):
        yield array.access.through((*maps.identity(batch), *position))


def _nested(terms: Iterator[Term], shape: Sequence[int]) -> Any:
    return [_nested(terms, shape[1:]) for _ in range(shape[0])] if shape else next(terms)


def _flattened(nest: Any) -> list[Term]:
    return [term for item in nest for term in _flattened(item)] if isinstance(nest, list | tuple) else [nest]


@intrinsic
def unroll(
    t: Trace, kernel: Outside, rank: int, inputs: Sequence[Array], outputs: Sequence[Array], times: int = 1
) -> None:
    """Apply a kernel at each position along the first `rank` axes, which all the arrays have in common.

    It takes and gives nested lists that have the shapes of the other axes.
    """
    batch = outputs[0].shape[:rank]
    body = _Body(t, Generic(batch, t.b.location))
    arguments = [
        _nested(
            (Term(body, body.generic.input(access)) for access in _elements(array, batch)),
            maps.static(array.shape[rank:]),
        )
        for array in inputs
    ]
    results = _flattened(t.guards.check("identity", kernel.source)(*arguments))
    places = [access for array in outputs for access in _elements(array, batch)]
    body.generic.outputs = [Output(at, term.value) for at, term in zip(places, results, strict=True)]
    body.generic.prune()
    with t.b.loop(times) if times > 1 else nullcontext():
        t.b.ops.append(body.generic.without_unit_dims().to_op())


@intrinsic
def call_loop_where(
    t: Trace, picked: Array, name: str, inputs: Sequence[Array], outputs: Sequence[Array], **options: AVal
) -> None:
    """`call_loop`, for those matrices alone that a mask over the leading axes picks."""
    with ExitStack() as blocks:
        position = [blocks.enter_context(t.b.loop(extent)) for extent in picked.shape]
        blocks.enter_context(t.b.when(t.b.load(picked.access.through(tuple(position)))))
        parts = ([arrays.part(array, *position) for array in some] for some in (inputs, outputs))
        native.call_loop.function(t, name, *parts, **options)
