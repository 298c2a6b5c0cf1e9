"""Elementary functions of float vectors, as inline LLVM IR.

Each is within 2 ULP, and raises the divide-by-zero, overflow and invalid flags where C does and
nowhere else. docs/math.md has the methods and the measured errors.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from jitmlir.ir.llvm import Val, bits_of, mangled
from jitmlir.lowering.math import (
    error_function,
    exact,
    exponential,
    gamma,
    libm,
    logarithm,
    power,
    trigonometric,
)
from jitmlir.lowering.math.floats import opaque
from jitmlir.targets.target import Target

FUNCTIONS: dict[str, Callable[..., Val]] = {
    "exp": exponential.exp,
    "exp2": exponential.exp2,
    "expm1": exponential.expm1,
    "sinh": exponential.sinh,
    "cosh": exponential.cosh,
    "tanh": exponential.tanh,
    "log": logarithm.log,
    "log2": logarithm.log2,
    "log10": logarithm.log10,
    "log1p": logarithm.log1p,
    "asinh": logarithm.asinh,
    "acosh": logarithm.acosh,
    "atanh": logarithm.atanh,
    "pow": power.pow,
    "cbrt": power.cbrt,
    "hypot": power.hypot,
    "sin": trigonometric.sin,
    "cos": trigonometric.cos,
    "tan": trigonometric.tan,
    "asin": trigonometric.asin,
    "acos": trigonometric.acos,
    "atan": trigonometric.atan,
    "atan2": trigonometric.atan2,
    "fmod": exact.fmod,
    "nextafter": exact.nextafter,
}

#: These raise none of those flags, and are less accurate.
SPECIAL_FUNCTIONS: dict[str, Callable[..., Val]] = {
    "erf": error_function.erf,
    "erfc": error_function.erfc,
    "ndtr": error_function.ndtr,
    "lgamma": gamma.lgamma,
}

_EMITTERS = FUNCTIONS | SPECIAL_FUNCTIONS

#: glibc's cbrt is 3 ULP out, and misses even the cube root of 27. It has no ndtr. Its lgamma raises flags.
_OWN_FOR_SCALARS = frozenset({"cbrt", "ndtr", "lgamma"})
_NEED_FMA = frozenset({"log2", "log10", "pow", "sin", "cos", "tan", "fmod"})
_MOST_COPIES = 12

_NARROWEST_REGISTER_BITS = 128


def apply(name: str, target: Target, *args: Val) -> Val:
    """Emit the C function `name` of `args`, which all have one float type."""
    lanes = args[0].lanes
    if lanes == 1 and name in _OWN_FOR_SCALARS:
        return apply(name, target, args[0].splat(2)).extract(0)
    if lanes == 1 or (name in _NEED_FMA and not target.has_fma):
        return libm.call(name, *args)
    if lanes * bits_of(args[0].type) < _NARROWEST_REGISTER_BITS:
        # Whatever else the register holds would raise flags of its own.
        doubled = [arg.shuffle([*range(lanes)] * 2) for arg in args]
        return apply(name, target, *doubled).shuffle(range(lanes))
    # Otherwise LLVM would fold constant arguments, or mask the last step by a later select,
    # and the flags would be lost.
    hidden = [arg.fn.once(("hidden", str(arg)), functools.partial(opaque, arg)) for arg in args]
    return opaque(_inline_or_called(name, target, hidden))


def _inline_or_called(name: str, target: Target, args: list[Val]) -> Val:
    """Many more copies would take longer to compile than their calls do to run."""
    fn, symbol = args[0].fn, f"math.{name}.{mangled(args[0].type)}"
    fn.module.copies[symbol] += 1
    if fn.module.copies[symbol] <= _MOST_COPIES:
        return _EMITTERS[name](target, *args)
    if symbol not in fn.module:
        body = fn.module.function(symbol, args[0].type, [arg.type for arg in args], attributes="noinline")
        body.ret(_EMITTERS[name](target, *body.args))
    return fn.call(args[0].type, symbol, *args)
