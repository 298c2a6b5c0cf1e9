"""Machine code on disk. An entry is named by a hash of all that it was made from, so it is never stale.

It holds a checksum, a line of JSON and the object code. Nothing that goes wrong here fails a call: a
missing, damaged or unwritable entry is simply compiled again. Code is run as it is found, so only a
folder that nobody else can write to is used.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import re
import sys
import time
from typing import Any

from jitmlir.runtime import system
from jitmlir.support.version import VERSION

MOST_BYTES = 256 << 20

_ENTRY = re.compile(r"[0-9a-f]{64}(\.\d+\.partial)?")
_CHECKSUM_BYTES = 32


def folder() -> str:
    if chosen := os.environ.get("JITMLIR_CACHE_DIR"):
        return chosen
    import platformdirs

    # For a user with no home, platformdirs raises or leaves the "~" in. Nothing is kept then.
    with contextlib.suppress(RuntimeError):
        if os.path.isabs(usual := platformdirs.user_cache_dir("jitmlir")):
            return usual
    return os.devnull


def _own_files() -> list[tuple[str, int, int]]:
    files = []
    for parent, folders, names in os.walk(os.path.dirname(os.path.dirname(__file__))):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(name for name in names if name.endswith((".py", ".pyc"))):
            with contextlib.suppress(OSError):
                status = os.stat(os.path.join(parent, name))
                files.append((name, status.st_size, status.st_mtime_ns))
    return files


#: Taken as the compiler loads, or an upgrade under a running process would file old code as new.
_OWN_FILES = _own_files()


@functools.cache
def _compiler() -> str:
    """The versions of all that makes the code. An edit to one of our files counts too."""
    import llvmlite.binding
    import numpy

    llvm = llvmlite.__version__, llvmlite.binding.llvm_version_info
    return repr((VERSION, _OWN_FILES, llvm, numpy.__version__, sys.version))


def key(*ingredients: Any) -> str:
    return hashlib.sha256(repr((_compiler(), ingredients)).encode()).hexdigest()


def _checksum(name: str, payload: bytes) -> bytes:
    return hashlib.sha256(name.encode() + payload).digest()


def load(name: str) -> tuple[Any, bytes] | None:
    try:
        with open(os.path.join(where := folder(), name), "rb") as file:
            if not (system.is_trusted(where) and system.is_trusted(file.fileno())):
                return None
            checksum, payload = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    if checksum != _checksum(name, payload):
        return None
    with contextlib.suppress(OSError):
        os.utime(os.path.join(where, name))  # which puts off its eviction
    facts, _, code = payload.partition(b"\n")
    return json.loads(facts), code


def store(name: str, facts: Any, code: bytes) -> None:
    payload, where = json.dumps(facts).encode() + b"\n" + code, folder()
    partial = os.path.join(where, f"{name}.{os.getpid()}{time.monotonic_ns()}.partial")
    try:
        os.makedirs(where, 0o700, exist_ok=True)
        if not system.is_trusted(where):
            return
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(_checksum(name, payload) + payload)
        os.replace(partial, os.path.join(where, name))
    except OSError:
        with contextlib.suppress(OSError):
            os.remove(partial)
    else:
        if name.startswith("0"):  # listing the folder is slow, so one store in 16 does it
            evict(MOST_BYTES)


def remove(name: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(os.path.join(folder(), name))


def entries() -> list[tuple[str, os.stat_result]]:
    """The least recently used first. Files that are not ours are never listed, so never removed."""
    found = []
    with contextlib.suppress(OSError), os.scandir(folder()) as listing:
        for entry in listing:
            with contextlib.suppress(OSError):  # another process may be evicting too
                found += [(entry.path, entry.stat())] if _ENTRY.fullmatch(entry.name) else []
    return sorted(found, key=lambda pair: pair[1].st_mtime)


def evict(most_bytes: int) -> None:
    found = entries()
    excess = sum(status.st_size for _, status in found) - most_bytes
    for path, status in found:
        if excess > 0 or not most_bytes:
            with contextlib.suppress(OSError):
                os.remove(path)
            excess -= status.st_size
