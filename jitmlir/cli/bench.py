"""`jitmlir bench`: compares a function in a file with NumPy."""

from __future__ import annotations

import argparse
import contextlib
import importlib.machinery
import json
import os
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jitmlir.cli.mistakes import Mistake
from jitmlir.report import plot
from jitmlir.report.agreement import WrongResult
from jitmlir.report.benchmark import benchmark, one_line, peers_named
from jitmlir.report.comparison import Comparison


def main(given: argparse.Namespace) -> int:
    _check(given)
    try:
        _run(given)
    except WrongResult as difference:
        print(f"jitmlir: the compiled results are not NumPy's: {difference}", file=sys.stderr)
        return 1
    return 0


def _check(options: argparse.Namespace) -> None:
    options.plot, options.json = (name and Path(name) for name in (options.plot, options.json))

    if options.plot and not options.sizes:
        raise Mistake("--plot needs --sizes")
    for path in (options.plot, options.json):
        if path and not path.parent.is_dir():
            raise Mistake(f"there is no folder {path.parent}")
    try:
        peers_named(options.peers)
        if options.plot:
            plot.check_can_save(options.plot)
    except ValueError as problem:
        raise Mistake(problem) from None


@contextlib.contextmanager
def _users_code(doing: str) -> Iterator[None]:
    """Drops what it prints, since it is run thousands of times, and cuts its errors to a line."""
    try:
        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
            yield
    except WrongResult:
        raise
    except (Exception, SystemExit) as error:
        raise Mistake(f"{doing} failed: {one_line(error)}") from None


def _load(target: str) -> tuple[Any, dict[str, Any]]:
    """The function, and the names of its file, which is imported and not run as a script."""
    filename, _, name = target.rpartition(":")
    if not (filename and name):
        raise Mistake(f"{target!r} must be a file and a function, such as model.py:step")
    path = Path(filename).absolute()
    if not path.is_file():
        raise Mistake(f"there is no file {filename}")
    module = types.ModuleType(path.stem)
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))
    sys.modules.setdefault(path.stem, module)
    with _users_code(f"importing {filename}"):
        importlib.machinery.SourceFileLoader(path.stem, str(path)).exec_module(module)
    function: Any = module
    for part in name.split("."):
        function = getattr(function, part, None)
    if not callable(function) or isinstance(function, type):
        raise Mistake(f"{filename} has no function {name}")
    return function, vars(module)


def _compare(function: Any, names: dict[str, Any], options: argparse.Namespace) -> Comparison:
    with _users_code(f"--args {options.args!r}"):
        value = eval(options.args, {"np": np, "rng": np.random.default_rng(0)} | names)
    args = value if type(value) is tuple else (value,)
    settings = {name: getattr(options, name) for name in ("peers", "passes", "budget", "rtol")}
    with _users_code(f"calling {options.target}"):
        return benchmark(function, *args, **settings)


def _run(options: argparse.Namespace) -> None:
    function, names = _load(options.target)
    has_tables = str(options.json) != "-"
    sweep: dict[int, Comparison] = {}
    figures: Any
    if options.sizes:
        for number, size in enumerate(options.sizes, 1):
            print(f"size {number} of {len(options.sizes)}: n = {size}", file=sys.stderr)
            sweep[size] = _compare(function, names | {"n": size}, options)
            if has_tables:
                print(f"n = {size}, {sweep[size]}\n", flush=True)
        figures = [{"n": size} | comparison.as_dict() for size, comparison in sweep.items()]
    else:
        comparison = _compare(function, names, options)
        figures = comparison.as_dict()
        if has_tables:
            print(comparison)
    try:
        if not has_tables:
            print(json.dumps(figures, indent=1))
        elif options.json:
            options.json.write_text(json.dumps(figures, indent=1) + "\n")
        if options.plot:
            plot.save(sweep, options.plot)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Mistake(error) from None
