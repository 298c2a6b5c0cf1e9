"""Expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from jitmlir.support.reasons import NeedsConstant, Unsupported, WillRaise
from jitmlir.tracing import joins, outside
from jitmlir.tracing.python import calls, comprehensions, inlining, iteration, numbers, objects, operators
from jitmlir.tracing.python.interpreter import EXPRESSIONS, condition, evaluate, locate, variable
from jitmlir.tracing.python.targets import bind
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal, Scalar, attempt, is_concrete


def exhausted(t: Trace, node: ast.expr) -> AVal:
    """The value of an expression whose items are all taken at once, so that a generator may be a list."""
    if not isinstance(node, ast.GeneratorExp):
        return evaluate(t, node)
    items = comprehensions.as_list(t, node)
    t.frame.evaluated.append((node, items))
    return items


def _short_circuit(t: Trace, is_or: bool, operands: Sequence[Callable[[], AVal]]) -> AVal:
    first = operands[0]()
    if len(operands) == 1:
        return first
    paths = (lambda: first, lambda: _short_circuit(t, is_or, operands[1:]))
    return joins.branch(t, operators.truth(t, first), *(paths if is_or else paths[::-1]))


def _bool_op(t: Trace, node: ast.BoolOp) -> AVal:
    operands = [lambda operand=operand: evaluate(t, operand) for operand in node.values]
    return _short_circuit(t, isinstance(node.op, ast.Or), operands)


def _compare(t: Trace, node: ast.Compare) -> AVal:
    values = [evaluate(t, node.left)]

    def link(position: int) -> AVal:
        values[position + 1 :] = [evaluate(t, node.comparators[position])]
        locate(t, node)
        return operators.binary(t, type(node.ops[position]), *values[-2:])

    return _short_circuit(t, False, [lambda n=n: link(n) for n in range(len(node.ops))])


def _binary(t: Trace, node: ast.BinOp) -> AVal:
    left, right = evaluate(t, node.left), evaluate(t, node.right)
    locate(t, node)
    return operators.binary(t, type(node.op), left, right)


def _unary(t: Trace, node: ast.UnaryOp) -> AVal:
    if isinstance(node.op, ast.Not):
        return numbers.logical_not(t, condition(t, node.operand))
    return operators.unary(t, type(node.op), evaluate(t, node.operand))


def attribute(t: Trace, owner: AVal, node: ast.Attribute) -> AVal:
    if node.attr.startswith("__") and not node.attr.endswith("__"):
        raise Unsupported("a private attribute, whose name is mangled")
    t.frame.calling = node
    return t.hints.settled(joins.distribute(t, lambda one: objects.attribute(t, one, node.attr), owner))


def _subscript(t: Trace, node: ast.Subscript) -> AVal:
    container, key = evaluate(t, node.value), evaluate(t, node.slice)
    locate(t, node)
    return t.hints.settled(objects.get_item(t, container, key))


def _spread(t: Trace, nodes: Sequence[ast.expr]) -> list[AVal]:
    values = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            values += iteration.unrolled(t, evaluate(t, node.value))
        else:
            values.append(evaluate(t, node))
    return values


def _mapping(t: Trace, node: ast.expr) -> dict[AVal, AVal]:
    mapping = outside.opened(t, evaluate(t, node))
    if type(mapping) is not dict:
        raise Unsupported(outside.unfit("`**` on {}", mapping))
    return mapping


def _dict(t: Trace, node: ast.Dict) -> AVal:
    result: dict[AVal, AVal] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        result.update(
            {objects.key_of(t, evaluate(t, key)): evaluate(t, value)} if key else _mapping(t, value)
        )
    return t.heap.add(result)


def _keywords(t: Trace, keywords: list[ast.keyword]) -> dict[str, AVal]:
    kwargs: dict[str, AVal] = {}
    for keyword in keywords:
        given = {keyword.arg: evaluate(t, keyword.value)} if keyword.arg else _mapping(t, keyword.value)
        if given.keys() & kwargs.keys():
            raise WillRaise("a keyword argument given twice")
        kwargs.update(given)
    return kwargs


def _call(t: Trace, node: ast.Call) -> AVal:
    function, first = evaluate(t, node.func), node.args[0] if node.args else None
    if isinstance(first, ast.GeneratorExp) and any(function is one for one in comprehensions.CONSUMERS):
        outermost = comprehensions.outermost_iterable(t, first)
        args, kwargs = _spread(t, node.args[1:]), _keywords(t, node.keywords)
        args.insert(0, comprehensions.consumed(t, function, first, outermost, [*args, *kwargs.values()]))
        t.frame.evaluated.append((first, args[0]))
    else:
        args, kwargs = _spread(t, node.args), _keywords(t, node.keywords)
    locate(t, node)
    t.frame.calling = node
    return calls.call(t, function, args, kwargs)


def _conditional(t: Trace, node: ast.IfExp) -> AVal:
    holds = condition(t, node.test)
    return joins.branch(t, holds, lambda: evaluate(t, node.body), lambda: evaluate(t, node.orelse))


def _slice(t: Trace, node: ast.Slice) -> slice:
    return slice(*(part and evaluate(t, part) for part in (node.lower, node.upper, node.step)))


def _named(t: Trace, node: ast.NamedExpr) -> AVal:
    value = evaluate(t, node.value)
    bind(t, node.target, value)
    return value


def _f_string(t: Trace, node: ast.JoinedStr | ast.FormattedValue) -> str:
    if isinstance(node, ast.JoinedStr):
        return "".join(evaluate(t, part) for part in node.values)
    value = evaluate(t, node.value)
    if not is_concrete(value) or node.conversion != -1:
        raise (NeedsConstant if isinstance(value, Scalar) else Unsupported)("formatting a run-time value")
    return str(attempt(format, value, evaluate(t, node.format_spec) if node.format_spec else ""))


EXPRESSIONS |= {
    ast.Name: lambda t, node: variable(t, node.id),
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: _bool_op,
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.Call: _call,
    ast.Attribute: lambda t, node: attribute(t, evaluate(t, node.value), node),
    ast.Subscript: _subscript,
    ast.Slice: _slice,
    ast.Tuple: lambda t, node: tuple(_spread(t, node.elts)),
    ast.List: lambda t, node: t.heap.add(_spread(t, node.elts)),
    ast.Dict: _dict,
    ast.ListComp: comprehensions.as_list,
    ast.DictComp: comprehensions.as_dict,
    ast.Lambda: inlining.closure,
    ast.NamedExpr: _named,
    ast.JoinedStr: _f_string,
    ast.FormattedValue: _f_string,
}
