"""A JIT compiler for unmodified NumPy functions."""

from __future__ import annotations

import sys as _sys
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, overload

from jitmlir import integrations as _integrations
from jitmlir.driver import options as _options
from jitmlir.errors import FallbackError
from jitmlir.function import Compiled, P, R
from jitmlir.support import version as _version
from jitmlir.tracing.registry import define

__all__ = ["FallbackError", "benchmark", "compile", "define", "enable"]
__version__ = _version.VERSION

_integrations.install()

if TYPE_CHECKING:
    from jitmlir.report.benchmark import benchmark
else:

    def __getattr__(name):
        if name != "benchmark":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from jitmlir.report.benchmark import benchmark  # which imports NumPy and the compiler

        return benchmark


@overload
def compile(
    function: Callable[P, R],
    /,
    *,
    strict: bool = ...,
    fastmath: bool = ...,
    threads: int | None = ...,
    cache: bool = ...,
    eager: Collection[Any] = ...,
    disable: Collection[str] = ...,
) -> Compiled[P, R]: ...


@overload
def compile(
    *,
    strict: bool = ...,
    fastmath: bool = ...,
    threads: int | None = ...,
    cache: bool = ...,
    eager: Collection[Any] = ...,
    disable: Collection[str] = ...,
) -> Callable[[Callable[P, R]], Compiled[P, R]]: ...


def compile(
    function: Any = ...,
    /,
    *,
    strict: bool = False,
    fastmath: bool = False,
    threads: int | None = None,
    cache: bool = True,
    eager: Collection[Any] = (),
    disable: Collection[str] = (),
) -> Any:
    """Make a function's array work run as machine code. It behaves as it did.

    strict: raise `FallbackError` rather than leave any work to the interpreter.
    fastmath: give up NumPy's exact rounding and its floating-point warnings.
    threads: the most to use; by default, as many as the process has CPUs.
    cache: whether machine code may be kept on disk.
    eager: NumPy functions to leave to NumPy, such as `[np.exp]` for its exact bits.
    disable: the names of optional passes to switch off.
    """
    options = _options.checked(strict, fastmath, threads, cache, eager, disable)

    def decorate(plain: Any) -> Any:
        if isinstance(plain, staticmethod | classmethod):
            return type(plain)(decorate(plain.__func__))
        if not callable(plain) or isinstance(plain, type):
            raise TypeError(f"jitmlir.compile takes a function, not {plain!r}")
        return Compiled(plain, options)

    return decorate if function is ... else decorate(function)


def enable(*, include: Collection[str] = ()) -> None:
    """Speed up the rest of this program, as `jitmlir run` would have.

    include: the installed packages to treat as the program's own.
    """
    from jitmlir.dispatch.watching import enabling

    if isinstance(include, str) or not all(isinstance(name, str) for name in include):
        raise TypeError(f"include must be a list of the names of packages, not {include!r}")
    enabling.enable(include, _sys._getframe(1))
    if shell := _integrations.running_shell():
        load_ipython_extension(shell)


def load_ipython_extension(shell: Any) -> None:
    from jitmlir.integrations import cells

    _integrations.add_magic(shell)
    cells.watch(shell)


def unload_ipython_extension(shell: Any) -> None:
    from jitmlir.integrations import cells

    cells.stop_watching(shell)
