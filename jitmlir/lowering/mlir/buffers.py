"""Allocations, views and scalar accesses, in `memref`."""

from __future__ import annotations

from jitmlir.dialects.memref import access_of
from jitmlir.ir import affine, maps, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.core import Op, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.schedule import BufferSchedule
from jitmlir.ir.types import Type
from jitmlir.lowering.mlir import syntax
from jitmlir.lowering.mlir.syntax import Name, listed
from jitmlir.lowering.mlir.translator import Translator, as_real, stored, translates, upstream_type


def _dot(t: Translator, index: Index, strides: Index, start: Extent = 0) -> Name:
    products = []
    for expr, stride in zip(index, strides, strict=False):
        linear = affine.product(expr, stride)
        if linear is None:
            products.append(t.apply("arith.muli", t.index(expr), t.index(stride)))
        else:
            start += linear
    total = t.index(start)
    for product in products:
        total = t.apply("arith.addi", total, product)
    return total


def _reach(t: Translator, buffer: Type) -> Name:
    """How many elements lie from a buffer's first to the end of its memory."""
    _, _, shape, strides = as_real(buffer)
    if maps.is_static(shape + strides):
        spans = [(n - 1) * max(step, 0) for n, step in zip(*map(maps.static, (shape, strides)), strict=True)]
        return t.index(0 if 0 in shape else 1 + sum(spans))
    total = t.index(1)
    for extent, stride in zip(shape, strides, strict=True):
        span = t.apply("arith.maxsi", _dot(t, (extent - 1,), (stride,)), t.index(0))
        total = t.apply("arith.addi", total, span)
    return total


def _origin(t: Translator, base: Value) -> tuple[Name, Name]:
    """The allocation that a buffer lies in, and its offset there."""
    buffer, real = t[base], as_real(base.type)
    results = [f"memref<{stored(real.dtype)}>", *["index"] * (1 + 2 * len(real.shape))]
    text = f"memref.extract_strided_metadata {buffer} : {buffer.type} -> {listed(results)}"
    allocation, offset, *_ = t.pure_results(text, results)
    return allocation, offset


def position(t: Translator, access: Access, skip: int = 0) -> Name:
    """Of an element in its allocation."""
    offset = _origin(t, access.base)[1]
    if not skip and all(expr == 0 for expr in access.index):
        return offset
    return t.apply("arith.addi", offset, _dot(t, access.index, as_real(access.base.type).strides, skip))


def _reinterpreted(t: Translator, source: Name, offset: Name, type_: Type) -> Name:
    real, result = as_real(type_), upstream_type(type_)
    sizes, strides = (
        listed(n if isinstance(n, int) else t.index(n) for n in extents)
        for extents in (real.shape, real.strides)
    )
    layout = f"offset: [{offset}], sizes: [{sizes}], strides: [{strides}]"
    return t.pure(f"memref.reinterpret_cast {source} to {layout} : {source.type} to {result}", result)


def view(t: Translator, first: Access, shape: Index, strides: Index) -> Name:
    type_ = types.memref(first.base.dtype, shape, strides)
    return _reinterpreted(t, _origin(t, first.base)[0], position(t, first), type_)


def along(t: Translator, access: Access, dims: list[int], extents: Index) -> Name:
    """The elements of an access, as a buffer with an axis for each of these dimensions."""
    first = access.through((0,) * maps.MAX_RANK)
    return view(t, first, tuple(extents[dim] for dim in dims), tuple(map(access.stride, dims)))


def flat(t: Translator, base: Value) -> Name:
    """The allocation that a buffer lies in, as one line of elements for `position` to index."""
    (allocation, offset), result = _origin(t, base), f"memref<?x{stored(as_real(base.type).dtype)}>"
    layout = f"offset: [0], sizes: [{t.apply('arith.addi', offset, _reach(t, base.type))}], strides: [1]"
    return t.pure(f"memref.reinterpret_cast {allocation} to {layout} : {allocation.type} to {result}", result)


def from_first(t: Translator, base: Value, offset: Name) -> Name:
    """The position of the element that lies this far from a buffer's first."""
    return t.apply("arith.addi", _origin(t, base)[1], t.cast("index_cast", offset, "index"))


def converted(t: Translator, value: Value, type_: Type) -> Name:
    """A value as the type that a jump hands it on in, which may know less of a buffer's layout."""
    name, result = t[value], upstream_type(type_)
    if name.type == result:
        return name
    if value.producer("memref.null"):
        return t.poison(result)
    return t.pure(f"memref.cast {name} : {name.type} to {result}", result)


def allocate(t: Translator, buffer: Value) -> Name:
    """Gives the allocation, to free it by."""
    type_ = f"memref<?x{stored(as_real(buffer.type).dtype)}>"
    allocation = t.text.define(f"memref.alloc({_reach(t, buffer.type)}) : {type_}", type_)
    if BufferSchedule.of(buffer).zeroed:
        zero = zeros(t, types.scalar(as_real(buffer.type).dtype))
        t.text.op(f"linalg.fill ins({zero} : {zero.type}) outs({allocation} : {type_})")
    t.names[buffer] = _reinterpreted(t, allocation, t.index(0), buffer.type)
    return allocation


def free(t: Translator, allocation: Name) -> None:
    t.text.op(f"memref.dealloc {allocation} : {allocation.type}")


def subscripted(t: Translator, access: Access) -> str:
    return f"{t[access.base]}[{listed(map(t.index, access.index))}]"


@translates("memref.null")
def _null(t: Translator, op: Op) -> Name:
    return t.poison(upstream_type(op.result.type))


@translates("memref.reinterpret")
def _reinterpret(t: Translator, op: Op) -> Name:
    return _reinterpreted(t, _origin(t, op.operands[0])[0], position(t, access_of(op)), op.result.type)


@translates("memref.load")
def _load(t: Translator, op: Op) -> Name:
    text = f"memref.load {subscripted(t, access_of(op))} : {t[op.operands[0]].type}"
    return t.from_memory(t.text.define(text, stored(op.result.dtype)), op.result.type)


@translates("memref.store")
def _store(t: Translator, op: Op) -> None:
    value, base = op.operands
    t.text.op(f"memref.store {t.to_memory(value)}, {subscripted(t, access_of(op))} : {t[base].type}")


@translates("memref.gather")
def _gather(t: Translator, op: Op) -> Name:
    (offsets, base), lanes = op.operands, op.result.type.lanes
    line, first, type_ = flat(t, base), _origin(t, base)[1], syntax.lanes_of(stored(base.dtype), lanes)
    if lanes == 1:
        text = f"memref.load {line}[{from_first(t, base, t.names[offsets])}] : {line.type}"
    else:
        extras = [t[offsets], t.constant("true", syntax.lanes_of("i1", lanes)), zeros(t, op.result.type)]
        text = f"vector.gather {line}[{first}] [{extras[0]}], {listed(extras[1:])}"
        text += f" : {syntax.types_of([line, *extras])} into {type_}"
    return t.from_memory(t.text.define(text, type_), op.result.type)


def zeros(t: Translator, type_: Type) -> Name:
    """As they are in memory."""
    item = stored(type_.dtype)
    return t.constant(0.0 if item.startswith("f") else 0, syntax.lanes_of(item, type_.lanes))
