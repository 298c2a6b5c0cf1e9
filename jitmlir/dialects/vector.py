"""Explicit vectors. In memory, lanes start `skip` elements past the index, and are `stride` apart."""

from __future__ import annotations

from jitmlir.dialects.memref import INDEXED, indexes_last_operand
from jitmlir.ir.core import Op
from jitmlir.ir.kinds import (
    BUFFER,
    CONDITION,
    CONDITIONS,
    EXTENT,
    INT,
    LANES,
    SCALAR,
    TRUTH,
    beyond_the_interpreter,
    declare,
    list_of,
)
from jitmlir.ir.memory import CACHE, accumulates, reads, whole, writes

_too_late = beyond_the_interpreter("it has vectors, which are not of the tensor or the linalg stage")

#: Only the first `count` lanes are touched.
_SPAN = INDEXED | {"count": EXTENT, "stride": EXTENT, "skip": INT}

_READS = reads(lambda op: [whole(op.operands[-1])])
_WRITES = writes(lambda op: [whole(op.operands[-1])])

# With `prefetch`, the memory that many bytes further on is asked for too.
declare(
    "vector.load",
    [BUFFER],
    [LANES],
    effects=[_READS],
    attributes=_SPAN | {"prefetch": ~INT},
    check=indexes_last_operand,
)(_too_late)

# A `streaming` store goes past the cache.
declare(
    "vector.store",
    [LANES, BUFFER],
    effects=[_WRITES],
    attributes=_SPAN | {"streaming": ~TRUTH},
    check=indexes_last_operand,
)(_too_late)

# Stores the lanes of the first operand in which the second holds, and touches no others.
declare(
    "vector.store_where",
    [LANES, CONDITIONS, BUFFER],
    effects=[_WRITES],
    attributes=INDEXED | {"stride": EXTENT},
    check=indexes_last_operand,
)(_too_late)

# Asks for `count` elements from the index on to be brought into cache.
declare("vector.prefetch", [BUFFER], effects=[accumulates(CACHE)], attributes=INDEXED | {"count": INT})(
    _too_late
)

declare(
    "vector.broadcast",
    [SCALAR],
    [LANES],
    effects=(),
    check=lambda op: op.result.dtype == op.operands[0].dtype,
)(_too_late)

# Whether any lane of a condition holds.
declare("vector.any", [CONDITIONS], [CONDITION], effects=())(_too_late)

# 0, 1, 2, ...
declare("vector.step", [], [LANES], effects=())(_too_late)


def _picks_lanes(op: Op) -> bool:
    picks, lanes = op.attrs["picks"], sum(value.type.lanes for value in op.operands)
    return len(picks) == op.result.type.lanes and all(0 <= pick < lanes for pick in picks)


# Lanes `picks` of the operands laid end to end. A single pick gives a scalar.
declare(
    "vector.shuffle",
    [LANES, ~LANES],
    [LANES],
    effects=(),
    attributes={"picks": list_of(INT)},
    check=_picks_lanes,
)(_too_late)
