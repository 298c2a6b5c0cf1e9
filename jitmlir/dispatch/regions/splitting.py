"""Splits statements at the calls that may not compile, so that the arithmetic round them can.

`y = a * f(b + c) + d` becomes `t0 = b + c; t1 = f(t0); y = a * t1 + d`, in Python's order of evaluation.
"""

from __future__ import annotations

import ast
import builtins
import types
from typing import Any

from jitmlir.dispatch.regions import compilable
from jitmlir.support.ownership import is_users
from jitmlir.syntax import rewriting, scope, trees
from jitmlir.syntax.introspection import package_of
from jitmlir.syntax.scope import Names

#: The fields that hold each kind's operands, all of which are always evaluated, in this order.
_OPERANDS: dict[type, tuple[str, ...]] = {
    ast.BinOp: ("left", "right"),
    ast.UnaryOp: ("operand",),
    ast.Compare: ("left", "comparators"),
    ast.Attribute: ("value",),
    ast.Subscript: ("value", "slice"),
    ast.Tuple: ("elts",),
    ast.List: ("elts",),
    ast.Call: ("func", "args", "keywords"),
}
_ORDER_MATTERS = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await, ast.Starred)
_WITH_RULES = ("numpy", "scipy", "math", "random", "heapq", "bisect", "functools", "itertools", "operator")


class Splitter:
    def __init__(self, namespace: dict[str, Any], variables: Names, steady: Names) -> None:
        self._namespace, self._variables = namespace, variables
        self._steady = steady  # variables that no call can rebind
        self._before: list[ast.stmt] = []
        self.temporaries: list[str] = []
        self.originals: dict[ast.stmt, ast.stmt] = {}
        self._needed_again: dict[ast.stmt, Names] = {}

    def meaning(self, node: ast.expr) -> Any:
        """What a dotted name now stands for. It only guides the cuts; tracing has the last word."""
        if isinstance(node, ast.Attribute):
            owner = self.meaning(node.value)
            return vars(owner).get(node.attr) if isinstance(owner, types.ModuleType) else None
        if isinstance(node, ast.Name) and node.id not in self._variables:
            return self._namespace.get(node.id, vars(builtins).get(node.id))
        return None

    def is_foreign_call(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call):
            return False
        callee = self.meaning(node.func)
        if callee is None:
            method = node.func.attr if isinstance(node.func, ast.Attribute) else None
            return method is None or not compilable.is_method(method)
        return not compilable.is_function(callee)

    def may_call_the_user(self, node: Any) -> bool:
        if not self.is_foreign_call(node):
            return False
        callee = self.meaning(node.func)
        if type(callee) is types.FunctionType:
            return callee.__globals__ is self._namespace or is_users(callee.__code__.co_filename)
        return callee is None or hasattr(type(callee), "_jitmlir_function")

    def calls_away(self, statement: ast.stmt) -> bool:
        """Whether it has no loop, and calls `print` or a function of a package that has no rules."""

        def is_away(callee: ast.expr) -> bool:
            found = self.meaning(callee)
            owner = self.meaning(callee.value) if isinstance(callee, ast.Attribute) else None
            is_the_users = type(found) is types.FunctionType and is_users(found.__code__.co_filename)
            is_elsewhere = isinstance(owner, types.ModuleType) and package_of(owner) not in _WITH_RULES
            return found is print or (is_elsewhere and not is_the_users)

        parts = list(trees.own_nodes([statement]))
        has_a_loop = any(isinstance(part, ast.For | ast.While) for part in parts)
        return not has_a_loop and any(is_away(part.func) for part in parts if isinstance(part, ast.Call))

    def has_work(self, node: ast.AST) -> bool:
        return any(
            isinstance(part, ast.BinOp | ast.AugAssign | ast.Compare | ast.For)
            or (isinstance(part, ast.Call) and not self.is_foreign_call(part))
            for part in trees.own_nodes([node])
        )

    def may_not_compile(self, statement: ast.stmt) -> bool:
        """Whether it makes a foreign call, or stores into an object."""
        places = [part for part in trees.walk(statement) if isinstance(part, ast.Attribute | ast.Subscript)]
        return self._calls_out(statement) or any(isinstance(place.ctx, ast.Store) for place in places)

    def _calls_out(self, node: ast.AST) -> bool:
        return any(map(self.is_foreign_call, trees.walk(node)))

    def block(self, block: list[ast.stmt]) -> list[ast.stmt]:
        """A copy, down to the expressions that change."""
        result: list[ast.stmt] = []
        for original in block:
            before: list[ast.stmt] = []
            self._before = before
            statement = self._statement(rewriting.shallow(original))
            self.originals[statement] = original
            for field in ("handlers", "cases"):
                if hasattr(statement, field):
                    setattr(statement, field, list(map(rewriting.shallow, getattr(statement, field))))
            for owner, field in trees.blocks(statement):
                setattr(owner, field, self.block(getattr(owner, field)))
            result += [*before, statement]
        return result

    def spent_by(self, statement: ast.stmt) -> list[str]:
        """The temporaries that it is the last to read, leaving aside the blocks inside it."""
        if trees.blocks(statement) and not isinstance(statement, ast.If):
            return []
        names = scope.used(statement.test if isinstance(statement, ast.If) else statement)
        return sorted(names.intersection(self.temporaries).difference(self._needed_again.get(statement, ())))

    def _statement(self, node: Any) -> Any:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Yield):
            node.value = self._statement(rewriting.shallow(node.value))
            return node
        field = "test" if isinstance(node, ast.If) else "value"
        kinds = ast.Assign | ast.AugAssign | ast.Expr | ast.Return | ast.If | ast.Yield
        value = getattr(node, field) if isinstance(node, kinds) else None
        if value is None or not self.has_work(value) or _order_matters(value):
            return node
        if isinstance(node, ast.AugAssign) and not self._is_steady(node.target):
            return self._update(node)
        targets = getattr(node, "targets", [])
        value = self._split(value)
        binds_names = all(isinstance(target, ast.Name | ast.Tuple) for target in targets)
        stays_in_python = isinstance(node, ast.If | ast.Return | ast.Yield) or not binds_names
        is_mixed = isinstance(node, ast.AugAssign) and self.is_foreign_call(value)
        # `if a and b` tests each operand's truth once; by way of a variable it would test one twice.
        is_logic = isinstance(value, ast.BoolOp | ast.IfExp | ast.UnaryOp) or _is_chain(value)
        is_test = isinstance(node, ast.If) and is_logic
        setattr(node, field, self._kept(value) if (stays_in_python or is_mixed) and not is_test else value)
        return node

    def _update(self, node: ast.AugAssign) -> ast.stmt:
        """`x.y += z` reads its target first, so it becomes `t = x.y; t += z; x.y = t`."""
        target: Any = rewriting.shallow(node.target)
        is_of_an_array = isinstance(getattr(target, "slice", None), ast.Slice | ast.Tuple)
        if is_of_an_array or isinstance(target, ast.Name) or _order_matters(target):
            return node
        for holder, key in _slots(target):
            holder[key] = self._kept(self._split(holder[key]))
        reading = rewriting.shallow(target)
        reading.ctx = ast.Load()
        current: Any = self._kept(reading)
        self._needed_again[self._before[-1]] = scope.used(target)
        node.target = ast.copy_location(ast.Name(current.id, ast.Store()), target)
        self._before.append(self._statement(node))
        self._needed_again[node] = frozenset([current.id])
        return ast.copy_location(ast.Assign([target], current), node)

    def _is_steady(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return node.id in self._steady or node.id in self.temporaries
        return isinstance(node, ast.Constant)

    def _kept(self, node: ast.expr) -> ast.expr:
        """Evaluate it now, in a statement of its own."""
        if self._is_steady(node):
            return node
        self.temporaries.append(f".t{len(self.temporaries)}")
        self._before += rewriting.placed([rewriting.assign(self.temporaries[-1], node)], node)
        return ast.copy_location(ast.Name(self.temporaries[-1], ast.Load()), node)

    def _split(self, node: Any) -> Any:
        unpacks_keywords = any(keyword.arg is None for keyword in getattr(node, "keywords", ()))
        if type(node) not in _OPERANDS or _is_chain(node) or unpacks_keywords:
            return node
        node, is_foreign = rewriting.shallow(node), self.is_foreign_call(node)
        slots = _slots(node)
        operands = [holder[key] for holder, key in slots]
        calling = [n for n, operand in enumerate(operands) if self._calls_out(operand)]
        working = [n for n, operand in enumerate(operands) if is_foreign and self.has_work(operand)]
        last_call = max(calling, default=-1)
        for position, (holder, key) in enumerate(slots[: max([last_call, *working]) + 1]):
            operand = holder[key]
            is_callee = isinstance(node, ast.Call) and position == 0
            if is_callee and not (is_foreign and last_call > 0):
                # Looking a function up late is harmless, unless a foreign call in between could change it.
                if isinstance(operand, ast.Attribute) and self.meaning(operand) is None:
                    holder[key] = rewriting.shallow(operand)
                    holder[key].value = self._kept(self._split(operand.value))
                elif not isinstance(operand, ast.Name | ast.Attribute):
                    holder[key] = self._kept(operand)
                continue
            operand = self._split(operand)
            can_wait = position == last_call and not is_foreign and not self.is_foreign_call(operand)
            holder[key] = operand if can_wait else self._kept(operand)
        return node


def _order_matters(node: ast.AST) -> bool:
    return any(isinstance(part, _ORDER_MATTERS) for part in trees.walk(node))


def _is_chain(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare) and len(node.ops) > 1


def _slots(node: Any) -> list[tuple[Any, Any]]:
    """Where each operand is held, as a container and a key. The containers are made the node's own."""
    slots: list[tuple[Any, Any]] = []
    for field in _OPERANDS[type(node)]:
        value = getattr(node, field)
        if field == "keywords":
            node.keywords = list(map(rewriting.shallow, value))
            slots += [(vars(keyword), "value") for keyword in node.keywords]
        elif isinstance(value, list):
            setattr(node, field, items := list(value))
            slots += [(items, position) for position in range(len(items))]
        else:
            slots.append((vars(node), field))
    return slots
