"""A command's arguments, with a mistake in them reported in one line."""

from __future__ import annotations

import argparse
from typing import NoReturn

from jitmlir.cli.mistakes import refuse


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SystemExit(refuse(f"{message} (see {self.prog} --help)"))
