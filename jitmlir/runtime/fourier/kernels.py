"""The machine code of our transforms. `dialects/fourier.py` says how it is called.

A tile has as many rows as a vector has lanes, so all the arithmetic is on whole vectors, with no shuffles.
The rows are gathered into it in the order that the plan gives, transformed there, and scattered.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from jitmlir.dialects.fourier import RADICES, VECTOR_BYTES
from jitmlir.ir.llvm import Function, Module, Val, bits_of, vector
from jitmlir.runtime.fourier.butterflies import Complex, butterfly, mirrored
from jitmlir.runtime.fourier.plans import ELEMENT_BYTES, FINE_ROWS, Header, Pass

_AS_A_UFUNCS_LOOP = ["ptr"] * 4


class _Rows(NamedTuple):
    """Complex numbers in memory. Distances are in bytes."""

    start: Val
    across: Val  # from one row to the next
    step: Val
    gap: Val  # from a real part to its imaginary one


def _word(table: Val, position: int, type_: str = "i64") -> Val:
    return table.offset(position, "i64").load(type_)


def _field(plan: Val, name: str, type_: str = "i64") -> Val:
    return _word(plan, Header._fields.index(name), type_)


def _joined(parts: list[Val]) -> Val:
    while len(parts) > 1:
        parts = [
            low.shuffle(range(2 * low.lanes), high) for low, high in zip(parts[::2], parts[1::2], strict=True)
        ]
    return parts[0]


def _either(condition: Val, emit: Callable[[bool], None]) -> None:
    """Code for each case."""
    for holds in (True, False):
        with condition.fn.when(condition if holds else ~condition):
            emit(holds)


class _Generator:
    def __init__(self, module: Module, scalar: str) -> None:
        self.module, self.scalar, self.size = module, scalar, bits_of(scalar) // 8
        self.lanes = VECTOR_BYTES // self.size
        self.vector, self.pair, self.aligned = (
            vector(scalar, self.lanes),
            vector(scalar, 2),
            f", align {self.size}",
        )
        #: The rows that the two vectors of an element hold as pairs, such that no shuffle crosses 16 bytes.
        self.halves = [
            [row for row in range(self.lanes) if row * 4 // self.lanes % 2 == half] for half in (0, 1)
        ]

    def _function(self, name: str, parameters: list[str]) -> Function:
        return self.module.function(name, "void", parameters, attributes="noinline")

    def _twiddle(self, table: Val, position: Val, lanes: int) -> Complex:
        return Complex.load(table.offset(position, self.pair), self.scalar).splat(lanes)

    def _starts(self, rows: _Rows, count: Val) -> list[Val]:
        """Spare lanes repeat the last row."""
        return [rows.start.offset((count - 1).intrinsic("smin", n) * rows.across) for n in range(self.lanes)]

    def _read(self, addresses: list[Val], gap: Val | None) -> Complex:
        def pair(address: Val) -> Val:
            if gap is None:
                return address.load(self.pair, self.aligned)
            real, imag = (part.load(self.scalar) for part in (address, address.offset(gap)))
            return address.fn.poison(self.pair).insert(0, real).insert(1, imag)

        low, high = (_joined([pair(addresses[row]) for row in half]) for half in self.halves)
        order = self.halves[0] + self.halves[1]
        picks = [2 * order.index(row) for row in range(self.lanes)]
        return Complex(low.shuffle(picks, high), low.shuffle([pick + 1 for pick in picks], high))

    def _write(self, x: Complex, addresses: list[Val], gap: Val | None) -> None:
        """The last lane comes first, so that a spare one is overwritten."""
        pairs: dict[int, Val] = {}
        for half in self.halves:
            both = x.real.shuffle([pick for row in half for pick in (row, row + self.lanes)], x.imag)
            pairs |= {row: both.shuffle([2 * n, 2 * n + 1]) for n, row in enumerate(half)}
        for row in reversed(range(self.lanes)):
            if gap is None:
                addresses[row].store(pairs[row], self.aligned)
            else:
                addresses[row].store(pairs[row].extract(0))
                addresses[row].offset(gap).store(pairs[row].extract(1))

    def gather(self) -> None:
        fn = self._function("gather", ["ptr", "ptr", "i64", "i64", "ptr", "i64", "i64", "i64"])
        plan, tile, count, reals, *fields = fn.args
        rows, positions = _Rows(*fields), _field(plan, "positions", "ptr")
        starts, whole, zero = self._starts(rows, count), reals >> 1, fn.constant(self.vector, 0)

        def place(j: Val) -> Val:
            return tile.offset(positions.offset(j, "i64").load("i64"))

        def read(j: Val, gap: Val | None) -> Complex:
            distance = j * rows.step
            return self._read([start.offset(distance) for start in starts], gap)

        def copy(are_adjacent: bool) -> None:
            with fn.count(whole) as j:
                read(j, None if are_adjacent else rows.gap).store(place(j))

        _either(rows.gap.eq(self.size), copy)
        with fn.count(_field(plan, "inputs"), whole) as j:
            Complex(zero, zero).store(place(j))
        with fn.when((reals & 1).ne(0)):
            place(whole).store(read(whole, fn.index(0)).real)
        fn.ret()

    def scatter(self) -> None:
        fn = self._function("scatter", ["ptr", "ptr", "i64", self.scalar, "ptr", "i64", "i64", "i64"])
        plan, tile, count, scale, *fields = fn.args
        rows, outputs = _Rows(*fields), _field(plan, "outputs")
        starts, scales = self._starts(rows, count), scale.splat(self.lanes)

        def copy(are_adjacent: bool) -> None:
            with fn.count(outputs) as k:
                x, distance = Complex.load(tile.offset(k * ELEMENT_BYTES), self.vector), k * rows.step
                addresses = [start.offset(distance) for start in starts]
                self._write(x.scaled(scales), addresses, None if are_adjacent else rows.gap)

        _either(rows.gap.eq(self.size), copy)
        fn.ret()

    def passes(self) -> None:
        fn = self._function("passes", ["ptr", "ptr"])
        plan, tile = fn.args
        with fn.count(_field(plan, "pass_count")) as number:
            words = _field(plan, "passes", "ptr").offset(number * len(Pass._fields), "i64")
            radix, span, start, blocks = (_word(words, n) for n in range(4))
            for candidate in RADICES:
                with fn.when(radix.eq(candidate)):
                    first = tile.offset(start * ELEMENT_BYTES)
                    self._pass(candidate, first, span, blocks, _word(words, 4, "ptr"))
        fn.ret()

    def _pass(self, radix: int, first: Val, span: Val, blocks: Val, twiddles: Val) -> None:
        fn, distance = first.fn, span * ELEMENT_BYTES

        def join(start: Val, k: Val | None) -> None:
            places = [start.offset(distance * j) for j in range(radix)]
            x = [Complex.load(place, self.vector) for place in places]
            if k is not None:
                own = twiddles.offset(k * (radix - 1), self.pair)
                x[1:] = [x[j] * self._twiddle(own, fn.index(j - 1), self.lanes) for j in range(1, radix)]
            for y, place in zip(butterfly(x), places, strict=True):
                y.store(place)

        with fn.count(blocks) as block:
            start = first.offset(block * distance * radix)
            join(start, None)
            with fn.count(span, 1) as k:
                join(start.offset(k * ELEMENT_BYTES), k)

    def twist(self) -> None:
        """Multiplies a first stage's tile, which starts at a given row, by the twiddles for the second."""
        fn = self._function("twist", ["ptr", "ptr", "i64"])
        plan, tile, row = fn.args
        length = _field(plan, "length")
        coarse = _field(plan, "coarse_twiddles", "ptr").offset(row / FINE_ROWS * length, self.pair)
        fine = _field(plan, "fine_twiddles", "ptr").offset((row & FINE_ROWS - 1) * length, self.pair)
        with fn.count(length) as k:
            own, place = fine.offset(k * ELEMENT_BYTES), tile.offset(k * ELEMENT_BYTES)
            lanes = Complex(*(own.offset(n, self.vector).load(self.vector, self.aligned) for n in (0, 1)))
            (Complex.load(place, self.vector) * (lanes * self._twiddle(coarse, k, self.lanes))).store(place)
        fn.ret()

    def _mirror(
        self,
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
            low, high = mirrored(low, high, self._twiddle(twiddles, k, zero.lanes))
            high.store(target(opposite))
            low.store(target(k))

    def mirror_tile(self) -> None:
        fn = self._function("mirror_tile", ["ptr", "ptr"])
        plan, tile = fn.args
        positions = _field(plan, "positions", "ptr")

        def emit(is_inverse: bool) -> None:
            def place(k: Val) -> Val:
                return tile.offset(
                    positions.offset(k, "i64").load("i64") if is_inverse else k * ELEMENT_BYTES
                )

            self._mirror(plan, self.vector, is_inverse, place, place)

        _either(_field(plan, "inputs") > _field(plan, "length"), emit)
        fn.ret()

    def _entry(self, name: str) -> tuple[Function, _Rows, _Rows]:
        fn = self.module.function(name, "i32", _AS_A_UFUNCS_LOOP, exported=True)
        pointers, _, steps, _ = fn.args
        source, target = (
            _Rows(_word(pointers, n, "ptr"), *(_word(steps, at) for at in (n, 2 * n + 1, 2 * n + 2)))
            for n in (1, 2)
        )
        return fn, source, target

    def mirror(self, name: str) -> None:
        """For rows too long for a tile, whose parts are adjacent. It takes no notice of the scale."""
        fn, source, target = self._entry(name)
        _, sizes, _, plan = fn.args
        with fn.count(_word(sizes, 0)) as row:

            def places(rows: _Rows) -> Callable[[Val], Val]:
                start = rows.start.offset(row * rows.across)
                return lambda k: start.offset(k * rows.step)

            _either(
                _field(plan, "inputs") > _field(plan, "length"),
                lambda is_inverse: self._mirror(
                    plan, self.scalar, is_inverse, places(source), places(target)
                ),
            )
        fn.ret(0)

    def transform(self, name: str) -> None:
        fn, source, target = self._entry(name)
        pointers, sizes, _, plan = fn.args
        rows, reals, first_row = (_word(sizes, n) for n in range(3))
        scale, length = _word(pointers, 0, "ptr").load(self.scalar), _field(plan, "length")
        memory = fn.call("ptr", "malloc", (length + 2) * ELEMENT_BYTES)
        with fn.when(memory.eq(0)):
            fn.ret(-1)
        tile = memory.offset(-memory.cast("ptrtoint", "i64") & ELEMENT_BYTES - 1)
        status = fn.variable(fn.constant("i32", 0))
        with fn.count((rows + (self.lanes - 1)) / self.lanes) as number:
            row = number * self.lanes
            inputs, outputs = (
                one._replace(start=one.start.offset(row * one.across)) for one in (source, target)
            )
            fn.call("void", "gather", plan, tile, rows - row, reals, *inputs)
            with fn.when(_field(plan, "inputs") > length):
                fn.call("void", "mirror_tile", plan, tile)
            fn.call("void", "passes", plan, tile)
            total = Complex.load(tile, self.vector).scaled(0)  # every input is a term of the first output
            with fn.when(total.real.compare("uno", total.imag).any()):
                status.set(-1)
            with fn.when(_field(plan, "outputs") > length):
                fn.call("void", "mirror_tile", plan, tile)
            with fn.when(_field(plan, "fine_twiddles").ne(0)):
                fn.call("void", "twist", plan, tile, first_row + row)
            fn.call("void", "scatter", plan, tile, rows - row, scale, *outputs)
        fn.call("void", "free", memory)
        fn.ret(status.get())


def generate(precision: str, module: Module) -> None:
    generator = _Generator(module, {"f": "float", "d": "double"}[precision])
    for part in (
        generator.gather,
        generator.passes,
        generator.mirror_tile,
        generator.twist,
        generator.scatter,
    ):
        part()
    generator.transform(f"jitmlir_transform_{precision}")
    generator.mirror(f"jitmlir_mirror_{precision}")
