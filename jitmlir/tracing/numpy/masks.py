"""Boolean masks that cover all of an array's axes.

`a[m]` is compacted into a new array, as in NumPy. But work on such a selection is done on the whole
of `a`, and only its result is compacted. So if it ends in a reduction or in a store through the same
mask, no compaction is ever read, and all are dropped as dead code.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jitmlir.ir import maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Value
from jitmlir.ir.maps import Access
from jitmlir.ir.types import BOOL, FLOAT16, INT64, DType
from jitmlir.support.reasons import WillRaise
from jitmlir.tracing import exits
from jitmlir.tracing.numpy import arrays, contents
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import PYTHON_NUMBERS, Array, AVal

_DIVISIONS = (np.divide, np.floor_divide, np.remainder, np.fmod)


class Selection(NamedTuple):
    """Both arrays are private copies, which nothing writes to again."""

    mask: Array
    values: Array


def covers(array: Array, key: AVal) -> bool:
    return isinstance(key, Array) and key.dtype == BOOL and key.ndim == array.ndim > 0


def _copy(t: Trace, array: Array, dtype: DType | None = None) -> Array:
    order = arrays.memory_order([array], array.shape)
    return arrays.holding(t, arrays.tensor(t, array, dtype), array.shape, order)


def _counted(t: Trace, mask: Array, shape: AVal) -> tuple[Extent, Array]:
    """How many elements are picked, and a copy of the mask. Equal masks give the very same count."""
    for extent, wanted in zip(mask.shape, shape, strict=True):
        arrays.common_extent(t, extent, wanted)
    key = ("mask", contents.fingerprint(t, mask))
    if key not in t.b.symbols:
        total = t.b.reduce(arrays.tensor(t, mask, INT64), "np.add", tuple(range(mask.ndim)))
        count = t.b.symbol(t.ir(arrays.result(t, total, ())), (0,), (arrays.size_of(t, shape),))
        t.b.symbols[key], t.masks[count] = count, _copy(t, mask)
    return t.b.symbols[key], t.masks[t.b.symbols[key]]


def _compact(t: Trace, selection: Selection, into: Array) -> Array:
    buffers = [array.access.base for array in (*selection, into)]
    t.b.add("tensor.compress", buffers)
    return into


def select(t: Trace, array: Array, mask: Array) -> Array:
    count, mask = _counted(t, mask, array.shape)
    return _compact(t, Selection(mask, _copy(t, array)), arrays.allocate(t, array.dtype, (count,)))


def selection_in(t: Trace, value: AVal) -> Selection | None:
    """What an array was compacted from, if it still holds just that."""
    if not (isinstance(value, Array) and value.ndim == 1 and value.shape[0] in t.masks):
        return None
    position = contents.last_write(t, value.access.base)
    op = t.b.ops[position] if position >= 0 else None
    if op is None or op.name != "tensor.compress" or value.access != Access(op.operands[2], maps.D[:1]):
        return None
    if op.operands[2].shape != value.shape:
        return None
    return Selection(t.masks[value.shape[0]], Array.of(op.operands[1], value.dtype))


def harmless(t: Trace, mask: Array, value: AVal, ufunc: AVal = None) -> AVal:
    """An operand in which the elements that are not picked can raise no flag, and need no result."""
    if not arrays.shape_of(value) or value.dtype == BOOL:
        return value
    shape = arrays.broadcast_shapes(t, [mask.shape, value.shape])
    filler = t.ir(0 if ufunc is np.arctanh else 1, value.dtype)
    operands = (arrays.read(t, mask, BOOL, shape), arrays.read(t, value, value.dtype, shape), filler)
    return arrays.holding(
        t, t.b.elementwise("np.where", operands, filler=True), shape, arrays.memory_order([value], shape)
    )


def harmless_operands(
    t: Trace, mask: Array, operands: Sequence[AVal], ufunc: np.ufunc, loop: DType
) -> list[AVal]:
    """A single divisor may be zero just because nothing is picked, as in `a[m] / m.sum()`."""
    *others, last = operands
    if ufunc in _DIVISIONS and not arrays.shape_of(last) and not (type(last) in PYTHON_NUMBERS and last):
        last = arrays.broadcast(arrays.holding(t, arrays.read(t, last, loop, ()), ()), (1,))
    return [harmless(t, mask, operand, ufunc) for operand in (*others, last)]


def on_selections(
    t: Trace,
    function: Callable[[list[AVal]], AVal],
    operands: Sequence[AVal],
    out: Array | None,
    ufunc: np.ufunc,
    loop: DType,
) -> Array | None:
    """An elementwise function of selections by one mask, and of single numbers. None for other operands."""
    if not t.masks or t.mode.precise:
        return None
    everything: list[AVal] = [*operands, out]
    long = [x for x in everything if arrays.shape_of(x) not in ((), (1,))]
    found = {id(x): selection for x in long if x.shape == long[0].shape and (selection := selection_in(t, x))}
    if (
        not long
        or any(id(x) not in found for x in long)
        or (out is not None and id(out) not in found)
        or long[0] is out is not operands[0]
    ):
        return None
    if any(x.dtype == FLOAT16 for x in long):  # in so short a range, no filler is harmless
        return None
    mask = found[id(long[0])].mask

    def unpacked(operand: AVal) -> AVal:
        if id(operand) in found:
            return found[id(operand)].values
        return operand.view((0,), (), ()) if arrays.shape_of(operand) else operand

    whole = function(harmless_operands(t, mask, list(map(unpacked, operands)), ufunc, loop))
    if out is None:
        out = arrays.allocate(t, whole.dtype, long[0].shape)
    elif not out.writeable or not np.can_cast(whole.dtype, out.dtype, "same_kind"):
        return None
    return _compact(t, Selection(mask, _copy(t, whole, out.dtype)), out)


def chosen(t: Trace, mask: Array, value: AVal, dtype: DType, otherwise: Value, **attrs: Any) -> Value:
    """A tensor that is the value where the mask holds. Only those elements are cast."""
    shape = (
        otherwise.shape
        if otherwise.type.kind == "tensor"
        else arrays.broadcast_shapes(t, [mask.shape, arrays.shape_of(value)])
    )
    if not arrays.shape_of(value):
        picked = arrays.item(t, value, dtype)
    else:
        picked = arrays.read(
            t, value if np.can_cast(value.dtype, dtype) else harmless(t, mask, value), dtype, shape
        )
    return t.b.elementwise("np.where", (arrays.read(t, mask, BOOL, shape), picked, otherwise), **attrs)


def write(t: Trace, array: Array, mask: Array, value: AVal) -> None:
    """Set the elements that the mask picks, from a value that has one for every element."""
    arrays.write(t, array, chosen(t, mask, value, array.dtype, arrays.tensor(t, array), masked=True))


def store(t: Trace, array: Array, mask: Array, value: AVal) -> None:
    """`array[mask] = value`."""
    if len(arrays.shape_of(value)) > 1:
        raise WillRaise("assigning through a mask from an array of several axes")
    count, mask = _counted(t, mask, array.shape)
    selection = selection_in(t, value) if arrays.shape_of(value) == (count,) else None
    if arrays.shape_of(value) == (1,):
        value = value.view((0,), (), ())
    if selection or not arrays.shape_of(value):
        picked = selection.values if selection else value
        write(t, array, mask, picked)
    else:
        differs = t.b.compare("ne", value.shape[0], count)
        exits.side_exit_if(t, differs, "a mask that picks another number of elements than are assigned")
        _spread(t, array, mask, arrays.holding(t, arrays.tensor(t, value, array.dtype), value.shape))
    t.may_warn("cast")


def _spread(t: Trace, array: Array, mask: Array, source: Array) -> None:
    b = t.b

    def visit(position: AVal, taken: Extent) -> Extent:
        is_picked = b.load(mask.access.through(position))
        with b.when(is_picked):
            b.store(b.load(source.access.through((taken,))), array.access.through(position))
        return b.symbol(b.cast(is_picked, INT64), (0,), (1,))

    b.tally(array.shape, visit)
