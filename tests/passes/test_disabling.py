"""No optional pass is needed for the right answer."""

import numpy as np
import pytest
from oracle import assert_same

from jitmlir.passes import OPTIONAL
from passes.pipeline import after, before


def work_for_every_pass(table, weights, points, series, mask):
    np.sqrt(series)
    for i in range(len(table)):
        table[i] += np.sqrt(weights)
    series[1:] = series[:-1] * 3 + series[:-1] * 3
    lengths = (points * points).sum(axis=1)
    framed = np.zeros((102, 64))
    framed[1:-1] = table[:100, :64]
    signs = (table[:40, :20] > 1).astype(np.int32) @ (table[:20, :30] > 1).astype(np.int32)
    return (
        framed,
        signs,
        table * weights,
        table[:8].max(axis=0),
        points + lengths[:, None],
        series + 1,
        series.min(),
        mask.any(),
    )


def arguments():
    rng = np.random.default_rng(0)
    table, weights = rng.random((1500, 203)), rng.random(203 * 7)[::7]
    return table, weights, rng.integers(9, size=(37, 3)), rng.random(101), np.arange(9000) > 5000


@pytest.mark.parametrize(
    "disable",
    [[], *([name] for name in OPTIONAL), OPTIONAL],
    ids=lambda names: "all" if names == OPTIONAL else "".join(names) or "none",
)
def test_results_do_not_change(disable):
    assert_same(work_for_every_pass, *arguments(), disable=disable, threads=2)


# These need huge arrays or a function of the library, and have tests of their own.
@pytest.mark.parametrize(
    "name", sorted(set(OPTIONAL) - {"tile_time_steps", "zero_lazily", "drop_library_fences", "share_calls"})
)
def test_the_program_gives_each_pass_work(name):
    given, left = (repr(stop(name, work_for_every_pass, *arguments())) for stop in (before, after))
    assert given != left
