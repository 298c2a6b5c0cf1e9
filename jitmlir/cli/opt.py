"""`jitmlir opt`: parse a function, run passes on it, and print the result."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from jitmlir.cli.mistakes import Mistake
from jitmlir.driver import options
from jitmlir.ir import parser, printer
from jitmlir.passes import catalogue
from jitmlir.runtime import host
from jitmlir.targets.pipeline import Context


def main(given: argparse.Namespace) -> int:
    filename = "<stdin>" if given.file == "-" else given.file
    try:
        chosen = options.checked(fastmath=given.fastmath, threads=given.threads)
        passes = [
            entry
            for name in given.passes
            for entry in catalogue.named(name)
            if entry.name == name or entry.name not in chosen.disable
        ]
        context = Context(host.host_target(), chosen.threads, chosen.fastmath)
        text = sys.stdin.read() if given.file == "-" else Path(given.file).read_text(encoding="utf-8")
        function, timings = parser.parse(text), []
        for entry in passes:
            timings.append((entry.name, catalogue.run_alone(entry, function, context)))
            if given.print_after_all:
                print(f"// ----- after {entry.name} -----\n{printer.to_text(function)}")
    except BrokenPipeError:
        raise
    except OSError as problem:
        raise Mistake(f"cannot read {filename}: {problem.strerror}") from None
    except UnicodeDecodeError:
        raise Mistake(f"cannot read {filename}: it is not UTF-8 text") from None
    except parser.ParseError as problem:
        raise Mistake(f"{filename}:{problem}") from None
    except ValueError as problem:
        raise Mistake(problem) from None
    if not (given.print_after_all and passes):
        print(printer.to_text(function), end="")
    if given.timing:
        for name, seconds in [*timings, ("total", sum(seconds for _, seconds in timings))]:
            print(f"{seconds * 1e3:9.3f} ms  {name}", file=sys.stderr)
    return 0
