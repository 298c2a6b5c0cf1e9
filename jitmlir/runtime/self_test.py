"""On a platform where jitmlir has not been tested, machine code must pass a trial before it is trusted.

The trial runs in a process of its own, since it may crash. A pass is remembered in the disk cache.
"""

from __future__ import annotations

import os
import sys

from jitmlir.runtime import disk, system

_TESTED = {("linux", "x86_64"), ("linux", "aarch64"), ("win32", "x86_64")}
_NEWEST_PYTHON = (3, 15)
_MOST_SECONDS = 120

#: Set in the process that makes the trial.
is_under_way = False


def is_needed() -> bool:
    is_tested = (sys.platform, system.architecture()) in _TESTED and sys.version_info[:2] <= _NEWEST_PYTHON
    return not (is_tested or is_under_way)


def failure() -> str | None:
    import subprocess

    key = disk.key("self-test", sys.executable, sys.platform, system.architecture())
    if disk.load(key):
        return None
    if not os.path.basename(sys.executable or "").lower().startswith("python"):  # it may be the application
        return "there is no Python to run it in"
    homes = (sys.modules[name].__path__[0] for name in ("jitmlir", "numpy", "llvmlite"))
    variables = {name: value for name, value in os.environ.items() if not name.startswith("JITMLIR_")}
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "jitmlir.report.trial"],
            env=variables | {"PYTHONPATH": os.pathsep.join(map(os.path.dirname, homes))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_MOST_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as problem:
        return str(problem)
    if done.stdout.split()[-1:] != ["passed"]:
        return (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
    disk.store(key, "passed", b"")
    return None
