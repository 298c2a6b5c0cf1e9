"""The containers and iterators that the traced code makes. They exist at trace time only."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from jitmlir.support.reasons import Code, NeedsConstant, Unsupported
from jitmlir.tracing.values import Lazy

if TYPE_CHECKING:
    from jitmlir.tracing.joins import Join

T = TypeVar("T")


class Heap:
    def __init__(self, joins: list[Join]) -> None:
        self._joins = joins  # those that are open
        self._made: dict[int, tuple[int, object]] = {}  # by id: its number, and the thing, to keep that id
        self.reversals: list[Lazy] = []  # each starts from where its sequence ended when it was made

    def __len__(self) -> int:
        return len(self._made)

    def add(self, thing: T) -> T:
        self._made[id(thing)] = (len(self), thing)
        return thing

    def number(self, thing: object) -> int:
        """How many were made before it, or -1 if it was not made here."""
        return self._made.get(id(thing), (-1,))[0]

    def will_mutate(self, container: object) -> None:
        """Refuse a change that not every path would see."""
        if self.number(container) < 0:
            raise Unsupported(Code.MUTATION.of(f"{type(container).__name__} from outside the function"))
        if any(one.arguments[0] is container and not one.consumed for one in self.reversals):
            raise Unsupported(Code.MUTATION.of("list between reversing it and looping over that"))
        if any(self.number(container) < join.barrier for join in self._joins):
            raise NeedsConstant(Code.MUTATION.of(f"{type(container).__name__} in a run-time loop or branch"))
