"""The public surface: the decorator, its options, the environment, and what a function can report."""

import contextlib
import copy
import functools
import gc
import inspect
import logging
import pickle
import platform
import weakref

import numpy as np
import pytest
from oracle import assert_same

import jitmlir
from jitmlir.driver import backend

strict = jitmlir.compile(strict=True)
X = np.arange(1.0, 101.0)


def axpy(x: np.ndarray, y: np.ndarray, *, a: float = 2.0) -> np.ndarray:
    """Scale and add."""
    return a * x + y


def increment(x):
    x += 1


def chatty(x):
    x += 1
    print("halfway")
    return x * 2


def siblings(x):
    plus = x + 2
    return plus, x * 3


@strict
def triple(x):
    return x * 3


class Model:
    offset = 10.0

    def __init__(self, weight):
        self.weight = weight

    @strict
    def scale(self, x):
        return x * self.weight

    @strict
    @staticmethod
    def static_inside(x):
        return x + 1

    @staticmethod
    @strict
    def static_outside(x):
        return x + 1

    @strict
    @classmethod
    def class_inside(cls, x):
        return x + cls.offset

    @classmethod
    @strict
    def class_outside(cls, x):
        return x + cls.offset


def line_of(text, function):
    lines, first = inspect.getsourcelines(function)
    return first + next(n for n, line in enumerate(lines) if text in line)


class TestDecorator:
    @pytest.mark.parametrize(
        "decorate",
        [
            jitmlir.compile,
            jitmlir.compile(),
            jitmlir.compile(strict=True, fastmath=False, threads=None, cache=True, eager=(), disable=()),
            functools.partial(jitmlir.compile, strict=True, threads=np.int64(3), cache=False),
            lambda function: strict(strict(function)),
        ],
        ids=["bare", "no options", "defaults", "function and options", "twice"],
    )
    def test_every_form_compiles(self, decorate):
        f = decorate(axpy)
        np.testing.assert_array_equal(f(X, y=X, a=3.0), 4 * X)
        assert f.cache_info().compiles + f.cache_info().disk_hits == 1

    @pytest.mark.parametrize(
        ("option", "value", "error"),
        [
            ("strict", 1, TypeError),
            ("fastmath", "yes", TypeError),
            ("cache", None, TypeError),
            ("threads", 2.0, TypeError),
            ("threads", True, TypeError),
            ("threads", 0, ValueError),
            ("eager", np.exp, TypeError),
            ("eager", ["exp"], TypeError),
            ("disable", "fuse", TypeError),
            ("disable", ["no_such_pass"], ValueError),
            ("disable", ["vectorise"], ValueError),
            ("nopython", True, TypeError),
        ],
    )
    def test_wrong_option_names_itself_at_decoration(self, option, value, error):
        with pytest.raises(error, match=option):
            jitmlir.compile(**{option: value})

    @pytest.mark.parametrize("thing", [None, 3, "float64(float64)", Model])
    def test_only_functions_are_taken(self, thing):
        with pytest.raises(TypeError, match="takes a function"):
            jitmlir.compile(thing)

    def test_metadata_is_the_plain_functions(self):
        f = strict(axpy)
        assert f.__wrapped__ is axpy
        for name in ("__name__", "__qualname__", "__module__", "__doc__", "__annotations__"):
            assert getattr(f, name) == getattr(axpy, name)
        assert inspect.signature(f) == inspect.signature(axpy)
        assert "axpy" in repr(f)

    def test_wrong_arguments_are_pythons_own_error(self):
        with pytest.raises(TypeError, match="missing 1 required positional argument: 'y'"):
            strict(axpy)(X)

    def test_method_binds_each_instance(self):
        np.testing.assert_array_equal(Model(2.0).scale(X), X * 2)
        np.testing.assert_array_equal(Model.scale(Model(5.0), X), X * 5)

    @pytest.mark.parametrize(
        ("name", "added"),
        [("static_inside", 1), ("static_outside", 1), ("class_inside", 10), ("class_outside", 10)],
    )
    def test_static_and_class_methods_in_either_order(self, name, added):
        for owner in (Model, Model(0.0)):
            np.testing.assert_array_equal(getattr(owner, name)(X), X + added)

    def test_pickles_and_copies_by_name(self):
        triple(X)
        assert pickle.loads(pickle.dumps(triple)) is copy.deepcopy(triple) is triple
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(Model(4.0).scale))(X), X * 4)


class TestOptions:
    def test_strict_names_the_line_before_any_write(self, capsys):
        f, x = strict(chatty), np.zeros(4)
        for _ in range(2):
            with pytest.raises(jitmlir.FallbackError, match="print") as caught:
                f(x)
        assert (caught.value.filename, caught.value.lineno) == (__file__, line_of("print", chatty))
        assert f"line {caught.value.lineno}" in str(caught.value)
        assert not x.any()
        assert capsys.readouterr().out == ""

    def test_fallback_error_pickles(self):
        error = pickle.loads(pickle.dumps(jitmlir.FallbackError("why", "user.py", 3)))
        assert (error.reason, error.filename, error.lineno) == ("why", "user.py", 3)

    def test_without_strict_the_effects_happen_once_and_nothing_else_is_printed(self, capsys):
        x = np.zeros(4)
        assert jitmlir.compile(chatty)(x).tolist() == [2.0] * 4
        assert x.tolist() == [1.0] * 4
        assert capsys.readouterr() == ("halfway\n", "")

    def test_fastmath_stays_close(self):
        assert_same(lambda x: (x / 3.0 + x * x).sum(), X, rtol=1e-13, fastmath=True)

    def test_fastmath_keeps_infinities_and_nans_but_does_not_warn(self, recwarn):
        divide = jitmlir.compile(lambda x, y: x / y, strict=True, fastmath=True)
        np.testing.assert_array_equal(divide(np.array([1.0, 0.0]), np.zeros(2)), [np.inf, np.nan])
        assert not recwarn

    def test_eager_gives_numpys_own_bits(self):
        x = np.linspace(-20, 20, 5001, dtype=np.float32)
        assert_same(lambda x: np.exp(x * 2) + x, x, strict=False, eager=[np.exp])

    def test_disable_switches_a_pass_off(self):
        assert len(strict(siblings).explain(X).kernels) == 1
        assert len(jitmlir.compile(siblings, strict=True, disable=["fuse"]).explain(X).kernels) == 2


class TestEnvironment:
    @pytest.mark.parametrize(("value", "compiles"), [("1", 0), ("0", 1), ("", 1)])
    def test_disable(self, monkeypatch, value, compiles):
        monkeypatch.setenv("JITMLIR_DISABLE", value)
        f = jitmlir.compile(axpy, strict=True, cache=False)
        np.testing.assert_array_equal(f(X, X), X * 3)
        assert f.cache_info().compiles == compiles

    def test_num_threads_is_only_a_default(self, monkeypatch):
        def is_threaded(**options):
            lowered = jitmlir.compile(increment, **options).lower(np.ones(1_000_000))
            return "threaded = true" in lowered.as_text("linalg", dialect="jitmlir")

        monkeypatch.setenv("JITMLIR_NUM_THREADS", "1")
        assert (is_threaded(), is_threaded(threads=3)) == (False, True)
        monkeypatch.setenv("JITMLIR_NUM_THREADS", "3")
        assert (is_threaded(), is_threaded(threads=1)) == (True, False)

    def test_threads_default_to_the_cpus_that_the_process_may_use(self, monkeypatch):
        monkeypatch.delenv("JITMLIR_NUM_THREADS", raising=False)
        monkeypatch.setattr("jitmlir.runtime.system.in_affinity", lambda: 3)
        assert jitmlir.compile(axpy)._options.threads == 3

    def test_disable_passes_adds_to_the_option(self, monkeypatch):
        monkeypatch.setenv("JITMLIR_DISABLE_PASSES", "fuse, tile")
        f = jitmlir.compile(siblings, strict=True, disable=["interchange"])
        assert f._options.disable == {"fuse", "tile", "interchange"}
        assert len(f.explain(X).kernels) == 2

    @pytest.mark.parametrize(
        ("name", "value"),
        [("JITMLIR_NUM_THREADS", "0"), ("JITMLIR_NUM_THREADS", "many"), ("JITMLIR_DISABLE_PASSES", "fuze")],
    )
    def test_wrong_value_names_the_variable(self, monkeypatch, name, value):
        monkeypatch.setenv(name, value)
        with pytest.raises(ValueError, match=name):
            jitmlir.compile(axpy)

    @pytest.mark.skipif(platform.machine() != "x86_64", reason="the lesser CPUs are x86-64 ones")
    def test_cpu_limits_the_instructions(self, monkeypatch):
        monkeypatch.setenv("JITMLIR_CPU", "x86-64")
        assembly = strict(axpy).lower(X, X, a=3.0).as_text("asm")
        assert "mulpd" in assembly
        assert "ymm" not in assembly and "vmulpd" not in assembly

    def test_unknown_cpu_names_the_variable(self, monkeypatch):
        monkeypatch.setenv("JITMLIR_CPU", "abacus")
        with pytest.raises(ValueError, match="JITMLIR_CPU"):
            strict(axpy).lower(X, X)


class TestCache:
    def test_counts_and_clearing(self):
        f = jitmlir.compile(axpy, strict=True, cache=False)
        assert f.cache_info() == (0, 0, 0)
        for x in (X, X + 1, X.astype(np.float32), X):
            f(x, x)
        assert f.cache_info()._asdict() == {"hits": 2, "compiles": 2, "disk_hits": 0}
        f.cache_clear()
        assert f.cache_info() == (0, 0, 0)
        f(X, X)
        assert f.cache_info() == (0, 1, 0)

    def test_new_loop_count_does_not_recompile(self):
        def decay(x, steps):
            for _ in range(steps):
                x = x * 0.5 + 1
            return x

        f = jitmlir.compile(decay, strict=True, cache=False)
        for steps in (3, 0, 1, 1000):
            np.testing.assert_array_equal(f(X, steps), decay(X, steps))
        assert f.cache_info().compiles == 1


class TestLower:
    @pytest.mark.parametrize(
        ("stage", "present", "absent"),
        [
            ("tensor", "tensor<100xf64>", "vector<"),
            ("linalg", "linalg.generic", "tensor<"),
            ("loops", "arith.addf", "linalg.generic"),
            ("llvm", "fadd", "arith.addf"),
            ("asm", ".globl", "define "),
        ],
    )
    def test_each_stage_prints_and_nothing_runs(self, stage, present, absent):
        f, x = strict(increment), np.zeros(100)
        text = f.lower(x).as_text(stage)
        assert present in text and absent not in text
        assert not x.any()
        assert f.cache_info() == (0, 0, 0)

    def test_stages_can_be_asked_for_again_in_any_order(self):
        lowered = strict(axpy).lower(X, y=X)
        stages = ["asm", "tensor", "llvm", "loops", "linalg"]
        assert list(map(lowered.as_text, stages)) == list(map(lowered.as_text, stages))

    def test_ops_carry_their_source_line(self):
        assert f"// line {line_of('+=', increment)}" in strict(increment).lower(X).as_text(
            "tensor", dialect="jitmlir"
        )

    def test_unknown_stage_lists_the_known_ones(self):
        with pytest.raises(ValueError, match="tensor, linalg, loops, llvm, asm"):
            strict(increment).lower(X).as_text("ptx")

    def test_what_cannot_be_compiled_is_a_fallback_error(self):
        with pytest.raises(jitmlir.FallbackError, match="print"):
            strict(chatty).lower(X)


class TestExplain:
    def test_describes_a_fused_kernel(self):
        report = strict(siblings).explain(X)
        (kernel,) = report.kernels
        assert (kernel.ops, kernel.outputs) == (("add", "multiply"), 2)
        assert kernel.lines == (line_of("x + 2", siblings), line_of("x * 3", siblings))
        assert (kernel.flops, kernel.bytes_moved, kernel.scratch_bytes) == (2 * X.size, 3 * X.nbytes, 0)
        assert not report.fallbacks
        assert "siblings" in str(report) and "add, multiply" in str(report)

    @pytest.mark.parametrize("rows", [60, 67])
    def test_counts_a_matrix_product(self, rows):
        kernels = strict(lambda a, b: a @ b).explain(np.ones((rows, 70)), np.ones((70, 80))).kernels
        assert sum(kernel.flops for kernel in kernels) == 2 * rows * 70 * 80

    def test_calls_the_function_once(self):
        x = np.zeros(4)
        strict(increment).explain(x)
        assert x.tolist() == [1.0] * 4

    def test_gives_the_reason_and_line_of_a_fallback(self, capsys):
        report = jitmlir.compile(chatty).explain(np.zeros(4))
        (fallback,) = report.fallbacks
        assert "print" in fallback.reason and fallback.reason in str(report)
        assert (fallback.filename, fallback.lineno) == (__file__, line_of("print", chatty))
        assert capsys.readouterr().out == "halfway\n"


class TestInternalError:
    @pytest.fixture(autouse=True)
    def broken_compiler(self, monkeypatch):
        def fail(*args):
            raise KeyError("a bug")

        monkeypatch.setattr(backend.Backend, "run_passes", fail)

    def test_plain_function_runs_and_the_error_is_logged_once(self, compiler_errors):
        f, x = jitmlir.compile(increment, cache=False), np.zeros(4)
        f(x)
        (record,) = compiler_errors
        assert (record.levelno, record.exc_info[0]) == (logging.ERROR, KeyError)
        compiler_errors.clear()
        f(x)
        assert x.tolist() == [2.0] * 4
        assert not compiler_errors

    def test_strict_raises_with_the_error_as_cause(self, compiler_errors):
        x = np.zeros(4)
        with pytest.raises(jitmlir.FallbackError, match="a bug") as caught:
            jitmlir.compile(increment, strict=True, cache=False)(x)
        assert isinstance(caught.value.__cause__, KeyError)
        assert not x.any()
        compiler_errors.clear()


def test_strict_refusal_lets_go_of_the_arguments():
    f, a = jitmlir.compile(lambda a: a.tobytes(), strict=True), np.ones(3)
    reference = weakref.ref(a)
    gc.disable()
    try:
        with contextlib.suppress(jitmlir.FallbackError):
            f(a)
        del a
        assert reference() is None
    finally:
        gc.enable()
