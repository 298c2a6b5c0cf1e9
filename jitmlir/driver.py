"""One call's way through the compiler: trace, passes, LLVM, machine code."""

from __future__ import annotations

import array
from collections.abc import Callable
from typing import Any

import numpy as np

from jitmlir.dialects import OPS, TENSORS
from jitmlir.ir import verifier
from jitmlir.ir.core import Op
from jitmlir.ir.target import Target
from jitmlir.lowering.arithmetic import Mode
from jitmlir.lowering.function import ENTRY, to_llvm
from jitmlir.lowering.llvm import Module
from jitmlir.options import Options
from jitmlir.passes import PIPELINE
from jitmlir.passes.context import Context
from jitmlir.runtime import capi, host, launch, library, linker, warnings
from jitmlir.runtime.program import Program
from jitmlir.tracing import tracer
from jitmlir.tracing.guards import Guards
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.tracer import Traced
from jitmlir.tracing.values import Unsupported

#: Whether to check the IR after every pass. The tests do.
VERIFY_PASSES = False


class Compilation:
    def __init__(
        self,
        plain: Callable[..., Any],
        options: Options,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        earlier_pins: dict[Any, Any],
    ) -> None:
        self.plain, self.options = plain, options
        self._args, self._kwargs, self._earlier_pins = args, kwargs, earlier_pins
        self.t = self._new_trace(careful=False)  # even if tracing fails, its guards say when it would again

    def _new_trace(self, careful: bool) -> Trace:
        return Trace(Guards(self._args, self._kwargs), careful, self._earlier_pins, self.options.eager)

    def compile(self, hits: array.array[int]) -> Program:
        if reason := capi.broken_assumption():
            raise Unsupported(f"jitmlir cannot run machine code here: {reason}")
        target, traced = host.host_target(), self.trace()
        for stage in PIPELINE:
            self.run_passes(traced.function, target, stage)
        module, optimised = self.to_llvm(traced, target)
        code = library.link(linker.object_code(optimised, target), [ENTRY], module.imports())
        settings = launch.Settings(
            self.plain, self.options.strict, self.options.threads, self._watches_flags(traced), hits
        )
        return launch.assemble(self.t, traced, code, code[ENTRY], settings)

    def trace(self) -> Traced:
        traced = self._trace()
        # An exception from a flag must come before the writes that follow its operation.
        if traced.writes_outside and self._watches_flags(traced) and warnings.may_raise():
            self.t = self._new_trace(careful=True)
            traced = self._trace()
        return traced

    def _trace(self) -> Traced:
        try:
            with np.errstate(all="ignore"):
                traced = tracer.trace(self.t, self.plain)
        except RecursionError:
            raise Unsupported("expressions or calls nested too deeply") from None
        if VERIFY_PASSES:
            verifier.verify(traced.function, OPS, TENSORS)
        return traced

    def _watches_flags(self, traced: Traced) -> bool:
        return bool(traced.culprits) and not self.options.fastmath

    def run_passes(self, function: Op, target: Target, stage: str) -> None:
        context = Context(target, self.options.threads, self.options.fastmath)
        for entry in PIPELINE[stage]:
            if entry.name not in self.options.disable:
                entry.run(function, context)
                if VERIFY_PASSES:
                    verifier.verify(function, OPS, entry.leaves)

    def to_llvm(self, traced: Traced, target: Target) -> tuple[Module, Any]:
        """The module as it is emitted, and as LLVM has optimised it."""
        module = to_llvm(traced.function, Mode(target, self.options.fastmath, self._watches_flags(traced)))
        has_user_loops = any("of_user" in op.attrs for op in traced.function.walk())
        return module, linker.optimise(str(module), target, thoroughly=has_user_loops)
