"""NumPy's and SciPy's functions that compiled code may call back for, where no composition will do."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from jitmlir.tracing import registry

_NAMES = """
    sort argsort partition argpartition lexsort searchsorted digitize isin interp
    cumsum cumprod nancumsum nancumprod diff ediff1d gradient trapezoid unwrap convolve correlate polyval
    median percentile quantile nanmedian nanpercentile nanquantile average ptp count_nonzero cov corrcoef
    nansum nanprod nanmean nanvar nanstd nanmax nanmin nanargmax nanargmin nan_to_num isclose sinc i0 select
    concatenate stack hstack vstack dstack column_stack append roll pad tile take take_along_axis
    triu tril trace cross kron inner vdot tensordot einsum vander logspace geomspace
    hanning hamming blackman bartlett kaiser
    linalg.solve linalg.inv linalg.pinv linalg.cholesky linalg.det linalg.slogdet linalg.norm linalg.qr
    linalg.svd linalg.eigh linalg.eigvalsh fft.fftshift fft.ifftshift
"""

_IN_SCIPY = """
    linalg.cholesky linalg.inv linalg.solve linalg.solve_triangular linalg.det linalg.expm linalg.pinv
    linalg.norm linalg.eigh linalg.eigvalsh linalg.svd linalg.qr linalg.lu linalg.block_diag linalg.toeplitz
    special.logsumexp special.softmax special.log_softmax signal.convolve signal.convolve2d
    signal.fftconvolve signal.correlate signal.correlate2d
"""


def declare() -> None:
    for name in _NAMES.split():
        registry.entry(operator.attrgetter(name)(np)).is_called_back = True


def is_listed(function: Any) -> bool:
    """Of a function of SciPy's. It goes by name, so that SciPy need not be loaded."""
    return f"{function.__module__.split('.')[1]}.{function.__name__}" in _IN_SCIPY.split()
