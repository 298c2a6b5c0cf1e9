"""Measure everything, and write the benchmarks page with its chart. It takes one to two hours."""

import argparse
import importlib.metadata
import json
import os
import platform
import re
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import threadpoolctl

from bench import backends, chart, npbench, report, worker
from bench.measuring import Plan, measure_rows
from bench.studies import STUDIES
from bench.worker import Result
from jitmlir.runtime.host import host_target

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"

METHOD = f"""\
Every back end gets the same unmodified source and NumPy arrays, with default options, in a process of
its own. Those named "ported" run source that was rewritten for them: by NPBench's authors, whose results
are taken on trust, or here, for numexpr. A time is the best of the warm calls, each on fresh arguments,
and counts only if the results and the mutated arguments match NumPy's. Unless jitmlir is 1.2x ahead, it,
its nearest rival and NumPy take turns again, up to {Plan.rounds_if_close} times each. Noise can put one
row out by a factor of two; the means are steadier. A rival gets {Plan.timeout:g} s to compile and run.
A first call includes compiling, or in a later process, loading from the disk cache.

{report.KEY}

This regenerates the page, apart from the whole programs.
`python -m bench -k NAME` and `python -m bench.studies NAME` measure a part.

```sh
pip install -e '.[bench]' && python -m bench.page --npbench FOLDER
```"""


class Suite(NamedTuple):
    title: str
    about: str
    plan: Plan
    names: list[str]


def _suites(folder: str) -> list[Suite]:
    def names(*where: str | None) -> list[str]:
        return [workload.name for workload in worker.suite(*where)]

    alone, built_in = ("numpy", "jitmlir"), names(None, "S")
    fields, objects, sampling, routines = (
        [name for name in built_in if name.startswith(group)]
        for group in ("fields/", "objects/", "sampling/", "routines/")
    )
    # torch.compile has no ports there, and takes minutes to unroll each kernel's loops.
    for_npbench = tuple(
        b for b in backends.installed(for_npbench=True) if b not in ("torch", "numba-parallel")
    )
    return [
        Suite(
            "Workloads",
            "The functions in `bench/workloads`, on which the compiler was tuned.",
            Plan(tuple(backends.installed(for_npbench=False))),
            [name for name in built_in if name not in (*fields, *objects, *sampling, *routines)],
        ),
        Suite(
            "NPBench, preset S",
            "The NumPy kernels of [NPBench](https://github.com/spcl/npbench) (Ziogas et al., ETH Zurich).",
            Plan(for_npbench, folder, "S"),
            names(folder, "S"),
        ),
        Suite(
            "NPBench, preset M",
            "The same on larger inputs.",
            Plan(alone, folder, "M", timeout=600, times_reloading=False),
            names(folder, "M"),
        ),
        Suite(
            "Twenty fields",
            "Functions written after the compiler, with no thought for what it compiles.",
            Plan(alone),
            fields,
        ),
        Suite(
            "Objects",
            "Hot loops that use classes, containers, recursion and `print`.",
            Plan((*alone, "numba")),
            objects,
        ),
        Suite("Sampling", "Simulations whose time goes on random draws.", Plan((*alone, "numba")), sampling),
        Suite(
            "Routines", "Functions whose time goes on library routines.", Plan((*alone, "numba")), routines
        ),
    ]


class Notebook:
    """What has been measured so far. With a file, a run that is cut short can go on where it stopped."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._found = json.loads(path.read_text()) if path and path.exists() else {}

    def _save(self) -> None:
        if self._path:
            self._path.write_text(json.dumps(self._found, indent=1))

    def rows(self, suite: Suite) -> dict[str, report.Row]:
        found = self._found.setdefault(suite.title, {})
        for name, row in measure_rows([name for name in suite.names if name not in found], suite.plan):
            found[name] = {backend: asdict(result) for backend, result in row.items()}
            self._save()
        return {
            name: {backend: Result(**fields) for backend, fields in found[name].items()}
            for name in suite.names
            if "jitmlir" in found.get(name, ())
        }

    def study(self, name: str) -> str:
        if name not in self._found:
            command = [sys.executable, "-m", "bench.studies", "--markdown", name]
            self._found[name] = subprocess.check_output(command, text=True).strip()
            self._save()
        return self._found[name]


def _machine(names: tuple[str, ...]) -> str:
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    packages = dict.fromkeys([*(backends.PACKAGES[name] for name in names), "llvmlite"])
    versions = ", ".join(f"{package} {importlib.metadata.version(package)}" for package in packages)
    cpu = model[1] if model else platform.machine()
    target = host_target()
    # OPENBLAS_CORETYPE can hold NumPy to older instructions than ours, which would flatter the figures.
    blas = "".join(
        f" NumPy's BLAS is {found['internal_api']} {found['version']}, with {found['architecture']} kernels."
        for found in threadpoolctl.threadpool_info()
        if "architecture" in found and "numpy" in found["filepath"]
    )
    return (
        f"Measured on {os.cpu_count()} cores of {cpu} ({target.cpu}, {target.vector_bytes * 8}-bit vectors), "
        f"{platform.system()}, Python {platform.python_version()}; {versions}.{blas}"
    )


def _summary(suite: Suite, rows: dict[str, report.Row]) -> list[str]:
    gains = [report.speed_up(row, "jitmlir") for row in rows.values()]
    leads = [report.lead(row) for row in rows.values()] if len(suite.plan.backends) > 2 else []
    right = sum(not (row["jitmlir"].failure or row["jitmlir"].is_chaotic) for row in rows.values())
    cells = [report.ratio(of(xs)) if xs else "" for xs in (gains, leads) for of in (geometric_mean, min)]
    return [suite.title, f"{right}/{len(suite.names)}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.page", description=__doc__)
    parser.add_argument("--npbench", type=npbench.folder, required=True, metavar="FOLDER")
    parser.add_argument("--resume", type=Path, metavar="FILE", help="keep figures here, and reuse any it has")
    options = parser.parse_args()
    notebook, suites = Notebook(options.resume), _suites(options.npbench)
    results = [(suite, notebook.rows(suite)) for suite in suites]
    heading = ["suite", "checked right", "over NumPy", "at worst", "over best rival", "at worst"]
    parts = [
        PAGE.read_text().partition("\n\n## Method")[0],  # the title and the whole programs
        "## Method",
        _machine(suites[0].plan.backends),
        METHOD,
        "## Summary",
        report.as_markdown([heading, *(_summary(suite, rows) for suite, rows in results)]),
        "![Speed-up over NumPy by group of workloads](benchmarks.svg)",
    ]
    for suite, rows in results:
        tables = map(report.as_markdown, (report.means(rows), report.speed_ups(rows)))
        parts += [f"## {suite.title}", suite.about, *tables]
    for name in STUDIES:
        parts += [f"## {name.replace('_', ' ').capitalize()}", notebook.study(name)]
    chart.draw(PAGE.with_suffix(".svg"), results[0][1] | results[1][1])
    PAGE.write_text("\n\n".join(parts) + "\n")


if __name__ == "__main__":
    main()
