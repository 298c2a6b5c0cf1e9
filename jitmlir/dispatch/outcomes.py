"""What comes of trying to compile for one call, and keeping that on disk for later processes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jitmlir.driver.options import Options
from jitmlir.driver.warm import fingerprints, reading
from jitmlir.driver.warm.routes import NoRoute
from jitmlir.runtime import disk, flags, host, library
from jitmlir.runtime.artefact import Artefact, forwarding
from jitmlir.support.location import Location
from jitmlir.support.logs import log
from jitmlir.support.reasons import Reason
from jitmlir.tracing import registry

if TYPE_CHECKING:
    from jitmlir.tracing.guards import Guards
    from jitmlir.tracing.history import History, Sighting


class Outcome(NamedTuple):
    """Costs and savings are in counted nanoseconds."""

    verdict: str  # the name of a `policy.Verdict`
    guards: Artefact  # they hold for the calls that would come to the same
    sighting: Sighting
    funds: float  # what there was to spend, leaving aside what this call might save
    spent: float  # on tracing
    price: float = 0  # of the machine code
    saving: float = 0  # on each such call
    artefact: Artefact | None = None
    reasons: Sequence[tuple[Reason, Location]] = ()  # for what is left to Python
    too_large: Sequence[tuple[str, int]] = ()
    statements: int = 0  # of a region: how many it takes in
    is_shared: bool = True  # whether it holds for the main thread too


def entry_for(subject: object, options: Options, history: History, arguments: Sequence[Any]) -> str:
    """The name on disk. An entry is only a candidate, whose guards and constants are checked too."""
    taught = [(one.subject, one.definition, one.shape_rule) for one in registry.TAUGHT.values()]
    return disk.key(
        host.host_target().key,
        (options.strict, options.fastmath, options.threads, sorted(options.disable), flags.may_raise()),
        fingerprints.of((subject, options.eager, *taught)),
        history.key(),
        list(map(_signature, arguments)),
    )


def _signature(value: Any, depth: int = 0) -> object:
    """Enough to keep apart the entries for the calls that one program makes."""
    kind = type(value)
    if kind is np.ndarray:
        return value.dtype.str, value.shape, value.strides
    if kind in (list, tuple) and depth < 2:
        return kind.__name__, [_signature(item, depth + 1) for item in value[:2] + value[-1:]]
    return kind.__name__


def load(entry: str, given: Sequence[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outcome | None:
    if (found := disk.load(entry)) is None:
        return None
    try:
        outcome: Outcome = reading.read(found[0], [*given, *args, *kwargs.values()])
    except (NoRoute, RecursionError):
        return None
    answers = [forwarding(lambda *_, **__: True, outcome.guards), forwarding(lambda *_, **__: False)]
    if not library.dispatching(answers)(*args, **kwargs):
        return None
    return outcome._replace(artefact=outcome.artefact and outcome.artefact._replace(code=found[1]))


def store(entry: str, outcome: Outcome, given: Sequence[Any], guards: Guards) -> None:
    """The last of the given objects is the program's, and the rest are ours."""
    from jitmlir.driver.warm.writing import Writer

    outcome = outcome._replace(sighting=outcome.sighting._replace(guards={}))
    try:
        writer = Writer([*given, *(source.value for source in guards.arguments)], len(given) - 1, guards)
        document = writer.document(outcome, given[-1])
    except (NoRoute, RecursionError) as problem:
        log().debug("a later process will trace again: %s", problem)
    else:
        disk.store(entry, document, outcome.artefact.code if outcome.artefact else b"")
