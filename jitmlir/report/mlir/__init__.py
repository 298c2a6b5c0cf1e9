"""Our IR as text that LLVM's `mlir-opt` accepts. docs/mlir.md gives the conventions."""

from __future__ import annotations

from jitmlir.ir.core import Op
from jitmlir.report.mlir import arithmetic, calls, nests, vectors  # noqa: F401 - they register translations
from jitmlir.report.mlir.control import in_upstream_dialects
from jitmlir.report.mlir.own_dialect import in_own_dialect


def to_mlir(function: Op, stage: str) -> str:
    translate = in_own_dialect if stage == "tensor" else in_upstream_dialects
    return translate(function, function.attrs["name"])
