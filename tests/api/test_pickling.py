"""A decorated function travels to other processes as the plain one would."""

import functools
import pickle
import sys

import cloudpickle
import joblib
import numpy as np
import pytest
from interpreters import run, written

import jitmlir

X = np.arange(6.0)


@jitmlir.compile(strict=True)
def double(x):
    return x * 2


def triple(x):
    return x * 3


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
def test_by_name(pickler, protocol):
    double(X)
    before = double.cache_info()
    assert pickle.loads(pickler.dumps(double, protocol)) is double
    assert double.cache_info() == before


def test_pickles_from_the_first_release(monkeypatch):
    stored = (
        b"\x80\x04\x8c\x10jitmlir.pickling\x8c\x07restore\x93\x8c\x10jitmlir.function\x8c\x08Compiled\x93"
        b"\x8c\x06stored\x8c\x16double._envelope.label\x93\x86R"
        b"\x8c\x06stored\x8c\x19double._envelope.contents\x93b."
    )
    monkeypatch.setitem(sys.modules, "stored", sys.modules[__name__])
    assert pickle.loads(stored) is double
    by_value = pickle.loads(
        b"cjitmlir.pickling\nrestore\n(cjitmlir.function\nCompiled\ntR((dV__module__\nVstored\nsV__name__\n"
        b"Vtriple\np0\nsV__qualname__\ng0\nsV__doc__\nNsV__annotations__\n(dsV__wrapped__\ncstored\ntriple\n"
        b"s(I01\nI00\nNI01\nc__builtin__\nfrozenset\np1\n((ltRg1\n((ltRttb."
    )
    assert np.array_equal(by_value(X), X * 3)
    assert (by_value.__name__, by_value._options.strict) == ("triple", True)
    assert pickle.loads(b"cjitmlir.errors\nFallbackError\n(Vwhy\nVfile\nI3\ntR.").lineno == 3


@pytest.mark.parametrize("plain", [triple, functools.partial(triple)])
def test_function_that_was_decorated_under_another_name(plain):
    copy = pickle.loads(pickle.dumps(jitmlir.compile(plain, strict=True)))
    assert np.array_equal(copy(X), X * 3)


def test_closure_keeps_its_options_and_attributes_but_not_the_default_threads(monkeypatch):
    scale = 4.0
    f = jitmlir.compile(lambda x: x * scale, strict=True, disable=["fuse"])
    f.unit = "m"
    f(X)
    monkeypatch.setenv("JITMLIR_NUM_THREADS", "13")
    copy = pickle.loads(cloudpickle.dumps(f))
    assert np.array_equal(copy(X), X * 4)
    assert (copy._options, copy.unit, copy.__name__) == (f._options._replace(threads=13), "m", "<lambda>")
    assert pickle.loads(cloudpickle.dumps(jitmlir.compile(triple, threads=5)))._options.threads == 5


def test_copy_has_the_defaults_and_labels_that_were_set():
    @jitmlir.compile(strict=True)
    def scale(x: np.ndarray, k=2):
        return x * k

    scale.__defaults__, scale.__doc__ = (5,), "Scales."
    copy = pickle.loads(cloudpickle.dumps(scale))
    assert np.array_equal(copy(X), X * 5) and copy.cache_info().compiles == 1
    assert (copy.__doc__, copy.__module__, copy.__annotations__) == ("Scales.", __name__, {"x": np.ndarray})


def test_function_that_refers_to_itself():
    @jitmlir.compile
    def power(x, n):
        return x * power(x, n - 1) if n else x

    for start in (power, power.__wrapped__):
        assert np.array_equal(pickle.loads(cloudpickle.dumps(start))(X, 2), X**3)


def test_module_registered_to_go_by_value():
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    try:
        copy = pickle.loads(cloudpickle.dumps(double))
    finally:
        cloudpickle.unregister_pickle_by_value(sys.modules[__name__])
    assert copy is not double and np.array_equal(copy(X), X * 2)
    assert copy._options.choices() == double._options.choices()


def test_joblib_hashes_it_alike_before_and_after_a_call():
    f = jitmlir.compile(triple)
    before = joblib.hash(f)
    f(X)
    assert joblib.hash(f) == before


def test_function_of_a_script_in_multiprocessing_and_joblib(tmp_path):
    script = """
    import multiprocessing

    @jitmlir.compile(strict=True, threads=2)
    def total(x, again=True):
        return total(x * 2, False) if again else x.sum()

    if __name__ == "__main__":
        import joblib

        inputs = [np.full(500_000, n) for n in (1, 2)]
        print(*map(total, inputs))
        for method in ("spawn", "spawn" if os.name == "nt" else "fork"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(*pool.map(total, inputs))
        print(*joblib.Parallel(2, max_nbytes=None)(map(joblib.delayed(total), inputs)))
    """
    lines = run(written(tmp_path, script)).splitlines()
    assert lines == ["1000000 2000000"] * 4
