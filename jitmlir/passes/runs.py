"""Finds the gathers whose lanes lie side by side, as in `table[rows]`, so that each can be one load."""

from __future__ import annotations

from jitmlir.dialects.linalg import Generic
from jitmlir.ir import affine, maps
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.maps import Access


def _terms(offset: Value) -> list[Value]:
    total = offset.producer("np.add")
    return [term for value in total.operands for term in _terms(value)] if total else [offset]


def parts_of(op: Op) -> list[Value]:
    """If this gathers whole rows of a tensor: those, and the offsets, which will be worked out once a row."""
    total = op.operands[0].producer("np.add") if op.name == "memref.gather" else None
    iota = total.operands[1].producer("tensor.iota") if total else None
    if total is None or iota is None or all(step != 1 for _, step in maps.dim_terms(iota.attrs["expr"])):
        return []
    return [op.result, total.result, *total.operands]


def find(generic: Generic, vector: int | None) -> dict[Op, list[Value]]:
    """Each such gather along a dimension, with the terms of its offset that are the same in every lane."""
    found: dict[Op, list[Value]] = {}
    if vector is None:
        return found
    varying = {value for access, value in generic.inputs.items() if vector in maps.dims_in(access.index)}
    steps: dict[Value, int] = {}
    for op in generic.body:
        if op.name == "affine.apply":
            steps[op.result] = affine.coefficient(op.attrs["expr"], maps.DIMS[vector])
        if steps.get(op.result) or not varying.isdisjoint(op.operands):
            varying.add(op.result)
        if op.name == "memref.gather" and op.result.dtype == op.operands[1].dtype:
            terms = _terms(op.operands[0])
            if [steps.get(term) for term in terms if term in varying] == [1]:
                found[op] = [term for term in terms if term not in varying]
    return found


def line_of(b: Builder, gather: Op, steady: list[Value], values: dict[Value, Value]) -> Access:
    """What such a gather reads, in terms of the nest's dimensions. `values` has what its terms came to."""
    offsets, base = gather.operands
    (moving,) = (term.op for term in _terms(offsets) if term.op and term not in steady)
    start = sum(b.symbol(values.get(term, term)) for term in steady)
    line = b.reinterpret(Access(base, (0,) * len(base.shape)), (maps.volume(base.shape),), (1,))
    return Access(line, (start + moving.attrs["expr"],))
