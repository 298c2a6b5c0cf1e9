"""`jitmlir passes`."""

from __future__ import annotations

from jitmlir.cli.arguments import Parser
from jitmlir.cli.mistakes import refuse
from jitmlir.driver import options
from jitmlir.passes import PIPELINE, catalogue


def main(arguments: list[str]) -> int:
    Parser(
        prog="jitmlir passes",
        description="Lists the passes in the order in which they run. "
        "`disable=` and JITMLIR_DISABLE_PASSES switch optional ones off.",
    ).parse_args(arguments)
    try:
        disabled = options.checked().disable
    except ValueError as problem:
        return refuse(str(problem))
    width = max(len(entry.name) for entry in catalogue.in_order())
    for stage, entries in PIPELINE.items():
        print(f"{stage}:")
        for entry in entries:
            kind = "optional" if entry.optional else "required"
            state = "off" if entry.name in disabled else "on"
            print(f"  {entry.name:{width}}  {kind}  {state:3}  {catalogue.summary(entry)}")
    return 0
