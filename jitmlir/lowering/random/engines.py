"""Each kind of bit generator, stepped in place. `tracing/random/generators.py` checks these layouts."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from jitmlir.dialects.random import HIGH_HALF_IS_FIRST, MULTIPLIERS
from jitmlir.ir.llvm import Function, Module, Val, Variable


def shifted(word: Val, count: Val | int) -> Val:
    return word.binary("lshr", count)


def _fraction(bits: Val, count: int, type_: str = "double") -> Val:
    return bits.cast("sitofp", type_) * 2.0**-count


def _in_memory_order(x: Val) -> Val:
    """Or back out of it."""
    return x << 64 | shifted(x, 64) if HIGH_HALF_IS_FIRST and x.type == "i128" else x


class _Held(NamedTuple):
    address: Val
    variable: Variable


class Stream:
    """A generator of any kind, through the functions of NumPy's `bitgen_t`."""

    can_rewind = False

    def __init__(self, bitgen: Val, tag: str) -> None:
        """`tag` follows each load and store of the state."""
        self.fn, self.bitgen, self.tag = bitgen.fn, bitgen, tag
        self._held: list[_Held] = []

    def load(self, address: Val, type_: str) -> Val:
        return _in_memory_order(address.load(type_, self.tag))

    def _hold(self, address: Val, type_: str) -> Variable:
        """Keep a part of the state in a register, until `flush`."""
        self._held.append(_Held(address, self.fn.variable(self.load(address, type_))))
        return self._held[-1].variable

    def flush(self) -> None:
        for address, variable in self._held:
            address.store(_in_memory_order(variable.get()), self.tag)

    def mark(self) -> Callable[[], None]:
        """A function that takes back the 64-bit words drawn from now on, if it `can_rewind`."""
        before = [(variable, variable.get()) for _, variable in self._held]

        def rewind() -> None:
            for variable, value in before:
                variable.set(value)

        return rewind

    def library(self, law: str, returns: str, *arguments: Val) -> Val:
        """Call NumPy's own code."""
        self.flush()
        result = self.fn.call(returns, f"random_{law}", self.bitgen, *arguments)
        for address, variable in self._held:
            variable.set(self.load(address, variable.type))
        return result

    def _next(self, position: int, returns: str) -> Val:
        state, function = (self.bitgen.offset(n, "ptr").load("ptr") for n in (0, position))
        return self.fn.call(returns, function, state)

    def word64(self) -> Val:
        return self._next(1, "i64")

    def word32(self) -> Val:
        return self._next(2, "i32")

    def double(self) -> Val:
        return self._next(3, "double")

    def fill_with_doubles(self, out: Val, count: Val) -> None:
        with self.fn.count(count) as n:
            out.offset(n, "double").store(self.double())

    def single(self) -> Val:
        return _fraction(shifted(self.word32(), 8), 24, "float")


class _Wide(Stream):
    """One that makes 64 bits at a time, and keeps the upper half for the next draw of 32."""

    can_rewind = True

    def _hold_spare(self, address: Val) -> None:
        self._has_spare, self._spare = (self._hold(address.offset(n, "i32"), "i32") for n in range(2))

    def double(self) -> Val:
        return _fraction(shifted(self.word64(), 11), 53)

    def word32(self) -> Val:
        lacks, result = self._has_spare.get().eq(0), self.fn.variable(self._spare.get())
        self._has_spare.set(lacks.cast("zext", "i32"))
        with self.fn.when(lacks):
            word = self.word64()
            self._spare.set(shifted(word, 32).cast("trunc", "i32"))
            result.set(word.cast("trunc", "i32"))
        return result.get()


def halves(state: Val) -> tuple[Val, Val]:
    return state.cast("trunc", "i64"), shifted(state, 64).cast("trunc", "i64")


def permuted(engine: str, low: Val, high: Val) -> Val:
    """The word that a state of one of the PCG family gives."""
    if engine == "PCG64":
        return (folded := low ^ high).intrinsic("fshr", folded, shifted(high, 58))
    high = (high ^ shifted(high, 32)) * MULTIPLIERS[engine]
    return (high ^ shifted(high, 48)) * (low | 1)


class Pcg(_Wide):
    def __init__(self, bitgen: Val, tag: str, engine: str) -> None:
        super().__init__(bitgen, tag)
        outer = self.load(bitgen, "ptr")
        inner, self._engine = self.load(outer, "ptr"), engine
        self._hold_spare(outer.offset(8))
        self.state, self._increment = self._hold(inner, "i128"), self.load(inner.offset(16), "i128")

    def after(self, state: Val) -> Val:
        return state * MULTIPLIERS[self._engine] + self._increment

    def upcoming(self) -> Val:
        """The state that the next word is made from."""
        return self.after(self.state.get()) if self._engine == "PCG64" else self.state.get()

    def word64(self) -> Val:
        source = self.upcoming()
        self.state.set(source if self._engine == "PCG64" else self.after(source))
        return permuted(self._engine, *halves(source))


class _Sfc(_Wide):
    def __init__(self, bitgen: Val, tag: str) -> None:
        super().__init__(bitgen, tag)
        state = self.load(bitgen, "ptr")
        self._words = [self._hold(state.offset(n, "i64"), "i64") for n in range(4)]
        self._hold_spare(state.offset(32))

    def word64(self) -> Val:
        a, b, c, counter = (word.get() for word in self._words)
        result = a + b + counter
        following = b ^ shifted(b, 11), c * 9, c.intrinsic("fshl", c, 24) + result, counter + 1
        for word, value in zip(self._words, following, strict=True):
            word.set(value)
        return result


_KEY_WORDS, _TAP = 624, 397


class _Twister(Stream):
    """Matsumoto and Nishimura's, 1998."""

    def __init__(self, bitgen: Val, tag: str, key: Val, position: Val) -> None:
        super().__init__(bitgen, tag)
        self._key, self._position = key, self._hold(position, "i32")

    def word32(self) -> Val:
        with self.fn.when(self._position.get().compare("uge", _KEY_WORDS), unlikely=True):
            self.fn.call("void", _twist(self.fn.module), self._key)
            self._position.set(0)
        position = self._position.get()
        self._position.set(position + 1)
        return self._tempered(position, "i32")

    def _tempered(self, position: Val, type_: str) -> Val:
        word = self.load(self._key.offset(position.cast("zext", "i64"), "i32"), type_)
        word ^= shifted(word, 11)
        word ^= (word << 7) & 0x9D2C5680
        word ^= (word << 15) & 0xEFC60000
        return word ^ shifted(word, 18)

    def word64(self) -> Val:
        return self.word32().cast("zext", "i64") << 32 | self.word32().cast("zext", "i64")

    def double(self) -> Val:
        high, low = (shifted(self.word32(), count).cast("zext", "i64") for count in (5, 6))
        return _fraction(high << 26 | low, 53)

    def fill_with_doubles(self, out: Val, count: Val) -> None:
        """Eight at a time, as far as the key goes."""
        fn, filled = self.fn, self.fn.variable(self.fn.index(0))
        with fn.forever() as done:
            position, place, rest = (
                self._position.get(),
                out.offset(filled.get(), "double"),
                count - filled.get(),
            )
            fn.jump_if(rest.eq(0), done)
            is_whole = (rest >= 8) & position.compare("ule", _KEY_WORDS - 16)
            filled.set(filled.get() + is_whole.select(fn.index(8), 1))
            with fn.when(is_whole):
                words = self._tempered(position, "<16 x i32>")
                high, low = (shifted(words.shuffle(range(n, 16, 2)), 5 + n) for n in range(2))
                place.store(_fraction(high, 27) + _fraction(low, 53), ", align 8")
                self._position.set(position + 16)
            with fn.when(~is_whole):
                place.store(self.double())


def _twist(module: Module) -> str:
    """The function that makes the next key. Its taps are far enough apart for vectors."""
    name = "random.twist"
    if name not in module:
        fn = module.function(name, "void", ["ptr"], attributes="noinline")
        turn = _KEY_WORDS - _TAP
        for start, stop in ((0, turn), (turn, _KEY_WORDS - 1), (_KEY_WORDS - 1, _KEY_WORDS)):
            middle = stop - (stop - start) % 8
            _twist_stretch(fn, start, middle, 8)
            _twist_stretch(fn, middle, stop, 1)
        fn.ret()
    return name


def _twist_stretch(fn: Function, start: int, stop: int, lanes: int) -> None:
    if start == stop:
        return
    type_ = "i32" if lanes == 1 else f"<{lanes} x i32>"
    with fn.count((stop - start) // lanes) as step:
        key = fn.args[0].offset(step * lanes, "i32")
        own, following, tap = (
            key.offset((start + ahead) % _KEY_WORDS, "i32").load(type_, ", align 4") for ahead in (0, 1, _TAP)
        )
        mixed = own & 2**31 | following & 2**31 - 1
        key.offset(start, "i32").store(tap ^ shifted(mixed, 1) ^ -(mixed & 1) & 0x9908B0DF, ", align 4")


def open_stream(engine: str, bitgen: Val, tag: str) -> Stream:
    if engine in MULTIPLIERS:
        return Pcg(bitgen, tag, engine)
    if engine == "Random":
        return _Twister(bitgen, tag, bitgen.offset(4), bitgen)
    if engine == "MT19937":
        key = bitgen.load("ptr", tag)
        return _Twister(bitgen, tag, key, key.offset(_KEY_WORDS, "i32"))
    return (_Sfc if engine == "SFC64" else Stream)(bitgen, tag)
