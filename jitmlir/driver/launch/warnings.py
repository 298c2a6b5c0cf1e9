"""The guard on what a floating-point flag would now do."""

from __future__ import annotations

import warnings

from jitmlir.driver.launch.program import Program
from jitmlir.runtime import capi, flags
from jitmlir.support import quiet
from jitmlir.tracing.guards import Source


def require_policy(program: Program, raises: bool) -> None:
    """Make the program miss unless `may_raise` gives this."""
    errstate = program.make("context_variable", program.keep(capi.errstate_variable()))
    if quiet.FILTERS_FOLLOW_CONTEXT:
        filters = program.call(quiet.warning_filters)
    else:
        filters = program.fetched(Source(("warnings",), vars(warnings), fixed=True), "item", "filters")
    seen = program.fetched(Source(("seen",), flags.seen, fixed=True), "list_item", 0)
    program.step(
        "warning_policy", errstate, filters, seen, program.keep(flags.may_raise), program.keep(raises)
    )
