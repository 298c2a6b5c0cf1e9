"""The `jitmlir` command. Each of its commands is a module here, imported only when it is run."""

from __future__ import annotations

import importlib
import os
import sys
from typing import Any

from jitmlir.cli.mistakes import Mistake


def main() -> int:
    try:
        given = _parsed()
        command = importlib.import_module(f"{__name__}.{given.command}")
        status: int = command.main(given)
        if given.command != "run":  # whose streams are the program's own
            sys.stdout.flush()
    except Mistake as mistake:
        print(f"jitmlir: {mistake}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # as under `| head`; Python would complain again as it exits
        if given.command == "run":
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status


def _parsed() -> Any:
    """What parsing imports is then forgotten, since a program may have modules of the same names."""
    loaded = set(sys.modules)
    from jitmlir.cli.arguments import parser

    given = parser().parse_args()
    for name in sys.modules.keys() - loaded if given.command == "run" else ():
        del sys.modules[name]
    return given
