"""Calls to ufuncs, and the operators that stand for them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from jitmlir.dialects.complex_parts import COMPLEX
from jitmlir.dialects.expansion import ELEMENTWISE, Expander
from jitmlir.ir import types
from jitmlir.ir.affine import Index
from jitmlir.ir.core import Value
from jitmlir.ir.flags import OVERFLOW
from jitmlir.ir.types import BOOL, FLOAT16, DType
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing import constants, exits, joins
from jitmlir.tracing.numpy import arrays, creation, installed, masks, native, opaque
from jitmlir.tracing.python import integers, numbers
from jitmlir.tracing.registry import rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    INT_MAX,
    Array,
    AVal,
    Number,
    Scalar,
    Symbolic,
    attempt,
    is_complex,
    is_huge_int,
    kind_of,
    python_type,
)

_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
_EXTREMES = (np.maximum, np.minimum, np.fmax, np.fmin)
_LOGICAL = (np.logical_and, np.logical_or, np.logical_xor)

#: These powers need no `pow`. Only the root differs from it, at two special values.
_PLAIN_POWERS: dict[float, np.ufunc] = {2: np.square, 0.5: np.sqrt, -1: np.reciprocal, 1: np.positive}

_WHOLE_COMPLEX_POWERS = range(1, 17)


def op_name(t: Trace, ufunc: np.ufunc) -> str:
    name = f"np.{ufunc.__name__}"
    if ufunc in t.mode.eager:
        raise Unsupported(Code.EAGER.of(name))
    if name not in ELEMENTWISE or ELEMENTWISE[name].reference is not ufunc:
        raise Unsupported(Code.UFUNC.of(ufunc.__name__))
    return name


def only_output(out: AVal) -> AVal:
    """As a keyword, a ufunc's `out` may be a tuple with an array for each output."""
    return out[0] if type(out) is tuple and len(out) == 1 else out


def destination(out: Array | None) -> Array | None:
    if out is not None and not isinstance(out, Array):
        raise Unsupported("an out= that is not a plain array")
    return out


def call(
    t: Trace,
    ufunc: np.ufunc,
    *args: AVal,
    out: Array | None = None,
    dtype: AVal = None,
    casting: AVal = "same_kind",
    where: AVal = True,
) -> AVal:
    if len(args) == ufunc.nin + 1 and out is None:
        args, out = args[:-1], args[-1]
    else:
        out = only_output(out)
    if len(args) != ufunc.nin:
        raise Unsupported(f"{ufunc.__name__} with {len(args)} arguments")
    wanted = None if dtype is None else arrays.dtype_named(t, dtype)
    out, casting = destination(out), constants.constant(t, casting, "casting=")
    if where is True:
        return apply(t, ufunc, args, out, wanted, casting)
    if (
        out is None
        or not isinstance(where, Array)
        or where.dtype != BOOL
        or not (where.ndim and out.ndim)
        or t.mode.precise
    ):
        raise Unsupported("where=, unless it is a mask, with an out=, and warnings cannot raise")
    operands = [creation.operand(t, value) for value in args]
    arrays.require_broadcast(t, where.shape, out.shape)
    if not any(map(arrays.shape_of, operands)) or any(arrays.dtype_of(x) == FLOAT16 for x in operands):
        raise Unsupported("where= on numbers alone, or on float16")
    loop = _loop_dtypes(t, ufunc, operands, None, wanted, casting)[-2]
    harmless = masks.harmless_operands(t, where, operands, ufunc, loop)
    everywhere = apply(t, ufunc, harmless, None, wanted, casting)
    arrays.require_broadcast(t, everywhere.shape, out.shape)
    if not np.can_cast(everywhere.dtype, out.dtype, casting):
        raise Unsupported("where= into an out= of a lesser kind")
    masks.write(t, out, where, everywhere)
    return out


def apply(
    t: Trace,
    ufunc: np.ufunc,
    operands: Sequence[AVal],
    out: Array | None = None,
    dtype: DType | None = None,
    casting: str = "same_kind",
    by_operator: Callable[..., Any] | None = None,
) -> AVal:
    try:
        op_name(t, ufunc)
    except Unsupported as problem:
        return _leave_to_numpy(t, ufunc, operands, out, dtype, casting, by_operator, problem)
    operands = [creation.operand(t, value) for value in operands]
    if ufunc is np.power and isinstance(operands[0], Array) and not arrays.shape_of(operands[1]):
        return _single_power(t, operands[0], operands[1], out, dtype, casting, by_operator)
    return _apply(t, ufunc, operands, out, dtype, casting, by_operator)


def _apply(
    t: Trace,
    ufunc: np.ufunc,
    operands: Sequence[AVal],
    out: Array | None,
    dtype: DType | None,
    casting: str,
    by_operator: Callable[..., Any] | None,
) -> AVal:
    only_numbers = out is None and all(map(kind_of, operands))
    if not only_numbers or dtype is not None or any(map(is_complex, operands)):
        loop = _loop_dtypes(t, ufunc, operands, out, dtype, casting)[-2]
        if not _is_lowered(ufunc, loop, operands):
            lack = Unsupported(f"{ufunc.__name__} of {loop}")
            return _leave_to_numpy(t, ufunc, operands, out, dtype, casting, by_operator, lack)
        on_whole = functools.partial(
            _apply, t, ufunc, out=None, dtype=dtype, casting=casting, by_operator=by_operator
        )
        if selected := masks.on_selections(t, on_whole, operands, out, ufunc, loop):
            return selected

    def build(*operands: AVal) -> AVal:
        return _build(t, ufunc, operands, out, dtype, casting, only_numbers and by_operator is not None)

    if not only_numbers or dtype is not None:
        return build(*operands)
    return numbers.computed(t, by_operator or ufunc, operands, build)


def _leave_to_numpy(
    t: Trace,
    ufunc: np.ufunc,
    operands: Sequence[AVal],
    out: Array | None,
    dtype: DType | None,
    casting: str,
    by_operator: Callable[..., Any] | None,
    problem: Unsupported,
) -> AVal:
    """To its own C loop, or failing that by way of Python."""
    if ufunc not in t.mode.eager:
        with suppress(Unsupported):
            return native.apply_ufunc(t, ufunc, operands, out, dtype, casting, by_operator)
    if out is not None or dtype is not None:
        raise problem
    return opaque.call(t, by_operator or ufunc, operands, {}, problem.reason, ufunc)


def _is_lowered(ufunc: np.ufunc, loop: DType, operands: Sequence[AVal]) -> bool:
    name = f"np.{ufunc.__name__}"
    if loop.kind == "c":
        is_whole_power = ufunc is np.power and not isinstance(operands[1], Symbolic)
        return name in COMPLEX or (is_whole_power and operands[1] in _WHOLE_COMPLEX_POWERS)
    return loop.kind in ELEMENTWISE[name].by_kind and not (loop == FLOAT16 and ufunc is np.nextafter)


def _single_power(
    t: Trace,
    base: Array,
    exponent: AVal,
    out: Array | None,
    dtype: DType | None,
    casting: str,
    by_operator: Callable[..., Any] | None,
) -> AVal:
    """For a few exponents an array's `**` is another ufunc, with its own dtype and special values."""
    if is_complex(exponent):
        return _apply(t, np.power, (base, exponent), out, dtype, casting, by_operator)
    is_array = isinstance(exponent, Array)
    kind = exponent.dtype.type if is_array else python_type(exponent)
    shortcuts = installed.power_shortcuts(base.dtype, kind, is_array, out is not None) if by_operator else {}
    exponent = _settled_exponent(t, base, exponent, _PLAIN_POWERS | shortcuts)

    def by_shortcut(power: float) -> AVal:
        ufunc, given = shortcuts[power]
        operand = creation.asarray(t, base, given)
        return apply(t, ufunc, (operand,), out) if power else apply(t, np.power, (operand, 0), out)

    def choose(powers: list[float]) -> AVal:
        if not powers:
            return _apply(t, np.power, (base, exponent), out, dtype, casting, by_operator)
        number = arrays.element(t, exponent) if is_array else exponent
        return joins.branch(
            t, _equals(t, number, powers[0]), lambda: by_shortcut(powers[0]), lambda: choose(powers[1:])
        )

    if is_array or t.hints.of(exponent) is None:  # a branch stops fusion, so it must make a difference
        loop = np.result_type(base.dtype, kind(0)) if shortcuts else base.dtype
        return choose([power for power, shortcut in shortcuts.items() if _differs(shortcut, loop)])
    return choose(list(shortcuts))


def _differs(shortcut: installed.Shortcut, loop: DType) -> bool:
    if shortcut.dtype != loop or loop.kind in "bc":
        return True
    return shortcut.ufunc is np.sqrt and not installed.power_takes_roots(loop)


def _equals(t: Trace, number: Number, power: float) -> bool | Value:
    as_python = number if kind_of(number) in (int, float) else numbers.as_float(t, number)
    return numbers.condition(t, numbers.operate(t, operator.eq, as_python, power))


def _settled_exponent(t: Trace, base: Array, exponent: Number, special: Iterable[float]) -> AVal:
    exponent = t.hints.pin(exponent, "an exponent") if base.dtype == BOOL else t.hints.pin_if_steady(exponent)
    if isinstance(exponent, Scalar) and t.hints.of(exponent) is not None:
        for power in special:
            joins.branch(t, _equals(t, exponent, power), lambda: t.hints.pin(exponent, ""), lambda: None)
    return t.hints.settled(exponent)


def _loop_dtypes(
    t: Trace, ufunc: np.ufunc, operands: Sequence[AVal], out: Array | None, dtype: DType | None, casting: str
) -> list[DType]:
    weak = [kind_of(x) in (int, float, complex) for x in operands]
    if any(weak) and casting not in ("same_kind", "unsafe"):  # asking NumPy about these can crash it
        raise Unsupported(f"casting={casting!r} with a Python number")
    if (all(weak) or ufunc in _LOGICAL) and any(map(is_huge_int, operands)):
        raise Unsupported(Code.BIG_INT.of("an int"))
    given: list[AVal] = [
        kind_of(x) if is_weak and (dtype is not None or not all(weak)) else arrays.dtype_of(x)
        for x, is_weak in zip(operands, weak, strict=True)
    ]
    if ufunc in _COMPARISONS and sum(weak) == 1 and kind_of(operands[weak.index(True)]) is int:
        # An int is compared by value, even one that the other operand's dtype cannot hold.
        position = weak.index(True)
        other = given[1 - position]
        if other.kind in "iu":
            beyond = integers.outside_of(t, numbers.extent(t, operands[position]), *types.limits(other))
            given[position] = other if beyond is False else arrays.dtype_of(operands[position])
    options: dict[str, AVal] = {} if dtype is None else {"signature": (None,) * ufunc.nin + (dtype,)}
    resolved = attempt(ufunc.resolve_dtypes, (*given, out and out.dtype), casting=casting, **options)
    return [arrays.supported(one) for one in resolved]


def _build(
    t: Trace,
    ufunc: np.ufunc,
    operands: Sequence[AVal],
    out: Array | None,
    dtype: DType | None,
    casting: str,
    is_scalar_operator: bool,
) -> AVal:
    *inputs, output = _loop_dtypes(t, ufunc, operands, out, dtype, casting)
    if not _is_lowered(ufunc, inputs[-1], operands):
        raise Unsupported(f"{ufunc.__name__} of {inputs[-1]}")
    shape = arrays.broadcast_shapes(t, [arrays.shape_of(x) for x in operands])
    if out is not None:
        arrays.require_broadcast(t, shape, out.shape)
        shape = out.shape
    values = [arrays.read(t, x, one, shape) for x, one in zip(operands, inputs, strict=True)]
    name = ufunc.__name__
    if ufunc is np.power and output.kind == "i":
        _refuse_negative(t, operands[1], values[1], shape)
    may_be_root = (
        ufunc is np.power
        and output.kind == "f"
        and not is_scalar_operator
        and _may_take_root(t, operands[1], values, shape)
    )
    if ufunc is np.power and output.char in "fd" and not isinstance(operands[1], Symbolic):
        power = float(output.type(operands[1]))
        plain = None if power == 0.5 and not may_be_root else _PLAIN_POWERS.get(power)
        ufunc, values, may_be_root = plain or ufunc, values[: 1 if plain else 2], False
    if is_scalar_operator and output.kind in "iu":
        _signal_overflow(t, ufunc, values)
    if ufunc in _EXTREMES and output == FLOAT16:  # of equal zeros, only these loops keep the first
        values.reverse()
    if may_be_root:
        value = _power_or_root(t, *values)
    elif ufunc is np.power and output.kind == "c":
        value = t.b.elementwise("complex.powi", values[:1], exponent=int(operands[1].real))
    else:
        value = t.b.elementwise(f"np.{ufunc.__name__}", values, output)
    if out is not None:
        arrays.write(t, out, value)
    result = out or arrays.result(t, value, shape, arrays.memory_order(operands, shape))
    t.may_warn(f"scalar {name}" if is_scalar_operator else name)
    return result


def _may_take_root(t: Trace, exponent: AVal, values: Sequence[Value], shape: Index) -> bool:
    """Whether NumPy's loop sees a single exponent, and would take a square root if that were a half."""
    loop = values[0].dtype
    if arrays.dtype_of(exponent).kind != "f" or not installed.power_takes_roots(loop):
        return False
    if not arrays.shape_of(exponent):
        return True
    strides = arrays.broadcast(exponent, shape).strides
    repeats = [stride == 0 for extent, stride in zip(shape, strides, strict=True) if extent != 1]
    if repeats and all(repeats):
        return True
    if any(repeats) or not repeats:  # it depends on the order and the buffers that NumPy's iterator picks
        x, power = values
        signed = t.b.elementwise("np.signbit", (x,), BOOL)
        either = t.b.elementwise("np.logical_or", [_at_a_half(t, x, power, one) for one in (0, -np.inf)])
        shows = t.b.elementwise("np.logical_and", (signed, either))
        arrays.leave_to_numpy_if(t, arrays.anywhere(t, shows), "-0.0 or -inf to a broadcast power of a half")
    return False


def _at_a_half(t: Trace, x: Value, exponent: Value, special: float) -> Value:
    pairs = ((x, special), (exponent, 0.5))
    return t.b.elementwise(
        "np.logical_and", [t.b.elementwise("np.equal", (v, t.ir(n, v.dtype)), BOOL) for v, n in pairs]
    )


def _power_or_root(t: Trace, x: Value, exponent: Value) -> Value:
    """Should a single exponent turn out to be a half, NumPy takes a square root, which minds two signs."""
    b = t.b
    base = b.elementwise("np.where", (_at_a_half(t, x, exponent, -np.inf), t.ir(-1, x.dtype), x))
    power = b.elementwise("np.power", (base, exponent))
    return b.elementwise("np.where", (_at_a_half(t, x, exponent, 0), x, power))


def _refuse_negative(t: Trace, exponent: Number, value: Value, shape: Index) -> None:
    given = arrays.dtype_of(exponent)
    is_unchanged = kind_of(exponent) is int or np.can_cast(given, value.dtype)
    if 0 in shape or (is_unchanged and given.kind != "i"):
        return
    if is_unchanged and not isinstance(exponent, Array):
        negative = integers.outside_of(t, numbers.extent(t, exponent), 0, INT_MAX)
    else:
        negative = arrays.anywhere(t, t.b.elementwise("np.less", (value, t.ir(0, value.dtype)), BOOL))
    exits.raise_if(t, negative, np.power, 1, -1)


def _signal_overflow(t: Trace, ufunc: np.ufunc, values: list[Value]) -> None:
    """Operators on NumPy's integer scalars warn where those on its arrays wrap quietly."""
    e, dtype = Expander(t.b), values[0].dtype
    if ufunc is np.negative or (ufunc is np.absolute and dtype.kind == "i"):
        ufunc, values = np.subtract, [e.like(values[0], 0), values[0]]
    name = {"add": "add", "subtract": "sub", "multiply": "mul"}.get(ufunc.__name__)
    if name is not None:
        sign = "s" if dtype.kind == "i" else "u"
        e.signal(e.primitive(f"arith.{name}{sign}i_overflows", *values, dtype=BOOL), OVERFLOW)


@rule(np.divmod)
def divmod_(t: Trace, x: Number, y: Number, /) -> AVal:
    return apply(t, np.floor_divide, (x, y)), apply(t, np.remainder, (x, y))


def construct_scalar(t: Trace, kind: type, value: AVal = 0, /) -> AVal:
    """`np.float32(x)` and the like."""
    dtype, value = np.dtype(kind), creation.operand(t, value)
    if arrays.shape_of(value):
        return creation.array(t, value, dtype, copy=None)
    if isinstance(value, Array):
        value = arrays.element(t, value)
    if dtype.kind not in "bc":
        numbers.refuse_complex(value)

    def build(value: AVal) -> Scalar:
        if dtype.kind in "iu" and kind_of(value) is float:
            value = numbers.to_int(t, value)
        converted = arrays.number(t, value, dtype)
        t.may_warn("cast")
        return Scalar(kind, converted)

    return numbers.computed(t, kind, [value], build)
