"""IPython's reloader."""

from __future__ import annotations

import types
from typing import Any

from jitmlir.function import Compiled


def follow_autoreload(patching: types.ModuleType) -> None:
    """Have IPython's reloader patch the plain function: it writes to a function's memory, by offset."""
    patcher: Any = getattr(patching, "DeduperReloaderPatchingMixin", None)
    if not isinstance(patch := getattr(patcher, "patch_function", None), types.MethodType):
        return

    def patch_function(cls: type, old: Any, new: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(old, Compiled):
            patch_function(cls, old._plain, new, *args, **kwargs)
            old.__doc__, old.__dict__ = new.__doc__, {"__module__": old.__module__, **vars(new)}
            old.cache_clear()
        elif isinstance(new, Compiled):
            patch_function(cls, old, new._plain, *args, **kwargs)
        else:
            patch.__func__(cls, old, new, *args, **kwargs)

    patcher.patch_function = classmethod(patch_function)
