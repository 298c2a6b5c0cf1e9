"""What passes tell each other of nests, loops and buffers.

A schedule is a typed view of some of an op's attributes, so it prints and parses with the op.
"""

from __future__ import annotations

import functools
from typing import Any, Generic, Self, TypeVar

from jitmlir.ir.core import Value
from jitmlir.ir.kinds import INT, TRUTH, Constraint, one_of

T = TypeVar("T")


class Field(Generic[T]):
    """One attribute. It is absent while it has its default."""

    def __init__(self, constraint: Constraint, default: T, key: str = "") -> None:
        self.constraint, self.default, self.key = constraint, default, key

    def __set_name__(self, owner: type, name: str) -> None:
        self.key = self.key or name

    def __get__(self, schedule: Schedule, owner: type) -> T:
        value: T = schedule.attrs.get(self.key, self.default)
        return value

    def __set__(self, schedule: Schedule, value: T) -> None:
        schedule.attrs[self.key] = value
        if value == self.default:
            del schedule.attrs[self.key]


class Schedule:
    __slots__ = ("attrs",)

    def __init__(self, attrs: dict[str, Any]) -> None:
        self.attrs = attrs

    @classmethod
    @functools.cache
    def attributes(cls) -> dict[str, Constraint]:
        """For the entry of an op that has this schedule."""
        return {field.key: ~field.constraint for field in vars(cls).values() if isinstance(field, Field)}

    def copy(self) -> Self:
        """One that belongs to no op."""
        return type(self)({key: self.attrs[key] for key in self.attributes() if key in self.attrs})


class NestSchedule(Schedule):
    __slots__ = ()
    #: The dimension to run in vectors.
    vector = Field[int | None](
        Constraint("a dimension or none", lambda dim: dim is None or type(dim) is int), None
    )
    #: It is a contraction over packed panels, whose loop order and vector dimension are final.
    in_panels = Field(TRUTH, False, key="scheduled")


class LoopSchedule(Schedule):
    __slots__ = ()
    of_user = Field(TRUTH, False)  # it was written as a loop, so LLVM may still improve it
    threaded = Field(TRUTH, False)
    in_cache = Field(TRUTH, False)  # each iteration's data stays there, so no store should go past it


class CallSchedule(Schedule):
    __slots__ = ()
    threaded = Field(TRUTH, False)
    share = Field(INT, 1)  # the fewest granules that are worth handing to a thread


class BufferSchedule(Schedule):
    __slots__ = ()
    free_layout = Field(TRUTH, False)  # the nest that writes it may choose its strides
    written_back = Field(TRUTH, False)  # it keeps an update apart from that update's inputs
    zeroed = Field(TRUTH, False)  # by the operating system
    #: Where it lives. `passes/loops/buffers.py` describes the places.
    place = Field[str | None](one_of("stack", "arena", "array", "heap"), None)
    bytes, offset, copies = Field(INT, 0), Field(INT, 0), Field(INT, 1)
    exact = Field(TRUTH, False)  # on the heap: its ndarray has its very shape
    reruns = Field(TRUTH, False)  # on the heap: if there is no room, the plain function runs
    per_call = Field(TRUTH, False)  # on the heap: each call of its routine has its own
    spares = Field(INT, 0)  # of a Python object: how many earlier ones from its op may still be live

    @classmethod
    def of(cls, buffer: Value) -> BufferSchedule:
        """That of the op which allocates it, or a blank one."""
        alloc = buffer.producer("memref.alloc")
        return cls(alloc.attrs if alloc else {})
