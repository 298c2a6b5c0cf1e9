"""Recovers the AST of a function from its bytecode, for functions that have no source text.

`instructions` reads the bytecode as a graph and `idioms` tidies it. `folding` and `stack` find the
expressions in it, and `structure` the statements. All of that is only a guess until `equivalence` has
shown that the tree compiles back to the same code.
"""

from __future__ import annotations

import ast
from types import CodeType

from jitmlir.support.quiet import quietly
from jitmlir.syntax.decompile.equivalence import equivalent
from jitmlir.syntax.decompile.functions import definition, function
from jitmlir.syntax.decompile.instructions import Unrecoverable

__all__ = ["Unrecoverable", "recover"]


def _only_code(outer: CodeType) -> CodeType:
    return next(constant for constant in outer.co_consts if isinstance(constant, CodeType))


def _compiled(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> CodeType:
    """Compile `node` inside a function that supplies the free variables of `code`."""
    body: list[ast.stmt] = [ast.Expr(node) if isinstance(node, ast.Lambda) else node]
    if isinstance(node, ast.FunctionDef) and node.name not in code.co_freevars:
        body.insert(0, ast.Global([node.name]))
    free = ast.arguments([], [ast.arg(name) for name in code.co_freevars], None, [], [], None, [])
    module = ast.fix_missing_locations(ast.Module([definition("enclosing", free, body)], []))
    with quietly():
        compiled = compile(module, code.co_filename, "exec", dont_inherit=True, optimize=0)
    return _only_code(_only_code(compiled))


def recover(code: CodeType) -> ast.FunctionDef | ast.Lambda:
    """A tree that compiles to the same thing as `code`. Raises Unrecoverable if none is found."""
    try:
        node = function(code)
        same = equivalent(code, _compiled(node, code))
    except (
        LookupError,
        AttributeError,
        TypeError,
        ValueError,
        SyntaxError,
        RecursionError,
        StopIteration,
    ) as error:
        # An idiom that is not known leaves the wrong things on the stack, or in the tree.
        raise Unrecoverable("its bytecode has an unknown form") from error
    if not same:
        raise Unrecoverable("what was recovered does not compile back to the same code")
    return node
