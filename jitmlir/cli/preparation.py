"""Compiles a module with a check at the end of each loop that may be worth taking over while it runs."""

from __future__ import annotations

import ast
import types
from collections.abc import Iterator
from typing import Any

from jitmlir.cli.loops import Loop, Rewrite, Scope
from jitmlir.partial import scope, syntax
from jitmlir.partial.constants import Constants
from jitmlir.partial.syntax import load, placed
from jitmlir.quiet import quietly
from jitmlir.tracing.origin import Origin

_TIED_TO_THE_FRAME = (
    ast.Return,
    ast.Yield,
    ast.YieldFrom,
    ast.Await,
    ast.Delete,
    ast.Global,
    ast.AnnAssign,
    ast.ImportFrom,
    *syntax.SCOPES,
)


def prepare(
    source: bytes, plain: types.CodeType, is_main: bool, rewrite: Rewrite
) -> tuple[types.CodeType, list[Loop]]:
    with quietly():  # compiling the plain code has given them
        pristine = ast.parse(source)
        if not _uses_numpy(pristine):
            return plain, []
        module = ast.parse(source)
    twins = dict(zip(ast.walk(module), ast.walk(pristine), strict=True))
    constants, loops = Constants(), []
    unsteady = _rebound_round_functions(pristine)
    for node, original in twins.items():
        if isinstance(original, ast.FunctionDef | ast.Module) and _is_self_contained(original, is_main):
            home = Scope(original, plain, unsteady.get(original, frozenset()))
            for block, loop in list(_candidates(node, depth=0)):
                loops.append(Loop(twins[loop], home, rewrite))  # type: ignore[arg-type]
                _add_check(block, loop, loops[-1], constants, f".items{len(loops)}")
    if not loops:
        return plain, []
    functions = [node for node in twins.values() if isinstance(node, ast.FunctionDef)]
    origins = {
        (node.name, min([node.lineno, *(part.lineno for part in node.decorator_list)])): node
        for node in functions
    }

    def with_origins(code: types.CodeType) -> types.CodeType:
        inner = [
            with_origins(constant) if isinstance(constant, types.CodeType) else constant
            for constant in code.co_consts
        ]
        origin = origins.get((code.co_name, code.co_firstlineno))
        return code.replace(co_consts=(*inner, *([Origin(origin)] if origin else [])))

    with quietly():
        code = compile(module, plain.co_filename, "exec", dont_inherit=True)
    return with_origins(constants.bound(code)), loops


def _uses_numpy(module: ast.Module) -> bool:
    """Whether a name that comes from NumPy is ever read."""
    imported, read = set(), {"*"}
    for node in ast.walk(module):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                if (getattr(node, "module", None) or alias.name).partition(".")[0] == "numpy":
                    imported.add(alias.asname or alias.name.partition(".")[0])
        elif isinstance(node, ast.Name):
            read.add(node.id)
    return not imported.isdisjoint(read)


def _rebound_round_functions(module: ast.Module) -> dict[ast.AST, scope.Names]:
    """For each nested function, the variables of those round it that may be assigned once it exists."""
    found: dict[ast.AST, scope.Names] = {}
    for outer in ast.walk(module):
        if not isinstance(outer, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        declared = scope.declared(ast.walk(outer), ast.Nonlocal)
        for position, statement in enumerate(outer.body):
            for inner in (node for node in ast.walk(statement) if isinstance(node, ast.FunctionDef)):
                found[inner] = scope.assigned(outer.body[position:]).union(declared, found.get(inner, ()))
    return found


def _is_self_contained(node: ast.FunctionDef | ast.Module, is_main: bool) -> bool:
    """Whether all that can read its variables is in sight."""
    parts = list(ast.walk(node))
    names = {part.id for part in parts if isinstance(part, ast.Name)}
    if isinstance(node, ast.Module):
        return is_main and "globals" not in names and not syntax.looks_at_frames(parts)
    rebinds_cells = any(isinstance(part, ast.Nonlocal) for part in parts)
    return not rebinds_cells and "super" not in names and syntax.can_be_rewritten(node)


def _candidates(node: Any, depth: int) -> Iterator[tuple[list[ast.stmt], ast.For | ast.While]]:
    """Not those in `try` or `with`, whose variables are needed after an exception, nor tight inner ones."""
    for block in (node.body, getattr(node, "orelse", [])):
        for statement in block:
            is_loop = isinstance(statement, ast.For | ast.While)
            if isinstance(statement, ast.For | ast.While) and _is_candidate(statement, is_inner=depth > 0):
                yield block, statement
            if is_loop or isinstance(statement, ast.If):
                yield from _candidates(statement, depth + is_loop)


def _is_candidate(loop: ast.For | ast.While, is_inner: bool) -> bool:
    if loop.orelse or any(isinstance(part, _TIED_TO_THE_FRAME) for part in syntax.own_nodes([loop])):
        return False
    parts = list(syntax.own_nodes(loop.body))
    is_heavy = any(isinstance(part, ast.For | ast.While | ast.Attribute | ast.Slice) for part in parts)
    has_arithmetic = any(isinstance(part, ast.BinOp | ast.AugAssign | ast.Call) for part in parts)
    return has_arithmetic and (is_heavy or not is_inner)


def _add_check(
    block: list[ast.stmt], node: ast.For | ast.While, loop: Loop, constants: Constants, iterator: str
) -> None:
    def call(name: str, *arguments: ast.expr) -> ast.expr:
        return ast.Call(constants.member(loop, name), list(arguments), [])

    rest = load(iterator) if isinstance(node, ast.For) else ast.Constant(None)
    is_due = ast.BoolOp(ast.And(), [constants.member(loop, "hot"), call("can_finish", rest)])
    handover: list[ast.stmt] = [ast.Assign([syntax.store(loop.outputs)], call("finish", rest)), ast.Break()]
    node.body += placed([ast.If(is_due, handover, [])], node)
    if isinstance(node, ast.For):
        # `chain` asks for an iterator once, as the loop would, and may itself be asked any number of times.
        is_range = isinstance(node.iter, ast.Call) and getattr(node.iter.func, "id", None) == "range"
        start = syntax.assign(iterator, call("iter" if is_range else "chain", node.iter))
        position, node.iter = block.index(node), ast.copy_location(load(iterator), node.iter)
        end = ast.Delete([ast.Name(iterator, ast.Del())])
        block[position : position + 1] = placed([start, ast.Try([node], [], [], [end])], node)
