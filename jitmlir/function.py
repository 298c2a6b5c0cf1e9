"""The decorated function. Nothing of the compiler is imported until it is first called."""

from __future__ import annotations

import functools
import operator
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, ParamSpec, TypeVar

from jitmlir import pickling
from jitmlir.dispatch.unavailable import without_machine_code
from jitmlir.driver.options import Options, checked, is_disabled
from jitmlir.support.quiet import without_collections

if TYPE_CHECKING:
    from jitmlir.dispatch.specialisations import Specialisations
    from jitmlir.report.explain import Report
    from jitmlir.report.lowered import Lowered

P = ParamSpec("P")
R = TypeVar("R")


#: What a decorated function has of its own, beside its `__dict__`. They start as the plain function's.
_LABELS = ("__name__", "__qualname__", "__doc__", "__wrapped__")


class CacheInfo(NamedTuple):
    hits: int  # calls that found their machine code in memory
    compiles: int
    disk_hits: int


def _shared(name: str) -> Any:
    """An attribute that is the plain function's own. Guards read it there, so the next call obeys it."""

    def write(function: Compiled[..., Any], value: Any) -> None:
        setattr(function._plain, name, value)
        if name == "__code__":  # or versions that will never run again would count towards the limit
            function.cache_clear()

    return property(
        operator.attrgetter(f"_plain.{name}"), write, lambda function: delattr(function._plain, name)
    )


class Compiled(Generic[P, R]):
    # As a slot, `__call__` differs between instances, and can be native code with no Python frame.
    # Nothing that a call needs is in `__dict__`, which other decorators copy and reloaders replace.
    __slots__ = (
        "__call__",
        "__dict__",
        "__weakref__",
        "_plain",
        "_sealed",
        "_versions",
        "_options",
        *_LABELS,
    )
    _jitmlir_function = True

    __call__: Callable[P, R]
    __wrapped__: Callable[P, R]
    __name__: str
    __qualname__: str
    _sealed: types.SimpleNamespace

    __code__ = _shared("__code__")
    __defaults__ = _shared("__defaults__")
    __kwdefaults__ = _shared("__kwdefaults__")
    __globals__ = _shared("__globals__")
    __builtins__ = _shared("__builtins__")
    __closure__ = _shared("__closure__")
    __annotations__ = _shared("__annotations__")
    __annotate__ = _shared("__annotate__")
    __type_params__ = _shared("__type_params__")

    def __init__(self, plain: Callable[P, R], options: Options) -> None:
        self._plain, self._options, self.__doc__ = plain, options, None
        functools.update_wrapper(self, plain, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
        self.cache_clear()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` goes by, and so `inspect`, `doctest`, `mock` and IPython's reloader.

        A pickler is told the truth: cloudpickle would rebuild a function from its code, undecorated.
        """
        asker = sys._getframe().f_back
        is_pickler = asker is not None and asker.f_code.co_name == "reducer_override"
        poses = not is_pickler and isinstance(self._plain, types.FunctionType)
        return types.FunctionType if poses else type(self)

    def __dir__(self) -> set[str]:
        members = (name for name in dir(type(self)) if not name.startswith("_"))
        return {*super().__dir__(), *members, "__wrapped__"}

    def cache_info(self) -> CacheInfo:
        if self._versions is None:
            return CacheInfo(0, 0, 0)
        unit = self._versions.unit
        hits = max(sum(runs[0] for runs in unit.runs) - unit.compiles - unit.disk_hits, 0)
        return CacheInfo(hits, unit.compiles, unit.disk_hits)

    def cache_clear(self) -> None:
        """Forget every compiled version, and reset the counts."""
        self._versions: Specialisations | None = None
        self._install(self._plain if is_disabled() else self._first_call)

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        """The code for a call with these arguments, which is not made."""
        from jitmlir.report.lowered import Lowered

        return Lowered(self._specialisations(), args, kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> Report:
        """Call the function once, and say what ran as which kernels, and what was left to Python."""
        from jitmlir.report.explain import explain

        return explain(self._plain, self._options, args, kwargs, self._versions)

    def _specialisations(self) -> Specialisations:
        from jitmlir.dispatch.policy import Unit
        from jitmlir.dispatch.specialisations import Specialisations

        if self._versions is None:
            self._versions = Specialisations(self._plain, Unit(self._options), self._install)
        return self._versions

    def _recursive_twin(self) -> Callable[..., R] | None:
        return self._versions.recursive_twin() if self._versions else None

    def _install(self, entry: Callable[..., R]) -> None:
        self.__call__ = entry

    def _first_call(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            with without_collections():
                from jitmlir.runtime.library import build_ahead

                build_ahead(self._options.cache)
                entry = self._specialisations().enter
        except TimeoutError:  # from the program's own signal handler
            raise
        except (ImportError, OSError, AttributeError) as problem:  # there may be no LLVM here
            entry = without_machine_code(
                self._plain, self._options, f"the compiler cannot be loaded here: {problem}"
            )
            self._install(self._plain)
        return entry(*args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        binds = instance is not None and hasattr(type(self._plain), "__get__")
        return types.MethodType(self, instance) if binds else self

    def _state(self) -> tuple[Any, ...]:
        """Users store this, so its form must stay readable."""
        slots = {name: getattr(self, name) for name in ("_plain", *_LABELS) if hasattr(self, name)}
        return vars(self) | slots, self._options.choices()

    @property
    def _envelope(self) -> types.SimpleNamespace:
        if not hasattr(self, "_sealed"):
            self._sealed = pickling.envelope(self, self._state())
        return self._sealed

    def __reduce_ex__(self, protocol: Any) -> str | tuple[Any, ...]:
        if pickling.named(self.__module__, getattr(self, "__qualname__", "")) is self:
            if protocol < 4:  # which cannot name the attributes of a function
                return str(self.__qualname__)
            return pickling.restore, (type(self), self._envelope.label), self._envelope.contents
        return pickling.restore, (type(self),), self._state()

    def __setstate__(self, state: Any) -> None:
        if not hasattr(self, "_options"):  # or it was found by name
            attributes, choices = state() if callable(state) else state
            vars(self).update({"_plain": attributes.get("__wrapped__")} | attributes)
            for name in vars(self).keys() & {"_plain", *_LABELS}:
                setattr(self, name, vars(self).pop(name))
            self._options = checked(*choices)
            self.cache_clear()

    def __copy__(self) -> Compiled[P, R]:
        return self

    def __deepcopy__(self, memo: Any) -> Compiled[P, R]:
        return self

    def __repr__(self) -> str:
        return f"<compiled {self._plain!r}>"
