"""`jitmlir run x.ipynb`."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

from jitmlir.cli.mistakes import Mistake


def run(path: str, arguments: list[str]) -> int:
    """The code cells in order, in IPython, until one fails. The file is not changed."""
    try:
        with open(path, "rb") as file:
            cells = ["".join(one["source"]) for one in json.load(file)["cells"] if one["cell_type"] == "code"]
    except (OSError, ValueError, KeyError, TypeError) as problem:
        raise Mistake(f"{path!r} is not a notebook of format 4: {problem!r}") from None
    sys.argv[:] = [path, *arguments]
    shell = _shell()
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    shell.extension_manager.load_extension("jitmlir")
    for cell in cells:
        result = shell.run_cell(cell, store_history=True)
        if isinstance(result.error_in_exec, SystemExit):
            raise result.error_in_exec
        if not result.success:
            return 1
    return 0


def _shell() -> Any:
    try:
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config
    except ImportError:
        raise Mistake("running a notebook needs IPython: pip install ipython") from None
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}), colors="nocolor")
    vars(shell)["enable_gui"] = lambda gui=None: None  # for `%matplotlib`, which has no window here
    return shell
