"""Our `linalg.generic` as upstream's.

Upstream's takes its extents from its operands, has no symbols in its maps, and accumulates into its
outputs. So each operand becomes a view with one axis for each dimension that it uses, and a reduced
output is first filled with its combiner's identity.
"""

from __future__ import annotations

from jitmlir.dialects.elementwise import IDENTITIES
from jitmlir.dialects.expansion import Expander
from jitmlir.dialects.linalg import Generic, Output
from jitmlir.ir import maps, types
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Place
from jitmlir.report.mlir import buffers, syntax
from jitmlir.report.mlir.syntax import Name, declared, listed, typed
from jitmlir.report.mlir.translator import Translator, stored, translates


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
    _nest(t, generic)
    for copy, allocation in detours:
        _nest(t, copy)
        buffers.free(t, allocation)


def _dims(access: Access) -> list[int]:
    return sorted(maps.dims_in(access.index))


def _operand(t: Translator, generic: Generic, access: Access) -> tuple[Name, list[int]]:
    """A buffer, and the dimension that runs along each of its axes."""
    shape = access.base.shape
    dims = [maps.D.index(expr) for expr in access.index if expr in maps.D]
    is_whole = len(set(dims)) == len(shape) and shape == tuple(generic.extents[dim] for dim in dims)
    if is_whole and maps.is_static(shape):
        return t[access.base], dims
    return buffers.along(t, access, _dims(access), generic.extents), _dims(access)


def _fill(t: Translator, output: Output, buffer: Name) -> None:
    assert output.combiner is not None
    b, dtype = Builder(), output.value.dtype
    identity = b.constant(IDENTITIES[output.combiner](dtype), types.scalar(dtype))
    t.translate(b.ops)
    t.text.op(f"linalg.fill ins({typed([t.to_memory(identity)])}) outs({typed([buffer])})")


def _nest(t: Translator, generic: Generic) -> None:
    rank = len(generic.extents)
    ins = [_operand(t, generic, access) for access in generic.inputs]
    outs = [_operand(t, generic, output.access) for output in generic.outputs]
    dtypes = [access.base.dtype for access in generic.accesses()]
    unbounded = [dim for dim in range(rank) if all(dim not in dims for _, dims in ins + outs)]
    if unbounded:  # an operand that is there only for its shape
        ins.append((buffers.along(t, generic.outputs[0].access, unbounded, generic.extents), unbounded))
        dtypes.insert(len(generic.inputs), generic.outputs[0].value.dtype)
    for output, (buffer, _) in zip(generic.outputs, outs, strict=True):
        if output.combiner:
            _fill(t, output, buffer)
    indexing = (syntax.affine_map(tuple(maps.D[d] for d in dims), maps.DIMS[:rank]) for _, dims in ins + outs)
    kinds = ('"parallel"' if all(d in dims for _, dims in outs) else '"reduction"' for d in range(rank))
    text = f"linalg.generic {{indexing_maps = [{listed(indexing)}], iterator_types = [{listed(kinds)}]}}"
    for keyword, operands in (("ins", ins), ("outs", outs)):
        text += f" {keyword}({typed([buffer for buffer, _ in operands])})" * bool(operands)
    with t.text.nested(text + " {"), t.scope():
        arguments = [t.text.fresh(stored(dtype)) for dtype in dtypes]
        t.text.line(f"^bb0({declared(arguments)}):", outdent=1)
        _body(t, generic, arguments)


def _body(t: Translator, generic: Generic, arguments: list[Name]) -> None:
    for value, argument in zip(generic.inputs.values(), arguments, strict=False):
        t.names[value] = t.from_memory(argument, value.type)
    for dim in sorted(maps.dims_in([op.attrs["expr"] for op in generic.body if op.name == "affine.apply"])):
        t.names[maps.DIMS[dim]] = t.text.define(f"linalg.index {dim} : index", "index")
    t.translate(generic.body)
    yielded, accumulators = [], arguments[-len(generic.outputs) :]
    for (_, value, combiner), argument in zip(generic.outputs, accumulators, strict=True):
        if combiner:
            b, so_far = Builder(), Value(value.type)
            t.names[so_far] = t.from_memory(argument, value.type)
            value = Expander(b).expand(combiner, so_far, value)
            t.translate(b.ops)
        yielded.append(t.to_memory(value))
    t.text.op(f"linalg.yield {typed(yielded)}")
