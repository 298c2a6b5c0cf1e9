"""Functions whose sums may be taken in another order."""

import numpy as np

EXAMPLES = {
    np.trace: ["np.trace(m), np.trace(m[None], 1, 1, 2, float)"],
    "ndarray.trace": ["s.trace(-1)"],
    np.trapezoid: ["np.trapezoid(v), np.trapezoid(m, i), np.trapezoid(m, dx=0.5, axis=0)"],
    np.einsum: [
        "np.einsum('ii', s), np.einsum('ii->i', s), np.einsum('ji', m), np.einsum('ij->j', m)",
        "np.einsum('ij,ij->', m, m), np.einsum('i,j', v, i), np.einsum('ij, jK', s, m)",
        "np.einsum(',i', 2, v), np.einsum('i,i,i', v, v, v), np.einsum('iij->ji', s[:, :, None] * v)",
        "np.einsum('...j,jk->k...', s[None], m), np.einsum('ij,ij->ij', m, m[:1])",
        "np.einsum('ij,jk,lk->il', s, m, m, optimize=True).copy()",
        "np.einsum('bij,kj->kbi', np.tile(m, (2, 5, 4)), np.tile(m, (4, 4)))",
    ],
    np.tensordot: [
        "np.tensordot(m, m), np.tensordot(s, m, 1), np.tensordot(m, s, (0, 1)), np.tensordot(v, m, 0)"
    ],
    np.inner: ["np.inner(v, v), np.inner(m, m), np.inner(m[0], m[None])"],
    np.vdot: ["np.vdot(m, m.T)"],
    np.convolve: [
        "np.convolve(v, v[:3]), np.convolve(v[:4], v, 'same')",
        "np.convolve(v, [1, 0.5], mode='valid'), np.convolve(v, v[:1])",
    ],
    np.correlate: [
        "np.correlate(v, v[:3]), np.correlate(v[:4], v, 'same')",
        "np.correlate(v, v[:4], 'same'), np.correlate(i, v, 'full')",
    ],
    np.nansum: ["np.nansum(m), np.nansum(m, 0, keepdims=True)"],
    np.nanprod: ["np.nanprod(m, 1)"],
    np.nanmean: ["np.nanmean(m), np.nanmean(m, 0)", "np.nanmean(m * np.nan, 1)"],
    np.nanvar: ["np.nanvar(m), np.nanvar(m, 1, ddof=1)"],
    np.nanstd: ["np.nanstd(m, 0, keepdims=True)"],
    np.average: [
        "np.average(m), np.average(m, 1, i + 3, True), np.average(m, 0, returned=True)",
        "np.average(v, weights=v * 0)",
    ],
    np.cov: ["np.cov(m), np.cov(v), np.cov(m, s, False, ddof=2)"],
    np.corrcoef: ["np.corrcoef(m), np.corrcoef(v, v[::-1]), np.corrcoef(v)"],
    np.sinc: ["np.sinc(m / 16), np.sinc(0)"],
}
