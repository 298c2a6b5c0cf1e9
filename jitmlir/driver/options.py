"""The decorator's options, checked, with the environment's defaults filled in."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from jitmlir.runtime import system

#: The arguments of `checked`.
Choices = tuple[bool, bool, int | None, bool, frozenset[Any], frozenset[str]]


class Options(NamedTuple):
    strict: bool
    fastmath: bool
    threads: int
    cache: bool
    eager: frozenset[Any]
    disable: frozenset[str]
    threads_were_chosen: bool

    def choices(self) -> Choices:
        """For another process, which may have other CPUs."""
        threads = self.threads if self.threads_were_chosen else None
        return self.strict, self.fastmath, threads, self.cache, self.eager, self.disable


def checked(
    strict: Any = False,
    fastmath: Any = False,
    threads: Any = None,
    cache: Any = True,
    eager: Any = (),
    disable: Any = (),
) -> Options:
    for name, flag in {"strict": strict, "fastmath": fastmath, "cache": cache}.items():
        if not isinstance(flag, bool):
            raise TypeError(f"{name} must be True or False, not {flag!r}")
    if not _is_collection_of(callable, eager):
        raise TypeError(f"eager must be a list of functions, such as [np.exp], not {eager!r}")
    if not _is_collection_of(lambda name: isinstance(name, str), disable):
        raise TypeError(f"disable must be a list of the names of passes, not {disable!r}")
    if cpu := os.environ.get("JITMLIR_CPU"):
        from jitmlir.targets import FAMILIES

        names = [name for one in FAMILIES if system.architecture() in one.ARCHITECTURES for name in one.CPUS]
        if cpu not in names:
            raise ValueError(f"JITMLIR_CPU must be one of {', '.join(names)}, not {cpu!r}")
    from_environment = os.environ.get("JITMLIR_DISABLE_PASSES", "").replace(",", " ").split()
    passes = _passes("disable", disable) | _passes("JITMLIR_DISABLE_PASSES", from_environment)
    count = min(_threads(threads), system.MAX_THREADS)
    return Options(strict, fastmath, count, cache, frozenset(eager), passes, threads is not None)


def is_disabled() -> bool:
    return is_set("JITMLIR_DISABLE")


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "0") not in ("", "0")


def _is_collection_of(is_item: Callable[[Any], bool], value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset) and all(map(is_item, value))


def _threads(threads: Any) -> int:
    if threads is None:
        text = os.environ.get("JITMLIR_NUM_THREADS")
        if not text:
            return system.available()
        if not text.isdecimal() or int(text) < 1:
            raise ValueError(f"JITMLIR_NUM_THREADS must be a whole number of at least 1, not {text!r}")
        return int(text)
    if isinstance(threads, bool) or not hasattr(threads, "__index__"):
        raise TypeError(f"threads must be an int or None, not {threads!r}")
    if threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    return int(threads)


def _passes(option: str, names: Any) -> frozenset[str]:
    for name in names:
        from jitmlir.passes.catalogue import check_optional

        check_optional(option, name)
    return frozenset(names)
