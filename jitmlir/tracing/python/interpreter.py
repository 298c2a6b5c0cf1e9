"""Walks the syntax tree. `expressions.py` and `statements.py` fill in what each kind of node does."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import BuiltinFunctionType, ModuleType

import numpy as np

from jitmlir.ir.core import Value
from jitmlir.support.location import Location
from jitmlir.support.markers import UNBOUND
from jitmlir.support.ownership import installed_module, is_users
from jitmlir.support.reasons import Code, TooLarge, Unsupported, WillRaise
from jitmlir.syntax import trees
from jitmlir.syntax.scope import mentioned
from jitmlir.tracing import exits, forms, joins, prelude, shared
from jitmlir.tracing.frames import Frame, Local
from jitmlir.tracing.objects import boxing, python_calls, rows
from jitmlir.tracing.python import numbers, operators
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import IMPOSSIBLE, AVal, Rows, Union, Unread, is_unknown

#: Past this many statements, inlined and unrolled ones included, compiling would take too long.
MAX_STATEMENTS = 5000


_SELDOM_REBOUND = (type, ModuleType, BuiltinFunctionType, np.ufunc)

EXPRESSIONS: dict[type, Callable[[Trace, AVal], AVal]] = {}
STATEMENTS: dict[type, Callable[[Trace, AVal], AVal]] = {}


def locate(t: Trace, node: ast.stmt | ast.expr) -> None:
    definition, location = t.frame.definition, t.b.location
    if t.frame.is_in_library or prelude.holds(definition.filename):  # its work is that of the calling line
        return
    if location != (definition.filename, node.lineno, definition.name):
        t.b.location = Location(definition.filename, node.lineno, definition.name)


def _rows_at_hand(t: Trace, node: ast.stmt) -> list[Rows]:
    """The unboxed containers that a statement has been at work on, leaving aside the blocks inside it."""
    if t.frame.statement is not node:
        return []
    parts = (part for part in trees.children(node) if isinstance(part, ast.expr))
    scopes = ((t.frame.scope_of(name), name) for part in parts for name in sorted(mentioned(part)))
    values = [t.local(scope, name) for scope, name in scopes if scope] + [x for _, x in t.frame.evaluated]
    return [value for value in values if isinstance(value, Rows)]


@contextmanager
def running(t: Trace, node: ast.stmt) -> Iterator[None]:
    """Trace a statement or a loop's header, which is where Python takes over if that raises."""
    t.frame.statement, t.frame.evaluated = node, []
    locate(t, node)
    try:
        yield
    except Unsupported as problem:
        if not problem.remedy and (unboxed := _rows_at_hand(t, node)):
            raise rows.must_be_real(*unboxed) from None
        if isinstance(problem, WillRaise) and t.tries and t.tries[-1].conditions == t.conditions:
            raise problem.as_part_of(f"a `try` statement that always meets an error ({problem})") from None
        if isinstance(problem, WillRaise) and t.has_branched:
            exits.leave_to_raise(t, str(problem), certain=False)
        if problem.location is None:
            _blame(t, problem)
        raise


def _blame(t: Trace, problem: Unsupported) -> None:
    """What an installed package does is put down to the user's line that called it."""
    problem.location, own = t.b.location, t.frames[0].definition.filename
    callers = [one for one in exits.callers(t) if one.filename == own or is_users(one.filename)]
    package = installed_module(problem.location.filename).partition(".")[0] if problem.location else ""
    if package and callers and callers[-1] != problem.location:
        problem.location, problem.reason = callers[-1], Code.PACKAGE.of(package, problem.reason.text)


def run_block(t: Trace, block: list[ast.stmt]) -> None:
    for node in block:
        with running(t, node):
            t.statements += 1
            t.on_statement()
            if t.statements > MAX_STATEMENTS:
                raise TooLarge(Code.LIMIT.of(f"more than {MAX_STATEMENTS} statements"))
            if type(node) not in STATEMENTS:
                raise Unsupported(f"a `{type(node).__name__.lower()}` statement")
            STATEMENTS[type(node)](t, node)


def run_frame(t: Trace, frame: Frame, prologue: Callable[[], None] = lambda: None) -> AVal:
    """Trace a call whose arguments have been bound, and give its result."""

    def body() -> None:
        prologue()
        run_block(t, frame.definition.body)

    frame.called_from, frame.size_on_entry = t.b.location, t.size
    t.frames.append(frame)
    try:
        frame.returns = joins.Join(t)
        frame.returns.follow(body)
        result = frame.returns.close(frame.definition.captured)
    finally:
        t.frames.pop()
        t.b.location = frame.called_from
    if t.frames and any(isinstance(key, Local) for key in t.shared.values):
        t.set_variables(t.variables(t.frame))
    return result


def evaluate(t: Trace, node: ast.expr, is_needed: bool = True) -> AVal:
    """Unless it `is_needed`, an object that has been fetched is not looked into."""
    if isinstance(node, ast.Constant):
        return node.value
    frame = t.frame
    if isinstance(node, ast.Name) and node.id not in frame.definition.rebound_in_expressions:
        value = variable(t, node.id)
        if not (frame.is_in_library or node.id in frame.locals or isinstance(value, _SELDOM_REBOUND)):
            frame.evaluated.append((node, value))  # a call later in the statement may assign to it
        return value
    if type(node) not in EXPRESSIONS:
        raise Unsupported(f"an expression of the kind {type(node).__name__}")
    earlier, made = len(frame.evaluated), len(t.heap)
    value = EXPRESSIONS[type(node)](t, node)
    if type(value) in (list, dict) and t.heap.number(value) >= made and id(value) not in t.heap.sites:
        value = boxing.made_at(t, t.site(node), value)
    frame.evaluated[earlier:] = [(node, value)]
    if is_needed and isinstance(value, Unread):
        frame.evaluated[earlier:] = [(node, value := boxing.unbox(t, value))]
    return value


def variable(t: Trace, name: str) -> AVal:
    scope = t.frame.scope_of(name)
    if scope is None:
        is_global = name in t.frame.definition.globals
        return t.hints.settled(shared.free_variable(t, t.frame.function, name, is_global))

    def unbound() -> None:
        raise WillRaise(f"{name} is not bound")

    value = t.local(scope, name)
    if value is UNBOUND:
        unbound()
    for tag, alternative in value.cases() if isinstance(value, Union) else ():
        if alternative is UNBOUND:
            joins.branch(t, forms.has_tag(t, value, tag), unbound, lambda: None)
            value = _narrowed(value, lambda case: case is not UNBOUND)
            if scope is t.frame:
                scope.variables[name] = value
    return t.hints.settled(value)


def _narrowed(union: Union, is_possible: Callable[[AVal], bool]) -> AVal:
    rest = Union(union.tag, [case if is_possible(case) else IMPOSSIBLE for case in union.alternatives])
    return rest.cases()[0][1] if len(rest.cases()) == 1 else rest if rest.cases() else union


def narrow(t: Trace, test: ast.expr, holds: bool) -> None:
    """Having tested whether a variable is None, drop the types that it cannot have."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) == holds:
        for part in test.values:
            narrow(t, part, holds)
    match test:
        case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
            value, is_none = t.frame.variables.get(name), holds == isinstance(op, ast.Is)
            if isinstance(value, Union) and name not in t.frame.definition.rebound_in_expressions:
                t.frame.variables[name] = _narrowed(value, lambda x: (x is None) == is_none or is_unknown(x))


def _truth(t: Trace, node: ast.expr) -> bool | Value:
    value = evaluate(t, node)
    if not any(map(is_unknown, value.alternatives if isinstance(value, Union) else [value])):
        return operators.truth(t, value, node)
    answer = python_calls.or_else(t, node, lambda: numbers.boolean(operators.truth(t, value)), bool, [value])
    return numbers.condition(t, boxing.unbox(t, answer))


def condition(t: Trace, node: ast.expr) -> bool | Value:
    """The truth of an expression, without merging the operands of `and` and `or` into one value."""
    if not isinstance(node, ast.BoolOp):
        return _truth(t, node)

    def chain(operands: Sequence[ast.expr]) -> AVal:
        earlier = len(t.frame.evaluated)
        first = condition(t, operands[0])
        if len(operands) == 1:
            return numbers.boolean(first)
        stops_at = isinstance(node.op, ast.Or)

        def rest() -> AVal:
            t.frame.evaluated[earlier:] = [(operands[0], not stops_at)]
            narrow(t, operands[0], not stops_at)
            return chain(operands[1:])

        return joins.branch(t, first, *((lambda: True, rest) if stops_at else (rest, lambda: False)))

    earlier = len(t.frame.evaluated)
    result = chain(node.values)
    t.frame.evaluated[earlier:] = [(node, result)]
    return operators.truth(t, result)
