"""Where a program's time went, what was compiled, and what is worth changing."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from jitmlir.dispatch.policy import Region, Unit
from jitmlir.report.sampling import Kind, Spot, Times
from jitmlir.support.ownership import is_users

_MOST_ROWS = 10

#: Shares of the whole time: for a line to be listed, and for what is left to Python to be worth advice.
_NOTICEABLE, _WORTH_ADVICE = 0.01, 0.1

#: Advice goes by the time of the lines within so many of the cause.
_NEARBY = 15

_STYLE = """
.jitmlir-times { font: 13px/1.5 system-ui, sans-serif; text-align: left }
.jitmlir-times p { margin: 0 0 4px }
.jitmlir-times table { font: inherit; margin: 8px 0; border-collapse: collapse; table-layout: auto }
.jitmlir-times td, .jitmlir-times th { padding: 1px 10px; text-align: right; white-space: nowrap }
.jitmlir-times tr > :last-child { text-align: left; white-space: normal }
"""


class Note(NamedTuple):
    text: str
    advice: str = ""


def table(times: Times, regions: Iterable[Region], folder: str = "") -> list[list[str]]:
    """A heading and a row for each line that matters, largest first. A region's lines make one row."""
    spans = sorted(regions, key=lambda region: region[2] - region[3])
    merged: dict[str, dict[Kind, float]] = {}
    for spot, kinds in times.items():
        around = (one for one in spans if one[1] == spot.filename and one[2] <= spot.lineno <= one[3])
        row = merged.setdefault(_named(next(around, _region_of(spot)), folder), {})
        row.update({kind: row.get(kind, 0) + seconds for kind, seconds in kinds.items()})
    least = max(_NOTICEABLE * total(times, *Kind), 0.005)
    ranked = sorted(merged.items(), key=lambda item: -sum(item[1].values()))[:_MOST_ROWS]
    rows = [
        [*(f"{row[kind]:.2f}" if kind in row else "-" for kind in Kind), name]
        for name, row in ranked
        if sum(row.values()) >= least
    ]
    return [[*(kind.value for kind in Kind), "seconds, by line"], *rows] if rows else []


def aligned(rows: list[list[str]]) -> list[str]:
    return [
        "  ".join([*(cell.rjust(len(kind.value)) for cell, kind in zip(row, Kind, strict=False)), row[-1]])
        for row in rows
    ]


def as_html(rows: list[list[str]]) -> str:
    lines = (
        f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"
        for tag, row in zip(["th"] + ["td"] * len(rows), rows, strict=False)
    )
    return f'<div class="jitmlir-times"><style>{_STYLE}</style><table>{"".join(lines)}</table></div>'


def total(times: Times, *kinds: Kind) -> float:
    return sum(row.get(kind, 0) for row in times.values() for kind in kinds)


def _region_of(spot: Spot) -> Region:
    return spot.function, spot.filename, spot.lineno, spot.lineno


def _named(region: Region, folder: str) -> str:
    function, filename, first, last = region
    return f"{_short(filename, folder)}:{first}{f'-{last}' * (last != first)} in {function}"


def _short(filename: str, folder: str) -> str:
    """The folder is a text, since it may be gone by now."""
    if os.path.basename(os.path.dirname(filename)).startswith("ipykernel_"):  # its name is a hash
        return "cell"
    return filename.removeprefix(folder + os.sep) if folder else os.path.basename(filename)


@dataclass(frozen=True, repr=False)
class ProgramReport:
    summary: list[str]
    rows: list[list[str]]
    notes: list[Note]

    @classmethod
    def of(cls, times: Times, units: list[Unit], saved: float, folder: str = "") -> ProgramReport:
        """`saved` is the counted saving, in seconds, of the machine code that ran in that time."""
        whole, compiling = total(times, *Kind), total(times, Kind.COMPILING)
        parts = ", ".join(f"{total(times, kind):.2f} s in {kind.value}" for kind in list(Kind)[:-1])
        summary = [f"{whole:.2f} s in all: {parts}, {compiling:.2f} s spent compiling"]
        if compiling > max(saved, 0.05 * whole, 0.05):
            summary.append(f"this run was a net loss: machine code saved about {saved:.2f} s")
        regions = [region for unit in units for region in unit.regions]
        notes = [Note(f"compiled {_named(region, folder)}") for region in regions]
        notes = notes or [Note(f"nothing was compiled{_why_not(times, units)}")]
        return cls(summary, table(times, regions, folder), notes + _reasons(times, units, folder))

    def __repr__(self) -> str:
        notes = [line for note in self.notes for line in (note.text, f"  {note.advice}") if line.strip()]
        return "\n".join([*self.summary, *aligned(self.rows), *notes])

    def _repr_html_(self) -> str:
        head = "".join(f"<p><b>{escape(line)}</b></p>" for line in self.summary)
        notes = "".join(f"<p>{escape(note.text)}<br><i>{escape(note.advice)}</i></p>" for note in self.notes)
        classes = "jitmlir-times tex2jax_ignore mathjax_ignore"
        return f'<div class="{classes}">{head}{as_html(self.rows)}{notes}</div>'


def _why_not(times: Times, units: list[Unit]) -> str:
    if units:
        return ""
    if total(times, Kind.NUMPY) < 0.3:
        return ": no NumPy code ran for long enough"
    return ": no loop or function of the program's own repeated enough of the array work"


def _reasons(times: Times, units: list[Unit], folder: str) -> list[Note]:
    """The costliest first."""

    def cost(filename: str, lineno: int) -> float:
        near = (spot for spot in times if spot.filename == filename and abs(spot.lineno - lineno) <= _NEARBY)
        return total({spot: times[spot] for spot in near}, Kind.NUMPY, Kind.PYTHON)

    found = {one: code for unit in units for one, code in unit.fallbacks.items() if is_users(one.filename)}
    return [
        Note(
            f"left to Python {_short(one.filename, folder)}:{one.lineno}: {one.reason}",
            found[one].advice * (cost(*one[1:]) >= _WORTH_ADVICE * total(times, *Kind)),
        )
        for one in sorted(found, key=lambda one: -cost(*one[1:]))[:_MOST_ROWS]
    ]
