"""A sweep over sizes as a picture. It needs matplotlib, which is the optional `plot` extra."""

from __future__ import annotations

import importlib
from pathlib import Path

from jitmlir.report.comparison import Comparison


def check_can_save(path: Path) -> None:
    """Raises ValueError, so that this is known before a long sweep and not after it."""
    try:
        backends = importlib.import_module("matplotlib.backend_bases")
    except ImportError:
        raise ValueError("a plot needs matplotlib: pip install 'jitmlir[plot]'") from None
    if path.suffix[1:].lower() not in backends.FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"{path} must end in the name of a picture format, such as .png, .svg or .pdf")


def save(sweep: dict[int, Comparison], path: Path) -> None:
    figure = importlib.import_module("matplotlib.figure").Figure(figsize=(10, 4), layout="constrained")
    times, speed_ups = figure.subplots(1, 2)
    by_size = {size: sweep[size].timings() for size in sorted(sweep)}
    for name in dict.fromkeys(name for timings in by_size.values() for name in timings):
        sizes = [size for size in by_size if name in by_size[size]]
        points = [by_size[size][name] for size in sizes]
        (line,) = times.loglog(sizes, [point.seconds for point in points], marker="o", label=name)
        speed_ups.semilogx(sizes, [point.speed_up for point in points], marker="o", color=line.get_color())
        spread = zip(*(point.spread for point in points), strict=True)
        speed_ups.fill_between(sizes, *spread, color=line.get_color(), alpha=0.2, linewidth=0)
    times.set(xlabel="n", ylabel="seconds per call")
    speed_ups.set(xlabel="n", ylabel="speed-up over NumPy", ylim=(0, None))
    times.legend()
    figure.suptitle(next(iter(sweep.values())).name)
    figure.savefig(path)
