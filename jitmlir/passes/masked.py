"""Stores through a mask, which must leave the other elements alone: another thread may be writing to them.

`a[m] = v` is a write of `where(m, v, a)`, marked `masked`. So long as the passes keep that `where` in the
nest that stores it, `vectorise` can store just the elements that it picks.
"""

from __future__ import annotations

from jitmlir.dialects.linalg import Generic, Output
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory


def choice(value: Value) -> Op | None:
    """The `where` of a masked store that gives this value, if one does."""
    op = value.producer("np.where")
    return op if op and "masked" in op.attrs else None


def is_shared(value: Value, buffer: Value, memory: Memory) -> bool:
    """Whether storing the value is a masked store to memory that is not provably private."""
    return choice(value) is not None and memory.is_visible(buffer)


def masks_of(nest: Generic, output: Output) -> list[Value]:
    """Where none of these holds, the output is given what it had. Empty if that is not known."""
    masks, value = [], output.value
    while op := choice(value):
        masks.append(op.operands[0])
        value = op.operands[2]
    return masks if nest.inputs.get(output.access) is value else []


def write_back(nest: Generic, copy: Generic, mask: Access) -> None:
    """Have the copy that follows a nest store only what the nest picked, which it notes in `mask`."""
    (target, value, _), picking = copy.outputs[0], choice(nest.outputs[0].value)
    assert picking is not None
    nest.outputs.append(Output(mask, picking.operands[0]))
    operands = (copy.input(mask), value, copy.input(target))
    copy.outputs = [
        Output(target, Builder(copy.body, copy.location).elementwise("np.where", operands, masked=True))
    ]
