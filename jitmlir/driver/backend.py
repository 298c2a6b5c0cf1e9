"""From a traced function to object code."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from jitmlir.dialects import TRACED
from jitmlir.driver.options import Options
from jitmlir.ir import verifier
from jitmlir.ir.core import Op
from jitmlir.ir.llvm import Module
from jitmlir.ir.schedule import LoopSchedule
from jitmlir.lowering.llvm.arithmetic import Mode
from jitmlir.lowering.llvm.function import to_llvm
from jitmlir.passes import PIPELINE
from jitmlir.runtime import linker
from jitmlir.targets.pipeline import Context
from jitmlir.targets.target import Target

if TYPE_CHECKING:
    from jitmlir.driver.kernels import Kernel


class Backend(NamedTuple):
    options: Options
    target: Target
    watches_flags: bool
    verifies: bool = False
    describes: bool = False

    def compile(self, function: Op) -> tuple[list[str], bytes, list[Kernel]]:
        """The symbols that the code imports, the code, and, if it `describes` them, its kernels."""
        if self.verifies:
            verifier.verify(function, TRACED)
        self.run_passes(function, "tensor")
        self.run_passes(function, "linalg")
        kernels = []
        if self.describes:
            from jitmlir.driver.kernels import kernels_in

            kernels = kernels_in(function.body)
        self.run_passes(function, "loops")
        module, optimised = self.to_llvm(function)
        return module.imports(), linker.object_code(optimised, self.target), kernels

    def run_passes(self, function: Op, stage: str) -> None:
        context = Context(self.target, self.options.threads, self.options.fastmath)
        for entry in self.target.pipeline(stage, PIPELINE[stage]):
            if entry.name not in self.options.disable:
                entry.run(function, context)
                if self.verifies:
                    verifier.verify(function, entry.leaves)

    def to_llvm(self, function: Op) -> tuple[Module, Any]:
        """The module as it is emitted, and as LLVM has optimised it."""
        module = to_llvm(function, Mode(self.target, self.options.fastmath, self.watches_flags))
        has_user_loops = any(LoopSchedule(op.attrs).of_user for op in function.walk())
        return module, linker.optimise(str(module), self.target, thoroughly=has_user_loops)
