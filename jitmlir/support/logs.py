"""The package's logger."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from logging import Logger


@functools.cache
def log() -> Logger:
    import logging  # which a first call with nothing to say need not wait for

    logger = logging.getLogger("jitmlir")
    logger.addHandler(logging.NullHandler())
    return logger
