"""Merges loop nests into convex groups, moving whatever lies between them out of the way."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from jitmlir.ir.core import Op, Value
from jitmlir.ir.memory import Effects, Memory, effects

Group = TypeVar("Group")

#: How many earlier groups a nest may try to join, and how many pairs of places it may compare in trying, or
#: in trying again once it has grown. These keep compile time linear.
_LOOKBACK, _MOST_PAIRS, _MOST_PAIRS_AGAIN = 16, 40_000, 4000


class Step(Generic[Group]):
    """A group, or an op that belongs to none, with what orders it among the others."""

    def __init__(self, ops: list[Op], group: Group | None) -> None:
        self.ops, self.group = ops, group
        self.is_merged = False
        self.uses: set[Value] = set()
        self.effects = Effects([], [], False)
        for op in ops:
            self._include(set(op.captures()), effects(op))

    @property
    def places(self) -> int:
        return len(self.effects.reads) + len(self.effects.writes)

    def _include(self, uses: set[Value], more: Effects) -> None:
        self.uses |= uses
        if not (more.reads or more.writes or more.leaves):
            return
        reads, writes, leaves = self.effects
        self.effects = Effects([*{*reads, *more.reads}], [*{*writes, *more.writes}], leaves or more.leaves)

    def include(self, other: Step[Group]) -> None:
        self.ops, self.is_merged = self.ops + other.ops, True
        self._include(other.uses, other.effects)

    def depends_on(self, earlier: Step[Group], memory: Memory) -> bool:
        takes_result = any(result in self.uses for op in earlier.ops for result in op.results)
        return takes_result or memory.conflict(earlier.effects, self.effects)


def group_nests(
    ops: list[Op], memory: Memory, start: Callable[[Op], Group], merge: Callable[[Group, Group], Group | None]
) -> list[Step[Group]]:
    """`start` makes a group of one nest. `merge` joins an earlier group and a later one, or declines."""
    pending = [Step([op], start(op) if op.name == "linalg.generic" else None) for op in reversed(ops)]
    done: list[Step[Group]] = []
    while pending:
        step = pending.pop()
        needed: list[Step[Group]] = []  # what lies between, latest first: those that the step waits for
        others: list[Step[Group]] = []
        all_needed, tries, compared = Step[Group]([], None), 0, 0
        for earlier in reversed(done):
            if step.group is None or earlier.effects.leaves or tries == _LOOKBACK:
                break
            compared += max(earlier.places, 1) * (step.places + all_needed.places)
            if compared > (_MOST_PAIRS_AGAIN if step.is_merged else _MOST_PAIRS):
                break
            is_awaited = all_needed.depends_on(earlier, memory)
            if earlier.group is not None:
                tries += 1
                if not is_awaited and (merged := merge(earlier.group, step.group)) is not None:
                    done[-len(needed) - len(others) - 1 :] = needed[::-1]
                    earlier.include(step)
                    earlier.group, step.ops = merged, []
                    pending += [*others, earlier]
                    break
            if is_awaited or step.depends_on(earlier, memory):
                needed.append(earlier)
                all_needed.include(earlier)
            else:
                others.append(earlier)
        done += [step] if step.ops else []
    return done
