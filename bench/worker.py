"""Runs each measurement in a fresh process, so that back ends share no threads, heap or crashes."""

import copy
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from time import perf_counter

import numpy as np

from bench import backends
from bench.npbench import PORTS, npbench_workloads
from bench.workload import Workload, builtin_workloads
from jitmlir.report.agreement import WrongResult, arrays_in, check
from jitmlir.report.timing import observe, samples


@dataclass(frozen=True)
class Job:
    workload: str
    backend: str
    budget: float
    npbench: str | None
    preset: str
    strict: bool = True


@dataclass(frozen=True)
class Result:
    seconds: float | None = None
    first_call: float | None = None
    first_call_again: float | None = None  # in a later process, with any disk cache warm
    fell_back: bool = False
    is_chaotic: bool = False  # NumPy's own result is too sensitive to check this one against
    failure: str | None = None


def suite(npbench: str | None, preset: str) -> list[Workload]:
    return npbench_workloads(npbench, preset) if npbench else builtin_workloads()


def run(job: Job, cache: str, timeout: float) -> Result:
    """Do `job` in a new process, whose compilers keep their disk caches in the folder `cache`."""
    caches = {"JITMLIR_CACHE_DIR": f"{cache}/jitmlir", "TORCHINDUCTOR_CACHE_DIR": f"{cache}/torch"}
    with tempfile.TemporaryDirectory() as folder:
        reply = Path(folder, "result.json")
        try:
            status = subprocess.call(
                [sys.executable, "-m", "bench.worker", json.dumps(asdict(job)), reply],
                env=os.environ | caches,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            return Result(failure=f"no answer in {timeout:g} s")
        if status != 0:
            return Result(failure=f"crashed with status {status}")
        return Result(**json.loads(reply.read_text()))


def _nudged(args: tuple) -> tuple:
    nudged = copy.deepcopy(args)
    for array in (array for array in arrays_in(nudged) if array.dtype.kind == "f"):
        np.nextafter(array, np.inf, out=array)
    return nudged


def _is_checkable(function: Callable, args: tuple, seen: object, rtol: float) -> bool:
    """Raises if a result is wrong, unless NumPy's moves as far when its inputs move by one ULP."""
    wanted = observe(function, copy.deepcopy(args)).seen
    try:
        check(wanted, seen, rtol)
    except WrongResult:
        if not rtol:
            raise
        try:
            check(wanted, observe(function, _nudged(args)).seen, rtol)
        except WrongResult:
            return False
        raise
    return True


def _time_workload(workload: Workload, job: Job) -> Result:
    decorate = backends.decorator(job.backend, job.strict)
    function, args = workload.build(np.random.default_rng(0))
    # The first call gets other data, so that values baked into a compilation give a wrong result.
    _, first_args = workload.build(np.random.default_rng(1))

    start = perf_counter()
    compiled = decorate(function)
    decorating = perf_counter() - start
    first_call, first_seen = observe(compiled, copy.deepcopy(first_args))
    best = min(samples(compiled, lambda: copy.deepcopy(args), job.budget))

    is_checked = True
    # NPBench's ports are taken on trust: JAX's return what the kernel would write.
    if compiled is not function and job.backend not in PORTS:
        runs = ((first_args, first_seen), (args, observe(compiled, copy.deepcopy(args)).seen))
        is_checked = all([_is_checkable(function, *run, workload.rtol) for run in runs])
    return Result(best, decorating + first_call, fell_back=not job.strict, is_chaotic=not is_checked)


def _measure(job: Job) -> Result:
    (workload,) = (found for found in suite(job.npbench, job.preset) if found.name == job.workload)
    try:
        return _time_workload(workload, job)
    except Exception as error:
        return Result(failure=f"{type(error).__name__}: {' '.join(str(error).split())[:200]}")


if __name__ == "__main__":
    job_text, reply_path = sys.argv[1:]
    Path(reply_path).write_text(json.dumps(asdict(_measure(Job(**json.loads(job_text))))))
