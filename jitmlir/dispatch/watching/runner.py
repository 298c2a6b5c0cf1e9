"""Runs a program as `python` would, with the watcher looking on."""

from __future__ import annotations

import builtins
import importlib.machinery
import importlib.util
import os
import runpy
import sys
import types
from collections.abc import Sequence
from typing import Any

from jitmlir.dispatch.watching.watcher import Watcher
from jitmlir.support.ownership import is_the_compilers, is_users


def run(target: str, arguments: list[str], is_module: bool, watcher: Watcher) -> int:
    if not sys.flags.safe_path:
        sys.path[0] = os.getcwd() if is_module else os.path.dirname(os.path.realpath(target))
    sys.argv[:] = ["-m" if is_module else target, *arguments]
    sys.meta_path.insert(sys.meta_path.index(importlib.machinery.PathFinder), _Finder(watcher))
    try:
        return _run_module(target, watcher) if is_module else _run_file(target, watcher)
    except SystemExit:
        raise
    except BaseException as error:
        # Python still ends the process, and so chooses the status, but has nothing left to print.
        traceback = _users_part(error.__traceback__)
        sys.excepthook(type(error), error.with_traceback(traceback), traceback)
        sys.excepthook = lambda *_: None
        raise


def _execute(code: types.CodeType, **attributes: Any) -> int:
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main).update(attributes, __annotations__={}, __builtins__=builtins)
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
        code = watcher.compile(file.read(), path, is_main=True)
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
    if isinstance(loader, _Loader):
        code = watcher.compile(loader.get_data(origin), origin, is_main=True)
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


def _users_part(traceback: types.TracebackType | None) -> types.TracebackType | None:
    """Without the compiler's frames, or those that others have taken over from."""
    kept: list[types.TracebackType] = []
    has_left_machine_code = False
    while traceback is not None:
        code = traceback.tb_frame.f_code
        if not is_the_compilers(code.co_filename):
            last = kept[-1].tb_frame.f_code if kept and has_left_machine_code else None
            if last and (last.co_filename, last.co_name) == (code.co_filename, code.co_name):
                kept.pop()
            kept.append(traceback)
            has_left_machine_code = False
        elif code.co_qualname == "call_from":
            has_left_machine_code = True
        elif code.co_qualname == "Loop.finish":
            del kept[-1:]
        elif code.co_qualname == "_Loader.get_code":  # Python leaves out the frames of its own loaders
            kept = [e for e in kept if not e.tb_frame.f_code.co_filename.startswith("<frozen importlib")]
        traceback = traceback.tb_next
    for entry in reversed(kept):
        entry.tb_next, traceback = traceback, entry
    return traceback


class _Loader(importlib.machinery.SourceFileLoader):
    watcher: Watcher

    def get_code(self, fullname: str) -> types.CodeType | None:
        source = self.get_data(self.path)
        if b"numpy" in source or b"numba" in source:
            return self.watcher.compile(source, self.path, is_main=False)
        return super().get_code(fullname)


class _Finder:
    """Has the user's own modules prepared as the script is."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        if spec is None or type(spec.loader) is not importlib.machinery.SourceFileLoader:
            return spec
        if spec.origin and is_users(spec.origin):
            spec.loader = loader = _Loader(name, spec.origin)
            loader.watcher = self._watcher
        return spec
