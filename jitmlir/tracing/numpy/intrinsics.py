"""The library's intrinsics, and the members of an array that tell of its memory."""

from __future__ import annotations

import operator

import numpy as np

from jitmlir.ir import maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Value
from jitmlir.ir.memory import underlying
from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing import constants, exits, outside, rebuilding
from jitmlir.tracing.numpy import arrays, creation, indexing, shapes
from jitmlir.tracing.objects import attributes, instances
from jitmlir.tracing.python import iteration, numbers, operators
from jitmlir.tracing.registry import intrinsic, member
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, Instance, Lazy, Outside, attempt, integer

_REJECTED = "arguments that NumPy's own function rejects"


@intrinsic
def require(t: Trace, condition: AVal) -> None:
    """Leave the call to NumPy unless this holds."""
    holds = operators.truth(t, condition)
    if isinstance(holds, Value) and holds in t.hints:
        holds = t.hints.assume(holds)
    if holds is False:
        raise Unsupported(Code.REQUIREMENT.of())
    if holds is not True:
        exits.side_exit_if(t, t.b.negated(holds), "arguments that only NumPy's own function handles")


@intrinsic
def raises_unless(t: Trace, condition: AVal) -> None:
    """Like `require`, where the real function would raise: so its error comes through under `strict` too."""
    holds = operators.truth(t, condition)
    if isinstance(holds, Value) and holds in t.hints:
        holds = t.hints.assume(holds)
    if holds is False:
        exits.leave_to_raise(t, _REJECTED, certain=False)
    if holds is not True:
        exits.raise_through_python_if(t, t.b.negated(holds), _REJECTED)


@intrinsic
def unless_any(t: Trace, doubtful: Array) -> None:
    """Leave the call to the real function if any is true. The work that follows may fuse with the check."""
    found = arrays.anywhere(t, arrays.tensor(t, doubtful))
    arrays.leave_to_numpy_if(t, found, "values that only the library's own function handles")


@intrinsic
def require_apart(t: Trace, a: Array, b: Array) -> None:
    """Refuse the function if these may share memory."""
    t.b.add("memref.assume_apart", [underlying(x.access.base) for x in (a, b)])


@intrinsic
def while_tracing(t: Trace, helper: AVal, *arguments: AVal) -> AVal:
    """Run a pure function as real Python. The code is specialised for its arguments."""
    helper = t.guards.check("identity", helper.source) if isinstance(helper, Outside) else helper
    return attempt(helper, *constant.function(t, arguments))


@intrinsic
def constant(t: Trace, value: AVal) -> AVal:
    """A number, or a nest of sequences of them, for which the code is specialised."""
    return constants.constant(t, value, "an argument that decides a shape")


@intrinsic
def likely_shape(t: Trace, a: Array) -> tuple[int, ...]:
    """The shape as constants, with guesses for run-time extents. It may only guide a choice of method."""
    return tuple(n if isinstance(n, int) else max(2, maps.estimate(n)) for n in a.shape)


@intrinsic
def has_fixed_shape(t: Trace, a: Array, axes: tuple[int, ...] | None = None) -> bool:
    return maps.is_static(a.shape if axes is None else tuple(a.shape[axis] for axis in axes))


@intrinsic
def stride_sizes(t: Trace, a: Array) -> tuple[int | None, ...]:
    """Constants that rank the axes as their strides do. An axis of length one has None."""
    axes = zip(a.shape, a.strides, strict=True)
    return tuple(None if extent == 1 else arrays.stride_size(stride) for extent, stride in axes)


@intrinsic
def memory_order(t: Trace, *operands: Array) -> tuple[int, ...]:
    """The axes, slowest first, of a ufunc's result for these operands."""
    return tuple(arrays.memory_order(operands, arrays.broadcast_shapes(t, [x.shape for x in operands])))


@intrinsic
def empty_in_order(t: Trace, shape: AVal, dtype: AVal, order: AVal) -> Array:
    """A new array whose axes lie in memory in this order, slowest first."""
    return arrays.allocate(t, arrays.dtype_named(t, dtype), creation.shape_named(t, shape), list(order))


@intrinsic
def reindexed(t: Trace, a: Array, shape: AVal, axes: AVal) -> Array:
    """A view that indexes axis k of `a` by the sum of its own axes `axes[k]`. Bounds are not checked."""
    extents = creation.shape_named(t, shape)
    strides = tuple(
        sum(stride for stride, summed in zip(a.strides, axes, strict=True) if axis in summed)
        for axis in range(len(extents))
    )
    used = [axis for summed in axes for axis in summed]
    if len(set(used)) < len(used):  # a diagonal, which passes would take for the square that it spans
        return arrays.restrided(t, a, extents, strides)
    return a.view(tuple(sum(maps.D[axis] for axis in summed) for summed in axes), extents, strides)


@intrinsic
def read_only(t: Trace, a: Array) -> Array:
    return Array(a.access, a.dtype, a.shape, a.strides, writeable=False, whole=False)


@intrinsic
def instance_with(t: Trace, kind: type, names: tuple[str, ...], values: tuple[AVal, ...]) -> AVal:
    """An object of a library's class that has these attributes, and whose `__init__` has not run."""
    made = instances.allocate(t, kind)
    for name, value in zip(names, values, strict=True):
        attributes.put(t, made, name, value)
    return made


@intrinsic
def deferred(t: Trace, kind: type, *recipe: AVal) -> Instance:
    """An object of a library's class, which a function would make from these arguments.

    It has no attributes, so only compositions can use it.
    """
    return t.heap.add(Instance(kind, {rebuilding.RECIPE: recipe}))


@intrinsic
def parts_of(t: Trace, value: AVal) -> AVal:
    """The arguments with which it was `deferred`, or none if it is the caller's."""
    if isinstance(value, Outside):
        return ()
    if not (isinstance(value, Instance) and rebuilding.RECIPE in value.fields):
        raise Unsupported(Code.REQUIREMENT.of())
    return value.fields[rebuilding.RECIPE][1:]


@intrinsic
def peek(t: Trace, owner: AVal, *path: AVal) -> AVal:
    """Follow attributes and positions through a library's own objects, those in C too. `len` may end it."""
    if not isinstance(owner, Outside):
        raise Unsupported(Code.REQUIREMENT.of())
    source = owner.source
    for step in path:
        kind = t.guards.check("type", source).__class__
        if step is len:
            t.guards.check("length", source)
            return len(source.value)
        source = t.guards.fetch(source, "attribute" if type(step) is str else f"{kind.__name__}_item", step)
        if source.value is MISSING:
            raise Unsupported(Code.REQUIREMENT.of())
    return outside.wrap(t, source)


# `.flags` and `.flat` are held as the calls that make them, so that Python can be handed the real ones.

_FLAGS, _FLAT = operator.attrgetter("flags"), operator.attrgetter("flat")

member(np.ndarray, "flags", is_property=True)(lambda t, a: Lazy(_FLAGS, a))
member(np.ndarray, "flat", is_property=True)(lambda t, a: t.heap.add(Lazy(_FLAT, a)))

_ORDERS = {"c_contiguous": "C", "contiguous": "C", "f_contiguous": "F", "fortran": "F"}


def is_flags(value: AVal) -> bool:
    return isinstance(value, Lazy) and value.function is _FLAGS


def is_flat(value: AVal) -> bool:
    return isinstance(value, Lazy) and value.function is _FLAT


def flag(t: Trace, flags: Lazy, name: str) -> bool:
    (a,) = flags.arguments
    if name in _ORDERS:
        return arrays.is_contiguous(t, a, _ORDERS[name])
    # What `broadcast_arrays` gives is traced as read-only, but NumPy says that it is not, and warns.
    if name == "writeable" and (a.writeable or 0 not in a.strides):
        return bool(a.writeable)
    raise Unsupported(f"the flag {name}")


def flag_item(t: Trace, flags: Lazy, key: AVal) -> bool:
    if type(key) is not str or not key.isupper():
        raise Unsupported("a flag that is not named in capitals")
    short = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}
    return flag(t, flags, short.get(key, key.lower()))


def flat_item(t: Trace, flat: Lazy, key: AVal) -> AVal:
    (a,) = flat.arguments
    if flat.consumed or not (isinstance(key, slice) or numbers.is_integer(key)):
        raise Unsupported("a subscript of .flat that is not an integer or a slice, or while looping over it")
    if isinstance(key, slice):
        return creation.copy(t, indexing.get(t, shapes.ravel(t, a), key))
    size = arrays.size_of(t, a.shape)
    indexing.get(t, a.view((0,) * a.ndim, (size,), (0,)), key)  # for its check of the bounds
    return _element_at(t, a, indexing.from_the_start(t, numbers.extent(t, key), size))


def _element_at(t: Trace, a: Array, position: Extent) -> AVal:
    if a.ndim == 1:
        return arrays.row(t, a, position)
    if not maps.is_static(a.shape):
        raise Unsupported(Code.RUN_TIME_SHAPE.of(".flat of"))
    if arrays.is_contiguous(t, a, "C"):
        return arrays.row(t, shapes.ravel(t, a), position)
    key, rest = [], integer(position)
    for extent in reversed(a.shape):
        key.append(numbers.operate(t, operator.mod, rest, extent))
        rest = numbers.operate(t, operator.floordiv, rest, extent)
    return indexing.get(t, a, tuple(reversed(key)))


def _flat_items(t: Trace, a: Array) -> iteration.Items:
    return iteration.Items(arrays.size_of(t, a.shape), lambda position: _element_at(t, a, position))


iteration.ADAPTERS[_FLAT] = _flat_items
