"""`JITMLIR_VERIFY=1`: new machine code must do what NumPy does, on the call that it was compiled for.

Both run quietly before the real call, and their writes are undone from copies. That also reaches
arrays which the function finds for itself, in globals or attributes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jitmlir.driver.options import is_set
from jitmlir.ir.core import Op
from jitmlir.ir.memory import GENERATORS, OBJECTS, affects
from jitmlir.support import results
from jitmlir.support.generators import rewinding
from jitmlir.support.quiet import quietly
from jitmlir.tracing.guards import Binding

#: Other work on floats may round differently from NumPy's.
_EXACT = {
    *("add", "subtract", "multiply", "divide", "sqrt", "square", "negative", "positive", "absolute"),
    *("astype", "where", "maximum", "minimum", "floor", "ceil", "rint", "trunc", "sign", "copysign"),
}

#: Each thing that a call lets its caller see, by a name for it: its type, and its value if it is numeric.
Observation = dict[str, tuple[type, Any]]


class Mismatch(Exception):
    """Compiled code does not do what NumPy does."""


class _Absent:
    """The type of what only the other run gave."""


class LeftToPython(Exception):
    """A trial stops where Python would take over, since what follows may have side effects."""


def is_wanted() -> bool:
    return is_set("JITMLIR_VERIFY")


def can_be_undone(function: Op) -> bool:
    """Whether all that it may change is the arrays, the variables and the generators that it is known to."""
    return not any(
        affects(op, OBJECTS)
        or op.name == "py.buffer"
        or (affects(op, GENERATORS) and op.operands[0] not in function.body.args)
        for op in function.walk()
    )


def stop_trial(*args: Any, **kwargs: Any) -> None:
    raise LeftToPython


def tolerance(function: Op, fastmath: bool) -> float:
    """Relative to the largest number in sight, since differences in rounding grow where terms cancel."""
    inexact = [
        value.dtype
        for op in function.walk()
        for value in (*op.operands, *op.results)
        if value.dtype.kind in "fc" and (fastmath or _may_round_differently(op, value.dtype.kind))
    ]
    return max((float(np.finfo(dtype).eps) ** 0.5 for dtype in inexact), default=0.0)


def _may_round_differently(op: Op, kind: str) -> bool:
    dialect, _, name = op.name.partition(".")
    if dialect == "np":
        return kind == "c" or name not in _EXACT
    return dialect in ("math", "complex", "native") or name in ("reduce", "matmul")


def difference(
    reference: Callable[[], Any],
    trial: Callable[[], Any],
    arrays: list[Any],
    variables: list[Binding],
    generators: list[Any],
    allowed: float,
    precise: bool,
) -> str | None:
    """How the trial differs. The `arrays`, `variables` and `generators` are all that either may write to."""
    # The `precise` variant runs only where a flag could call back or raise.
    with quietly(), np.errstate(all="call" if precise else "ignore", call=lambda *_: None):
        with rewinding(generators):
            got = _observe(trial, arrays, variables)
        if got.get("the exception", (None,))[0] is LeftToPython:
            return None
        with rewinding(generators):
            want = _observe(reference, arrays, variables)
    slack = allowed * max(map(results.magnitude, arrays), default=0.0)
    for name in want | got:
        (right_type, right), (our_type, ours) = (seen.get(name, (_Absent, None)) for seen in (want, got))
        if our_type is not right_type:
            ours, right = ("absent" if one is _Absent else one.__name__ for one in (our_type, right_type))
            return f"{name} is {ours}, not {right}"
        if (
            right is not None
            and ours is not None
            and (found := results.difference(right, ours, allowed, slack))
        ):
            return f"{name} {found}"
    return None


def _observe(call: Callable[[], Any], arrays: list[Any], variables: list[Binding]) -> Observation:
    copies, values = [array.copy() for array in arrays], [variable.get() for variable in variables]
    try:
        try:
            seen = _parts("the result", call())
        except Exception as error:
            seen = {"the exception": (type(error), None)}
        for variable in variables:
            seen.update(_parts(variable.name, variable.get()))
        return seen | {f"input array {n}": (np.ndarray, array.copy()) for n, array in enumerate(arrays, 1)}
    finally:
        for variable, value in zip(variables, values, strict=True):
            variable.set(value)
        for array, copy in zip(arrays, copies, strict=True):
            if array.tobytes() != copy.tobytes():
                array[...] = copy


def _parts(name: str, value: object) -> Observation:
    """Its numbers are copied, since the writes will be undone."""
    seen: Observation = {}
    for way, part in results.parts(value, name, lambda part: isinstance(part, tuple | list | dict)):
        numbers = np.array(part) if type(part) is np.ndarray or np.isscalar(part) else None
        seen[way] = type(part), numbers if numbers is not None and numbers.dtype.kind in "biufc" else None
    return seen
