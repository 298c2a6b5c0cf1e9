"""The passes that turn nests into vector loops over placed buffers."""

import math

import numpy as np
import pytest
from oracle import assert_same

from passes.pipeline import TARGET, after, before

X = np.ones(100)


def double(x):
    return x + x


class TestInterchange:
    @staticmethod
    def column_sums(x):
        return x.sum(axis=0)

    def test_short_reduction_goes_inside_the_vector_loop(self):
        x = np.ones((8, 200))
        assert before("interchange", self.column_sums, x).nests()[0].extents == (8, 200)
        (nest,) = after("interchange", self.column_sums, x).nests()
        assert (nest.extents, nest.vector) == ((200, 8), 0)

    def test_long_reduction_stays_outside_and_takes_four_rows_at_a_time(self):
        (nest,) = after("interchange", self.column_sums, np.ones((900, 2000)), disable=["tile"]).nests()
        assert nest.extents == (225, 2000, 4)

    def test_transposed_operand_is_read_in_strips(self):
        square = np.ones((1000, 1000))
        ir = after("interchange", lambda a, b: a + b.T, square, square.copy(), disable=["tile"])
        (nest,) = ir.inside("scf.for").nests()
        assert nest.extents[nest.vector] == 1000
        assert nest.vector == 0


class TestRuns:
    @staticmethod
    def picked(table, rows):
        return table[rows] + 1

    @pytest.mark.parametrize("shape", [(9, 37), (9, 20, 3)])
    def test_rows_of_a_table_are_loaded_whole(self, shape):
        table, rows = np.arange(math.prod(shape)).astype(np.uint8).reshape(shape), np.array([8, 0, -2, 3, 3])
        assert not after("vectorise", self.picked, table, rows).count("memref.gather")
        assert_same(self.picked, table[::-1], rows)

    def test_rows_with_gaps_are_still_gathered(self):
        table, rows = np.arange(360.0).reshape(9, 40)[:, ::2], np.array([8, 0, -2, 3, 3])
        assert after("vectorise", self.picked, table, rows).count("memref.gather")
        assert_same(self.picked, table, rows)


class TestFlattenNests:
    def test_reduced_loop_does_not_merge_with_a_kept_one(self):
        (nest,) = after("flatten_nests", lambda x: x.sum(axis=(1, 2)), np.ones((5, 6, 32))).nests()
        assert nest.extents == (5, 192)


class TestVectorise:
    def test_nest_becomes_a_loop_over_whole_registers(self):
        ir = after("vectorise", double, np.ones(1024))
        lanes = ir.only("np.add").result.type.lanes
        assert lanes * 8 % TARGET.vector_bytes == 0
        assert ir.only("scf.for").attrs["count"] * lanes == 1024

    def test_load_goes_in_the_outermost_loop_that_it_can(self):
        ir = after("vectorise", lambda a, x: a * x[:, None], np.ones((10, 64)), np.ones(10))
        rows, columns = ir.ops("scf.for")
        assert ir.only("memref.load") in rows.body.ops
        assert ir.only("np.multiply") in columns.body.ops

    def test_only_exact_float_sums_are_compensated(self):
        def errors_kept(dtype, **options):
            x = np.ones(100_000, dtype)
            return after("vectorise", lambda x: x.sum(), x, disable=["tile"], **options).count("np.subtract")

        assert errors_kept(np.float32) > 0
        assert errors_kept(np.float32, fastmath=True) == errors_kept(np.int64) == 0


class TestExpandUfuncs:
    def test_each_dtype_gets_its_own_primitive(self):
        for dtype, primitive in {float: "arith.addf", int: "arith.addi", bool: "arith.ori"}.items():
            ir = after("expand_ufuncs", double, np.ones(128, dtype))
            assert (ir.ufuncs(), ir.count(primitive)) == ({}, 1)

    def test_division_is_checked_unless_the_divisor_is_known(self):
        x = np.ones(128, int)
        assert after("expand_ufuncs", lambda x, y: x // y, x, x.copy()).count("arith.signal") > 0
        assert after("expand_ufuncs", lambda x: x // 3, x).count("arith.signal") == 0


class TestPlaceBuffers:
    @staticmethod
    def placed(function, *args, **options):
        return [op.attrs for op in after("place_buffers", function, *args, **options).ops("memref.alloc")]

    def test_result_is_an_array(self):
        assert [buffer["place"] for buffer in self.placed(double, X)] == ["array"]

    def test_temporary_is_on_the_stack_only_if_small(self):
        def shift(x):
            x[1:] = x[:-1] * 3

        assert [buffer["place"] for buffer in self.placed(shift, np.ones(10))] == ["stack"]
        assert [buffer["place"] for buffer in self.placed(shift, np.ones(5000))] == ["arena"]

    def test_temporary_of_unbounded_size_is_on_the_heap(self):
        def last(sizes):
            n = int(sizes[0])
            t = np.ones(n)
            for i in range(1, n):
                t[i] += t[i - 1]
            return t[n - 1]

        assert [buffer["place"] for buffer in self.placed(last, np.array([50]))] == ["heap"]

    def test_temporaries_share_bytes_unless_live_together(self):
        def in_turn(x):
            x[1:] = x[:-1] * 3
            x[:] = x[::-1] * 5

        def together(x):
            first, second = x[1:] * 3, x[:-1] * 5
            x[:10] = 0
            return first[::-1] + second

        first, second = self.placed(in_turn, np.ones(5000))
        assert first.get("offset") == second.get("offset")
        first, second = (
            buffer for buffer in self.placed(together, np.ones(5000)) if buffer["place"] == "arena"
        )
        assert first.get("offset", 0) + first["bytes"] <= second["offset"]

    def test_each_thread_has_its_own_scratch(self):
        def normalised(x):
            e = np.exp(x)
            return e / e.sum(axis=1, keepdims=True)

        buffers = self.placed(normalised, np.ones((2000, 500)), threads=3)
        assert {buffer["copies"] for buffer in buffers if buffer["place"] == "arena"} == {3}
