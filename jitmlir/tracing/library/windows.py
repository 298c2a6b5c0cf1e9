"""NumPy's tapering windows."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Given, Result
from jitmlir.tracing.numpy.intrinsics import require

#: Up to this, the series of the Bessel function is done after a few more terms than its argument.
_LARGEST_BETA, _MORE_TERMS = 60, 18


def _offsets(M: Given) -> Result:
    """Twice the distance of each point from the middle."""
    require(isinstance(M, (int, np.signedinteger)) and M > 1)
    return 2.0 * np.arange(int(M)) - (M - 1)


@composes(np.hanning)
def hanning(M: Given) -> Result:
    return 0.5 + 0.5 * np.cos(np.pi * _offsets(M) / (M - 1))


@composes(np.hamming)
def hamming(M: Given) -> Result:
    return 0.54 + 0.46 * np.cos(np.pi * _offsets(M) / (M - 1))


@composes(np.blackman)
def blackman(M: Given) -> Result:
    angle = np.pi * _offsets(M) / (M - 1)
    return 0.42 + 0.5 * np.cos(angle) + 0.08 * np.cos(2 * angle)


@composes(np.bartlett)
def bartlett(M: Given) -> Result:
    return 1 - np.abs(_offsets(M)) / (M - 1)


@composes(np.kaiser)
def kaiser(M: Given, beta: Given) -> Result:
    """I₀(x) is the sum of (x²/4)ᵏ / k!², whose terms are all positive."""
    require(isinstance(beta, (int, float)) and (beta == 0 or 1e-9 < beta <= _LARGEST_BETA))
    positions = _offsets(M) / (M - 1)
    peak = beta * beta / 4
    quarter_squares = peak * (1 - positions * positions)
    values, at_the_peak = np.ones(positions.shape), 1.0
    for k in range(int(beta) + _MORE_TERMS, 0, -1):
        values[:] = 1 + values * quarter_squares / (k * k)
        at_the_peak = 1 + at_the_peak * peak / (k * k)
    return values / at_the_peak
