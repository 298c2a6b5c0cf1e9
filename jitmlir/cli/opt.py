"""`jitmlir opt`: parse a function, run passes on it, and print the result."""

from __future__ import annotations

import sys
import time
from pathlib import Path

from jitmlir.cli.arguments import Parser
from jitmlir.cli.mistakes import refuse
from jitmlir.driver import options
from jitmlir.ir import parser, printer, verifier
from jitmlir.ir.core import Op
from jitmlir.passes import PIPELINE, Pass, catalogue
from jitmlir.passes.context import Context
from jitmlir.runtime import host


def _command_line() -> Parser:
    line = Parser(
        prog="jitmlir opt",
        description="Runs passes on a function and prints the result. The file holds what "
        '`f.lower(*args).as_text(stage, dialect="jitmlir")` gives.',
    )
    line.add_argument("file", metavar="FILE", help="the IR, or - for standard input")
    line.add_argument(
        "--passes",
        default="",
        metavar="A,B",
        help=f"passes to run, in order (see `jitmlir passes`), or whole stages: {', '.join(PIPELINE)}",
    )
    line.add_argument("--print-after-all", action="store_true", help="print the IR after each pass")
    line.add_argument("--timing", action="store_true", help="say on stderr how long each pass took")
    line.add_argument("--threads", type=int, metavar="N", help="as the decorator's option")
    line.add_argument("--fastmath", action="store_true", help="as the decorator's option")
    return line


def main(arguments: list[str]) -> int:
    given = _command_line().parse_args(arguments)
    filename = "<stdin>" if given.file == "-" else given.file
    try:
        chosen = options.checked(fastmath=given.fastmath, threads=given.threads)
        passes = [
            entry
            for name in given.passes.replace(",", " ").split()
            for entry in catalogue.named(name)
            if entry.name == name or entry.name not in chosen.disable
        ]
        context = Context(host.host_target(), chosen.threads, chosen.fastmath)
        text = sys.stdin.read() if given.file == "-" else Path(given.file).read_text(encoding="utf-8")
        function, timings = parser.parse(text), []
        for entry in passes:
            timings.append((entry.name, run_pass(entry, function, context)))
            if given.print_after_all:
                print(f"// ----- after {entry.name} -----\n{printer.to_text(function)}")
    except BrokenPipeError:
        raise
    except OSError as problem:
        return refuse(f"cannot read {filename}: {problem.strerror}")
    except UnicodeDecodeError:
        return refuse(f"cannot read {filename}: it is not UTF-8 text")
    except parser.ParseError as problem:
        return refuse(f"{filename}:{problem}")
    except ValueError as problem:
        return refuse(str(problem))
    if not (given.print_after_all and passes):
        print(printer.to_text(function), end="")
    if given.timing:
        for name, seconds in [*timings, ("total", sum(seconds for _, seconds in timings))]:
            print(f"{seconds * 1e3:9.3f} ms  {name}", file=sys.stderr)
    return 0


def run_pass(entry: Pass, function: Op, context: Context) -> float:
    """Gives the seconds that the pass took. Its input and its output are checked."""
    accepted, left = catalogue.dialects(entry)
    for op in function.walk():
        if op is not function and op.kind.dialect not in accepted:
            raise ValueError(f"{entry.name} cannot take {op.name}, which belongs to another stage")
    try:
        start = time.perf_counter()
        entry.run(function, context)
        seconds = time.perf_counter() - start
        verifier.verify(function, left)
    except Exception as problem:  # IR that was written by hand can break what any pass takes for granted
        raise ValueError(f"{entry.name} failed on this IR: {problem!r}") from problem
    return seconds
