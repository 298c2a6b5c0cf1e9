"""The code of one call, as text, at any stage."""

from __future__ import annotations

from typing import Any

from jitmlir.backend import Backend
from jitmlir.errors import FallbackError
from jitmlir.ir import printer
from jitmlir.passes import PIPELINE
from jitmlir.runtime import host, linker
from jitmlir.specialisations import Specialisations
from jitmlir.tracing.values import Unsupported

STAGES = (*PIPELINE, "llvm", "asm")
DIALECTS = ("mlir", "jitmlir")


class Lowered:
    def __init__(self, versions: Specialisations, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        try:
            compilation = versions.compilation(versions.plain, args, kwargs)
            traced = compilation.trace()
        except Unsupported as problem:
            raise FallbackError(
                *versions.workshop.note_fallback(problem, getattr(versions.plain, "__code__", None))
            ) from None
        self._backend = Backend(compilation.options, host.host_target(), compilation.watches_flags(traced))
        self._function, self._texts = traced.function, {}
        for stage in PIPELINE:
            self._backend.run_passes(self._function, stage)
            self._texts[stage] = printer.to_text(self._function)

    def as_text(self, stage: str = "tensor", *, dialect: str = "mlir") -> str:
        if stage not in STAGES:
            raise ValueError(f"stage must be one of {', '.join(STAGES)}, not {stage!r}")
        if dialect not in DIALECTS:
            raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}")
        if stage in self._texts:
            return self._texts[stage]
        _, module = self._backend.to_llvm(self._function)
        return str(module) if stage == "llvm" else linker.assembly(module, self._backend.target)
