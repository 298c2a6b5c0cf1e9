"""The entries of the ops that work element by element, made from their tables, each with NumPy's answer."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from jitmlir.dialects import elementwise, networks, special  # noqa: F401 - importing them fills `ELEMENTWISE`
from jitmlir.dialects.arith import PRIMITIVES
from jitmlir.dialects.complex_parts import COMPLEX
from jitmlir.dialects.expansion import ELEMENTWISE
from jitmlir.ir import types
from jitmlir.ir.core import Op
from jitmlir.ir.kinds import CONDITIONS, INT, LANES, NUMBERS, TRUTH, Constraint, Machine, declare, one_of
from jitmlir.ir.memory import FLAGS, accumulates

Function = Callable[..., Any]


def _taking(kind: str, function: Function) -> Function:
    """A primitive's name says whether its integers are signed, whatever their dtype says."""

    def viewed(x: Any) -> Any:
        return x if x.dtype.kind in "bf" else x.view(f"{kind}{x.dtype.itemsize}")

    return lambda *operands: function(*map(viewed, operands))


def _overflows(kind: str, function: Function) -> Function:
    def overflows(x: Any, y: Any) -> Any:
        exact, (low, high) = function(x.astype(object), y.astype(object)), types.limits(x.dtype)
        return (exact < low) | (exact > high)

    return _taking(kind, overflows)


def _complex(real: Any, imaginary: Any) -> Any:
    """Arithmetic would not keep infinities, or the signs of zeros."""
    result = np.empty(np.broadcast(real, imaginary).shape, np.complex128)
    result.real, result.imag = real, imaginary
    return result


def _same(x: Any) -> Any:
    return x


_RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}

_SIGNED: dict[str, Function] = {
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "shrsi": np.right_shift,
    "divsi": lambda x, y: (x - np.fmod(x, y)) // y,
    "remsi": np.fmod,
    **dict.fromkeys(("extsi", "sitofp"), _same),
}
_UNSIGNED: dict[str, Function] = {
    "minui": np.minimum,
    "maxui": np.maximum,
    "shrui": np.right_shift,
    "divui": np.floor_divide,
    "remui": np.remainder,
    **dict.fromkeys(("extui", "uitofp"), _same),
}

#: Every result is then cast to the op's own dtype, which is all that a cast does.
_FUNCTIONS: dict[str, Function] = {
    **{name: entry.reference for name, entry in ELEMENTWISE.items()},
    **{
        name: getattr(np, primitive.llvm)
        for name, primitive in PRIMITIVES.items()
        if name.startswith("math.") and hasattr(np, primitive.llvm)
    },
    **{f"arith.{name}": _taking("i", function) for name, function in _SIGNED.items()},
    **{f"arith.{name}": _taking("u", function) for name, function in _UNSIGNED.items()},
    **{
        f"arith.{name}{sign}i_overflows": _overflows(kind, getattr(operator, name))
        for name in ("add", "sub", "mul")
        for sign, kind in ("si", "uu")
    },
    **{f"arith.{name}{kind}": getattr(operator, name) for name in ("add", "sub", "mul") for kind in "if"},
    **{f"arith.{name}": _same for name in ("opaque", "trunci", "extf", "truncf", "fptosi")},
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.shli": np.left_shift,
    "arith.divf": np.divide,
    "arith.negf": np.negative,
    "arith.select": np.where,
    "math.muladd": lambda x, y, z: x.astype(np.longdouble) * y + z,
    "math.roundeven": np.rint,
    "math.ctpop": _taking("u", np.bitwise_count),
    "math.ipowi": _taking("u", np.power),
    "math.gcd": _taking("u", np.gcd),
    "math.erf": np.vectorize(math.erf, otypes="d"),
    "math.erfc": np.vectorize(math.erfc, otypes="d"),
    "math.ndtr": ELEMENTWISE["np.special.ndtr"].reference,
    "math.lgamma": ELEMENTWISE["np.special.gammaln"].reference,
    "complex.create": _complex,
    "complex.re": np.real,
    "complex.im": np.imag,
    "np.astype": _same,
}


def _shapes_agree(op: Op) -> bool:
    """A scalar operand applies to every element."""
    return all(value.type.kind == "scalar" or value.shape == op.result.shape for value in op.operands)


#: `python`: its flags are discarded, as a Python float's are. `contract`: a product that may join its sum.
#: `filler` and `masked`: a `where` that stands for a mask, on the way into an op or out to memory.
_HINTS = dict.fromkeys(("python", "contract", "filler", "masked", "quiet"), ~TRUTH)


def _elementwise(name: str, arity: int | None, **attributes: Constraint) -> Callable[[Function], Function]:
    operands = [NUMBERS] * arity if arity else [NUMBERS, ~NUMBERS]
    return declare(name, operands, [NUMBERS], effects=(), attributes=_HINTS | attributes, check=_shapes_agree)


def _by_its_table(m: Machine, op: Op, *operands: Any) -> Any:
    return _FUNCTIONS[op.name](*operands)


for _name in (*ELEMENTWISE, *PRIMITIVES, *(name for name in COMPLEX if name.startswith("complex."))):
    _elementwise(_name, getattr(_FUNCTIONS.get(_name), "nin", None))(_by_its_table)

_ORDERS = ("lt", "le", "gt", "ge")


@_elementwise("arith.cmpi", 2, predicate=one_of("eq", "ne", *(s + order for s in "su" for order in _ORDERS)))
def compare_integers(m: Machine, op: Op, x: Any, y: Any) -> Any:
    predicate = op.attrs["predicate"]
    return _taking("i" if predicate[0] == "s" else "u", _RELATIONS[predicate[-2:]])(x, y)


@_elementwise(
    "arith.cmpf", 2, predicate=one_of("ord", "uno", *(s + name for s in "ou" for name in _RELATIONS))
)
def compare_floats(m: Machine, op: Op, x: Any, y: Any) -> Any:
    predicate, unordered = op.attrs["predicate"], np.isnan(x) | np.isnan(y)
    holds = _RELATIONS[predicate[1:]](x, y) if predicate[1:] in _RELATIONS else predicate == "ord"
    return holds & ~unordered if predicate[0] == "o" else holds | unordered


_elementwise("arith.bitcast", 1)(lambda m, op, x: x.view(op.result.dtype))
_elementwise("complex.powi", 1, exponent=INT)(lambda m, op, z: z ** op.attrs["exponent"])

_NUMBER = Constraint("a number", lambda value: type(value) in (bool, int, float, complex))


@declare("arith.constant", [], [LANES], effects=(), attributes={"value": _NUMBER})
def constant(m: Machine, op: Op) -> Any:
    return op.attrs["value"]


@declare("arith.signal", [CONDITIONS], effects=[accumulates(FLAGS)], attributes={"flag": INT})
def signal(m: Machine, op: Op, condition: Any) -> None:
    """Raises the floating-point `flag` if any lane of the operand is true."""


@declare("arith.discard_flag", [LANES, ~LANES], effects=[accumulates(FLAGS)])
def discard_flag(m: Machine, op: Op, *numbers: Any) -> None:
    """Takes back the flag that a Python float operation raised: its result, then its operands."""
