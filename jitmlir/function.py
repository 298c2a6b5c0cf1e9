"""The decorated function. Nothing of the compiler is imported until it is first called."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, ParamSpec, TypeVar

from jitmlir.options import Options, is_disabled

if TYPE_CHECKING:
    from jitmlir.report.explain import Report
    from jitmlir.report.lowered import Lowered
    from jitmlir.specialisations import Specialisations

P = ParamSpec("P")
R = TypeVar("R")


class CacheInfo(NamedTuple):
    hits: int  # calls that found their machine code in memory
    compiles: int
    disk_hits: int


class Compiled(Generic[P, R]):
    # As a slot, `__call__` differs between instances, and can be native code with no Python frame.
    __slots__ = ("__call__", "__dict__", "__weakref__", "_versions", "options")
    _jitmlir_function = True

    __call__: Callable[P, R]
    __wrapped__: Callable[P, R]
    __qualname__: str

    def __init__(self, plain: Callable[P, R], options: Options) -> None:
        functools.update_wrapper(self, plain)
        self.options = options
        self.cache_clear()

    def cache_info(self) -> CacheInfo:
        if self._versions is None:
            return CacheInfo(0, 0, 0)
        workshop = self._versions.workshop
        return CacheInfo(
            max(workshop.runs[0] - workshop.compiles - workshop.disk_hits, 0),
            workshop.compiles,
            workshop.disk_hits,
        )

    def cache_clear(self) -> None:
        """Forget every compiled version, and reset the counts."""
        self._versions: Specialisations | None = None
        self._install(self.__wrapped__ if is_disabled() else self._first_call)

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        """The code for a call with these arguments, which is not made."""
        from jitmlir.report.lowered import Lowered

        return Lowered(self._specialisations(), args, kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> Report:
        """Call the function once, and say what ran as which kernels, and what was left to Python."""
        from jitmlir.report.explain import explain

        return explain(self.__wrapped__, self.options, args, kwargs, self._versions)

    def _specialisations(self) -> Specialisations:
        from jitmlir.specialisations import Specialisations
        from jitmlir.versions import Workshop

        if self._versions is None:
            self._versions = Specialisations(self.__wrapped__, Workshop(self.options), self._install)
        return self._versions

    def _install(self, entry: Callable[..., R]) -> None:
        self.__call__ = entry

    def _first_call(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._specialisations().enter(*args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        binds = instance is not None and hasattr(type(self.__wrapped__), "__get__")
        return types.MethodType(self, instance) if binds else self

    def __reduce__(self) -> str:
        """Pickle by name, as functions do."""
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<compiled {self.__wrapped__!r}>"
