"""Every composition in the library has examples, and each example behaves as it does in NumPy.

An example is an expression over a vector `v`, a 4 by 5 matrix `m`, a square matrix `s` and some indices `i`
into `v`. Each meets two variants of these, or all of them under `JITMLIR_TEST_ALL_VARIANTS=1`.
"""

import os
import runpy
import warnings
import zlib
from pathlib import Path

import numpy as np
import pytest
from oracle import assert_faithful, assert_same, define, outcome

import jitmlir
from jitmlir.tracing import library, registry

FILES = [
    runpy.run_path(str(path)) for path in sorted(Path(__file__).with_name("library_examples").glob("*.py"))
]

VARIANTS = {
    "float64": lambda a: a / 8,
    "float32 strided": lambda a: np.repeat(a, 2, -1).astype(np.float32)[..., ::-2],
    "int32 Fortran": lambda a: np.asfortranarray(a, np.int32),
    "special Fortran": lambda a: np.asfortranarray(
        np.select([a == 3, a == 5, a == -4, a == 0], [np.nan, np.inf, -np.inf, -0.0], a)
    ),
    "uint8": lambda a: a.astype(np.uint8),
    "bool": lambda a: a > 0,
    "complex128": lambda a: a + 1j * a[..., ::-1],
    "float16": lambda a: a.astype(np.float16),
}


MAY_FALL_BACK = ("bool", "complex128", "float16")
TOLERANCES = {"float32 strided": 1e-4, "float16": 1e-2}


def arguments(variant):
    v = np.array([2, 3, -7, 0, 5, 1, 9])
    m = np.array([[1, 8, -2, 0, 6], [3, -1, 7, 2, 9], [-6, 4, 4, -4, 1], [7, 2, -9, 5, -3]])
    s = np.array([[9, 1, -2, 0], [2, 8, 3, 1], [-1, 4, 12, 2], [6, -3, 1, 11]])
    return *map(VARIANTS[variant], (v, m, s)), np.array([1, 6, 0, 3, 1])


def cases():
    for file in FILES:
        for example in (example for examples in file["EXAMPLES"].values() for example in examples):
            sampled = ["float64", list(VARIANTS)[1 + zlib.crc32(example.encode()) % (len(VARIANTS) - 1)]]
            for variant in VARIANTS if os.environ.get("JITMLIR_TEST_ALL_VARIANTS") else sampled:
                yield pytest.param(example, variant, file.get("EXACT", False), id=f"{example}: {variant}")


def memory_of(result, args):
    """For each array in a result: its axes in memory order, if it is writeable, and what it is a view of."""
    if isinstance(result, tuple | list):
        return [memory_of(item, args) for item in result]
    if not isinstance(result, np.ndarray) or not result.size:
        return None
    axes = [axis for axis, length in enumerate(result.shape) if length > 1]
    order = sorted(axes, key=lambda axis: -abs(result.strides[axis]))
    return order, result.flags.writeable, [(result is a, np.shares_memory(result, a)) for a in args]


def test_every_composition_has_an_example():
    assert library.find(np.sort).composition
    composed = {key: entry.subject for key, entry in registry.ENTRIES.items() if entry.composition}
    apart = (".distributions", ".sampling", ".scipy.", ".labelled.")  # which have tests of their own
    composed = {
        key: x
        for key, x in composed.items()
        if not any(part in registry.ENTRIES[key].composition.__module__ for part in apart)
        and not str(getattr(x, "__module__", "")).startswith("scipy")
    }
    functions = [subject for key, subject in composed.items() if isinstance(key, int)]
    methods = [
        (key[0].__name__, key[1])
        for key in composed
        if isinstance(key, tuple) and key[0] in (np.ndarray, np.ufunc)
    ]
    keys = [key for file in FILES for key, examples in file["EXAMPLES"].items() if examples]
    missing = [function for function in functions if not any(function is key for key in keys)]
    assert missing + [name for name in map(".".join, methods) if name not in keys] == []


@pytest.mark.skipif(not np.__version__.startswith("2.4."), reason="NumPy's names vary with its version")
def test_the_page_of_supported_functions_is_up_to_date():
    tool = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "list_supported.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"](), "run tools/list_supported.py"


@pytest.mark.parametrize(("example", "variant", "exact"), list(cases()))
def test_example(example, variant, exact):
    function = define(["def example(v, m, s, i):", f"    return {example}"])
    plain_args, compiled_args = arguments(variant), arguments(variant)
    with warnings.catch_warnings(action="ignore"):
        want = outcome(function, *plain_args)
        is_rejected = isinstance(want, str) and variant != "float64"
        compiled = jitmlir.compile(function, strict=not is_rejected and variant not in MAY_FALL_BACK)
        got = outcome(compiled, *compiled_args)
    assert_faithful(compiled, *arguments(variant), rtol=0 if exact else TOLERANCES.get(variant, 1e-9))
    assert memory_of(got, compiled_args) == memory_of(want, plain_args)


def test_scans_round_as_numpy_does():
    def running(a):
        return a.cumsum(), a.cumsum(0), a.cumsum(1), np.cumprod(a, 2)

    assert_same(running, np.random.default_rng(0).uniform(0.5, 1.5, (3, 40, 50)).astype(np.float32))


def test_arrays_large_enough_for_tiles_and_threads():
    def mixed(a):
        v = a.ravel() + 1
        windows = np.lib.stride_tricks.sliding_window_view(a * 2, (3, 3))
        padded = np.pad(a - 1, 2, "reflect") + np.diag(v[:404])
        a[1:-1, 1:-1] = np.lib.stride_tricks.sliding_window_view(a, (3, 3)).max((2, 3))
        np.fill_diagonal(a, 0)
        return np.convolve(v, v[:9]), windows.sum((2, 3)), padded, np.roll(a, 7, 1) + a, a.cumsum(1)

    assert_same(mixed, np.random.default_rng(0).integers(0, 9, (400, 400)).astype(float))


def test_extents_that_change_in_a_loop():
    def growing(a):
        total = 0
        for n in range(2, len(a)):
            part = a[:n, :n]
            total += np.roll(part, n // 2, 1)[0, 0] + np.hstack((part, part)).sum() + np.trace(part)
            total += np.einsum("ij,j", part, np.diff(a[0, : n + 1])).sum() + np.triu(part).cumsum(0).sum()
        return total

    assert_same(growing, np.arange(36).reshape(6, 6) ** 2)


@pytest.mark.parametrize("variant", ["float64", "int32 Fortran", "float32 strided"])
def test_flags_and_flat(variant):
    def members(m, k):
        total = 0.0
        for position, x in enumerate(m.flat):
            total += position * x
        return (
            total,
            m.flat[k],
            m.flat[-2],
            m.flat[1::6],
            m.flags.c_contiguous,
            m.flags["F"],
            m.flags.writeable,
        )

    compiled = jitmlir.compile(members, strict=True)
    for k in (7, -20, 20):
        assert_faithful(compiled, arguments(variant)[1], k)


@pytest.mark.parametrize(
    "example",
    [
        "np.pad(m, 2, 'reflect', reflect_type='odd')",
        "np.nansum(m, where=m > 0)",
        "np.cov(m, fweights=i)",
        "np.einsum('ij->i', m, dtype=np.float32, casting='unsafe')",
        "np.r_['1', m, s]",
        "m.view(np.int64)",
        "np.concatenate((m, s))",
        "np.split(m, 3)",
        "np.einsum('ij,jk', m, m)",
    ],
)
def test_arguments_that_are_wrong_or_not_handled_are_left_to_numpy(example):
    function = define(["def example(v, m, s, i):", f"    return {example}"])
    assert_same(function, *arguments("float64"), strict=False)


@pytest.mark.parametrize("kind", [list, tuple])
def test_a_numpy_scalar_makes_an_array_of_a_sequence(kind):
    def shifted(x):
        items = kind([x[0], x[1] * 2, 3])
        return items - x[2], x[2] + items, items / x[1]

    assert_same(shifted, np.array([1.5, -2.0, 4.0]))
