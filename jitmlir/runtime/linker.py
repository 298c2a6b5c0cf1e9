"""LLVM IR text to machine code, and machine code into this process."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import llvmlite.binding as llvm
from llvmlite.binding.newpassmanagers import NewPassManager

from jitmlir.runtime import system
from jitmlir.targets.target import Target

_library_numbers = itertools.count()

system.hold_across_forks(llvm.ffi.lib._lock)


@functools.cache
def _machine(target: Target, level: int = 2) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if not target.triple.startswith(llvm.get_process_triple()):
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    # Windows has only LLVM's older linker, which may put code and its constants gigabytes apart.
    reloc, model = ("static", "large") if "windows" in target.triple else ("pic", "small")
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=level, reloc=reloc, codemodel=model
    )


#: LLVM keeps 9 KB of each unloaded library until its session ends, so a session serves only this many.
_LIBRARIES_PER_SESSION = 64

#: Each loaded library's session, where the garbage collector cannot end it before the library.
_sessions: dict[int, Any] = {}


@functools.lru_cache(maxsize=1)
def _session(generation: int) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=sys.platform != "win32", suppress_errors=True)


class Library:
    """Maps each export to its address, and unloads when dropped."""

    def __init__(self, builder: Any) -> None:
        self._number = next(_library_numbers)
        self._tracker: Any = None
        session = _session(self._number // _LIBRARIES_PER_SESSION)
        self._tracker = builder.link(session, f"jitmlir{self._number}")
        _sessions[self._number] = session

    def __getitem__(self, name: str) -> int:
        return int(self._tracker[name])

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        # Worker threads may still be in this code while the interpreter shuts down.
        if not is_finalizing() and self._tracker is not None:
            self._tracker.close()
            del _sessions[self._number]


def optimise(text: str, target: Target, thoroughly: bool) -> Any:
    """Explicit vector code needs only a few passes; the user's scalar loops need them all."""
    machine = _machine(target)
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    builder = llvm.create_pass_builder(machine, options)
    if thoroughly:
        passes = builder.getModulePassManager()
    else:
        passes = llvm.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
    passes.run(module, builder)
    # llvmlite's own destructor misses this, and leaks 82 KB each time.
    NewPassManager._dispose(passes)
    passes.detach()
    return module


def assembly(module: Any, target: Target) -> str:
    return str(_machine(target).emit_assembly(module))


def object_code(module: Any, target: Target, quickly: bool = False) -> bytes:
    return bytes(_machine(target, 0 if quickly else 2).emit_object(module))


def link(code: bytes, exports: Iterable[str], imports: Mapping[str, int]) -> Any:
    """Load object code. The result maps each export to its address, and unloads when dropped."""
    library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name, address in imports.items():
        library.import_symbol(name, address)
    for name in exports:
        library.export_symbol(name)
    return Library(library)
