"""The runtime's own machine code. Each part is built when it is first needed, and stays for good."""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from jitmlir.ir.llvm import Module
from jitmlir.runtime import (
    blas_threads,
    capi,
    disk,
    dispatcher,
    host,
    linker,
    locks,
    objects,
    pool,
    services,
    system,
    thread_limits,
)
from jitmlir.support import observers
from jitmlir.support.markers import MISSING

_METH_FASTCALL_WITH_KEYWORDS = 0x82


def _generate_transforms(precision: str, module: Module) -> None:
    from jitmlir.runtime.fourier import kernels

    kernels.generate(precision, module)


#: The generators of each part, by the symbols that it exports.
_PARTS: dict[tuple[str, ...], Sequence[Callable[[Module], None]]] = {
    ("dispatch", "jitmlir_interpret", "jitmlir_report", "jitmlir_unlock"): (
        locks.generate_unlock,
        dispatcher.generate,
        services.generate_report,
    ),
    ("jitmlir_lock", "jitmlir_unlock_with_the_gil"): (locks.generate_lock,),
    ("jitmlir_parallel", "pool_state", "pool_worker"): (pool.generate,),
    ("jitmlir_call",): (services.generate_call,),
    ("jitmlir_poll", "jitmlir_poll_on_threads", "jitmlir_safepoint", "jitmlir_leave_routine"): (
        services.generate_leave_routine,
        services.generate_safepoint,
        services.generate_polls,
    ),
    objects.EXPORTS: (objects.generate,),
    ("jitmlir_item",): (objects.generate_item,),
    ("jitmlir_allocate",): (services.generate_allocate,),
    **{
        (f"jitmlir_transform_{char}", f"jitmlir_mirror_{char}"): (
            functools.partial(_generate_transforms, char),
        )
        for char in "fd"
    },
}

#: Only the parts with these run often enough to be worth good code generation.
_HOT = {"dispatch", "jitmlir_array", "jitmlir_transform_f", "jitmlir_transform_d"}

#: Whether the function being compiled allows code on disk.
uses_disk = False

_built: dict[tuple[str, ...], Any] = {}
_builders: list[threading.Thread] = []
_lock = threading.RLock()
system.hold_across_forks(_lock)


def address_of(name: str) -> int | None:
    """That of one of the runtime's own symbols, or of NumPy's."""
    exports = next((names for names in _PARTS if name in names), None)
    if exports is None:
        return _VARIABLES[name]() if name in _VARIABLES else _of_numpy(name)
    with _lock:
        if exports not in _built:
            imports, code = _object_code(exports)
            _built[exports] = link(code, exports, imports, {})
            capi.keep_for_good(_built[exports])
    return int(_built[exports][name])


def _of_numpy(name: str) -> int | None:
    if name.startswith("plan_"):
        from jitmlir.runtime.fourier import plans

        return plans.address_of(name)
    if not name.startswith(("random_", "jumps_", "layers_")):
        return capi.numpy_symbols().get(name)
    from jitmlir.runtime import generators

    return generators.address_of(name)


def build_ahead(may_use_disk: bool) -> None:
    """Start on the dispatcher, so that LLVM works on it while Python loads the rest of the compiler."""
    global uses_disk

    def build() -> None:
        with suppress(Exception):  # whoever needs it meets the same problem
            address_of("dispatch")

    if not (_built or _builders or capi.broken_assumption() or _has_chosen_stack_size()):
        uses_disk = may_use_disk
        with suppress(RuntimeError):  # no thread can be started
            (builder := threading.Thread(target=build, name="jitmlir")).start()
            _builders.append(builder)


def _has_chosen_stack_size() -> bool:
    """Whether the program has, which may leave LLVM too little. Asking resets it."""
    threading.stack_size(size := threading.stack_size())
    return size != 0


def _object_code(exports: tuple[str, ...]) -> tuple[list[str], bytes]:
    target = host.host_target()
    key = disk.key(exports, target.key, len(observers.QUESTIONS))
    if uses_disk and (found := disk.load(key)):
        return found
    module = Module(target.compares_quietly)
    for generate in _PARTS[exports]:
        generate(module)
    code = linker.object_code(
        linker.optimise(str(module), target, thoroughly=False),
        target,
        quickly=_HOT.isdisjoint(exports),
    )
    if uses_disk:
        disk.store(key, module.imports(), code)
    return module.imports(), code


def link(code: bytes, exports: Iterable[str], imports: Iterable[str], known: Mapping[str, int]) -> Any:
    """Load object code. Imports that are not ours or NumPy's are found in the process."""
    names = (*imports, *system.IMPLICIT_IMPORTS)
    addresses = {name: known.get(name) or address_of(name) or system.c_symbol(name) for name in names}
    return linker.link(code, exports, {name: address for name, address in addresses.items() if address})


def thread_pool() -> pool.Pool:
    with _lock:
        return _pool()


@functools.cache
def _pool() -> pool.Pool:
    return pool.Pool(address_of("pool_state") or 0, address_of("pool_worker") or 0)


#: The symbols that are not code.
_VARIABLES: dict[str, Callable[[], int]] = {
    "missing": lambda: id(MISSING),
    "held_locks": lambda: id(locks.HELD),
    "python_false": lambda: id(False),
    "name_acquire": lambda: id("acquire"),
    "name_release": lambda: id("release"),
    "empty_tuple": lambda: id(()),
    "thread_limit": lambda: thread_limits.current.buffer_info()[0],
    "blas_getter": lambda: blas_threads.gauge().getter,
    "blas_usual": lambda: blas_threads.gauge().usual,
    "workers_started": lambda: thread_pool().started,
    "python_none": lambda: id(None),
}


def _c_function(function: object) -> int:
    return int(capi.python_function("PyCFunction_GetFunction", ctypes.c_void_p, ctypes.py_object)(function))


for _n, (_ask, _arguments) in enumerate(observers.QUESTIONS):
    _VARIABLES[f"question_{_n}"] = functools.partial(_c_function, _ask)
    _VARIABLES[f"question_{_n}_owner"] = functools.partial(id, getattr(_ask, "__self__", None))
    _VARIABLES[f"question_{_n}_argument"] = functools.partial(id, _arguments[0] if _arguments else None)


def start_workers(most: int) -> None:
    thread_pool().grow(blas_threads.gauge().limited(most) - 1)


@functools.cache
def _method_definition() -> int:
    for builder in _builders:  # so that the program never meets it
        builder.join()
    name = b"dispatch"
    definition = (ctypes.c_int64 * 4)(
        id(name) + capi.BYTES_DATA, address_of("dispatch") or 0, _METH_FASTCALL_WITH_KEYWORDS, 0
    )
    capi.keep_for_good((name, definition))
    return ctypes.addressof(definition)


def dispatching(programs: Sequence[Any], observed: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """A built-in function that tries these programs in turn. The last must never miss.

    While a debugger or a profiler is at work, it calls `observed` instead.
    """
    table = b"".join(program.address.to_bytes(8, "little") for program in programs)
    new = capi.python_function(
        "PyCMethod_New", ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p, ctypes.c_void_p
    )
    function: Callable[..., Any] = new(_method_definition(), (table, observed, *programs), None, None)
    return function
