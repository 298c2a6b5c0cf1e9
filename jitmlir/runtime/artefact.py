"""What compiling gives: guards, launch steps and machine code, with no address in any of them.

As in an object file, whatever must be an address is a reference, which loading resolves. The steps are
plain JSON and the code is bytes, so they can be stored, and loaded with another process's constants.
"""

from __future__ import annotations

import array
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from jitmlir.ir import frame
from jitmlir.runtime import capi, library
from jitmlir.runtime.dispatcher import STEPS

#: A number, or one of these references:
#: - ["object", n]: constant number n
#: - ["data", n]: the items of that constant, which is an `array.array`
#: - ["symbol", name]: the code's entry, or something of the runtime's, NumPy's or Python's
#: - ["table", words]: more words, laid out apart
Word: TypeAlias = "int | list[Any]"


class Artefact(NamedTuple):
    steps: list[Word]
    constants: list[Any]
    code: bytes = b""
    imports: Mapping[str, int | None] = {}  # each with the constant that is its address, if it is no symbol


class Loaded:
    """An artefact in this process. It holds all that the program at `address` points to."""

    def __init__(self, artefact: Artefact) -> None:
        steps, self._constants, code, imports = artefact
        given = {name: self._constants[n] for name, n in imports.items() if n is not None}
        self._code = library.link(code, [frame.ENTRY], imports, given) if code else None
        self._tables: list[array.array[int]] = []
        self.address = self._table(steps)

    @property
    def entry(self) -> int:
        return self._resolved("symbol", frame.ENTRY)

    def _table(self, words: list[Word]) -> int:
        numbers = [(word if isinstance(word, int) else self._resolved(*word)) % 2**64 for word in words]
        self._tables.append(array.array("Q", [*numbers, 0]))
        return self._tables[-1].buffer_info()[0]

    def _resolved(self, kind: str, to: Any) -> int:
        if kind == "object":
            return id(self._constants[to])
        if kind == "data":
            return int(self._constants[to].buffer_info()[0])
        if kind == "table":
            return self._table(to)
        if to == frame.ENTRY and self._code:
            return int(self._code[to])
        found = library.address_of(to)
        return capi.address_of(to) if found is None else found


_UNGUARDED = Artefact(
    [frame.HEADER_CELLS, frame.HEADER_CELLS, ["object", 0], STEPS["forward"].opcode], [None]
)


def forwarding(function: Callable[..., Any], guarded: Artefact = _UNGUARDED) -> Loaded:
    """A program that has only guards, with this in the place of its plain function."""
    return Loaded(guarded._replace(constants=[function, *guarded.constants[1:]]))
