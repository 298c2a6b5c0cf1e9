"""Record arrays, unaligned ones, dates and memory maps: indexing them, and decoding them for NumPy's rules.

A field is a view of bytes. It is read by a gather, which fuses with what uses it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack

import numpy as np

from jitmlir.ir import maps, types
from jitmlir.ir.affine import Index
from jitmlir.ir.core import Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import underlying
from jitmlir.ir.types import DType
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing import constants, exits, library, outside, registry
from jitmlir.tracing.numpy import arrays, creation, index_arrays, indexing
from jitmlir.tracing.python import iteration
from jitmlir.tracing.registry import intrinsic
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    Array,
    AVal,
    Closure,
    Encoded,
    Generator,
    Lazy,
    Method,
    Outside,
    Reference,
    Scalar,
    Union,
    attempt,
    children,
    integer,
    python_type,
    rebuilt,
)

#: What these give for an `np.memmap` is a plain array or a number.
_PLAIN_FOR_A_MAP = {"sum", "prod", "mean", "min", "max", "any", "all", "asarray", "array"}


def is_dated(value: AVal) -> bool:
    return isinstance(value, Encoded | np.datetime64 | np.timedelta64) and value.dtype.kind in "mM"


def is_among(values: Iterable[AVal]) -> bool:
    return any(isinstance(value, Encoded) or is_among(children(value)) for value in values)


def _number_type(packed: Encoded) -> DType:
    dtype = types.INT64 if packed.dtype.kind in "mM" else packed.dtype
    if not types.is_supported(dtype) or dtype.kind == "c":
        raise Unsupported(outside.unfit("arithmetic on {}", packed))
    return dtype


def _element(t: Trace, packed: Encoded, position: Index) -> Access:
    first = packed.storage.access.through((*position, 0))
    type_ = types.memref(_number_type(packed), (), ())
    return Access(t.b.value("memref.reinterpret", (first.base,), type_, index=first.index), ())


def _dated(numbers: AVal, dtype: DType) -> AVal:
    return Encoded("ticks", numbers, dtype) if dtype.kind in "mM" else numbers


def _read(t: Trace, packed: Encoded) -> Array:
    """A copy of the numbers."""
    b, shape, strides = t.b, packed.shape, packed.storage.strides[:-1]
    if not shape:
        return arrays.holding(t, b.load(_element(t, packed, ())), ())
    terms = (
        b.elementwise("np.multiply", (creation.positions(t, maps.D[axis], shape), b.apply(stride)))
        for axis, stride in enumerate(strides)
    )
    offsets = functools.reduce(lambda x, y: b.elementwise("np.add", (x, y)), terms)
    found = b.value(
        "memref.gather", (offsets, t.buffer(packed.storage)), types.tensor(_number_type(packed), shape)
    )
    order = [
        axis for axis in arrays.memory_order([packed.storage], packed.storage.shape) if axis < len(shape)
    ]
    return arrays.holding(t, found, shape, order)


def _write(t: Trace, packed: Encoded, numbers: Array) -> None:
    if not packed.storage.writeable:
        raise WillRaise("writing to a read-only array")
    with ExitStack() as loops:
        position = tuple(loops.enter_context(t.b.loop(extent)) for extent in packed.shape)
        t.b.store(t.b.load(numbers.access.through(position)), _element(t, packed, position))


def decoded(t: Trace, value: AVal) -> AVal:
    """The same numbers, as an array or as "ticks". Those of bytes are a copy that may not be written to."""
    if not isinstance(value, Encoded):
        return rebuilt(value, lambda item: decoded(t, item)) if is_among([value]) else value
    if value.how != "bytes":
        return value.storage if value.how == "mapped" else value
    copy = _read(t, value)
    return _dated(Array(copy.access, copy.dtype, copy.shape, copy.strides, False, whole=False), value.dtype)


def _buffers(value: AVal) -> set[Value]:
    if isinstance(value, Array):
        return {underlying(value.access.base)}
    parts = (
        [value.storage]
        if isinstance(value, Encoded)
        else value.alternatives
        if isinstance(value, Union)
        else children(value)
    )
    return {buffer for part in parts for buffer in _buffers(part)}


def _may_run_users_code(value: AVal) -> bool:
    is_code = isinstance(value, Closure | Generator | Lazy | Method | Reference)
    return is_code or any(map(_may_run_users_code, children(value)))


def call(
    t: Trace, function: AVal, name: str, args: Sequence[AVal], kwargs: dict[str, AVal], is_ufunc: bool = False
) -> AVal:
    """One of NumPy's functions, of which some arguments are encoded."""
    if any(isinstance(x, Encoded) and x.how == "mapped" for x in args) and not (
        is_ufunc or isinstance(function, np.ufunc) or name in _PLAIN_FOR_A_MAP
    ):
        raise Unsupported(Code.ODD_ARRAY.of(f"{name} of an np.memmap"))
    if is_among(kwargs.values()) or (isinstance(function, np.ufunc) and len(args) > function.nin):
        raise Unsupported(Code.ODD_ARRAY.of(f"{name} into an array of records or dates, or a memory map"))
    plain = [decoded(t, one) for one in args]
    if any(map(is_dated, plain)):
        if (composition := library.find(np.datetime64, name).composition) is None:
            raise Unsupported(Code.DTYPE.of(f"of dates or durations, in {name}"))
        function = Outside(t.guards.constant(composition))
    elif is_among(plain):
        raise Unsupported(Code.ODD_ARRAY.of(f"{name} of records, or of a sequence of dates"))
    copies = _buffers(plain) - _buffers(list(args))
    if copies and _may_run_users_code([*args, *kwargs.values()]):  # which could write to the original
        raise Unsupported(Code.ODD_ARRAY.of(f"{name} of a function, and a field or an unaligned array"))
    try:
        result = t.call(t, function, plain, kwargs)
    except WillRaise as problem:  # such as for a write to a copy
        raise problem.as_part_of(f"{name} with these arguments") from None
    may_hold_one = isinstance(result, Generator | Lazy) or (
        isinstance(result, Array) and arrays.is_carried(t, result)
    )
    if _buffers(result) & copies or (copies and may_hold_one):
        raise Unsupported(Code.ODD_ARRAY.of(f"{name}, which gives a view of a field or an unaligned array"))
    return result


def attribute(t: Trace, value: Encoded, name: str) -> AVal:
    facts = {"dtype": value.dtype, "ndim": len(value.shape), "itemsize": value.dtype.itemsize}
    if name in ("shape", "size"):
        return (
            tuple(map(integer, value.shape)) if name == "shape" else integer(arrays.size_of(t, value.shape))
        )
    if name in facts:
        return facts[name]
    if name == "view" and value.how in ("ticks", "bytes"):
        return Method(viewed, value, name)
    if not callable(getattr(python_type(value), name, None)):
        raise Unsupported(outside.unfit(f"the attribute {name} of {{}}", value))
    return Method(registry.Rule(functools.partial(_call_method, name)), value, name)


def _call_method(name: str, t: Trace, /, *args: AVal, **kwargs: AVal) -> AVal:
    def method(t: Trace, owner: AVal, /, *args: AVal, **kwargs: AVal) -> AVal:
        return t.call(t, t.call(t, getattr, [owner, name], {}), args, kwargs)

    return call(t, registry.Rule(method), name, args, kwargs)


@intrinsic
def viewed(t: Trace, a: AVal, dtype: AVal) -> AVal:
    """`a.view(dtype)`, for a dtype of the same size."""
    dtype = attempt(np.dtype, constants.constant(t, dtype, "a dtype"))
    numbers = types.INT64 if dtype.kind in "mM" and dtype.isnative else arrays.supported(dtype)
    own = a.dtype if isinstance(a, Encoded) else arrays.dtype_of(a)
    if own.itemsize != dtype.itemsize or dtype.kind in "bc" or own.kind in "cV":
        raise Unsupported(f"a view of {own} as {dtype}")
    if isinstance(a, Encoded) and a.how == "bytes":
        return Encoded("bytes", a.storage, dtype)
    a = a.storage if isinstance(a, Encoded) else a
    if not isinstance(a, Array):
        return _dated(
            a
            if arrays.dtype_of(a) == numbers
            else arrays.element(t, viewed.function(t, creation.array(t, a), numbers)),
            dtype,
        )
    if a.dtype == numbers:
        return _dated(Array(a.access, a.dtype, a.shape, a.strides, a.writeable, whole=False), dtype)
    base = t.b.value(
        "memref.reinterpret", (a.first.base,), types.memref(numbers, a.shape, a.strides), index=a.first.index
    )
    return _dated(Array.of(base, numbers, a.writeable, whole=False), dtype)


@intrinsic
def ticks_of(t: Trace, value: AVal) -> AVal:
    return value.storage if isinstance(value, Encoded) else value.view(np.int64)


def _field(t: Trace, records: Encoded, name: str) -> Encoded:
    if (fields := records.dtype.fields) is None or name not in fields:
        raise WillRaise(f"there is no field {name}")
    dtype, offset = fields[name][:2]
    if dtype.subdtype or not dtype.isnative:
        raise Unsupported(Code.DTYPE.of(dtype))
    return Encoded(
        "bytes", indexing.get(t, records.storage, (..., slice(offset, offset + dtype.itemsize))), dtype
    )


def _select(t: Trace, packed: Encoded, key: AVal) -> tuple[Encoded, bool]:
    """The part that a field's name or a basic index picks, and whether it stands for one element."""
    if type(key) is str:
        return _field(t, packed, key), packed.how == "record"
    parts = key if isinstance(key, tuple) else (key,)
    if packed.how == "record" or sum(part is not None and part is not ... for part in parts) > len(
        packed.shape
    ):
        raise Unsupported(outside.unfit("this subscript of {}", packed))
    has_ellipsis = any(part is ... for part in parts)
    view = indexing.get(t, packed.storage, (*parts, slice(None)) if has_ellipsis else (*parts, ...))
    return packed.holding(view), view.ndim == 1 and not has_ellipsis


def get(t: Trace, value: Encoded, key: AVal) -> AVal:
    is_advanced = index_arrays.has_arrays(key)
    if value.how in ("ticks", "mapped"):
        if not isinstance(value.storage, Array):
            raise Unsupported(outside.unfit("a subscript of {}", value))
        found = (index_arrays if is_advanced else indexing).get(t, value.storage, key)
        is_plain = value.how == "mapped" and (
            is_advanced or (not arrays.shape_of(found) and not isinstance(found, Array))
        )
        if value.how == "mapped" and not is_plain and not all(isinstance(n, int) and n for n in found.shape):
            exits.side_exit_if(
                t, t.b.compare("eq", arrays.size_of(t, found.shape), 0), "an empty slice of an np.memmap"
            )
        return found if is_plain else value.holding(found)
    if is_advanced and value.dtype.names is None:
        plain = decoded(t, value)
        return get(t, plain, key) if isinstance(plain, Encoded) else index_arrays.get(t, plain, key)
    if is_advanced:
        if not (isinstance(key, Array) and key.ndim == len(value.shape) == 1):
            raise Unsupported(outside.unfit("this subscript of {}", value))
        return value.holding(creation.array(t, index_arrays.get(t, value.storage, key), order="C"))
    part, is_element = _select(t, value, key)
    if is_element and part.dtype.names is not None:
        return Encoded("record", part.storage, part.dtype)
    return (
        _dated(Scalar(_number_type(part).type, t.b.load(_element(t, part, ()))), part.dtype)
        if is_element
        else part
    )


def _rows(t: Trace, value: Encoded) -> iteration.Items:
    if not value.shape:
        raise Unsupported(outside.unfit("iterating over {}", value))
    return iteration.Items(value.shape[0], lambda position: get(t, value, integer(position)))


iteration.ADAPTERS[Encoded] = _rows


def put(t: Trace, target: Encoded, key: AVal, value: AVal) -> None:
    value = decoded(t, value)
    part, is_element = (target, False) if target.how in ("ticks", "mapped") else _select(t, target, key)
    if part.dtype.kind in "mM" or is_dated(value):
        if not (is_dated(value) and value.dtype == part.dtype):
            raise Unsupported(Code.DTYPE.of("of dates or durations, assigned from another"))
        value = ticks_of.function(t, value)
    if target.how in ("ticks", "mapped"):
        if not (isinstance(target.storage, Array) and target.storage.writeable):
            raise WillRaise("writing to a read-only array")
        (index_arrays if index_arrays.has_arrays(key) else indexing).put(t, target.storage, key, value)
    else:
        numbers = arrays.allocate(t, _number_type(part), part.shape)
        indexing.put(t, numbers, () if is_element else ..., value)
        _write(t, part, numbers)


def update(t: Trace, target: Encoded, in_place: Callable[[Array], AVal]) -> Encoded:
    """An in-place operator on numbers."""
    if target.how == "mapped":
        in_place(target.storage)
    elif target.how == "bytes" and not is_dated(target):
        _write(t, target, in_place(_read(t, target)))
    else:
        raise Unsupported(outside.unfit("an in-place operator on {}", target))
    return target
