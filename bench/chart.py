"""The bar chart of the benchmarks page."""

from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from bench import report

#: Each bar is the fastest of these back ends, workload by workload.
_BARS = {
    "jitmlir": ("jitmlir",),
    "Numba": ("numba", "numba-parallel"),
    "JAX": ("jax",),
    "torch.compile": ("torch",),
    "fastest port": ("ported-numba", "ported-numba-parallel", "ported-jax", "ported-numexpr"),
}


def draw(path: Path, rows: dict[str, report.Row]) -> None:
    groups = report.grouped(rows)
    axes = Figure(figsize=(10, 3.8), layout="constrained").subplots()
    width = 0.85 / len(_BARS)
    for position, (label, backends) in enumerate(_BARS.items()):
        means = {
            place: geometric_mean(
                max(report.speed_up(row, b) for b in backends if b in row) for row in members
            )
            for place, members in enumerate(groups.values())
            if members[0].keys() & backends
        }
        if means:
            places = [place + (position - len(_BARS) // 2) * width for place in means]
            bars = axes.bar(places, [mean - 1 for mean in means.values()], width, bottom=1, label=label)
            if label == "jitmlir":
                axes.bar_label(bars, [f"{mean:.3g}" for mean in means.values()], fontsize=9)
    axes.set_xticks(range(len(groups)), groups)
    axes.set(yscale="log", ylabel="times NumPy's speed (geometric mean)")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.legend(frameon=False, ncols=len(_BARS), loc="lower center", bbox_to_anchor=(0.5, 1))
    axes.figure.savefig(path, metadata={"Date": None, "Creator": None})
