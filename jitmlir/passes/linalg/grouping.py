"""Merges loop nests into convex groups, moving whatever lies between them out of the way."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from jitmlir.ir.core import Op, Value
from jitmlir.ir.memory import Memory, Place, effects

Group = TypeVar("Group")

#: How many earlier groups a nest may try to join, and how many pairs of places it may compare in trying, or
#: in trying again once it has grown. These keep compile time linear.
_LOOKBACK, _MOST_PAIRS, _MOST_PAIRS_AGAIN = 16, 40_000, 4000


class Step(Generic[Group]):
    """A group, or an op that belongs to none, with what orders it among the others."""

    def __init__(self, ops: list[Op], group: Group | None, memory: Memory) -> None:
        self.ops, self.group, self._memory = list(ops), group, memory
        self.is_merged = self.leaves = False
        self.uses: set[Value] = set()
        self.results = {result for op in ops for result in op.results}
        self._reads: set[Place] = set()
        self._writes: set[Place] = set()
        # By family, so that places which cannot overlap are never compared.
        self._read: dict[Value | None, set[Place]] = {}
        self._written: dict[Value | None, set[Place]] = {}
        for op in ops:
            self._include(op.captures(), *effects(op))

    @property
    def places(self) -> int:
        return len(self._reads) + len(self._writes)

    def _include(
        self, uses: Iterable[Value], reads: Iterable[Place], writes: Iterable[Place], leaves: bool
    ) -> None:
        self.uses.update(uses)
        self.leaves |= leaves
        for more, known, by_family in (
            (reads, self._reads, self._read),
            (writes, self._writes, self._written),
        ):
            for place in set(more) - known:
                known.add(place)
                for family in self._memory.families(place.access.base):
                    by_family.setdefault(family, set()).add(place)

    def include(self, other: Step[Group]) -> None:
        self.ops, self.is_merged = self.ops + other.ops, True
        self.results |= other.results
        self._include(other.uses, other._reads, other._writes, other.leaves)

    def depends_on(self, earlier: Step[Group]) -> bool:
        if earlier.leaves or self.leaves or not self.uses.isdisjoint(earlier.results):
            return True
        pairs = (
            (earlier._written, self._read),
            (earlier._written, self._written),
            (earlier._read, self._written),
        )
        return any(
            self._memory.any_overlap(theirs[family], ours[family])
            for theirs, ours in pairs
            for family in theirs.keys() & ours.keys()
        )


def group_nests(
    ops: list[Op], memory: Memory, start: Callable[[Op], Group], merge: Callable[[Group, Group], Group | None]
) -> list[Step[Group]]:
    """`start` makes a group of one nest. `merge` joins an earlier group and a later one, or declines."""
    pending = [Step([op], start(op) if op.name == "linalg.generic" else None, memory) for op in reversed(ops)]
    done: list[Step[Group]] = []
    while pending:
        step = pending.pop()
        needed: list[Step[Group]] = []  # what lies between, latest first: those that the step waits for
        others: list[Step[Group]] = []
        all_needed, tries, compared = Step[Group]([], None, memory), 0, 0
        for earlier in reversed(done):
            if step.group is None or earlier.leaves or tries == _LOOKBACK:
                break
            compared += max(earlier.places, 1) * (step.places + all_needed.places)
            if compared > (_MOST_PAIRS_AGAIN if step.is_merged else _MOST_PAIRS):
                break
            is_awaited = all_needed.depends_on(earlier)
            if earlier.group is not None:
                tries += 1
                if not is_awaited and (merged := merge(earlier.group, step.group)) is not None:
                    done[-len(needed) - len(others) - 1 :] = needed[::-1]
                    earlier.include(step)
                    earlier.group, step.ops = merged, []
                    pending += [*others, earlier]
                    break
            if is_awaited or step.depends_on(earlier):
                needed.append(earlier)
                all_needed.include(earlier)
            else:
                others.append(earlier)
        done += [step] if step.ops else []
    return done
