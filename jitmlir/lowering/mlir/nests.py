"""Our `linalg.generic` as upstream's.

Upstream's takes its extents from its operands, has no symbols in its maps, and accumulates into its
outputs. So each operand becomes a view with one axis for each dimension that it uses, and a reduced
output is first filled with its combiner's identity.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from jitmlir.dialects.elementwise import IDENTITIES
from jitmlir.dialects.expansion import Expander
from jitmlir.dialects.linalg import Generic
from jitmlir.ir import maps, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Place
from jitmlir.ir.types import DType
from jitmlir.lowering.mlir import buffers, syntax
from jitmlir.lowering.mlir.syntax import Name, declared, listed, typed, types_of
from jitmlir.lowering.mlir.translator import Translator, stored, translates


class Operand(NamedTuple):
    name: Name
    dims: Index  # its indexing map
    dtype: DType


@translates("linalg.generic")
def _generic(t: Translator, op: Op) -> None:
    generic = Generic.of(op)
    read = [Place(access, generic.extents) for access in generic.inputs] + generic.gathered()
    detours = []
    for n, output in enumerate(generic.outputs):
        # Filling such an output would destroy what the nest has yet to read.
        if output.combiner and t.memory.any_overlap([Place(output.access, generic.extents)], read):
            dims, b = _dims(output.access), Builder()
            spare = b.alloc(output.value.dtype, tuple(generic.extents[dim] for dim in dims))
            t.translate(b.ops[:-1])
            access = Access(spare, tuple(maps.D[dim] for dim in dims))
            copy = Generic.copying(access, output.access, generic.extents, op.location).permuted(dims)
            detours.append((copy, buffers.allocate(t, spare)))
            generic.outputs[n] = output._replace(access=access)
    _on_buffers(t, generic)
    for copy, allocation in detours:
        _on_buffers(t, copy)
        buffers.free(t, allocation)


def _dims(access: Access) -> list[int]:
    return sorted(maps.dims_in(access.index))


def _operand(t: Translator, generic: Generic, access: Access) -> Operand:
    shape = access.base.shape
    dims = [maps.D.index(expr) for expr in access.index if expr in maps.D]
    is_whole = len(set(dims)) == len(shape) and shape == tuple(generic.extents[dim] for dim in dims)
    if is_whole and maps.is_static(shape):
        return Operand(t[access.base], access.index, access.base.dtype)
    return _along(t, generic, access, _dims(access))


def _along(t: Translator, generic: Generic, access: Access, dims: list[int]) -> Operand:
    view = buffers.along(t, access, dims, generic.extents)
    return Operand(view, tuple(maps.D[dim] for dim in dims), access.base.dtype)


def _on_buffers(t: Translator, generic: Generic) -> None:
    rank = len(generic.extents)
    ins = [_operand(t, generic, access) for access in generic.inputs]
    outs = [_operand(t, generic, output.access) for output in generic.outputs]
    unbounded = [dim for dim in range(rank) if all(maps.D[dim] not in x.dims for x in ins + outs)]
    if unbounded:  # an operand that is there only for its shape
        ins.append(_along(t, generic, generic.outputs[0].access, unbounded))
    for output, out in zip(generic.outputs, outs, strict=True):
        if output.combiner:
            start = identity(t, output.combiner, out.dtype)
            t.text.op(f"linalg.fill ins({typed([start])}) outs({typed([out.name])})")
    nest(t, rank, ins, outs, lambda arguments: _body(t, generic, arguments))


def _body(t: Translator, generic: Generic, arguments: list[Name]) -> list[Name]:
    for value, argument in zip(generic.inputs.values(), arguments, strict=False):
        t.names[value] = t.from_memory(argument, value.type)
    define_dims(t, [op.attrs["expr"] for op in generic.body if op.name == "affine.apply"])
    t.translate(generic.body)
    return [
        combined(t, combiner, t.scalar(so_far, value.dtype), value) if combiner else t.to_memory(value)
        for (_, value, combiner), so_far in zip(
            generic.outputs, arguments[-len(generic.outputs) :], strict=True
        )
    ]


def nest(
    t: Translator,
    rank: int,
    ins: Sequence[Operand],
    outs: Sequence[Operand],
    body: Callable[[list[Name]], list[Name]],
) -> list[Name]:
    """Upstream's op, which has a result for each output that is a tensor.

    `body` maps an element of each operand to one of each output, all as they are in memory.
    """
    indexing = (syntax.affine_map(x.dims, maps.DIMS[:rank]) for x in (*ins, *outs))
    kinds = ('"parallel"' if all(d in x.dims for x in outs) else '"reduction"' for d in maps.D[:rank])
    results, text = t.text.results(x.name.type for x in outs if x.name.type.startswith("tensor"))
    text += f"linalg.generic {{indexing_maps = [{listed(indexing)}], iterator_types = [{listed(kinds)}]}}"
    for keyword, operands in (("ins", ins), ("outs", outs)):
        text += f" {keyword}({typed([x.name for x in operands])})" * bool(operands)
    with t.text.nested(text + " {", "}" + f" -> {types_of(results)}" * bool(results)), t.scope():
        arguments = [t.text.fresh(stored(x.dtype)) for x in (*ins, *outs)]
        t.text.line(f"^bb0({declared(arguments)}):", outdent=1)
        t.text.op(f"linalg.yield {typed(body(arguments))}")
    return results


def define_dims(t: Translator, exprs: Sequence[Extent]) -> None:
    """Lets the body of a nest evaluate these expressions of its dimensions."""
    for dim in sorted(maps.dims_in(exprs)):
        t.names[maps.DIMS[dim]] = t.text.define(f"linalg.index {dim} : index", "index")


def identity(t: Translator, combiner: str, dtype: DType) -> Name:
    b = Builder()
    start = b.constant(IDENTITIES[combiner](dtype), types.scalar(dtype))
    t.translate(b.ops)
    return t.to_memory(start)


def combined(t: Translator, combiner: str, so_far: Value, term: Value) -> Name:
    b = Builder()
    total = Expander(b).expand(combiner, so_far, term)
    t.translate(b.ops)
    return t.to_memory(total)
