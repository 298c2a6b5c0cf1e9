"""Array inputs whose extents are known only at run time, so that one version serves many shapes."""

from __future__ import annotations

import itertools
import math

from jitmlir.ir import affine
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.types import INDEX
from jitmlir.tracing.guards import Guard, Source
from jitmlir.tracing.trace import Trace

_LARGEST = 2**40

# Such a version is tuned for large arrays, where it matters. It asks at run time whether threads pay.
_TYPICAL_EXTENT, _TYPICAL_SIZE = 256, 1 << 22


def layout(t: Trace, source: Source) -> tuple[Index, Index] | None:
    """The shape and strides of an array whose extents have been varying, if there are no gaps in it."""
    array = source.value
    varying = t.mode.history.varying_axes(source) if t.mode.history is not None else []
    order = sorted(
        (axis for axis in range(array.ndim) if array.shape[axis] > 1),
        key=lambda axis: abs(array.strides[axis]),
    )
    pairs = list(itertools.pairwise(order))
    if (
        not varying
        or not array.strides[order[0]]
        or any(array.strides[outer] != array.strides[inner] * array.shape[inner] for inner, outer in pairs)
    ):
        return None
    free_strides = [axis for axis in range(array.ndim) if axis != order[0]]
    t.guards.steps.append(Guard("array", source, (varying, free_strides)))
    t.guards.steps += [Guard("dense", source, pair) for pair in pairs]
    typical = [
        max(extent, _TYPICAL_EXTENT) if axis in varying else extent for axis, extent in enumerate(array.shape)
    ]
    outermost = max(varying, key=order.index)
    typical[outermost] *= max(_TYPICAL_SIZE // math.prod(typical), 1)
    shape = [
        _measured(t, source, "shape", axis, extent, typical[axis]) if axis in varying else extent
        for axis, extent in enumerate(array.shape)
    ]
    # The stride of an axis of length one is never used.
    strides: list[Extent] = [0] * array.ndim
    strides[order[0]] = likely = array.strides[order[0]] // array.itemsize
    for inner, outer in pairs:
        likely *= typical[inner]
        stride = affine.product(strides[inner], shape[inner])
        if stride is None:
            stride = _measured(t, source, "strides", outer, (strides[inner], shape[inner]), likely)
        strides[outer] = stride
    return tuple(shape), tuple(strides)


def _measured(t: Trace, array: Source, field: str, axis: int, identity: object, typical: int) -> Extent:
    """Extents that are equal now share one symbol, and must stay equal, unless that has been tried before."""
    if field == "shape" and t.mode.history is not None and t.mode.history.generic_versions:
        identity = array, axis
    if identity in t.hints.extents:
        if field == "shape":
            t.guards.steps.append(Guard("same_extent", t.hints.extents[identity], (array, axis)))
        return affine.of(t.inputs[t.hints.extents[identity]])
    value = array.value.shape[axis] if field == "shape" else array.value.strides[axis] // array.value.itemsize
    source = t.hints.extents[identity] = Source((array.path, field, axis), value)
    low, high = (2, _LARGEST) if value > 0 else (-_LARGEST, -2)
    t.guards.steps += [Guard("measure", source, (array, field, axis)), Guard("within", source, (low, high))]
    symbol = t.input(source, INDEX)
    symbol.lower, symbol.upper, symbol.typical = (low,), (high,), typical
    return affine.of(symbol)
