"""Statements and expressions that are traced as the simpler ones which they stand for."""

from __future__ import annotations

import ast
import copy
import functools
import itertools
from typing import Any, cast

from jitmlir.syntax import rewriting, trees

_WITH = """
MANAGER = EXPRESSION
KIND = MANAGER.__class__
if not (hasattr(KIND, "__enter__") and hasattr(KIND, "__exit__")):
    with MANAGER: pass
EXIT = KIND.__exit__
TARGET = KIND.__enter__(MANAGER)
SUCCEEDS = True
try:
    try:
        BODY
    except BaseException as error:
        SUCCEEDS = False
        if not EXIT(MANAGER, ERROR.__class__, ERROR, ERROR.__traceback__):
            raise
finally:
    if SUCCEEDS:
        EXIT(MANAGER, None, None, None)
"""

_STARTS: dict[type, ast.expr] = {
    ast.ListComp: ast.List([], ast.Load()),
    ast.SetComp: ast.Set([]),
    ast.DictComp: ast.Dict([], []),
}
_STEPS = {
    ast.ListComp: "RESULT.append(ITEM)",
    ast.SetComp: "RESULT.add(ITEM)",
    ast.DictComp: "KEPT = KEY\nRESULT[KEPT] = ITEM",
    ast.GeneratorExp: "yield ITEM",
}


def _is_errstate(item: ast.withitem) -> bool:
    names = {keyword.arg for keyword in getattr(item.context_expr, "keywords", ())}
    return bool(names) and names <= {"all", "divide", "over", "under", "invalid"}


def _is_sugar(node: ast.AST) -> bool:
    if isinstance(node, ast.With):
        return not any(map(_is_errstate, node.items))
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.YieldFrom)


def block(statements: list[ast.stmt]) -> list[ast.stmt]:
    """With `try` for `with`, and a loop for `yield from`. What changes notes its `original`."""
    numbers = itertools.count()

    def simplified(node: Any) -> Any:
        if isinstance(node, ast.expr) or not any(map(_is_sugar, trees.own_nodes([node]))):
            return node
        parts: list[Any] = [rewriting.mapped(node, simplified)]
        if isinstance(node, ast.With) and _is_sugar(node):
            parts = parts[0].body
            for item in reversed(node.items):
                parts = _as_try(item, parts, next(numbers))
        elif _is_sugar(node):
            parts = rewriting.quote("for ITEM in ITEMS: yield ITEM", ITEM=".item", ITEMS=node.value.value)
        for part in rewriting.placed(parts, node):
            for inner in trees.walk(part):
                vars(inner).setdefault("original", node)
        return parts

    return rewriting.mapped(ast.Module(statements, []), simplified).body


def _as_try(item: ast.withitem, body: list[ast.stmt], number: int) -> list[ast.stmt]:
    names = {name: f".{name.lower()}{number}" for name in ("MANAGER", "KIND", "EXIT", "SUCCEEDS", "ERROR")}
    holes: dict[str, Any] = {"EXPRESSION": item.context_expr, "TARGET": item.optional_vars or ".ignored"}
    statements = rewriting.quote(_WITH, BODY=body, **holes, **names)
    cast(Any, statements[-1]).body[0].handlers[0].name = names["ERROR"]
    return statements


@functools.lru_cache(maxsize=512)
def comprehension(node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> ast.FunctionDef:
    """A function of the outermost iterable."""
    holes: dict[str, Any] = {"RESULT": ".result", "KEPT": ".key"}
    holes |= {"KEY": node.key, "ITEM": node.value} if isinstance(node, ast.DictComp) else {"ITEM": node.elt}
    body = rewriting.quote(_STEPS[type(node)], **holes)
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            body = rewriting.quote("if TEST: BODY", TEST=test, BODY=body)
        items = ".0" if clause is node.generators[0] else clause.iter
        body = rewriting.quote("for TARGET in ITEMS: BODY", TARGET=clause.target, ITEMS=items, BODY=body)
    if type(node) in _STARTS:
        start = copy.copy(_STARTS[type(node)])
        body = rewriting.quote("RESULT = START\nBODY\nreturn RESULT", START=start, BODY=body, **holes)
    name = "genexpr" if isinstance(node, ast.GeneratorExp) else type(node).__name__.lower()
    return rewriting.definition(f"<{name}>", [".0"], body, node)
