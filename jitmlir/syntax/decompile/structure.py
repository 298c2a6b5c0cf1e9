"""Finds the compound statements in a graph whose expressions have been folded."""

from __future__ import annotations

import ast
import heapq
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from jitmlir.syntax.decompile.folding import condition
from jitmlir.syntax.decompile.instructions import (
    ITERATOR_SLOTS,
    MANAGER_SLOTS,
    Instruction,
    Unrecoverable,
    in_order,
)
from jitmlir.syntax.decompile.stack import Marker, Nested, Slot, Stack
from jitmlir.syntax.decompile.syntax import is_none, negated, placed, spanning

_LEAVING = ast.Return | ast.Raise | ast.Break | ast.Continue

# Code that no statement can share is repeated, which could go on exponentially.
_MOST_REPEATS = 4


class _Context(NamedTuple):
    end: Instruction | None  # where the block falls through to
    head: Instruction | None = None  # where `continue` goes
    after: Instruction | None = None  # where `break` goes
    held: tuple[Marker, ...] = ()  # on the stack, for the statements round the block

    @property
    def bounds(self) -> set[Instruction | None]:
        return {self.end, self.head, self.after}


def statements(entry: Instruction, nested: Nested) -> list[ast.stmt]:
    structure = _Structure(entry, nested)
    implicit_return = next((node for node in structure.nodes if node.returns_none), None)
    return structure.block(entry, _Context(implicit_return))


def _returns_constant(node: Instruction) -> bool:
    while node.op in ("POP_TOP", "LEAVE"):
        node = node.next
    return node.op == "LOAD_CONST" and node.next.op == "RETURN_VALUE"


def _returning(node: Instruction) -> bool:
    """Whether this is the tail of a `return`, which several may share without a statement starting there."""
    after = node
    while after.op == "SWAP":
        after = after.next
    unwinding = after is not node and after.op in ("POP_TOP", "LEAVE")
    return unwinding or node.op == "RETURN_VALUE" or node.returns_none


def _if(test: ast.expr, body: list[ast.stmt], orelse: list[ast.stmt]) -> list[ast.stmt]:
    if orelse and (not body or (isinstance(orelse[0], ast.Break) and not isinstance(body[-1], _LEAVING))):
        test, body, orelse = negated(test), orelse, body
    match body:
        case [ast.Assert(ast.Constant(False), message)]:
            return [spanning(ast.Assert(negated(test), message)), *orelse]
        case [*_, last] if isinstance(last, _LEAVING):
            return [spanning(ast.If(test, body, [])), *orelse]
    return [spanning(ast.If(test, body or [ast.Pass()], orelse))]


class _Structure:
    def __init__(self, entry: Instruction, nested: Nested) -> None:
        self.nested = nested
        self.nodes = in_order(entry)
        self.rank = {node: at for at, node in enumerate(self.nodes)}
        self.budget = _MOST_REPEATS * len(self.nodes)
        self.sources: dict[Instruction, list[Instruction]] = {node: [] for node in self.nodes}
        self.heads: set[Instruction] = set()
        for node in self.nodes:
            for successor in node.successors:
                self.sources[successor].append(node)
                if self.rank[successor] <= self.rank[node]:
                    self.heads.add(successor)

    def block(self, node: Any, context: _Context, *items: Any, entering: bool = False) -> list[ast.stmt]:
        """The statements from `node` on. `entering` is for a `while True`, whose body starts at its head."""
        stack = Stack(self.nested, [*context.held, *items])
        body = stack.statements

        def leaves_for(node: Instruction) -> bool:
            on_top = stack.between_statements and stack.items[-1:] == [Marker.ITERATOR]
            return node.op == "POP_TOP" and on_top and not _returns_constant(node)

        def ends_run(node: Instruction) -> bool:
            return node is context.end or node is context.after or leaves_for(node)

        while node is not None and (entering or node is not context.end):
            self.budget -= 1
            if self.budget < 0:
                raise Unrecoverable("its jumps do not nest")
            if not entering and node in (context.head, context.after):
                body.append(spanning(ast.Continue() if node is context.head else ast.Break(), *body[-1:]))
                break
            if leaves_for(node):
                body.append(placed(ast.Break(), node.positions))
                break
            if node.op == "FOR_ITER":
                node = self._for(node, stack, context)
            elif node in self.heads and not entering:
                node = self._while(node, body, context)
            elif node.op == "WITH":
                node = self._with(node, stack, context)
            elif node.op == "TRY":
                node = self._try(node, body, context)
            elif node.op == "BRANCH":
                node = self._branch(node, stack, context)
            elif node.op in ("RETURN_VALUE", "RAISE_VARARGS"):
                body.append(self._exit(node, stack))
                break
            else:
                node = stack.run(node, leaves_for if entering else ends_run)
            entering = False
        return body

    @staticmethod
    def _exit(node: Instruction, stack: Stack) -> ast.stmt:
        if node.op == "RETURN_VALUE":
            value = stack.pop()
            return spanning(ast.Return(None if is_none(value) else value), value)
        match stack.take(node.arg):
            case [ast.Assert() as failure]:
                return failure
            case operands:
                return placed(ast.Raise(*operands), node.positions)

    def _onward(
        self, starts: Sequence[Instruction], bounds: Collection[Instruction | None]
    ) -> Iterator[tuple[Instruction, int]]:
        """What follows `starts` up to `bounds`, in order, each with a bit for every start that reaches it."""
        reached: dict[Instruction, int] = {}
        for bit, start in enumerate(starts):
            reached[start] = reached.get(start, 0) | 1 << bit
        pending = sorted(self.rank[start] for start in reached)
        while pending:
            node = self.nodes[heapq.heappop(pending)]
            yield node, reached[node]
            for successor in [] if node in bounds or _returning(node) else node.successors:
                if successor not in reached:
                    heapq.heappush(pending, self.rank[successor])
                reached[successor] = reached.get(successor, 0) | reached[node]

    def _join(self, first: Instruction, second: Instruction, context: _Context) -> Instruction | None:
        bounds = context.bounds
        shared = (at for at, reach in self._onward([first, second], bounds) if reach == 0b11)
        return next((at for at in shared if at not in bounds and not _returning(at)), context.end)

    def _branch(self, node: Instruction, stack: Stack, context: _Context) -> Instruction | None:
        test, first, second = condition(node, stack.pop()), node.next, node.other
        if second.op == "LOAD_ASSERTION_ERROR" or (
            second.offset < first.offset and first.op != "LOAD_ASSERTION_ERROR"
        ):
            test, first, second = negated(test), second, first
        join = self._join(first, second, context)
        inner = context._replace(end=join)
        stack.statements += _if(test, self.block(first, inner), self.block(second, inner))
        return join

    def _with(self, node: Instruction, stack: Stack, context: _Context) -> Any:
        manager, after = stack.pop(), node.other
        targets: list[ast.expr] = []
        inner = context._replace(end=after, held=(*context.held, *[Marker.HIDDEN] * MANAGER_SLOTS))
        body = self.block(node.next, inner, Marker.HIDDEN if node.next.op == "POP_TOP" else Slot(targets))
        item = ast.withitem(manager, targets[0] if targets else None)
        stack.statements.append(spanning(ast.With([item], body or [ast.Pass()], None), manager))
        return after

    def _try(self, node: Instruction, out: list[ast.stmt], context: _Context) -> Instruction | None:
        inside = {at for at in self.nodes if node.arg in at.handlers}
        exits = [to for at in self.nodes if at in inside for to in at.successors if to not in inside]
        end = max((to for to in exits if not _returning(to)), key=lambda to: to.offset, default=context.end)
        join = self._after_handlers(node, context) or (end and self._join(end, node.other, context))
        inner = context._replace(end=join)
        body, orelse = self.block(node.next, context._replace(end=end)), self.block(end, inner)
        handlers = list(self._handlers(node.other, inner._replace(held=(*context.held, Marker.HIDDEN))))
        out.append(spanning(ast.Try(body, handlers, orelse, [])))
        return join

    def _after_handlers(self, node: Instruction, context: _Context) -> Instruction | None:
        """The statement that a handler falls through to, unless a jump from inside it would look the same."""
        handling = {at for at in self.nodes if node.arg.handler in at.handlers}
        exits = (to for at in self.nodes if at in handling for to in at.successors if to not in handling)
        for after in (to.next for to in exits if to.op == "LEAVE" and to.depth == node.depth + 1):
            jumps = after in context.bounds or after.op in ("POP_TOP", "LEAVE")
            if not (jumps or _returning(after) or _returns_constant(after)):
                return after  # type: ignore[no-any-return]
        return None

    def _handlers(self, node: Any, context: _Context) -> Iterator[ast.ExceptHandler]:
        while node is not None and node.op != "RERAISE":
            kind, start, node = None, node, None
            if start.op != "POP_TOP":
                stack = Stack(self.nested)
                test = stack.run(start, lambda at: at.op == "POP_TOP" or at.op.startswith("STORE"))
                if test.op != "CHECK_EXC_MATCH":
                    raise Unrecoverable("it has a finally clause")
                kind, start, node = stack.pop(), test.next.next, test.next.other
            body = self.block(start.next, context) or [ast.Pass()]
            yield spanning(ast.ExceptHandler(kind, start.arg, body))

    def _cycle(self, head: Instruction) -> set[Instruction]:
        """The instructions from which a loop can go round again."""
        inside = {head}
        pending = [source for source in self.sources[head] if self.rank[source] >= self.rank[head]]
        while pending:
            if (node := pending.pop()) not in inside:
                inside.add(node)
                pending += self.sources[node]
        return inside

    def _after_for(self, head: Instruction) -> Any:
        """Where a `break` goes once it has dropped the iterator, or else where the loop ends."""
        pending, seen, after = [head.next], {head, head.next}, head.other
        while pending:
            node = pending.pop()
            if node.depth < head.depth or _returning(node):
                continue
            if node.op == "POP_TOP" and node.depth == head.depth:
                if not _returns_constant(node):
                    after = node.next if ITERATOR_SLOTS == 1 else node.next.next
            else:
                pending += set(node.successors) - seen
                seen.update(node.successors)
        return after

    def _for(self, head: Instruction, stack: Stack, context: _Context) -> Any:
        iterable, after = stack.pop(), self._after_for(head)
        targets: list[ast.expr] = []
        held = (*context.held, *[Marker.ITERATOR] * ITERATOR_SLOTS)
        body = self.block(head.next, _Context(head, head, after, held), Slot(targets))
        orelse = self.block(head.other, context._replace(end=after))
        stack.statements.append(spanning(ast.For(targets[0], iterable, body or [ast.Pass()], orelse)))
        return after

    def _while(self, head: Instruction, out: list[ast.stmt], context: _Context) -> Instruction | None:
        inside = self._cycle(head)
        exits = [to for node in self.nodes if node in inside for to in node.successors if to not in inside]
        stack = Stack(self.nested)
        fork = stack.run(head, lambda node: node.op == "POP_TOP" or bool(stack.statements))
        tested = fork.op == "BRANCH" and not stack.statements and not inside.issuperset(fork.successors)
        tested = tested and (fork is head or fork.entries == 1)
        finish = next(to for to in fork.successors if to not in inside) if tested else None
        after = self._after_while(exits, finish, context)
        inner = _Context(head, head, after, context.held)
        if finish is None:
            forever = placed(ast.Constant(True), head.positions)
            out.append(spanning(ast.While(forever, self.block(head, inner, entering=True), [])))
            return after
        test, start = condition(fork, stack.pop()), fork.next
        if start is finish:
            test, start = negated(test), fork.other
        body, orelse = self.block(start, inner), self.block(finish, context._replace(end=after))
        out.append(spanning(ast.While(test, body or [ast.Pass()], orelse)))
        return after

    def _after_while(
        self, exits: list[Instruction], finish: Instruction | None, context: _Context
    ) -> Instruction | None:
        """Where the most ways out of a loop meet. The others return or raise, and stay in its body."""
        bounds = context.bounds
        finishing = 1 << exits.index(finish) if finish else 0

        def merit(candidate: tuple[Instruction, int]) -> tuple[int, ...]:
            node, reach = candidate
            if _returning(node):
                return (False, 1, node is finish, node in exits and node.offset)
            # Only a `break` can take the body to a statement round the loop.
            needed = bool(reach & ~finishing) and node in bounds
            shared = reach.bit_count()
            return (
                needed or shared > 1,
                shared,
                node is finish,
                shared == 1 and node in exits and node.offset,
            )

        return max(self._onward(exits, bounds), key=merit, default=(None, 0))[0]
