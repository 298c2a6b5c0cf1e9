"""The passes that work on whole tensors."""

import numpy as np
import pytest

from passes.pipeline import after, before

X, Y = np.ones(100), np.ones(100)


def product(a, b):
    return a @ b


class TestLowerMatmuls:
    @pytest.mark.parametrize(("side", "dtype"), [(5, np.float64), (200, np.int64)])
    def test_small_or_integer_product_is_a_sum_of_products(self, side, dtype):
        ir = after("lower_matmuls", product, np.ones((side, side), dtype), np.ones((side, side), dtype))
        assert ir.count("blas.matmul") == ir.count("tensor.matmul") == 0
        assert ir.only("tensor.reduce").operands[0].producer("np.multiply")

    def test_matrices_that_lie_end_to_end_are_one_call(self):
        ir = after("lower_matmuls", product, np.ones((6, 100, 80)), np.ones((80, 9000)))
        assert ir.only("blas.matmul").attrs["extents"] == (600, 9000, 80)

    def test_matrices_with_gaps_between_are_a_call_each(self):
        ir = after("lower_matmuls", product, np.ones((6, 120, 80))[:, :100], np.ones((80, 900)))
        assert ir.inside("scf.for").only("blas.matmul").attrs["extents"] == (100, 900, 80)


class TestPromoteTemporaries:
    def test_only_the_last_update_in_place_is_written(self):
        def update(x, y):
            x += y
            x *= y

        assert after("promote_temporaries", update, X, Y).count("tensor.write") == 1

    def test_write_stays_if_an_exception_could_expose_it(self):
        def update(x, y):
            x += y
            if y[0] < 0:
                raise ValueError("negative")
            x *= y

        assert after("promote_temporaries", update, X, Y).count("tensor.write") == 2

    def test_write_stays_if_a_read_sees_it_partly_overwritten(self):
        def patched(x):
            t = x + 1
            t[:10] = 0
            return t * 3

        assert after("promote_temporaries", patched, X).count("tensor.write") == 3

    def test_each_update_stays_where_a_flag_could_raise(self):
        def update(x, y):
            x += y
            x *= y

        with np.errstate(all="raise"):
            assert after("promote_temporaries", update, X, Y).count("tensor.write") >= 2


class TestSimplify:
    @staticmethod
    def ufuncs(function, *args, **options):
        return after("remove_dead_code", function, *args, **options).ufuncs()

    def test_constants_fold(self):
        assert self.ufuncs(lambda x: x + np.sqrt(np.ones(100) * 9), X) == {"add": 1}

    def test_constants_that_warn_are_left_for_run_time(self):
        assert self.ufuncs(lambda x: x + np.log(np.zeros(100)), X) == {"add": 1, "log": 1}

    def test_multiplying_by_one_is_dropped(self):
        assert self.ufuncs(lambda x: np.exp(x * 1.0), X) == {"exp": 1}

    def test_identities_that_fail_for_nan_or_negative_zero_are_not_used(self):
        assert self.ufuncs(lambda x: x + 0.0, X) == {"add": 1}
        assert self.ufuncs(lambda x: x * 0.0, X) == {"multiply": 1}
        assert self.ufuncs(lambda x: x - x, X) == {"subtract": 1}

    def test_division_is_multiplication_only_where_that_is_exact(self):
        assert self.ufuncs(lambda x: x / 8.0, X) == {"multiply": 1}
        assert self.ufuncs(lambda x: x / 3.0, X) == {"divide": 1}

    def test_fastmath_multiplies_by_the_reciprocal(self):
        assert "divide" not in self.ufuncs(lambda x: x / 3.0, X, fastmath=True)

    def test_only_small_powers_are_multiplied_out(self):
        assert self.ufuncs(lambda x: x**2, X) == {"square": 1}
        assert self.ufuncs(lambda x: x**4, X, fastmath=True) == {"multiply": 2}
        assert self.ufuncs(lambda x: x**4, X.astype(np.float32)) == {"astype": 2, "multiply": 2}
        assert self.ufuncs(lambda x: x**40, X) == {"power": 1}


class TestMergeEqualOps:
    def test_only_a_write_that_overlaps_keeps_reads_apart(self):
        def disjoint(x):
            first = np.exp(x[:50])
            x[50] = 2
            return first + np.exp(x[:50])

        def overlapping(x):
            first = np.exp(x[:50])
            x[49] = 2
            return first + np.exp(x[:50])

        assert after("merge_equal_ops", disjoint, X).count("np.exp") == 1
        assert after("merge_equal_ops", overlapping, X).count("np.exp") == 2

    def test_zeros_of_either_sign_stay_apart(self):
        ir = after("merge_equal_ops", lambda x: (x * 0.0, x * -0.0), X)
        assert ir.count("np.multiply") == 2


class TestHoistInvariants:
    def test_costly_invariant_leaves_the_loop(self):
        def scale_rows(a, x):
            for i in range(len(a)):
                a[i] *= np.exp(x)

        args = np.ones((50, 100)), X
        assert before("hoist_invariants", scale_rows, *args).inside("scf.for").count("np.exp") == 1
        ir = after("remove_dead_code", scale_rows, *args)
        assert (ir.count("np.exp"), ir.inside("scf.for").count("np.exp")) == (1, 0)

    def test_work_on_what_the_loop_writes_stays(self):
        def scale_rows(a):
            for i in range(len(a)):
                a[i] *= np.exp(a[0])

        ir = after("hoist_invariants", scale_rows, np.ones((50, 100)))
        assert ir.count("np.exp") == ir.inside("scf.for").count("np.exp") == 1

    def test_work_behind_an_exit_is_not_done_before_it(self):
        def scale_rows(a, x):
            for i in range(len(a)):
                if a[i, 0] < 0:
                    raise ValueError("negative")
                a[i] *= np.log(x)

        ir = after("remove_dead_code", scale_rows, np.ones((50, 100)), X)
        assert ir.count("np.log") == ir.inside("scf.for").count("np.log") == 1


class TestRemoveDeadCode:
    def test_write_goes_only_if_nothing_can_read_it(self):
        def fill(x):
            unread = np.empty(100)
            for i in range(100):
                unread[i] = np.exp(x[i])
                x[i] = np.sin(x[i])

        ir = after("remove_dead_code", fill, X)
        assert (ir.ufuncs()["exp"], ir.ufuncs()["sin"], ir.count("memref.alloc")) == (0, 1, 0)
