"""The wider NumPy library, creation functions, complex numbers and float16."""

import numpy as np

from semantics.scenario import scenario


def whole(seed, shape, dtype=np.float64):
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(dtype)


@scenario(tier="core")
def test_arange_and_linspace_give_numpys_exact_values_and_lengths(jit):
    @jit
    def grids(step, n):
        return (
            np.arange(0, 1 + step, step),
            np.arange(1, 1.3, 0.1),
            np.linspace(-1, 0.7, n),
            np.linspace(0, 1, n, endpoint=False),
        )

    return [grids(step, n) for step, n in [(0.1, 50), (1 / 99, 7), (0.3, 1)]]


@scenario(tier="core")
def test_creation_functions_infer_dtype_from_their_arguments(jit):
    @jit
    def create(a, k):
        return (
            np.full(2, k),
            np.full_like(a, k),
            np.ones_like(a),
            np.zeros((2, 0), bool),
            np.eye(2, 3, 1),
            np.array([1, k]),
            np.arange(5, -5, -4),
        )

    return [create(np.zeros(3, t), k) for t in ("i2", "f4") for k in (3, 2.7, True)]


@scenario(tier="library")
def test_concatenate_and_stack_promote_and_copy(jit):
    @jit
    def join(a, b):
        alone = np.concatenate([a])
        alone += 1
        return (
            alone,
            np.concatenate((a, b[:0], b * 2)),
            np.stack([a, b], axis=-1),
            np.hstack([a, b]),
            np.vstack([a[0], b]),
        )

    return [
        join(whole(1, (2, 3), s), whole(2, (3, 2), t).T)
        for s, t in [("f8", "f8"), ("i1", "u1"), ("f4", "i4")]
    ]


@scenario(tier="library")
def test_roll_wraps_any_shift_and_may_overwrite_its_source(jit):
    @jit
    def rotate(a, shift):
        a[:] = np.roll(a, shift, axis=0) + np.roll(a, -1, axis=1)
        return a, np.roll(a, shift), np.roll(a, (1, shift), axis=(0, 1))

    return [rotate(whole(3, (4, 5)), shift) for shift in (1, 0, -1, 4, 23, -23)]


@scenario(tier="library")
def test_pad_modes_handle_widths_larger_than_the_array(jit):
    @jit
    def border(a, mode):
        return np.pad(a, 1, mode=mode), np.pad(a, ((0, 2), (7, 1)), mode=mode)

    return [
        border(whole(4, (3, 4), "i4"), mode) for mode in ("constant", "edge", "wrap", "reflect", "symmetric")
    ]


@scenario(tier="library")
def test_cumsum_widens_small_integers_and_diff_does_not(jit):
    @jit
    def running(a):
        return (
            np.cumsum(a),
            a.cumsum(axis=0),
            np.cumprod(a, axis=1),
            np.diff(a),
            np.diff(a, 2, axis=0),
            np.maximum.accumulate(a, axis=1),
        )

    a = np.array([[100, 120, 3], [127, 0, 90], [5, 110, 110]])
    return [running(a.astype(t)) for t in ("i1", "u1", "?", "f8")]


@scenario(tier="library")
def test_einsum_handles_diagonals_batches_and_implicit_output(jit):
    @jit
    def contract(a, b):
        simple = (
            np.einsum("ii", a),
            np.einsum("ii->i", a) * 1,
            np.einsum("ji", a) * 1,
            np.einsum("ij,ij->", a, a),
        )
        return (
            simple,
            np.einsum("...ij,jk->...ki", b, a),
            np.einsum("ij,bjk,kl->bil", a, b, a),
            np.outer(a[0], b),
            np.tensordot(b, a, 2),
        )

    return [
        contract(whole(seed, (4, 4), t), whole(seed + 1, (3, 4, 4), t))
        for t in ("f8", "i4")
        for seed in (5, 7)
    ]


@scenario(tier="library")
def test_sorting_puts_nan_last_and_stable_argsort_keeps_ties(jit):
    @jit
    def rank(a):
        ordered = np.sort(a)
        return (
            ordered,
            np.argsort(a, kind="stable"),
            np.searchsorted(ordered, a, side="right"),
            np.median(a),
            np.median(a[4:]),
        )

    a = whole(9, 60) + 0.5
    return (
        rank(a),
        rank(np.concatenate([[np.nan, np.inf, -np.inf, np.nan], a[4:]])),
        rank(whole(10, 61, "i2")),
    )


@scenario(tier="library", rtol=1e-14)
def test_nan_aware_reductions_skip_nan(jit):
    @jit
    def summary(a):
        return (
            np.nansum(a, axis=1),
            np.nanmean(a, axis=1),
            np.nanmax(a, axis=0),
            np.nan_to_num(a),
            np.count_nonzero(a),
        )

    a = np.array([[1, np.nan, 3], [np.nan, np.nan, np.nan], [0, np.nan, np.inf]])
    return summary(a), summary(a.T.copy())


@scenario(tier="library", rtol=1e-9)
def test_linear_algebra_agrees_and_leaves_its_inputs_alone(jit):
    @jit
    def solve(a, b):
        return (
            np.linalg.solve(a, b),
            np.linalg.inv(a),
            np.linalg.det(a),
            np.linalg.cholesky(a),
            np.linalg.norm(a, axis=0),
            np.trace(a),
        )

    rng = np.random.default_rng(11)
    systems = [(m @ m.T + 5 * np.eye(5), rng.random(5)) for m in rng.random((2, 5, 5))]
    return [solve(a, b) for a, b in systems], systems


@scenario(tier="library", rtol=1e-14)
def test_complex_division_and_abs_avoid_overflow_and_sqrt_obeys_the_branch_cut(jit):
    @jit
    def algebra(z, w):
        return z / w, np.abs(z), np.sqrt(z), z * 1j + z.conj() * 3, np.angle(z)

    z = np.array([3 + 4j, 1e200 + 2e200j, 1e-200 - 3e-200j, complex(-4, 0.0), complex(-4, -0.0)])
    return algebra(z, z * (2 - 1j)), algebra(z.conj(), z)


@scenario(tier="library")
def test_real_and_imag_are_writeable_views_and_complex64_stays_single(jit):
    @jit
    def parts(z, x):
        z.real *= 2
        z.imag = x
        return z, z * x, x * 1j, z + 0.5, z.sum(), z == z.conj()

    return [
        parts(whole(12, 6, c) + 1j, whole(13, 6, f)) for c, f in [("c8", "f4"), ("c16", "f8"), ("c8", "f8")]
    ]


@scenario(tier="library")
def test_float16_rounds_after_every_operation(jit):
    @jit
    def half(a, b):
        return a * b + a, (a + 2048) - 2048, a * 60000 / 60000, a * 1e-6, (a / b).astype(np.float32)

    rng = np.random.default_rng(14)
    return [half(*rng.uniform(-3, 3, (2, 300)).astype(np.float16)) for _ in range(2)]


@scenario(tier="library")
def test_repeat_tile_flip_and_triangles_rearrange_correctly(jit):
    @jit
    def rearrange(a):
        x, y = np.meshgrid(a[0], a[:, 0])
        return (
            np.repeat(a, 2, axis=1),
            np.tile(a, (2, 1, 2)),
            np.flip(a) + 0,
            np.triu(a, 1),
            np.tril(a, -1),
            np.diag(a[0]),
            x - y,
        )

    return [rearrange(whole(seed, (3, 4))) for seed in (15, 16)]
