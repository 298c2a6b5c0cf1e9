"""How every command turns down what it was given."""

from __future__ import annotations

import sys


def refuse(problem: str) -> int:
    """Report a mistake. Gives the exit status."""
    print(f"jitmlir: {problem}", file=sys.stderr)
    return 2
