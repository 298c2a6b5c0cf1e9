"""Runs scripts in interpreters of their own."""

import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import pytest

import jitmlir

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, POSIX signals or file modes")

#: Only a hang takes this long.
PATIENCE = 120


def written(folder, text):
    script = folder / "script.py"
    script.write_text("import os, sys\nimport numpy as np\nimport jitmlir\n" + textwrap.dedent(text))
    return script


@contextmanager
def started(script, *arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    environment = {**inherited, "PYTHONPATH": str(Path(jitmlir.__file__).parents[1]), **variables}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, script, *arguments], env=environment, text=True, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def output(process):
    out, errors = process.communicate(timeout=PATIENCE)
    assert (errors, process.returncode) == ("", 0)
    return out.strip()


def run(script, *arguments, **variables):
    with started(script, *arguments, **variables) as process:
        return output(process)
