"""The code of one call, as text, at any stage."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from jitmlir import targets
from jitmlir.dispatch.specialisations import Specialisations
from jitmlir.driver.backend import Backend
from jitmlir.errors import FallbackError
from jitmlir.ir import printer
from jitmlir.lowering.mlir import to_mlir
from jitmlir.passes import PIPELINE
from jitmlir.runtime import host, linker
from jitmlir.support.reasons import Unsupported

STAGES = (*PIPELINE, "llvm", "asm")
DIALECTS = ("mlir", "jitmlir")


def _takes_target(plain: Callable[..., Any], args: tuple[Any, ...]) -> bool:
    """Whether the function has a parameter `target` that these arguments leave to a keyword."""
    try:
        signature = inspect.signature(plain)
        signature.bind_partial(*args, target=None)
    except (TypeError, ValueError):
        return False
    found = signature.parameters.get("target")
    return found is not None and found.kind in (found.POSITIONAL_OR_KEYWORD, found.KEYWORD_ONLY)


class Lowered:
    def __init__(self, versions: Specialisations, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        kwargs = dict(kwargs)
        cpu = None if _takes_target(versions.plain, args) else kwargs.pop("target", None)
        if cpu is not None and not (isinstance(cpu, str) and cpu in targets.CPUS):
            raise ValueError(f"target must be one of {', '.join(targets.CPUS)}, not {cpu!r}")
        target = host.host_target() if cpu is None else targets.for_cpu(targets.CPUS[cpu])
        with versions.compiling():
            try:
                compilation = versions.compilation(versions.plain, args, kwargs)
                traced = compilation.trace()
            except Unsupported as problem:
                code = getattr(versions.plain, "__code__", None)
                raise FallbackError(*versions.unit.record(problem, code)) from None
            self._backend = Backend(compilation.options, target, compilation.watches_flags(traced))
        self._function, self._texts = traced.function, {}
        for stage in PIPELINE:
            self._backend.run_passes(self._function, stage)
            self._texts[stage] = {
                "mlir": to_mlir(self._function),
                "jitmlir": printer.to_text(self._function),
            }

    def as_text(self, stage: str = "tensor", *, dialect: str = "mlir") -> str:
        """The stages before "llvm" print as MLIR, or in our own compact form if `dialect` is "jitmlir"."""
        if stage not in STAGES:
            raise ValueError(f"stage must be one of {', '.join(STAGES)}, not {stage!r}")
        if dialect not in DIALECTS:
            raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}")
        if stage in self._texts:
            return self._texts[stage][dialect]
        _, module = self._backend.to_llvm(self._function)
        return str(module) if stage == "llvm" else linker.assembly(module, self._backend.target)
