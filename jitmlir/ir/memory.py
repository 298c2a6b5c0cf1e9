"""What ops do to memory, and the one test of whether two accesses may overlap."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Container, Iterable
from typing import NamedTuple, TypeAlias

from jitmlir.ir import affine, maps, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.core import KINDS, Op, Value
from jitmlir.ir.kinds import Effect
from jitmlir.ir.maps import Access


class Place(NamedTuple):
    """The elements that an access reaches as its dimensions run over a shape."""

    access: Access
    shape: Index


class Effects(NamedTuple):
    reads: list[Place]
    writes: list[Place]
    leaves: bool  # control may not reach the next op


class Resource(Value):
    """State other than a buffer. To the overlap test it is a buffer with no axes, apart from all others."""

    __slots__ = ("is_visible", "name")

    def __init__(self, name: str, is_visible: bool) -> None:
        """If it `is_visible`, the caller could tell that a function which had written to it started again."""
        super().__init__(types.memref(types.BOOL, (), ()))
        self.name, self.is_visible = name, is_visible


FLAGS = Resource("the floating-point flags", is_visible=False)
CACHE = Resource("the processor's cache", is_visible=False)
INTERPRETER = Resource("the calling thread's Python state", is_visible=False)
HEAP = Resource("every Python object, arrays included", is_visible=False)
VARIABLES = Resource("the shared variables", is_visible=True)
OBJECTS = Resource("what Python's containers and objects hold", is_visible=True)
GENERATORS = Resource("the state of every random generator", is_visible=True)
KEPT = Resource("the set of buffers that Python may keep", is_visible=False)
#: The one resource that overlaps buffers.
ARRAYS = Resource("every array that Python can reach", is_visible=True)

#: Besides those of the `py` dialect, the ops by which buffers go to Python or a routine, or come from there.
_DEALINGS = ("func.safepoint", "func.call", "func.return", "func.receive")

Target: TypeAlias = "Resource | Callable[[Op], Iterable[Place | Resource]]"


def whole(base: Value) -> Place:
    return Place(Access(base, maps.identity(base.shape)), base.shape)


def _places(target: Target) -> Callable[[Op], list[Place]]:
    if isinstance(target, Resource):
        return lambda op: [whole(target)]
    return lambda op: [whole(one) if isinstance(one, Resource) else one for one in target(op)]


def reads(target: Target) -> Effect:
    return Effect("read", _places(target))


def writes(target: Target) -> Effect:
    return Effect("write", _places(target))


def accumulates(target: Target) -> Effect:
    return Effect("accumulate", _places(target))


LEAVES = Effect("leave")

#: A buffer that is passed on counts as read.
PASSES_ON_BUFFERS = reads(lambda op: [whole(value) for value in op.operands if value.type.kind == "memref"])


def effects(root: Op) -> Effects:
    """Of an op and all that it holds."""
    return effects_of(root.walk()) if root.regions or root.kind.effects else Effects([], [], False)


def effects_of(ops: Iterable[Op]) -> Effects:
    """Of these ops themselves. What they accumulate orders nothing, so it is left out."""
    read: list[Place] = []
    written: list[Place] = []
    leaves, inside = False, set()
    for op in ops:
        if op.regions:
            inside.add(op)
        for how, places in KINDS[op.name].effects:
            if how == "read":
                read += places(op)
            elif how == "write":
                written += places(op)
            leaves |= how == "leave"
        leaves |= op.name == "scf.yield" and op.attrs.get("to") not in inside
    return Effects(read, written, leaves)


def affects(op: Op, resource: Resource, how: Container[str] = ("write",)) -> bool:
    """Whether the op itself, leaving aside what it holds, has such an effect on it."""
    found = (effect.places(op) for effect in op.kind.effects if effect.how in how)
    return any(place.access.base is resource for places in found for place in places)


def is_flag_fence(op: Op) -> bool:
    """No arithmetic that can raise a flag may move past one."""
    return LEAVES in op.kind.effects and affects(op, FLAGS)


def underlying(base: Value) -> Value:
    while base.op is not None and base.op.name == "memref.reinterpret":
        base = base.op.operands[0]
    return base


class Memory:
    """Which buffers of a function may be the same memory.

    A buffer is an argument, an allocation, an ndarray that was found at run time, or a choice between others
    that control flow makes. One that was found may be any that Python can reach.
    """

    def __init__(self, function: Op) -> None:
        args = function.body.args
        self._arguments = set(args)
        self._overlaps = {frozenset((args[i], args[j])) for i, j in function.attrs.get("overlaps", ())}
        self._edges: dict[Op, list[list[Value]]] = {}  # by target: the operands of each way in
        self._choices: dict[Value, tuple[Op, int]] = {}
        self._known: dict[tuple[Value, Value], bool] = {}
        self.found: set[Value] = set()
        dealings: list[Op] = []
        for op in function.walk():
            if op.name.startswith("py.") or op.name in _DEALINGS:
                dealings.append(op)
            elif op.name == "scf.yield":
                self._edges.setdefault(op.attrs["to"], []).append(op.operands)
            elif op.name.startswith("scf."):
                is_loop = op.name in ("scf.for", "scf.while")
                self._edges[op] = [op.operands] if is_loop else []
                for values in (op.results, op.body.args[op.name == "scf.for" :] if is_loop else []):
                    self._choices.update((value, (op, position)) for position, value in enumerate(values))
        self.found.update(
            op.result
            for op in dealings
            if op.name in ("py.buffer", "func.receive")
            and op.result.type.kind == "memref"
            and op.result.type != types.OBJECT
        )
        self._families: dict[Value, set[Value | None]] = {}
        self._reachable = self._arguments | self.found | {ARRAYS}
        if any(op.kind.dialect == "py" for op in dealings):
            kept = (
                x for op in dealings if affects(op, KEPT, ("accumulate",)) for x in op.kind.hands_over(op)
            )
            self._reachable.update(*(self.roots(x) for x in kept if x.type.kind == "memref"))

    def _options(self, choice: Value) -> list[Value]:
        op, position = self._choices[choice]
        return [underlying(edge[position]) for edge in self._edges[op]]

    def roots(self, base: Value) -> set[Value]:
        """The arguments and allocations that a buffer may lie in."""
        seen, pending = set(), [underlying(base)]
        while pending:
            value = pending.pop()
            if value not in seen:
                seen.add(value)
                pending += self._options(value) if value in self._choices else ()
        return {value for value in seen if value not in self._choices and not value.producer("memref.null")}

    def families(self, base: Value) -> set[Value | None]:
        """Buffers with no family in common never overlap. All that Python can reach have the family None."""
        if base not in self._families:
            self._families[base] = {None if root in self._reachable else root for root in self.roots(base)}
        return self._families[base]

    def is_visible(self, base: Value) -> bool:
        """Whether the caller may see a write to it, even if the function then raises."""
        return (
            base.is_visible
            if isinstance(base, Resource)
            else not self._reachable.isdisjoint(self.roots(base))
        )

    def is_seen(self, op: Op) -> bool:
        """Whether the caller may see that it has run, so that the function cannot just start again."""
        return any(self.is_visible(place.access.base) for place in effects(op).writes)

    def may_alias(self, left: Value, right: Value) -> bool:
        key = (underlying(left), underlying(right))
        if key not in self._known:
            self._known[key] = self._may_alias(*key, set())
        return self._known[key]

    def _may_alias(self, left: Value, right: Value, assumed_apart: set[tuple[Value, Value]]) -> bool:
        """By induction over iterations, so that buffers which swap places are still told apart."""
        if left is ARRAYS or right is ARRAYS:
            return None in self.families(left) & self.families(right)
        if left is right or isinstance(left, Resource) or isinstance(right, Resource):
            return left is right
        older, newer = sorted((left, right), key=lambda value: (value not in self._arguments, value.number))
        if newer in self.found:
            return self.is_visible(older)
        if newer not in self._choices:  # an allocation is apart from all that was there before it
            return frozenset((left, right)) in self._overlaps
        if (older, newer) in assumed_apart:
            return False
        assumed_apart.add((older, newer))
        together = older in self._choices and self._choices[older][0] is self._choices[newer][0]
        options = self._options(newer)
        others = self._options(older) if together else [older] * len(options)
        return any(self._may_alias(x, y, assumed_apart) for x, y in zip(others, options, strict=True))

    def overlap(self, left: Place, right: Place) -> bool:
        if left.access.base is not right.access.base:
            return self.may_alias(left.access.base, right.access.base)
        pairs = zip(left.access.index, right.access.index, strict=True)
        return not any(_apart(x, left.shape, y, right.shape) for x, y in pairs)

    def any_overlap(self, places: Collection[Place], others: Collection[Place]) -> bool:
        return any(self.overlap(place, other) for place in places for other in others)

    def conflict(self, first: Effects, second: Effects) -> bool:
        """Whether two ops must stay in their order."""
        if first.leaves or second.leaves:
            return True
        return self.any_overlap(first.writes, second.reads + second.writes) or self.any_overlap(
            second.writes, first.reads
        )


def _apart(x: Extent, x_shape: Index, y: Extent, y_shape: Index) -> bool:
    """Whether two indices into one axis are never equal."""
    (x_low, x_high), (y_low, y_high) = maps.span(x, x_shape), maps.span(y, y_shape)
    if affine.never_negative(y_low - x_high - 1) or affine.never_negative(x_low - y_high - 1):
        return True
    step, gap = math.gcd(*(factor for expr in (x, y) for _, factor in maps.dim_terms(expr))), x_low - y_low
    return step > 1 and isinstance(gap, int) and gap % step != 0


def within(part: Place, whole: Place) -> Index | None:
    """The map from the dimensions of `part` to those of `whole`, if `whole` contains it."""
    if part == whole:
        return maps.identity(whole.shape)
    if part.access.base is not whole.access.base:
        return None
    index: list[Extent] = [0] * len(whole.shape)
    seen: set[int] = set()
    for inner, outer, size in zip(
        part.access.index, whole.access.index, whole.access.base.shape, strict=True
    ):
        terms = maps.dim_terms(outer)
        if not terms and inner == outer:
            continue
        if len(terms) != 1 or terms[0][0] in seen:  # twice would be a diagonal
            return None
        seen.add(terms[0][0])
        ((dim, step),) = terms
        position = affine.exact_quotient(inner - outer + maps.D[dim] * step, step)
        if position is None:
            return None
        low, high = maps.span(position, part.shape)
        spans_the_axis = whole.shape[dim] == size
        if not (
            spans_the_axis
            or (affine.never_negative(low) and affine.never_negative(whole.shape[dim] - 1 - high))
        ):
            return None
        index[dim] = position
    return tuple(index)
