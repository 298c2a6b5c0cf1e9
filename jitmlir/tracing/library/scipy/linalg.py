"""`scipy.linalg`, by way of `numpy.linalg`."""

from __future__ import annotations

import numpy as np
import scipy.linalg

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Result
from jitmlir.tracing.numpy.intrinsics import raises_unless, require


@composes(scipy.linalg.cholesky)
def cholesky(a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Result:
    require(
        isinstance(a, np.ndarray) and a.ndim == 2 and a.dtype == np.float64 and a.size > 0 and not overwrite_a
    )
    raises_unless(np.isfinite(a).all())
    return np.array(np.linalg.cholesky(a, upper=not lower), order="F")
