"""Starts watching this process, once."""

from __future__ import annotations

import ast
import gc
import linecache
import sys
import types
from collections.abc import Collection
from contextlib import suppress

from jitmlir.dispatch.watching import importing, runner
from jitmlir.dispatch.watching.watcher import Watcher
from jitmlir.runtime import system
from jitmlir.support import hooks, ownership
from jitmlir.support.quiet import quietly

_watchers: list[Watcher] = []
_is_enabled = False


def watcher() -> Watcher:
    """The process's own. It sees only the code that it is given."""
    if not _watchers:
        _watchers.append(Watcher())
    return _watchers[0]


def watch_imports(packages: Collection[str] = ()) -> bool:
    """Gives whether that is news."""
    global _is_enabled
    ownership.include(packages)
    if _is_enabled or watcher().has_stopped:
        return False
    _is_enabled = True
    importing.install(watcher().compile, in_child=(watch_imports, (ownership.INCLUDED,)))
    hooks.after_import("numpy", lambda _: system.keep_freed_memory())
    return True


def enable(packages: Collection[str], caller: types.FrameType | None) -> None:
    """If the caller is the main script, the rest of that runs in here, and then the program exits."""
    is_news = watch_imports(packages)
    if is_news or packages:
        _adopt_functions()
    if is_news and caller and _is_the_main_script(caller):
        with suppress(_CannotTakeOver):
            sys.exit(runner.run_rest(_rest_of(caller), caller.f_globals))


def _adopt_functions() -> None:
    """Have those that exist already count their work."""
    by_file: dict[str, list[types.FunctionType]] = {}
    for one in gc.get_objects():
        if type(one) is types.FunctionType and ownership.is_users(one.__code__.co_filename):
            by_file.setdefault(one.__code__.co_filename, []).append(one)
    for filename, functions in by_file.items():
        with suppress(SyntaxError, ValueError):  # the file is no longer what was run
            watcher().adopt("".join(linecache.getlines(filename)), filename, functions)


class _CannotTakeOver(Exception):
    """Something would see that the script's own frame goes no further."""


def _is_the_main_script(frame: types.FrameType) -> bool:
    outermost = frame.f_back.f_back if frame.f_back else None
    is_by_name = outermost is not None and outermost.f_code.co_name == "_run_module_as_main"
    is_top = frame.f_code.co_name == "<module>" and (frame.f_back is None or is_by_name)
    return is_top and not sys.flags.inspect and sys.gettrace() is None


def _rest_of(frame: types.FrameType) -> types.CodeType:
    filename = frame.f_code.co_filename
    text = "".join(linecache.getlines(filename))
    try:
        with quietly():
            is_what_runs = compile(text, filename, "exec", dont_inherit=True) == frame.f_code
    except (SyntaxError, ValueError):
        is_what_runs = False
    if not is_what_runs:
        raise _CannotTakeOver

    def parse() -> ast.Module:
        # `pass` comes first, or a string might be taken for the docstring.
        module = ast.parse(text)
        rest = [ast.copy_location(ast.Pass(), module.body[0]), *_after(module.body, frame.f_lineno)]
        return ast.Module(rest, [])

    return watcher().compile_part(parse, frame.f_code)


def _after(block: list[ast.stmt], line: int) -> list[ast.stmt]:
    """The statements that follow the call on this line."""
    here = [n for n, one in enumerate(block) if one.lineno <= line <= (one.end_lineno or one.lineno)]
    if len(here) != 1:
        raise _CannotTakeOver
    statement, later = block[here[0]], block[here[0] + 1 :]
    if isinstance(statement, ast.If):
        is_first_arm = line <= (statement.body[-1].end_lineno or 0)
        return _after(statement.body if is_first_arm else statement.orelse, line) + later
    if isinstance(statement, ast.Try) and not (statement.orelse or statement.finalbody):
        caught = {getattr(handler.type, "id", None) for handler in statement.handlers}
        if caught <= {"ImportError", "ModuleNotFoundError", "Exception"} and not _after(statement.body, line):
            return later
    calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
    if isinstance(statement, ast.Expr) and calls == [statement.value]:
        return later
    raise _CannotTakeOver
