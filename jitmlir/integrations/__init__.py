"""Other packages, each met by a hook when the program imports it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from jitmlir import dispatch
from jitmlir.runtime import thread_limits
from jitmlir.support import hooks


def install() -> None:
    hooks.after_import("IPython.extensions.deduperreload.deduperreload_patching", _ipython)
    hooks.after_import("threadpoolctl", thread_limits.follow)
    hooks.after_import("dask.array", _dask)
    if shell := running_shell():
        add_magic(shell)


def running_shell() -> Any:
    return getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()


def add_magic(shell: Any) -> None:
    def jitmlir(line: str, cell: str) -> Any:
        """Speed up this cell. With --report, say where its time went."""
        from jitmlir.integrations.cells import run_cell

        return run_cell(shell, line, cell)

    shell.register_magic_function(jitmlir, "cell")


def _ipython(patching: ModuleType) -> None:
    from jitmlir.integrations.ipython import follow_autoreload

    follow_autoreload(patching)


def _dask(module: ModuleType) -> None:
    def intercept(*call: Any) -> Callable[..., Any] | None:
        from jitmlir.integrations import blocks  # which loads the compiler

        return blocks.intercept(module, *call)

    dispatch.INTERCEPTORS[module.__name__] = intercept
