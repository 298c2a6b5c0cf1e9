"""SciPy's functions that are composed, or that compiled code may call back for."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing import registry
from jitmlir.tracing.library.arguments import Array, Result
from jitmlir.tracing.numpy.intrinsics import raises_unless, require

_NAMES = """
    linalg.cholesky linalg.inv linalg.solve linalg.solve_triangular linalg.det linalg.expm linalg.pinv
    linalg.norm linalg.eigh linalg.eigvalsh linalg.svd linalg.qr linalg.lu linalg.block_diag linalg.toeplitz
    special.logsumexp special.softmax special.log_softmax signal.convolve signal.convolve2d
    signal.fftconvolve signal.correlate signal.correlate2d
"""

for _name in _NAMES.split():
    registry.in_scipy(_name).is_called_back = True


def cholesky(a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Result:
    require(
        isinstance(a, np.ndarray) and a.ndim == 2 and a.dtype == np.float64 and a.size > 0 and not overwrite_a
    )
    raises_unless(np.isfinite(a).all())
    return np.array(np.linalg.cholesky(a, upper=not lower), order="F")


registry.in_scipy("linalg.cholesky").composition = cholesky
