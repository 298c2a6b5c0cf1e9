"""`jitmlir cache info` and `jitmlir cache clear`."""

from __future__ import annotations

import argparse
import os

from jitmlir.runtime import disk, system


def main(given: argparse.Namespace) -> int:
    return _info() if given.action == "info" else _clear()


def _counted(entries: int) -> str:
    return "1 entry" if entries == 1 else f"{entries} entries"


def _info() -> int:
    folder, entries = disk.folder(), disk.entries()
    size = sum(status.st_size for _, status in entries)
    most = disk.MOST_BYTES >> 20
    print(f"{folder}: {_counted(len(entries))}, {size / 2**20:.1f} MiB of at most {most} MiB")
    if os.path.isdir(folder) and not system.is_trusted(folder):
        print("It is not used, because it belongs to someone else or others can write to it.")
    return 0


def _clear() -> int:
    before = len(disk.entries())
    disk.evict(0)
    left = len(disk.entries())
    failures = f", and could not remove {left}" if left else ""
    print(f"{disk.folder()}: removed {_counted(before - left)}{failures}")
    return int(bool(left))
