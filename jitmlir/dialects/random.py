"""Draws from the user's own generator, whose state is changed where it lies.

The first operand is a `Generator`, a `RandomState` or a `random.Random`. Its `engine` is the kind of its bit
generator, and `at` and `lock_at` are the offsets of that and of the lock. A `law` names a distribution:
one in `lowering/random/`, or else NumPy's C function, less the prefix "random_".
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator

from jitmlir.ir.core import Op
from jitmlir.ir.kinds import (
    ANYTHING,
    BUFFER,
    EXTENT,
    INT,
    INTEGER,
    INTEGERS,
    NUMBERS,
    PY_OBJECT,
    SCALAR,
    TEXT,
    beyond_the_interpreter,
    declare,
    one_of,
)
from jitmlir.ir.memory import GENERATORS, INTERPRETER, reads, whole, writes

#: The engines that can jump ahead, with the multipliers of their 128-bit congruences (O'Neill, 2014).
MULTIPLIERS = {"PCG64": 0x2360ED051FC65DA44385DF649FCCF645, "PCG64DXSM": 0xDA942042E4DD58B5}

#: Microsoft's C has no 128-bit integer, and NumPy's stand-in has its halves the other way round.
HIGH_HALF_IS_FIRST = sys.platform == "win32"

#: "capsule" is any other of NumPy's kind, and "Random" is the standard library's.
ENGINES = (*MULTIPLIERS, "MT19937", "SFC64", "capsule", "Random")

#: A jump is made a byte of its length at a time, each from a table of its own.
JUMP_TABLES = 6

_BEYOND = beyond_the_interpreter("it draws random numbers")
_SOURCE = {"engine": one_of(*ENGINES), "at": INT, "lock_at": ~INT}
_DRAWS = writes(lambda op: [GENERATORS, INTERPRETER])


def jumps(power: int, total: int = 1) -> Iterator[tuple[int, int]]:
    """No jump, then the given one, then that twice, and so on.

    A jump of k steps is `a**k` and `1 + a + ... + a**(k-1)`, for the multiplier `a`. If the next step
    would add `d` to the state, the jump adds the second times `d`, and multiplies `d` by the first.
    """

    def further(jump: tuple[int, int], _: None) -> tuple[int, int]:
        return jump[0] * power % 2**128, (jump[1] + jump[0] * total) % 2**128

    return itertools.accumulate(itertools.repeat(None), further, initial=(1, 0))


def relies_on_the_gil(op: Op) -> bool:
    return "engine" in op.attrs and op.attrs["engine"] == "Random"


# The other operands are the law's parameters.
declare("random.draw", [PY_OBJECT, ~SCALAR], [SCALAR], effects=[_DRAWS], attributes=_SOURCE | {"law": TEXT})(
    _BEYOND
)

# Draws `count` numbers into a dense buffer. Each parameter is a scalar, or a dense buffer that is as long.
declare(
    "random.fill",
    [PY_OBJECT, BUFFER, ~ANYTHING],
    effects=[
        _DRAWS,
        writes(lambda op: [whole(op.operands[1])]),
        reads(lambda op: [whole(x) for x in op.operands[2:] if x.type.kind == "memref"]),
    ],
    attributes=_SOURCE | {"law": TEXT, "count": EXTENT},
    cycles=lambda op, volume: 20 * volume([op.attrs["count"]]),
)(_BEYOND)

# Takes the generator past `count` words. Gives the halves of the first word's state, and of its `d`.
declare("random.skip", [PY_OBJECT], [INTEGER] * 4, effects=[_DRAWS], attributes=_SOURCE | {"count": EXTENT})(
    _BEYOND
)

# Gives up the locks that draws have taken.
declare("random.unlock", effects=[writes(INTERPRETER)])(_BEYOND)

# The number in [0, 1) that is so far into what was skipped. It is pure, so it fuses and runs on threads.
declare(
    "random.uniform",
    [INTEGERS, *[INTEGERS] * 4],
    [NUMBERS],
    effects=(),
    attributes={"engine": one_of(*MULTIPLIERS)},
)(_BEYOND)
