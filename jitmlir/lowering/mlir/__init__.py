"""Our IR as text that LLVM's `mlir-opt` accepts. docs/mlir.md gives the conventions."""

from __future__ import annotations

from jitmlir.ir.core import Op
from jitmlir.lowering.mlir import arithmetic, calls, nests, vectors  # noqa: F401 - they register translations
from jitmlir.lowering.mlir.control import in_upstream_dialects


def to_mlir(function: Op) -> str:
    return in_upstream_dialects(function, function.attrs["name"])
