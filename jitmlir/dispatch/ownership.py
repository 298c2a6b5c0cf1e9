"""Tells the user's own code from Python's and from installed packages, and the main flow from its helpers."""

from __future__ import annotations

import functools
import os
import sys
import threading
from typing import Any

from jitmlir.dispatch.regions import constants

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_THIS_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def is_the_compilers(filename: str) -> bool:
    return filename.startswith(_THIS_PACKAGE)


@functools.cache
def is_users(filename: str) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(filename.split(os.sep))
    return not (is_installed or filename.startswith((_STANDARD_LIBRARY, _THIS_PACKAGE, "<frozen ")))


def is_main_flow() -> bool:
    """Which tasks a pool's thread or process gets is a matter of chance, so what they count is too."""
    processes = sys.modules.get("multiprocessing.process")
    is_a_worker = processes is not None and processes.parent_process() is not None
    return threading.current_thread() is threading.main_thread() and not is_a_worker


class _Flow(threading.local):
    """`is_main_flow()`, at the cost of reading an attribute."""

    is_main = False

    def __init__(self) -> None:
        self.is_main = is_main_flow()

    def __reduce__(self) -> tuple[Any, ...]:
        return constants.stand_in(is_main=False)


FLOW = _Flow()
