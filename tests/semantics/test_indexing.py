"""Slices, scalar indices, masks and index arrays."""

import numpy as np
from oracle import outcome

from semantics.scenario import scenario


@scenario(tier="core")
def test_constant_slices_clamp_to_the_array(jit):
    @jit
    def cut(a):
        return a[6:] + 1, a[-100:2] + 1, a[4:1] + 1, a[::-2] + 1, a[100:0:-3] + 1, a[:-100:-1] + 1, a[:-0] + 1

    return [cut(np.arange(n * 2).reshape(n, 2)) for n in (0, 1, 5, 6, 11)]


@scenario(tier="core")
def test_ellipsis_and_newaxis_place_axes_correctly(jit):
    @jit
    def arrange(a):
        return a[..., 1] * 2, a[None, ..., None, ::-1] * 2, a[:, None] - a[None, :], a[-1, ...] * 2

    return [arrange(np.arange(np.prod(shape)).reshape(shape)) for shape in ((3,), (3, 4), (2, 3, 4))]


@scenario(tier="core")
def test_slice_assignment_broadcasts_and_casts_its_value(jit):
    @jit
    def paint(a, row):
        a[:] = 1.9
        a[1:3] = row
        a[::-2, ::2] = row[None, None, ::2] * 2
        a[:, -1] = True
        a[9:] = 5
        return a

    return [paint(np.zeros((5, 4), t), np.array([-1.7, 0.0, 2.5, 40.1])) for t in ("f8", "f4", "i2", "?")]


@scenario(tier="loops")
def test_runtime_slice_bounds_wrap_and_clamp(jit):
    @jit
    def window(a, bounds):
        part = a[bounds[0] : bounds[1] : bounds[2]]
        return part * 1, part.sum(), len(part)

    ends = (-12, -7, -1, 0, 3, 7, 12)
    return [
        window(np.arange(7), np.array([i, j, step])) for i in ends for j in ends for step in (1, 3, -1, -2)
    ]


@scenario(tier="loops")
def test_negative_runtime_indices_count_from_the_end(jit):
    @jit
    def around(a):
        out = np.zeros_like(a)
        for i in range(len(a)):
            out[-i] = a[i - 1] * 10 + a[-1 - i]
        return out

    return [around(np.arange(1, n + 1)) for n in (1, 2, 9, 40)]


@scenario(tier="loops")
def test_element_read_is_a_copy_and_row_read_is_a_view(jit):
    @jit
    def read_then_write(a, i):
        element, row = a[i, 0], a[i]
        a[i, 0] = -5
        return element, row[0], row * 1

    return [read_then_write(np.arange(6, dtype=t).reshape(3, 2), i) for t in ("f4", "i8") for i in (1, -1)]


@scenario(tier="loops")
def test_narrow_and_unsigned_indices_scatter_with_repeats(jit):
    @jit
    def histogram(keys):
        counts = np.zeros(256, np.int64)
        for key in keys:
            counts[key] += 1
        return counts

    keys = np.random.default_rng(1).choice([0, 1, 1, 127, 128, 255], 500)
    return [histogram(keys.astype(t)) for t in ("u1", "i1", "i4", "u8")]


@scenario(tier="loops")
def test_triangular_slices_shrink_to_empty(jit):
    @jit
    def eliminate(a):
        for k in range(len(a)):
            a[k + 1 :, k] /= a[k, k]
            a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, k + 1 :]
        return a

    rng = np.random.default_rng(2)
    return [eliminate(rng.random((n, n)) + n * np.eye(n)) for n in (1, 6, 6, 23)]


@scenario(tier="library")
def test_mask_selects_a_different_count_on_every_call(jit):
    @jit
    def select(a, limit):
        kept = a[a > limit]
        return kept * 2, kept.size, kept.sum(), a[a[:, 0] > limit], np.nonzero(a > limit)

    a = np.arange(12.0).reshape(3, 4)
    return [select(b, limit) for b in (a, np.asfortranarray(a)) for limit in (3.5, 99.0, -1.0, 10.0)]


@scenario(tier="library")
def test_masked_assignment_uses_the_mask_from_before_the_write(jit):
    @jit
    def repair(a, source):
        bad = a < 0
        a[bad] = 7
        a[bad] *= 2
        a[~bad] = source[: (~bad).sum()]
        return a

    return [repair(np.array(v), np.arange(100, 105)) for v in ([1, -1, 2, -2, 3], [-1] * 5, [1] * 5)]


@scenario(tier="library")
def test_repeated_indices_update_once_but_add_at_accumulates(jit):
    @jit
    def scatter(a, b, index, values):
        a[index] += 1
        np.add.at(b, index, values)
        return a, b

    return [
        scatter(np.zeros(4), np.zeros(4), np.array(i), np.arange(1.0, 6.0))
        for i in ([0, 0, 2, -2, 0], [3, 1, 1, 0, -1])
    ]


@scenario(tier="library")
def test_index_arrays_broadcast_copy_and_move_their_axis_first(jit):
    @jit
    def gather(a, i, j):
        picked = a[i]
        picked += 1
        return picked, a[i[:, None], j], a[i, :, i], a[0, :, j], a[:, j, 1:], np.take(a, j, axis=2)

    a = np.arange(60).reshape(3, 4, 5)
    return (
        gather(a, np.array([2, 0]), np.array([1, -1, 3])),
        gather(a, np.array([-3, 1]), np.array([0, 0, 2])),
        a,
    )


@scenario("mixed")
def test_out_of_range_index_array_raises_before_any_write(jit):
    @jit
    def put(a, index):
        a[index] = 9
        return a[index]

    indices = [np.array([0, -4, 3]), np.array([0, 1, 4]), np.array([1, -5, 2]), np.array([True, False])]
    arrays = [np.zeros(4) for _ in indices]
    return [outcome(put, a, index) for a, index in zip(arrays, indices)], arrays
