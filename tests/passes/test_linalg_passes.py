"""The passes that make, merge, order and share out loop nests."""

import numpy as np
import pytest

from jitmlir.ir import maps
from passes.pipeline import after, before

X, Y = np.ones(100), np.ones(100)


def double(x):
    return x + x


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


class TestToLinalg:
    def test_producer_is_computed_inside_its_reduction(self):
        ir = after("to_linalg", lambda x: (x * x).sum(axis=1), np.ones((20, 30)))
        assert ir.only("linalg.generic").attrs["iterators"] == ("parallel", "reduction")

    def test_costly_value_is_stored_rather_than_computed_for_each_row(self):
        ir = after("to_linalg", lambda a, x: a * np.exp(x), np.ones((50, 100)), X)
        assert [nest.extents for nest in ir.nests()] == [(100,), (50, 100)]

    def test_update_needs_a_temporary_only_if_it_reads_other_elements_than_it_writes(self):
        def in_step(x):
            x[1:] = x[1:] * 3

        def shifted(x):
            x[1:] = x[:-1] * 3

        assert after("to_linalg", in_step, X).count("memref.alloc") == 0
        assert after("to_linalg", shifted, X).count("memref.alloc") == 1

    def test_value_is_stored_before_a_write_spoils_its_input(self):
        def spoil(x):
            t = x * 3
            x[:10] = 0
            return t + x

        first, *_ = after("to_linalg", spoil, X).nests()
        assert [op.name for op in first.body] == ["np.multiply"]


class TestUnrollAxes:
    def test_axis_that_runs_on_from_a_long_one_is_left(self):
        (nest,) = after("unroll_axes", double, np.ones((100, 3))).nests()
        assert nest.extents == (100, 3)


class TestFuse:
    def test_reductions_along_different_axes_merge(self):
        (nest,) = after("fuse", lambda x: (x.sum(axis=0), x.max(axis=1)), np.ones((20, 30))).nests()
        assert [output.combiner for output in nest.outputs] == ["np.add", "np.maximum"]

    def test_nest_that_reads_ahead_of_a_write_stays_apart(self):
        def shifted(x, y):
            x[:-1] = y[:-1] * 3
            return x[1:] + y[:-1]

        assert len(after("fuse", shifted, X, Y).nests()) == 2

    def test_arguments_that_overlap_keep_nests_apart(self):
        def update(x, y, z):
            x[:] = z * 3
            return y + z

        whole = np.ones(101)
        assert len(after("fuse", update, X, Y, np.ones(100)).nests()) == 1
        assert len(after("fuse", update, whole[:-1], whole[1:], np.ones(100)).nests()) == 2

    def test_temporary_between_merged_nests_is_removed(self):
        def spoil(x):
            t = x * 3
            x[:] = 0
            return t + 1

        assert after("fuse", spoil, X).count("memref.alloc") == 2
        assert before("order_loops", spoil, X).count("memref.alloc") == 1


class TestOrderLoops:
    @pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
    def test_loops_follow_memory(self, axes):
        (nest,) = after("order_loops", double, np.ones((10, 20, 32)).transpose(axes)).nests()
        assert (nest.extents, nest.vector) == ((10, 20, 32), 2)

    def test_temporary_takes_the_layout_of_its_writer(self):
        def shift(x):
            x[1:] = x[:-1] * 3

        ir = after("order_loops", shift, np.ones((41, 30), order="F"))
        assert ir.only("memref.alloc").result.type.strides == (1, 40)


class TestPackOperands:
    def test_strided_input_that_every_row_reads_is_copied_once(self):
        ir = after("pack_operands", lambda a, x: a * x, np.ones((50, 100)), np.ones(700)[::7])
        copy, nest = ir.nests()
        assert copy.extents == (100,)
        assert all(access.stride(nest.vector) == 1 for access in nest.inputs)

    def test_strided_input_that_is_read_once_is_not(self):
        assert len(after("pack_operands", double, np.ones(700)[::7]).nests()) == 1


class TestParallelise:
    @staticmethod
    def is_threaded(function, *args):
        return any(op.attrs["threaded"] for op in after("parallelise", function, *args).ops("scf.forall"))

    def test_independent_iterations_run_on_threads_if_there_are_enough(self):
        def sines(x):
            for i in range(len(x)):
                x[i] = np.sin(x[i])

        assert self.is_threaded(sines, np.ones(100_000))
        assert not self.is_threaded(sines, np.ones(20))

    def test_recurrence_within_a_row_leaves_rows_independent(self):
        def scan_rows(a):
            for i in range(a.shape[0]):
                for j in range(1, a.shape[1]):
                    a[i, j] += a[i, j - 1]

        ir = after("parallelise", scan_rows, np.ones((500, 500)))
        assert ir.inside("scf.forall").count("scf.for") == 2

    def test_recurrence_stays_serial(self):
        def recur(x):
            for i in range(1, len(x)):
                x[i] = np.sin(x[i - 1])

        assert not self.is_threaded(recur, np.ones(100_000))

    def test_accumulation_keeps_its_order(self):
        def total(x):
            s = 0.0
            for i in range(len(x)):
                s += np.sin(x[i])
            return s

        assert not self.is_threaded(total, np.ones(100_000))

    def test_arguments_that_overlap_stay_serial(self):
        def sines(x, y):
            for i in range(len(x)):
                y[i] = np.sin(x[i])

        whole = np.ones(100_001)
        assert self.is_threaded(sines, whole[:-1], np.ones(100_000))
        assert not self.is_threaded(sines, whole[:-1], whole[1:])

    def test_loop_that_may_raise_after_visible_writes_stays_serial(self):
        def logs(x):
            for i in range(len(x)):
                if x[i] < 0:
                    raise ValueError("negative")
                x[i] = np.log(x[i])

        assert not self.is_threaded(logs, np.ones(100_000))

    def test_loop_that_may_break_stays_serial(self):
        def logs(x):
            for i in range(len(x)):
                if x[i] < 0:
                    break
                x[i] = np.log(x[i])

        assert not self.is_threaded(logs, np.ones(100_000))


class TestTile:
    def test_only_large_work_goes_to_threads(self):
        assert after("tile", double, np.ones(1_000_000)).only("scf.forall").attrs["threaded"]
        assert after("tile", double, X).count("scf.forall") == 0

    def test_nests_over_the_same_rows_share_tiles_and_shrink_their_temporaries(self):
        ir = after("tile", softmax, np.ones((2000, 500)))
        tiles = ir.inside("scf.forall")
        assert len(tiles.nests()) == len(ir.nests()) > 1
        scratch = [maps.volume(op.result.shape) for op in tiles.ops("memref.alloc")]
        assert 0 < max(scratch) < 2000 * 500 / 10
        assert ir.count("memref.alloc") == len(scratch) + 1

    def test_nest_that_reads_other_tiles_waits_for_them_all(self):
        def smooth(x, y):
            x[:-1] = y[:-1] * 3
            return x[1:] + y[:-1]

        assert after("tile", smooth, np.ones(1_000_000), np.ones(1_000_000)).count("scf.forall") == 2

    def test_tiles_of_a_sum_do_not_depend_on_the_number_of_threads(self):
        one, many = (
            after("tile", lambda x: x.sum(), np.ones(3_000_000), threads=threads).only("scf.forall")
            for threads in (1, 7)
        )
        assert one.attrs["count"] == many.attrs["count"] > 1
        assert (one.attrs["threaded"], many.attrs["threaded"]) == (False, True)
