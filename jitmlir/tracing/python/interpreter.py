"""Walks the syntax tree. `expressions.py` and `statements.py` fill in what each kind of node does."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from jitmlir.ir.core import Location, Value
from jitmlir.support.markers import UNBOUND
from jitmlir.support.reasons import Code, TooLarge, Unsupported, WillRaise
from jitmlir.tracing import exits, forms, joins, library, shared
from jitmlir.tracing.python import numbers, operators
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import IMPOSSIBLE, AVal, Union

#: Past this many statements, inlined and unrolled ones included, compiling would take too long.
MAX_STATEMENTS = 5000


EXPRESSIONS: dict[type, Callable[[Trace, AVal], AVal]] = {}
STATEMENTS: dict[type, Callable[[Trace, AVal], AVal]] = {}


def locate(t: Trace, node: ast.stmt | ast.expr) -> None:
    definition, location = t.frame.definition, t.b.location
    if library.holds(definition.filename):  # its work is put down to the line that called it
        return
    if location != (definition.filename, node.lineno, definition.name):
        t.b.location = Location(definition.filename, node.lineno, definition.name)


@contextmanager
def running(t: Trace, node: ast.stmt) -> Iterator[None]:
    """Trace a statement or a loop's header, which is where Python takes over if that raises."""
    t.frame.statement, t.frame.evaluated = node, []
    locate(t, node)
    try:
        yield
    except Unsupported as problem:
        if isinstance(problem, WillRaise) and t.has_branched:
            exits.leave_to_raise(t, str(problem), certain=False)
        problem.location = problem.location or t.b.location
        raise


def run_block(t: Trace, block: list[ast.stmt]) -> None:
    for node in block:
        with running(t, node):
            t.statements += 1
            if t.statements > MAX_STATEMENTS:
                raise TooLarge(Code.LIMIT.of(f"more than {MAX_STATEMENTS} statements"))
            if type(node) not in STATEMENTS:
                kind = type(node).__name__.lower()
                raise Unsupported(Code.HANDLER.of(kind) if kind == "try" else f"a `{kind}` statement")
            STATEMENTS[type(node)](t, node)


def evaluate(t: Trace, node: ast.expr) -> AVal:
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name) and node.id not in t.frame.definition.rebound_in_expressions:
        return variable(t, node.id)
    if type(node) not in EXPRESSIONS:
        raise Unsupported(f"an expression of the kind {type(node).__name__}")
    frame, earlier = t.frame, len(t.frame.evaluated)
    value = EXPRESSIONS[type(node)](t, node)
    frame.evaluated[earlier:] = [(node, value)]
    return value


def variable(t: Trace, name: str) -> AVal:
    scope = t.frame.scope_of(name)
    if scope is None:
        is_global = name in t.frame.definition.globals
        return t.hints.settled(shared.free_variable(t, t.frame.function, name, is_global))

    def unbound() -> None:
        raise WillRaise(f"{name} is not bound")

    value = scope.variables.get(name, UNBOUND)
    if value is UNBOUND:
        unbound()
    for tag, alternative in value.cases() if isinstance(value, Union) else ():
        if alternative is UNBOUND:
            joins.branch(t, forms.has_tag(t, value, tag), unbound, lambda: None)
            value = Union(value.tag, [IMPOSSIBLE if case is UNBOUND else case for case in value.alternatives])
            value = value.cases()[0][1] if len(value.cases()) == 1 else value
            if scope is t.frame:
                scope.variables[name] = value
    return t.hints.settled(value)


def condition(t: Trace, node: ast.expr) -> bool | Value:
    """The truth of an expression, without merging the operands of `and` and `or` into one value."""
    if not isinstance(node, ast.BoolOp):
        return operators.truth(t, evaluate(t, node))

    def chain(operands: Sequence[ast.expr]) -> AVal:
        earlier = len(t.frame.evaluated)
        first = condition(t, operands[0])
        if len(operands) == 1:
            return numbers.boolean(first)
        stops_at = isinstance(node.op, ast.Or)

        def rest() -> AVal:
            t.frame.evaluated[earlier:] = [(operands[0], not stops_at)]
            return chain(operands[1:])

        return joins.branch(t, first, *((lambda: True, rest) if stops_at else (rest, lambda: False)))

    earlier = len(t.frame.evaluated)
    result = chain(node.values)
    t.frame.evaluated[earlier:] = [(node, result)]
    return operators.truth(t, result)
