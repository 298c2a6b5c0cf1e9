"""Results as tables, in aligned text or in Markdown."""

from statistics import geometric_mean, median

from bench.worker import Result

Row = dict[str, Result]  # one workload's results by back end, NumPy's first
Table = list[list[str]]


def render(rows: dict[str, Row], markdown: bool) -> str:
    sections = [
        (
            "Speed-up over NumPy (under 1 is a loss; - could not run it, or gave a wrong result; "
            "* ran partly or wholly in Python)",
            _speed_ups(rows),
        ),
        (
            "Geometric means (a back end scores 1 where it has no result; in brackets, how many it has)",
            _means(rows),
        ),
        ("First call in seconds, compilation included", _first_calls(rows)),
    ]
    layout = _as_markdown if markdown else _as_text
    return "\n\n".join(f"{caption}:\n\n{layout(table)}" for caption, table in sections)


def speed_up(row: Row, backend: str) -> float:
    seconds = row[backend].seconds
    return row["numpy"].seconds / seconds if seconds else 1.0


def _lead(row: Row) -> float:
    """jitmlir's speed-up over the fastest of NumPy and the peers."""
    return speed_up(row, "jitmlir") / max(speed_up(row, rival) for rival in row if rival != "jitmlir")


def _compilers(rows: dict[str, Row]) -> list[str]:
    return [backend for backend in next(iter(rows.values())) if backend != "numpy"]


def _ratio(value: float) -> str:
    return f"{value:.0f}x" if value >= 100 else f"{value:.2f}x"


def _speed_ups(rows: dict[str, Row]) -> Table:
    def cell(row: Row, backend: str) -> str:
        result = row[backend]
        return "-" if result.failure else _ratio(speed_up(row, backend)) + "*" * result.fell_back

    compilers = _compilers(rows)
    table = [["workload", "numpy ms", *compilers, "jitmlir vs best rival"]]
    for name, row in rows.items():
        lead = "-" if row["jitmlir"].failure else _ratio(_lead(row))
        table.append([name, f"{row['numpy'].seconds * 1e3:.4g}", *(cell(row, b) for b in compilers), lead])
    return table


def _means(rows: dict[str, Row]) -> Table:
    def cell(members: list[Row], backend: str) -> str:
        mean = geometric_mean(speed_up(row, backend) for row in members)
        return f"{_ratio(mean)} ({sum(not row[backend].failure for row in members)}/{len(members)})"

    groups: dict[str, list[Row]] = {}
    for name, row in rows.items():
        groups.setdefault(name.partition("/")[0], []).append(row)
    groups["all"] = list(rows.values())

    compilers = _compilers(rows)
    table = [["group", *compilers, "jitmlir vs best rival", "worst"]]
    for group, members in groups.items():
        leads = [_lead(row) for row in members]
        cells = [cell(members, backend) for backend in compilers]
        table.append([group, *cells, _ratio(geometric_mean(leads)), _ratio(min(leads))])
    return table


def _first_calls(rows: dict[str, Row]) -> Table:
    def cell(times: list[float | None]) -> str:
        known = [seconds for seconds in times if seconds is not None]
        return f"{median(known):.3f}" if known else "-"

    compilers = _compilers(rows)
    columns = [[row[backend] for row in rows.values()] for backend in compilers]
    table = [["workload", *compilers]]
    table += [[name, *(cell([row[b].first_call]) for b in compilers)] for name, row in rows.items()]
    table.append(["median", *(cell([result.first_call for result in column]) for column in columns)])
    again = [cell([result.first_call_again for result in column]) for column in columns]
    if set(again) != {"-"}:
        table.append(["median in a later process", *again])
    return table


def _as_text(table: Table) -> str:
    name_width, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join(
        "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)]) for name, *cells in table
    )


def _as_markdown(table: Table) -> str:
    header, *body = table
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *body])
