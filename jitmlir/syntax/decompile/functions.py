"""Puts a function together: its parameters, its declarations and its body."""

from __future__ import annotations

import ast
import dis
import inspect
from types import CodeType

from jitmlir.syntax.decompile.equivalence import docstring, parameter_names
from jitmlir.syntax.decompile.folding import comprehension, folded
from jitmlir.syntax.decompile.instructions import Unrecoverable
from jitmlir.syntax.decompile.stack import Clauses
from jitmlir.syntax.decompile.structure import statements
from jitmlir.syntax.decompile.syntax import placed, spanning

_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")


def _nested(code: CodeType) -> ast.FunctionDef | ast.Lambda | Clauses:
    return comprehension(code, _nested) if code.co_name in _COMPREHENSIONS else function(code)


def _signature(code: CodeType) -> ast.arguments:
    parameters = [ast.arg(name) for name in parameter_names(code)]
    keywords = parameters.pop() if code.co_flags & inspect.CO_VARKEYWORDS else None
    rest = parameters.pop() if code.co_flags & inspect.CO_VARARGS else None
    return ast.arguments(
        posonlyargs=parameters[: code.co_posonlyargcount],
        args=parameters[code.co_posonlyargcount : code.co_argcount],
        vararg=rest,
        kwonlyargs=parameters[code.co_argcount :],
        kw_defaults=[None] * code.co_kwonlyargcount,
        kwarg=keywords,
        defaults=[],
    )


def _declarations(code: CodeType) -> list[ast.stmt]:
    opcodes = set(code.co_code[::2])
    if not code.co_freevars and not opcodes & {dis.opmap["STORE_GLOBAL"], dis.opmap["DELETE_GLOBAL"]}:
        return []
    bound = [raw for raw in dis.get_instructions(code) if raw.opname.startswith(("STORE", "DELETE"))]
    globals_ = {raw.argval for raw in bound if raw.opname.endswith("GLOBAL")}
    nonlocals = {raw.argval for raw in bound if raw.opname.endswith("DEREF")} & set(code.co_freevars)
    declarations = (ast.Global(sorted(globals_)), ast.Nonlocal(sorted(nonlocals)))
    return [declaration for declaration in declarations if declaration.names]


def _returned(body: list[ast.stmt]) -> ast.expr:
    """The body of a lambda, in which a conditional expression looks like an `if` with two returns."""
    match body:
        case [] | [ast.Return(None)]:
            return ast.Constant(None)
        case [ast.Return(ast.expr() as value)]:
            return value
        case [ast.If(test, first, second), *rest]:
            return spanning(ast.IfExp(test, _returned(first), _returned(second + rest)))
    raise Unrecoverable("one of its lambdas has an unknown form")


def function(code: CodeType) -> ast.FunctionDef | ast.Lambda:
    """A guess at the syntax of `code`. Defaults and annotations belong to whoever makes the function."""
    body = statements(folded(code, _nested), _nested)
    header = placed(ast.Pass(), dis.Positions(code.co_firstlineno))
    if code.co_name == "<lambda>":
        return spanning(ast.Lambda(_signature(code), _returned(body)), header)
    text = docstring(code)
    body = [*([] if text is None else [ast.Expr(ast.Constant(text))]), *_declarations(code), *body]
    return spanning(definition(code.co_name, _signature(code), body or [header]), header)


def definition(name: str, signature: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    node = ast.FunctionDef(name, signature, body, [], None, None)
    if "type_params" in node._fields:
        vars(node)["type_params"] = []
    return node
