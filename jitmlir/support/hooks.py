"""Adapts to an optional package once the program imports it, without importing it ourselves."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import PathFinder
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

from jitmlir.support.ownership import is_the_compilers, is_users

if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

Hook = Callable[[ModuleType], None]

_hooks: dict[str, Hook] = {}


def after_import(name: str, hook: Hook) -> None:
    """Call `hook` with the module now if it is loaded, and whenever it is loaded later."""
    if not _hooks:
        sys.meta_path.insert(0, _Finder())
    _hooks[name] = hook
    if (module := sys.modules.get(name)) is not None:
        hook(module)


def _is_for_the_compiler() -> bool:
    """Whether the import is ours, which must not run a file that the program itself never imports."""
    frame: FrameType | None = sys._getframe(2)
    while frame and not is_users(filename := frame.f_code.co_filename):
        if is_the_compilers(filename) and frame.f_code.co_name not in ("exec_module", "find_spec"):
            return True
        frame = frame.f_back
    return False


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in sys.stdlib_module_names and _is_for_the_compiler():
            spec = PathFinder.find_spec(name)
            if spec and spec.has_location and is_users(spec.origin or ""):
                raise ImportError(f"{spec.origin} hides the standard library's {name}", name=name)
        if name not in _hooks:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if hasattr(spec.loader, "exec_module"):
                    loader: Any = _Loader(spec)
                    spec.loader = loader
                return spec
        return None


class _Loader:
    """Stands in for a module's own loader until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _hooks[self._spec.name](module)
