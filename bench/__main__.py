"""Time unmodified NumPy source under NumPy, jitmlir and the installed peers, side by side.

Every measurement has a process of its own and fresh arguments for each call. A time is the best of the
warm calls, and counts only if the results and the mutated arguments match NumPy's. Back ends named
"ported" run source that was rewritten for them. Tables go to stdout; progress and the reason for each
failure go to stderr. `python -m bench.page` measures everything, and writes the benchmarks page.
"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from bench import backends, npbench, report, worker
from bench.measuring import Plan, measure_rows


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("-k", default="", metavar="PATTERN", help="only workloads whose group/name contains this")
    add(
        "--backends",
        nargs="+",
        metavar="NAME",
        help=f"any of {', '.join(backends.PACKAGES)} (default: those installed; the first two always run)",
    )
    add("--rounds", type=int, default=1, metavar="N", help="times to go round the back ends, against noise")
    add("--budget", type=float, default=Plan.budget, metavar="SECONDS", help="for the warm calls in each")
    add("--timeout", type=float, default=Plan.timeout, metavar="SECONDS", help="limit for each measurement")
    add("--json", type=Path, metavar="FILE", help="also write every figure here")
    add("--markdown", action="store_true", help="print the tables as Markdown")
    add("--npbench", type=npbench.folder, metavar="FOLDER", help="run this copy of NPBench instead")
    add("--preset", choices=npbench.PRESETS, default="S", help="NPBench's problem size")
    options = parser.parse_args()

    available = backends.installed(for_npbench=bool(options.npbench))
    chosen = ",".join(options.backends or available).split(",")
    options.backends = tuple(dict.fromkeys(["numpy", "jitmlir", *chosen]))
    if missing := [backend for backend in options.backends if backend not in available]:
        parser.error(f"unknown or not installed: {', '.join(missing)} (available: {', '.join(available)})")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def main() -> None:
    options = parse_options()
    names = [found.name for found in worker.suite(options.npbench, options.preset) if options.k in found.name]
    if not names:
        sys.exit(f"no workload's name contains {options.k!r}")
    plan = Plan(
        options.backends,
        options.npbench,
        options.preset,
        options.rounds,
        budget=options.budget,
        timeout=options.timeout,
    )
    rows = dict(measure_rows(names, plan))
    if timed := {name: row for name, row in rows.items() if not row["numpy"].failure}:
        print(report.render(timed, options.markdown))
    if options.json:
        options.json.write_text(json.dumps(rows, default=asdict, indent=1) + "\n")
    if broken := [name for name, row in rows.items() if row["numpy"].failure or row["jitmlir"].failure]:
        sys.exit(f"failed under NumPy or jitmlir: {', '.join(broken)}")


if __name__ == "__main__":
    main()
