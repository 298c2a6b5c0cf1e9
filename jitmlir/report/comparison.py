"""The outcome of a benchmark, and how it is shown."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from jitmlir.dispatch.policy import Fallback
from jitmlir.report import wording


@dataclass(frozen=True)
class Timing:
    """One way of running the function, whose results agreed with NumPy's."""

    seconds: float  # for a warm call: the median
    speed_up: float
    spread: tuple[float, float]  # the least and greatest speed-up of any round
    compile_seconds: float
    break_even: int | None  # the calls that pay for compiling; None if it is no faster
    peak_bytes: int | None  # None for a peer, whose allocations cannot be seen


@dataclass(frozen=True, repr=False)
class Comparison:
    name: str
    numpy: Timing
    jitmlir: Timing
    peers: dict[str, Timing] = field(default_factory=dict)
    without: dict[str, Timing] = field(default_factory=dict)  # by the pass that was switched off
    failures: dict[str, str] = field(default_factory=dict)  # why a peer, or a variant, has no timing
    fallbacks: list[Fallback] = field(default_factory=list)

    def timings(self) -> dict[str, Timing]:
        return {"numpy": self.numpy, "jitmlir": self.jitmlir, **self.peers}

    def as_dict(self) -> dict[str, Any]:
        """Ready for `json.dumps`."""
        return asdict(self) | {"fallbacks": [fallback._asdict() for fallback in self.fallbacks]}

    def __repr__(self) -> str:
        ours = self.jitmlir
        header = ["", "per call", "speed-up", "spread", "compile", "break-even", "peak memory"]
        sections = [
            [f"{self.name}: {_ratio(ours.speed_up)} the speed of NumPy, with the same results"],
            _table([header, *([name, *_cells(timing)] for name, timing in self.timings().items())]),
            self._passes(),
            [f"{name} failed: {why}" for name, why in self.failures.items()],
            [f"left to Python: {why} ({file}, line {line})" for why, file, line in self.fallbacks],
        ]
        return "\n\n".join("\n".join(section) for section in sections if section)

    def _passes(self) -> list[str]:
        rows = [
            [name, _time(t.seconds), _ratio(t.speed_up), _spread(t), _ratio(t.seconds / self.jitmlir.seconds)]
            for name, t in sorted(self.without.items(), key=lambda item: -item[1].seconds)
        ]
        header = ["without", "per call", "speed-up", "spread", "the pass gains"]
        return _table([header, *rows]) if rows else []


def _time(seconds: float) -> str:
    return wording.scaled(seconds * 1e9, ("ns", "us", "ms", "s"))


def _ratio(value: float) -> str:
    return f"{value:.0f}x" if value >= 100 else f"{value:.2f}x"


def _spread(timing: Timing) -> str:
    return " to ".join(map(_ratio, timing.spread))


def _cells(timing: Timing) -> list[str]:
    memory = "-" if timing.peak_bytes is None else wording.size(timing.peak_bytes)
    if timing.spread == (1, 1):  # NumPy itself
        return [_time(timing.seconds), "", "", "", "", memory]
    calls = "never" if timing.break_even is None else wording.counted(timing.break_even, "call")
    speed = [_time(timing.seconds), _ratio(timing.speed_up), _spread(timing)]
    return [*speed, _time(timing.compile_seconds), calls, memory]


def _table(rows: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]
