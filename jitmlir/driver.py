"""One call's way through the compiler: trace, passes, LLVM, machine code."""

from __future__ import annotations

import array
import ast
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
from jitmlir.report.kernels import Kernel, kernels_in
from jitmlir.runtime import host, launch, library, linker, warnings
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
        ignored: frozenset[int] = frozenset(),
    ) -> None:
        """The arguments at the `ignored` positions are neither read nor guarded."""
        self.kernels: list[Kernel] = []
        self._ignored = ignored
        self.plain, self.options = plain, options
        self._args, self._kwargs, self._earlier_pins = args, kwargs, earlier_pins
        self.t = self._new_trace(careful=False)  # even if tracing fails, its guards say when it would again

    def _new_trace(self, careful: bool) -> Trace:
        guards, options = Guards(self._args, self._kwargs), self.options
        return Trace(guards, careful, self._earlier_pins, options.eager, may_call_python=not options.strict)

    def statement(self) -> ast.stmt | None:
        """Where tracing stopped, in the outermost function."""
        return self.t.frames[0].statement if self.t.frames else None

    def pin_assumptions(self) -> None:
        """Make the guards cover what machine code would have checked, since there will be none."""
        self.t.pin_sources(self.t.assumed)

    def compile(self, traced: Traced, otherwise: Callable[..., Any], hits: array.array[int]) -> Program:
        """The program calls `otherwise` if Python must do the work after all."""
        target = host.host_target()
        for stage in PIPELINE:
            self.run_passes(traced.function, target, stage)
            self.kernels += kernels_in(traced.function.body) if stage == "linalg" else ()
        module, optimised = self.to_llvm(traced, target)
        code = library.link(
            linker.object_code(optimised, target), [ENTRY], module.imports(), self.t.native_symbols
        )
        settings = launch.Settings(
            otherwise, self.options.strict, self.options.threads, self._watches_flags(traced), hits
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
                traced = tracer.trace(self.t, self.plain, self._ignored)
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
