"""`jitmlir run`."""

from __future__ import annotations

import atexit
import os
from typing import TYPE_CHECKING

from jitmlir.cli.mistakes import Mistake
from jitmlir.dispatch.watching import runner
from jitmlir.dispatch.watching.watcher import Watcher

if TYPE_CHECKING:
    import argparse


def main(given: argparse.Namespace) -> int:
    if not given.program:
        raise Mistake("run needs a script, or -m and a module (see jitmlir run --help)")
    target, *arguments = given.program
    if not given.is_module and not os.path.exists(target):
        raise Mistake(f"can't open file {target!r}: no such file")
    try:
        watcher = Watcher()
    except ValueError as problem:
        raise Mistake(problem) from None
    if given.report:
        atexit.register(watcher.report)
    return runner.run(target, arguments, given.is_module, watcher)
