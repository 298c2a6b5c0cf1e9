"""Any word of a PCG stream, without those before it. `dialects.random.jumps` has the arithmetic."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable

from jitmlir.dialects.random import MULTIPLIERS, jumps
from jitmlir.ir.llvm import Function, Val, mangled, vector
from jitmlir.lowering.random.engines import halves, permuted, shifted

_ENTRIES, _LOW = 256, 2**32 - 1


def _entry(engine: str, position: Val) -> Val:
    """The address of a jump's power, which its sum follows."""
    return position.fn.address(f"jumps_{engine}").offset(position * 2, "i128")


def jump(engine: str, state: Val, difference: Val, count: Val) -> tuple[Val, Val]:
    """The state and its difference, so many steps on."""
    fn = state.fn
    reached, slope, rest, table = map(fn.variable, (state, difference, count, fn.index(0)))
    with fn.forever() as done:
        entry = _entry(engine, table.get() + (rest.get() & _ENTRIES - 1))
        power, total = (entry.offset(n, "i128").load("i128", ", align 8") for n in range(2))
        reached.set(reached.get() + total * slope.get())
        slope.set(power * slope.get())
        rest.set(shifted(rest.get(), 8))
        table.set(table.get() + _ENTRIES)
        fn.jump_if(rest.get().eq(0), done)
    return reached.get(), slope.get()


def uniform(engine: str, positions: Val, *words: Val) -> Val:
    """Each use has a cursor, so that it need not jump if it goes on from where it last ended."""
    fn = positions.fn
    if positions.lanes == 1:
        return _call(_single, engine, positions, *words)
    return _call(_consecutive, engine, positions, *words, fn.zeroed("[9 x i64]"))


def _call(define: Callable[[Function, str], Val], engine: str, *arguments: Val) -> Val:
    module, lanes = arguments[0].fn.module, arguments[0].lanes
    name, returns = f"random.{define.__name__}.{engine}.{lanes}", vector("double", lanes)
    if name not in module:
        fn = module.function(name, returns, [one.type for one in arguments], attributes="noinline")
        fn.ret(define(fn, engine))
    return arguments[0].fn.call(returns, name, *arguments)


def _from_the_start(fn: Function, engine: str, count: Val) -> tuple[Val, Val]:
    wide = [word.cast("zext", "i128") for word in fn.args[1:5]]
    return jump(engine, wide[0] | wide[1] << 64, wide[2] | wide[3] << 64, count)


def _single(fn: Function, engine: str) -> Val:
    return _to_double(permuted(engine, *halves(_from_the_start(fn, engine, fn.args[0])[0])))


def _near(engine: str, totals: list[Val], state: Val, difference: Val) -> Val:
    """Each lane makes a short jump of its own."""
    base, slope = ([half.splat(totals[0].lanes) for half in halves(x)] for x in (state, difference))
    return _to_double(permuted(engine, *_multiply_add(totals, slope, base)))


def _consecutive(fn: Function, engine: str) -> Val:
    positions, *words, cursor = fn.args
    lanes, first = positions.lanes, positions.extract(0)
    with fn.when((positions - first.splat(lanes)).ne(fn.constants("i64", range(lanes))).any(), unlikely=True):
        fn.ret(_call(_scattered, engine, positions, *words))
    keys, places = (
        [cursor.offset(n, "i64") for n in range(4, 9)],
        [cursor.offset(n, "i128") for n in range(2)],
    )
    changes = [key.load("i64") ^ now for key, now in zip(keys, (first, *words), strict=True)]
    with fn.when(functools.reduce(Val.__or__, changes).ne(0), unlikely=True):
        for place, part in zip(
            (*places, *keys[1:]), (*_from_the_start(fn, engine, first), *words), strict=True
        ):
            place.store(part, ", align 8")
    *inside, (power, total) = itertools.islice(jumps(MULTIPLIERS[engine]), lanes + 1)
    state, slope = (place.load("i128", ", align 8") for place in places)
    for place, part in zip(
        (*places, keys[0]), (state + slope * total, slope * power, first + lanes), strict=True
    ):
        place.store(part, ", align 8")
    return _near(
        engine, [fn.constants("i64", [total >> n for _, total in inside]) for n in (0, 64)], state, slope
    )


def _scattered(fn: Function, engine: str) -> Val:
    positions, *words = fn.args
    lanes, first = (
        positions.lanes,
        fn.call("i64", f"llvm.vector.reduce.smin.{mangled(positions.type)}", positions),
    )
    stored, result = fn.variable(positions).address, fn.stack(fn.returns)
    with fn.when((positions - first.splat(lanes) >= _ENTRIES).any()):
        with fn.count(lanes) as lane:
            result.offset(lane, "double").store(
                uniform(engine, stored.offset(lane, "i64").load("i64"), *words)
            )
        fn.ret(result.load(fn.returns))
    totals = [fn.stack(positions.type) for _ in range(2)]
    with fn.count(lanes) as lane:
        entry = _entry(engine, stored.offset(lane, "i64").load("i64") - first)
        for n, half in enumerate(totals, 2):
            half.offset(lane, "i64").store(entry.offset(n, "i64").load("i64"))
    return _near(engine, [half.load(positions.type) for half in totals], *_from_the_start(fn, engine, first))


def _multiply_add(x: list[Val], y: list[Val], z: list[Val]) -> tuple[Val, Val]:
    """Of 128-bit numbers in halves. By 32-bit digits, which vectors can multiply, and which cannot carry."""
    (x0, x1), (y0, y1), (z0, z1) = ((low & _LOW, shifted(low, 32)) for low, _ in (x, y, z))
    first = x0 * y0 + z0
    second = x0 * y1 + shifted(first, 32) + z1
    third = x1 * y0 + (second & _LOW)
    high = x1 * y1 + shifted(second, 32) + shifted(third, 32) + x[0] * y[1] + x[1] * y[0] + z[1]
    return first & _LOW | third << 32, high


def _to_double(word: Val) -> Val:
    """Its upper 53 bits as a fraction. Few CPUs convert vectors of 64-bit integers."""
    upper = (shifted(word, 12) | 1023 << 52).cast("bitcast", "double") - 1.0
    return upper + (word << 52 < 0).select(upper.like(2.0**-53), 0.0)
