"""Compositions for pandas' Series and xarray's DataArray, loaded if the program has a known release.

They read the objects' private parts. An object that they give is `deferred`: only its numbers are computed,
and it is made for real if Python needs it.
"""

from __future__ import annotations

import sys
from typing import Any

#: By package: its module here, the first release that was checked, and the first that was not.
_KNOWN = {"pandas": ("series", (3, 0), (3, 2)), "xarray": ("data_arrays", (2026, 1), (2027, 1))}

#: The operators that give what NumPy's would, with its warnings switched off.
OPERATORS = ("add", "sub", "mul", "truediv", "pow")


def in_use() -> tuple[str, ...]:
    return tuple(name for package, (name, first, last) in _KNOWN.items() if first <= _release(package) < last)


def overhead(function: Any) -> int:
    """The nanoseconds that the real function spends on labels."""
    if function.__module__.startswith("xarray"):
        return 60_000 if function.__name__.startswith("__") else 500
    return 30_000 if function.__name__.strip("_").removeprefix("r") in OPERATORS else 2000


def _release(package: str) -> tuple[int, ...]:
    version = getattr(sys.modules.get(package), "__version__", "")
    return tuple(int(part) for part in str(version).split(".")[:2] if part.isdecimal())
