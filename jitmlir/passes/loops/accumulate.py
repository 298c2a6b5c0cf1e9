"""Running values in vectorised loops, and float sums that are as accurate as pairwise summation.

A long sum adds short blocks of terms plainly, and adds each block's total with compensation.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from jitmlir.dialects.elementwise import IDENTITIES
from jitmlir.dialects.linalg import Output
from jitmlir.ir import maps, types
from jitmlir.ir.affine import Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Value
from jitmlir.ir.types import BOOL

#: By output: its running value, and the error of that if the sum is compensated.
State: TypeAlias = dict[int, list[Value]]
Body: TypeAlias = Callable[[Extent, State], State]

_BLOCK, _LONGEST_PLAIN_SUM = 16, 48

#: BLAS adds a matrix product's terms plainly, however many they are.
_LONGEST_PLAIN_PRODUCT = 384


def identity(b: Builder, output: Output, lanes: int) -> Value:
    assert output.combiner is not None
    return b.constant(
        IDENTITIES[output.combiner](output.value.dtype), types.vector(output.value.dtype, lanes)
    )


def needs_compensation(output: Output, terms: int, is_product: bool) -> bool:
    longest = _LONGEST_PLAIN_PRODUCT if is_product else _LONGEST_PLAIN_SUM
    return output.combiner == "np.add" and output.value.dtype.kind == "f" and terms > longest


def total(b: Builder, running: list[Value]) -> Value:
    return b.elementwise("np.add", running) if len(running) == 2 else running[0]


def loop(b: Builder, count: Extent, state: State, body: Body) -> State:
    if count in (0, 1):
        return body(0, state) if count else state

    def unflattened(values: list[Value]) -> State:
        remaining = iter(values)
        return {n: [next(remaining) for _ in running] for n, running in state.items()}

    def iteration(counter: Extent, values: list[Value]) -> list[Value]:
        after = body(counter, unflattened(values))
        return [value for n in state for value in after[n]]

    return unflattened(b.fold(count, [value for running in state.values() for value in running], iteration))


def blocked_loop(b: Builder, count: Extent, state: State, body: Body) -> State:
    """An innermost loop, whose body sees no compensated sum but a plain one for each block."""
    compensated = [n for n, running in state.items() if len(running) == 2]

    def block(first: Extent, length: Extent, outer: State) -> State:
        fresh = {n: [b.constant(0, outer[n][0].type)] for n in compensated}
        inner = loop(b, length, outer | fresh, lambda counter, running: body(first + counter, running))
        return inner | {n: _add_exactly(b, outer[n][0], outer[n][1], inner[n][0]) for n in compensated}

    if not compensated or count == 0:
        return loop(b, count, state, body)
    if maps.estimate(count) <= _BLOCK:
        return block(0, count, state)
    blocks = b.divide(count + _BLOCK - 1, _BLOCK)
    return loop(
        b, blocks, state, lambda n, outer: block(n * _BLOCK, b.minimum(_BLOCK, count - n * _BLOCK), outer)
    )


def _add_exactly(b: Builder, running: Value, error: Value, term: Value) -> list[Value]:
    """Dekker's two-sum, exact once the running value outweighs the term. It leaves out infinite lanes."""

    def apply(name: str, *operands: Value) -> Value:
        return b.elementwise(f"np.{name}", operands)

    rounded = apply("add", running, term)
    finite, zero = b.elementwise("np.isfinite", (rounded,), BOOL), b.constant(0, running.type)
    after, before, added = (apply("where", finite, value, zero) for value in (rounded, running, term))
    return [rounded, apply("add", error, apply("subtract", added, apply("subtract", after, before)))]


def across_lanes(b: Builder, combiner: str, value: Value) -> Value:
    def picked(value: Value, picks: list[int]) -> Value:
        return b.value("vector.shuffle", (value,), types.vector(value.dtype, len(picks)), picks=tuple(picks))

    distinct = value.type.lanes
    while distinct > 1:
        distinct //= 2
        # In the narrowest register, lanes repeat rather than hold anything that could raise a flag.
        width = max(distinct, min(value.type.lanes, 16 // value.dtype.itemsize))
        halves = [
            picked(value, [offset + lane % distinct for lane in range(width)]) for offset in (0, distinct)
        ]
        value = b.elementwise(combiner, halves)
    return picked(value, [0]) if value.type.lanes > 1 else value
