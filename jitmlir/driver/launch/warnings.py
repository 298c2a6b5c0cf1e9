"""The guard on what a floating-point flag would now do."""

from __future__ import annotations

import warnings

from jitmlir.driver.launch.program import Program
from jitmlir.runtime import capi, flags
from jitmlir.tracing.guards import Source


def require_policy(program: Program, raises: bool) -> None:
    """Make the program miss unless `may_raise` gives this."""
    errstate = program.make("context_variable", program.keep(capi.errstate_variable()))
    filters = Source(("filters",), None)
    program.fetch(filters, Source(("warnings",), vars(warnings), fixed=True), "item", "filters")
    program.step(
        "warning_policy",
        errstate,
        program.cell_of(filters),
        program.keep(flags.seen),
        program.keep(flags.may_raise),
        program.keep(raises),
    )
