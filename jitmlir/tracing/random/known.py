"""Whether the installed NumPy draws as compiled code does. It may change between releases.

Each method whose algorithm is ours has a probe. `streams.py` records what that gives when it is compiled.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from jitmlir.tracing.random.streams import CHECKSUMS

_SHAPES, _CHANCES = np.array([0.3, 1.0, 2.5]), np.array([0.01, 0.4, 0.9])
_SIZE = (20, 3)

#: The probes whose laws add nothing to a rounded product.
_WITHOUT_PRODUCTS = ("random", "integers", "choice", "shuffle")


def _integers(draw: Any) -> Any:
    return draw(-3, 10, 9), *(draw(0, 3 << n, 9, np.int64) for n in (30, 61)), draw(7, size=3, dtype=np.int32)


def _choices(rng: Any) -> Any:
    p = np.arange(9) / 36
    with_replacement = rng.choice(9, 5), rng.choice(9, 5, p=p)
    return (
        *with_replacement,
        rng.choice(9, 7, False, p),
        rng.choice(900, 9, False),
        rng.choice(10_001, 300, False),
    )


_OF_BOTH: dict[str, Callable[[Any], Any]] = {
    "uniform": lambda rng: (rng.uniform(0.1, 0.7, 20),),
    "normal": lambda rng: (rng.normal(0.1, 0.7, 3000),),
    "exponential": lambda rng: (rng.exponential(0.7, 3000),),
    "choice": _choices,
    "shuffle": lambda rng: (rng.permutation(20),),
    "dirichlet": lambda rng: (rng.dirichlet(_SHAPES, 5),),
}

PROBES: dict[str, dict[str, Callable[[Any], Any]]] = {
    "Generator": _OF_BOTH
    | {
        "random": lambda rng: (rng.random(5, np.float32), rng.random(5)),
        "integers": lambda rng: _integers(rng.integers),
        "lognormal": lambda rng: (rng.lognormal(0.1, 0.7, 20),),
        "multinomial": lambda rng: (rng.multinomial(100, _CHANCES / 2, 5),),
    },
    "RandomState": _OF_BOTH
    | {
        "random": lambda rng: (rng.random_sample(5),),
        "integers": lambda rng: _integers(rng.randint),
        "gamma": lambda rng: (rng.gamma(_SHAPES, 0.7, _SIZE), rng.beta(_SHAPES, 0.7, _SIZE)),
        "f": lambda rng: (rng.f(3, 4, 5), rng.standard_cauchy(5)),
        "binomial": lambda rng: (rng.binomial(900, _CHANCES, _SIZE),),
    },
}


def checksum(kind: type, probe: Callable[[Any], Any]) -> int:
    rng = np.random.RandomState(0) if kind is np.random.RandomState else np.random.default_rng(0)
    # The legacy laws are frozen, and only the last bits of the C library's `log` and `exp` vary.
    floats = np.float32 if kind is np.random.RandomState else np.float64
    parts = [part.astype(floats if part.dtype.kind == "f" else np.int64) for part in probe(rng)]
    return zlib.crc32(b"".join(part.tobytes() for part in (*parts, rng.random(1))))


def _fuses_multiply_adds() -> bool:
    """Whether the C compiler that built NumPy's laws has, which a rounded checksum would miss."""
    scaled = 0.1 + (0.7 - 0.1) * np.random.RandomState(0).random_sample(50)
    return bool((np.random.RandomState(0).uniform(0.1, 0.7, 50) != scaled).any())


@functools.cache
def agrees(kind: type, method: str) -> bool:
    probe = PROBES[kind.__name__].get(method)
    if kind is np.random.RandomState and method not in _WITHOUT_PRODUCTS and _fuses_multiply_adds():
        return False
    return probe is None or checksum(kind, probe) == CHECKSUMS[f"{kind.__name__}.{method}"]
