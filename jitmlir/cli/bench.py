"""`jitmlir bench`: compares a function in a file with NumPy."""

from __future__ import annotations

import argparse
import contextlib
import importlib.machinery
import json
import math
import os
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jitmlir.cli.arguments import Parser
from jitmlir.cli.mistakes import refuse
from jitmlir.report import plot
from jitmlir.report.agreement import WrongResult
from jitmlir.report.benchmark import benchmark, one_line, peers_named
from jitmlir.report.comparison import Comparison
from jitmlir.report.peers import PEERS


class _Mistake(Exception):
    """In the command line, or in the code that it names."""


def main(arguments: list[str]) -> int:
    try:
        _run(_parsed(arguments))
    except _Mistake as mistake:
        return refuse(str(mistake))
    except WrongResult as difference:
        print(f"jitmlir: the compiled results are not NumPy's: {difference}", file=sys.stderr)
        return 1
    return 0


def _parsed(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(
        prog="jitmlir bench",
        description="Time a function under NumPy and under jitmlir, and check that the results agree.",
        epilog="example: jitmlir bench model.py:step --args 'rng.random(n), 0.1' --sizes 1e3,1e5",
    )
    add = parser.add_argument
    add("target", metavar="FILE.py:FUNCTION", help="the function, plain or decorated")
    add(
        "--args",
        default="()",
        metavar="EXPRESSION",
        help="its arguments, separated by commas; they may use np, a seeded rng and the file's own names",
    )
    add(
        "--peers",
        nargs="?",
        const=True,
        default=False,
        type=lambda text: text.split(","),
        metavar="A,B",
        help=f"also time these, or all that are installed, of {', '.join(PEERS)}",
    )
    add("--passes", action="store_true", help="also time it with each optional pass switched off")
    add("--sizes", type=_sizes, metavar="N,N", help="repeat with each of these as n in the expression")
    add("--plot", type=Path, metavar="FILE", help="draw the sizes' results here (needs matplotlib)")
    add("--json", type=Path, metavar="FILE", help="write every figure here; - for stdout, with no tables")
    add("--budget", type=_amount, default=0.5, metavar="SECONDS", help="time for each contender's warm calls")
    add("--rtol", type=_amount, metavar="ERROR", help="the error allowed (default: half the digits agree)")
    options = parser.parse_args(arguments)

    if options.plot and not options.sizes:
        parser.error("--plot needs --sizes")
    for path in (options.plot, options.json):
        if path and not path.parent.is_dir():
            raise _Mistake(f"there is no folder {path.parent}")
    try:
        peers_named(options.peers)
        if options.plot:
            plot.check_can_save(options.plot)
    except ValueError as problem:
        raise _Mistake(problem) from None
    return options


def _amount(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of zero or more")


def _sizes(text: str) -> list[int]:
    sizes = [_amount(part) for part in text.split(",")]
    if not all(size >= 1 and size.is_integer() for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of whole numbers, such as 100,1e4")
    return list(dict.fromkeys(map(int, sizes)))


@contextlib.contextmanager
def _users_code(doing: str) -> Iterator[None]:
    """Drops what it prints, since it is run thousands of times, and cuts its errors to a line."""
    try:
        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
            yield
    except WrongResult:
        raise
    except (Exception, SystemExit) as error:
        raise _Mistake(f"{doing} failed: {one_line(error)}") from None


def _load(target: str) -> tuple[Any, dict[str, Any]]:
    """The function, and the names of its file, which is imported and not run as a script."""
    filename, _, name = target.rpartition(":")
    if not (filename and name):
        raise _Mistake(f"{target!r} must be a file and a function, such as model.py:step")
    path = Path(filename).absolute()
    if not path.is_file():
        raise _Mistake(f"there is no file {filename}")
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
        raise _Mistake(f"{filename} has no function {name}")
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
        raise _Mistake(error) from None
