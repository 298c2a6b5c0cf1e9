"""Finds a function's AST, in its text or bytecode, and trusts it only if it compiles to the running code."""

from __future__ import annotations
import __future__

import ast
import functools
import linecache
import sys
from types import CodeType
from typing import Any

from jitmlir.support.quiet import quietly
from jitmlir.support.reasons import Code, Reason, Unsupported
from jitmlir.syntax import rewriting

FunctionNode = ast.FunctionDef | ast.Lambda

_PYTEST_REWRITER = "_pytest.assertion.rewrite"


def _compiled(statements: list[ast.stmt], filename: str, flags: int) -> list[CodeType]:
    with quietly():
        code = compile(ast.Module(statements, []), filename, "exec", flags, dont_inherit=True)
    return rewriting.all_nested_code(code)


@functools.lru_cache(maxsize=32)
def _parsed(text: str, filename: str, flags: int) -> tuple[list[ast.stmt], list[CodeType]]:
    """The whole file, because how a function compiles depends on what is round it."""
    with quietly():
        statements = ast.parse(text, filename).body
    return statements, _compiled(statements, filename, flags)


def _first_line(node: Any) -> int:
    return int(min(part.lineno for part in [node, *getattr(node, "decorator_list", ())]))


def _holds(node: FunctionNode, code: CodeType) -> bool:
    if getattr(node, "name", "<lambda>") != code.co_name or _first_line(node) != code.co_firstlineno:
        return False
    if not isinstance(node, ast.Lambda):
        return True
    # Lambdas that share a line are told apart by the columns of their instructions.
    body = (node.body.lineno, node.body.end_lineno, node.body.col_offset, node.body.end_col_offset)
    return body in code.co_positions()


@functools.lru_cache(maxsize=8)
def _rewritten_by_pytest(text: str, filename: str, flags: int, config: Any) -> list[CodeType]:
    with quietly():
        module = ast.parse(text, filename)
        sys.modules[_PYTEST_REWRITER].rewrite_asserts(module, text.encode(), filename, config)
    return _compiled(module.body, filename, flags)


def _pytest_config(module_globals: dict[str, Any]) -> Any:
    """The settings with which pytest rewrote the module's assertions, or None if it did not."""
    loader = module_globals.get("__loader__")
    return getattr(loader, "config", None) if type(loader).__module__ == _PYTEST_REWRITER else None


def find(code: CodeType, module_globals: dict[str, Any]) -> FunctionNode:
    linecache.checkcache(code.co_filename)  # a reloader may have compiled a newer text
    text = "".join(linecache.getlines(code.co_filename, module_globals))
    found = _find(code, code.co_filename, text, _pytest_config(module_globals))
    if isinstance(found, Reason):
        raise Unsupported(found)
    return found


@functools.lru_cache(maxsize=512)
def _find(code: CodeType, filename: str, text: str, pytest_config: Any) -> FunctionNode | Reason:
    """The function, or the reason why it cannot be had."""
    if text and (node := _in_text(code, filename, text, pytest_config)):
        return node
    from jitmlir.syntax import decompile  # most programs never need it

    try:
        return decompile.recover(code)
    except decompile.Unrecoverable as reason:
        problem = "does not match its code" if text else "cannot be found"
        return Code.NO_SOURCE.of(code.co_name, problem, reason)


def _in_text(code: CodeType, filename: str, text: str, pytest_config: Any) -> FunctionNode | None:
    flags = code.co_flags & __future__.annotations.compiler_flag
    try:
        statements, codes = _parsed(text, filename, flags)
        around = [s for s in statements if _first_line(s) <= code.co_firstlineno <= (s.end_lineno or 0)]
        if code not in codes:  # a notebook compiles each statement alone
            codes = _compiled(around, filename, flags)
        if code not in codes and pytest_config is not None:
            codes = _rewritten_by_pytest(text, filename, flags, pytest_config)
    except (SyntaxError, ValueError):
        return None
    if code not in codes:
        return None
    twin = codes[codes.index(code)]
    nodes = (node for statement in around for node in ast.walk(statement))
    found = [node for node in nodes if isinstance(node, FunctionNode) and _holds(node, twin)]
    return found[0] if len(found) == 1 else None
