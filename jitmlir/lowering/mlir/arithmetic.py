"""Primitives and `np.*` ops, in `arith` and `math`."""

from __future__ import annotations

import math

import numpy as np

from jitmlir.dialects.arith import PRIMITIVES
from jitmlir.dialects.expansion import ELEMENTWISE, Expander, expand_op
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op
from jitmlir.ir.types import FLOAT16, FLOAT32
from jitmlir.lowering.mlir import syntax
from jitmlir.lowering.mlir.syntax import Name, listed
from jitmlir.lowering.mlir.translator import Translator, translates, upstream_type

_RENAMED = {"math.muladd": "math.fma", "math.pow": "math.powf", "math.fmod": "arith.remf"}

#: Upstream has no greatest common divisor, and its integer power takes the exponent as signed.
_LOOPS = {
    "math.gcd": """func.func private @NAME(%x: T, %y: T) -> T {
  %zero = arith.constant 0 : T
  %last:2 = scf.while (%a = %x, %b = %y) : (T, T) -> (T, T) {
    %more = arith.cmpi ne, %b, %zero : T
    scf.condition(%more) %a, %b : T, T
  } do {
  ^bb0(%a: T, %b: T):
    %rest = arith.remui %a, %b : T
    scf.yield %b, %rest : T, T
  }
  return %last#0 : T
}""",
    "math.ipowi": """func.func private @NAME(%x: T, %y: T) -> T {
  %zero = arith.constant 0 : T
  %one = arith.constant 1 : T
  %last:3 = scf.while (%power = %one, %square = %x, %bits = %y) : (T, T, T) -> (T, T, T) {
    %more = arith.cmpi ne, %bits, %zero : T
    scf.condition(%more) %power, %square, %bits : T, T, T
  } do {
  ^bb0(%power: T, %square: T, %bits: T):
    %odd = arith.trunci %bits : T to i1
    %factor = arith.select %odd, %square, %one : T
    %product = arith.muli %power, %factor : T
    %squared = arith.muli %square, %square : T
    %rest = arith.shrui %bits, %one : T
    scf.yield %product, %squared, %rest : T, T, T
  }
  return %last#0 : T
}""",
}


def _of_form(form: str) -> list[str]:
    return [name for name, primitive in PRIMITIVES.items() if primitive.form == form]


@translates(*PRIMITIVES)
def _primitive(t: Translator, op: Op) -> Name:
    return t.apply(_RENAMED.get(op.name, op.name), *(t[value] for value in op.operands))


translates("affine.apply")(lambda t, op: t.index(op.attrs["expr"]))
translates("affine.symbol", "arith.opaque")(lambda t, op: t.names[op.operands[0]])
# MLIR has no floating-point flags.
translates("arith.signal", "arith.discard_flag")(lambda t, op: None)


@translates("arith.constant")
def _constant(t: Translator, op: Op) -> Name:
    number, dtype = op.attrs["value"], op.result.dtype
    literal = np.float16(number).view(np.int16) if dtype == FLOAT16 else syntax.literal(number, dtype)
    return t.constant(literal, upstream_type(op.result.type))


@translates(*_of_form("cast"))
def _cast(t: Translator, op: Op) -> Name:
    return t.cast(op.name.removeprefix("arith."), t[op.operands[0]], upstream_type(op.result.type))


@translates(*_of_form("compare"))
def _compare(t: Translator, op: Op) -> Name:
    x, y = (t[value] for value in op.operands)
    return t.pure(f"{op.name} {op.attrs['predicate']}, {x}, {y} : {x.type}", upstream_type(op.result.type))


@translates("arith.select")
def _select(t: Translator, op: Op) -> Name:
    condition, x, y = (t[value] for value in op.operands)
    types = x.type if condition.type == "i1" else f"{condition.type}, {x.type}"
    return t.pure(f"arith.select {condition}, {x}, {y} : {types}", x.type)


@translates(*_of_form("overflow"))
def _overflows(t: Translator, op: Op) -> Name:
    """Whether the result differs from that in twice the bits."""
    operation, extend = f"{op.name[:9]}i", f"ext{op.name[9]}i"
    operands, wide = [t[value] for value in op.operands], f"i{op.operands[0].dtype.itemsize * 16}"
    exact = t.apply(operation, *(t.cast(extend, x, wide) for x in operands))
    wrapped = t.cast(extend, t.apply(operation, *operands), wide)
    return t.pure(f"arith.cmpi ne, {exact}, {wrapped} : {wide}", "i1")


def _call_by_lane(t: Translator, op: Op, callee: str) -> Name:
    operands, item = [t[value] for value in op.operands], syntax.element(op.result.dtype)
    if op.result.type.lanes == 1:
        return t.call(callee, operands, [item])[0]
    lanes = []
    for lane in range(op.result.type.lanes):
        scalars = [t.pure(f"vector.extract {x}[{lane}] : {item} from {x.type}", item) for x in operands]
        lanes += t.call(callee, scalars, [item])
    return t.pure(f"vector.from_elements {listed(lanes)} : {operands[0].type}", operands[0].type)


@translates("math.hypot", "math.nextafter", "math.lgamma")
def _from_libm(t: Translator, op: Op) -> Name:
    return _call_by_lane(t, op, PRIMITIVES[op.name].llvm + "f" * (op.result.dtype == FLOAT32))


@translates("math.ndtr")
def _by_erfc(t: Translator, op: Op) -> Name:
    b = Expander(Builder())
    result = b.multiply(b.primitive("math.erfc", b.multiply(op.operands[0], -math.sqrt(0.5))), 0.5)
    t.translate(b.builder.ops)
    return t.names[result]


@translates(*_LOOPS)
def _by_loop(t: Translator, op: Op) -> Name:
    item = syntax.element(op.result.dtype)
    callee = f"{op.name.removeprefix('math.')}_{item}"
    t.functions[callee] = _LOOPS[op.name].replace("T", item).replace("NAME", callee)
    return _call_by_lane(t, op, callee)


@translates(*ELEMENTWISE)
def _expand(t: Translator, op: Op) -> Name:
    b = Builder()
    result = expand_op(b, op, op.operands)
    t.translate(b.ops)
    return t.names[result]
