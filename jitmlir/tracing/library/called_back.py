"""NumPy's functions that compiled code may call back for, where no composition will do."""

from __future__ import annotations

import operator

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


for _name in _NAMES.split():
    registry.entry(operator.attrgetter(_name)(np)).is_called_back = True
