"""What the runtime assumes of CPython and NumPy holds here, and where it does not, NumPy runs."""

import re
from pathlib import Path

import numpy as np
import pytest
from interpreters import run, written

import jitmlir
from jitmlir import targets
from jitmlir.ir.llvm import Module
from jitmlir.runtime import capi, host, library, linker
from jitmlir.targets.target import Cpu


@pytest.mark.parametrize(
    ("header", "slots"), [("__multiarray_api.h", capi._ARRAY_API), ("__ufunc_api.h", capi._UFUNC_API)]
)
def test_api_slots_are_those_in_numpys_headers(header, slots):
    text = (Path(np.get_include()) / "numpy" / header).read_text()
    assert {name: int(re.search(rf"#define {name}\b[^#]*?_API\[(\d+)\]", text)[1]) for name in slots} == slots


BROKEN_ASSUMPTIONS = {
    "sys.byteorder = 'big'": "little-endian",
    "from jitmlir.runtime import capi; capi.ARRAY_FLAGS += 8": "not laid out",
    "np.__version__ = '3.0.0'": "needs NumPy 2",
    "sys.modules['llvmlite'] = None": "cannot be loaded",
    "from jitmlir.runtime import self_test as s; s._TESTED.clear(); sys.executable += '-gone'": "self-test",
}


@pytest.mark.parametrize("change", BROKEN_ASSUMPTIONS)
def test_broken_assumption_does_not_raise_when_warnings_are_errors(tmp_path, change):
    script = f"""
    {change}
    print(jitmlir.compile(lambda x: x + x)(np.ones(3)).sum())
    """
    assert run(written(tmp_path, script), PYTHONWARNINGS="error") == "6.0"


@pytest.mark.parametrize(("change", "reason"), BROKEN_ASSUMPTIONS.items())
def test_broken_assumption_gives_one_warning_and_numpys_answers(tmp_path, change, reason):
    script = f"""
    import warnings
    {change}
    with warnings.catch_warnings(record=True, action="always") as given:
        for f in (jitmlir.compile(lambda x: x + x), jitmlir.compile(lambda x: x * 2)):
            assert f(np.ones(3)).sum() == f(np.ones(3)).sum() == 6
            assert f.cache_info() == (0, 0, 0)
    (warning,) = given
    assert warning.filename == __file__
    print(warning.message)
    try:
        jitmlir.compile(lambda x: -x, strict=True)(np.ones(3))
    except jitmlir.FallbackError as error:
        print(error.reason)
    """
    warning, error = run(written(tmp_path, script)).splitlines()
    assert warning.startswith("jitmlir leaves every function to NumPy")
    assert reason in warning and reason in error


def test_an_untested_platform_is_tried_once(tmp_path):
    script = """
    import subprocess
    from jitmlir.runtime import self_test
    self_test._TESTED.clear()
    trials, start = [], subprocess.run
    subprocess.run = lambda *args, **kwargs: trials.append(args) or start(*args, **kwargs)
    print(jitmlir.compile(lambda x: x + x, strict=True)(np.ones(3)).sum(), len(trials))
    """
    assert [run(written(tmp_path, script)) for _ in range(2)] == ["6.0 1", "6.0 0"]


@pytest.mark.parametrize("triple", ["arm64-apple-darwin23", "x86_64-apple-darwin23"])
def test_the_runtime_and_a_kernel_compile_for_macos(triple, monkeypatch):
    target = targets.for_cpu(Cpu(triple, "apple-m1" if "arm" in triple else "haswell", ""))
    monkeypatch.setattr(host, "host_target", lambda: target)
    texts = [jitmlir.compile(lambda x: np.sin(x).sum()).lower(np.ones(99), target="aarch64").as_text("llvm")]
    for generators in library._PARTS.values():
        module = Module()
        for generate in generators:
            generate(module)
        texts.append(str(module))
    for text in texts:
        assert "..." not in text  # Apple's Arm passes variadic arguments in a way of its own
        code = linker.object_code(linker.optimise(text, target, thoroughly=False), target, quickly=True)
        assert code.startswith(b"\xcf\xfa\xed\xfe")  # Mach-O
