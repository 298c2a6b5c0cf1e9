"""The self-test of `runtime/self_test.py`: a little of all that depends on the platform."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jitmlir.driver.options import checked
from jitmlir.function import Compiled
from jitmlir.report.agreement import WrongResult
from jitmlir.runtime import self_test


def _on_threads(x: Any) -> Any:
    return np.exp(-x * x).sum(axis=0), np.sin(x * 1e20), x @ x.T


def _exactly(x: Any, rng: Any, log: list[Any]) -> Any:
    for n in range(len(x)):
        log.append(math.log(1 + abs(x[n])) + rng.random())
    with np.errstate(invalid="ignore"):
        wild = (x * 1e10).astype(np.int32), (x * 1e19).astype(np.int64), (x * 300).astype(np.uint8)
    return *wild, x * x + x, np.sort(x), rng.standard_normal(100), np.array(log)


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return Compiled(function, checked(strict=True, threads=2, cache=False))


def main() -> None:
    self_test.is_under_way = True
    x = np.random.default_rng(0).standard_normal((300, 300))
    for got, wanted in zip(_compiled(_on_threads)(x), _on_threads(x), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-12, atol=1e-11)
    results = (f(x[0], np.random.default_rng(1), []) for f in (_compiled(_exactly), _exactly))
    for got, wanted in zip(*results, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
    try:
        with np.errstate(divide="raise"):
            _compiled(lambda x: 1 / (x - x))(x)
    except FloatingPointError:
        print("passed")
    else:
        raise WrongResult("a division by zero went unnoticed")


if __name__ == "__main__":
    main()
