"""Runs a program as `python` would, with the watcher looking on."""

from __future__ import annotations

import builtins
import importlib.machinery
import importlib.util
import os
import runpy
import sys
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jitmlir.dispatch.watching.tracebacks import users_part
from jitmlir.dispatch.watching.watcher import Watcher
from jitmlir.support.ownership import is_users


def run(target: str, arguments: list[str], is_module: bool, watcher: Watcher) -> int:
    if not sys.flags.safe_path:
        sys.path[0] = os.getcwd() if is_module else os.path.dirname(os.path.realpath(target))
    sys.argv[:] = ["-m" if is_module else target, *arguments]
    with _as_the_program():
        return _run_module(target, watcher) if is_module else _run_file(target, watcher)


def run_rest(code: types.CodeType, namespace: dict[str, Any]) -> int:
    """Of a script that is under way. No handler of the script's own must see an error."""
    try:
        with _as_the_program():
            exec(code, namespace)
    except Exception:
        return 1
    return 0


@contextmanager
def _as_the_program() -> Iterator[None]:
    try:
        yield
    except SystemExit:
        raise
    except BaseException as error:
        # Python still ends the process, and so chooses the status, but has nothing left to print.
        traceback = users_part(error.__traceback__)
        sys.excepthook(type(error), error.with_traceback(traceback), traceback)
        sys.excepthook = lambda *_: None
        raise


def _execute(code: types.CodeType, **attributes: Any) -> int:
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main).update(attributes, __builtins__=builtins)
    if sys.version_info < (3, 14):
        main.__annotations__ = {}
    if sys.version_info >= (3, 15):
        del main.__cached__
    exec(code, vars(main))
    return 0


def _run_file(target: str, watcher: Watcher) -> int:
    if os.path.isdir(target) or target.endswith((".pyc", ".zip", ".pyz")):
        if not (sys.flags.safe_path or target.endswith(".pyc")):
            del sys.path[0]  # the target itself takes its place
        runpy.run_path(target, run_name="__main__")
        return 0
    path = os.path.join(os.getcwd(), target)
    with open(path, "rb") as file:
        code = watcher.compile(file.read(), path)
    return _execute(
        code,
        __file__=path,
        __cached__=None,
        __loader__=importlib.machinery.SourceFileLoader("__main__", path),
    )


def _run_module(name: str, watcher: Watcher) -> int:
    try:
        spec = importlib.util.find_spec(name)
        if spec is not None and spec.submodule_search_locations is not None:
            spec = importlib.util.find_spec(f"{name}.__main__")
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        spec = None
    if spec is None:
        print(f"jitmlir: no module named {name} that can be run", file=sys.stderr)
        return 1
    loader: Any = spec.loader
    sys.argv[0] = origin = spec.origin or name
    if type(loader) is importlib.machinery.SourceFileLoader and is_users(origin):
        code = watcher.compile(loader.get_data(origin), origin)
    else:
        code = loader.get_code(spec.name)
    return _execute(
        code,
        __file__=origin,
        __cached__=spec.cached,
        __loader__=loader,
        __package__=spec.parent,
        __spec__=spec,
    )
