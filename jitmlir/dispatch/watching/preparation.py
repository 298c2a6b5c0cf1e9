"""Compiles a module so that each function and loop that may be worth taking over counts its runs."""

from __future__ import annotations

import ast
import types
from collections.abc import Iterator
from typing import Any

from jitmlir.dispatch.regions.constants import Constants
from jitmlir.dispatch.watching.loops import STATE, Loop, Scope
from jitmlir.dispatch.watching.places import Place, Watching
from jitmlir.support.quiet import quietly
from jitmlir.syntax import scope, trees
from jitmlir.syntax.origin import Origin
from jitmlir.syntax.trees import load, placed

_TIED_TO_THE_FRAME = (
    ast.Return,
    ast.Yield,
    ast.YieldFrom,
    ast.Await,
    ast.Delete,
    ast.Global,
    ast.AnnAssign,
    ast.ImportFrom,
    *trees.SCOPES,
)


def prepare(
    source: bytes, plain: types.CodeType, is_main: bool, watcher: Watching
) -> tuple[types.CodeType, list[Place]]:
    with quietly():  # compiling the plain code has given them
        pristine = ast.parse(source)
        if not _uses_numpy(pristine):
            return plain, []
        module = ast.parse(source)
    twins = dict(zip(ast.walk(module), ast.walk(pristine), strict=True))
    constants, places = Constants(), list[Place]()
    unsteady = _rebound_round_functions(pristine)
    for node, original in twins.items():
        if isinstance(original, ast.FunctionDef | ast.Module) and _is_self_contained(original, is_main):
            home = Scope(original, plain, unsteady.get(original, frozenset()))
            for block, loop in list(_candidates(node, depth=0)):
                places.append(place := Loop(twins[loop], home, watcher))  # type: ignore[arg-type]
                _add_check(block, loop, place, constants, f".items{len(places)}")
        if (
            isinstance(original, ast.FunctionDef)
            and _has_arithmetic(original)
            and trees.can_be_rewritten(original)
        ):
            places.append(Place(original, original.name, watcher))
            _add_count(node, places[-1], constants)
    if not places:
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
    return with_origins(constants.bound(code)), places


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
        return is_main and "globals" not in names and not trees.looks_at_frames(parts)
    rebinds_cells = any(isinstance(part, ast.Nonlocal) for part in parts)
    return not rebinds_cells and "super" not in names and trees.can_be_rewritten(node)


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
    if loop.orelse or any(isinstance(part, _TIED_TO_THE_FRAME) for part in trees.own_nodes([loop])):
        return False
    parts = list(trees.own_nodes(loop.body))
    is_heavy = any(isinstance(part, ast.For | ast.While | ast.Attribute | ast.Slice) for part in parts)
    return _has_arithmetic(loop) and (is_heavy or not is_inner)


def _has_arithmetic(node: ast.FunctionDef | ast.For | ast.While) -> bool:
    return any(isinstance(part, ast.BinOp | ast.AugAssign | ast.Call) for part in trees.own_nodes(node.body))


def _when_due(place: Place, constants: Constants, *more: ast.expr) -> ast.expr:
    is_due = ast.Call(constants.member(place, "is_due"), [], [])
    return ast.BoolOp(ast.And(), [constants.member(place, "on"), is_due, *more])


def _add_count(node: Any, place: Place, constants: Constants) -> None:
    """On the way out, when its variables show how large the work was."""
    sample = _when_due(place, constants, ast.Call(constants.member(place, "sample"), [], []))
    start = int(ast.get_docstring(node, clean=False) is not None)
    too_deep = ast.ExceptHandler(load("RecursionError"), None, [ast.Pass()])
    count = ast.Try([ast.Expr(sample)], [too_deep], [], [])
    node.body[start:] = placed([ast.Try(node.body[start:], [], [], [count])], node.body[start])


def _add_check(
    block: list[ast.stmt], node: ast.For | ast.While, loop: Loop, constants: Constants, iterator: str
) -> None:
    def call(name: str, *arguments: ast.expr) -> ast.expr:
        return ast.Call(constants.member(loop, name), list(arguments), [])

    def items(context: ast.expr_context) -> ast.expr:
        """Where the iterator is kept. A module's variables are for all to see, and it runs only once."""
        if isinstance(loop.home.node, ast.FunctionDef):
            return ast.Name(iterator, context)
        return constants.member(loop, "items", context)

    rest = items(ast.Load()) if isinstance(node, ast.For) else ast.Constant(None)
    handover: list[ast.stmt] = [ast.Expr(call("finish", call("state", rest)))]
    if loop.outputs:  # this frame lets go of them meanwhile, so that each object lives as long as it would
        state = load(STATE)
        handover = [
            trees.assign(STATE, call("state", rest)),
            *(trees.assign(name, ast.Constant(None)) for name in loop.outputs),
            ast.Delete([ast.Name(name, ast.Del()) for name in loop.outputs]),
            ast.Expr(call("finish", state)),
        ]
        for name in loop.outputs:
            is_bound = ast.Compare(ast.Constant(name), [ast.In()], [state])
            taken = ast.Call(ast.Attribute(state, "pop", ast.Load()), [ast.Constant(name)], [])
            handover.append(ast.If(is_bound, [trees.assign(name, taken)], []))
        handover.append(ast.Expr(ast.Call(ast.Attribute(state, "clear", ast.Load()), [], [])))
    is_due = _when_due(loop, constants, call("can_finish", rest))
    node.body += placed([ast.If(is_due, [*handover, ast.Break()], [])], node)
    if isinstance(node, ast.For):
        # `chain` asks for an iterator once, as the loop would, and may itself be asked any number of times.
        is_range = isinstance(node.iter, ast.Call) and getattr(node.iter.func, "id", None) == "range"
        start = ast.Assign([items(ast.Store())], call("iter" if is_range else "chain", node.iter))
        position, node.iter = block.index(node), ast.copy_location(items(ast.Load()), node.iter)
        end = ast.Delete([items(ast.Del())])
        block[position : position + 1] = placed([start, ast.Try([node], [], [], [end])], node)
