"""Whether a back end's answer is NumPy's. A time counts only if it is."""

import numpy as np


class WrongResult(Exception):
    pass


def arrays_in(value: object) -> list[np.ndarray]:
    """Every array reachable through tuples, lists, dicts and attributes."""
    return [leaf for leaf in _leaves(value) if isinstance(leaf, np.ndarray)]


def check(want: object, got: object, rtol: float) -> None:
    """Raise WrongResult unless the two agree. A scalar's exact type and a dict's order are forgiven."""
    wanted, given = _leaves(want), _leaves(got)
    if len(wanted) != len(given):
        raise WrongResult(f"want {len(wanted)} values, got {len(given)}")
    for index, pair in enumerate(zip(wanted, given, strict=True)):
        if found := _difference(*map(np.asarray, pair), rtol):
            raise WrongResult(f"value {index}: {found}")


def _leaves(value: object) -> list:
    if hasattr(value, "__dict__") and not callable(value):
        value = vars(value)
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in _leaves(item)]
    return [value]


def _difference(want: np.ndarray, got: np.ndarray, rtol: float) -> str | None:
    if want.shape != got.shape or (want.ndim and want.dtype != got.dtype):
        return f"want {want.dtype}{list(want.shape)}, got {got.dtype}{list(got.shape)}"
    if want.dtype.kind in "fc" and got.dtype.kind in "iufc":
        # Long computations cancel, so the error is measured against the largest item.
        largest = np.abs(want[np.isfinite(want)]).max(initial=0)
        same = np.isclose(got, want, rtol=rtol, atol=rtol * largest, equal_nan=True)
    else:
        same = want == got
    if np.all(same):
        return None
    at = np.unravel_index(np.argmin(same), want.shape)
    return f"want {want[at]!r}, got {got[at]!r}"
