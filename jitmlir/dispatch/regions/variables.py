"""Liveness for a function whose calls may look among their caller's variables, as pandas' `query` does."""

from __future__ import annotations

import ast
import io
import re
import types

import numpy as np

from jitmlir.dispatch.regions.splitting import Splitter
from jitmlir.support.ownership import is_users
from jitmlir.syntax import scope, trees
from jitmlir.syntax.introspection import PACKAGES_THAT_NEVER_LOOK, may_look_up, package_of
from jitmlir.syntax.scope import Names

_TYPES_THAT_NEVER_LOOK = (list, dict, set, str, io.TextIOWrapper, np.ndarray)
_METHODS_THAT_NEVER_LOOK = {name for kind in _TYPES_THAT_NEVER_LOOK for name in dir(kind)}


def liveness(body: list[ast.stmt], names: Names, splitter: Splitter) -> scope.Liveness:
    return scope.Liveness(body, reads=_Reader(body, names, splitter).reads)


class _Reader:
    def __init__(self, body: list[ast.stmt], names: Names, splitter: Splitter) -> None:
        self._splitter, self._known = splitter, dict[ast.AST, Names]()
        self._names = frozenset(name for name in names if name.isidentifier())
        self._made_from: dict[str, list[ast.expr | None]] = {}  # None for anything but an assignment
        own = list(trees.own_nodes(body))
        values = {
            target: node.value for node in own if isinstance(node, ast.Assign) for target in _targets(node)
        }
        for node in own:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self._made_from.setdefault(node.id, []).append(values.get(node))
        for name in scope.Liveness(body).at_start:  # which has a value from elsewhere
            self._made_from.pop(name, None)

    def reads(self, node: ast.AST) -> Names:
        if node not in self._known:
            parts = list(trees.own_nodes([node]))
            # Even NumPy looks up the names in some strings, as in `np.r_["a, b"]`.
            constants = (part.value for part in parts if isinstance(part, ast.Constant))
            words = re.findall(r"\w+", " ".join(text for text in constants if isinstance(text, str)))
            looks = any(self._may_look(part) for part in parts if isinstance(part, ast.Call))
            self._known[node] = scope.used(node) | (self._names if looks else self._names.intersection(words))
        return self._known[node]

    def _may_look(self, call: ast.Call) -> bool:
        callee = self._splitter.meaning(call.func)
        callee = getattr(callee, "_plain", callee) if hasattr(type(callee), "_jitmlir_function") else callee
        if type(callee) is types.FunctionType and is_users(callee.__code__.co_filename):
            return may_look_up(callee, set())
        return callee is np.bmat or not (
            getattr(call.func, "id", "").startswith(trees.GENERATED)
            or (callee is None and getattr(call.func, "attr", None) in _METHODS_THAT_NEVER_LOOK)
            or self._is_trusted(call.func, frozenset())
        )

    def _is_trusted(self, node: ast.expr | None, asked: Names) -> bool:
        """Whether it comes from a package that never looks, as `ax` does in `fig, ax = plt.subplots()`."""
        if isinstance(node, ast.Name) and node.id in self._made_from:
            sources = () if node.id in asked else self._made_from[node.id]
            return all(self._is_trusted(source, asked | {node.id}) for source in sources)
        if isinstance(node, ast.Name):
            return package_of(self._splitter.meaning(node)) in PACKAGES_THAT_NEVER_LOOK
        if isinstance(node, ast.Call):  # a built-in function may give back anything
            is_built_in = package_of(self._splitter.meaning(node.func)) == "builtins"
            return not is_built_in and self._is_trusted(node.func, asked)
        return isinstance(node, ast.Attribute | ast.Subscript) and self._is_trusted(node.value, asked)


def _targets(node: ast.Assign) -> list[ast.AST]:
    return [part for target in node.targets for part in trees.walk(target)]
