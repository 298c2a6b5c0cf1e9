"""Halos, in-place stencils, register tiles and pieced-together arrays: their IR, and their results."""

import numpy as np
import pytest
from oracle import assert_same

import jitmlir
from jitmlir.ir import maps
from passes.pipeline import after, before


def whole(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def largest_buffer(ir):
    return max((maps.volume(op.result.shape) for op in ir.ops("memref.alloc")), default=0)


def two_stages(a, out):
    first = np.floor(np.sqrt(np.abs(a[2:] * a[:-2])) / 3 + a[1:-1] / 7)
    second = np.floor(np.sqrt(np.abs(first[1:] - first[:-1])) / 3 + first[1:] / 5)
    out[...] = second[2:] - second[1:-1] * second[:-2]


def relax(a):
    a[2:-1, 1:-1] = a[:-3, 1:-1] + a[3:, 1:-1] - a[2:-1, :-2] * a[2:-1, 2:]


def relax_in_stages(a):
    flux = np.floor(np.sqrt(np.abs(a[1:] - a[:-1])) / 3 + a[1:] / 7)
    a[2:-2] -= flux[3:] - flux[:-3] + flux[1:-2]


def shift_far(a):
    a[:-300] = a[300:] * 2 + a[:-300]


class TestStencils:
    def test_stages_share_tiles_with_halos(self):
        ir = after("tile", two_stages, whole(900, 400), whole(895, 400))
        assert ir.count("scf.forall") == 1
        assert 0 < largest_buffer(ir) < 900 * 400 // 8

    @pytest.mark.parametrize("function", [relax, relax_in_stages])
    def test_an_update_in_place_needs_no_full_temporary(self, function):
        assert largest_buffer(after("tile", function, whole(900, 400))) < 900 * 400 // 3

    def test_a_distant_dependence_keeps_its_temporary(self):
        assert largest_buffer(after("tile", shift_far, whole(900, 400))) == 600 * 400

    @pytest.mark.parametrize("shape", [(900, 400), (331, 257), (307, 40, 33), (100_003, 3)])
    def test_results(self, shape):
        a = whole(*shape)
        assert_same(two_stages, a, a[5:] * 0)
        for function in (relax, relax_in_stages, shift_far):
            assert_same(function, a)
            assert_same(function, np.asfortranarray(a))


def layers(x, w, v):
    return np.maximum(x @ w + 1, 0) @ v


def attention(q, k, v):
    scores = q @ k.swapaxes(-1, -2)
    return (scores - scores.max(axis=-1, keepdims=True)) @ v


class TestContractions:
    def test_the_shared_operand_is_packed_two_registers_wide(self):
        ir = after("pack_panels", lambda a, b: a @ b, whole(100, 60), whole(60, 21))
        assert [op.result.shape for op in ir.ops("memref.alloc")[1:]] == [(2, 60, 8), (1, 60, 5)]

    def test_a_few_rows_do_not_pay_for_packing(self):
        args = whole(7, 60), whole(60, 21)
        assert after("pack_panels", lambda a, b: a @ b, *args).count("memref.alloc") == 1

    def test_six_rows_are_worked_on_at_once(self):
        args = whole(26, 16), whole(16, 16)
        assert {len(nest.outputs) for nest in before("jam_rows", lambda a, b: a @ b, *args).nests()} == {1}
        assert {len(nest.outputs) for nest in after("jam_rows", lambda a, b: a @ b, *args).nests()} == {
            1,
            6,
            2,
        }

    def test_layers_keep_their_activations_in_a_tile(self):
        assert (
            largest_buffer(after("tile", layers, whole(3000, 40), whole(40, 128), whole(128, 8))) == 3000 * 8
        )

    def test_attention_holds_one_block_of_scores(self):
        ir = after("tile", attention, *(whole(2, 8, 400, 16, seed=seed) for seed in range(3)))
        assert largest_buffer(ir) <= 2 * 8 * 400 * 16

    @pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i1", "?"])
    @pytest.mark.parametrize(("m", "k", "n"), [(24, 8, 5), (101, 67, 35), (1001, 33, 64)])
    def test_results(self, m, k, n, dtype):
        x, w, v = (
            whole(m, k, dtype=dtype),
            whole(n, k, seed=1, dtype=dtype).T,
            whole(n, 9, seed=2, dtype=dtype),
        )
        assert_same(layers, x, w, v)

    def test_other_contractions(self):
        assert_same(attention, *(whole(2, 8, 131, 16, seed=seed) for seed in range(3)))
        assert_same(lambda a, b: (a[:, None, :] + b[None]).min(axis=2), whole(203, 19), whole(77, 19, seed=1))
        assert_same(lambda a, x: a @ x, whole(1003, 517), whole(517, seed=1))


def wrapped(a, out):
    shifted = np.empty_like(a)
    shifted[:, 1:], shifted[:, 0] = a[:, :-1], a[:, -1]
    padded = np.zeros((a.shape[0] + 2, a.shape[1]))
    padded[1:-1] = a
    out[...] = shifted + padded[:-2] - padded[2:]


def bordered(a):
    result = np.zeros_like(a)
    result[1:-1, 1:-1] = a[2:, 1:-1] - a[:-2, 1:-1]
    return result


class TestSplitAtEdges:
    def test_an_array_of_pieces_is_never_made(self):
        args = whole(100, 90), whole(100, 90)
        assert before("split_at_edges", wrapped, *args).count("memref.alloc") == 2
        assert after("split_at_edges", wrapped, *args).count("memref.alloc") == 0
        assert_same(wrapped, *args)

    def test_it_is_made_if_its_source_is_overwritten(self):
        a = whole(100, 90)
        assert after("split_at_edges", wrapped, a, a).count("memref.alloc") == 2
        assert_same(wrapped, a, a)

    def test_a_fill_leaves_out_what_is_overwritten(self):
        nests = after("split_at_edges", bordered, whole(100, 90)).nests()
        assert sum(maps.volume(nest.extents) for nest in nests) == 100 * 90
        assert_same(bordered, whole(100, 90))


@pytest.mark.parametrize("offset", [0, 1])
def test_a_huge_output_is_written_past_the_cache(offset):
    def scale(a, out):
        out[...] = a * 2

    a = np.broadcast_to(whole(4096), (1100, 4096))
    out = np.zeros(a.size + 1)[offset:][: a.size].reshape(a.shape)
    assert any("streaming" in op.attrs for op in after("vectorise", scale, a, out).ops("vector.store"))
    assert not any(
        "streaming" in op.attrs for op in after("vectorise", lambda a: a * 2, a).ops("vector.store")
    )
    assert_same(scale, a, out)


@pytest.mark.parametrize("side", [5, 100])
def test_writing_a_diagonal_does_not_cover_the_square(side):
    def diagonal(v):
        square = np.zeros((side, side))
        np.einsum("ii->i", square)[...] = v
        return square * 2

    assert_same(diagonal, whole(side))


class TestProductsOfFewRows:
    def test_a_large_matrix_is_read_in_strips_and_never_copied(self):
        ir = after("pack_panels", lambda a, b: a @ b, whole(8, 400), whole(400, 320))
        assert (ir.count("blas.matmul"), ir.count("memref.alloc")) == (0, 1)
        assert [nest.extents for nest in ir.nests()] == [(50, 8, 40, 8, 8)]

    @pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
    @pytest.mark.parametrize(("m", "k", "n"), [(5, 1100, 333), (13, 630, 512), (16, 401, 401)])
    def test_results(self, m, k, n, dtype):
        x, w = whole(m, k, dtype=dtype), whole(k, n, seed=1, dtype=dtype)
        assert_same(layers, x, w, whole(n, 9, seed=2, dtype=dtype))


def test_products_that_share_an_operand_each_get_their_panels():
    def projections(x, p, q):
        return x @ p, x @ q

    args = whole(100, 32), whole(32, 32, seed=1), whole(32, 32, seed=2)
    assert sum(nest.schedule.in_panels for nest in after("pack_panels", projections, *args).nests()) == 2
    assert_same(projections, *args)


class TestLazyZeros:
    @pytest.mark.parametrize("dtype", ["f8", "c8", "i8"])
    def test_a_huge_array_that_is_little_used_is_not_filled(self, dtype):
        def sparse(v):
            square, scratch = np.zeros((2100, 2100), dtype), np.zeros((2100, 2100))
            square[7], scratch[:, 3] = v, v
            return square, (scratch + 1).sum()

        stores = after("zero_lazily", sparse, whole(2100)).nests()
        assert max(maps.volume(nest.extents) for nest in stores if not nest.outputs[0].combiner) == 2100
        assert_same(sparse, whole(2100))

    def test_only_a_first_fill_with_positive_zero_is_dropped(self):
        def refilled(v):
            square = np.empty((2100, 2100))
            square[7] = v
            total = square[7, int(v[0])]
            square[1:] = 0
            square[0] = total
            return square, np.full((2100, 2100), -0.0)

        assert not any(
            "zeroed" in op.attrs for op in after("zero_lazily", refilled, whole(2100)).ops("memref.alloc")
        )


def test_a_matrix_by_its_own_transpose_goes_to_blas():
    def kinds(function, *args):
        assert_same(function, *args, rtol=1e-9)
        return {kernel.kind for kernel in jitmlir.compile(function, strict=True).explain(*args).kernels}

    a, b = np.random.default_rng(0).random((2, 200, 120))
    assert "blas" in kinds(lambda a: (a @ a.T + 1, a.T @ a), a)
    assert "blas" in kinds(lambda a: np.cov(a), a)
    assert "blas" not in kinds(lambda a, b: (a @ b.T + 1, a[1:] @ a[:-1].T), a, b)
