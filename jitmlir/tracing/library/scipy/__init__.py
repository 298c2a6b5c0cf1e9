"""Compositions for SciPy. Each module is loaded only once the program has imported its namesake there."""

from __future__ import annotations

import functools
import pkgutil
import sys

import numpy as np

#: The first release that the compositions were checked against, and the first that they were not.
_KNOWN = "1.13.0", "1.19.0.dev0"


def in_use() -> tuple[str, ...]:
    version = getattr(sys.modules.get("scipy"), "__version__", None)
    if type(version) is not str or not _is_known(version):
        return ()
    return tuple(name for name in _families() if f"scipy.{name}" in sys.modules)


@functools.cache
def _is_known(version: str) -> bool:
    try:
        found = np.lib.NumpyVersion(version)
    except ValueError:
        return False
    return bool(found >= _KNOWN[0] and found < _KNOWN[1])


@functools.cache
def _families() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]
