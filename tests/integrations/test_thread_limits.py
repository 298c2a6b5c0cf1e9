"""The number of threads follows what the process has been given."""

import os
import sys
import textwrap

import pytest
from interpreters import run, written

import jitmlir
from jitmlir.runtime import system


@pytest.mark.parametrize(
    ("quota", "variables", "options", "threads"),
    [
        (None, {}, {}, 8),
        (3, {}, {}, 3),
        (30, {"OMP_NUM_THREADS": "20"}, {}, 8),
        (6, {"OMP_NUM_THREADS": "4,2"}, {}, 4),
        (None, {"OMP_NUM_THREADS": "many"}, {}, 8),
        (None, {"OMP_NUM_THREADS": "0"}, {}, 8),
        (2, {"OMP_NUM_THREADS": "1", "JITMLIR_NUM_THREADS": "12"}, {}, 12),
        (2, {"OMP_NUM_THREADS": "1", "JITMLIR_NUM_THREADS": "12"}, {"threads": 5}, 5),
    ],
)
def test_default(monkeypatch, quota, variables, options, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(system.posix, "quota", lambda: quota)
    for name in ("OMP_NUM_THREADS", "JITMLIR_NUM_THREADS"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert jitmlir.compile(abs, **options)._options.threads == threads


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", {"cpu.max": "max 100000\n"}, None),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "600000 100000"}, 2),
        ("0::/a", {"a/cpu.max": "5000 100000", "other/cpu.max": "900000 100000"}, 1),
        ("3:cpuset:/b\n2:cpu,cpuacct:/a\n0::/", v1("cpu/a", 400000) | v1("cpu/b", 100000), 4),
        ("2:cpu:/docker/path/on/the/host", v1("cpu", 200000), 2),
        ("2:cpu:/", v1("cpu", -1), None),
        ("nonsense", {"cpu.max": "1 0"}, None),
        ("", {}, None),
    ],
)
def test_cgroup_quota(tmp_path, membership, files, quota):
    files = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert system.posix.quota(str(tmp_path)) == quota


@pytest.mark.skipif(sys.platform != "linux" or system.in_affinity() < 2, reason="BLAS must have threads")
def test_threadpoolctl_limits_each_call(tmp_path):
    script = """
    import time
    from threadpoolctl import threadpool_limits

    f, x = jitmlir.compile(lambda x: np.sin(x).sum(), strict=True, threads=70), np.ones(4_000_000)
    others, answers = set(os.listdir("/proc/self/task")), set()

    def workers():
        return set(os.listdir("/proc/self/task")) - others

    def wakings():
        time.sleep(0.2)
        lines = (line for worker in workers() for line in open(f"/proc/self/task/{worker}/status"))
        return sum(int(line.split()[1]) for line in lines if line.startswith("voluntary"))

    with threadpool_limits(1):
        answers.add(f(x))
    print(len(workers()))
    answers.add(f(x))
    print(len(workers()))
    before = wakings()
    with threadpool_limits(1):
        answers.add(f(x))
    print(wakings() - before)
    answers.add(f(x))
    print(wakings() > before, len(answers), f.cache_info().compiles)
    """
    assert run(written(tmp_path, script)).split() == ["0", "69", "0", "True", "1", "1"]


@pytest.mark.skipif(sys.platform != "linux", reason="threads are counted in /proc")
def test_own_setting_wins_over_blas_and_nothing_optional_is_imported(tmp_path):
    script = """
    jitmlir.compile(lambda x: np.sin(x).sum(), strict=True)(np.ones(4_000_000))
    print(len(os.listdir("/proc/self/task")), {"threadpoolctl", "dask", "cloudpickle"} & set(sys.modules))
    """
    assert run(written(tmp_path, script), OMP_NUM_THREADS="1", JITMLIR_NUM_THREADS="3") == "3 set()"


WORKERS = """
    f, x = jitmlir.compile(lambda x: np.sin(x).sum(), strict=True, threads=6), np.ones(4_000_000)
    others = len(os.listdir("/proc/self/task"))

    def show_threads():
        f(x)
        print(len(os.listdir("/proc/self/task")) - others + 1)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="threads are counted in /proc")
@pytest.mark.parametrize(
    ("limit", "variable"),
    [
        ("threadpool_limits({})", "OPENBLAS_NUM_THREADS"),
        ("threadpool_limits({}, 'openmp')", "MKL_NUM_THREADS"),
        ("ThreadpoolController().select(user_api='openmp').limit(limits={})", "OPENBLAS_NUM_THREADS"),
        ("threadpool_limits.wrap(dict(openmp={}, blas=None))", "OMP_NUM_THREADS"),
    ],
)
def test_limit_that_blas_does_not_show(tmp_path, limit, variable):
    script = f"""
    from threadpoolctl import ThreadpoolController, threadpool_limits

    with {limit.format(1)}:
        show_threads()
    with threadpool_limits(3, "openmp"):
        with {limit.format(1)}, threadpool_limits(None):
            show_threads()
        show_threads()
    show_threads()
    """
    assert run(written(tmp_path, WORKERS + script), **{variable: "1"}).split() == ["1", "1", "3", "6"]


@pytest.mark.skipif(sys.platform != "linux" or system.in_affinity() < 2, reason="BLAS must have threads")
def test_limit_from_before_the_import(tmp_path):
    script = """
    import os, numpy as np, threadpoolctl
    limit = threadpoolctl.threadpool_limits(1)
    import jitmlir
    """
    script += f"""{WORKERS}
    show_threads()
    threadpoolctl.threadpool_limits(2, "openmp")
    limit.restore_original_limits()
    show_threads()
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    assert run(tmp_path / "script.py", MKL_NUM_THREADS="1").split() == ["1", "6"]


def test_threadpoolctl_loads_and_reports_as_it_does_without_us(tmp_path):
    script = """
    import importlib.util
    assert importlib.util.find_spec("threadpoolctl").loader.get_source("threadpoolctl")
    import threadpoolctl
    jitmlir.compile(lambda x: np.sin(x).sum(), strict=True, threads=2)(np.ones(4_000_000))
    print(type(threadpoolctl.__loader__).__name__, type(threadpoolctl.__spec__.loader).__name__)
    assert {info["user_api"] for info in threadpoolctl.threadpool_info()} <= {"blas", "openmp"}
    """
    assert run(written(tmp_path, script)) == "SourceFileLoader SourceFileLoader"


@pytest.mark.skipif(sys.platform != "linux", reason="threads are counted in /proc")
def test_limit_keeps_workers_asleep_that_have_been_started(tmp_path):
    script = """
    import time

    def wakings():
        time.sleep(0.2)
        workers = set(os.listdir("/proc/self/task")) - {str(os.getpid())}
        lines = (line for worker in workers for line in open(f"/proc/self/task/{worker}/status"))
        return sum(int(line.split()[1]) for line in lines if line.startswith("voluntary"))

    f(x)
    before = wakings()
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        f(x)
    print(wakings() - before)
    f(x)
    print(wakings() > before)
    """
    assert run(written(tmp_path, WORKERS + script), OPENBLAS_NUM_THREADS="1").split() == ["0", "True"]
