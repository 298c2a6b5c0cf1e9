"""The kernels as a picture: in order from the top, with inputs on the left and results on the right."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from html import escape

from jitmlir.driver.kernels import Buffer, Kernel
from jitmlir.report import wording

_COLOURS = ("#3b82f6", "#10b981", "#a855f7", "#ec4899", "#06b6d4", "#84cc16")

# In pixels.
_WIDTH, _LEFT, _RIGHT, _RESULTS = 780, 210, 490, 590
_TOP, _HEIGHT, _PITCH, _LEADING = 10, 48, 84, 15

_LONGEST_LABEL, _MOST_LABELS = 40, 3


def colour(number: int) -> str:
    return _COLOURS[(number - 1) % len(_COLOURS)]


def as_svg(kernels: list[Kernel]) -> str:
    writers: dict[Buffer, int] = {}
    edges: dict[tuple[int, int], list[Buffer]] = {}
    inputs = []
    for row, kernel in enumerate(kernels):
        inputs.append([buffer for buffer in kernel.reads if buffer not in writers])
        for buffer in (buffer for buffer in kernel.reads if buffer in writers):
            edges.setdefault((writers[buffer], row), []).append(buffer)
        writers.update(dict.fromkeys(kernel.writes, row))
    passed_on = {(source, buffer) for (source, _), buffers in edges.items() for buffer in buffers}

    parts: list[str] = []
    for row, kernel in enumerate(kernels):
        results = [buffer for buffer in kernel.writes if (row, buffer) not in passed_on]
        parts += _node(row, kernel, inputs[row], results)
    parts += (_edge(*ends, buffers) for ends, buffers in edges.items())
    height = _top(len(kernels) - 1) + _HEIGHT + _TOP
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" font-size="12" '
        f'viewBox="0 0 {_WIDTH} {height}" fill="currentColor" role="img" aria-label="The graph of kernels">'
        f"{''.join(parts)}</svg>"
    )


def _top(row: int) -> int:
    return _TOP + row * _PITCH


def _text(x: int, y: float, text: str, anchor: str, weight: str = "normal") -> str:
    text = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "..."
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" font-weight="{weight}">{escape(text)}</text>'


def _arrow(path: str, x: int, y: int, degrees: int, title: str = "") -> str:
    """A path that ends at (x, y). A marker would need an id, and ids clash between a notebook's cells."""
    return (
        f'<g opacity=".65"><title>{escape(title)}</title>'
        f'<path d="{path} {x} {y}" fill="none" stroke="currentColor"/>'
        f'<path d="M0 0l-7 -3.5v7z" transform="translate({x} {y}) rotate({degrees})"/></g>'
    )


def _labels(buffers: list[Buffer]) -> list[str]:
    counts = Counter(buffer.type for buffer in buffers)
    labels = [f"{count} x " * (count > 1) + type_ for type_, count in counts.items()]
    return labels if len(labels) <= _MOST_LABELS else [*labels[: _MOST_LABELS - 1], "and others"]


def _column(x: int, middle: int, buffers: list[Buffer], anchor: str) -> Iterator[str]:
    labels = _labels(buffers)
    for n, label in enumerate(labels):
        yield _text(x, middle + 4 + _LEADING * (n - (len(labels) - 1) / 2), label, anchor)


def _node(row: int, kernel: Kernel, inputs: list[Buffer], results: list[Buffer]) -> Iterator[str]:
    top, centre, tint = _top(row), (_LEFT + _RIGHT) // 2, colour(row + 1)
    middle = top + _HEIGHT // 2
    yield (
        f'<rect x="{_LEFT}" y="{top}" width="{_RIGHT - _LEFT}" height="{_HEIGHT}" rx="6" '
        f'fill="{tint}" fill-opacity=".2" stroke="{tint}"/>'
    )
    yield _text(centre, top + 20, f"kernel {row + 1}", "middle", "bold")
    yield _text(centre, top + 37, wording.operations(kernel), "middle")
    if inputs:
        yield _arrow(f"M{_LEFT - 28} {middle}L", _LEFT, middle, 0)
        yield from _column(_LEFT - 34, middle, inputs, "end")
    if results:
        yield _arrow(f"M{_RIGHT} {middle}L", _RESULTS, middle, 0)
        yield from _column(_RESULTS + 6, middle, results, "start")


def _edge(source: int, target: int, buffers: list[Buffer]) -> str:
    label, bottom = ", ".join(_labels(buffers)), _top(source) + _HEIGHT
    if target == source + 1:
        x = _LEFT + 40
        caption = _text(x + 8, (bottom + _top(target)) / 2 + 4, label, "start")
        return _arrow(f"M{x} {bottom}L", x, _top(target), 90, label) + caption
    reach, start, end = _RIGHT + min(25 * (target - source), 110), bottom - 8, _top(target) + 8
    return _arrow(f"M{_RIGHT} {start}C{reach} {start} {reach} {end}", _RIGHT, end, 180, label)
