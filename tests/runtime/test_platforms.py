"""What the runtime assumes of CPython and NumPy holds here, and where it does not, NumPy runs."""

import re
from pathlib import Path

import numpy as np
import pytest
from interpreters import run, written

from jitmlir.runtime import capi


@pytest.mark.parametrize(
    ("header", "slots"), [("__multiarray_api.h", capi._ARRAY_API), ("__ufunc_api.h", capi._UFUNC_API)]
)
def test_api_slots_are_those_in_numpys_headers(header, slots):
    text = (Path(np.get_include()) / "numpy" / header).read_text()
    assert {name: int(re.search(rf"#define {name}\b[^#]*?_API\[(\d+)\]", text)[1]) for name in slots} == slots


BROKEN_ASSUMPTIONS = {
    "import sys, numpy; sys.abiflags = 't'": "with the GIL",
    "from jitmlir.runtime import capi; capi.ARRAY_FLAGS += 8": "not laid out",
    "np.__version__ = '3.0.0'": "needs NumPy 2",
    "sys.modules['llvmlite'] = None": "cannot be loaded",
    "import logging, threading; del os.register_at_fork": "cannot be loaded",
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
