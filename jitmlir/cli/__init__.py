"""The `jitmlir` command."""

from __future__ import annotations

import sys

_USAGE = """\
usage: jitmlir run [--report] script.py [argument ...]
       jitmlir run [--report] -m module [argument ...]
       jitmlir cache info | clear

`cache` shows or empties the machine code kept on disk.
`run` runs a Python program unedited, compiling the NumPy code in which it spends its time.

  -m module   run a module, as `python -m` does
  --report    at the end, say on stderr what was compiled, what was not and why
"""


def main() -> int:
    """Parsed by hand: all that follows the script is its own, and start-up time counts against it."""
    command, *rest = sys.argv[1:] or [""]
    wants_report = rest[:1] == ["--report"]
    rest = rest[wants_report:]
    if command in ("-h", "--help") or (command in ("run", "cache") and rest[:1] in (["-h"], ["--help"])):
        print(_USAGE, end="")
        return 0
    if command == "cache":
        from jitmlir.cli import cache

        if wants_report or rest not in (["info"], ["clear"]):
            return _refuse("cache takes `info` or `clear`")
        return cache.info() if rest == ["info"] else cache.clear()
    if command != "run":
        return _refuse(f"{command!r} is not a command" if command else "a command is needed")
    is_module = rest[:1] == ["-m"]
    if not rest[is_module:]:
        return _refuse("run needs a script, or -m and a module")
    if rest[is_module].startswith("-"):
        return _refuse(f"{rest[is_module]} is not an option of run")
    from jitmlir.cli.run import run

    return run(rest[is_module], rest[is_module + 1 :], is_module, wants_report)


def _refuse(problem: str) -> int:
    print(f"jitmlir: {problem} (see jitmlir --help)", file=sys.stderr)
    return 2
