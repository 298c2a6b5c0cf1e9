"""The intrinsics with which the library draws."""

from __future__ import annotations

from typing import Any, cast

import numpy as np

from jitmlir.dialects.random import MULTIPLIERS
from jitmlir.ir import maps, types
from jitmlir.ir.core import Value
from jitmlir.ir.types import FLOAT64, INDEX
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing import outside
from jitmlir.tracing.numpy import arrays, creation
from jitmlir.tracing.objects import api, boxing
from jitmlir.tracing.profiles import Guess
from jitmlir.tracing.python import numbers
from jitmlir.tracing.random import generators, known
from jitmlir.tracing.registry import intrinsic
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    INT_MAX,
    INT_MIN,
    Array,
    AVal,
    Boxed,
    Outside,
    Reference,
    Scalar,
    attempt,
    integer,
    is_huge_int,
    python_type,
)

#: Fewer uniform numbers than this are drawn in turn. With longer rows than this, they are not fused.
_FEWEST_TO_JUMP, _LONGEST_FUSED_ROW = 256, 16


@intrinsic
def require_known(t: Trace, rng: AVal, method: str) -> None:
    """Leave the call to NumPy, unless its method still draws as ours does."""
    kind = (
        np.random.RandomState if issubclass(python_type(rng), np.random.RandomState) else np.random.Generator
    )
    if not known.agrees(kind, method):
        raise Unsupported(Code.RELEASE.of(f"NumPy's {kind.__name__}.{method} draws in a way of its own"))


@intrinsic
def prepared(t: Trace, rng: AVal) -> AVal:
    """What the other intrinsics take. It may leave for Python, so it must come before any draw."""
    if isinstance(rng, Outside):
        t.generators[rng.source] = None
    return Boxed(boxing.box(t, rng), None), tuple(generators.source_of(t, rng).items())


@intrinsic
def made_by(t: Trace, function: AVal, *arguments: AVal) -> Boxed:
    """A generator or a bit generator, which NumPy makes."""
    guess = Guess(t.lessons, type(model := attempt(function, *(_example(t, one) for one in arguments))))
    guess.see(model)
    return Boxed(_by_numpy(t, function, arguments, "nothing"), guess)


@intrinsic
def seeded_by(t: Trace, function: AVal, *arguments: AVal) -> None:

    for one in arguments:
        _example(t, one)
    _by_numpy(t, function, arguments, "iterator")


def _by_numpy(t: Trace, function: AVal, arguments: AVal, touches: str) -> Value:
    """It may take a lock itself, and its Python code may run a signal handler that does."""
    operands = [boxing.box(t, tuple(one) if type(one) is list else one) for one in arguments]
    t.b.add("random.unlock")
    return api.apply(t, function, *operands, touches=touches)


def _example(t: Trace, seed: AVal) -> object:
    """One of the same type, if that runs none of the user's code."""
    if seed is None or numbers.is_integer(seed):
        return 0
    if type(seed) in (list, tuple) and all(map(numbers.is_integer, seed)):
        return [0]
    if isinstance(seed, Reference) and python_type(seed).__module__.startswith("numpy.random"):
        seed = cast(Any, seed)
        samples = [seed.source.value] if isinstance(seed, Outside) else seed.guess.root.samples.values()
        for sample in samples:
            return sample
    raise Unsupported(outside.unfit("{} as a seed", seed))


def _number(t: Trace, value: AVal) -> Value:
    return t.ir(value - 2**64 if is_huge_int(value) else value)


@intrinsic
def draw(t: Trace, source: AVal, law: str, kind: type, *parameters: AVal) -> AVal:
    """One number, of a Python or a NumPy type."""
    operands = [source[0].value, *(_number(t, one) for one in parameters)]
    value = t.b.value("random.draw", operands, types.scalar(np.dtype(kind)), law=law, **dict(source[1]))
    if kind is not int:
        return Scalar(kind, value)
    if law not in ("lemire", "masked") or any(map(is_huge_int, parameters)):
        return integer(t.b.symbol(value, (INT_MIN,), (INT_MAX,)))
    least, span = (numbers.extent(t, one) for one in parameters)
    return integer(t.b.symbol(value, (least,), (least + span,)))


@intrinsic
def common_shape(t: Trace, *parameters: AVal) -> AVal:
    return tuple(map(integer, arrays.broadcast_shapes(t, [arrays.shape_of(one) for one in parameters])))


@intrinsic
def fill(t: Trace, source: AVal, law: str, out: Array, *parameters: AVal) -> Array:
    """`out` is dense, in C order. Each parameter is a number, or an array that can be broadcast to it."""
    attrs: dict[str, Any] = dict(source[1], count=arrays.size_of(t, out.shape))
    # Scaling could underflow, of which a draw does not warn.
    is_uniform = law == "standard_uniform" or (law == "uniform" and not t.mode.flags_may_raise)
    if is_uniform and attrs["engine"] in MULTIPLIERS and maps.volume(out.shape) >= _FEWEST_TO_JUMP:
        _fill_by_jumping(t, source[0].value, attrs, out, parameters)
        return out

    def dense(parameter: AVal) -> Value:
        if not isinstance(parameter, Array):
            return _number(t, parameter)
        arrays.require_broadcast(t, parameter.shape, out.shape)
        if parameter.shape == out.shape and parameter.strides == out.strides:
            return t.buffer(parameter)
        return t.buffer(creation.copy(t, arrays.broadcast(parameter, out.shape), "C"))

    operands = [source[0].value, t.buffer(out), *map(dense, parameters)]
    t.b.add("random.fill", operands, law=law, **attrs)
    return out


def _fill_by_jumping(t: Trace, rng: Value, attrs: dict[str, Any], out: Array, parameters: AVal) -> None:
    b = t.b
    for parameter in parameters:
        arrays.require_broadcast(t, arrays.shape_of(parameter), out.shape)
    skip = b.add("random.skip", [rng], **attrs)
    words = [skip.add_result(INDEX) for _ in range(4)]
    # A nest may take its lanes across the rows, and lanes that lie far apart are slow.
    is_fused = maps.is_static(out.shape[1:]) and maps.volume(out.shape[1:]) <= _LONGEST_FUSED_ROW
    target = out if is_fused else arrays.restrided(t, out, (attrs["count"],), (1,))
    position = sum(maps.D[axis] * maps.volume(target.shape[axis + 1 :]) for axis in range(target.ndim))
    positions = creation.positions(t, position, target.shape)
    value = b.elementwise("random.uniform", [positions, *words], FLOAT64, engine=attrs["engine"])
    if parameters and not is_fused and any(isinstance(one, Array) for one in parameters):
        arrays.write(t, target, value)
        target, value = out, arrays.tensor(t, out)
    if parameters:
        low, width = (arrays.read(t, one, FLOAT64, target.shape) for one in parameters)
        value = b.elementwise(
            "np.add", (low, b.elementwise("np.multiply", (width, value), python=True)), python=True
        )
    arrays.write(t, target, value)
