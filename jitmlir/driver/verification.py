"""`JITMLIR_VERIFY=1`: new machine code must do what NumPy does, on the call that it was compiled for.

Both run quietly before the real call, and their writes are undone from copies. That also reaches
arrays which the function finds for itself, in globals or attributes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from jitmlir.driver.options import is_set
from jitmlir.ir.core import Op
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


class LeftToPython(Exception):
    """A trial stops where Python would take over, since what follows may have side effects."""


def is_wanted() -> bool:
    return is_set("JITMLIR_VERIFY")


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
    allowed: float,
    careful: bool,
) -> str | None:
    """How the trial differs. The `arrays` and `variables` are all that either may write to."""
    # The `careful` variant runs only where a flag could call back or raise.
    with quietly(), np.errstate(all="call" if careful else "ignore", call=lambda *_: None):
        got = _observe(trial, arrays, variables)
        if got.get("the exception", (None,))[0] is LeftToPython:
            return None
        want = _observe(reference, arrays, variables)
        scale = max(map(_magnitude, arrays), default=0.0)
        for name in want | got:
            if found := _compare(want.get(name), got.get(name), allowed, scale):
                return f"{name} {found}"
    return None


def _observe(call: Callable[[], Any], arrays: list[Any], variables: list[Binding]) -> Observation:
    copies, values = [array.copy() for array in arrays], [variable.get() for variable in variables]
    try:
        try:
            seen = dict(_parts("the result", call(), ()))
        except Exception as error:
            seen = {"the exception": (type(error), None)}
        for variable in variables:
            seen.update(_parts(variable.name, variable.get(), ()))
        return seen | {f"input array {n}": (np.ndarray, array.copy()) for n, array in enumerate(arrays, 1)}
    finally:
        for variable, value in zip(variables, values, strict=True):
            variable.set(value)
        for array, copy in zip(arrays, copies, strict=True):
            if array.tobytes() != copy.tobytes():
                array[...] = copy


def _parts(name: str, value: Any, inside: tuple[int, ...]) -> Iterator[tuple[str, tuple[type, Any]]]:
    numbers = np.array(value) if type(value) is np.ndarray or np.isscalar(value) else None
    yield name, (type(value), numbers if numbers is not None and numbers.dtype.kind in "biufc" else None)
    if isinstance(value, tuple | list | dict) and id(value) not in inside:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _parts(f"{name}[{key!r}]", item, (*inside, id(value)))


def _magnitude(array: Any) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0)) if array.dtype.kind in "fc" else 0.0


def _described(part: tuple[type, Any] | None) -> str:
    if part is None:
        return "absent"
    kind, numbers = part
    is_array = kind is np.ndarray and numbers is not None
    return f"{numbers.dtype}{list(numbers.shape)}" if is_array else kind.__name__


def _compare(
    want: tuple[type, Any] | None, got: tuple[type, Any] | None, allowed: float, scale: float
) -> str | None:
    if want is None or got is None or _described(want) != _described(got):
        return f"is {_described(got)}, not {_described(want)}"
    right, ours = want[1], got[1]
    if right is None or ours is None:
        return None
    same = (right == ours) | ((right != right) & (ours != ours))
    if allowed and right.dtype.kind in "fc":
        same |= np.abs(ours - right) <= allowed * max(scale, _magnitude(right))
    if same.all():
        return None
    at = np.unravel_index(np.argmin(same), right.shape)
    return f"is {ours[at]}, not {right[at]}" + (f", at {list(map(int, at))}" if at else "")
