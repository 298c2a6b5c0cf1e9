import pathlib
import subprocess
import sys
import textwrap

import pytest

import jitmlir


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command line both ways, checks that they agree, and gives what the report adds to stderr."""
    monkeypatch.setenv("PYTHONPATH", str(pathlib.Path(jitmlir.__file__).parents[1]))

    def both(*arguments, options=(), **files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
        plain, ours = (
            subprocess.run(
                [sys.executable, *launcher, *arguments], cwd=tmp_path, capture_output=True, text=True
            )
            for launcher in ((), ("-m", "jitmlir", "run", "--report", *options))
        )
        assert (ours.stdout, ours.returncode) == (plain.stdout, plain.returncode)
        assert ours.stderr.startswith(plain.stderr)
        return ours.stderr.removeprefix(plain.stderr)

    return both
