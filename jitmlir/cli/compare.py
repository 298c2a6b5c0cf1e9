"""`jitmlir run --compare`."""

from __future__ import annotations

import argparse
import difflib
import itertools
import os
import subprocess
import sys
import time

_MOST_LINES = 40


def compare(given: argparse.Namespace, is_notebook: bool) -> int:
    """Gives 1 if the two runs differ."""
    program = ["-m"] * given.is_module + given.program
    options = ["--report"] * given.report + [f"--include={name}" for name in given.include]
    launcher = ["-m", "jitmlir", "run"]  # which a notebook needs even to run plainly
    plain_seconds, plain = _run(launcher * is_notebook + program, JITMLIR_DISABLE="1")
    seconds, output = _run(launcher + options + program)
    ratio = plain_seconds / seconds
    verdict = f"{ratio:.2f} times as fast" if ratio >= 1 else f"{1 / ratio:.2f} times as slow"
    print(f"python  {plain_seconds:7.2f} s\njitmlir {seconds:7.2f} s, {verdict}")
    difference = list(difflib.unified_diff(plain, output, "python", "jitmlir", n=1, lineterm=""))
    if not difference:
        print("The standard output and the exit status are the same.")
        return 0
    print("They differ. Sums and functions such as exp may do so in their last digits.")
    print(*itertools.islice(difference, _MOST_LINES), sep="\n")
    if len(difference) > _MOST_LINES:
        print(f"and {len(difference) - _MOST_LINES} more lines")
    return 1


def _run(arguments: list[str], **variables: str) -> tuple[float, list[str]]:
    """The seconds, and the lines of standard output with the exit status."""
    flags = [flag for flag in sys.orig_argv[1 : -len(sys.argv)] if flag != "-m"]
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *flags, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        env=os.environ | variables,
        errors="backslashreplace",
    )
    return time.perf_counter() - start, [*done.stdout.splitlines(), f"(exit status {done.returncode})"]
