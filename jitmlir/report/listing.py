"""The source of a function and its helpers, with how each line ran."""

from __future__ import annotations

import ast
import linecache
import textwrap
from types import CodeType
from typing import NamedTuple

from jitmlir.dispatch.policy import Unit
from jitmlir.driver.kernels import Kernel, Line
from jitmlir.support.ownership import is_users
from jitmlir.support.quiet import quietly
from jitmlir.support.reasons import Reason

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Row(NamedTuple):
    lineno: int
    text: str
    kernels: tuple[int, ...]  # numbered from 1
    scalar_threads: int  # 0 unless it ran as scalar machine code alone
    in_python: bool
    reasons: tuple[Reason, ...]


class Listing(NamedTuple):
    name: str
    filename: str
    rows: list[Row]


class _Span(NamedTuple):
    name: str
    filename: str
    lines: range
    node: _Function | None  # None if the source cannot be found

    def holds(self, line: Line) -> bool:
        return line[0] == self.filename and line[1] in self.lines


def listings(code: CodeType | None, kernels: list[Kernel], unit: Unit, is_whole: bool) -> list[Listing]:
    """The function first, then each helper that has something to show."""
    numbers: dict[Line, list[int]] = {}
    for number, kernel in enumerate(kernels, 1):
        for line in kernel.places:
            numbers.setdefault(line, []).append(number)
    scalar: dict[Line, int] = {}
    for part in (part for part in unit.kernels if part.kind == "scalar"):
        for line in set(part.places) - numbers.keys():
            scalar[line] = max(scalar.get(line, 1), min(part.threads, unit.options.threads))
    reasons: dict[Line, list[Reason]] = {}
    for fallback, why in unit.fallbacks.items():
        reasons.setdefault((fallback.filename, fallback.lineno), []).append(Reason(why, fallback.reason))
    in_regions = {(file, n) for _, file, first, last in unit.regions for n in range(first, last + 1)}
    compiled = {*numbers, *scalar, *in_regions}

    found = []
    own = {file for file, _ in {*compiled, *reasons} if is_users(file) or (code and file == code.co_filename)}
    spans = _spans(code, sorted(line for line in {*compiled, *reasons} if line[0] in own))
    # Of an installed package, only the line that was refused is shown.
    spans += [_Span("a library", file, range(n, n + 1), None) for file, n in reasons if file not in own]
    for position, span in enumerate(spans):
        # A helper with neither a region nor a fallback of its own was inlined.
        is_interpreted = not is_whole and (position == 0 or any(map(span.holds, [*in_regions, *reasons])))
        statements = _statement_lines(span.node) if span.node and is_interpreted else set()
        rows = []
        for lineno, text in zip(span.lines, _text(span), strict=True):
            line = (span.filename, lineno)
            in_python = line in reasons or (lineno in statements and line not in compiled)
            marks = tuple(numbers.get(line, ())), scalar.get(line, 0), in_python, tuple(reasons.get(line, ()))
            rows.append(Row(lineno, text, *marks))
        found.append(Listing(span.name, span.filename, rows))
    return found


def _spans(code: CodeType | None, marked: list[Line]) -> list[_Span]:
    start = [(code.co_filename, code.co_firstlineno)] if code else []
    functions = {filename: _functions_in(filename) for filename in {name for name, _ in start + marked}}
    spans: list[_Span] = []
    if code:
        identity = (code.co_name, code.co_firstlineno)
        spans += [span for span in functions[code.co_filename] if (span.name, span.lines[0]) == identity][:1]
        if not spans:  # then the file, if there is one, is not what is running
            functions[code.co_filename] = []
    for line in marked:
        if any(span.holds(line) for span in spans):
            continue
        (filename, lineno), around = line, [span for span in functions[line[0]] if span.holds(line)]
        if around:
            spans.append(min(around, key=lambda span: len(span.lines)))
        elif spans and spans[-1].node is None and spans[-1].filename == filename:
            spans[-1] = spans[-1]._replace(lines=range(spans[-1].lines[0], lineno + 1))
        else:
            spans.append(_Span("(source not found)", filename, range(lineno, lineno + 1), None))
    return spans


def _functions_in(filename: str) -> list[_Span]:
    try:
        with quietly():
            tree = ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):
        return []
    spans = []
    for node in ast.walk(tree):
        if isinstance(node, _Function):
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
            lines = range(first, (node.end_lineno or first) + 1)
            spans.append(_Span(getattr(node, "name", "<lambda>"), filename, lines, node))
    return spans


def _text(span: _Span) -> list[str]:
    if span.node is None:
        return [""] * len(span.lines)
    lines = (linecache.getline(span.filename, lineno).rstrip().expandtabs(4) for lineno in span.lines)
    return textwrap.dedent("\n".join(lines)).split("\n")


def _statement_lines(function: _Function) -> set[int]:
    if isinstance(function, ast.Lambda):
        return {function.body.lineno}
    body = function.body[ast.get_docstring(function) is not None :]
    return {node.lineno for statement in body for node in ast.walk(statement) if isinstance(node, ast.stmt)}
