"""The containers, objects and iterators that the traced code makes. They exist at trace time only."""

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
        self.sites: dict[int, set[object]] = {}  # by id: where each may have been made
        self.mutations = 0
        self.reversals: list[Lazy] = []  # each starts from where its sequence ended when it was made

    def __len__(self) -> int:
        return len(self._made)

    def add(self, thing: T) -> T:
        self._made[id(thing)] = (len(self), thing)
        return thing

    def number(self, thing: object) -> int:
        """How many were made before it, or -1 if it was not made here."""
        return self._made.get(id(thing), (-1,))[0]

    def unless_real(self, problem: Unsupported, *things: object) -> Unsupported:
        """The problem, with the remedy of making these for real."""
        return problem.unless_real(site for thing in things for site in self.sites.get(id(thing), ()))

    def is_behind_a_join(self, thing: object) -> bool:
        """Whether paths have parted since it was made."""
        return any(self.number(thing) < join.barrier for join in self._joins)

    def will_mutate(self, container: object) -> None:
        """Refuse a change that not every path would see."""
        if self.number(container) < 0:
            raise Unsupported(Code.MUTATION.of(f"{type(container).__name__} from outside the function"))
        if any(one.arguments[0] is container and not one.consumed for one in self.reversals):
            raise Unsupported(Code.MUTATION.of("list between reversing it and looping over that"))
        if self.is_behind_a_join(container):
            reason = Code.MUTATION.of(f"{type(container).__name__} in a run-time loop or branch")
            raise self.unless_real(NeedsConstant(reason), container)
        self.mutations += 1
