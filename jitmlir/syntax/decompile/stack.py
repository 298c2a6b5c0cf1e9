"""Runs straight-line bytecode on a stack of syntax, giving expressions and simple statements.

Nothing here checks that the instructions make sense together: a wrong guess fails to compile back.
"""

from __future__ import annotations

import ast
import enum
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any, NamedTuple

from jitmlir.syntax.decompile.instructions import Instruction, Unrecoverable
from jitmlir.syntax.decompile.syntax import constant, is_none, placed, spanning

Nested = Callable[[CodeType], Any]  # gives the syntax of a nested code object


class Marker(enum.Enum):
    """What is on the stack without being a value of the program."""

    ITERATOR = enum.auto()
    HIDDEN = enum.auto()  # such as `__exit__`, or a variable that an inlined comprehension sets aside


class Slot(NamedTuple):
    """An item being unpacked. The target that it is stored to belongs in `targets`."""

    targets: list[ast.expr]
    starred: bool = False


class Clauses(NamedTuple):
    """A comprehension that lacks only its first iterable."""

    kind: Any
    elements: list[ast.expr]
    generators: list[ast.comprehension]

    def over(self, iterable: ast.expr) -> list[ast.comprehension]:
        first, *rest = self.generators
        return [ast.comprehension(first.target, iterable, first.ifs, 0), *rest]


class _InPlace(NamedTuple):
    op: ast.operator
    value: ast.expr


_BINARY: dict[str, type[ast.operator]] = {
    **{"+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div, "//": ast.FloorDiv, "%": ast.Mod},
    **{"**": ast.Pow, "@": ast.MatMult, "<<": ast.LShift, ">>": ast.RShift},
    **{"&": ast.BitAnd, "|": ast.BitOr, "^": ast.BitXor},
}
_UNARY: dict[str, type[ast.unaryop]] = {
    "UNARY_NEGATIVE": ast.USub,
    "UNARY_POSITIVE": ast.UAdd,
    "UNARY_INVERT": ast.Invert,
    "UNARY_NOT": ast.Not,
}
COMPARISONS: dict[str, dict[Any, type[ast.cmpop]]] = {
    "COMPARE_OP": {"<": ast.Lt, "<=": ast.LtE, "==": ast.Eq, "!=": ast.NotEq, ">": ast.Gt, ">=": ast.GtE},
    "IS_OP": {0: ast.Is, 1: ast.IsNot},
    "CONTAINS_OP": {0: ast.In, 1: ast.NotIn},
}
_CONVERSIONS = (-1, ord("s"), ord("r"), ord("a"))
_CONTROL = {
    *("BRANCH", "OR", "AND", "FOR_ITER", "ELEMENT", "INNER_CLAUSES", "WITH", "TRY", "CHECK_EXC_MATCH"),
    *("RETURN_VALUE", "RAISE_VARARGS", "RERAISE"),
}


def _spread(iterable: ast.expr) -> list[ast.expr]:
    match iterable:
        case ast.Constant(frozenset() as items):
            return [constant(item) for item in items]
        case ast.Tuple(items):
            return items
    return [spanning(ast.Starred(iterable, ast.Load()))]


def _pieces(text: ast.expr) -> list[ast.expr]:
    return text.values if isinstance(text, ast.JoinedStr) else [text]


def _set_attribute(function: ast.FunctionDef | ast.Lambda, which: int, value: Any) -> None:
    if which == 8:  # the closure follows from the names that the function uses
        return
    signature = function.args
    if which == 1:
        signature.defaults = value.elts
    elif which == 2:
        defaults = {key.value: default for key, default in zip(value.keys, value.values, strict=True)}
        signature.kw_defaults = [defaults.get(parameter.arg) for parameter in signature.kwonlyargs]
    elif isinstance(function, ast.FunctionDef):
        if which == 4:
            names, values = value.elts[::2], value.elts[1::2]
        else:  # a function that returns them
            names, values = value.body[-1].value.keys, value.body[-1].value.values
        annotations = dict(zip((name.value for name in names), values, strict=True))
        function.returns = annotations.get("return")
        for parameter in ast.iter_child_nodes(signature):
            if isinstance(parameter, ast.arg):
                parameter.annotation = annotations.get(parameter.arg)


class Stack:
    def __init__(self, nested: Nested, items: Iterable[Any] = ()) -> None:
        self.nested = nested
        self.items = list(items)
        self.statements: list[ast.stmt] = []
        self._loaded_at: dict[int, object] = {}  # a comprehension is called at the position of its code
        self._age: dict[ast.AST, int] = {}
        self._targets: dict[ast.expr, list[ast.expr]] = {}  # of the assignment in progress, by value

    @property
    def between_statements(self) -> bool:
        return all(isinstance(item, Marker) for item in self.items)

    def run(self, node: Instruction, stop: Callable[[Instruction], bool]) -> Instruction:
        """Run from `node` to where paths part or meet, or `stop` holds, and give that instruction."""
        while node.op not in _CONTROL and not stop(node):
            if (value := self._value(node)) is not None:
                self.items.append(value if hasattr(value, "lineno") else placed(value, node.positions))
            elif not self._shuffle(node) and not self._extend(node):
                self._effect(node)
            if self.items and isinstance(self.items[-1], ast.expr):
                self._age.setdefault(self.items[-1], len(self._age))
            if self._targets and self.between_statements:
                self._finish_assignment()
            node = node.next
            if node.entries > 1:
                break
        return node

    def pop(self) -> Any:
        return self.items.pop()

    def take(self, count: int) -> list[Any]:
        return [self.items.pop() for _ in range(count)][::-1]

    def _value(self, node: Instruction) -> Any:
        """The expression that an instruction computes, if it computes one."""
        arg, pop, take, load = node.arg, self.pop, self.take, ast.Load()
        match node.op:
            case "LOAD_FAST" | "LOAD_GLOBAL" | "LOAD_DEREF" | "LOAD_CLOSURE":
                return ast.Name(arg, load)
            case "LOAD_CONST" if not isinstance(arg, CodeType):
                return constant(arg)
            case "LOAD_ATTR":
                return ast.Attribute(pop(), arg, load)
            case "BINARY_SUBSCR":
                container, index = take(2)
                return ast.Subscript(container, index, load)
            case "BINARY_OP" if arg in _BINARY:
                left, right = take(2)
                return ast.BinOp(left, _BINARY[arg](), right)
            case "CALL" | "CALL_KW":
                return self._call(node)
            case "BUILD_SLICE":
                lower, upper, *step = take(arg)
                return ast.Slice(None if is_none(lower) else lower, None if is_none(upper) else upper, *step)
            case "BUILD_TUPLE":
                return ast.Tuple(take(arg), load)
            case "BUILD_LIST":
                return ast.List(take(arg), load)
            case "BUILD_SET":
                return ast.Set(take(arg))
            case "BUILD_MAP":
                pairs = take(2 * arg)
                return ast.Dict(pairs[::2], pairs[1::2])
            case "BUILD_CONST_KEY_MAP":
                return ast.Dict(pop().elts, take(arg))
            case "LIST_TO_TUPLE":
                return ast.Tuple(pop().elts, load)
            case op if op in _UNARY:
                return ast.UnaryOp(_UNARY[op](), pop())
            case op if op in COMPARISONS:
                left, right = take(2)
                return ast.Compare(left, [COMPARISONS[op][arg]()], [right])
            case "CALL_FUNCTION_EX":
                mapping = pop() if arg else ast.Dict([], [])
                named: Any = zip(mapping.keys, mapping.values, strict=True)
                keywords = [spanning(ast.keyword(key and key.value, value)) for key, value in named]
                function, arguments = take(2)
                return ast.Call(function, _spread(arguments), keywords)
            case "LOAD_SUPER_ATTR":
                (name, explicit), (function, *arguments) = arg, take(3)
                return ast.Attribute(ast.Call(function, arguments if explicit else [], []), name, load)
            case "CONVERT_VALUE":
                return ast.FormattedValue(pop(), _CONVERSIONS[arg], None)
            case "FORMAT_VALUE":
                spec = ast.JoinedStr(_pieces(pop())) if arg & 4 else None
                value, conversion = pop(), _CONVERSIONS[arg & 3]
                if isinstance(value, ast.FormattedValue):
                    conversion, value = value.conversion, value.value
                return ast.JoinedStr([ast.FormattedValue(value, conversion, spec)])
            case "BUILD_STRING":
                return ast.JoinedStr([piece for part in take(arg) for piece in _pieces(part)])
            case "NAME_VALUE" if self.items[-1] not in self._targets:
                return spanning(ast.NamedExpr(placed(ast.Name(arg, ast.Store()), node.positions), pop()))
            case "YIELD_VALUE":
                return ast.Yield(pop())
            case "FOLDED":
                count, build = arg
                return build(*take(count))
            case "CLAUSES":
                _, iterable = take(2)
                return arg.kind(*arg.elements, arg.over(iterable))
            case "LOAD_ASSERTION_ERROR":
                return ast.Assert(ast.Constant(False), None)
            case "IMPORT_NAME":
                level, names = take(2)
                if is_none(names):
                    return ast.Import([ast.alias(arg)])
                return ast.ImportFrom(arg or None, [], level.value)
        return None

    def _call(self, node: Instruction) -> Any:
        names = [name.value for name in self.pop().elts] if node.op == "CALL_KW" else []
        named = zip(names, self.take(len(names)), strict=True)
        keywords = [spanning(ast.keyword(name, value)) for name, value in named]
        function, *arguments = self.take(node.arg - len(names) + 1)
        below = self.items[-1] if self.items else None
        # These three calls take their one argument where a method takes `self`.
        if isinstance(function, ast.FunctionDef):
            function.decorator_list.insert(0, self.pop())
            return function
        if isinstance(below, ast.Assert) and node.next.op == "RAISE_VARARGS":
            below.msg = function
            return self.pop()
        if isinstance(below, Clauses) and self._loaded_at.get(id(below)) == node.positions:
            self.pop()
            return below.kind(*below.elements, below.over(function))
        return ast.Call(function, arguments, keywords)

    def _shuffle(self, node: Instruction) -> bool:
        items, arg = self.items, node.arg
        match node.op:
            case "COPY":
                items.append(items[-arg])
            case "SWAP":
                items[-1], items[-arg] = items[-arg], items[-1]
            case "BINARY_OP":
                items.append(_InPlace(_BINARY[arg[:-1]](), self.take(2)[1]))
            case "LOAD_CONST":
                items.append(self.nested(arg))
                self._loaded_at[id(items[-1])] = node.positions
            case "LOAD_FAST_AND_CLEAR" | "RETURN_GENERATOR":
                items.append(Marker.HIDDEN)
            case "LEAVE":
                self.take(arg)
            case "GET_ITER":
                pass
            case _:
                return False
        return True

    def _extend(self, node: Instruction) -> bool:
        """Add to the display or the function that is being built."""
        match node.op:
            case "LIST_APPEND" | "SET_ADD":
                item = self.pop()
                self.items[-1].elts.append(item)
            case "LIST_EXTEND" | "SET_UPDATE":
                more = _spread(self.pop())
                self.items[-1].elts += more
            case "MAP_ADD":
                key, value = self.take(2)
                self.items[-1].keys.append(key)
                self.items[-1].values.append(value)
            case "DICT_MERGE" | "DICT_UPDATE":
                value = self.pop()
                written_out = isinstance(value, ast.Dict) and value.keys
                self.items[-1].keys += value.keys if written_out else [None]
                self.items[-1].values += value.values if written_out else [value]
            case "SET_FUNCTION_ATTRIBUTE":
                value = self.items.pop(-2)
                _set_attribute(self.items[-1], node.arg, value)
            case _:
                return False
        return True

    def _effect(self, node: Instruction) -> None:
        action, _, place = node.op.partition("_")
        if action == "STORE":
            self._store(self._target(node, place, ast.Store()), self.pop())
        elif action == "DELETE":
            self.statements.append(spanning(ast.Delete([self._target(node, place, ast.Del())])))
        elif action == "UNPACK":
            before, after = (node.arg % 256, node.arg // 256) if place == "EX" else (node.arg, -1)
            target = placed(ast.Tuple([], ast.Store()), node.positions)
            self._store(target, self.pop())
            self.items += [Slot(target.elts, at == before) for at in reversed(range(before + 1 + after))]
        elif node.op == "NAME_VALUE":
            self._store(self._target(node, "FAST", ast.Store()), self.items[-1])
        elif node.op == "IMPORT_FROM":
            source = self.items[-1]
            if isinstance(source, ast.ImportFrom):
                source.names.append(ast.alias(node.arg))
            self.items.append(source if isinstance(source, ast.alias) else source.names[-1])
        elif node.op == "POP_TOP" and isinstance(self.items[-1], Slot):
            store = node
            while store.op == "POP_TOP":  # all that is left of the first store in `_, _ = pair`
                store = store.next
            self._store(self._target(store, "FAST", ast.Store()), self.pop())
        elif node.op == "POP_TOP":
            value = self.pop()
            if isinstance(value, ast.expr | ast.stmt):
                self.statements.append(value if isinstance(value, ast.stmt) else spanning(ast.Expr(value)))
        else:
            raise Unrecoverable(f"it uses the instruction {node.op}")

    def _target(self, node: Instruction, place: str, context: ast.expr_context) -> ast.expr:
        if place == "SUBSCR":
            container, index = self.take(2)
            return placed(ast.Subscript(container, index, context), node.positions)
        if place == "ATTR":
            return placed(ast.Attribute(self.pop(), node.arg, context), node.positions)
        return placed(ast.Name(node.arg, context), node.positions)

    def _store(self, target: Any, value: Any) -> None:
        match value:
            case ast.expr():
                self._targets.setdefault(value, []).append(target)
            case Slot(targets, starred):
                targets.append(spanning(ast.Starred(target, ast.Store())) if starred else target)
            case _InPlace(op, operand):
                self.statements.append(spanning(ast.AugAssign(target, op, operand)))
            case ast.FunctionDef():
                self.statements.append(value)
            case ast.Import([module]):
                module.asname = None if module.name.partition(".")[0] == target.id else target.id
                self.statements.append(value)
            case ast.alias():
                value.asname = None if value.name == target.id else target.id

    def _finish_assignment(self) -> None:
        # The compiler may reorder the stores of `a, b = b, a`, but never the values.
        values = sorted(self._targets, key=self._age.__getitem__)
        value, targets = values[0], self._targets[values[0]]
        if len(values) > 1:
            value = spanning(ast.Tuple(values, ast.Load()))
            targets = [spanning(ast.Tuple([self._targets[item][0] for item in values], ast.Store()))]
        while isinstance(value, ast.NamedExpr):  # `a = b = 0` compiles as `b = (a := 0)` does
            targets, value = [value.target, *targets], value.value
        self.statements.append(spanning(ast.Assign(targets, value)))
        self._targets = {}
