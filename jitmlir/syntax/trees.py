"""Questions about the syntax trees of the user's code."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import Any

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

#: Starts the name of a function that generated code calls, having seen to the variables that it needs.
GENERATED = ".generated "

#: Code that uses one of these could see the variables that a rewrite adds or drops.
_INTROSPECTIVE = frozenset(
    {"locals", "vars", "dir", "eval", "exec", "breakpoint", "currentframe", "_getframe"}
)


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Those of one scope: a nested function or class counts, but not what is in it."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        pending.extend(() if isinstance(node, SCOPES) else ast.iter_child_nodes(node))


def _identifiers(parts: Iterable[ast.AST]) -> set[str]:
    found = (getattr(part, field, None) for part in parts for field in ("id", "attr", "arg", "name"))
    return {name for name in found if isinstance(name, str)}


def looks_at_frames(parts: Iterable[ast.AST]) -> bool:
    return not _INTROSPECTIVE.isdisjoint(_identifiers(parts))


def can_be_rewritten(node: ast.AST) -> bool:
    """Private names rule it out too, since they are mangled by the class round them."""
    names = _identifiers(ast.walk(node)) - {getattr(node, "name", "")}
    has_private_names = any(name.startswith("__") and not name.endswith("__") for name in names)
    return _INTROSPECTIVE.isdisjoint(names) and not has_private_names


def blocks(statement: ast.AST) -> list[tuple[Any, str]]:
    """The lists of statements directly inside one, each as its owner and the name of its field."""
    owners = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    fields = () if isinstance(statement, SCOPES) else ("body", "orelse", "finalbody")
    return [(owner, field) for owner in owners for field in fields if getattr(owner, field, None)]


def leaves_its_loop(node: ast.AST) -> bool:
    """Whether a `break` or `continue` in it belongs to a loop round it."""
    if isinstance(node, ast.Break | ast.Continue):
        return True
    is_loop = isinstance(node, ast.For | ast.While)
    inner = [getattr(owner, field) for owner, field in blocks(node) if field == "orelse" or not is_loop]
    return any(leaves_its_loop(statement) for block in inner for statement in block)


def is_bare_super(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) == "super" and not node.args
