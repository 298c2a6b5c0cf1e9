"""Which kernels a call ran as, and what it left to Python."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from jitmlir.dispatch.policy import Fallback, Unit
from jitmlir.dispatch.specialisations import Specialisations
from jitmlir.driver.kernels import Kernel
from jitmlir.driver.options import Options
from jitmlir.report import notebook, times, wording
from jitmlir.report.listing import Listing, Row, listings
from jitmlir.report.sampling import Kind, Sampler

_WIDTH = 100

#: A call that runs for fewer seconds than this has too few samples to say where they went.
_RUNNING, _WORTH_TIMING = (Kind.MACHINE_CODE, Kind.NUMPY, Kind.PYTHON), 0.2


@dataclass(frozen=True, repr=False)
class Report:
    name: str
    kernels: list[Kernel]
    fallbacks: list[Fallback]
    listings: list[Listing]
    has_machine_code: bool
    last_change: str | None  # what made the function compile again, if it has
    times: list[list[str]]  # a table of where the time went, if the call was a long one

    def _summary(self) -> list[str]:
        how = "partly as machine code" if self.fallbacks else "as machine code"
        kernels = f", in {wording.counted(len(self.kernels), 'kernel')}" * bool(self.kernels)
        lines = [f"{self.name} runs {how if self.has_machine_code else 'in NumPy'}{kernels}."]
        if self.last_change:
            lines.append(f"It was last recompiled because {self.last_change} changed.")
        if any(row.in_python and not row.reasons for listing in self.listings for row in listing.rows):
            lines.append(
                "A Python line with no reason has too little array work, or its block or helper has one."
            )
        return lines

    def __repr__(self) -> str:
        rows = (row for listing in self.listings for row in listing.rows)
        margin = max((len(_marks(row)) for row in rows), default=0)
        sections = [self._summary(), *(_listed(listing, margin) for listing in self.listings)]
        sections[1:1] = [times.aligned(self.times)] if self.times else []
        for number, kernel in enumerate(self.kernels, 1):
            facts = (wording.operations(kernel), wording.schedule(kernel), wording.cost(kernel))
            body = [line for fact in facts for line in _wrapped(fact, "  ")]
            sections.append([f"kernel {number}, {wording.lines(kernel)}", *body])
        return "\n\n".join("\n".join(section) for section in sections)

    def _repr_html_(self) -> str:
        return notebook.as_html(self._summary(), self.listings, self.kernels, self.times)


def _marks(row: Row) -> str:
    return " + ".join(text for _, text in wording.marks(row))


def _wrapped(text: str, indent: str, hanging: str = "") -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=indent, subsequent_indent=indent + hanging)


def _listed(listing: Listing, margin: int) -> Iterator[str]:
    yield f"{listing.name} in {listing.filename}"
    digits = len(str(listing.rows[-1].lineno))
    for row in listing.rows:
        yield f"  {_marks(row):{margin}}  {row.lineno:{digits}} | {row.text}".rstrip()
        indent = " " * (margin + digits + 4) + " | " + " " * (len(row.text) - len(row.text.lstrip()))
        for reason in row.reasons:
            yield from _wrapped(f"^ left to Python: {reason.text}", indent, "  ")
            yield from _wrapped(reason.code.advice, indent + "  ")


def explain(
    plain: Callable[..., Any],
    options: Options,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    earlier: Specialisations | None = None,
) -> Report:
    """Compiles afresh, so that the report is of this call alone, and with no wait for a region to earn it."""
    unit = Unit(options._replace(strict=False, cache=False), threshold=0, explains=True)
    versions = Specialisations(plain, unit, lambda entry: None)
    code = getattr(plain, "__code__", None)
    sampler = Sampler(code)
    try:
        versions.enter(*args, **kwargs)
    finally:
        sampled = sampler.stop()
    kernels = [
        kernel._replace(threads=min(kernel.threads, options.threads))
        for kernel in unit.kernels
        if kernel.kind != "scalar"
    ]
    return Report(
        getattr(plain, "__name__", "the function"),
        kernels,
        list(unit.fallbacks),
        listings(code, kernels, unit, is_whole=versions.compiles > 0),
        unit.compiles > 0,
        earlier.history.last_change if earlier else None,
        times.table(sampled, unit.regions) if times.total(sampled, *_RUNNING) >= _WORTH_TIMING else [],
    )
