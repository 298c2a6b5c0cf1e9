"""The decorated function. Nothing of the compiler is imported until it is first called."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, ParamSpec, TypeVar

from jitmlir import pickling
from jitmlir.errors import FallbackError, start_of
from jitmlir.options import Options, checked, is_disabled
from jitmlir.quiet import advise, without_collections

if TYPE_CHECKING:
    from jitmlir.report.explain import Report
    from jitmlir.report.lowered import Lowered
    from jitmlir.specialisations import Specialisations

P = ParamSpec("P")
R = TypeVar("R")

#: Holds the reason why the compiler cannot be loaded, once the user has been told.
_explained: list[str] = []


class CacheInfo(NamedTuple):
    hits: int  # calls that found their machine code in memory
    compiles: int
    disk_hits: int


class Compiled(Generic[P, R]):
    # As a slot, `__call__` differs between instances, and can be native code with no Python frame.
    __slots__ = ("__call__", "__dict__", "__weakref__", "_sealed", "_versions", "options")
    _jitmlir_function = True

    __call__: Callable[P, R]
    __wrapped__: Callable[P, R]
    __qualname__: str
    _sealed: types.SimpleNamespace

    def __init__(self, plain: Callable[P, R], options: Options) -> None:
        functools.update_wrapper(self, plain)
        self.options = options
        self.cache_clear()

    def cache_info(self) -> CacheInfo:
        if self._versions is None:
            return CacheInfo(0, 0, 0)
        workshop = self._versions.workshop
        hits = max(workshop.runs[0] - workshop.compiles - workshop.disk_hits, 0)
        return CacheInfo(hits, workshop.compiles, workshop.disk_hits)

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
        from jitmlir.dask_arrays import DaskSpecialisations
        from jitmlir.workshop import Workshop

        if self._versions is None:
            self._versions = DaskSpecialisations(self.__wrapped__, Workshop(self.options), self._install)
        return self._versions

    def _install(self, entry: Callable[..., R]) -> None:
        self.__call__ = entry

    def _first_call(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            with without_collections():
                entry = self._specialisations().enter
        except TimeoutError:  # from the program's own signal handler
            raise
        except (ImportError, OSError, AttributeError) as problem:  # no LLVM here, or no POSIX
            entry = self._without_the_compiler(f"the compiler cannot be loaded here: {problem}")
        return entry(*args, **kwargs)

    def _without_the_compiler(self, reason: str) -> Callable[..., Any]:
        if self.options.strict:
            raise FallbackError(reason, *start_of(getattr(self.__wrapped__, "__code__", None)))
        self._install(self.__wrapped__)
        if not _explained:
            _explained.append(reason)
            advise(f"jitmlir leaves every function to NumPy, since {reason}", stacklevel=3)
        return self.__wrapped__

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        binds = instance is not None and hasattr(type(self.__wrapped__), "__get__")
        return types.MethodType(self, instance) if binds else self

    @property
    def _envelope(self) -> types.SimpleNamespace:
        if not hasattr(self, "_sealed"):
            self._sealed = pickling.envelope(self, (vars(self), self.options.choices()))
        return self._sealed

    def __reduce_ex__(self, protocol: Any) -> str | tuple[Any, ...]:
        if pickling.named(self.__module__, getattr(self, "__qualname__", "")) is self:
            if protocol < 4:  # which cannot name the attributes of a function
                return str(self.__qualname__)
            return pickling.restore, (type(self), self._envelope.label), self._envelope.contents
        return pickling.restore, (type(self),), (vars(self), self.options.choices())

    def __setstate__(self, state: Any) -> None:
        if not hasattr(self, "options"):  # or it was found by name
            attributes, choices = state() if callable(state) else state
            vars(self).update(attributes)
            self.options = checked(*choices)
            self.cache_clear()

    def __copy__(self) -> Compiled[P, R]:
        return self

    def __deepcopy__(self, memo: Any) -> Compiled[P, R]:
        return self

    def __repr__(self) -> str:
        return f"<compiled {self.__wrapped__!r}>"
