"""`jitmlir passes`."""

from __future__ import annotations

import argparse

from jitmlir.cli.mistakes import Mistake
from jitmlir.driver import options
from jitmlir.passes import PIPELINE, catalogue


def main(given: argparse.Namespace) -> int:
    try:
        disabled = options.checked().disable
    except ValueError as problem:
        raise Mistake(problem) from None
    width = max(len(entry.name) for entry in catalogue.in_order())
    for stage, entries in PIPELINE.items():
        print(f"{stage}:")
        for entry in entries:
            kind = "optional" if entry.optional else "required"
            state = "off" if entry.name in disabled else "on"
            print(f"  {entry.name:{width}}  {kind}  {state:3}  {catalogue.summary(entry)}")
    return 0
