"""A run of statements as a function that can be traced: from any one of them, up to any later one.

The function gives a chain of tuples, one for each statement that it covers: the variables that the
statement assigns, then the next tuple. A statement that may return leads with `(value,)` or None.
A shared variable is not among them: it is a global or in a cell, and the function assigns it itself.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any, NamedTuple

from jitmlir.syntax import rewriting, scope, trees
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
        values: list[ast.expr] = [
            ast.Constant(None)
            if name in member.sure - live
            else ast.Name(name if name in live else SCOPE, ast.Load())
            for name in member.outputs
        ]
        if member.may_return:
            values.insert(0, ast.Tuple([returned], ast.Load()) if returned else ast.Constant(None))
        chain, returned = ast.Tuple([*values, chain], ast.Load()), None
    return chain


def body(members: Sequence[Member]) -> list[ast.stmt]:
    def returning(node: Any, so_far: Sequence[Member]) -> Any:
        if isinstance(node, ast.Return):
            chain = _chain(so_far, frozenset(), node.value or ast.Constant(None))
            return rewriting.placed([ast.Return(chain)], node)[0]
        return rewriting.mapped(node, lambda part: returning(part, so_far)) if trees.blocks(node) else node

    statements = [
        returning(member.statement, members[: n + 1]) if member.may_return else member.statement
        for n, member in enumerate(members)
    ]
    last = members[-1]
    return statements + rewriting.placed([ast.Return(_chain(members, last.live_after))], last.statement)
