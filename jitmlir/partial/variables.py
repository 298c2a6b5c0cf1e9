"""Which of a function's variables must hold their values where, for all that could look at them."""

from __future__ import annotations

import ast
import io
import re
import types

import numpy as np

from jitmlir.partial import scope, syntax
from jitmlir.partial.scope import Names
from jitmlir.partial.splitting import Splitter

#: Any other code may look among its caller's variables, as pandas' `query`, numexpr and debuggers do.
_PACKAGES_THAT_NEVER_LOOK = {"builtins", "numpy", "scipy", "matplotlib", "math", "time", "random", "logging"}
_TYPES_THAT_NEVER_LOOK = (list, dict, set, str, io.TextIOWrapper, np.ndarray)
_METHODS_THAT_NEVER_LOOK = {name for kind in _TYPES_THAT_NEVER_LOOK for name in dir(kind)}

_ARITHMETIC = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Constant)


class Variables:
    def __init__(self, body: list[ast.stmt], names: Names, splitter: Splitter) -> None:
        self._names, self._splitter = names, splitter
        self.liveness = scope.Liveness(body, reads=self._reads)
        self._holders = frozenset[str]().union(*map(self._may_hold_objects, syntax.own_nodes(body)))

    def needed_after(self, statement: ast.stmt) -> Names:
        """The rest hold numbers and new arrays that nothing will look at, so they need not be computed."""
        return self.liveness.after[statement] | self._holders

    def _reads(self, node: ast.AST) -> Names:
        parts = list(syntax.own_nodes([node]))
        if any(map(self._may_look_at_the_frame, parts)):
            return scope.used(node) | self._names
        # Even NumPy looks up the names in some strings, as in `np.r_["a, b"]`.
        texts = (
            part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)
        )
        return scope.used(node) | self._names.intersection(re.findall(r"\w+", " ".join(texts)))

    def _may_look_at_the_frame(self, node: ast.AST) -> bool:
        if not (isinstance(node, ast.Call) and self._splitter.is_foreign_call(node)):
            return False
        callee = self._splitter.meaning(node.func)
        if not isinstance(node.func, ast.Attribute):
            package = getattr(callee, "__module__", None) if type(callee).__module__ == "builtins" else None
        elif isinstance(module := self._splitter.meaning(node.func.value), types.ModuleType):
            package = module.__name__
        else:
            return node.func.attr not in _METHODS_THAT_NEVER_LOOK
        return callee is np.bmat or str(package).partition(".")[0] not in _PACKAGES_THAT_NEVER_LOOK

    def _may_hold_objects(self, node: ast.AST) -> Names:
        """The variables that it may bind to something whose lifetime matters."""
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value is not None:
            is_numpys = isinstance(node.value, ast.Call) and not self._splitter.is_foreign_call(node.value)
            is_new = isinstance(node.value, _ARITHMETIC) or (is_numpys and not self._is_built_in(node.value))
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            return frozenset() if is_new else scope.assigned(targets) & self._names
        if isinstance(node, ast.For):
            counts = isinstance(node.iter, ast.Call) and self._splitter.meaning(node.iter.func) is range
            return frozenset() if counts else scope.assigned([node.target])
        if isinstance(node, ast.withitem):
            return scope.assigned([node])
        return frozenset()

    def _is_built_in(self, call: ast.expr) -> bool:
        """`getattr`, `list` and the like give objects that exist already."""
        assert isinstance(call, ast.Call)
        return getattr(self._splitter.meaning(call.func), "__module__", None) == "builtins"
