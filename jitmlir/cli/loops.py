"""Lets a loop that is already running be handed over, once it has proved to be where the time goes.

Each iteration ends by testing a flag. When that is set, the rest of the loop runs in a function of
its own, which is rewritten like any other.
"""

from __future__ import annotations

import ast
import builtins
import copy
import functools
import itertools
import sys
import time
import types
from collections.abc import Callable
from typing import Any, TypeAlias

from jitmlir.cli import frames
from jitmlir.partial import constants, scope, syntax
from jitmlir.partial.syntax import load, placed
from jitmlir.tracing.origin import Origin

Rewrite: TypeAlias = Callable[[types.CodeType, dict[str, Any]], types.CodeType | None]

_RANGE_ITERATOR: Any = type(iter(range(0)))

#: In seconds. A loop that ends sooner than this after a handover has not paid for it.
_BRIEF = 1e-4


class Scope:
    """A function, or the main module. The analysis waits until one of its loops is hot."""

    def __init__(
        self, node: ast.FunctionDef | ast.Module, file: types.CodeType, unsteady: scope.Names
    ) -> None:
        self.node, self.file, self.is_module = node, file, isinstance(node, ast.Module)
        self.unsteady = unsteady  # variables of the functions round it that may be rebound while it runs

    @property
    def parameters(self) -> scope.Names:
        return scope.parameters(self.node) if isinstance(self.node, ast.FunctionDef) else frozenset()

    @functools.cached_property
    def shared(self) -> scope.Names:
        return scope.seen_elsewhere(self.node.body)

    @functools.cached_property
    def globals(self) -> scope.Names:
        """Those that stay global while a loop runs in another frame."""
        nodes = ast.walk(self.node) if self.is_module else syntax.own_nodes(self.node.body)
        declared = scope.declared(nodes, ast.Global)
        return declared | self.shared if self.is_module else declared

    @functools.cached_property
    def in_closures(self) -> scope.Names:
        closures = (*syntax.SCOPES, ast.GeneratorExp)
        inner = [node for node in syntax.own_nodes(self.node.body) if isinstance(node, closures)]
        return frozenset[str]().union(*map(scope.used, inner)) & self.shared - self.globals

    @functools.cached_property
    def liveness(self) -> scope.Liveness:
        return scope.Liveness(self.node.body, always=self.shared)


class Loop:
    # What the generated code calls, under names that the program cannot have rebound.
    iter, chain = staticmethod(iter), itertools.chain

    hot = False

    def __init__(self, node: ast.For | ast.While, home: Scope, rewrite: Rewrite) -> None:
        self.node, self.home, self._rewrite = node, home, rewrite
        self.function_name: str = getattr(home.node, "name", "<module>")
        self.lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
        self.outputs = sorted(scope.assigned([node]) - home.globals)
        self._versions: dict[Any, types.CodeType | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return constants.stand_in(hot=False, iter=iter, chain=itertools.chain)

    def can_finish(self, iterator: Any) -> bool:
        self.hot = can = self._version(iterator, sys._getframe(1))[0] is not None
        return can

    def finish(self, iterator: Any) -> Any:
        code, arguments = self._version(iterator, sys._getframe(1))
        assert code is not None
        start = time.perf_counter()
        results = types.FunctionType(code, sys._getframe(1).f_globals)(*arguments.values())
        self.hot = time.perf_counter() - start > _BRIEF
        return results

    def _version(self, iterator: Any, frame: types.FrameType) -> tuple[types.CodeType | None, dict[str, Any]]:
        variables, names = frames.variables(frame), self.mentioned - self.home.globals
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
            self._versions[key] = code and self._rewrite(code, frame.f_globals)
        return self._versions[key], arguments

    @functools.cached_property
    def mentioned(self) -> scope.Names:
        return scope.used(self.node).union(self.outputs)

    def _can_move(self, live: scope.Names, bound: scope.Names) -> bool:
        """Whether each name means the same in another frame, which starts with copies of those now bound."""
        home, outputs = self.home, frozenset(self.outputs)
        own = scope.assigned(home.node.body) - home.globals
        if home.is_module:  # where a name that is not yet bound may be a built-in one
            needed = live | scope.Liveness([self.node]).at_start & outputs.intersection(vars(builtins))
        else:
            needed = live | (self.mentioned - outputs) & own
        handlers = [node for node in ast.walk(self.node) if isinstance(node, ast.ExceptHandler)]
        return (
            needed <= bound
            and live.isdisjoint(handler.name for handler in handlers)
            and home.in_closures.isdisjoint(outputs)
            and home.unsteady.isdisjoint(self.mentioned - own - home.parameters)
        )

    def _function(self, parameters: list[str]) -> types.CodeType | None:
        home, loop = self.home, copy.copy(self.node)
        live = home.liveness.after[self.node].intersection(self.outputs)
        if not self._can_move(live, frozenset(parameters)):
            return None
        if isinstance(loop, ast.For):
            bounds = [load(name) for name in (".start", ".stop", ".step")]
            loop.iter = load(".items") if ".items" in parameters else ast.Call(load(".range"), bounds, [])
        declared = sorted(home.globals & scope.assigned([loop]))
        results = [load(name) if name in live else ast.Constant(None) for name in self.outputs]
        body = [ast.Global(declared)] * bool(declared) + [loop, ast.Return(ast.Tuple(results, ast.Load()))]
        node = syntax.definition(self.function_name, parameters, placed(body, loop), loop)
        code = syntax.compile_function(node, home.file)
        return code.replace(co_consts=(*code.co_consts, Origin(node)))
