"""The one exception that users see, and the place that it points to."""

from __future__ import annotations

from types import CodeType


class FallbackError(Exception):
    """Under `strict=True`, some of the function's work would have gone through the interpreter."""

    def __init__(self, reason: str, filename: str, lineno: int) -> None:
        super().__init__(reason, filename, lineno)
        self.reason, self.filename, self.lineno = reason, filename, lineno

    def __str__(self) -> str:
        return f"{self.reason} ({self.filename}, line {self.lineno})"


def start_of(code: CodeType | None) -> tuple[str, int]:
    """The file and line to blame when no one statement is at fault."""
    return (code.co_filename, code.co_firstlineno) if code else ("<unknown>", 0)
