"""A position in the text of some IR, and errors that point at it."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import NoReturn, TypeVar

T = TypeVar("T")

#: The one comment that means something: where an op came from.
LOCATION = r"// line [0-9]{1,9}(?: of #\w+)?(?=[ \t\r]*(?:\n|\Z))"

_SPACE = re.compile(rf"(?:[ \t\r]+|(?!{LOCATION})//.*)*")
_compiled: Callable[[str], re.Pattern[str]] = functools.cache(re.compile)


class ParseError(ValueError):
    def __init__(self, problem: str, line: int, column: int) -> None:
        super().__init__(f"{line}:{column}: {problem}")
        self.line, self.column = line, column


class Scanner:
    """Spaces and comments are skipped. The end of a line is not, since it ends an op."""

    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0
        self.take("")

    def sees(self, pattern: str) -> bool:
        return _compiled(pattern).match(self.text, self.position) is not None

    def take(self, pattern: str) -> str | None:
        found = _compiled(pattern).match(self.text, self.position)
        if found is None:
            return None
        space = _SPACE.match(self.text, found.end())
        assert space is not None
        self.position = space.end()
        return found.group()

    def expect(self, pattern: str, what: str) -> str:
        found = self.take(pattern)
        if found is None:
            self.missing(what)
        return found

    def literal(self, text: str) -> None:
        self.expect(re.escape(text), repr(text))

    def separated(self, item: Callable[[], T], until: str = "") -> list[T]:
        """Items with commas between. There may be none only if a bracket closes them."""
        if until and self.take(re.escape(until)):
            return []
        items = [item()]
        while self.take(","):
            items.append(item())
        if until:
            self.expect(re.escape(until), f"',' or {until!r}")
        return items

    def skip_blank_lines(self) -> None:
        while self.take(r"\n|//.*"):
            pass

    def end_line(self) -> None:
        self.expect(r"\n|//.*|\Z", "the end of the line")
        self.skip_blank_lines()

    def missing(self, what: str) -> NoReturn:
        word = _compiled(r"[%^@#]?[\w.]{1,40}|.").match(self.text, self.position)
        end = "the end of the line" if self.position < len(self.text) else "the end of the text"
        self.fail(f"expected {what}, found {repr(word.group()) if word else end}")

    def fail(self, problem: str, at: int | None = None) -> NoReturn:
        at = self.position if at is None else at
        raise ParseError(problem, self.text.count("\n", 0, at) + 1, at - self.text.rfind("\n", 0, at))
