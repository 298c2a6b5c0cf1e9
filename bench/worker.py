"""Runs each measurement in a fresh process, so that back ends share no threads, heap or crashes."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import backends
from bench.npbench import npbench_workloads
from bench.timing import time_workload
from bench.workload import Workload, builtin_workloads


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


def _measure(job: Job) -> Result:
    (workload,) = (found for found in suite(job.npbench, job.preset) if found.name == job.workload)
    try:
        seconds, first_call = time_workload(workload, backends.decorator(job.backend, job.strict), job.budget)
    except Exception as error:
        return Result(failure=f"{type(error).__name__}: {' '.join(str(error).split())[:200]}")
    return Result(seconds, first_call, fell_back=not job.strict)


if __name__ == "__main__":
    job_text, reply_path = sys.argv[1:]
    Path(reply_path).write_text(json.dumps(asdict(_measure(Job(**json.loads(job_text))))))
