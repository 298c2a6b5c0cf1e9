"""The one way to make code that runs in the place of the user's: copy a tree, fill a template, compile."""

from __future__ import annotations
import __future__

import ast
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import CellType, CodeType, FunctionType
from typing import Any, TypeAlias, TypeVar

from jitmlir.support.quiet import quietly
from jitmlir.syntax import trees

N = TypeVar("N", bound=ast.AST)

#: What fills a hole in a template: a variable's name, which need not be an identifier, a node, or several.
Filling: TypeAlias = str | ast.AST | Sequence[ast.AST]


def shallow(node: N) -> N:
    """As `copy.copy`, which goes by way of pickling."""
    made = type(node).__new__(type(node))
    vars(made).update(vars(node))
    return made


def mapped(node: N, change: Callable[[Any], ast.AST | Sequence[ast.AST]]) -> N:
    """A copy of a node, with each child changed. In a list, a child may become several."""
    changed = shallow(node)
    for field in trees.CHILD_FIELDS[type(node)]:
        value = getattr(node, field, None)
        if type(value) is list:
            items = [change(item) if isinstance(item, ast.AST) else item for item in value]
            setattr(changed, field, [one for new in items for one in (new if type(new) is list else [new])])
        elif isinstance(value, ast.AST):
            setattr(changed, field, change(value))
    return changed


def deep(node: N) -> N:
    return mapped(node, lambda child: deep(child))


@functools.cache
def _template(text: str) -> ast.Module:
    module = ast.parse(text)
    for node in ast.walk(module):
        for position in node._attributes:
            delattr(node, position)
    return module


def quote(template: str, **holes: Filling) -> list[ast.stmt]:
    """The template's statements, with each name that is a keyword filled in. They have yet to be `placed`."""

    def filled(node: ast.AST) -> ast.AST | Sequence[ast.AST]:
        name = node.value if isinstance(node, ast.Expr) else node
        if not (isinstance(name, ast.Name) and name.id in holes):
            return mapped(node, filled)
        filling = holes[name.id]
        return ast.Name(filling, name.ctx) if isinstance(filling, str) else filling

    return mapped(_template(template), filled).body


def expression(template: str, **holes: Filling) -> ast.expr:
    """`quote`, for one expression."""
    (statement,) = quote(f"return {template}", **holes)
    assert isinstance(statement, ast.Return) and statement.value is not None
    return statement.value


def names(variables: Iterable[str], context: type[ast.expr_context] = ast.Load) -> list[ast.expr]:
    return [ast.Name(name, context()) for name in variables]


def assign(name: str, value: Filling) -> ast.stmt:
    return quote("NAME = VALUE", NAME=name, VALUE=value)[0]


def placed(nodes: Iterable[N], model: ast.AST) -> list[N]:
    """The nodes, with the new ones among them given the position of a real one."""
    nodes, position = list(nodes), {name: getattr(model, name) for name in ast.stmt._attributes}
    pending: list[ast.AST] = [*nodes]
    for node in pending:
        if not hasattr(node, "lineno"):
            vars(node).update(position if node._attributes else ())
            pending += trees.children(node)
    return nodes


def _completed(node: N) -> N:
    """With each node that has no position given that of the nearest one round it."""
    pending: list[tuple[Any, Any]] = [(node, node)]
    for part, model in pending:
        if hasattr(part, "lineno"):
            model = part
        elif part._attributes:
            ast.copy_location(part, model)
        pending += [(child, model) for child in trees.children(part)]
    return node


def definition(
    name: str,
    parameters: Iterable[str],
    body: list[ast.stmt],
    model: ast.AST,
    globals_: Iterable[str] = (),
    nonlocals: Iterable[str] = (),
) -> ast.FunctionDef:
    """A function that declares its global and nonlocal variables at the top, and nowhere else."""
    declared: dict[str, ast.stmt] = {one: ast.Global([one]) for one in sorted(globals_)}
    declared |= {one: ast.Nonlocal([one]) for one in sorted(nonlocals)}

    def undeclared(node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Global | ast.Nonlocal):
            return ast.copy_location(ast.Pass(), node)
        if isinstance(node, ast.AnnAssign) and getattr(node.target, "id", None) in declared:
            return ast.copy_location(ast.AnnAssign(node.target, node.annotation, node.value, 0), node)
        return node if isinstance(node, (ast.expr, *trees.SCOPES)) else mapped(node, undeclared)

    (node,) = quote(
        "def f(): BODY", BODY=[*declared.values(), *(map(undeclared, body) if declared else body)]
    )
    assert isinstance(node, ast.FunctionDef)
    node.name, node.args.args = name, [ast.arg(parameter) for parameter in parameters]
    return _completed(ast.copy_location(node, model))


def nested_code(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def all_nested_code(code: CodeType) -> list[CodeType]:
    return [one for nested in nested_code(code) for one in (nested, *all_nested_code(nested))]


def mapped_code(code: CodeType, change: Callable[[CodeType], CodeType]) -> CodeType:
    """The code, and all that is nested in it, changed from the inside out."""
    inner = (mapped_code(one, change) if isinstance(one, CodeType) else one for one in code.co_consts)
    return change(code.replace(co_consts=tuple(inner)))


def compile_function(
    node: ast.FunctionDef | ast.Lambda, like: CodeType, free: Iterable[str] = ()
) -> CodeType:
    """The code of a function from the same file as `like`, in whose closure are the `free` variables."""
    body: list[ast.stmt] = [ast.Expr(node) if isinstance(node, ast.Lambda) else node]
    own_name = {getattr(node, "name", "<lambda>")}.difference(free)  # or it would shadow a global
    module = ast.Module([definition("outer", free, body, node, globals_=own_name)], [])
    (outer,) = nested_code(compile_module(module, like))
    return nested_code(outer)[-1]


def compile_module(module: ast.Module, like: CodeType) -> CodeType:
    flags = like.co_flags & __future__.annotations.compiler_flag
    with quietly():
        code: CodeType = compile(module, like.co_filename, "exec", flags, dont_inherit=True)
    return code


def cells_of(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def closed_over(code: CodeType, like: FunctionType, cells: Mapping[str, CellType]) -> FunctionType:
    """A function with the globals of another, and those of the cells that its code needs."""
    return FunctionType(code, like.__globals__, closure=tuple(cells[name] for name in code.co_freevars))
