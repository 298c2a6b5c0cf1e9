"""A report as HTML. Text takes the page's colour over translucent tints, so any theme suits it."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from jitmlir.driver.kernels import Kernel
from jitmlir.report import graph, times, wording
from jitmlir.report.listing import Listing

_STYLE = """
.jitmlir { font: 13px/1.5 system-ui, sans-serif; text-align: left }
.jitmlir p { margin: 0 0 4px }
.jitmlir .title { margin-top: 14px; overflow-wrap: anywhere }
.jitmlir .faint { opacity: .7 }
.jitmlir .scroll { overflow-x: auto; margin-top: 6px }
.jitmlir .source { display: grid; grid-template-columns: max-content max-content 1fr; gap: 1px 10px;
  padding: 6px 10px; border: 1px solid #8886; border-radius: 6px }
.jitmlir .code, .jitmlir .number { font-family: ui-monospace, monospace; white-space: pre }
.jitmlir .number { text-align: right; opacity: .6; user-select: none }
.jitmlir .mark { padding: 1px 6px; margin-right: 3px; border-radius: 4px; user-select: none }
.jitmlir .scalar { background: #8884 }
.jitmlir .python { background: #f59e0b55 }
.jitmlir .note { grid-column: 3; padding: 2px 8px; margin: 2px 0; max-width: 70ch;
  border-left: 3px solid #f59e0b; background: #f59e0b1c }
.jitmlir .kernels { display: grid; grid-template-columns: max-content 1fr; gap: 6px 10px; margin-top: 14px }
"""


def as_html(summary: list[str], listings: list[Listing], kernels: list[Kernel], rows: list[list[str]]) -> str:
    headline, *rest = map(escape, summary)
    parts = [f"<style>{_STYLE}</style><p><b>{headline}</b></p>", *(f"<p>{line}</p>" for line in rest)]
    parts += [times.as_html(rows)] if rows else []
    for listing in listings:
        parts += _source(listing)
    if kernels:
        parts.append(f'<div class="scroll">{graph.as_svg(kernels)}</div>')
        parts.append(f'<div class="kernels">{"".join(map(_facts, enumerate(kernels, 1)))}</div>')
    # These classes stop MathJax from taking the dollar signs in source text for formulae.
    return f'<div class="jitmlir tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _mark(kind: str, text: str, kernel: int = 0) -> str:
    tint = f' style="background: {graph.colour(kernel)}55"' if kind == "kernel" else ""
    return f'<span class="mark {kind}"{tint}>{text}</span>'


def _source(listing: Listing) -> Iterator[str]:
    name, filename = escape(listing.name), escape(listing.filename)
    yield f'<p class="title"><b>{name}</b> <span class="faint">in {filename}</span></p>'
    yield '<div class="scroll source">'
    for row in listing.rows:
        marks = "".join(_mark(kind, text, *row.kernels[:1]) for kind, text in wording.marks(row))
        yield f'<div>{marks}</div><div class="number">{row.lineno}</div>'
        yield f'<div class="code">{escape(row.text)}</div>'
        for reason in row.reasons:
            advice = escape(reason.code.advice)
            yield f'<div class="note"><b>Left to Python: {escape(reason.text)}</b><br>{advice}</div>'
    yield "</div>"


def _facts(numbered: tuple[int, Kernel]) -> str:
    number, kernel = numbered
    what = escape(f"{wording.lines(kernel)}: {wording.operations(kernel)}")
    how = escape(f"{wording.schedule(kernel)}; {wording.cost(kernel)}")
    mark = _mark("kernel", f"kernel {number}", number)
    return f'<div>{mark}</div><div>{what}<br><span class="faint">{how}</span></div>'
