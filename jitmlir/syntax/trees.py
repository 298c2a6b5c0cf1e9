"""Questions about the syntax trees of the user's code."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import Any

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

#: Starts the name of a function that generated code calls, having seen to the variables that it needs.
GENERATED = ".generated "

#: Names `locals`, by which a handed-over loop gives its variables back.
LOCALS = f"{GENERATED}locals"

#: Names the function that gives a handed-over loop its iterator, if only Python can advance that.
OPAQUE_ITERATOR = f"{GENERATED}iterator"

#: Code that uses one of these could see the variables that a rewrite adds or drops.
_INTROSPECTIVE = frozenset(
    {"locals", "vars", "dir", "eval", "exec", "breakpoint", "currentframe", "_getframe"}
)


#: The fields that hold no node, or only one that says which operator or context is meant.
_LEAVES = frozenset({"ctx", "op", "ops", "id", "attr", "kind", "type_comment"})


_KINDS = [kind for kind in vars(ast).values() if isinstance(kind, type) and issubclass(kind, ast.AST)]

#: By the class of a node: the fields that may hold its children, and those that hold an identifier.
CHILD_FIELDS: dict[type, list[str]] = {
    kind: [name for name in kind._fields if name not in _LEAVES] for kind in _KINDS
} | {ast.Constant: []}
_NAME_FIELDS = {kind: {"id", "attr", "arg", "name"}.intersection(kind._fields) for kind in _KINDS}


def children(node: ast.AST) -> list[Any]:
    """As `ast.iter_child_nodes`, less operators and contexts, and several times as fast."""
    found: list[Any] = []
    for field in CHILD_FIELDS[type(node)]:
        value = getattr(node, field, None)
        if type(value) is list:
            found += [item for item in value if isinstance(item, ast.AST)]
        elif isinstance(value, ast.AST):
            found.append(value)
    return found


def walk(node: ast.AST) -> list[Any]:
    found = [node]
    for part in found:
        found += children(part)
    return found


def statements(node: ast.AST) -> list[Any]:
    """The node and every statement inside it, in nested scopes too. No expression is looked at."""
    found = [node]
    for part in found:
        for field in ("body", "orelse", "finalbody", "handlers", "cases"):
            found += getattr(part, field, ())
    return found


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Those of one scope: a nested function or class counts, but not what is in it."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, SCOPES):
            pending += children(node)


def _identifiers(parts: Iterable[ast.AST]) -> set[str]:
    found = (getattr(part, field) for part in parts for field in _NAME_FIELDS[type(part)])
    return {name for name in found if isinstance(name, str)}


def looks_at_frames(parts: Iterable[ast.AST]) -> bool:
    return not _INTROSPECTIVE.isdisjoint(_identifiers(parts))


def can_be_rewritten(node: ast.AST) -> bool:
    """Private names rule it out too, since they are mangled by the class round them."""
    names = _identifiers(walk(node)) - {getattr(node, "name", "")}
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
