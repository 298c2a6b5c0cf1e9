"""What a workload is, and how the suite's own are found."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bench import workloads

Builder = Callable[[np.random.Generator], tuple[Callable, tuple]]


@dataclass(frozen=True)
class Workload:
    name: str  # group/workload
    build: Builder  # gives the function to time and its arguments
    rtol: float
    compiles_whole: bool = True


def workload(rtol: float, compiles_whole: bool = True) -> Callable[[Builder], Workload]:
    """Make a workload of `build(rng)`. Its results must match NumPy's to `rtol` of their largest item."""

    def decorate(build: Builder) -> Workload:
        group = build.__module__.rpartition(".")[2]
        return Workload(f"{group}/{build.__name__}", build, rtol, compiles_whole)

    return decorate


def builtin_workloads() -> list[Workload]:
    found = pkgutil.iter_modules(workloads.__path__, prefix=f"{workloads.__name__}.")
    modules = [importlib.import_module(module.name) for module in found]
    return [value for module in modules for value in vars(module).values() if isinstance(value, Workload)]
