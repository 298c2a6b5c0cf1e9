"""Gathers whose lanes lie side by side, as in `table[rows]`, so that each is really one load."""

from __future__ import annotations

from typing import NamedTuple

from jitmlir.dialects.linalg import Generic
from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.maps import Access


class Run(NamedTuple):
    """The offset of such a gather, as a sum."""

    steady: list[Value]  # the terms that are the same in every lane
    moving: Extent  # in the nest's dimensions

    def access(self, b: Builder, base: Value, values: dict[Value, Value]) -> Access:
        """What it reads, once `values` has what the steady terms came to."""
        start = sum(b.symbol(values.get(term, term)) for term in self.steady)
        line = b.reinterpret(Access(base, (0,) * len(base.shape)), (maps.volume(base.shape),), (1,))
        return Access(line, (start + self.moving,))


def parts_of(op: Op) -> list[Value]:
    """If this gathers a tensor of whole rows: that, and the offsets, which will be worked out once a row."""
    total = op.operands[0].producer("np.add") if op.name == "memref.gather" else None
    iota = total.operands[1].producer("tensor.iota") if total else None
    if total is None or iota is None or all(step != 1 for _, step in maps.dim_terms(iota.attrs["expr"])):
        return []
    return [op.result, total.result, *total.operands]


def _terms(offset: Value) -> list[Value]:
    total = offset.producer("np.add")
    return [term for value in total.operands for term in _terms(value)] if total else [offset]


def _varying(generic: Generic, dim: int) -> set[Value]:
    found = {value for access, value in generic.inputs.items() if dim in maps.dims_in(access.index)}
    for op in generic.body:
        moves = op.name == "affine.apply" and dim in maps.dims_in([op.attrs["expr"]])
        if moves or not found.isdisjoint(op.operands):
            found.add(op.result)
    return found


def find(generic: Generic, dim: int | None) -> dict[Op, Run]:
    """The gathers that are runs if the lanes go along this dimension."""
    gathers = [op for op in generic.body if op.name == "memref.gather"]
    if dim is None or not gathers:
        return {}
    varying, found = _varying(generic, dim), {}
    for op in gathers:
        terms = _terms(op.operands[0])
        moving = [term.producer("affine.apply") for term in terms if term in varying]
        expr = moving[0].attrs["expr"] if len(moving) == 1 and moving[0] else 0
        if affine.coefficient(expr, maps.DIMS[dim]) == 1 and op.result.dtype == op.operands[1].dtype:
            found[op] = Run([term for term in terms if term not in varying], expr)
    return found


def offsets(generic: Generic, runs: dict[Op, Run]) -> set[Value]:
    """The values that serve only to say where the runs are, and so never fill a vector."""
    needed = {output.value for output in generic.outputs}
    for op in reversed(generic.body) if runs else ():
        needed.update(op.operands if op.result in needed and op not in runs else ())
    return {*generic.inputs.values(), *(op.result for op in generic.body)} - needed if runs else set()
