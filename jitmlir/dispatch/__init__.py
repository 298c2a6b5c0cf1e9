"""Which version of a function runs, and what is compiled when none fits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

#: By package. Each is shown `(versions, args, kwargs)` when no version fits, and may give what to call.
INTERCEPTORS: dict[str, Callable[..., Callable[..., Any] | None]] = {}
