"""The one exception that users see."""

from __future__ import annotations


class FallbackError(Exception):
    """Under `strict=True`, some of the function's work would have gone through the interpreter."""

    def __init__(self, reason: str, filename: str, lineno: int) -> None:
        super().__init__(reason, filename, lineno)
        self.reason, self.filename, self.lineno = reason, filename, lineno

    def __str__(self) -> str:
        return f"{self.reason} ({self.filename}, line {self.lineno})"
