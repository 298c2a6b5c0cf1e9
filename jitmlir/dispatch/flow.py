"""Tells a program's main flow from the threads and processes that help it."""

from __future__ import annotations

import functools
import sys
import threading
from typing import Any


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
        from jitmlir.dispatch.regions import constants

        return constants.stand_in(is_main=False)


FLOW = _Flow()

#: For a guard to call.
is_main = functools.partial(getattr, FLOW, "is_main")
