"""Runs the tests on each supported Python, with the oldest and the newest NumPy 2 that it allows.

    python tools/test_matrix.py [--only 3.11-oldest ...] [pytest's arguments]

Interpreters are looked for on the PATH and in pyenv. Environments are kept in build/matrix.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

#: For each Python, the first NumPy 2 that has wheels for it.
OLDEST_NUMPY = {"3.11": "2.0.0", "3.12": "2.0.0", "3.13": "2.1.0"}
CELLS = [f"{python}-{age}" for python in OLDEST_NUMPY for age in ("oldest", "newest")]


def interpreter(version):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for path in [shutil.which(f"python{version}"), *sorted(pyenv.glob(f"versions/{version}.*/bin/python"))]:
        # A pyenv shim is on the PATH even when its version is not selected.
        if path and subprocess.run([path, "-V"], capture_output=True).returncode == 0:
            return path
    raise FileNotFoundError(f"there is no Python {version}")


def prepared(cell):
    """The interpreter of an environment that has this cell's packages."""
    version, age = cell.split("-")
    folder = ROOT / "build" / "matrix" / cell
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([interpreter(version), "-m", "venv", folder], check=True)
    numpy = f"numpy=={OLDEST_NUMPY[version]}" if age == "oldest" else "numpy>=2,<3"
    flags = ["--quiet", "--upgrade", "--no-compile", "--disable-pip-version-check", "--only-binary=:all:"]
    subprocess.run([python, "-m", "pip", "install", *flags, numpy, "-e", f"{ROOT}[test]"], check=True)
    return python


def outcome(cell, pytest_arguments):
    try:
        python = prepared(cell)
    except (OSError, subprocess.CalledProcessError) as problem:
        return False, f"not installed: {problem}"
    script = "import numpy, platform; print(f'Python {platform.python_version()}, NumPy {numpy.__version__}')"
    versions = subprocess.check_output([python, "-c", script], text=True).strip()
    print(f"== {cell}: {versions}", flush=True)
    passed = subprocess.run([python, "-m", "pytest", *pytest_arguments], cwd=ROOT).returncode == 0
    return passed, f"{'passed' if passed else 'FAILED'} ({versions})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("--only", action="append", choices=CELLS, help="may be given more than once")
    chosen, pytest_arguments = parser.parse_known_args()
    outcomes = {cell: outcome(cell, pytest_arguments) for cell in chosen.only or CELLS}
    for cell, (_, summary) in outcomes.items():
        print(f"{cell}: {summary}")
    return int(not all(passed for passed, _ in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
