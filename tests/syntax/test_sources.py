"""Functions compile wherever they were defined, with or without source text."""

import ast
import functools
import linecache
import os
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest
from oracle import assert_same

import jitmlir
from jitmlir.support.reasons import Unsupported
from jitmlir.syntax import source

ROOT = Path(__file__).parents[2]

DEFINITION = """\
import numpy as np, jitmlir
@jitmlir.compile(strict=True)
def total(a):
    s = 0.0
    for x in a:
        if x > 1:
            s += x
    return s

"""
USE = "print('total', total(np.arange(4.0)), total.cache_info().compiles + total.cache_info().disk_hits)\n"


def python(*arguments, typed=""):
    done = subprocess.run(
        [sys.executable, *arguments], input=typed, cwd=ROOT, capture_output=True, text=True, timeout=120
    )
    return done.stdout + done.stderr


def executed(text, filename="<string>"):
    scope = {"np": np}
    exec(compile(text, filename, "exec", dont_inherit=True), scope)
    return scope["f"]


def test_command_line():
    assert "total 5.0 1" in python("-c", DEFINITION + USE)


@pytest.mark.parametrize("flag", ["-", "-i"], ids=["standard input", "prompt"])
def test_typed_in(flag):
    assert "total 5.0 1" in python(flag, typed=DEFINITION + USE)


def test_ipython(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", os.fspath(tmp_path))
    cells = [DEFINITION + USE, "%%time\n" + DEFINITION, USE]
    script = f"import IPython\nfor cell in {cells!r}: IPython.InteractiveShell.instance().run_cell(cell)"
    assert python("-c", script).count("total 5.0 1") == 2


def test_notebook_cell_is_read_as_text(monkeypatch):
    text, filename = "import numpy as np\ndef f(a):\n    return np.sqrt(a) + 2 * 3\n", "<ipython-input-1>"
    monkeypatch.setitem(linecache.cache, filename, (len(text), None, text.splitlines(True), filename))
    scope = {}
    for statement in ast.parse(text).body:
        exec(compile(ast.Module([statement], []), filename, "exec"), scope)
    assert "2 * 3" in ast.unparse(source.find(scope["f"].__code__, scope))
    assert_same(scope["f"], np.arange(4.0))


def test_exec_with_defaults_helpers_and_closures():
    f = executed(
        "def scaled(k):\n"
        "    return lambda x: x * k\n"
        "def f(a, n=3, *, twice=scaled(2.0)):\n"
        "    low, high = [a[i] for i in (0, -1)]\n"
        "    while n > 0 and low < high:\n"
        "        a[1:] += twice(a[:-1])\n"
        "        low, n = low + 1, n - 1\n"
        "    return a.sum(axis=0) if n else low\n"
    )
    assert_same(f, np.arange(6.0))
    assert_same(f, np.arange(2.0))


def test_traceback_without_text_has_the_right_line():
    f = jitmlir.compile(executed("def f(a, i):\n    a[0] = 1\n\n    return a[i]\n", "<typed>"), strict=True)
    assert f(np.zeros(3), 0) == 1
    with pytest.raises(IndexError) as caught:
        f(np.zeros(3), 7)
    assert [frame.lineno for frame in traceback.extract_tb(caught.tb) if frame.filename == "<typed>"] == [4]


@pytest.mark.parametrize("edited", ["def f(a):\n    return a * 3\n", "def f(a:\n", ""])
def test_edited_file_runs_the_code_that_was_imported(tmp_path, edited):
    file = tmp_path / "edited.py"
    file.write_text(edited)
    assert_same(executed("def f(a):\n    return a * 2\n", os.fspath(file)), np.arange(4.0))


def test_reason_is_given_when_nothing_can_be_recovered():
    f = executed("def f(a):\n    class Local: pass\n    return a + 1\n")
    with pytest.raises(Unsupported, match=r"the source of f .* cannot be recovered"):
        source.find(f.__code__, f.__globals__)
    assert_same(f, np.arange(4.0), strict=False)


def test_wrapper_is_compiled_with_what_it_wraps():
    def doubled(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return 2 * function(*args, **kwargs)

        return wrapper

    @doubled
    @doubled
    def shifted(a):
        return a + 1

    assert_same(shifted, np.arange(4.0))
    assert_same(doubled(executed("def f(a): return a - 1")), np.arange(4.0))


def checked(a):
    a[1] = 5
    assert a[0] > 0, "not positive"
    return a * 2


def test_assertions_that_pytest_rewrote():
    assert isinstance(source.find(checked.__code__, globals()).body[1], ast.Assert)
    assert_same(checked, np.ones(3))
    assert assert_same(checked, np.zeros(3)) == "raised AssertionError"


def test_text_is_not_trusted_for_other_rewritten_code():
    constants = tuple(6 if constant == 5 else constant for constant in checked.__code__.co_consts)
    other = type(checked)(checked.__code__.replace(co_consts=constants), globals())
    assert_same(other, np.ones(3), strict=False)


def test_functions_with_text_import_neither_the_decompiler_nor_pytest(tmp_path):
    script = tmp_path / "script.py"
    loaded = "import sys; print([m for m in sys.modules if 'decompile' in m or m == '_pytest'])"
    script.write_text(DEFINITION + USE + loaded)
    assert python(os.fspath(script)).splitlines() == ["total 5.0 1", "[]"]
