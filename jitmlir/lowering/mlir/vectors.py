"""Vector loads, stores and shuffles, in `vector`."""

from __future__ import annotations

from jitmlir.dialects.memref import access_of
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Op
from jitmlir.lowering.mlir import buffers
from jitmlir.lowering.mlir.syntax import Name, lanes_of, listed, types_of
from jitmlir.lowering.mlir.translator import Translator, held, stored, translates, upstream_type


def _broadcast(t: Translator, x: Name, lanes: int) -> Name:
    type_ = lanes_of(x.type, lanes)
    return t.pure(f"vector.broadcast {x} : {x.type} to {type_}", type_)


translates("vector.broadcast")(lambda t, op: _broadcast(t, t[op.operands[0]], op.result.type.lanes))


@translates("vector.any")
def _any(t: Translator, op: Op) -> Name:
    condition = t[op.operands[0]]
    return t.pure(f"vector.reduction <or>, {condition} : {condition.type} into i1", "i1")


@translates("vector.step")
def _step(t: Translator, op: Op) -> Name:
    return t.constant(list(range(op.result.type.lanes)), upstream_type(op.result.type))


@translates("vector.shuffle")
def _shuffle(t: Translator, op: Op) -> Name:
    item, picks = held(op.result.dtype), list(op.attrs["picks"])

    def shuffled(x: Name, y: Name, picks: list[int]) -> Name:
        return t.pure(f"vector.shuffle {x}, {y} {picks} : {x.type}, {y.type}", lanes_of(item, len(picks)))

    first, lanes = t[op.operands[0]], op.operands[0].type.lanes
    if len(picks) == 1:
        source = t[op.operands[picks[0] // lanes]]
        return t.pure(f"vector.extract {source}[{picks[0] % lanes}] : {item} from {source.type}", item)
    # Upstream shuffles two vectors, so all but the last are joined first.
    for count, value in enumerate(op.operands[1:-1], 2):
        first = shuffled(first, t[value], list(range(count * lanes)))
    return shuffled(first, t[op.operands[-1]], picks)


def _offsets(t: Translator, stride: Extent, lanes: int) -> Name:
    steps = t.constant(list(range(lanes)), lanes_of("index", lanes))
    return t.apply("arith.muli", steps, _broadcast(t, t.index(stride), lanes))


def _addressed(t: Translator, op: Op, lanes: int) -> tuple[str, list[Name]]:
    """The text that says which elements, and the buffer, offsets and mask in it, as far as it has them."""
    access, count, stride = access_of(op), op.attrs["count"], op.attrs["stride"]
    if access.base.type.strides == (1,) and stride == 1 and not op.attrs["skip"]:
        text, parts = buffers.subscripted(t, access), [t[access.base]]
    else:
        parts = [buffers.flat(t, access.base)]
        text = f"{parts[0]}[{buffers.position(t, access, op.attrs['skip'])}]"
    if stride != 1:
        parts.append(_offsets(t, stride, lanes))
        text += f" [{parts[-1]}]"
    if stride != 1 or count != lanes:
        mask = lanes_of("i1", lanes)
        parts.append(t.pure(f"vector.create_mask {t.index(count)} : {mask}", mask))
        text += f", {parts[-1]}"
    return text, parts


@translates("vector.load")
def _load(t: Translator, op: Op) -> Name:
    address, parts = _addressed(t, op, op.result.type.lanes)
    if len(parts) == 1:
        type_ = lanes_of(stored(op.result.dtype), op.result.type.lanes)
        text = f"vector.load {address} : {parts[0].type}, {type_}"
    else:
        zeros, name = buffers.zeros(t, op.result.type), "maskedload" if len(parts) == 2 else "gather"
        type_ = zeros.type
        text = f"vector.{name} {address}, {zeros} : {types_of([*parts, zeros])} into {type_}"
    return t.from_memory(t.text.define(text, type_), op.result.type)


@translates("vector.prefetch")
def _prefetch(t: Translator, op: Op) -> None:
    buffer = buffers.flat(t, op.operands[0])
    place = f"{buffer}[{buffers.position(t, access_of(op), 0)}]"
    t.text.op(f"memref.prefetch {place}, read, locality<3>, data : {buffer.type}")


@translates("vector.store")
def _store(t: Translator, op: Op) -> None:
    value = t.to_memory(op.operands[0])
    address, parts = _addressed(t, op, op.operands[0].type.lanes)
    name = ("store", "maskedstore", "scatter")[len(parts) - 1]
    operands = (value, address) if name == "store" else (address, value)
    t.text.op(f"vector.{name} {listed(operands)} : {types_of([*parts, value])}")


@translates("vector.store_where")
def _store_where(t: Translator, op: Op) -> None:
    value, picked, access, lanes = (
        t.to_memory(op.operands[0]),
        t[op.operands[1]],
        access_of(op),
        op.operands[0].type.lanes,
    )
    buffer, offsets = buffers.flat(t, access.base), _offsets(t, op.attrs["stride"], lanes)
    address = f"{buffer}[{buffers.position(t, access, 0)}] [{offsets}]"
    t.text.op(f"vector.scatter {address}, {picked}, {value} : {types_of([buffer, offsets, picked, value])}")
