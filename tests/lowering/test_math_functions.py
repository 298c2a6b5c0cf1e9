"""The vector math functions against extended precision, and their flags against NumPy's.

Run as a script, with a number of samples, this prints the errors in docs/math.md.
"""

import ctypes
import functools
import operator
import sys

import numpy as np
import pytest
from oracle import assert_same

from jitmlir.ir.llvm import Module, vector
from jitmlir.lowering.math import FUNCTIONS, apply
from jitmlir.runtime import host, linker

SCALARS = {np.float32: "float", np.float64: "double"}
NUMPY_NAMES = {"pow": "power"} | {
    "a" + name: "arc" + name for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
}
UFUNCS = {name: getattr(np, NUMPY_NAMES.get(name, name)) for name in FUNCTIONS}
LN2 = np.log(2)
FLAG_RAISERS = [
    ("exp", [1e3]),
    ("log", [0.0]),
    ("log", [-1.0]),
    ("log1p", [-1.0]),
    ("sin", [np.inf]),
    ("asin", [2.0]),
    ("pow", [0.0, -1.0]),
    ("pow", [10.0, 400.0]),
    ("hypot", [1.5e308, 1.5e308]),
]


def runnable_targets():
    for cpu in (None, "x86-64-v3", "x86-64"):
        try:
            yield host.target_for(cpu)
        except ValueError:
            continue


TARGETS = list(runnable_targets())
HOST = TARGETS[0]

every_function = pytest.mark.parametrize("name", FUNCTIONS)
every_dtype = pytest.mark.parametrize("dtype", SCALARS)
every_target = pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.cpu)


class Kernel:
    """A compiled loop that applies `body` to vectors of its arguments."""

    def __init__(self, body, arity, dtype, target=HOST, lanes=None, thoroughly=False):
        self.dtype = dtype
        self.lanes = lanes or 2 * target.vector_bytes // np.dtype(dtype).itemsize
        type_ = vector(SCALARS[dtype], self.lanes)
        module = Module(target.compares_quietly)
        fn = module.function("kernel", "void", ["i64", *["ptr"] * (1 + arity)], exported=True)
        with fn.count(fn.args[0]) as index:
            out, *inputs = (array.offset(index, type_) for array in fn.args[1:])
            out.store(body(*(item.load(type_, ", align 4") for item in inputs)), ", align 4")
        fn.ret()
        self.module = linker.optimise(str(module), target, thoroughly)
        self.library = linker.link(linker.object_code(self.module, target), ["kernel"], {})
        signature = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * (1 + arity))
        self.entry = signature(self.library["kernel"])

    def __call__(self, *args):
        args = np.broadcast_arrays(*(np.asarray(arg, self.dtype) for arg in args))
        vectors = -(-args[0].size // self.lanes)
        padded = [np.resize(arg, vectors * self.lanes) for arg in args]
        out = np.empty_like(padded[0])
        self.entry(vectors, out.ctypes.data, *(arg.ctypes.data for arg in padded))
        return out[: args[0].size]

    def flags(self, *args):
        """The flags for these arguments, as NumPy's object loop reads them from the hardware."""
        vectors = -(-np.size(args[0]) // self.lanes)
        arrays = [np.resize(np.asarray(arg, self.dtype), vectors * self.lanes) for arg in (0, *args)]
        addresses = [array.ctypes.data for array in arrays]
        return flags_of(np.frompyfunc(lambda count: self.entry(count, *addresses), 1, 1), vectors)


@functools.cache
def kernel_for(name, dtype, target=HOST, lanes=None, thoroughly=False):
    body = functools.partial(apply, name, target)
    return Kernel(body, UFUNCS[name].nin, dtype, target, lanes, thoroughly)


def flags_of(ufunc, *args):
    raised = set()
    with np.errstate(all="call", under="ignore", call=lambda kind, _: raised.add(kind)):
        ufunc(*args)
    return raised


def any_floats(rng, dtype, count):
    """Every finite float is as likely as any other, whatever its size."""
    unsigned = f"u{np.dtype(dtype).itemsize}"
    sizes = rng.integers(0, np.array(np.inf, dtype).view(unsigned), count, unsigned).view(dtype)
    return sizes * rng.choice(np.array([-1, 1], dtype), count)


@np.errstate(all="ignore")
def samples(name, dtype, count, seed=0):
    """Arguments from the whole range, and more where reductions change or terms cancel."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    signs = rng.choice([-1, 1], count)
    small = signs * 2 ** rng.uniform(-info.nmant - 3, 0, count)
    groups = [
        any_floats(rng, dtype, count),
        *(rng.uniform(-end, end, count) for end in (1, 3, 40, 1.1 * info.maxexp)),
        signs * 2 ** rng.uniform(0, info.nmant, count),
        np.rint(2 ** rng.uniform(0, info.nmant - 5, count)) * (np.pi / 2),
        rng.uniform(-2, 2, count) * info.smallest_normal,
        small,
        signs + rng.permutation(small),
    ]
    x = np.concatenate([group.astype(dtype) for group in groups])
    if UFUNCS[name].nin == 1:
        return [x]
    if name == "pow":
        related = rng.uniform(info.minexp - info.nmant, info.maxexp + 2, x.size) / np.log2(abs(x))
        related = np.where(x < 0, np.rint(related), related)
    else:
        related = x * rng.uniform(-3, 3, x.size)
    return [np.tile(x, 2), np.concatenate([rng.permutation(x), related.astype(dtype)])]


@np.errstate(all="ignore")
def ulp_errors(name, got, *args):
    wide = np.longdouble if got.dtype == np.float64 and name != "nextafter" else np.float64
    truth = UFUNCS[name](*(args if name == "nextafter" else [arg.astype(wide) for arg in args]))
    info, rounded = np.finfo(got.dtype), truth.astype(got.dtype)
    exponent = np.where(truth == 0, info.minexp, np.maximum(np.frexp(truth)[1] - 1, info.minexp))
    errors = abs(got - truth) / np.ldexp(wide(1), exponent - info.nmant)
    errors[~np.isfinite(rounded) & identical(got, rounded)] = 0
    return np.nan_to_num(errors, nan=np.inf)


def identical(a, b):
    return (a == b) & (np.signbit(a) == np.signbit(b)) | np.isnan(a) & np.isnan(b)


def special_arguments(name, dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 2, 2.5, 3, 1e3, 1e30, info.max, np.inf, np.nan]
    values = np.array(sizes + [-size for size in sizes], dtype)
    return [grid.ravel() for grid in np.meshgrid(*[values] * UFUNCS[name].nin)]


def assert_accurate(name, kernel, args):
    errors = ulp_errors(name, kernel(*args), *args)
    worst = errors.argmax()
    assert errors[worst] <= (0 if name in ("fmod", "nextafter") else 2), [arg[worst] for arg in args]


def assert_special_values_and_flags(name, kernel):
    args = special_arguments(name, kernel.dtype)
    assert_accurate(name, kernel, args)
    with np.errstate(all="ignore"):
        got, expected = kernel(*args), UFUNCS[name](*args)
    special = functools.reduce(
        np.logical_or, [(item == 0) | ~np.isfinite(item) for item in (expected, *args)]
    )
    assert identical(got, expected)[special].all()
    # For infinite exponents, the flags of NumPy's array loop vary with the CPU; those of its scalars do not.
    oracle = operator.pow if name == "pow" else UFUNCS[name]
    for numbers in zip(*args, strict=True):
        assert kernel.flags(*numbers) == flags_of(oracle, *numbers), numbers


@every_function
@every_dtype
@every_target
def test_accuracy(name, dtype, target):
    if dtype == np.float64 and np.finfo(np.longdouble).nmant <= 52:
        pytest.skip("long double is no wider than double")
    assert_accurate(name, kernel_for(name, dtype, target), samples(name, dtype, 1500))


@every_function
@every_dtype
@every_target
def test_special_values_and_flags(name, dtype, target):
    assert_special_values_and_flags(name, kernel_for(name, dtype, target))


@every_function
@every_dtype
def test_full_optimiser_keeps_values_and_flags(name, dtype):
    assert_special_values_and_flags(name, kernel_for(name, dtype, thoroughly=True))


@pytest.mark.parametrize("name", ["exp", "log", "pow", "sin", "asin", "fmod"])
@every_dtype
@pytest.mark.parametrize("lanes", [1, 2, 8, 64])
def test_other_widths(name, dtype, lanes):
    assert_special_values_and_flags(name, kernel_for(name, dtype, lanes=lanes))


@every_function
@every_dtype
@every_target
def test_flags_follow_from_results(name, dtype, target):
    kernel, args = kernel_for(name, dtype, target), samples(name, dtype, 1500)
    finite = functools.reduce(np.logical_and, map(np.isfinite, args))
    results = kernel(*args)
    allowed = {np.isfinite: set(), np.isnan: {"invalid value"}, np.isinf: {"overflow", "divide by zero"}}
    for kind, flags in allowed.items():
        chosen = finite & kind(results)
        if chosen.any():
            raised = kernel.flags(*(arg[chosen] for arg in args))
            assert raised <= flags and bool(raised) == bool(flags)


@pytest.mark.parametrize("name", ["exp", "exp2", "expm1", "sinh", "cosh"])
@every_dtype
@every_target
def test_overflow_starts_at_the_right_argument(name, dtype, target):
    top = np.finfo(dtype).maxexp
    edge = dtype({"exp2": top, "sinh": (top + 1) * LN2, "cosh": (top + 1) * LN2}.get(name, top * LN2))
    kernel, x = kernel_for(name, dtype, target), edge + np.arange(-3, 4, dtype=dtype) * np.spacing(edge)
    assert_accurate(name, kernel, [x])
    assert [kernel.flags(item) for item in x] == [flags_of(UFUNCS[name], item) for item in x]


@pytest.mark.parametrize(("name", "numbers"), FLAG_RAISERS)
@pytest.mark.parametrize("target", TARGETS[:2], ids=lambda target: target.cpu)
@pytest.mark.parametrize("thoroughly", [False, True])
def test_flags_survive_constant_arguments_and_discarded_lanes(name, numbers, target, thoroughly):
    def of_constants(x):
        return apply(name, target, *map(x.like, numbers))

    def discarded(keep, *args):
        return keep.ne(0.0).select(apply(name, target, *args), 0.0)

    build = functools.partial(Kernel, dtype=np.float64, target=target, thoroughly=thoroughly)
    expected = flags_of(UFUNCS[name], *numbers)
    assert expected
    assert build(of_constants, 1).flags(0) == expected
    assert build(discarded, 1 + len(numbers)).flags(0, *numbers) == expected


@every_dtype
@every_target
def test_representable_results_are_exact(dtype, target):
    def check(name, expected, *args):
        np.testing.assert_array_equal(kernel_for(name, dtype, target)(*args), np.asarray(expected, dtype))

    info, whole = np.finfo(dtype), np.arange(1.0, 250)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    check("exp2", np.ldexp(1.0, exponents), exponents)
    check("log2", exponents, np.ldexp(1.0, exponents))
    check("pow", np.ldexp(1.0, exponents), 2, exponents)
    decades = range(-30, 31)
    check("log10", decades, [float(f"1e{decade}") for decade in decades])
    check("cbrt", -whole, -(whole**3))
    check("hypot", 5 * whole, 3 * whole, 4 * whole)
    check("pow", whole, whole**2, 0.5)
    check("pow", [1 / 64, -1 / 512], -8, [-2, -3])
    x = any_floats(np.random.default_rng(1), dtype, 20000)
    check("pow", x, x, 1)
    check("pow", np.ones_like(x), x, 0)
    powers = [(b**e, b, e) for b in range(-200, 200) for e in range(34) if abs(b**e) <= 2 ** (info.nmant + 1)]
    check("pow", *zip(*powers, strict=True))
    for name in ("log", "log2", "log10", "acos", "acosh"):
        check(name, [0], [1])
    check("sin", [1, -1], [np.pi / 2, -np.pi / 2])
    check("cos", [1, -1], [0, np.pi])
    check("asin", [np.pi / 2], [1])
    check("acos", [np.pi / 2, np.pi], [0, -1])
    check("atan2", [np.pi / 4, np.pi / 2, np.pi], [1, 1, 0], [1, 0, -1])


@every_dtype
def test_scalar_cube_roots_are_exact(dtype):
    whole = np.arange(1.0, 250)
    np.testing.assert_array_equal(kernel_for("cbrt", dtype, lanes=1)(whole**3), whole)


@pytest.mark.skipif(not HOST.has_fma, reason="sin and cos go to libm")
def test_sine_and_cosine_share_their_work():
    def vector_calls(kernel):
        return str(kernel.module).count("call <")

    both = Kernel(lambda x: apply("sin", HOST, x) + apply("cos", HOST, x), 1, np.float64)
    assert vector_calls(both) < 1.5 * vector_calls(kernel_for("sin", np.float64))


def worst_error(name, dtype, count):
    args = samples(name, dtype, count)
    targets = [target for target in TARGETS if target.has_fma]
    return max(ulp_errors(name, kernel_for(name, dtype, target)(*args), *args).max() for target in targets)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_remainders_with_quotients_of_every_size(dtype):
    rng, bits = np.random.default_rng(0), np.finfo(dtype).maxexp - 2
    x, y = np.ldexp(rng.uniform(-1, 1, (2, 5000)), rng.integers(-bits, bits, (2, 5000))).astype(dtype)
    assert_same(lambda x, y: (x % y, np.fmod(x, y), x[0] % y[1]), x, y)


if __name__ == "__main__":
    for name in FUNCTIONS:
        errors = [f"{worst_error(name, dtype, int(sys.argv[1])):.2f}" for dtype in SCALARS]
        print(f"| {name} | {' | '.join(errors)} |")
