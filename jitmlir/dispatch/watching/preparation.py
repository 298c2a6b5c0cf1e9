"""Compiles a module so that each function and loop that may be worth taking over counts its runs."""

from __future__ import annotations

import ast
import builtins
import types
from collections.abc import Callable, Iterator
from typing import Any

from jitmlir.dispatch.regions.constants import Constants
from jitmlir.dispatch.watching.importing import ARRAY_PACKAGES
from jitmlir.dispatch.watching.loops import STATE, Loop, Scope, taking
from jitmlir.dispatch.watching.places import Place, Watching
from jitmlir.support.quiet import quietly
from jitmlir.syntax import rewriting, scope, trees
from jitmlir.syntax.origin import Origin
from jitmlir.syntax.rewriting import quote

_TIED_TO_THE_FRAME = (
    ast.Yield,
    ast.YieldFrom,
    ast.Await,
    ast.Delete,
    ast.Global,
    ast.AnnAssign,
    ast.ImportFrom,
    *trees.SCOPES,
)

# A function counts on the way out, when its variables show how large the work was.
_COUNTED = """
try: BODY
finally:
    try: PLACE.on and PLACE.is_due() and PLACE.sample()
    except RecursionError: pass
"""

_HIDE = "\nexcept: LOOP.hide(); raise\n"


def prepare(
    parse: Callable[[], ast.Module], plain: types.CodeType, watcher: Watching, is_a_part: bool = False
) -> tuple[types.CodeType, list[Place]]:
    """`parse` gives a new tree each time. A part, such as a cell, may use what another has imported."""
    with quietly():  # compiling the plain code has given them
        pristine = parse()
        if not (is_a_part or _uses_numpy(pristine)):
            return plain, []
        module = parse()
    twins = dict(zip(trees.statements(module), trees.statements(pristine), strict=True))
    constants, places = Constants(), list[Place]()
    unsteady = _rebound_round_functions(pristine)
    for node, original in twins.items():
        if not isinstance(original, ast.FunctionDef | ast.Module):
            continue
        loops = list(_candidates(node, depth=0))
        if loops and _is_self_contained(original):
            enclosing = Scope(original, plain, unsteady.get(original, frozenset()))
            for block, loop in loops:
                places.append(place := Loop(twins[loop], enclosing, watcher, {}))
                _add_check(block, loop, place, constants, f".loop{len(places)}")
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

    def with_origin(code: types.CodeType) -> types.CodeType:
        origin = origins.get((code.co_name, code.co_firstlineno))
        return code.replace(co_consts=(*code.co_consts, Origin(origin))) if origin else code

    code = rewriting.compile_module(module, plain)
    return rewriting.mapped_code(constants.bound(code), with_origin), places


def _uses_numpy(module: ast.Module) -> bool:
    """Whether a name that comes from NumPy, pandas or xarray is ever read."""
    imported = set()
    for node in trees.statements(module):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if (getattr(node, "module", None) or alias.name).partition(".")[0] in ARRAY_PACKAGES:
                imported.add(alias.asname or alias.name.partition(".")[0])
    pending = [module] if imported else []
    for node in pending:  # not `walk`, since the search mostly ends early
        if "*" in imported or getattr(node, "id", None) in imported:
            return True
        pending += trees.children(node)
    return False


def _rebound_round_functions(module: ast.Module) -> dict[ast.AST, scope.Names]:
    """For each nested function, the variables of those round it that may be assigned once it exists."""
    found: dict[ast.AST, scope.Names] = {}
    for outer in trees.statements(module):
        if not isinstance(outer, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        declared = scope.declared(trees.statements(outer), ast.Nonlocal)
        for position, statement in enumerate(outer.body):
            for inner in (node for node in trees.statements(statement) if isinstance(node, ast.FunctionDef)):
                found[inner] = scope.assigned(outer.body[position:]).union(declared, found.get(inner, ()))
    return found


def _is_self_contained(node: ast.FunctionDef | ast.Module) -> bool:
    """Whether all that can read its variables is in sight."""
    parts = trees.walk(node)
    names = {part.id for part in parts if isinstance(part, ast.Name)}
    if isinstance(node, ast.Module):
        return "globals" not in names and not trees.looks_at_frames(parts)
    rebinds_cells = any(isinstance(part, ast.Nonlocal) for part in parts)
    return not rebinds_cells and "super" not in names and trees.can_be_rewritten(node)


def _candidates(node: Any, depth: int) -> Iterator[tuple[list[ast.stmt], ast.For | ast.While]]:
    """Each with its block. Tight inner loops are left out."""
    for block in [getattr(*pair) for pair in trees.blocks(node)] or [getattr(node, "body", [])]:
        for statement in block:
            is_loop = isinstance(statement, ast.For | ast.While)
            if isinstance(statement, ast.For | ast.While) and _is_candidate(statement, is_inner=depth > 0):
                yield block, statement
            if not isinstance(statement, trees.SCOPES):
                yield from _candidates(statement, depth + is_loop)


def _is_candidate(loop: ast.For | ast.While, is_inner: bool) -> bool:
    is_tied = any(isinstance(part, _TIED_TO_THE_FRAME) for part in trees.own_nodes([loop]))
    if is_tied or trees.leaves_its_loop(loop):
        return False
    parts = list(trees.own_nodes(loop.body))
    is_heavy = any(isinstance(part, ast.For | ast.While | ast.Attribute | ast.Slice) for part in parts)
    callees = (getattr(part.func, "id", "") for part in parts if isinstance(part, ast.Call))
    is_heavy |= not all(hasattr(builtins, name) for name in callees)
    return _has_arithmetic(loop) and (is_heavy or not is_inner)


def _has_arithmetic(node: ast.FunctionDef | ast.For | ast.While) -> bool:
    return any(isinstance(part, ast.BinOp | ast.AugAssign | ast.Call) for part in trees.own_nodes(node.body))


def _add_count(node: Any, place: Place, constants: Constants) -> None:
    start = int(ast.get_docstring(node, clean=False) is not None)
    counted = quote(_COUNTED, BODY=node.body[start:], PLACE=constants.node(place))
    node.body[start:] = rewriting.placed(counted, node.body[start])


def _add_check(
    block: list[ast.stmt], node: ast.For | ast.While, loop: Loop, constants: Constants, iterator: str
) -> None:
    # The iterator is kept in a variable, unless it would be a module's. That runs only once.
    items = "ITEMS" if isinstance(loop.enclosing.node, ast.FunctionDef) else "LOOP.items"
    rest = items if isinstance(node, ast.For) else "None"
    names = {"ITEMS": iterator, "STATE": STATE, "RETURNED": ".returned"}

    def code(template: str, **holes: rewriting.Filling) -> list[ast.stmt]:
        return rewriting.placed(quote(template, LOOP=constants.node(loop), **names, **holes), node)

    handover = code(f"try: LOOP.rest(LOOP.state({rest}))(){_HIDE}")
    if loop.outputs or loop.may_return:
        handover = code(f"STATE = LOOP.state({rest})")
        if loop.outputs:  # this frame lets go of them meanwhile, so that each lives as long as it would
            stores, deletions = (rewriting.names(loop.outputs, context) for context in (ast.Store, ast.Del))
            handover += rewriting.placed(
                [ast.Assign(stores, ast.Constant(None)), ast.Delete(deletions)], node
            )
        back = [
            ast.If(ast.Compare(ast.Constant(name), [ast.In()], rewriting.names([STATE])), [taking(name)], [])
            for name in loop.outputs
        ]
        handover += code(f"try: RETURNED = LOOP.rest(STATE)(){_HIDE}finally: BACK; STATE.clear()", BACK=back)
        handover += code("if RETURNED is not STATE: return RETURNED") * loop.may_return
    node.body += code(
        f"if LOOP.on and LOOP.is_due() and LOOP.can_finish({rest}): HANDOVER; break", HANDOVER=handover
    )
    whole: list[ast.stmt] = [*code("if LOOP.in_worker: LOOP.begin()"), node]
    if isinstance(node, ast.For):
        start = code(f"{items} = ITERATOR", ITERATOR=_iterator(node.iter, constants.node(loop)))
        kept = rewriting.expression(items, LOOP=constants.node(loop), ITEMS=iterator)
        node.iter = rewriting.placed([kept], node.iter)[0]
        whole = start + code(f"try: FOR\nfinally: del {items}", FOR=whole)
    position = block.index(node)
    block[position : position + 1] = whole


def _iterator(written: ast.expr, loop: ast.expr) -> ast.expr:
    name = getattr(written.func, "id", None) if isinstance(written, ast.Call) else None
    if isinstance(written, ast.Call) and (name == "enumerate" or (name == "zip" and not written.keywords)):
        given = written.args if name == "zip" else written.args[:1]
        if not any(isinstance(argument, ast.Starred) for argument in given):
            parts = [rewriting.expression("LOOP.part(ONE)", LOOP=loop, ONE=one) for one in given]
            written.args[: len(given)] = rewriting.placed(parts, written)
    template = "LOOP.iter(WRITTEN)" if name == "range" else "LOOP.iterator(WRITTEN)"
    return rewriting.expression(template, LOOP=loop, WRITTEN=written)
