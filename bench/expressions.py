"""One call to each supported function that does work. `bench.functions.data` gives the variables."""

import numpy as np

from jitmlir.dialects import elementwise  # noqa: F401 - importing it fills the table
from jitmlir.dialects.expansion import ELEMENTWISE


def _lines(text):
    return [one.strip() for line in text.splitlines() for one in line.split(";") if one.strip()]


_UFUNCS = [
    f"np.{ufunc.__name__}({', '.join('vw'[: ufunc.nin])})"
    for ufunc in (entry.reference for entry in ELEMENTWISE.values())
    if isinstance(ufunc, np.ufunc) and vars(np).get(ufunc.__name__) is ufunc
]

_ALONG_AXES = [
    f"np.{name}({arguments})"
    for name in _lines("""
        sum; prod; mean; var; min; argmax; any; all; count_nonzero; ptp; cumsum; cumprod; diff; average
        nansum; nanmean; nanstd; nanmax; linalg.norm; trapezoid; fft.fft; fft.rfft; fft.irfft
    """)
    for arguments in ("v", "m, axis=0", "m, axis=1")
]

#: Their speed depends on the values.
BY_DATA = [
    f"np.{name}({first}{more}{axis})"
    for name, more in (
        *((name, "") for name in ("sort", "argsort", "median", "nanmedian")),
        *(
            ("percentile", ", [5, 60]"),
            ("nanquantile", ", 0.3"),
            ("partition", ", 1"),
            ("argpartition", ", 1"),
        ),
    )
    for first, axis in (("v", ""), ("m", ", axis=0"), ("m", ", axis=1"))
] + _lines("""
    np.sort(v.reshape(-1, 5)); np.median(v.reshape(5, -1), axis=0); np.argsort(v, kind='stable')
    np.argsort(v)[:3]; np.sort(m)[:, -2:]; np.lexsort((v, w)); np.unique(v); np.unique(v, True, True, True)
    np.isin(v, w[:5]); np.isin(v, n[0]); np.isin(v, w); np.searchsorted(np.sort(n[0]), v)
    np.digitize(v, np.sort(n[0])); np.histogram(v, 50); np.bincount(v); np.interp(v, np.sort(n[0]), m[0])
    v[mask]; np.nonzero(mask); np.argwhere(m > m[1, 1]); np.extract(mask, v); np.where(mask, v, w)
    mask.any(); mask.all(); np.count_nonzero(mask); np.argmax(mask); np.argmin(v); np.array_equal(v, w)
""")

_OTHERS = _lines("""
    v % 0.37; v // 3; v ** 2; v ** 0.5; np.clip(v, 2, 99); np.round(v, 2); np.divmod(v, w); np.angle(v)
    v * 1e30 % 0.37
    v.astype('f4'); v.astype('i4'); v.copy(); m.T.copy(); m.flatten('F'); np.ascontiguousarray(v[::2])
    np.zeros_like(v); np.ones_like(v); np.full(len(v), 3); np.arange(len(v)); np.linspace(0, 1, len(v))
    np.eye(len(m)); np.tri(len(m)); np.indices(m.shape); np.meshgrid(m[0], m[:, 0])
    np.stack(np.meshgrid(m[0], m[:, 0])); np.stack(np.meshgrid(m[0], m[:, 0]), -1)
    np.mgrid[: len(m), : len(m)]
    m[i]; m[:, i]; m[i, i]; np.take(m, i, 0); np.take_along_axis(m, i[None], 1); np.unravel_index(i, m.shape)
    np.concatenate((v, w)); np.concatenate((m, n), 1); np.stack((v, w)); np.stack((v, w, v), -1)
    np.append(v, 1)
    np.column_stack((v, w)); np.roll(v, 3); np.roll(m, 1, 1); np.pad(m, 2); np.pad(m, 1, 'reflect')
    np.tile(v, 2); np.repeat(v, 2); np.repeat(m, i % 3, 0); np.diag(m[:, 0]); np.tril(m); np.trace(m)
    np.gradient(m); np.cross(m[:, :3], n[:, :3]); np.kron(m, n[:2, :2]); np.polyval(w[:4], v); np.sinc(v)
    np.nan_to_num(v); np.isclose(v, w); np.allclose(v, v); np.select([mask], [v]); np.maximum.accumulate(v)
    v @ w; m @ n[0]; m[:, 0] @ n; m[:50] @ n[:50].T; np.outer(m[0], m[:, 0]); np.vdot(m, n)
    np.einsum('ij,ij->i', m, n); np.tensordot(m, n); np.convolve(v, w[:9])
    np.correlate(v[:9999], n[0], 'full')
    np.cov(m[:9]); np.corrcoef(v, w); np.fft.fft2(m); np.fft.rfft2(m); np.fft.fftshift(m); np.hanning(len(v))
    np.linalg.det(v[: len(v) // 9 * 9].reshape(-1, 3, 3)); np.linalg.svd(m[:99, :99])[1]
    np.linalg.inv(v[: len(v) // 9 * 9].reshape(-1, 3, 3) / v.max() + 4 * np.eye(3))
    np.linalg.solve(m[:300, : len(m[:300])] / m.max() + 300 * np.eye(len(m[:300])), m[:300, 0])
    np.linalg.eigvalsh(v[: len(v) // 9 * 9].reshape(-1, 3, 3)); np.linalg.qr(m[:300, :99], 'r')
""")

ALL = [*_UFUNCS, *_ALONG_AXES, *BY_DATA, *_OTHERS]
