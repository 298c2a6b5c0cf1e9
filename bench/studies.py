"""Measurements that need no peer: `python -m bench.studies [NAME ...]`. Each gives a table."""

import argparse

from bench import memory, overheads, report, scaling, sweeps

STUDIES = {
    study.__name__: study
    for study in (
        sweeps.sizes,
        sweeps.products,
        sweeps.changing_shapes,
        overheads.calls,
        overheads.scripts,
        scaling.containers,
        scaling.growth,
        memory.peaks,
        memory.resident,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.studies", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(STUDIES)}")
    parser.add_argument("--markdown", action="store_true", help="print the tables as Markdown")
    options = parser.parse_args()
    if unknown := set(options.names) - STUDIES.keys():
        parser.error(f"no such study: {', '.join(unknown)}")
    for name in options.names or STUDIES:
        layout = report.as_markdown if options.markdown else report.as_text
        print(STUDIES[name].__doc__, layout(STUDIES[name]()), sep="\n\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
