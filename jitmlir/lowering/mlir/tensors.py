"""Whole-array ops, as `linalg` on tensors, with `bufferization` where they meet memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from jitmlir.dialects.memref import access_of, is_punned
from jitmlir.ir import maps, types
from jitmlir.ir.affine import Index
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.memory import Memory, effects
from jitmlir.lowering.mlir import buffers, nests
from jitmlir.lowering.mlir.nests import Operand
from jitmlir.lowering.mlir.syntax import Name, listed, typed
from jitmlir.lowering.mlir.translator import Translator, stored, translates, upstream_type


def gives_tensor(op: Op) -> bool:
    return any(value.type.kind == "tensor" for value in op.results)


def overwritten_reads(region: Region, memory: Memory) -> set[Op]:
    """The ops whose memory may be written before the last use of anything that is computed from them.

    Bufferisation makes a tensor an alias of its memory, and fusion puts off reading it until that use.
    """
    if not any(map(gives_tensor, region.ops)):
        return set()
    found, writes = set(), [effects(op).writes for op in region.ops]
    last_use: dict[Value, int] = {}
    for position, op in reversed(list(enumerate(region.ops))):
        end = position
        if gives_tensor(op):
            end = last_use.get(op.result, position)
            reads = effects(op).reads
            if reads and any(memory.any_overlap(reads, places) for places in writes[position : end + 1]):
                found.add(op)
        last_use.update((value, max(end, last_use.get(value, end))) for value in op.operands)
    return found


def translate(t: Translator, op: Op, copies: bool) -> Name:
    """An op that gives a tensor. If it reads memory and `copies`, later writes cannot change the tensor."""
    match op.name:
        case "tensor.read":
            return _read(t, op, copies)
        case "memref.gather" if not is_punned(op):
            return _gather(t, op, copies)
        case "tensor.view":
            return _view(t, op)
        case "tensor.reduce":
            return _reduce(t, op)
        case "tensor.splat":
            return _filled(t, op.result, t.to_memory(op.operands[0]))
        case "tensor.iota":
            return _map(
                t, op.result, [], lambda _: t.cast("index_cast", _at(t, (op.attrs["expr"],))[0], "i64")
            )
    return _elementwise(t, op)


@translates("tensor.write")
def _write(t: Translator, op: Op) -> None:
    value = op.operands[0]
    source, view = t[value], buffers.along(t, access_of(op), list(range(len(value.shape))), value.shape)
    signature = f"({source.type}, {view.type}) -> ()"
    t.text.op(f"bufferization.materialize_in_destination {source} in writable {view} : {signature}")


def _to_tensor(t: Translator, buffer: Name, type_: str, copies: bool) -> Name:
    # One-shot bufferisation demands `restrict`. Aliases do no harm, since none of them is `writable`.
    tensor = t.text.define(f"bufferization.to_tensor {buffer} restrict : {buffer.type} to {type_}", type_)
    return (
        t.text.define(f"bufferization.alloc_tensor() copy({tensor}) : {type_}", type_) if copies else tensor
    )


def _empty(t: Translator, value: Value) -> Name:
    type_, sizes = upstream_type(value.type), [t.index(n) for n in value.shape if not isinstance(n, int)]
    return t.text.define(f"tensor.empty({listed(sizes)}) : {type_}", type_)


def _filled(t: Translator, value: Value, scalar: Name) -> Name:
    empty = _empty(t, value)
    return t.text.define(
        f"linalg.fill ins({typed([scalar])}) outs({typed([empty])}) -> {empty.type}", empty.type
    )


def _whole(t: Translator, value: Value) -> Operand:
    return Operand(t[value], maps.D[: len(value.shape)], value.dtype)


def _map(t: Translator, result: Value, ins: Sequence[Operand], element: Callable[[list[Name]], Name]) -> Name:
    """A tensor each of whose elements is `element` of those of the inputs."""
    rank = len(result.shape)
    out = Operand(_empty(t, result), maps.D[:rank], result.dtype)
    return nests.nest(t, rank, ins, [out], lambda arguments: [element(arguments[:-1])])[0]


def _at(t: Translator, index: Index) -> list[Name]:
    nests.define_dims(t, index)
    return [t.index(expr) for expr in index]


def _extract(t: Translator, tensor: Name, position: list[Name], like: Value) -> Name:
    return t.text.define(f"tensor.extract {tensor}[{listed(position)}] : {tensor.type}", stored(like.dtype))


def _read(t: Translator, op: Op, copies: bool) -> Name:
    access, result = access_of(op), op.result
    # Axes that only repeat are added afterwards, so that a copy leaves them out.
    dims = [
        dim for dim, extent in enumerate(result.shape) if extent == 1 or dim in maps.dims_in(access.index)
    ]
    type_ = upstream_type(types.tensor(result.dtype, tuple(result.shape[dim] for dim in dims)))
    tensor = _to_tensor(t, buffers.along(t, access, dims, result.shape), type_, copies)
    if len(dims) == len(result.shape):
        return tensor
    source = Operand(tensor, tuple(maps.D[dim] for dim in dims), result.dtype)
    return _map(t, result, [source], lambda elements: elements[0])


def _gather(t: Translator, op: Op, copies: bool) -> Name:
    offsets, base = op.operands
    line = _to_tensor(t, buffers.flat(t, base), f"tensor<?x{stored(base.dtype)}>", copies)

    def element(elements: list[Name]) -> Name:
        return _extract(t, line, [buffers.from_first(t, base, elements[0])], base)

    return _map(t, op.result, [_whole(t, offsets)], element)


def _view(t: Translator, op: Op) -> Name:
    (source,), index, result = op.operands, op.attrs["index"], op.result
    extents = dict(zip(maps.D, result.shape, strict=False))
    # An indexing map, which fusion sees through, can hold an axis still or run along the whole of it.
    pairs = zip(index, source.shape, strict=True)
    if all(maps.is_static((expr, extent)) or extents.get(expr) == extent for expr, extent in pairs):
        return _map(t, result, [Operand(t[source], index, source.dtype)], lambda elements: elements[0])
    return _map(t, result, [], lambda _: _extract(t, t[source], _at(t, index), source))


def _reduce(t: Translator, op: Op) -> Name:
    (source,), combiner, dtype = op.operands, op.attrs["combiner"], op.result.dtype
    rank = len(source.shape)
    kept = tuple(maps.D[dim] for dim in range(rank) if dim not in op.attrs["axes"])
    out = Operand(_filled(t, op.result, nests.identity(t, combiner, dtype)), kept, dtype)

    def body(arguments: list[Name]) -> list[Name]:
        term, so_far = (t.scalar(argument, dtype) for argument in arguments)
        return [nests.combined(t, combiner, so_far, term)]

    return nests.nest(t, rank, [_whole(t, source)], [out], body)[0]


def _elementwise(t: Translator, op: Op) -> Name:
    inputs = list(dict.fromkeys(value for value in op.operands if value.type.kind == "tensor"))

    def element(elements: list[Name]) -> Name:
        scalars = {x: t.scalar(name, x.dtype) for x, name in zip(inputs, elements, strict=True)}
        operands = [scalars.get(value, value) for value in op.operands]
        scalar = Op(op.name, operands, [types.scalar(op.result.dtype)], op.attrs)
        t.translate([scalar])
        return t.to_memory(scalar.result)

    return _map(t, op.result, [_whole(t, value) for value in inputs], element)
