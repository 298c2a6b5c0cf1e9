"""Building and compiling syntax trees that run in the place of the user's own."""

from __future__ import annotations
import __future__

import ast
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType
from typing import Any

from jitmlir.support.quiet import quietly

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


def load(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def store(names: Iterable[str]) -> ast.expr:
    return ast.Tuple([ast.Name(name, ast.Store()) for name in names], ast.Store())


def assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def placed(nodes: list[Any], model: ast.AST) -> list[Any]:
    """Give the new nodes among these the position of a real one."""
    return [
        ast.fix_missing_locations(node if hasattr(node, "lineno") else ast.copy_location(node, model))
        for node in nodes
    ]


def definition(name: str, parameters: Sequence[str], body: list[ast.stmt], model: ast.AST) -> ast.FunctionDef:
    node = ast.parse("def f(): pass").body[0]
    assert isinstance(node, ast.FunctionDef)
    node.name, node.body, node.args.args = name, body, [ast.arg(parameter) for parameter in parameters]
    return ast.fix_missing_locations(ast.copy_location(node, model))


def nested_code(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def compile_function(node: ast.FunctionDef, like: CodeType, free: Sequence[str] = ()) -> CodeType:
    """The code of a function from the same file as `like`, in whose closure are the `free` variables."""
    declarations: list[ast.stmt] = [] if node.name in free else [ast.Global([node.name])]
    module = ast.Module([definition("outer", free, [*declarations, node], node)], [])
    flags = like.co_flags & __future__.annotations.compiler_flag
    with quietly():
        (outer,) = nested_code(compile(module, like.co_filename, "exec", flags, dont_inherit=True))
    return nested_code(outer)[-1]
