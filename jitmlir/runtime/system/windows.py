"""Windows on x86-64."""

from __future__ import annotations

import functools
import os
import struct
import sys
import sysconfig
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jitmlir.ir.llvm import Function, Val

assert sys.platform == "win32"

#: LLVM calls these of its own accord. Several libraries in a process have them, so each is looked up here.
IMPLICIT_IMPORTS = (
    *("__chkstk", "memcpy", "memmove", "memset"),
    *(name + f for name in ("ceil", "floor", "fma", "fmod", "rint", "round", "trunc") for f in ("", "f")),
)

_THIS_PROCESS, _THIS_TOKEN = -1, -4


@functools.cache
def _library(name: str) -> Any:
    import ctypes

    return ctypes.WinDLL(name)


def c_symbol(name: str) -> int | None:
    """An address in Python, or in the C library that Python and NumPy use."""
    import ctypes

    libraries = (ctypes.pythonapi, *map(_library, ("ucrtbase", "kernel32", "ntdll")))
    spellings = (name, f"_{name}")  # as in `_hypotf`
    found = (getattr(library, spelling, None) for spelling in spellings for library in libraries)
    return next((ctypes.cast(one, ctypes.c_void_p).value for one in found if one), None)


def libraries_behind(extension: str) -> list[Any]:
    """Those that a NumPy extension has loaded. Its wheel keeps them in one folder."""
    import ctypes
    import glob

    folder = os.path.dirname(os.path.dirname(extension)) + ".libs"
    return [ctypes.CDLL(path) for path in glob.glob(os.path.join(glob.escape(folder), "*blas*.dll"))]


# CPUs


def architecture() -> str:
    return sysconfig.get_platform().removeprefix("win-").replace("amd64", "x86_64")


def in_affinity() -> int:
    import ctypes

    own, everyones = ctypes.c_size_t(), ctypes.c_size_t()
    ask = _library("kernel32").GetProcessAffinityMask
    ask(ctypes.c_void_p(_THIS_PROCESS), ctypes.byref(own), ctypes.byref(everyones))
    return own.value.bit_count() or os.cpu_count() or 1  # no mask shows CPUs in several groups


def quota() -> int | None:
    return None


def cache_bytes() -> dict[str, Any]:
    """Those sizes of the data caches that can be found, by their names in a `Cpu`."""
    import ctypes

    is_cache, is_for_instructions = 2, 1
    records = ctypes.create_string_buffer(1 << 16)
    length = ctypes.c_ulong(len(records))
    if not _library("kernel32").GetLogicalProcessorInformation(records, ctypes.byref(length)):
        return {}
    fields = reversed(list(struct.iter_unpack("8xI4xB3xII4x", records.raw[: length.value])))
    return {
        f"l{level}_bytes": size
        for relation, level, size, use in fields
        if relation == is_cache and use != is_for_instructions and level <= 3 and size
    }


# Memory, processes and threads


def keep_freed_memory() -> None:
    """The heap has no such setting."""


def at_fork(
    before: Callable[[], object], in_parent: Callable[[], object], in_child: Callable[[], object]
) -> None:
    """There is no fork."""


def stack() -> tuple[int, int]:
    """The lowest address and the size of the calling thread's."""
    import ctypes

    low, high = ctypes.c_size_t(), ctypes.c_size_t()
    _library("kernel32").GetCurrentThreadStackLimits(ctypes.byref(low), ctypes.byref(high))
    return low.value, high.value - low.value


# Permissions

#: SYSTEM, the administrators, and whoever owns the file.
_ALWAYS_TRUSTED = {"S-1-5-18", "S-1-5-32-544", "S-1-3-4"}

#: To write, append, delete a child or the thing itself, change its permissions or owner, or do anything.
_RIGHTS_TO_CHANGE = 0x2 | 0x4 | 0x40 | 0x10000 | 0x40000 | 0x80000 | 0x10000000 | 0x40000000

_FILE, _OWNER_AND_ACL, _DENIES, _IS_ONLY_INHERITED = 1, 0x5, 1, 0x8


def _named(sid: int | None) -> str:
    import ctypes

    revision, count = ctypes.string_at(sid or 0, 2)
    authority, *parts = struct.unpack(f"<2x6s{count}I", ctypes.string_at(sid or 0, 8 + 4 * count))
    return "-".join(map(str, ("S", revision, int.from_bytes(authority), *parts)))


@functools.cache
def _user() -> str:
    import ctypes

    found, length = (ctypes.c_void_p * 32)(), ctypes.c_ulong()
    ask = _library("advapi32").GetTokenInformation
    is_known = ask(ctypes.c_void_p(_THIS_TOKEN), 1, found, ctypes.sizeof(found), ctypes.byref(length))
    return _named(found[0]) if is_known else ""


def is_trusted(where: str | int) -> bool:
    """Whether nobody else can write to a folder, or to an open file."""
    import ctypes
    import msvcrt

    api = _library("advapi32")
    owner, acl, entry, descriptor = (ctypes.c_void_p() for _ in range(4))
    answers = ctypes.byref(owner), None, ctypes.byref(acl), None, ctypes.byref(descriptor)
    if isinstance(where, str):
        error = api.GetNamedSecurityInfoW(where, _FILE, _OWNER_AND_ACL, *answers)
    else:
        error = api.GetSecurityInfo(
            ctypes.c_void_p(msvcrt.get_osfhandle(where)), _FILE, _OWNER_AND_ACL, *answers
        )
    if error:
        raise ctypes.WinError(error)
    try:
        if not (owner and acl):  # with no list, everyone may do anything
            return False
        writers, position = {_named(owner.value)}, 0
        while api.GetAce(acl, position, ctypes.byref(entry)):
            kind, flags, rights = struct.unpack("<BB2xI", ctypes.string_at(entry, 8))
            if kind != _DENIES and not flags & _IS_ONLY_INHERITED and rights & _RIGHTS_TO_CHANGE:
                writers.add(_named((entry.value or 0) + 8) if kind == 0 else "on some condition")
            position += 1
        return writers <= {_user(), *_ALWAYS_TRUSTED}
    finally:
        _library("kernel32").LocalFree(descriptor)


# In machine code


def nanoseconds(fn: Function) -> Val:
    ticks, rate = fn.stack("i64"), fn.stack("i64")
    fn.call("i32", "QueryPerformanceCounter", ticks)
    fn.call("i32", "QueryPerformanceFrequency", rate)
    seconds = ticks.load("i64").cast("sitofp", "double") / rate.load("i64").cast("sitofp", "double")
    return (seconds * 1e9).cast("fptosi", "i64")


def process_id(fn: Function) -> Val:
    return fn.call("i32", "GetCurrentProcessId")


def give_up_the_core(fn: Function) -> None:
    fn.call("i32", "SwitchToThread")
