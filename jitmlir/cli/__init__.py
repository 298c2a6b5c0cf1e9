"""The `jitmlir` command. A command's module is imported only when it is run."""

from __future__ import annotations

import importlib
import os
import sys

from jitmlir.cli.mistakes import refuse

_USAGE = """\
usage: jitmlir COMMAND [argument ...]

  run      run a Python program unedited, compiling its NumPy code
  bench    compare a function of yours with NumPy
  cache    show or empty the machine code kept on disk
  passes   list the compiler's passes
  opt      run passes on a file of IR, and print the result

Each command takes --help.
"""

_RUN_USAGE = """\
usage: jitmlir run [--report] script.py [argument ...]
       jitmlir run [--report] -m module [argument ...]

Runs a Python program unedited, compiling the NumPy code in which it spends its time.

  -m module   run a module, as `python -m` does
  --report    at the end, say on stderr what was compiled, what was not and why
"""

_CACHE_USAGE = """\
usage: jitmlir cache info | clear

Shows or empties the machine code kept on disk.
"""

_HELP = ("-h", "--help")

#: Modules of this package, each with a `main(arguments)`.
_MODULES = ("bench", "passes", "opt")


def main() -> int:
    command, *arguments = sys.argv[1:] or [""]
    if command in _HELP:
        return _show(_USAGE)
    if command == "run":
        return _run(arguments)
    if command == "cache":
        return _cache(arguments)
    if command in _MODULES:
        return _call_module(command, arguments)
    from jitmlir.support.spelling import suggestion

    problem = f"{command!r} is not a command" if command else "a command is needed"
    return refuse(problem + (suggestion(command, ("run", "cache", *_MODULES)) or " (see jitmlir --help)"))


def _show(usage: str) -> int:
    print(usage, end="")
    return 0


def _call_module(command: str, arguments: list[str]) -> int:
    try:
        status: int = importlib.import_module(f"{__name__}.{command}").main(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status


def _run(arguments: list[str]) -> int:
    """Parsed by hand: all that follows the script is its own, and start-up time counts against it."""
    wants_report = arguments[:1] == ["--report"]
    is_module = arguments[wants_report:][:1] == ["-m"]
    target, *rest = arguments[wants_report + is_module :] or [""]
    if target in _HELP:
        return _show(_RUN_USAGE)
    if not target:
        return refuse("run needs a script, or -m and a module (see jitmlir run --help)")
    if target.startswith("-"):
        return refuse(f"{target} is not an option of run (see jitmlir run --help)")
    from jitmlir.cli.run import run

    return run(target, rest, is_module, wants_report)


def _cache(arguments: list[str]) -> int:
    if any(argument in _HELP for argument in arguments):
        return _show(_CACHE_USAGE)
    if arguments not in (["info"], ["clear"]):
        return refuse("cache takes `info` or `clear` (see jitmlir cache --help)")
    from jitmlir.cli import cache

    return cache.info() if arguments == ["info"] else cache.clear()
