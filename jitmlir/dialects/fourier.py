"""What a `native.call` to one of our own Fourier kernels may ask for.

Its operands are a scale, the source and the target. Its one size is how many reals each row of the source
has, and zeros stand for the rest. Its steps are those of the source and then of the target: from one complex
number to the next, and from a real part to its imaginary one. It fails if a row is not finite.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

#: The same on every CPU, so that a plan is too.
VECTOR_BYTES = 32

RADICES = (2, 3, 4, 5, 7)


class Plan(NamedTuple):
    """Its `stage` is one of these:

    - "complex": a whole transform, or the second stage of one that is split in two.
    - "first": the first stage, which has this many `rows`, and ends with the twiddles between the two.
    - "real": a whole transform of twice as many reals, which are taken in pairs.
    - "mirror": only the step between the spectrum of those pairs and that of the reals.
    """

    stage: str
    precision: str  # the character of a real dtype
    length: int
    is_inverse: bool
    rows: int = 0

    @property
    def kernel(self) -> str:
        return f"jitmlir_{'mirror' if self.stage == 'mirror' else 'transform'}_{self.precision}"

    @property
    def symbol(self) -> str:
        return f"plan_{self.stage}_{self.precision}_{self.length}_{self.is_inverse:d}_{self.rows}"

    @classmethod
    def named(cls, symbol: str) -> Plan:
        _, stage, precision, length, is_inverse, rows = symbol.split("_")
        return cls(stage, precision, int(length), is_inverse == "1", int(rows))


def smooth_length(least: int) -> int:
    """The first even one from here on that the kernels take."""
    return next(n for n in itertools.count(max(least + least % 2, 4), 2) if radices(n))


def radices(length: int) -> tuple[int, ...] | None:
    """Those of the passes, in order, or None if the length has a larger prime factor."""
    found: tuple[int, ...] = ()
    for radix in (4, 2, 3, 5, 7):
        while length % radix == 0:
            found, length = (radix, *found), length // radix
    return found if length == 1 else None
