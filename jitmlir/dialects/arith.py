"""Primitive arithmetic on scalars and vectors: what every elementwise op expands to."""

from __future__ import annotations

from typing import NamedTuple

from jitmlir.ir.core import Op
from jitmlir.ir.flags import DIVIDE, INVALID, OVERFLOW
from jitmlir.ir.types import FLOAT64

#: Powers that are multiplied out, in enough precision to round them correctly.
SMALL_EXPONENTS = frozenset(range(-8, 9)) - {-1, 0, 1}


def is_small_power(op: Op) -> bool:
    """Whether the op raises doubles to a constant one of `SMALL_EXPONENTS`."""
    is_power = op.name in ("np.power", "np.float_power", "math.pow") and op.result.dtype == FLOAT64
    return is_power and op.operands[1].constant in SMALL_EXPONENTS


class Primitive(NamedTuple):
    form: str  # which of lowering's emitters takes it
    llvm: str  # the instruction, intrinsic or math function
    cost: int = 1  # roughly, in vector additions
    flags: int = 0  # the floating-point flags that it can raise


def _each(form: str, cost: int = 1, flags: int = 0, **llvm_names: str) -> dict[str, Primitive]:
    return {f"arith.{name}": Primitive(form, llvm, cost, flags) for name, llvm in llvm_names.items()}


def _math(cost: int, flags: int, names: str) -> dict[str, Primitive]:
    return {f"math.{name}": Primitive("math", name, cost, flags) for name in names.split()}


PRIMITIVES = {
    **_each("binary", addi="add", subi="sub", muli="mul", andi="and", ori="or", xori="xor"),
    **_each("binary", shli="shl", shrsi="ashr", shrui="lshr"),
    **_each("integer_division", 12, divsi="sdiv", divui="udiv", remsi="srem", remui="urem"),
    **_each("intrinsic", minsi="smin", maxsi="smax", minui="umin", maxui="umax"),
    # Whether the operation would overflow.
    **_each("overflow", addsi_overflows="sadd", subsi_overflows="ssub", mulsi_overflows="smul"),
    **_each("overflow", addui_overflows="uadd", subui_overflows="usub", mului_overflows="umul"),
    **_each("binary", 1, OVERFLOW | INVALID, addf="fadd", subf="fsub", mulf="fmul"),
    **_each("unspeculated", 10, DIVIDE | OVERFLOW | INVALID, divf="fdiv"),
    **_each("negate", negf="fneg"),
    **_each("compare", cmpi="icmp", cmpf="fcmp"),
    **_each("select", select="select"),
    **_each(
        "cast", extsi="sext", extui="zext", trunci="trunc", sitofp="sitofp", uitofp="uitofp", extf="fpext"
    ),
    **_each("cast", 0, bitcast="bitcast"),
    **_each("cast", 1, OVERFLOW, truncf="fptrunc"),
    **_each("cast", 1, INVALID, fptosi="fptosi"),
    "math.sqrt": Primitive("unspeculated", "sqrt", 12, INVALID),
    # Fused where the CPU can.
    "math.muladd": Primitive("intrinsic", "fmuladd", 1, OVERFLOW | INVALID),
    "math.absf": Primitive("intrinsic", "fabs"),
    "math.copysign": Primitive("intrinsic", "copysign"),
    "math.floor": Primitive("intrinsic", "floor"),
    "math.ceil": Primitive("intrinsic", "ceil"),
    "math.trunc": Primitive("intrinsic", "trunc"),
    "math.roundeven": Primitive("intrinsic", "roundeven"),
    "math.ctpop": Primitive("intrinsic", "ctpop", 6),
    "math.ipowi": Primitive("integer_power", "", 30),
    "math.gcd": Primitive("gcd", "", 200),
    **_math(20, OVERFLOW, "exp exp2 expm1 sinh cosh hypot nextafter"),
    **_math(25, DIVIDE | INVALID, "log log2 log10 log1p atanh"),
    **_math(30, INVALID, "sin cos tan asin acos acosh fmod"),
    **_math(35, 0, "tanh atan atan2 asinh cbrt"),
    **_math(45, 0, "erf erfc ndtr"),
    **_math(70, 0, "lgamma"),
    **_math(70, DIVIDE | OVERFLOW | INVALID, "pow"),
    # Its operand, hidden from LLVM, which would otherwise fold away a flag that must be raised.
    "arith.opaque": Primitive("opaque", "", 0),
}
