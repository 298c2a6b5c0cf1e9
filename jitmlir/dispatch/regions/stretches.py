"""A run of statements as a function that can be traced: from any one of them, up to any later one.

The function gives a chain of tuples, one for each statement that it covers: the variables that the
statement assigns, then the next tuple. A statement that may return leads with `(value,)` or None.
A shared variable is not among them: it is a global or in a cell, and the function assigns it itself.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

from jitmlir.syntax import scope, trees
from jitmlir.syntax.scope import Liveness, Names

#: A function of no use but its globals and its closure. It also stands for a variable that is not assigned.
SCOPE = ".scope"


class Member(NamedTuple):
    statement: ast.stmt
    outputs: tuple[str, ...]  # the variables that it may assign, other than the shared ones
    may_return: bool
    live_after: Names

    @property
    def sure(self) -> Names:
        """The outputs that it always assigns."""
        return scope.surely_bound(getattr(self.statement, "targets", []))

    @classmethod
    def of(cls, statement: ast.stmt, plain: Names, live_after: Names) -> Member:
        may_return = any(isinstance(node, ast.Return) for node in trees.own_nodes([statement]))
        return cls(statement, tuple(sorted(scope.assigned([statement]) & plain)), may_return, live_after)


def inputs(members: Sequence[Member], variables: Names) -> list[Names]:
    """For each member, the variables needed to run from it to wherever a region may end."""
    needed: list[Names] = [frozenset()]
    for member in reversed(members):
        needed.append(Liveness([member.statement], needed[-1]).at_start & variables)
    return needed[:0:-1]


def outputs(members: Sequence[Member]) -> Names:
    return frozenset(name for member in members for name in member.outputs)


def _chain(members: Sequence[Member], live: Names, returned: ast.expr | None = None) -> ast.expr:
    chain: ast.expr = ast.Constant(None)
    for member in reversed(members):
        # A variable that nothing will look at lets go of its old value only if Python is sure to.
        values = [
            ast.Constant(None) if name in member.sure - live else trees.load(name if name in live else SCOPE)
            for name in member.outputs
        ]
        if member.may_return:
            values.insert(0, ast.Tuple([returned], ast.Load()) if returned else ast.Constant(None))
        chain, returned = ast.Tuple([*values, chain], ast.Load()), None
    return chain


def body(members: Sequence[Member]) -> list[ast.stmt]:
    def returning(node: Any, so_far: Sequence[Member]) -> ast.stmt:
        changed: Any = copy.copy(node)
        if isinstance(node, ast.Return):
            changed.value = _chain(so_far, frozenset(), node.value or ast.Constant(None))
        for _, field in trees.blocks(node):
            setattr(changed, field, [returning(inner, so_far) for inner in getattr(node, field)])
        return ast.fix_missing_locations(changed)  # type: ignore[no-any-return]

    statements = [
        returning(member.statement, members[: n + 1]) if member.may_return else member.statement
        for n, member in enumerate(members)
    ]
    last = members[-1]
    return statements + trees.placed([ast.Return(_chain(members, last.live_after))], last.statement)
