"""LLVM IR for the primitives. Where flags are watched, LLVM is kept from adding or losing any."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from jitmlir.dialects.arith import PRIMITIVES, is_small_power
from jitmlir.ir.core import Op
from jitmlir.ir.flags import DIVIDE, INVALID, OVERFLOW
from jitmlir.ir.llvm import Val, Variable, bits_of, mangled, vector
from jitmlir.ir.types import DType, Type
from jitmlir.lowering import math as elementary
from jitmlir.lowering.math.floats import opaque
from jitmlir.lowering.math.power import small_power
from jitmlir.targets.target import Target

#: For calls that touch no memory which compiled code reads, so that loops round them still optimise.
OWN_MEMORY_ONLY = "memory(inaccessiblemem: readwrite)"


class Mode(NamedTuple):
    target: Target
    fastmath: bool
    watches_flags: bool
    is_conditional: bool = False  # the op may be skipped, so it must not be run ahead of time


def element_type(dtype: DType) -> str:
    """A float16 is only ever its bits."""
    return {"?": "i1", "f": "float", "d": "double"}.get(dtype.char, f"i{dtype.itemsize * 8}")


def llvm_type(type_: Type) -> str:
    return "ptr" if type_.kind == "memref" else vector(element_type(type_.dtype), type_.lanes)


def primitive(op: Op, operands: list[Val], mode: Mode) -> Val:
    entry = PRIMITIVES[op.name]
    return _FORMS[entry.form](op, entry.llvm, mode, *operands)


def _constrained(name: str, returns: str, *operands: Val, rounds: bool = True) -> Val:
    fn, types = operands[0].fn, dict.fromkeys((returns, operands[0].type))
    policy = fn.metadata(*["round.tonearest"] * rounds, "fpexcept.maytrap")
    return fn.call(
        returns, f"llvm.experimental.constrained.{name}.{'.'.join(map(mangled, types))}", *operands, *policy
    )


def _binary(op: Op, name: str, mode: Mode, x: Val, y: Val) -> Val:
    if x.is_float and mode.fastmath:
        return x.binary(f"{name} contract reassoc nsz arcp", y)
    if x.is_float and mode.watches_flags and mode.is_conditional and x.lanes == 1:
        return _constrained(name, x.type, x, y)
    return x.binary(name, y)


def _unspeculated(op: Op, name: str, mode: Mode, x: Val, *others: Val) -> Val:
    # A division of Python floats follows a check for zero, which it must not be moved ahead of.
    if mode.watches_flags and (mode.is_conditional or x.lanes > 1 or "python" in op.attrs):
        return _constrained(name, x.type, x, *others)
    return _binary(op, name, mode, x, *others) if others else x.intrinsic(name)


def _integer_division(op: Op, name: str, mode: Mode, x: Val, y: Val) -> Val:
    if x.lanes == 1 or op.operands[1].constant is not None:
        return x.binary(name, y)
    if bits_of(x.type) == 64:  # lane by lane, so a quotient and a remainder share one division
        quotient = x.binary(f"{name[0]}div", y)
        return quotient if name.endswith("div") else x - quotient * y
    # No CPU divides vectors of integers, but floats with twice the bits give the exact quotient.
    through, sign = "float" if bits_of(x.type) <= 16 else "double", name[0]
    exact = x.cast(f"{sign}itofp", through) / y.cast(f"{sign}itofp", through)
    if sign == "u" and through == "double":  # converting to an unsigned integer would raise the invalid flag
        quotient = (exact.intrinsic("floor") - 2.0**31).cast("fptosi", "i32") ^ 2**31
    else:
        quotient = exact.cast("fptosi", "i32").cast("trunc", x.scalar)
    return quotient if name.endswith("div") else x - quotient * y


def _overflow(op: Op, name: str, mode: Mode, x: Val, y: Val) -> Val:
    pair = x.fn.call(f"{{{x.type}, i1}}", f"llvm.{name}.with.overflow.{x.type}", x, y)
    return x.fn.value("i1", f"extractvalue {pair}, 1")


def _compare(op: Op, name: str, mode: Mode, x: Val, y: Val) -> Val:
    predicate = op.attrs["predicate"]
    # LLVM may turn `x == -inf` into `x <= -inf`.
    is_ordering = predicate[1:] in ("lt", "le", "gt", "ge") or any(
        value.constant in (math.inf, -math.inf) for value in op.operands
    )
    if x.is_float and x.lanes == 1 and mode.watches_flags and is_ordering:
        # A plain one may become a `max` instruction, which signals on a quiet NaN.
        policy = x.fn.metadata(predicate, "fpexcept.maytrap")
        return x.fn.call("i1", f"llvm.experimental.constrained.fcmp.{mangled(x.type)}", x, y, *policy)
    return x.compare(predicate, y)


def _select(op: Op, name: str, mode: Mode, condition: Val, x: Val, y: Val) -> Val:
    if not (x.is_float and mode.watches_flags):
        return condition.select(x, y)
    # Otherwise LLVM computes only the lanes that are chosen, or moves the next operation into both arms.
    return opaque(condition.select(*(opaque(one) if one.text.startswith("%") else one for one in (x, y))))


def _cast(op: Op, name: str, mode: Mode, x: Val) -> Val:
    scalar = element_type(op.result.dtype)
    if name == "fptosi":  # a plain one is undefined out of range, rather than what the CPU gives
        return _constrained(name, vector(scalar, x.lanes), x, rounds=False)
    if name == "fptrunc" and mode.watches_flags and mode.is_conditional:
        return _constrained(name, vector(scalar, x.lanes), x)
    may_be_known = x.lanes > 1 or not x.text.startswith("%")
    if name == "sitofp" and mode.watches_flags and may_be_known:
        return opaque(x.cast(name, scalar))  # or LLVM works out a short `arange`, silently
    return x.cast(name, scalar)


def _math(op: Op, name: str, mode: Mode, *operands: Val) -> Val:
    if is_small_power(op):
        return small_power(mode.target, operands[0], int(op.operands[1].constant))
    return elementary.apply(name, mode.target, *operands)


def _integer_power(op: Op, name: str, mode: Mode, x: Val, y: Val) -> Val:
    fn = x.fn
    result, square, bits = fn.variable(x.like(1)), fn.variable(x), fn.variable(y)
    with fn.forever() as done:
        fn.jump_if(~bits.get().ne(0).any(), done)
        result.set(result.get() * (bits.get() & 1).ne(0).select(square.get(), 1))
        square.set(square.get() * square.get())
        bits.set(bits.get().binary("lshr", 1))
    return result.get()


def _hidden(op: Op, name: str, mode: Mode, x: Val) -> Val:
    if x.lanes > 1:  # float16 is held as its bits
        return opaque(x) if x.is_float else opaque(x.cast("bitcast", "half")).cast("bitcast", x.scalar)
    return x.fn.call(x.type, Val(x.fn, "ptr", 'asm "", "=r,0"'), x) if x.type != "i1" else x


def _gcd(op: Op, name: str, mode: Mode, x: Val, y: Val) -> Val:
    fn = x.fn
    larger, smaller = fn.variable(x), fn.variable(y)
    with fn.forever() as done:
        dividend, divisor = larger.get(), smaller.get()
        going = divisor.ne(0)
        fn.jump_if(~going.any(), done)
        larger.set(going.select(divisor, dividend))
        smaller.set(dividend.binary("urem", going.select(divisor, 1)))
    return larger.get()


_FORMS: dict[str, Callable[..., Val]] = {
    "binary": _binary,
    "unspeculated": _unspeculated,
    "integer_division": _integer_division,
    "intrinsic": lambda op, name, mode, x, *others: x.intrinsic(name, *others),
    "overflow": _overflow,
    "negate": lambda op, name, mode, x: -x,
    "compare": _compare,
    "select": _select,
    "cast": _cast,
    "math": _math,
    "integer_power": _integer_power,
    "gcd": _gcd,
    "opaque": _hidden,
}


def signal(flags: Variable, condition: Val, flag: int) -> None:
    with condition.fn.when(condition.any(), unlikely=True):
        flags.set(flags.get() | flag)


def discard_flag(flags: Variable, result: Val, *operands: Val) -> None:
    """Move the CPU's flags into `flags`, all but the one that explains a new infinity or NaN."""
    fn = result.fn

    def is_finite(x: Val) -> Val:
        infinity = x.like(math.inf).bits()
        return (x.bits() & infinity).ne(infinity)

    with fn.when(~is_finite(result), unlikely=True):
        is_nan = result.ne(result)
        discarded = is_nan.select(fn.index(INVALID), OVERFLOW | DIVIDE)
        for operand in operands:
            discarded = is_nan.select(operand.eq(operand), is_finite(operand)).select(discarded, 0)
        raised = fn.call("i32", "PyUFunc_getfperr", attributes=OWN_MEMORY_ONLY).cast("zext", "i64")
        flags.set(flags.get() | (raised & ~discarded))
