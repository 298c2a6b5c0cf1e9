"""Boolean masks, index arrays and `ufunc.at` do what NumPy's do, with no compaction where none is needed."""

import numpy as np
import pytest
from oracle import assert_same, define

import jitmlir


def whole(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(dtype)


def function_of(parameters, body):
    return define([f"def f({parameters}):", *(f"    {line}" for line in body.split("; "))])


PREDICATED = [
    "a[a < 0] = 0",
    "a[a > b] = b[a > b]",
    "m = a > 0; a[m] = np.sqrt(a[m]) / a[m] + b[m] // a[m]",
    "a[b != 0] /= b[b != 0]",
    "m = ~(a < b); picked = a[m]; a += 1; picked *= 2; b[m] -= picked",
    "return a[a > 0].sum(), b[a > 0].mean(), a[a > b].max(), a[a > 99].sum(), len(a[a > 0])",
    "return (a[a != 0] * b[a != 0]).min(initial=3), (b[a > 0] > 0).all()",
    "np.divide(a, b, out=a, where=b != 0); return a.sum(axis=0, where=b > 0), a.max(where=b > 0, initial=0)",
]
COMPACTED = [
    "return a[a > 0], a[a > 0] * 2 + b[a > 0], a[a > 99]",
    "m = a > 0; picked = a[m]; picked[0] = 77; b[m] = picked",
    "m = a > 0; picked = a[m]; m[0] = ~m[0]; return picked * 2, b[m]",
    "m = a > 0; b[m] = a[m][::-1]",
    "m = a > 0; view = a[m][:]; view += 1; return view, view.sum()",
    "a[a > 0] = a[a > 0].sum(keepdims=True)",
    "return np.nonzero(a > 3), np.flatnonzero(a), np.where(a > b), np.argwhere(a > 5), np.count_nonzero(a)",
    "return a[a[:, 0] > 0], a[:, b[0] > 0], a[a[:, 0] > 0, 1]",
    "a[a[:, 0] > 0] = b[0]; b[:, b[0] > 0] *= 2",
    "a[a > 99].max()",
    "a[(a > 0)[1:]] = 1",
]


@pytest.mark.parametrize("shape", [(5, 7), (301, 203)])
@pytest.mark.parametrize("body", PREDICATED + COMPACTED)
def test_masks(body, shape):
    assert_same(function_of("a, b", body), whole(*shape), whole(*shape[::-1], seed=1).T, rtol=1e-13)


@pytest.mark.parametrize("body", PREDICATED)
def test_work_that_ends_in_a_store_or_a_reduction_compacts_nothing(body):
    lowered = jitmlir.compile(function_of("a, b", body)).lower(whole(50, 70), whole(50, 70, seed=1))
    assert "scf.for" not in lowered.as_text("tensor", dialect="jitmlir")


def test_the_wrong_number_of_values_raises_after_earlier_writes():
    function = function_of("a, b", "b += 1; a[a > 0] = b[b > 3]")
    assert_same(function, whole(9), whole(9, seed=1), strict=False)


KEYS = [
    "i",
    "i, j",
    "i[:, None], j",
    ":, j",
    ":, j, 1:",
    "i, :, j",
    "0, :, j",
    "..., j",
    "None, i, ..., 2",
    "[2, 0], ::-1",
    "i, None, j",
    "i[:0]",
    "i[0, ...], j[1, ...], 2",
    "i.astype(np.uint8) % 3, -1",
    "i + 3",
    ":, j - 5",
]


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize(
    "statement", ["return a[{}]", "a[{}] = 7.5", "a[{0}] += a[{0}] * 2", "np.add.at(a, np.s_[{}], 2)"]
)
def test_index_arrays(statement, key):
    if "np.s_" in statement:
        parts = [
            part
            if ":" not in part or "[" in part
            else f"slice({', '.join(n or 'None' for n in part.split(':'))})"
            for part in key.split(", ")
        ]
        statement = f"np.add.at(a, ({', '.join(parts)},), 2)"
    assert_same(
        function_of("a, i, j", statement.format(key)),
        whole(3, 4, 5),
        np.array([2, -3, 2]),
        np.array([1, -1, 1], np.int8),
    )


@pytest.mark.parametrize(
    "body",
    [
        "a[:] = a[i] * 2",
        "b = a[i]; a += 1; return b + a[i]",
        "a[i] = a",
        "np.maximum.at(a, i, a[::-1])",
        "return np.take(a, i * 7, mode='wrap'), a.take(i * 7, mode='clip'), (a * 2)[i].sum()",
        "return np.take_along_axis(a.reshape(100, -1), (i % 3).reshape(100, -1), 1)",
        "a += 1; a[i + 9] = 0",
    ],
)
def test_gathers_and_scatters_over_many_elements(body):
    assert_same(
        function_of("a, i", body),
        whole(200_000),
        np.random.default_rng(1).integers(-200_000, 200_000, 200_000),
    )


def test_a_gather_fuses_with_the_arithmetic_round_it():
    def distances(x, i, j):
        return np.sqrt(((x[i] - x[j]) ** 2).sum(axis=1))

    i, j = np.random.default_rng(2).integers(0, 100, (2, 5000))
    last = jitmlir.compile(distances).explain(whole(100, 3), i, j).kernels[-1]
    assert {"subtract", "square", "sqrt"} <= set(last.ops)
    assert last.outputs == 1


@pytest.mark.parametrize("shape", [(255,), (256,), (1001,), (5, 300), (3, 4, 257), (40, 9)])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_compaction_at_any_length_and_density(shape, share):
    def compacted(a, mask):
        return a[mask], a[..., ::-1][mask], a.T[mask.T], np.nonzero(mask), np.sqrt(a[mask]) ** 3 // 1

    rng = np.random.default_rng(0)
    assert_same(compacted, rng.integers(0, 9, shape) ** 2.0, rng.random(shape) < share)


def test_costly_work_that_is_skipped_under_a_mask_keeps_the_warnings_of_the_rest():
    def update(a, mask):
        logs = np.log(a)
        a[mask] = np.exp2(np.floor(logs[mask]))
        np.power(a, 2.0 + 4 * mask, out=logs, where=mask)
        return logs[mask]

    a, mask = np.ones(1000), np.arange(1000) % 301 == 7
    a[500] = 0
    assert_same(update, a, mask)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1"])
def test_sums_and_truths_of_narrow_elements(dtype):
    def reduced(a):
        return a.sum(), a.sum(axis=0), a.any(axis=1), a.all(axis=0), a.any(), (a < 1).all()

    for fill in (-128, -1, 0):
        a = np.full((300, 1001), fill).astype(dtype)
        a[7, 500] = 1
        assert_same(reduced, a)


@pytest.mark.parametrize(
    "expression",
    [
        "a[m]",
        "a[::-1][m], np.count_nonzero(m), m.sum(-1)",
        "np.flatnonzero(m)",
        "a[m], (a * 2)[m], np.nonzero(m)",
        "a.T[m.T]",
    ],
)
@pytest.mark.parametrize("shape", [(40_003,), (3, 33_000)])
def test_long_masks_with_runs_and_gaps(expression, shape):
    a = np.arange(np.prod(shape), dtype=float).reshape(shape)
    mask = (a // 700 % 3 == 0) | (a * a % 11 == 1) & (a // 700 % 3 == 1)
    assert_same(define(["def f(a, m):", f"    return {expression}"]), a, mask)


def test_bools_that_are_neither_zero_nor_one():
    mask = (np.arange(40_000) % 5 * 51).astype(np.uint8).view(bool)
    assert_same(lambda a, m: (a[m], np.count_nonzero(m)), np.arange(40_000), mask)
