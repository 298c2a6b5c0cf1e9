"""Notebook cells: `%load_ext jitmlir` and `%%jitmlir`."""

from __future__ import annotations

import ast
import inspect
import types
from typing import Any

from jitmlir.dispatch.watching import enabling
from jitmlir.syntax import rewriting


def watch(shell: Any) -> None:
    """Have every later cell prepared. IPython compiles each of its statements alone."""
    usual: Any = type(shell.compile)
    if hasattr(usual, "unwatched"):
        return

    def __call__(compiler: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
        code = usual.__call__(compiler, source, *args, **kwargs)
        return _prepared(source, code) if isinstance(source, ast.Module) else code

    shell.compile.__class__ = type(usual.__name__, (usual,), {"__call__": __call__, "unwatched": usual})
    enabling.enable((), caller=None)


def stop_watching(shell: Any) -> None:
    shell.compile.__class__ = getattr(shell.compile, "unwatched", type(shell.compile))


def _prepared(tree: ast.Module, code: types.CodeType) -> types.CodeType:
    if code.co_flags & inspect.CO_COROUTINE:  # it has an `await` at the top level
        return code
    return enabling.watcher().compile_part(lambda: rewriting.deep(tree), code)


def run_cell(shell: Any, line: str, cell: str) -> Any:
    """Gives the value of its last expression."""
    from IPython.core.error import UsageError

    if line.split() not in ([], ["--report"]):
        raise UsageError(f"%%jitmlir takes --report or nothing, not {line!r}")
    if not line.split():
        return _run(shell, cell)
    from IPython.display import display

    from jitmlir.report.sampling import Sampler
    from jitmlir.report.times import ProgramReport

    watcher = enabling.watcher()
    before, sampler = watcher.saved, Sampler()
    try:
        return _run(shell, cell)
    finally:
        times = sampler.stop()
        report = ProgramReport.of(times, list(watcher.units.values()), watcher.saved - before)
        display(report)  # type: ignore[no-untyped-call]


def _run(shell: Any, cell: str) -> Any:
    text, compiler = shell.transform_cell(cell), shell.compile
    filename = compiler.cache(text, shell.execution_count)
    statements = shell.transform_ast(compiler.ast_parse(text, filename)).body
    last = statements.pop() if statements and isinstance(statements[-1], ast.Expr) else None
    plainly = getattr(compiler, "unwatched", type(compiler)).__call__
    for statement in statements:
        tree = ast.Module([statement], [])
        exec(_prepared(tree, plainly(compiler, tree, filename, "exec")), shell.user_global_ns, shell.user_ns)
    if last is None:
        return None
    code = plainly(compiler, ast.Expression(last.value), filename, "eval")
    value = eval(code, shell.user_global_ns, shell.user_ns)
    return None if shell.displayhook.semicolon_at_end_of_expression(text) else value
