"""Expressions."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from jitmlir.support.reasons import Code, NeedsConstant, Unsupported, WillRaise
from jitmlir.syntax import desugaring, rewriting, trees
from jitmlir.tracing import constants, joins, outside
from jitmlir.tracing.objects import api, boxing, containers, python_calls, streams
from jitmlir.tracing.python import calls, inlining, iteration, numbers, objects, operators, subscripts
from jitmlir.tracing.python.interpreter import EXPRESSIONS, condition, evaluate, locate, narrow, variable
from jitmlir.tracing.python.targets import bind
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal, attempt, is_concrete, is_immutable, kind_of


def _short_circuit(t: Trace, is_or: bool, operands: Sequence[tuple[Any, Callable[[], AVal]]]) -> AVal:
    """Each operand has a part of the syntax, which Python must not test again once it has been passed."""
    (part, operand), *others = operands
    first = operand()
    if not others:
        return first

    def rest() -> AVal:
        t.frame.evaluated.append((part, not is_or))
        return _short_circuit(t, is_or, others)

    paths = (lambda: first, rest)
    return joins.branch(t, operators.truth(t, first), *(paths if is_or else paths[::-1]))


def _bool_op(t: Trace, node: ast.BoolOp) -> AVal:
    operands = [(operand, functools.partial(evaluate, t, operand)) for operand in node.values]
    return _short_circuit(t, isinstance(node.op, ast.Or), operands)


def _compare(t: Trace, node: ast.Compare) -> AVal:
    values = [evaluate(t, node.left)]

    def link(position: int) -> AVal:
        values[position + 1 :] = [evaluate(t, node.comparators[position])]
        locate(t, node)
        if len(node.ops) == 1:
            return _operator(t, node, type(node.ops[0]), *values)
        return operators.binary(t, type(node.ops[position]), *values[-2:])

    return _short_circuit(t, False, [((node, n), functools.partial(link, n)) for n in range(len(node.ops))])


def _binary(t: Trace, node: ast.BinOp) -> AVal:
    left, right = evaluate(t, node.left), evaluate(t, node.right)
    locate(t, node)
    return _operator(t, node, type(node.op), left, right)


def _operator(t: Trace, node: ast.expr, op: type, *operands: AVal) -> AVal:
    rule: Callable[..., AVal] = operators.binary if len(operands) == 2 else operators.unary
    compiled = functools.partial(rule, t, op, *operands, node)
    if op is ast.In:
        return python_calls.or_else(t, node, compiled, operator.contains, operands[::-1])
    if op not in operators.OPERATORS:
        return compiled()
    return python_calls.or_else(t, node, compiled, operators.OPERATORS[op][0], operands)


def _unary(t: Trace, node: ast.UnaryOp) -> AVal:
    if isinstance(node.op, ast.Not):
        return numbers.logical_not(t, condition(t, node.operand))
    return _operator(t, node, type(node.op), evaluate(t, node.operand))


def attribute(t: Trace, owner: AVal, node: ast.Attribute, calling: ast.expr | None) -> AVal:
    if node.attr.startswith("__") and not node.attr.endswith("__"):
        raise Unsupported("a private attribute, whose name is mangled")
    t.frame.calling = calling
    return t.hints.settled(
        objects.each_case(t, owner, lambda one: objects.attribute(t, one, node.attr), calling)
    )


def _attribute(t: Trace, node: ast.Attribute) -> AVal:
    owner = evaluate(t, node.value)
    if isinstance(owner, ModuleType) or (node.attr.startswith("__") and not node.attr.endswith("__")):
        return attribute(t, owner, node, node)
    return python_calls.or_else(t, node, lambda: attribute(t, owner, node, node), getattr, (owner, node.attr))


def _subscript(t: Trace, node: ast.Subscript) -> AVal:
    subscripts.announce(t, node)
    container, key = evaluate(t, node.value), evaluate(t, node.slice)
    locate(t, node)
    subscripts.confirm(t, node, container, key)
    compiled = functools.partial(objects.get_item, t, container, key, node)
    return t.hints.settled(python_calls.or_else(t, node, compiled, operator.getitem, (container, key)))


def _spread(t: Trace, nodes: Sequence[ast.expr]) -> list[AVal]:
    values: list[AVal] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            values += (items := tuple(iteration.unrolled(t, evaluate(t, node.value))))
            t.frame.evaluated.append((node.value, items))
        else:
            values.append(evaluate(t, node))
    return values


def _mapping(t: Trace, node: ast.expr) -> dict[AVal, AVal]:
    mapping = outside.opened(t, evaluate(t, node))
    if type(mapping) is not dict:
        raise Unsupported(outside.unfit("`**` on {}", mapping))
    t.frame.evaluated.append((node, dict(mapping)))
    return mapping


def _dict(t: Trace, node: ast.Dict) -> AVal:
    pairs: list[tuple[AVal, AVal]] = []
    for key, value in zip(node.keys, node.values, strict=True):
        pairs += [(evaluate(t, key), evaluate(t, value))] if key else _mapping(t, value).items()
    if (site := t.site(node)) in t.lessons.real:
        made = boxing.made_at(t, site, {})
        for pair in pairs:
            containers.set_item(t, made, *pair)
        return made
    try:
        return t.heap.add({objects.key_of(t, key): value for key, value in pairs})
    except Unsupported as problem:
        raise problem.unless_real([site]) from None


def _folded(t: Trace, node: ast.Set) -> frozenset[object] | None:
    """The constant that Python's compiler makes of a display, if any. It decides the order of the items."""
    found = [x for x in compile(ast.Expression(node), "", "eval").co_consts if type(x) is frozenset]
    codes = [t.frame.function.value.__code__]
    for code in codes:
        codes += rewriting.nested_code(code)
    own = (x for code in codes for x in code.co_consts if type(x) is frozenset and [x] == found)
    return (
        next((x for x in own if sorted(map(repr, x)) == sorted(map(repr, found[0]))), found[0])
        if found
        else None
    )


def _set(t: Trace, node: ast.Set) -> AVal:
    items = tuple(_spread(t, node.elts))
    t.frame.calling = node
    if is_concrete(items) and (folded := _folded(t, node)):
        loops = trees.walk(t.frame.statement or node)
        if any(isinstance(loop, ast.For | ast.comprehension) and loop.iter is node for loop in loops):
            t.is_portable = False  # Python iterates over the constant itself, in this process's order
            return tuple(folded)
        made = api.apply(t, set, api.constant(t, folded))
        return containers.made(t, set, containers.items_of(t, items), made)
    return calls.call(t, set, [items], {})


def _keywords(t: Trace, keywords: list[ast.keyword]) -> dict[str, AVal]:
    kwargs: dict[str, AVal] = {}
    for keyword in keywords:
        given = {keyword.arg: evaluate(t, keyword.value)} if keyword.arg else _mapping(t, keyword.value)
        if given.keys() & kwargs.keys():
            raise WillRaise("a keyword argument given twice")
        kwargs.update(given)
    return kwargs


def _call(t: Trace, node: ast.Call) -> AVal:
    function, definition = evaluate(t, node.func), t.frame.definition
    args, kwargs = _spread(t, node.args), _keywords(t, node.keywords)
    if (
        node.args
        and node.args[0] in definition.generators_used_up
        and getattr(function, "__module__", "") != "builtins"
    ):
        raise Unsupported(Code.ITERATOR.of("a generator for a function that has the name of a built-in one"))
    locate(t, node)
    t.frame.calling = node
    return python_calls.or_else(
        t, node, lambda: calls.call(t, function, args, kwargs), function, args, kwargs
    )


def _comprehension(t: Trace, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> AVal:
    if any(isinstance(part, ast.NamedExpr) for part in trees.walk(node)):
        raise Unsupported("`:=` in a comprehension")
    outermost = evaluate(t, node.generators[0].iter)
    if kind_of(outermost) or outermost is None:
        raise WillRaise("iterating over something that has no items")
    is_kept = isinstance(node, ast.GeneratorExp) and node not in t.frame.definition.generators_used_up
    if is_kept and t.may_leave_to_run_time and streams.notices_changes(outermost):
        outermost = streams.iterator(t, outermost)
    t.frame.calling = node
    return calls.call(t, inlining.closure(t, desugaring.comprehension(node)), [outermost], {})


def _yield(t: Trace, node: ast.Yield) -> None:
    frame, item = t.frame, evaluate(t, node.value) if node.value else None
    if frame.tries or frame.errstates:
        raise Unsupported(Code.ITERATOR.of("a `yield` inside `try` or `with`"))
    assert frame.on_yield is not None
    frame.evaluated.append((node, None))
    frame.on_yield(item)


def _conditional(t: Trace, node: ast.IfExp) -> AVal:
    holds = condition(t, node.test)

    def arm(holds: bool) -> AVal:
        variables = dict(t.frame.variables)
        narrow(t, node.test, holds)
        t.frame.evaluated.append((node.test, holds))
        value = evaluate(t, node.body if holds else node.orelse)
        rebound = t.frame.definition.rebound_in_expressions
        t.frame.variables |= {name: old for name, old in variables.items() if name not in rebound}
        return value

    return joins.branch(t, holds, lambda: arm(True), lambda: arm(False))


def _slice(t: Trace, node: ast.Slice) -> slice:
    return slice(*(part and evaluate(t, part) for part in (node.lower, node.upper, node.step)))


def _named(t: Trace, node: ast.NamedExpr) -> AVal:
    value = evaluate(t, node.value)
    bind(t, node.target, value)
    return value


def _f_string(t: Trace, node: ast.JoinedStr) -> AVal:
    """It is a call to `str.format`, which formats each value only once all have been evaluated."""
    template, values = "", list[AVal]()
    for part in node.values:
        if not isinstance(part, ast.FormattedValue):
            template += evaluate(t, part).replace("{", "{{").replace("}", "}}")
            continue
        may_change = any(not (kind_of(value) or type(value) is str) for value in values)
        if may_change and any(isinstance(inner, ast.Call) for inner in trees.walk(part)):
            raise Unsupported("an f-string in which a call follows an object")
        values += [evaluate(t, part.value), evaluate(t, part.format_spec) if part.format_spec else ""]
        template += "{" + (f"!{chr(part.conversion)}" if part.conversion != -1 else "") + ":{}}"

    def folded() -> AVal:
        if not (is_concrete(values) and all(map(is_immutable, values))):
            is_counted = all(is_concrete(value) or kind_of(value) is int for value in values)
            raise (NeedsConstant if is_counted else Unsupported)("formatting a run-time value")
        constants.require_steady_text(values)
        return attempt(template.format, *values)

    return python_calls.or_else(t, node, folded, str.format, [template, *values])


EXPRESSIONS |= {
    ast.Name: lambda t, node: variable(t, node.id),
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: _bool_op,
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.Call: _call,
    ast.Attribute: _attribute,
    ast.Subscript: _subscript,
    ast.Slice: _slice,
    ast.Tuple: lambda t, node: tuple(_spread(t, node.elts)),
    ast.List: lambda t, node: t.heap.add(_spread(t, node.elts)),
    ast.Dict: _dict,
    ast.Set: _set,
    **dict.fromkeys(trees.COMPREHENSIONS, _comprehension),
    ast.Yield: _yield,
    ast.Lambda: inlining.closure,
    ast.NamedExpr: _named,
    ast.JoinedStr: _f_string,
}
