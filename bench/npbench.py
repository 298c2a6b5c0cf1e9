"""The NumPy kernels of NPBench (github.com/spcl/npbench) as workloads, read from a copy of it."""

import argparse
import functools
import importlib.util
import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.workload import Workload

PRESETS = ("S", "M", "L", "paper")

#: The versions that NPBench's authors rewrote for each peer, by the endings of their modules' names.
PORTS = {
    "ported-numba": ("numba_n",),
    "ported-numba-parallel": ("numba_npr", "numba_np"),
    "ported-jax": ("jax",),
}


def folder(path: str) -> str:
    if not Path(path, "bench_info").is_dir():
        raise argparse.ArgumentTypeError(f"{path} is not a copy of NPBench: it has no bench_info folder")
    return path


def porter(backend: str) -> Callable[[Callable], Callable]:
    """Gives what finds the port of a kernel."""
    peer = importlib.import_module(backend.split("-")[1])
    if backend == "ported-jax":
        peer.config.update("jax_enable_x64", True)

    def port_of(kernel: Callable) -> Callable:
        names = [kernel.__module__.removesuffix("numpy") + ending for ending in PORTS[backend]]
        if not (found := [name for name in names if importlib.util.find_spec(name)]):
            raise LookupError("NPBench has no such port")
        port = getattr(importlib.import_module(found[0]), kernel.__name__)
        return (lambda *args: peer.block_until_ready(port(*args))) if backend == "ported-jax" else port

    return port_of


def npbench_workloads(folder: str, preset: str) -> list[Workload]:
    sys.path.insert(0, folder)
    files = sorted(Path(folder, "bench_info").glob("*.json"))
    descriptions = {file.stem: json.loads(file.read_text())["benchmark"] for file in files}
    return [
        Workload(f"npbench/{name}", functools.partial(_build, info, preset), info.get("rtol", 1e-4))
        for name, info in descriptions.items()
    ]


def _build(info: dict, preset: str, _rng: np.random.Generator) -> tuple[Callable, tuple]:
    """NPBench makes its own inputs, from its own seeds."""
    module = f"npbench.benchmarks.{info['relative_path'].replace('/', '.')}.{info['module_name']}"
    values = dict(info["parameters"][preset])
    if init := info.get("init"):
        initialise = getattr(importlib.import_module(module), init["func_name"])
        made = initialise(*(values[name] for name in init["input_args"]))
        names = init["output_args"]
        values.update(zip(names, made if len(names) > 1 else [made], strict=False))
    kernel = getattr(importlib.import_module(f"{module}_numpy"), info["func_name"])
    return kernel, tuple(values[name] for name in info["input_args"])
