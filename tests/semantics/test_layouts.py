"""Shapes, strides, memory order and unusual buffers."""

import ctypes
import itertools
import mmap
import os
import tempfile

import numpy as np

from semantics.scenario import scenario


def ramp(*shape, dtype=np.float64):
    return (np.arange(int(np.prod(shape))) * 7 % 101 - 50).astype(dtype).reshape(shape)


def order(a):
    return a, a.flags.c_contiguous, a.flags.f_contiguous


@scenario(tier="core")
def test_zero_dimensional_arrays_decay_only_where_numpy_decays_them(jit):
    @jit
    def touch(a):
        a += 1
        return a, a * 2, a[()], a[...], a.copy(), a.sum(), np.where(a > 0, a, 0), np.zeros_like(a), a[None]

    return [touch(np.array(value)) for value in (2.5, -4.0, 7)]


@scenario(tier="core")
def test_empty_arrays_broadcast_and_are_never_read(jit):
    @jit
    def combine(a, b):
        a += 1
        return a * b + 1, a[1:], a.T

    shapes = [((0,), (1,)), ((0, 3), (3,)), ((4, 0), (4, 1)), ((2, 1), (0,)), ((2, 0, 5), ())]
    return [combine(ramp(*s), ramp(*t)) for s, t in shapes]


@scenario(tier="core")
def test_size_one_axes_broadcast_after_a_call_where_they_did_not(jit):
    @jit
    def combine(a, b):
        return a * 3 - b

    shapes = [(4, 4), (1, 4), (4, 1), (1, 1), (4,), (1,)]
    return [combine(ramp(*s), ramp(*t) + 1) for s in shapes for t in shapes]


@scenario(tier="core")
def test_same_shape_with_different_strides_is_read_correctly(jit):
    @jit
    def use(a):
        return a - 0.25, a.sum(axis=0), a[1:, :-1] * a[:-1, 1:]

    big = ramp(30, 30)
    views = [
        ramp(6, 10),
        big[:6, :10],
        big[:12:2, ::3],
        big[5::-1, :10],
        big[::-5, ::-3],
        big[:10, :6].T,
        ramp(6, 10, 2)[::-1, :, 1],
    ]
    return [use(view) for view in views + views]


@scenario(tier="core")
def test_zero_strides_repeat_one_element(jit):
    @jit
    def use(a, b):
        return a + b, a.sum(axis=0), a.argmax(axis=1), a.copy()

    sources = [ramp(5, 9), ramp(9), ramp(5, 1), np.array(3.0)]
    return [use(np.broadcast_to(source, (5, 9)), ramp(5, 9)) for source in sources]


@scenario(tier="core")
def test_results_keep_the_memory_order_of_their_inputs(jit):
    @jit
    def derive(a):
        return (
            a * 2 + 1,
            a.T + 1,
            a.astype(np.float32),
            a.copy(),
            np.copy(a),
            np.zeros_like(a),
            np.ones(a.shape, order="F"),
        )

    inputs = [ramp(4, 6), np.asfortranarray(ramp(4, 6)), ramp(8, 6)[::-2], np.asfortranarray(ramp(8, 6))[::2]]
    return [[order(result) for result in derive(a)] for a in inputs]


@scenario(tier="core")
def test_permuted_axes_give_permuted_result_strides(jit):
    @jit
    def double(a):
        return a + a

    results = [double(ramp(3, 4, 5).transpose(axes)) for axes in itertools.permutations(range(3))]
    return [(result, result.strides) for result in results]


@scenario(tier="core")
def test_reshape_and_ravel_follow_logical_order(jit):
    @jit
    def flatten(a):
        return (
            a.ravel(),
            (a + 1).reshape(4, -1),
            a.T.reshape(-1) * 2,
            a.reshape((3, 8), order="F"),
            a.flatten("F"),
        )

    return [flatten(a) for a in (ramp(6, 4), np.asfortranarray(ramp(6, 4)), ramp(12, 8)[::-2, 1::2])]


@scenario(tier="core")
def test_writes_through_a_strided_view_touch_only_its_elements(jit):
    @jit
    def bump(view):
        view += 1000

    bases = []
    for index in [np.s_[1::2], np.s_[:, 2::3], np.s_[::-2, ::-1], np.s_[1:4, 2:9], np.s_[:, 5]]:
        for dtype in ("f8", "i2"):
            bases.append(ramp(7, 19, dtype=dtype))
            bump(bases[-1][index])
    return bases


@scenario(tier="core")
def test_every_length_up_to_70_handles_its_tail(jit):
    @jit
    def kernel(a, out):
        out[:] = a * 3 + 1
        return a.sum(), a > 0

    results = []
    for n in range(71):
        dtype = ("f4", "i1", "f8")[n % 3]
        padded = np.full(n + 80, 99, dtype)
        results.append((kernel(ramp(80, dtype=dtype)[1 : n + 1], padded[3 : n + 3]), padded))
    return results


def forbid(address, size):
    place = ctypes.c_void_p(address), ctypes.c_size_t(size)
    if os.name == "posix":
        assert ctypes.CDLL(None).mprotect(*place, 0) == 0
    else:
        assert ctypes.WinDLL("kernel32").VirtualProtect(*place, 1, ctypes.byref(ctypes.c_ulong()))


@scenario(tier="core")
def test_reads_stop_at_both_ends_of_the_buffer(jit):
    @jit
    def use(a):
        return a * 2, a[::-1] + 1, a[::2] - 1, a.sum(), a.max()

    # The arrays touch inaccessible pages, so a load past either end is a crash.
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
    for offset in (0, 2 * page):
        forbid(memory.ctypes.data + offset, page)
    usable = memory[page : 2 * page].view(np.float32)
    usable[:] = ramp(usable.size)
    return [(use(usable[:n]), use(usable[-n:])) for n in (1, 3, 9, 31, 65)]


@scenario(tier="core")
def test_large_odd_shapes_are_split_without_gaps_or_repeats(jit):
    @jit
    def kernel(a):
        a += 1
        return a.T * 2, a.sum(), a.sum(axis=0), a.max(axis=-1), a.argmin()

    return [
        kernel(ramp(*shape))
        for shape in ((2_000_003,), (1031, 1033), (3, 400_009), (400_009, 3), (101, 103, 107))
    ]


@scenario(tier="core")
def test_read_only_inputs_are_accepted_and_results_are_writeable(jit):
    @jit
    def use(a):
        return a + 1, a[1:]

    frozen = np.frombuffer(ramp(9).tobytes())
    return [[(result, result.flags.writeable) for result in use(a)] for a in (ramp(9), frozen, ramp(9))]


@scenario("mixed")
def test_unaligned_arrays_and_record_fields_are_read_and_written(jit):
    @jit
    def update(a):
        a *= 2
        return a + 1, a.sum()

    shifted = np.zeros(8 * 41 + 1, np.uint8)[1:].view(np.float64)
    records = np.zeros(41, [("tag", "u1"), ("value", "f8"), ("count", "i4")])
    shifted[:] = records["value"] = ramp(41)
    return update(ramp(41)), update(shifted), update(records["value"]), shifted, records


@scenario("mixed")
def test_byte_swapped_arrays_are_not_mistaken_for_native_ones(jit):
    @jit
    def update(a):
        a += 1
        return a * 2, a.sum(), a

    return [update(ramp(12, dtype=t)) for t in ("<f8", ">f8", "<i4", ">i4", "<f8")]


@scenario("python")
def test_memory_mapped_files_are_updated_in_place(jit):
    @jit
    def update(a):
        a[1:] *= 3
        return a + 1, a[:2]

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "values")
        ramp(50).tofile(path)
        mapped = np.memmap(path, np.float64, "r+")
        results = [(type(result).__name__, np.array(result)) for _ in range(2) for result in update(mapped)]
        mapped.flush()
        del mapped  # or Windows cannot remove the file
        return results, np.fromfile(path)
