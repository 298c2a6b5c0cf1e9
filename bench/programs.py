"""Time whole scripts under `python` and under `jitmlir run`, with an empty cache and with a warm one.

Each script must print the same every time. Against the plain run, its numbers may differ by rounding, and
lines that start with CHAOTIC are not compared. A time is the median of the rounds.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

from bench import report


def _run(arguments: list[str | Path], cache: str) -> tuple[float, list[str]]:
    start, variables = time.perf_counter(), os.environ | {"JITMLIR_CACHE_DIR": cache}
    done = subprocess.run(
        [sys.executable, *arguments], env=variables, capture_output=True, check=True, text=True
    )
    return time.perf_counter() - start, done.stdout.splitlines()


def _agree(want: str, got: str) -> bool:
    try:
        return want == got or math.isclose(float(want), float(got), rel_tol=1e-6)
    except ValueError:
        return False


def _measure(script: Path) -> list[float]:
    with tempfile.TemporaryDirectory() as cache:
        launchers = [], ["-m", "jitmlir", "run"], ["-m", "jitmlir", "run"]
        seconds, (plain, cold, warm) = zip(*(_run([*one, script], cache) for one in launchers), strict=True)
    want, got = (" ".join(x for x in lines if not x.startswith("CHAOTIC")).split() for lines in (plain, cold))
    if cold != warm or len(want) != len(got) or not all(map(_agree, want, got)):
        sys.exit(f"{script} printed {plain}, then {cold}, then {warm}")
    return list(seconds)


def table(folder: Path, rounds: int = 3) -> str:
    rows, gains = [["program", "python, s", "first run, s", "later runs, s", "first run", "later runs"]], []
    for script in sorted(folder.glob("[!_]*.py")):
        plain, *ours = map(median, zip(*(_measure(script) for _ in range(rounds)), strict=True))
        gains.append([plain / seconds for seconds in ours])
        rows.append([script.stem, *(f"{one:.2f}" for one in (plain, *ours)), *map(report.ratio, gains[-1])])
    means = (report.ratio(geometric_mean(column)) for column in zip(*gains, strict=True))
    return report.as_markdown([*rows, ["geometric mean", "", "", "", *means]])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.programs", description=__doc__)
    parser.add_argument("folder", type=Path, help="of scripts; those whose names start with _ are left out")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    options = parser.parse_args()
    print(table(options.folder, options.rounds))


if __name__ == "__main__":
    main()
