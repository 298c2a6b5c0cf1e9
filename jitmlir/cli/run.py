"""`jitmlir run`."""

from __future__ import annotations

import atexit
import os
import sys
from typing import TYPE_CHECKING

from jitmlir.cli.mistakes import Mistake
from jitmlir.dispatch.watching import enabling, runner

if TYPE_CHECKING:
    import argparse

    from jitmlir.dispatch.watching.watcher import Watcher


def main(given: argparse.Namespace) -> int:
    if not given.program:
        raise Mistake("run needs a script, or -m and a module (see jitmlir run --help)")
    target, *arguments = given.program
    if not given.is_module and not os.path.exists(target):
        raise Mistake(f"can't open file {target!r}: no such file")
    try:
        watcher = enabling.watcher()
    except ValueError as problem:
        raise Mistake(problem) from None
    is_notebook = target.endswith(".ipynb") and not given.is_module
    if given.compare:
        from jitmlir.cli.compare import compare

        return compare(given, is_notebook)
    if given.report:
        _report_at_exit(watcher)
    enabling.watch_imports(given.include)
    if is_notebook:
        from jitmlir.cli.notebook import run

        return run(target, arguments)
    return runner.run(target, arguments, given.is_module, watcher)


def _report_at_exit(watcher: Watcher) -> None:
    from jitmlir.report.sampling import Sampler
    from jitmlir.report.times import ProgramReport

    sampler, folder, process = Sampler(), os.getcwd(), os.getpid()

    @atexit.register
    def report() -> None:
        if os.getpid() == process:
            text = repr(ProgramReport.of(sampler.stop(), list(watcher.units.values()), watcher.saved, folder))
            print(*(f"jitmlir: {line}" for line in text.splitlines()), sep="\n", file=sys.stderr)
