"""The arguments of every command."""

from __future__ import annotations

import argparse
import contextlib
import math
from collections.abc import Callable
from typing import Any, NoReturn

from jitmlir.cli.mistakes import Mistake
from jitmlir.support.version import VERSION


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Mistake(f"{message} (see {self.prog} --help)")


def parser() -> _Parser:
    line = _Parser(prog="jitmlir", epilog="Each command takes --help.", allow_abbrev=False)
    line.add_argument("--version", action="version", version=f"jitmlir {VERSION}")
    commands = line.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, **more: Any) -> Callable[..., object]:
        return commands.add_parser(name, help=summary, description=summary, **more).add_argument

    add = command(
        "run",
        "run a Python program unedited, compiling its NumPy code",
        usage="jitmlir run [option ...] (script.py | notebook.ipynb | -m module) [argument ...]",
        allow_abbrev=False,
    )
    add(
        "--report",
        action="store_true",
        help="at the end, say on stderr where the time went, what was compiled, what was not and why",
    )
    add("--compare", action="store_true", help="run it with and without jitmlir; show times and differences")
    included = "treat this installed package as the program's own (may be repeated)"
    add("--include", action="append", default=[], metavar="PACKAGE", help=included)
    add("-m", dest="is_module", action="store_true", help="run a module, as `python -m` does")
    add("program", nargs=argparse.REMAINDER, help="the script or the module, and its own arguments")

    example = "example: jitmlir bench model.py:step --args 'rng.random(n), 0.1' --sizes 1e3,1e5"
    add = command("bench", "time a function of yours beside NumPy, and check its results", epilog=example)
    add("target", metavar="FILE.py:FUNCTION", help="the function, plain or decorated")
    names = "they may use np, a seeded rng and the file's own names"
    add("--args", default="()", metavar="EXPRESSION", help=f"its arguments, separated by commas; {names}")
    peers = "also time these other compilers, or all that are installed"
    add("--peers", nargs="?", const=True, default=False, type=_names, metavar="A,B", help=peers)
    add("--passes", action="store_true", help="also time it with each optional pass switched off")
    add("--sizes", type=_sizes, metavar="N,N", help="repeat with each of these as n in the expression")
    add("--plot", metavar="FILE", help="draw the sizes' results here (needs matplotlib)")
    add("--json", metavar="FILE", help="write every figure here; - for stdout, with no tables")
    add("--budget", type=_amount, default=0.5, metavar="SECONDS", help="time for each contender's warm calls")
    add("--rtol", type=_amount, metavar="ERROR", help="the error allowed (default: half the digits agree)")

    command("cache", "show or empty the machine code kept on disk")("action", choices=("info", "clear"))

    switches = "`disable=` and JITMLIR_DISABLE_PASSES switch optional ones off."
    command("passes", "list the compiler's passes, in the order in which they run", epilog=switches)

    source = 'The file holds what `f.lower(*args).as_text(stage, dialect="jitmlir")` gives.'
    add = command("opt", "run passes on a file of IR, and print the result", epilog=source)
    add("file", metavar="FILE", help="the IR, or - for standard input")
    add(
        "--passes",
        type=_names,
        default=(),
        metavar="A,B",
        help="passes or stages to run (see `jitmlir passes`)",
    )
    add("--print-after-all", action="store_true", help="print the IR after each pass")
    add("--timing", action="store_true", help="say on stderr how long each pass took")
    add("--threads", type=int, metavar="N", help="as the decorator's option")
    add("--fastmath", action="store_true", help="as the decorator's option")
    return line


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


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
