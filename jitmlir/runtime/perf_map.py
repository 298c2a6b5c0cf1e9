"""Names machine code for Linux's `perf`, through the map file that it reads."""

from __future__ import annotations

import os
import struct
import sys
from contextlib import suppress

from jitmlir.ir import frame

_SYMBOL_TABLE, _FUNCTION = 2, 2


def is_wanted() -> bool:
    """By the switches with which Python itself is told to."""
    is_asked = os.environ.get("PYTHONPERFSUPPORT", "0") not in ("", "0") or "perf" in sys._xoptions
    return is_asked and sys.platform == "linux"


def announce(name: str, code: bytes, entry: int) -> None:
    """`code` is an ELF object file, whose entry point has been loaded at this address."""
    functions = _functions(code)
    own_section, own_offset, _ = functions[frame.ENTRY]
    lines = [
        f"{entry - own_offset + offset:x} {size:x} jitmlir::{name}\n"
        for section, offset, size in functions.values()
        if section == own_section
    ]
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW  # since anyone can write to that folder
    with suppress(OSError), open(os.open(f"/tmp/perf-{os.getpid()}.map", flags, 0o600), "w") as file:
        file.writelines(lines)


def _functions(code: bytes) -> dict[str, tuple[int, int, int]]:
    """The section, the offset and the size of each."""
    start, size, count = struct.unpack_from("<40xQ10xHH", code)
    sections = [struct.unpack_from("<4xI16xQQI", code, start + n * size) for n in range(count)]
    _, first, length, link = next(one for one in sections if one[0] == _SYMBOL_TABLE)
    names = code[sections[link][1] :]
    return {
        names[name : names.index(0, name)].decode(): (section, offset, size)
        for name, info, section, offset, size in struct.iter_unpack("<IBxHQQ", code[first : first + length])
        if info & 15 == _FUNCTION
    }
