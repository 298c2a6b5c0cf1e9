"""`jitmlir run` and `jitmlir.enable` reach loops wherever a program keeps them."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

import jitmlir

START = "import contextlib, sys\nimport numpy as np\na = np.ones(20_000)\n"
STEP = "a = (a * 2 + 1) * 0.25 + a * a * 0.1"
LOOP = f"for step in range(6000):\n    {STEP}\n"

#: Says whether the compiler has been at work in this process, on stderr since the two runs differ in it.
TELL = 'print("compiler loaded:", "jitmlir.runtime.artefact" in sys.modules, file=sys.stderr)'


def indented(text, levels=1):
    return textwrap.indent(text, "    " * levels)


def python(tmp_path, script, *arguments):
    (tmp_path / "script.py").write_text(script)
    command = [sys.executable, *arguments, "script.py"]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)


FAILING = indented(f"{LOOP}    a[step * 4] += step\n")
FORMS = {
    "with": f"with contextlib.nullcontext():\n{indented(LOOP)}",
    "try": f"try:\n{indented(LOOP)}finally:\n    print(a[0], step)",
    "handler": f"try:\n    1 / 0\nexcept ZeroDivisionError:\n{indented(LOOP)}",
    "else": f"{LOOP}else:\n    print('ran out', step)",
    "else, skipped": f"{LOOP}    if step == 5900:\n        break\nelse:\n    print('ran out')",
    "caught": f"try:\n{FAILING}except IndexError:\n    print(a.max())",
    "swallowed": f"with contextlib.suppress(IndexError):\n{FAILING}",
    "enumerate": f"for step, x in enumerate(np.arange(6000.0), 5):\n    {STEP} + (step - x) * 1e-3",
    "zip": f"for step, x in zip(range(6000), np.arange(7000.0)):\n    {STEP} + (step - x)",
    "shared": f"xs = iter(range(7000))\nfor step, x in zip(range(6000), xs):\n    {STEP}\nprint(next(xs))",
    "growing": f"xs = [0] * 5000\nfor step, x in enumerate(xs):\n    {STEP}\n    xs += [0] * (step == 4999)",
    "time": f"step = 0.0\nwhile step < 60:\n    {STEP}\n    step += 0.01",
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("in_a_function", [False, True])
def test_a_loop_is_taken_over_whatever_is_round_it(run, form, in_a_function):
    body = f"{FORMS[form]}\nprint(a[0], a.max(), step)"
    body = f"def main(a):\n{indented(body)}\nmain(a)" if in_a_function else body
    assert "compiled script.py" in run("script.py", script=START + body)


def test_a_loop_that_returns_is_taken_over(run):
    loop = f"{LOOP}    if step == last:\n        return a[0], step\n"
    main = "def main(a, last):\n" + indented(f"try:\n{indented(loop)}finally:\n    print(step)\nreturn 'end'")
    assert "compiled script.py" in run(
        "script.py", script=f"{START}{main}\nprint(main(a, 5000), main(a, -1))"
    )


def test_work_done_while_a_module_is_imported(run):
    report = run("script.py", script="import library; print(library.a[0])", library=START + LOOP)
    assert "compiled library.py" in report


@pytest.mark.parametrize(
    "loading",
    [
        "import runpy; print(runpy.run_path('folder/library.py')['a'][0])",
        """
        from importlib import util
        spec = util.spec_from_file_location("anything", "folder/library.py")
        spec.loader.exec_module(module := util.module_from_spec(spec))
        print(module.a[0])
        """,
    ],
)
def test_a_module_that_is_loaded_from_a_path(run, loading):
    assert "library.py:4" in run("script.py", script=loading, **{"folder/library": START + LOOP})


def test_code_that_is_asked_for_can_still_be_stored(run):
    script = """
        import marshal
        from importlib import util
        print(len(marshal.dumps(util.find_spec("library").loader.get_code("library"))))
    """
    run("script.py", script=script, library=START + LOOP)


@pytest.mark.parametrize(("options", "is_compiled"), [([], False), (["--include", "library"], True)])
def test_an_installed_package_is_reached_only_when_included(run, options, is_compiled):
    script = "import sys; sys.path.append('site-packages'); import library.inner; print(library.inner.a[0])"
    report = run("script.py", options=options, script=script, **{"site-packages/library/inner": START + LOOP})
    assert ("nothing was compiled" not in report) == is_compiled


WORKERS = f"""{START}
import concurrent.futures, multiprocessing
def task(seed):
    a = np.linspace(0.1, 0.9, 20_000) * seed
    for step in range(8000):
        a = 3.9 * a * (1 - a) + 1e-3 * np.exp(-a) * a * (1 - a)
    {TELL}
    return float(a.sum())
if __name__ == "__main__":
    with POOL as pool:
        print(list(pool.map(task, [1, 0.5, 1, 0.5, 1])))
"""


@pytest.mark.parametrize(
    "pool",
    [
        "concurrent.futures.ThreadPoolExecutor(2)",
        "multiprocessing.get_context('fork').Pool(2)",
        "multiprocessing.get_context('spawn').Pool(2)",
    ],
)
def test_a_task_gives_the_same_bits_whichever_worker_gets_it(tmp_path, pool):
    done = python(tmp_path, WORKERS.replace("POOL", pool), "-m", "jitmlir", "run")
    assert done.stderr.count("True") == 5, done.stderr
    sums = json.loads(done.stdout)
    assert sums == sums[:2] * 2 + sums[:1]


def test_a_function_that_is_pickled_by_value_works_with_its_counting_switched_off(run):
    script = """
        import pickle, cloudpickle
        import numpy as np
        def total(items):
            found = 0
            for n, item in enumerate(items):
                found += n * np.abs(item)
            for item in items:
                found += item * 2
            return found
        print(pickle.loads(cloudpickle.dumps(total))([1, 2, 3]))
    """
    run("script.py", script=script)


ENABLE = "import jitmlir\njitmlir.enable()\n"


@pytest.mark.parametrize(
    "script",
    [
        f"{ENABLE}{START}{LOOP}",
        f"try:\n{indented(ENABLE)}except ImportError:\n    pass\n{START}{LOOP}",
        f"{START}if __name__ == '__main__':\n{indented(ENABLE + LOOP)}",
        f"{START}def main(a):\n{indented(LOOP)}    return a\n"
        f"def start():\n{indented(ENABLE)}start()\na = main(a)\n",
    ],
    ids=["at the top", "if it is installed", "under the main guard", "from a function"],
)
def test_enable_does_what_run_does(tmp_path, script):
    done = python(tmp_path, f'"Text."\n{script}print(a[0].round(6), __doc__)\n{TELL}')
    assert (done.stdout, done.stderr) == ("0.563508 Text.\n", "compiler loaded: True\n")
    assert done.returncode == 0


@pytest.mark.parametrize("ending", ["raise ImportError('late')", "sys.exit(3)", "raise KeyboardInterrupt"])
def test_a_script_ends_after_enable_as_it_would_have(tmp_path, ending):
    def script(call):
        first = f"try:\n    import jitmlir\n    {call}\nexcept ImportError:\n    print('absent')\n"
        return f"import atexit\natexit.register(print, 'bye')\n{first}{START}print(1)\n{ending}"

    ours, plain = (python(tmp_path, script(call)) for call in ("jitmlir.enable()", "pass"))
    assert (ours.stdout, ours.stderr, ours.returncode) == (plain.stdout, plain.stderr, plain.returncode)


@pytest.mark.parametrize(
    "call", ["for n in range(2):\n    jitmlir.enable()\n    print(n)", "print(jitmlir.enable())"]
)
def test_enable_returns_where_the_script_could_tell(tmp_path, call):
    done = python(tmp_path, f"import jitmlir\n{call}\nprint('end')")
    assert done.stdout == ("0\n1\nend\n" if "for" in call else "None\nend\n")


def test_the_report_says_where_the_time_went(run):
    script = f"""{START}import os, tempfile, time
with contextlib.nullcontext():
    big = np.random.default_rng(0).random(3_000_000)
    end = time.perf_counter() + 1.5
    sorted_once = [np.sort(big, kind="stable")[0] for _ in iter(lambda: time.perf_counter() > end, True)]
os.chdir(folder := tempfile.mkdtemp())
os.rmdir(folder)
"""
    report = run("script.py", script=script).splitlines()
    machine, numpy, _, _, place = report[2].split(maxsplit=5)[1:]
    assert (machine, place.partition(" in ")[0]) == ("-", "script.py:8")
    assert float(numpy) > 1
    assert "no NumPy code ran" not in report[-1]


def test_the_report_tells_machine_code_from_compiling(run):
    report = run("script.py", script=START + LOOP.replace("6000", "60_000")).splitlines()
    machine, _, _, compiling, _ = next(line for line in report if "4-5 in" in line).split(maxsplit=5)[1:]
    assert min(float(machine), float(compiling)) > 0
    assert "chain" not in "".join(report)


@pytest.mark.parametrize(
    ("script", "status", "expected"),
    [
        ("print(1)", 0, "are the same"),
        ("import sys; print('jitmlir' in sys.modules)", 1, "-False\n+True"),
        ("import sys; sys.exit('jitmlir' in sys.modules)", 1, "+(exit status 1)"),
    ],
)
def test_compare_shows_both_times_and_any_difference(tmp_path, script, status, expected):
    done = python(tmp_path, script, "-m", "jitmlir", "run", "--compare")
    assert [line.split()[0] for line in done.stdout.splitlines()[:2]] == ["python", "jitmlir"]
    assert expected in done.stdout
    assert done.returncode == status


def notebook(tmp_path, *cells):
    listed = [{"cell_type": "markdown", "source": ["# Title"]}]
    listed += [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    (tmp_path / "book.ipynb").write_text(json.dumps({"cells": listed}))
    command = [sys.executable, "-m", "jitmlir", "run", "--report", "book.ipynb"]
    variables = os.environ | {"IPYTHONDIR": str(tmp_path)}
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=variables)


def test_a_notebook_is_run_with_its_magics(tmp_path):
    done = notebook(tmp_path, f"%matplotlib inline\n{START}", LOOP, "print(a[0].round(6))")
    assert (done.stdout, done.returncode) == ("0.563508\n", 0)
    assert "jitmlir: compiled <" in done.stderr


def test_a_notebook_stops_at_its_first_error(tmp_path):
    done = notebook(tmp_path, "1 / 0", "print('later')")
    assert "ZeroDivisionError" in done.stdout
    assert "later" not in done.stdout
    assert done.returncode == 1


def test_the_version_is_printed():
    printed = subprocess.check_output([sys.executable, "-m", "jitmlir", "--version"], text=True)
    assert printed == f"jitmlir {jitmlir.__version__}\n"


def test_threads_lose_no_update_of_a_shared_array(run):
    script = """
        import sys, threading
        import numpy as np
        def count(counts, picks):
            for i in range(len(picks)):
                counts[picks[i]] += 1
        shared = np.zeros(4, int), np.random.default_rng(0).integers(0, 4, 2_000_000)
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()  # or plain Python loses some
        threads = [threading.Thread(target=count, args=shared) for _ in range(3 if has_gil else 1)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        print(shared[0])
    """
    assert "compiled script.py" in run("script.py", script=script)


def test_a_huge_integer_does_not_upset_the_estimates(run):
    digits = "def digits(n):\n    return np.array([int(c) for c in str(n)])\n"
    assert "nothing was" in run("script.py", script=f"{START}{digits}print(digits(7**900).sum())")


@pytest.mark.parametrize("name", ["bisect", "json", "heapq"])
def test_a_file_that_is_named_like_a_standard_module_is_not_run(run, name):
    run("script.py", script=f"{START}{LOOP}print(a[0])", **{name: "print('imported')"})


@pytest.mark.parametrize("items", ["batches()", "range(9000)"])
def test_a_handler_finds_the_generator_closed_and_the_traceback_plain(run, items):
    script = f"""{START}import traceback
def batches():
    try:
        yield from range(9000)
    finally:
        print("closed")
def main(a):
    for step in {items}:
        {STEP}
        a[step * 4] += 1
try:
    main(a)
except IndexError as error:
    print([(frame.name, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)])
"""
    assert "compiled script.py" in run("script.py", script=script)
