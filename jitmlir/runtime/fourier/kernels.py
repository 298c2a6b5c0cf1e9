"""The machine code that follows a plan. `dialects/fourier.py` says how it is called."""

from __future__ import annotations

from collections.abc import Callable

from jitmlir.dialects.fourier import RADICES
from jitmlir.ir.llvm import Function, Module, Val, Variable
from jitmlir.runtime.fourier.butterflies import Complex, butterfly, mirrored
from jitmlir.runtime.fourier.plans import ELEMENT_BYTES, FINE_ROWS, Header, Pass
from jitmlir.runtime.fourier.tiles import Panel, Precision, Rows, generate_gather, generate_scatter

#: Rows that lie side by side are taken several tiles at a time, so that each cache line is fetched once.
_MOST_TILES, _PANEL_BYTES = 4, 256 << 10


def _word(table: Val, position: int, type_: str = "i64") -> Val:
    return table.offset(position, "i64").load(type_)


def _field(plan: Val, name: str, type_: str = "i64") -> Val:
    return _word(plan, Header._fields.index(name), type_)


def _starts_with_a_mirror(plan: Val) -> Val:
    return _field(plan, "inputs") > _field(plan, "length")


def _twiddle(p: Precision, table: Val, position: Val | int, lanes: int) -> Complex:
    return Complex.load(table.offset(position, p.pair), p.scalar).splat(lanes)


def _pass(p: Precision, radix: int, first: Val, span: Val, blocks: Val, twiddles: Val) -> None:
    fn, distance = first.fn, span * ELEMENT_BYTES

    def join(start: Val, own: Val | None) -> None:
        places = [start.offset(distance * j) for j in range(radix)]
        x = [Complex.load(place, p.vector) for place in places]
        if own is not None:
            x[1:] = [x[j] * _twiddle(p, own, j - 1, p.lanes) for j in range(1, radix)]
        for y, place in zip(butterfly(x), places, strict=True):
            y.store(place)

    with fn.count(blocks) as block:
        start = first.offset(block * distance * radix)
        join(start, None)
        with fn.count(span, 1) as k:
            join(start.offset(k * ELEMENT_BYTES), twiddles.offset(k * (radix - 1), p.pair))


def _generate_passes(module: Module, p: Precision) -> None:
    fn = module.function("passes", "void", ["ptr", "ptr"], attributes="noinline")
    plan, tile = fn.args
    with fn.count(_field(plan, "pass_count")) as number:
        words = _field(plan, "passes", "ptr").offset(number * len(Pass._fields), "i64")
        radix, span, start, blocks = (_word(words, n) for n in range(4))
        for candidate in RADICES:
            with fn.when(radix.eq(candidate)):
                _pass(p, candidate, tile.offset(start * ELEMENT_BYTES), span, blocks, _word(words, 4, "ptr"))
    fn.ret()


def _twist(p: Precision, plan: Val, tile: Val, row: Val) -> None:
    """Multiplies a first stage's tile, which starts at this row, by the twiddles for the second."""
    length = _field(plan, "length")
    coarse = _field(plan, "coarse_twiddles", "ptr").offset(row / FINE_ROWS * length, p.pair)
    fine = _field(plan, "fine_twiddles", "ptr").offset((row & FINE_ROWS - 1) * length, p.pair)
    with plan.fn.count(length) as k:
        own, place = fine.offset(k * ELEMENT_BYTES), tile.offset(k * ELEMENT_BYTES)
        lanes = Complex(*(own.offset(part, p.vector).load(p.vector, p.aligned) for part in (0, 1)))
        (Complex.load(place, p.vector) * (lanes * _twiddle(p, coarse, k, p.lanes))).store(place)


def _mirror(
    p: Precision,
    plan: Val,
    type_: str,
    is_inverse: bool,
    source: Callable[[Val], Val],
    target: Callable[[Val], Val],
) -> None:
    """The last two give the address of an item. Going forward, the result is twice too large."""
    fn, length, twiddles = plan.fn, _field(plan, "length"), _field(plan, "mirror_twiddles", "ptr")
    first, zero = Complex.load(source(fn.index(0)), type_), fn.constant(type_, 0)
    if is_inverse:
        last = source(length).load(type_)
        Complex(first.real + last, first.real - last).store(target(fn.index(0)))
    else:
        Complex((first.real + first.imag) * 2, zero).store(target(fn.index(0)))
        Complex((first.real - first.imag) * 2, zero).store(target(length))
    with fn.count((length >> 1) + 1, 1) as k:
        opposite = length - k
        low, high = (Complex.load(source(at), type_) for at in (k, opposite))
        low, high = mirrored(low, high, _twiddle(p, twiddles, k, zero.lanes))
        high.store(target(opposite))
        low.store(target(k))


def _transform_tile(p: Precision, plan: Val, tile: Val, row: Val, status: Variable) -> None:
    fn, positions = plan.fn, _field(plan, "positions", "ptr")

    def input_at(j: Val) -> Val:
        return tile.offset(positions.offset(j, "i64").load("i64"))

    def output_at(k: Val) -> Val:
        return tile.offset(k * ELEMENT_BYTES)

    with fn.when(_starts_with_a_mirror(plan)):
        _mirror(p, plan, p.vector, True, input_at, input_at)
    fn.call("void", "passes", plan, tile)
    total = Complex.load(tile, p.vector).scaled(0)  # every input is a term of the first output
    with fn.when(total.real.compare("uno", total.imag).any()):
        status.set(-1)
    with fn.when(_field(plan, "outputs") > _field(plan, "length")):
        _mirror(p, plan, p.vector, False, output_at, output_at)
    with fn.when(_field(plan, "fine_twiddles").ne(0)):
        _twist(p, plan, tile, row)


def _entry(module: Module, name: str) -> tuple[Function, Rows, Rows]:
    """A function with the parameters of a ufunc's loop, and its source and target."""
    fn = module.function(name, "i32", ["ptr"] * 4, exported=True)
    pointers, _, steps, _ = fn.args

    def operand(n: int) -> Rows:
        return Rows(_word(pointers, n, "ptr"), *(_word(steps, at) for at in (n, 2 * n + 1, 2 * n + 2)))

    return fn, operand(1), operand(2)


def _generate_mirror(module: Module, p: Precision, name: str) -> None:
    """For rows that are transformed in two stages. It takes no notice of the scale."""
    fn, source, target = _entry(module, name)
    _, sizes, _, plan = fn.args
    with fn.count(_word(sizes, 0)) as row:
        for is_inverse in (True, False):
            with fn.when(_starts_with_a_mirror(plan).eq(is_inverse)):
                _mirror(p, plan, p.scalar, is_inverse, source.from_row(row).item, target.from_row(row).item)
    fn.ret(0)


def _generate_transform(module: Module, p: Precision, name: str) -> None:
    fn, source, target = _entry(module, name)
    pointers, sizes, _, plan = fn.args
    rows, reals, first_row = (_word(sizes, n) for n in range(3))
    scale, positions = _word(pointers, 0, "ptr").load(p.scalar), _field(plan, "positions", "ptr")
    tile_bytes = (_field(plan, "length") + 1) * ELEMENT_BYTES
    are_abreast = (source.across < source.step) | (target.across < target.step)
    most = are_abreast.select(_PANEL_BYTES / tile_bytes + 1, 1).intrinsic("smin", _MOST_TILES)
    memory = fn.call("ptr", "malloc", most * tile_bytes + ELEMENT_BYTES)
    with fn.when(memory.eq(0)):
        fn.ret(-1)
    aligned = memory.offset(-memory.cast("ptrtoint", "i64") & ELEMENT_BYTES - 1)
    done, status = fn.variable(fn.index(0)), fn.variable(fn.constant("i32", 0))
    with fn.forever() as end:
        row = done.get()
        fn.jump_if(row >= rows, end)
        tiles = ((rows - row) / p.lanes).intrinsic("smin", most).intrinsic("smax", 1)
        panel = Panel(aligned, tile_bytes, tiles, rows - row)
        fn.call("void", "gather", *panel, *source.from_row(row), positions, _field(plan, "inputs"), reals)
        with fn.count(tiles) as number:
            _transform_tile(p, plan, panel.tile(number), first_row + row + number * p.lanes, status)
        fn.call("void", "scatter", *panel, *target.from_row(row), _field(plan, "outputs"), scale)
        done.set(row + tiles * p.lanes)
    fn.call("void", "free", memory)
    fn.ret(status.get())


def generate(char: str, module: Module) -> None:
    """For the real dtype with this character."""
    p = Precision({"f": "float", "d": "double"}[char])
    for part in (generate_gather, _generate_passes, generate_scatter):
        part(module, p)
    _generate_transform(module, p, f"jitmlir_transform_{char}")
    _generate_mirror(module, p, f"jitmlir_mirror_{char}")
