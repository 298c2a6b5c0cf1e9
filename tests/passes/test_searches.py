"""`any`, `all`, `argmax` and `argmin` of long arrays, which go block by block."""

import numpy as np
import pytest
from oracle import assert_faithful, assert_same

import jitmlir
from passes.pipeline import after


def places(size):
    """Both ends, and both sides of the edges of blocks."""
    edges = [0, 1, 255, 256, 2047, 2048, 4095, 4096, size // 2, size - 2049, size - 257, size - 2, size - 1]
    return [place for place in edges if 0 <= place < size]


def settle(mask):
    return mask.any(), mask[::-1].all(), mask[1:].any(axis=-1), np.all(mask[:-1], axis=-1, keepdims=True)


def locate(a):
    return a.argmax(), np.argmin(a, keepdims=True)


class TestAnyAndAll:
    def test_a_stored_mask_is_left_early(self):
        assert after("stop_early", lambda mask: mask.any(), np.ones(10_000, bool)).count("scf.scope") == 1

    def test_a_computed_mask_warns_of_its_last_element(self):
        x = np.ones(20_000)
        x[-1] = 0
        assert after("stop_early", lambda x: (1 / x > 0).any(), x).count("scf.scope") == 0
        assert_same(lambda x: (1 / x > 0).any(), x)

    @pytest.mark.parametrize("shape", [(8193,), (3 * 4096,), (5, 9001), (700, 31)])
    def test_one_odd_element_is_found_anywhere(self, shape):
        compiled = jitmlir.compile(settle, strict=True)
        for usual in (False, True):
            assert_faithful(compiled, np.full(shape, usual))
            for place in places(np.prod(shape)):
                mask = np.full(shape, usual)
                mask.flat[place] = not usual
                assert_faithful(compiled, mask)

    def test_run_time_lengths(self):
        compiled = jitmlir.compile(lambda mask, n: (mask[:n].any(), mask[n:].all()), strict=True)
        mask = np.arange(20_000) > 9000
        for n in (12_000, 13_000, 0, 1, 9001, 9002, 8192, 20_000):
            assert_faithful(compiled, mask, n)


class TestArgmax:
    @pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "f4", "f8"])
    @pytest.mark.parametrize("shape", [(8192,), (101, 103)])
    def test_the_first_extreme_is_found_anywhere(self, shape, dtype):
        compiled, size = jitmlir.compile(locate, strict=True), np.prod(shape)
        for usual, odd in ((0, 1), (1, 0), *([(0, np.nan)] if "f" in dtype else [])):
            assert_faithful(compiled, np.full(shape, usual, dtype))
            for place in places(size):
                a = np.full(shape, usual, dtype)
                a.flat[[place, (place + size) // 2]] = odd
                assert_faithful(compiled, a)

    def test_the_blocks_may_themselves_be_searched_in_blocks(self):
        assert_same(locate, np.random.default_rng(0).integers(0, 10**5, 300_001).astype(float))

    def test_a_computed_operand_in_a_loop(self):
        def nearest(grid, points):
            found = np.empty(len(points), int)
            for n, point in enumerate(points):
                found[n] = np.abs(grid - point).argmin() + (grid > point).argmax()
            return found

        assert_same(nearest, np.linspace(0, 1, 10_001), np.linspace(-0.1, 1.1, 50))

    def test_out(self):
        assert_same(lambda a, out: np.argmax(a, axis=0, out=out), np.arange(5000.0) % 777, np.zeros((), int))
