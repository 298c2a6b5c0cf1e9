"""Calls into the C math library, for scalars and for the lanes that the vector code leaves out."""

from __future__ import annotations

from jitmlir.ir.llvm import Module, Val, mangled, scalar_of

OUT_OF_LINE = "noinline cold"


def _function(name: str, args: tuple[Val, ...]) -> Val:
    fn, scalar = args[0].fn, args[0].scalar
    symbol = name + "f" if scalar == "float" else name
    fn.module.declare(symbol, f"declare {scalar} @{symbol}({', '.join([scalar] * len(args))})")
    return Val(fn, "ptr", f"@{symbol}")


def call(name: str, *args: Val) -> Val:
    """libm's function of scalars, or of every lane of vectors."""
    x = args[0]
    if x.lanes == 1:
        return x.fn.call(x.type, _function(name, args), *args)
    return _replace_lanes(name, x.fn.index(-1 if x.lanes == 64 else (1 << x.lanes) - 1), x, args)


def patch(name: str, unusual: Val, result: Val, *args: Val) -> Val:
    """`result`, with libm's values and flags in the `unusual` lanes."""
    fn = result.fn
    patched = fn.variable(result)
    with fn.when(unusual.any(), unlikely=True):
        lane_bits = fn.value(f"i{result.lanes}", f"bitcast {unusual} to i{result.lanes}")
        patched.set(_replace_lanes(name, lane_bits.cast("zext", "i64"), result, args))
    return patched.get()


def _replace_lanes(name: str, lane_bits: Val, result: Val, args: tuple[Val, ...]) -> Val:
    fn = result.fn
    loop = f"libm.lanes.{len(args)}.{mangled(result.type)}"
    if loop not in fn.module:
        _define_lane_loop(fn.module, loop, result.type, len(args))
    return fn.call(result.type, loop, _function(name, args), lane_bits, result, *args)


def _define_lane_loop(module: Module, name: str, type_: str, arity: int) -> None:
    """The callee is a parameter, so all the functions of a kernel share one copy of this loop."""
    fn = module.function(name, type_, ["ptr", "i64", *[type_] * (1 + arity)], attributes=OUT_OF_LINE)
    callee, lane_bits, *vectors = fn.args
    result, *operands = map(fn.variable, vectors)
    scalar = scalar_of(type_)
    remaining = fn.variable(lane_bits)
    with fn.forever() as done:
        bits = remaining.get()
        lane = fn.call("i64", "llvm.cttz.i64", bits, fn.constant("i1", 1))
        items = [operand.address.offset(lane, scalar).load(scalar) for operand in operands]
        result.address.offset(lane, scalar).store(fn.call(scalar, callee, *items))
        rest = bits & (bits - 1)
        remaining.set(rest)
        fn.jump_if(rest.eq(0), done)
    fn.ret(result.get())
