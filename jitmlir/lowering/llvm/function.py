"""A function in the loops stage, as a module of LLVM IR."""

from __future__ import annotations

from jitmlir.ir.core import Op
from jitmlir.ir.frame import ENTRY, FrameLayout
from jitmlir.ir.llvm import Module
from jitmlir.ir.memory import is_flag_fence
from jitmlir.lowering.llvm import control, data, draws, native, objects, routines, rows  # noqa: F401 - importing a module registers its emitters
from jitmlir.lowering.llvm.aliasing import AliasClasses
from jitmlir.lowering.llvm.arithmetic import Mode
from jitmlir.lowering.llvm.emitter import Emitter


def to_llvm(function: Op, mode: Mode) -> Module:
    module, layout = Module(mode.target.compares_quietly), FrameLayout(function)
    fn = module.function(ENTRY, "i64", ["ptr"], exported=True)
    # LLVM does not know that a fence orders arithmetic, but it leaves conditional arithmetic where it is.
    mode = mode._replace(is_conditional=any(map(is_flag_fence, function.walk())))
    e = Emitter(fn, fn.args[0], fn.index(0), layout, AliasClasses(function, module), mode)
    for argument, position in layout.arguments.items():
        if argument.type.kind == "memref":
            e.bind([argument], [e.cell(position).load("ptr"), fn.index(layout.owners[argument])])
        else:
            e.values[argument] = data.from_memory(argument, e.cell(position).load(data.stored_type(argument)))
    e.region(function.body)
    fn.ret(e.finish())
    return module
