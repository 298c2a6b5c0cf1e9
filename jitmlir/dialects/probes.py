"""Questions to the installed NumPy, whose answers decide how an op is expanded."""

from __future__ import annotations

import numpy as np


def is_invalid(ufunc: np.ufunc, *numbers: complex) -> bool:
    """Whether a NaN operand counts as invalid is up to the C library and its compiler, so NumPy is asked."""
    try:
        with np.errstate(all="ignore", invalid="raise"):
            ufunc(*numbers)
    except FloatingPointError:
        return True
    return False
