"""The decorated function is still a Python function, and takes any Python value."""

import collections
import dataclasses
import functools
import inspect
import pathlib
import runpy
import tempfile

import numpy as np
from oracle import outcome

from semantics.scenario import scenario


@scenario(tier="core")
def test_methods_bind_to_their_instance_and_class(jit):
    class Spring:
        damping = 0.5

        def __init__(self, stiffness):
            self.stiffness = stiffness

        @jit
        def force(self, x):
            return -self.stiffness * x

        @classmethod
        @jit
        def damp(cls, v):
            return v * cls.damping

        @staticmethod
        @jit
        def square(x):
            return x * x

    class Soft(Spring):
        damping = 0.125

    x = np.arange(3.0)
    return (
        Spring(2.0).force(x),
        Spring(5.0).force(x),
        Spring.force(Soft(7.0), x),
        Spring.damp(x),
        Soft.damp(x),
        Soft(1.0).square(x),
    )


@scenario(tier="core")
def test_lambdas_on_one_line_are_told_apart(jit):
    plus, minus, times = jit(lambda a: a + 2), jit(lambda a: a - 2), jit(lambda a: a * 2)
    return [f(np.arange(3) + k) for k in (0, 5) for f in (plus, minus, times)]


@scenario(tier="core")
def test_positional_keyword_and_default_arguments_bind_alike(jit):
    @jit
    def line(x, /, slope=2.0, offset=1.0, *, power=1):
        return x**power * slope - offset

    x = np.arange(4.0)
    return (
        line(x),
        line(x, 3.0, 4.0),
        line(x, offset=3.0, slope=4.0),
        line(x, slope=3.0, offset=4.0),
        line(x, offset=3.0),
        line(x, power=2),
    )


@scenario(tier="core")
def test_star_arguments_are_collected_and_forwarded(jit):
    def combine(a, b=1.0, scale=1.0):
        return (a - b) * scale

    @jit
    def forward(*args, **kwargs):
        return combine(*args, **kwargs), len(args)

    a, b = np.arange(3.0), np.full(3, 5.0)
    return (
        forward(a),
        forward(a, b),
        forward(a, scale=b),
        forward(a, b=b),
        forward(b=a, a=b),
        forward(a=a, b=b),
    )


@scenario("mixed")
def test_calls_that_do_not_fit_the_signature_raise_type_error(jit):
    @jit
    def line(x, /, slope, *, power=1):
        return x**power * slope

    x = np.arange(3.0)
    return (
        line(x, 2.0),
        outcome(line, x),
        outcome(line, x, 2.0, 2),
        outcome(line, x=x, slope=2.0),
        outcome(line, x, 2.0, slope=2.0),
        outcome(line, x, 2.0, unknown=1),
    )


@scenario("python")
def test_name_docstring_and_signature_survive_decoration(jit):
    @jit
    def smooth(a, width: int = 3):
        """Average neighbours."""
        return a

    return (
        smooth.__name__,
        smooth.__qualname__,
        smooth.__doc__,
        smooth.__module__,
        str(inspect.signature(smooth)),
    )


@scenario(tier="sourceless")
def test_function_without_source_text_compiles(jit):
    results = []
    for body in ("np.abs(a) + 1", "np.abs(a) * 3"):
        scope = {"np": np}
        exec(f"def kernel(a):\n    return {body}", scope)
        kernel = jit(scope["kernel"])
        results += [kernel(np.arange(-2.0, 2.0)), kernel(np.arange(4.0))]
    return results


@scenario(tier="sourceless")
def test_loops_and_branches_without_source_text_compile(jit):
    lines = [
        "def relax(u, steps, floor=None):",
        "    for _ in range(steps):",
        "        u[1:-1] = 0.5 * (u[:-2] + u[2:])",
        "        if u[1] > 40:",
        "            u[0] -= 1",
        "    return u if floor is None else np.maximum(u, floor)",
    ]
    scope = {"np": np}
    exec("\n".join(lines), scope)
    relax = jit(scope["relax"])
    return [relax(np.linspace(top, 0, 9) ** 2, 5, floor) for top in (3, 8) for floor in (None, 2.0)]


@scenario("mixed")
def test_source_edited_after_import_is_not_what_runs(jit):
    with tempfile.TemporaryDirectory() as folder:
        file = pathlib.Path(folder, "edited.py")
        file.write_text("def scale(a):\n    return a * 2\n")
        scale = runpy.run_path(str(file))["scale"]
        file.write_text("def scale(a):\n    return a * 3\n")
        return jit(scale)(np.arange(4.0))


@scenario(tier="core")
def test_decorated_functions_call_each_other(jit):
    @jit
    def bump(a):
        a += 1
        return a[1:]

    @jit
    def outer(a):
        return bump(a) * 2 + bump(a[::-1])

    a = np.arange(5.0)
    return outer(a), bump(a).copy(), outer(a), a


@scenario(tier="core")
def test_dataclass_namedtuple_and_dict_arguments_are_unpacked(jit):
    Pair = collections.namedtuple("Pair", "low high")

    @dataclasses.dataclass
    class Body:
        position: np.ndarray
        mass: float

    @jit
    def evaluate(body, bounds, extra):
        low, high = bounds
        body.position[:] += extra["push"]
        return {
            "moment": body.position * body.mass,
            "span": [low, high - bounds.low],
            "note": ("fixed", None),
        }

    bodies = [Body(np.arange(3.0), 2.0), Body(np.ones(3), 5.0)]
    return [
        (evaluate(b, Pair(b.mass, np.full(2, 9.0)), {"push": b.position * 2}), b.position) for b in bodies
    ]


@scenario("python")
def test_generator_functions_stay_lazy(jit):
    @jit
    def halves(a, n):
        for _ in range(n):
            a *= 0.5
            yield a.sum()

    a = np.arange(4.0)
    stream = halves(a, 3)
    untouched, first = a.copy(), next(stream)
    a += 10
    return untouched, first, list(stream), a


@scenario("mixed")
def test_recursion_through_the_decorator_terminates(jit):
    @jit
    def tree_sum(a):
        if len(a) == 1:
            return a[0]
        return tree_sum(a[: len(a) // 2]) + tree_sum(a[len(a) // 2 :])

    @jit
    def steps(n):
        return 0 if n == 1 else 1 + steps(n // 2 if n % 2 == 0 else 3 * n + 1)

    return [tree_sum(np.linspace(0, 1, n)) for n in (1, 13, 13)], [steps(n) for n in (1, 6, 27)]


@scenario("python")
def test_comprehensions_partials_and_try_blocks_work(jit):
    @jit
    def gather(arrays, index):
        scaled = [functools.partial(np.multiply, k + 1)(a) for k, a in enumerate(arrays)]
        try:
            picked = scaled[0][index]
        except IndexError:
            picked = "missing"
        finally:
            arrays[0] += 1
        return sum(scaled), picked

    arrays = [np.arange(3.0), np.ones(3)]
    return gather(arrays, 1), gather(arrays, 7), gather([*arrays, np.arange(3)], -1), arrays


@scenario("mixed")
def test_type_checks_see_the_real_types(jit):
    @jit
    def kinds(x):
        y = x * 2
        return (
            type(x).__name__,
            type(y) is np.ndarray,
            isinstance(y, np.ndarray),
            isinstance(y, float),
            np.isscalar(y),
            hasattr(y, "shape"),
        )

    return [kinds(x) for x in (np.ones(2), 1.5, np.float32(1), np.array(1.0), 3, np.ones(2))]


@scenario("mixed")
def test_masked_arrays_and_matrices_keep_their_own_semantics(jit):
    @jit
    def square(a):
        return a * a, a.sum(axis=0), a.mean()

    plain = np.array([[1.0, 2.0], [3.0, 50.0]])
    return [square(a) for a in (plain, np.ma.masked_greater(plain, 10), np.matrix(plain), plain)]


@scenario("mixed")
def test_array_ufunc_overrides_are_honoured(jit):
    class Symbol:
        def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
            return f"{ufunc.__name__}.{method}"

    @jit
    def combine(a, b):
        return a * b, np.maximum(b, a)

    return combine(np.ones(2), np.ones(2)), combine(np.ones(2), Symbol())


@scenario("mixed")
def test_lists_tuples_and_strings_keep_python_operators(jit):
    @jit
    def twice(a, b):
        return a + b, a * 2

    pairs = [
        (np.arange(2), np.arange(2)),
        ([0, 1], [0, 1]),
        (np.arange(2), [0.5, 1]),
        ((1,), (2,)),
        ("ab", "c"),
    ]
    return [twice(a, b) for a, b in pairs]


@scenario("mixed")
def test_object_datetime_string_and_longdouble_dtypes_work(jit):
    @jit
    def shift(a, b):
        return a + b, a == a

    days = np.array(["2024-02-28", "NaT"], "M8[D]")
    return (
        shift(np.array([1, 2]), np.array([1, 2])),
        shift(np.array([2**70, 3], object), np.array([1, 2])),
        shift(days, np.array([1, 2])),
        shift(days, np.array([36, 1], "m8[h]")),
        shift(np.array(["a", "bc"]), np.array(["x", "y"])),
        shift(np.ones(2, np.longdouble), np.array([2.0**-60, 1])),
    )
