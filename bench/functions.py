"""Each function alone against NumPy, over dtypes, sizes and kinds of data: `python -m bench.functions`.

Prints the points at which it loses, then a summary. Every result is checked.
"""

import argparse
import itertools
import math
import statistics
import warnings

import numpy as np

import jitmlir
from bench import expressions
from bench.report import ratio
from bench.sweeps import race
from jitmlir.report.agreement import check

SIZES = (10, 10**3, 10**5, 10**7)
DTYPES = ("f8", "f4", "i8", "u1")
KINDS = ("random", "sorted", "constant", "few-valued")

#: A point counts if NumPy takes this long, and loses if it is under this ratio.
SHORTEST_SECONDS, PARITY = 20e-6, 0.9

#: A point that would take NumPy longer is measured at a tenth of the size instead.
LONGEST_SECONDS = 0.3


def data(size, dtype, kind, rng):
    """The variables of an expression: two vectors, the same as matrices, a mask, and indices of rows."""
    top = 250 if dtype == "u1" else 1e6
    draws = {
        "random": lambda: rng.random(size) * top + 1,
        "sorted": lambda: np.sort(rng.random(size)) * top + 1,
        "constant": lambda: np.full(size, 3),
        "few-valued": lambda: rng.integers(1, 5, size),
    }
    v, w = (draws[kind]().astype(dtype) for _ in range(2))
    rows = 2 if size == 10 else 10 ** (round(math.log10(size)) // 2)
    return v, w, v.reshape(rows, -1), w.reshape(rows, -1), v > v[size // 2], rng.integers(0, rows, rows)


def define(expression):
    namespace = {"np": np}
    exec(f"def function(v, w, m, n, mask, i):\n    return {expression}", namespace)
    return namespace["function"]


def measure(function, compiled, args):
    """NumPy's time and ours. A loss is measured again, at more length."""
    check(function(*args), compiled(*args), 1e-3 if args[0].dtype == np.float32 else 1e-9)
    theirs, ours = race((function, *args), (compiled, *args), rounds=1, budget=0.002, fewest=2)
    if theirs < ours * PARITY * 1.1 and theirs > SHORTEST_SECONDS:
        theirs, ours = race((function, *args), (compiled, *args), rounds=3, budget=0.01, fewest=2)
    return theirs, ours


def sweep(chosen, sizes, dtypes):
    """Yields an expression, a size, a dtype, a kind of data, and the two times or else None."""
    rng, slowest = np.random.default_rng(0), {}
    for size, dtype in itertools.product(sizes, dtypes):
        arguments = {}
        for expression in chosen:
            function = define(expression)
            compiled = jitmlir.compile(function, strict=True, cache=False)
            is_slow = slowest.get((expression, dtype), 0) * size > LONGEST_SECONDS and size > 10**5
            actual = size // 10 if is_slow else size
            for kind in KINDS if expression in expressions.BY_DATA else KINDS[:1]:
                if (actual, kind) not in arguments:
                    arguments[actual, kind] = data(actual, dtype, kind, rng)
                try:
                    times = measure(function, compiled, arguments[actual, kind])
                except (TypeError, ValueError):  # NumPy does not take this dtype
                    break
                except jitmlir.FallbackError:
                    times = None
                if times and kind == KINDS[0]:
                    slowest[expression, dtype] = times[0] / actual
                yield expression, actual, dtype, kind, times


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.functions", description=__doc__)
    parser.add_argument("-k", nargs="+", default=[""], help="only expressions that hold one of these")
    parser.add_argument("--sizes", nargs="+", type=lambda text: int(float(text)), default=SIZES)
    parser.add_argument("--dtypes", nargs="+", default=DTYPES)
    parser.add_argument("--all", action="store_true", help="print every point")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    chosen = [one for one in expressions.ALL if any(part in one for part in options.k)]
    ratios, refused = [], 0
    for expression, size, dtype, kind, times in sweep(chosen, options.sizes, options.dtypes):
        refused += times is None
        counts = times is not None and max(times) > SHORTEST_SECONDS
        ratios += [times[0] / times[1]] if counts else []
        if options.all or (counts and ratios[-1] < PARITY):
            figures = (
                f"{times[0] * 1e3:10.3f} ms {ratio(times[0] / times[1]):>7}" if times else "left to NumPy"
            )
            print(f"{expression:50} {size:>10,} {dtype} {kind:10} {figures}", flush=True)
    print(
        f"{len(ratios)} points over {SHORTEST_SECONDS * 1e6:.0f} µs: geometric mean",
        f"{ratio(statistics.geometric_mean(ratios))}, least {ratio(min(ratios))},",
        f"{sum(one < PARITY for one in ratios)} under {PARITY}x. {refused} more are left to NumPy.",
    )


if __name__ == "__main__":
    main()
