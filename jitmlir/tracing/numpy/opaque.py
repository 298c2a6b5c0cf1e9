"""Pure NumPy calls that have no lowering. They stay in the graph, and compiled code calls back for them.

The shape rule is to try the function on stand-ins. Each real result is checked against what that gave.
"""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Sequence

import numpy as np

from jitmlir.ir import maps, types
from jitmlir.ir.types import BOOL
from jitmlir.support.quiet import quietly
from jitmlir.support.reasons import Code, Reason, Unsupported
from jitmlir.tracing import exits, library, outside, registry
from jitmlir.tracing.callbacks import Callback, Slot, filled
from jitmlir.tracing.numpy import arrays
from jitmlir.tracing.python import numbers
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import PYTHON_NUMBERS, Array, AVal, Scalar, Symbolic, kind_of, rebuilt


def name_of(function: AVal) -> str:
    return f"{getattr(function, '__module__', None) or 'numpy'}.{getattr(function, '__name__', '')}"


def _is_pure(function: object) -> bool:
    entry = library.find(function)
    if isinstance(function, np.ufunc) and not entry.shape_rule:  # unless it is from `frompyfunc`
        return not all("O" in loop for loop in function.types)
    return bool(
        entry.shape_rule or entry.is_called_back or (entry.rule and name_of(function).startswith("numpy."))
    )


def call(
    t: Trace,
    function: AVal,
    args: Sequence[AVal],
    kwargs: dict[str, AVal],
    reason: Reason,
    ufunc: np.ufunc | None = None,
) -> AVal:
    """`function` may be the operator that stands for `ufunc`."""
    if not (t.may_call_python and _is_pure(ufunc or function)) or t.b.location is None:
        raise Unsupported(reason)
    names = [*kwargs]
    if registry.is_scipys(function) and not isinstance(function, np.ufunc):
        names += itertools.islice(inspect.signature(function).parameters, len(args))
    writes = any(name in ("out", "output", "copy", "where") or name.startswith("overwrite") for name in names)
    if writes:
        raise Unsupported(reason)
    if ufunc is not None and ufunc is not np.power and any(map(arrays.shape_of, args)):
        function = ufunc  # only on numbers and for powers does the operator differ
    operands: list[Array] = []
    stand_ins: list[AVal] = []

    def slotted(value: AVal) -> AVal:
        value = t.hints.settled(outside.opened(t, value))
        is_whole_number = isinstance(value, Scalar) and np.dtype(value.kind).kind not in "fc"
        if is_whole_number and not isinstance(ufunc or function, np.ufunc):
            return t.hints.pin(value, f"an argument of {name_of(function)}")  # it may decide the shape
        if isinstance(value, Array | Scalar):
            array = value if isinstance(value, Array) else arrays.holding(t, t.ir(value), ())
            operands.append(array)
            stand_ins.append(_stand_in(array, reason))
            return Slot(len(operands) - 1, kind_of(value))
        if isinstance(value, Symbolic) or (callable(value) and not isinstance(value, type)):
            raise Unsupported(reason)
        return rebuilt(value, slotted)

    arguments = slotted((tuple(args), kwargs))
    sample = _sample(registry.find(function).shape_rule or function, arguments, stand_ins, reason)
    first_result = len(operands)
    places: list[Slot] = []

    def allocated(value: AVal) -> AVal:
        if isinstance(value, tuple | list):
            return rebuilt(value, allocated)
        is_new = type(value) is np.ndarray and not any(
            np.may_share_memory(value, other) for other in stand_ins
        )
        if not (is_new or kind_of(value)) or not types.is_supported(np.asarray(value).dtype):
            raise Unsupported(reason)
        model = np.asarray(value)
        order = sorted(range(model.ndim), key=lambda axis: -abs(model.strides[axis]))
        operands.append(arrays.allocate(t, model.dtype, model.shape, order))
        places.append(Slot(len(operands) - 1, kind_of(value)))
        return places[-1]

    layout = expected = allocated(sample)
    if isinstance(function, np.ufunc):  # which can write its results in place
        outputs = tuple(Slot(place.position, None) for place in places)
        arguments, expected = (arguments[0], arguments[1] | {"out": outputs}), None
    buffers = [t.buffer(array) for array in operands]
    callback = Callback(function, arguments, expected, reason, exits.callers(t))
    t.publish(t)
    differs = t.b.value(
        "func.call_python",
        buffers,
        types.scalar(BOOL),
        callback=callback,
        reads=first_result,
        passed=len(buffers),
        copies=expected is not None,
    )
    if expected is not None:
        exits.side_exit_if(t, differs, f"{name_of(function)} gave another shape or dtype than before")

    def value_of(place: AVal) -> AVal:
        if not isinstance(place, Slot):
            return t.heap.add(rebuilt(place, value_of))
        array = operands[place.position]
        value = array if place.kind is None else arrays.element(t, array)
        return numbers.as_python(t, value) if place.kind in PYTHON_NUMBERS else value

    return value_of(layout)


def _stand_in(array: Array, reason: Reason) -> AVal:
    """Valid as an index, a weight, a fraction, or a positive-definite matrix."""
    if not maps.is_static(array.shape):
        raise Unsupported(Code.RUN_TIME_SHAPE.of(f"{reason.text}, on"))
    shape, order = maps.static(array.shape), arrays.memory_order([array], array.shape)
    values = np.full([shape[axis] for axis in order], 0.5, array.dtype).transpose(np.argsort(order))
    if array.dtype.kind in "fc" and len(shape) > 1 and shape[-1] == shape[-2]:
        np.einsum("...ii->...i", values)[...] = 1
    values.flags.writeable = False  # so that a call which would write to it is refused
    return values


def _sample(function: AVal, arguments: AVal, stand_ins: list[AVal], reason: Reason) -> AVal:
    args, kwargs = filled(arguments, stand_ins)
    try:
        with quietly():
            return function(*args, **kwargs)
    except Exception:
        raise Unsupported(reason) from None
