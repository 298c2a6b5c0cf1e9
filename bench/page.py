"""Writes the benchmarks page and its chart from one run's results."""

import importlib.metadata
import os
import platform
import re
from pathlib import Path
from statistics import geometric_mean

from bench import backends, report

#: What follows this heading comes from other commands, and is kept as it is.
KEPT_FROM = "## Other measurements"

METHOD = """\
Every back end gets the same unmodified source and NumPy arrays, with default options, in a process of
its own. A time is the best of the warm calls, each on fresh arguments, and counts only if the results
and the mutated arguments match NumPy's. One row can be 30% out from noise; the means are steadier."""


def write(path: Path, rows: dict[str, report.Row], command: str) -> None:
    chart = path.with_suffix(".svg")
    _draw(chart, rows)
    _, heading, kept = (path.read_text() if path.exists() else "").partition(KEPT_FROM)
    parts = [
        "# Benchmarks",
        f"![Speed-up over NumPy by group of workloads]({chart.name})",
        "## Method",
        METHOD,
        f"```sh\n{command}\n```",
        _machine(list(next(iter(rows.values())))),
        "## Results",
        report.render(rows, markdown=True),
    ]
    path.write_text("\n\n".join(parts) + "\n" + (f"\n{heading}{kept}" if heading else ""))


def _machine(names: list[str]) -> str:
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    packages = dict.fromkeys([*(backends.PACKAGES[name] for name in names), "llvmlite"])
    versions = ", ".join(f"{package} {importlib.metadata.version(package)}" for package in packages)
    cpu = model[1] if model else platform.machine()
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{os.cpu_count()} cores of {cpu}, {system}; {versions}."


def _draw(path: Path, rows: dict[str, report.Row]) -> None:
    from matplotlib.figure import Figure

    groups = list(dict.fromkeys(name.partition("/")[0] for name in rows))
    compilers = list(next(iter(rows.values())))[1:]
    axes = Figure(figsize=(9, 3.6), layout="constrained").subplots()
    width = 0.8 / len(compilers)
    for position, compiler in enumerate(compilers):
        means = [
            geometric_mean(
                report.speed_up(row, compiler) for name, row in rows.items() if name.startswith(f"{group}/")
            )
            for group in groups
        ]
        places = [n - 0.4 + (position + 0.5) * width for n in range(len(groups))]
        axes.bar(places, [mean - 1 for mean in means], width, bottom=1, label=compiler)
    axes.set_xticks(range(len(groups)), groups)
    axes.set(yscale="log", ylabel="times NumPy's speed (geometric mean)")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.axhline(1, color="black", linewidth=0.8)
    axes.legend(frameon=False, ncols=2)
    axes.figure.savefig(path, metadata={"Date": None, "Creator": None})
