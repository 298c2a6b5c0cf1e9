"""Time unmodified NumPy source under NumPy, jitmlir and the installed peers, side by side.

Every measurement has a process of its own and fresh arguments for each call. A time is the best of the
warm calls, and counts only if the results and the mutated arguments match NumPy's. numexpr cannot take
functions, so it runs ports of the elementwise workloads. Tables go to stdout; progress and the reason
for each failure go to stderr.
"""

import argparse
import json
import shlex
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from bench import backends, page, report, worker
from bench.npbench import PRESETS
from bench.worker import Job, Result


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("-k", default="", metavar="PATTERN", help="only workloads whose group/name contains this")
    add(
        "--backends",
        nargs="+",
        default=backends.installed(),
        metavar="NAME",
        help=f"any of {', '.join(backends.PACKAGES)} (default: those installed; the first two always run)",
    )
    add("--rounds", type=int, default=1, metavar="N", help="times to go round the back ends, against noise")
    add("--budget", type=float, default=0.4, metavar="SECONDS", help="time spent on warm calls in each")
    add("--timeout", type=float, default=180, metavar="SECONDS", help="limit for each measurement")
    add("--json", type=Path, metavar="FILE", help="also write every figure here")
    add("--markdown", action="store_true", help="print the tables as Markdown")
    add("--page", type=Path, metavar="FILE", help="also write a Markdown page here, with a chart beside it")
    add("--npbench", metavar="FOLDER", help="run the kernels of this copy of NPBench instead")
    add("--preset", choices=PRESETS, default="S", help="NPBench's problem size")
    options = parser.parse_args()

    chosen = ",".join(options.backends).split(",")
    options.backends = list(dict.fromkeys(["numpy", "jitmlir", *chosen]))
    available = backends.installed()
    if missing := [backend for backend in options.backends if backend not in available]:
        parser.error(f"unknown or not installed: {', '.join(missing)} (available: {', '.join(available)})")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.npbench and not Path(options.npbench, "bench_info").is_dir():
        parser.error(f"{options.npbench} is not a copy of NPBench: it has no bench_info folder")
    return options


def measure(job: Job, cache: str, timeout: float) -> Result:
    """Try strict mode first, so that a time that is not all machine code's can be marked."""
    result = worker.run(job, cache, timeout)
    if result.failure and result.failure.startswith("FallbackError"):
        return worker.run(replace(job, strict=False), cache, timeout)
    return result


def measure_row(name: str, options: argparse.Namespace, cache: str) -> report.Row:
    """Rounds interleave the back ends, so that a slow spell of the machine does not fall on just one."""
    row: report.Row = {}
    for backend in options.backends * options.rounds:
        earlier = row.get(backend)
        if earlier and earlier.failure:
            continue
        job = Job(name, backend, options.budget, options.npbench, options.preset)
        result = measure(job, cache, options.timeout)
        if earlier and not result.failure:
            best = min(earlier.seconds, result.seconds)
            result = replace(earlier, seconds=best, first_call_again=result.first_call)
        row[backend] = result
        if row["numpy"].failure:
            break
    return row


def main() -> None:
    options = parse_options()
    names = [found.name for found in worker.suite(options.npbench, options.preset) if options.k in found.name]
    if not names:
        sys.exit(f"no workload's name contains {options.k!r}")

    rows, broken = {}, []
    with tempfile.TemporaryDirectory() as cold_cache:
        for number, name in enumerate(names, 1):
            print(f"[{number}/{len(names)}] {name}", file=sys.stderr)
            row = measure_row(name, options, cold_cache)
            failures = {backend: result.failure for backend, result in row.items() if result.failure}
            if failures.get("numpy", "").startswith("ModuleNotFoundError"):
                print(f"    skipped: {failures['numpy']}", file=sys.stderr)
                continue
            for backend, failure in failures.items():
                print(f"    {backend}: {failure}", file=sys.stderr)
            if failures.keys() & {"numpy", "jitmlir"}:
                broken.append(name)
            if "numpy" not in failures:
                rows[name] = row

    if rows:
        print(report.render(rows, options.markdown))
    if options.page and rows:
        page.write(options.page, rows, shlex.join(["python", "-m", "bench", *sys.argv[1:]]))
    if options.json:
        options.json.write_text(json.dumps(rows, default=asdict, indent=1) + "\n")
    if broken:
        sys.exit(f"failed under NumPy or jitmlir: {', '.join(broken)}")


if __name__ == "__main__":
    main()
