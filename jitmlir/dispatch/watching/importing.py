"""Has the user's modules prepared as they are loaded, in this process and in those that it spawns."""

from __future__ import annotations

import importlib.machinery
import sys
import types
from collections.abc import Callable
from typing import Any

from jitmlir.support import hooks, ownership

#: These run a module's code, and keep none of it. Others might store it, which our constants do not allow.
_RUNNERS = ("exec_module", "_get_module_details")

ARRAY_PACKAGES = ("numpy", "pandas", "xarray")


def mentions_arrays(source: bytes) -> bool:
    return any(name.encode() in source for name in ARRAY_PACKAGES)


class _Call:
    """It is made as it is unpickled."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def install(prepared: Callable[[bytes, str], types.CodeType], in_child: tuple[Any, ...]) -> None:
    """`in_child` is a function and its arguments, for a spawned worker to call before anything else."""
    kind: Any = importlib.machinery.SourceFileLoader
    usual = kind.get_code

    def get_code(loader: Any, name: str) -> types.CodeType | None:
        is_to_be_run = type(loader) is kind and sys._getframe(1).f_code.co_name in _RUNNERS
        if is_to_be_run and name == loader.name and ownership.is_users(loader.path):
            source = loader.get_data(loader.path)
            if mentions_arrays(source) or b"numba" in source:
                return prepared(source, loader.path)
        code: types.CodeType | None = usual(loader, name)
        return code

    def follow_spawning(spawn: Any) -> None:
        def get_preparation_data(name: str) -> dict[str, Any]:
            data: dict[str, Any] = usual_data(name)
            finding_us = _Call(exec, (f"import sys; sys.path[:] = {list(map(str, data['sys_path']))!r}", {}))
            return data | {"jitmlir": (finding_us, _Call(*in_child))}

        usual_data, spawn.get_preparation_data = spawn.get_preparation_data, get_preparation_data

    def follow_paths(runpy: Any) -> None:  # by which a worker loads the main script
        runpy.compile = lambda source, filename, *_, **__: prepared(source, filename)

    kind.get_code = get_code
    hooks.after_import("multiprocessing.spawn", follow_spawning)
    hooks.after_import("runpy", follow_paths)
