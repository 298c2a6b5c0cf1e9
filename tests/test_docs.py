"""The examples in the manual run. A page's Python blocks make one script, in a process of its own."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from jitmlir import cli
from jitmlir.cli.arguments import parser

ROOT = Path(__file__).parent.parent

#: Each page, with the names that its excerpts from the compiler's own files take for granted.
PAGES = {
    "README.md": "",
    "docs/benchmarking.md": "",
    "docs/dask.md": "",
    "docs/debugging.md": "",
    "docs/explain.md": "",
    "docs/numba.md": "",
    "docs/tutorial.md": "",
    "docs/objects.md": "",
    "docs/programs.md": "",
    "docs/random.md": "",
    "docs/extending.md": (
        "from numpy import nonzero\n"
        "from jitmlir.dialects.memref import BUFFER, INTEGERS, NUMBERS, declare, reads, whole\n"
        "from jitmlir.dialects.elementwise import elementwise, expands\n"
        "from jitmlir.tracing.library.selecting import composes\n"
    ),
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)


def script_of(page, folder):
    script = folder / "example.py"
    script.write_text("\n".join([PAGES[page], *blocks(page, "python")]), encoding="utf-8")
    return script


@pytest.mark.parametrize("page", PAGES)
def test_python_blocks_run(page, tmp_path):
    done = subprocess.run(
        [sys.executable, script_of(page, tmp_path)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("command", blocks("docs/benchmarking.md", "sh"), ids=["one size", "sweep"])
def test_benchmark_commands_run(command, tmp_path, monkeypatch):
    script_of("docs/benchmarking.md", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # so that the path is put back afterwards
    monkeypatch.setattr("sys.argv", shlex.split(command))
    assert command.startswith("jitmlir bench") and cli.main() == 0
    assert ("--plot" in command) == (tmp_path / "sizes.png").exists()


@pytest.mark.parametrize("command", blocks("docs/tutorial.md", "sh"), ids=["compare", "report"])
def test_tutorial_commands_run(command):
    done = subprocess.run(
        [sys.executable, "-m", *shlex.split(command)], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert ("are the same" if "--compare" in command else "compiled") in done.stdout + done.stderr


@pytest.mark.parametrize("command", ["run", "bench", "opt"])
def test_every_option_is_in_the_reference(command, capsys):
    with pytest.raises(SystemExit):
        parser().parse_args([command, "--help"])
    section = (ROOT / "docs/commands.md").read_text().split(f"## {command}")[1].split("##")[0]
    assert {*re.findall(r"--\w[\w-]+", section), "--help"} == set(
        re.findall(r"--\w[\w-]+", capsys.readouterr().out)
    )
