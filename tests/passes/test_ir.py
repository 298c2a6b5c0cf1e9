"""Affine bounds, the overlap test, the verifier and the printer, on IR built by hand."""

import itertools

import pytest

from jitmlir.dialects import LOOPS, TENSORS
from jitmlir.ir import affine, printer, types
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access, D
from jitmlir.ir.memory import Memory, Place, whole
from jitmlir.ir.types import FLOAT32, FLOAT64, INDEX
from jitmlir.ir.verifier import InvalidIR, verify
from jitmlir.support.location import Location

LINE = types.memref(FLOAT64, (100,), (1,))


def symbol(lower=None, upper=None):
    value = Value(INDEX)
    value.lower, value.upper = (() if bound is None else (bound,) for bound in (lower, upper))
    return affine.of(value)


def function_of(*argument_types, **attrs):
    """An empty function, a builder for its body, and its arguments."""
    body = Region(map(Value, argument_types))
    function = Op("func.func", attrs={"name": "f", **attrs}, regions=[body])
    return function, Builder(body.ops, Location("user.py", 7, "f")), *body.args


class TestAffine:
    def test_equal_expressions_compare_and_hash_equal(self):
        i, j = symbol(), symbol()
        assert len({(i + j) * 2 + 1, j * 2 + 1 + i + i}) == 1

    def test_symbols_that_cancel_leave_an_int(self):
        i = symbol()
        assert type(i + 3 - i) is int
        assert (i + 3 - i, i * 0) == (3, 0)

    def test_bounds_follow_the_signs_of_the_coefficients(self):
        expr = symbol(0, 9) * 2 - symbol(1, 4) * 3 + 5
        assert (affine.least(expr), affine.greatest(expr)) == (-7, 20)

    def test_unbounded_side_proves_nothing(self):
        n = symbol(lower=0)
        assert (affine.least(n), affine.greatest(n)) == (0, None)
        assert not affine.never_negative(1000 - n)

    def test_bounds_chain_through_symbols(self):
        n = symbol()
        i = symbol(0, n - 1)
        j = symbol(0, i - 1)
        assert affine.never_negative(n - 2 - j)
        assert not affine.never_negative(n - 3 - j)

    def test_product_is_linear_only_with_a_constant(self):
        i, j = symbol(-2, 3), symbol(-5, 4)
        assert (affine.product(i, 3), affine.product(i, j)) == (i * 3, None)
        assert affine.product_bounds(i, j) == ((-15,), (12,))
        assert affine.product_bounds(i, symbol(lower=0)) == ((), ())

    def test_quotient_is_exact_or_absent(self):
        i = symbol()
        assert affine.exact_quotient(i * 6 - 9, 3) == i * 2 - 3
        assert affine.exact_quotient(i * 6 + 1, 3) is affine.exact_quotient(i * 4, 3) is None


class TestOverlap:
    @staticmethod
    def overlap(left, right):
        """Of two places in one buffer, each given as an index and a length."""
        function, _, x = function_of(LINE)
        return Memory(function).overlap(*(Place(Access(x, (at,)), (n,)) for at, n in (left, right)))

    def test_slices_that_share_an_element_are_never_called_apart(self):
        slices = list(itertools.product(range(10, 15), (-3, -2, -1, 1, 2, 3, 4), (1, 2, 4)))
        elements = {s: {s[0] + s[1] * k for k in range(s[2])} for s in slices}
        for pair in itertools.combinations_with_replacement(slices, 2):
            if elements[pair[0]] & elements[pair[1]]:
                assert self.overlap(*((D[0] * step + start, n) for start, step, n in pair)), pair

    def test_adjacent_and_interleaved_slices_are_apart(self):
        assert not self.overlap((D[0], 50), (D[0] + 50, 50))
        assert not self.overlap((D[0] * 2, 50), (D[0] * 2 + 1, 50))

    def test_slices_either_side_of_a_run_time_index_are_apart(self):
        i = symbol(0, 99)
        assert not self.overlap((D[0], i), (D[0] + i, 100 - i))
        assert self.overlap((D[0], i + 1), (D[0] + i, 100 - i))

    def test_unrelated_indices_may_meet(self):
        assert self.overlap((symbol(0, 99), 1), (symbol(0, 99), 1))

    def test_one_axis_is_enough_to_keep_places_apart(self):
        function, _, a = function_of(types.memref(FLOAT64, (9, 9), (9, 1)))
        i = symbol(1, 8)
        row, above, column = (Place(Access(a, at), (9,)) for at in ((i, D[0]), (i - 1, D[0]), (D[0], i)))
        assert not Memory(function).overlap(row, above)
        assert Memory(function).overlap(row, column)

    def test_arguments_overlap_only_where_the_function_says_so(self):
        function, b, x, y, z = function_of(LINE, LINE, LINE, overlaps=((0, 1),))
        fresh = b.alloc(FLOAT64, (100,))
        memory = Memory(function)
        assert [memory.overlap(whole(x), whole(other)) for other in (y, z, fresh)] == [True, False, False]

    def test_another_layout_is_the_same_memory(self):
        function, b, x = function_of(LINE)
        square = b.reinterpret(Access(x, (0,)), (10, 10), (10, 1))
        assert Memory(function).overlap(whole(x), whole(square))

    def test_buffers_that_swap_places_stay_apart(self):
        function, b, x, y = function_of(LINE, LINE)
        old, new = b.fold(5, [x, y], lambda _, pair: pair[::-1])
        memory = Memory(function)
        assert not memory.may_alias(old, new)
        assert memory.may_alias(old, x) and memory.may_alias(old, y)

    def test_buffers_that_one_iteration_makes_equal_do_not(self):
        function, b, x, y = function_of(LINE, LINE)
        old, new = b.fold(5, [x, y], lambda _, pair: [pair[1], pair[1]])
        assert Memory(function).may_alias(old, new)


def unknown_op(b, x):
    b.add("tensor.invented")


def too_few_operands(b, x):
    b.add("memref.store", [x], index=(0,))


def early_terminator(b, x):
    b.add("func.exit", exit=3)


def empty_region(b, x):
    b.add("scf.scope", regions=[Region()])


def value_from_a_finished_loop(b, x):
    with b.loop(3) as i:
        element = b.load(Access(x, (i,)))
    b.store(element, Access(x, (0,)))


def counter_of_a_finished_loop(b, x):
    with b.loop(3) as i:
        pass
    b.load(Access(x, (i,)))


def jump_to_a_finished_loop(b, x):
    with b.loop(3):
        pass
    b.add("scf.scope", regions=[Region(ops=[Op("scf.yield", attrs={"to": b.ops[-1]})])])


def store_of_another_dtype(b, x):
    b.store(b.constant(1, types.scalar(FLOAT32)), Access(x, (0,)))


def operands_of_two_shapes(b, x):
    b.elementwise("np.add", [b.read(Access(x, (D[0],)), (n,)) for n in (3, 4)])


def yield_of_another_dtype(b, x):
    b.fold(3, [b.apply(0)], lambda i, _: [b.load(Access(x, (i,)))])


def reduction(combiner="np.add", axes=(0,), shape=()):
    def build(b, x):
        b.value(
            "tensor.reduce", [b.read(*whole(x))], types.tensor(x.dtype, shape), combiner=combiner, axes=axes
        )

    return build


class TestVerifier:
    @pytest.mark.parametrize(
        ("build", "problem"),
        [
            (unknown_op, "not a known op"),
            (too_few_operands, "takes 2 operands, not 1"),
            (early_terminator, "misplaced"),
            (empty_region, "empty region"),
            (value_from_a_finished_loop, "not in scope"),
            (counter_of_a_finished_loop, "not in scope"),
            (jump_to_a_finished_loop, "not round it"),
            (reduction(combiner="np.sin"), "'combiner' to be one of"),
            (reduction(axes=(5,)), "do not fit"),
            (reduction(shape=(7,)), "do not fit"),
            (store_of_another_dtype, "do not fit"),
            (operands_of_two_shapes, "do not fit"),
            (yield_of_another_dtype, "do not fit"),
        ],
    )
    def test_bad_ir_is_rejected(self, build, problem):
        function, b, x = function_of(LINE)
        build(b, x)
        b.add("func.exit", exit=3)
        with pytest.raises(InvalidIR, match=problem):
            verify(function, TENSORS)

    def test_op_is_rejected_after_its_stage_with_its_line(self):
        function, b, x = function_of(LINE)
        b.read(*whole(x))
        b.add("func.exit", exit=3)
        verify(function, TENSORS)
        with pytest.raises(InvalidIR, match=r"tensor.read does not belong in the loops stage \(line 7\)"):
            verify(function, LOOPS)


def test_printer_shows_types_regions_affine_maps_and_lines():
    function, b, x = function_of(LINE)
    with b.loop(10) as i:
        b.cast(b.read(Access(x, (D[0] * 2 + i - 1,)), (i,)), FLOAT32)
    assert printer.to_text(function).splitlines() == [
        '#0 = source("user.py", "f")',
        "func.func @f(%arg0: memref<100xf64, strided<[1]>>) {",
        "  scf.for ^l0 {count = 10} {",
        "  ^bb0(%s0: i64 (>= 0, <= 9)):",
        "    %0 = tensor.read %arg0 {index = [d0 * 2 + %s0 - 1]} : tensor<(%s0)xf64>  // line 7",
        "    %1 = np.astype %0 : tensor<(%s0)xf32>  // line 7",
        "    scf.yield {to = ^l0}  // line 7",
        "  }  // line 7",
        "}",
    ]
