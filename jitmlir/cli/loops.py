"""Lets a loop that is already running be handed over, once it has proved to be where the time goes.

Each iteration ends by testing a flag. When that is set, the rest of the loop runs in a function of
its own, which is rewritten like any other.
"""

from __future__ import annotations

import ast
import copy
import functools
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from jitmlir.partial import scope, syntax
from jitmlir.partial.syntax import load, placed
from jitmlir.tracing.origin import Origin

Rewrite: TypeAlias = Callable[[types.CodeType, dict[str, Any]], types.CodeType | None]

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
_RANGE_ITERATOR: Any = type(iter(range(0)))


class _Scope:
    """A function, or the main module. The analysis waits until one of its loops is hot."""

    def __init__(self, node: ast.FunctionDef | ast.Module, file: types.CodeType) -> None:
        self.node, self.file, self.is_module = node, file, isinstance(node, ast.Module)

    @functools.cached_property
    def shared(self) -> scope.Names:
        return scope.seen_elsewhere(self.node.body)

    @functools.cached_property
    def globals(self) -> scope.Names:
        """Those that stay global while a loop runs in another frame."""
        nodes = ast.walk(self.node) if self.is_module else syntax.own_nodes(self.node.body)
        declared = frozenset(name for node in nodes if isinstance(node, ast.Global) for name in node.names)
        return declared | self.shared if self.is_module else declared

    @functools.cached_property
    def in_closures(self) -> scope.Names:
        inner = [
            node
            for node in syntax.own_nodes(self.node.body)
            if isinstance(node, (*syntax.SCOPES, ast.GeneratorExp))
        ]
        return frozenset[str]().union(*map(scope.used, inner)) & self.shared - self.globals

    @functools.cached_property
    def liveness(self) -> scope.Liveness:
        return scope.Liveness(self.node.body, always=self.shared)


class Loop:
    # What the generated code calls, under names that the program cannot have rebound.
    iter, locals, globals = staticmethod(iter), staticmethod(locals), staticmethod(globals)

    def __init__(self, node: ast.For | ast.While, home: _Scope, rewrite: Rewrite) -> None:
        self.hot, self.node, self.home, self._rewrite = False, node, home, rewrite
        self.function_name: str = getattr(home.node, "name", "<module>")
        self.lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
        self.outputs = sorted(scope.assigned([node]))
        self._versions: dict[Any, types.CodeType | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A function that is pickled by value takes its code's constants along."""
        return functools.partial(types.SimpleNamespace, hot=False, iter=iter), ()

    def can_finish(self, iterator: Any, variables: dict[str, Any], namespace: dict[str, Any]) -> bool:
        self.hot = self._version(iterator, variables, namespace)[0] is not None
        return self.hot

    def finish(self, iterator: Any, variables: dict[str, Any], namespace: dict[str, Any]) -> Any:
        code, arguments = self._version(iterator, variables, namespace)
        assert code is not None
        return types.FunctionType(code, namespace)(*arguments.values())

    def _version(
        self, iterator: Any, variables: dict[str, Any], namespace: dict[str, Any]
    ) -> tuple[types.CodeType | None, dict[str, Any]]:
        names = self._mentioned - self.home.globals
        if self.home.is_module:  # the rest are read as the globals that they are
            names &= frozenset(self.outputs)
        arguments = {name: variables[name] for name in sorted(names) if name in variables}
        if type(iterator) is _RANGE_ITERATOR:
            _, (whole,), spent = iterator.__reduce__()
            rest = whole[spent:]
            arguments |= {".range": range, ".start": rest.start, ".stop": rest.stop, ".step": rest.step}
        elif iterator is not None:
            arguments[".items"] = iterator
        key = tuple(arguments)
        if key not in self._versions:
            code = self._function(list(arguments))
            self._versions[key] = code and self._rewrite(code, namespace)
        return self._versions[key], arguments

    @functools.cached_property
    def _mentioned(self) -> scope.Names:
        return scope.used(self.node).union(self.outputs)

    def _function(self, parameters: list[str]) -> types.CodeType | None:
        home, loop = self.home, copy.copy(self.node)
        live = home.liveness.after[self.node].intersection(self.outputs)
        own = scope.assigned(home.node.body) - home.globals
        maybe_unbound = (
            live | (self._mentioned - frozenset(self.outputs) if not home.is_module else live)
        ) & own
        if not maybe_unbound.issubset(parameters) or not home.in_closures.isdisjoint(self.outputs):
            return None
        if isinstance(loop, ast.For):
            bounds = [load(name) for name in (".start", ".stop", ".step")]
            loop.iter = load(".items") if ".items" in parameters else ast.Call(load(".range"), bounds, [])
        declared = sorted(home.globals.intersection(self.outputs))
        results = [load(name) if name in live else ast.Constant(None) for name in self.outputs]
        body = [ast.Global(declared)] * bool(declared) + [loop, ast.Return(ast.Tuple(results, ast.Load()))]
        node = syntax.definition(self.function_name, parameters, placed(body, loop), loop)
        code = syntax.compile_function(node, home.file)
        return code.replace(co_consts=(*code.co_consts, Origin(node)))


def prepare(
    source: bytes, plain: types.CodeType, is_main: bool, rewrite: Rewrite
) -> tuple[types.CodeType, list[Loop]]:
    with warnings.catch_warnings(action="ignore"):  # compiling the plain code has given them
        pristine, module = ast.parse(source), ast.parse(source)
    twins = dict(zip(ast.walk(module), ast.walk(pristine), strict=True))
    constants, loops = syntax.Constants(), []
    for node, original in twins.items():
        if isinstance(original, ast.FunctionDef | ast.Module) and _is_self_contained(original, is_main):
            home = _Scope(original, plain)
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

    with warnings.catch_warnings(action="ignore"):
        return with_origins(
            constants.bound(compile(module, plain.co_filename, "exec", dont_inherit=True))
        ), loops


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
            if isinstance(statement, ast.For | ast.While) and not statement.orelse:
                parts = list(syntax.own_nodes(statement.body))
                is_heavy = not depth or any(
                    isinstance(part, ast.For | ast.While | ast.Attribute | ast.Slice) for part in parts
                )
                has_arithmetic = any(isinstance(part, ast.BinOp | ast.AugAssign | ast.Call) for part in parts)
                if (
                    is_heavy
                    and has_arithmetic
                    and not any(
                        isinstance(part, _TIED_TO_THE_FRAME) for part in syntax.own_nodes([statement])
                    )
                ):
                    yield block, statement
            if is_loop or isinstance(statement, ast.If):
                yield from _candidates(statement, depth + is_loop)


def _add_check(
    block: list[ast.stmt], node: ast.For | ast.While, loop: Loop, constants: syntax.Constants, iterator: str
) -> None:
    def call(name: str, *arguments: ast.expr) -> ast.expr:
        return ast.Call(constants.member(loop, name), list(arguments), [])

    def state() -> list[ast.expr]:
        return [
            load(iterator) if isinstance(node, ast.For) else ast.Constant(None),
            call("locals"),
            call("globals"),
        ]

    is_due = ast.BoolOp(ast.And(), [constants.member(loop, "hot"), call("can_finish", *state())])
    handover: list[ast.stmt] = [
        ast.Assign([syntax.store(loop.outputs)], call("finish", *state())),
        ast.Break(),
    ]
    node.body += placed([ast.If(is_due, handover, [])], node)
    if isinstance(node, ast.For):
        position, items, node.iter = (
            block.index(node),
            node.iter,
            ast.copy_location(load(iterator), node.iter),
        )
        start, end = syntax.assign(iterator, call("iter", items)), ast.Delete([ast.Name(iterator, ast.Del())])
        block[position : position + 1] = placed([start, node, end], node)
