"""The NumPy kernels of NPBench (github.com/spcl/npbench) as workloads, read from a copy of it."""

import functools
import importlib
import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.workload import Workload

PRESETS = ("S", "M", "L", "paper")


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
