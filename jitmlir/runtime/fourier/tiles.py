"""The code that gathers rows into tiles, and scatters them again.

A tile has as many rows as a vector has lanes, so all the arithmetic is on whole vectors, with no shuffles.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from jitmlir.dialects.fourier import VECTOR_BYTES
from jitmlir.ir.llvm import Function, Module, Val, bits_of, vector
from jitmlir.runtime.fourier.butterflies import Complex
from jitmlir.runtime.fourier.plans import ELEMENT_BYTES

_PANEL_AND_ROWS = ["ptr", "i64", "i64", "i64"] * 2


class Precision:
    def __init__(self, scalar: str) -> None:
        self.scalar, self.size = scalar, bits_of(scalar) // 8
        self.lanes = lanes = VECTOR_BYTES // self.size
        self.vector, self.pair = vector(scalar, lanes), vector(scalar, 2)
        self.aligned = f", align {self.size}"
        #: The rows that each of two vectors holds as pairs, such that no shuffle crosses 16 bytes.
        self.halves = [[row for row in range(lanes) if row * 4 // lanes % 2 == half] for half in (0, 1)]


class Rows(NamedTuple):
    """Complex numbers in memory. Distances are in bytes."""

    start: Val
    across: Val  # from one row to the next
    step: Val
    gap: Val  # from a real part to its imaginary one

    def from_row(self, row: Val) -> Rows:
        return self._replace(start=self.start.offset(row * self.across))

    def item(self, position: Val) -> Val:
        return self.start.offset(position * self.step)


class Panel(NamedTuple):
    """Tiles that are filled and emptied together. One that has spare lanes is alone."""

    start: Val
    tile_bytes: Val
    tiles: Val
    rows: Val

    def tile(self, number: Val) -> Val:
        return self.start.offset(number * self.tile_bytes)


def _joined(parts: list[Val]) -> Val:
    if len(parts) == 1:
        return parts[0]
    low, high = _joined(parts[: len(parts) // 2]), _joined(parts[len(parts) // 2 :])
    return low.shuffle(range(2 * low.lanes), high)


def _read(p: Precision, addresses: list[Val], gap: Val | None) -> Complex:
    """With no `gap`, the parts are adjacent."""

    def pair(address: Val) -> Val:
        if gap is None:
            return address.load(p.pair, p.aligned)
        real, imag = (part.load(p.scalar) for part in (address, address.offset(gap)))
        return address.fn.poison(p.pair).insert(0, real).insert(1, imag)

    low, high = (_joined([pair(addresses[row]) for row in half]) for half in p.halves)
    picks = [2 * (p.halves[0] + p.halves[1]).index(row) for row in range(p.lanes)]
    return Complex(low.shuffle(picks, high), low.shuffle([pick + 1 for pick in picks], high))


def _write(p: Precision, x: Complex, addresses: list[Val], gap: Val | None) -> None:
    """The last lane comes first, so that a spare one is overwritten."""
    pairs: dict[int, Val] = {}
    for half in p.halves:
        both = x.real.shuffle([pick for row in half for pick in (row, row + p.lanes)], x.imag)
        pairs |= {row: both.shuffle([2 * n, 2 * n + 1]) for n, row in enumerate(half)}
    for row in reversed(range(p.lanes)):
        if gap is None:
            addresses[row].store(pairs[row], p.aligned)
        else:
            addresses[row].store(pairs[row].extract(0))
            addresses[row].offset(gap).store(pairs[row].extract(1))


class _Transfer:
    """The body of a function whose first arguments are a panel and its rows."""

    def __init__(self, fn: Function, p: Precision) -> None:
        self.fn, self.p = fn, p
        self.panel, self.rows = Panel(*fn.args[:4]), Rows(*fn.args[4:8])
        last = self.panel.rows - 1  # which spare lanes repeat
        self.starts = [self.rows.from_row(last.intrinsic("smin", lane)).start for lane in range(p.lanes)]

    @contextmanager
    def across(self, position: Val, is_one_tile: bool = False) -> Iterator[tuple[Val, list[Val]]]:
        """Gives each tile, and the address of one item in each of its rows."""
        distance = position * self.rows.step
        if is_one_tile:
            yield self.panel.start, [start.offset(distance) for start in self.starts]
            return
        with self.fn.count(self.panel.tiles) as number:
            distance += number * (self.rows.across * self.p.lanes)
            yield self.panel.tile(number), [start.offset(distance) for start in self.starts]

    def for_each_item(self, count: Val, move: Callable[[Val, Val, list[Val], Val | None], None]) -> None:
        """`move` takes the position, what `across` gives, and the gap. Each layout has its own loop."""
        fn, are_adjacent, is_one = self.fn, self.rows.gap.eq(self.p.size), self.panel.tiles.eq(1)
        for condition, is_one_tile, gap in (
            (are_adjacent & is_one, True, None),
            (are_adjacent & ~is_one, False, None),
            (~are_adjacent, False, self.rows.gap),
        ):
            with fn.when(condition), fn.count(count) as at, self.across(at, is_one_tile) as (tile, addresses):
                move(at, tile, addresses, gap)


def generate_gather(module: Module, p: Precision) -> None:
    """It also takes the position of each input in a tile, their number, and how many reals a row has."""
    fn = module.function("gather", "void", [*_PANEL_AND_ROWS, "ptr", "i64", "i64"], attributes="noinline")
    transfer, (positions, inputs, reals) = _Transfer(fn, p), fn.args[8:]
    whole, zero = reals >> 1, fn.constant(p.vector, 0)

    def place(tile: Val, j: Val) -> Val:
        return tile.offset(positions.offset(j, "i64").load("i64"))

    transfer.for_each_item(
        whole, lambda j, tile, addresses, gap: _read(p, addresses, gap).store(place(tile, j))
    )
    with fn.count(inputs, whole) as j, transfer.across(j) as (tile, _):
        Complex(zero, zero).store(place(tile, j))
    with fn.when((reals & 1).ne(0)), transfer.across(whole) as (tile, addresses):
        place(tile, whole).store(_read(p, addresses, fn.index(0)).real)
    fn.ret()


def generate_scatter(module: Module, p: Precision) -> None:
    """It also takes the number of outputs, and their scale."""
    fn = module.function("scatter", "void", [*_PANEL_AND_ROWS, "i64", p.scalar], attributes="noinline")
    outputs, scale = fn.args[8], fn.args[9].splat(p.lanes)

    def move(k: Val, tile: Val, addresses: list[Val], gap: Val | None) -> None:
        _write(p, Complex.load(tile.offset(k * ELEMENT_BYTES), p.vector).scaled(scale), addresses, gap)

    _Transfer(fn, p).for_each_item(outputs, move)
    fn.ret()
