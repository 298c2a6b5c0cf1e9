"""Overlap, views, identity, and the order of reads and writes under fusion."""

import gc

import numpy as np

from semantics.scenario import scenario


def squares(*shape):
    return (np.arange(float(np.prod(shape))) ** 2 % 97).reshape(shape)


@scenario(tier="core")
def test_overlapping_in_place_add_reads_old_values(jit):
    @jit
    def shift(a):
        a[1:] += a[:-1]

    arrays = [squares(8), squares(8) + 1, squares(1_000_003)]
    for a in arrays:
        shift(a)
    return arrays


@scenario(tier="core")
def test_overlapping_slice_assignment_copies_in_either_direction(jit):
    @jit
    def slide(a, b, c):
        a[3:] = a[:-3]
        b[:-3] = b[3:]
        c[:] = c[::-1]
        return a, b, c

    return [slide(squares(*shape), squares(*shape), squares(*shape)) for shape in ((11,), (300,), (9, 4))]


@scenario(tier="core")
def test_adding_the_transpose_in_place_is_symmetric(jit):
    @jit
    def symmetrise(a):
        a += a.T
        return a

    return [symmetrise(squares(n, n)) for n in (2, 9, 130)]


@scenario(tier="core")
def test_in_place_stencil_reads_the_whole_old_grid(jit):
    @jit
    def relax(u):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])

    grids = [squares(7, 9), squares(700, 701)]
    for u in grids + grids:
        relax(u)
    return grids


@scenario(tier="core")
def test_in_place_update_by_its_own_row_or_column_uses_old_values(jit):
    @jit
    def eliminate(a, b, c):
        a -= a[0]
        b /= b[:, :1]
        c -= c.max(axis=0)
        return a, b, c

    return [eliminate(*(squares(5, 21) + k for _ in range(3))) for k in (2, 3)]


@scenario(tier="core")
def test_same_array_passed_twice_after_distinct_ones(jit):
    @jit
    def update(a, b):
        a *= 2
        b += 1
        return a + b

    shared = squares(20)
    return update(squares(20), squares(20)), update(shared, shared), shared, update(squares(20), squares(20))


@scenario(tier="core")
def test_distinct_arrays_passed_after_the_same_one_twice(jit):
    @jit
    def update(a, b):
        a += 1
        return a - b, a is b

    shared = squares(20)
    return update(shared, shared), update(squares(20), -squares(20)), update(shared, shared[:])


@scenario(tier="core")
def test_arguments_that_overlap_by_any_offset_after_disjoint_ones(jit):
    @jit
    def update(a, b):
        a += b * 2
        return a + b

    results = []
    for offset in (40, 1, -1, 39, -17, 0, -40):
        base = squares(120)
        results.append((update(base[40:80], base[40 + offset : 80 + offset]), base))
    return results


@scenario(tier="core")
def test_out_may_be_an_input_or_overlap_one(jit):
    @jit
    def into(a, b, out):
        return np.subtract(a, a * b, out=out) is out

    results = []
    for pick in (lambda a, b: np.zeros(30), lambda a, b: a, lambda a, b: b, lambda a, b: a[::-1]):
        a, b = squares(30), squares(30) + 1
        out = pick(a, b)
        results.append((into(a, b, out), a, b, out))
    return results


@scenario(tier="core")
def test_matmul_into_its_own_operand_uses_old_values(jit):
    @jit
    def update(a, v):
        v[:] = a @ v
        np.matmul(a, a, out=a)
        a[4:] += a[4:, :4] @ a[:4]
        return a, v

    return [update(squares(10, 10) + k, squares(10)) for k in (0, 1)]


@scenario(tier="core")
def test_value_computed_before_a_write_does_not_see_the_write(jit):
    @jit
    def before(a):
        doubled, total, kept = a * 2, a.sum(), a.copy()
        a[2:5] = -1
        return doubled + 1, total, kept + a, a * 2

    a = squares(12)
    return before(a), before(a), a


@scenario(tier="core")
def test_views_of_a_temporary_see_writes_through_each_other(jit):
    @jit
    def weave(a):
        t = a + 1
        rows = t.reshape(4, 6)
        corner = rows.T[::-2][1:]
        corner *= 10
        t[::5] = 0
        return corner + 0, t.sum(), rows

    return weave(squares(24)), weave(-squares(24))


@scenario(tier="core")
def test_swapping_two_views_by_tuple_assignment_duplicates_one(jit):
    @jit
    def swap(a, b):
        a[0], a[1] = a[1], a[0]
        b[0], b[1] = b[1].copy(), b[0].copy()
        return a, b

    return [swap(squares(3, 5) + k, squares(3, 5) + k) for k in (0, 1)]


@scenario(tier="core")
def test_rebinding_leaves_the_argument_alone_and_augmenting_does_not(jit):
    @jit
    def update(a, b, k):
        a = a + 1
        a *= 2
        alias = b
        alias += a
        old = k
        k += 1
        return old, k

    results = []
    for k in (1.5, np.float64(1.5), np.array(1.5)):
        a, b = squares(6), squares(6)
        results.append((update(a, b, k), a, b, k))
    return results


@scenario(tier="core")
def test_returned_views_share_memory_with_the_argument_of_that_call(jit):
    @jit
    def views(a):
        return a[1:, ::2], a.T, a.reshape(-1), a[2, ::-1], a.ravel()

    arrays = [squares(4, 6), squares(4, 6) + 1, np.asfortranarray(squares(4, 6))]
    results = [views(a) for a in arrays]
    for a in arrays:
        a += 100
    return [[(v, v.strides, np.shares_memory(v, a)) for v in found] for a, found in zip(arrays, results)]


@scenario(tier="core")
def test_identity_of_returned_objects_is_preserved(jit):
    @jit
    def identities(a):
        t = a * 2
        return a, np.asarray(a), a.astype(np.float64, copy=False), a[:], t, t, t[1:]

    results = []
    for a in (squares(5), squares(5) + 1, squares(5).astype(np.float32)):
        found = identities(a)
        results.append(
            ([item is a for item in found], found[4] is found[5], np.shares_memory(found[4], found[6]))
        )
    return results


@scenario(tier="core")
def test_no_op_arithmetic_and_equal_expressions_give_separate_arrays(jit):
    @jit
    def copies(a):
        return (
            a * 1,
            a - 0,
            +a,
            a.copy(),
            a.astype(a.dtype),
            a.flatten(),
            a + 1,
            a + 1,
            np.zeros(5),
            np.zeros(5),
        )

    results = []
    for a in (np.arange(5), np.arange(5) + 3, squares(5)):
        found = (a, *copies(a))
        results.append((found, [np.shares_memory(x, y) for i, x in enumerate(found) for y in found[:i]]))
    return results


@scenario(tier="core")
def test_results_outlive_later_calls_and_a_cleared_cache(jit):
    @jit
    def make(a):
        return np.arange(50_000.0), (a * 2)[10:], np.ones(3)

    first = make(squares(50_000))
    for array in first:
        array += 5
    later = [make(squares(50_000) + k) for k in range(3)]
    getattr(make, "cache_clear", lambda: None)()
    gc.collect()
    make(squares(20))
    churn = [np.full(50_000, -1.0) for _ in range(8)]
    return first, later, [np.shares_memory(x, y) for x, y in zip(later[0], later[1])], len(churn)
