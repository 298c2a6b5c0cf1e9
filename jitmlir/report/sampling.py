"""Finds where a thread's time goes, by looking at its frames from another thread. It decides nothing."""

from __future__ import annotations

import _thread
import ast
import collections
import dis
import enum
import functools
import linecache
import os
import re
import sys
import time
import types
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from jitmlir.dispatch import peeking
from jitmlir.support.builds import IS_FREE_THREADED
from jitmlir.support.ownership import is_the_compilers, is_users
from jitmlir.syntax import callers

_INTERVAL = 0.003

_ARRAY_PACKAGES = ("numpy", "scipy")

#: Our files that only pass an import on, and our functions that pass a call on to machine code.
_BYSTANDERS = ("hooks.py", "importing.py")
_FORWARDERS = ("_miss", "_first_call", "_observed", "explain")

#: Python gives up the GIL at none of these, so a thread that is found at one is in NumPy's loop.
_OPERATORS = ("BINARY_", "COMPARE_", "UNARY_", "STORE_SUBSCR", "STORE_SLICE")


class Kind(enum.Enum):
    MACHINE_CODE = "machine code"
    NUMPY = "NumPy"
    PYTHON = "Python"
    COMPILING = "compiling"


class Spot(NamedTuple):
    filename: str
    lineno: int
    function: str


Times = dict[Spot, dict[Kind, float]]


class _Request:
    """Has the main thread sample itself, since without a GIL another may not safely look at its frames."""

    def __init__(self, sample: Callable[[types.FrameType | None], None]) -> None:
        import ctypes

        self._sample = weakref.WeakMethod(sample)
        self._may_post = _thread.get_ident() == vars(_thread)["_get_main_thread_ident"]()
        api, address = ctypes.pythonapi, ctypes.c_void_p
        add = ctypes.PYFUNCTYPE(ctypes.c_int, address, address)(("Py_AddPendingCall", api))
        # Unlike a ctypes callback, this passes on a KeyboardInterrupt. It may be called at any later time.
        self._add = functools.partial(add, ctypes.cast(api["PyObject_IsTrue"], address), id(self))
        api["Py_IncRef"](ctypes.py_object(self))

    def post(self) -> None:
        if self._may_post:
            self._may_post = False
            if self._add() < 0:
                self._may_post = True

    def __bool__(self) -> bool:
        if sample := self._sample():
            sample(sys._getframe().f_back)
        self._may_post = True
        return False


class Sampler:
    """Of the thread that makes it. Its own thread is unknown to `threading`, and so to the program."""

    def __init__(self, callee: types.CodeType | None = None) -> None:
        """If the caller is about to call one function, that gets the time which has no line of its own."""
        self._callee, self._caller = callee, id(sys._getframe(1))
        self._samples = collections.defaultdict[tuple[int, int, Kind | None], float](float)
        self._codes: dict[int, tuple[types.CodeType, dict[str, Any]]] = {}
        self._is_on, self._running, self._process = True, _thread.allocate_lock(), os.getpid()
        self._running.acquire()
        self._last, thread = time.perf_counter(), _thread.get_ident()

        def look() -> None:
            self._sample(sys._current_frames().get(thread))

        _thread.start_new_thread(self._run, (_Request(self._sample).post if IS_FREE_THREADED else look,))

    def _run(self, take_a_sample: Callable[[], None]) -> None:
        try:
            while self._is_on:
                time.sleep(_INTERVAL)
                take_a_sample()
        finally:
            self._running.release()

    def _sample(self, frame: types.FrameType | None) -> None:
        now = time.perf_counter()
        seconds, self._last = now - self._last, now
        inner: list[types.CodeType] = []
        while frame and not self._is_users(frame.f_code.co_filename):
            inner.append(frame.f_code)
            frame = None if self._callee and id(frame) == self._caller else frame.f_back
        if code := frame.f_code if frame else self._callee:
            self._codes.setdefault(id(code), (code, frame.f_globals if frame else {}))
            self._samples[id(code), frame.f_lasti if frame else 0, _kind_of_callees(inner)] += seconds

    def _is_users(self, filename: str) -> bool:
        is_the_callees = self._callee is not None and filename == self._callee.co_filename
        return is_the_callees or (is_users(filename) and not filename.startswith("<string"))

    def stop(self) -> Times:
        self._is_on = False
        if os.getpid() == self._process:  # a forked child has no such thread
            self._running.acquire()
        times: Times = {}
        samples = self._samples.copy()  # a last request may still be served
        listings = {key: list(dis.get_instructions(code)) for key, (code, _) in self._codes.copy().items()}
        for (key, offset, kind), seconds in samples.items():
            (code, namespace), listing = self._codes[key], listings[key]
            position = sum(one.offset <= offset for one in listing) or 1
            at, site = listing[position - 1], _site_entered(listing[:position])
            line = site.members[0].statement.lineno if site else at.positions and at.positions.lineno
            kind = kind or (Kind.MACHINE_CODE if site else _kind_at(at, code, namespace))
            row = times.setdefault(Spot(code.co_filename, line or code.co_firstlineno, code.co_name), {})
            row[kind] = row.get(kind, 0) + seconds
        return times


def _kind_of_callees(inner: list[types.CodeType]) -> Kind | None:
    """Those that the user's line is waiting for, innermost first."""
    if not inner:
        return None
    files = [code.co_filename for code in inner]
    if is_the_compilers(files[0]) and inner[0].co_name in _FORWARDERS:
        return Kind.MACHINE_CODE
    ours = [code for code in inner if is_the_compilers(code.co_filename)]
    if any(code.co_name not in _FORWARDERS and not code.co_filename.endswith(_BYSTANDERS) for code in ours):
        return Kind.COMPILING
    is_importing = any(file.startswith("<frozen importlib") for file in files)
    return (
        Kind.PYTHON
        if is_importing or set(_ARRAY_PACKAGES).isdisjoint(files[-1].split(os.sep))
        else Kind.NUMPY
    )


def _site_entered(instructions: list[dis.Instruction]) -> Any:
    """The site whose region the last of these calls, if it does. Its arguments are plain variables."""
    if "CALL" not in instructions[-1].opname:
        return None
    plain = ("LOAD_FAST", "LOAD_DEREF", "PRECALL", "EXTENDED_ARG")
    earlier = (one for one in reversed(instructions[:-1]) if not one.opname.startswith(plain))
    method, owner = next(earlier, None), next(earlier, None)
    is_entry = method and owner and method.argval == "enter" and owner.opname == "LOAD_CONST"
    return owner.argval if owner and is_entry and hasattr(owner.argval, "members") else None


def _kind_at(instruction: dis.Instruction, code: types.CodeType, namespace: dict[str, Any]) -> Kind:
    if callers.is_a_stand_in(code):
        if instruction.opname == "RESUME":  # machine code has held the GIL until now
            return Kind.MACHINE_CODE
        words = re.findall(r"(\w+)\.", linecache.getline(code.co_filename, code.co_firstlineno))
        return Kind.NUMPY if any(_is_numpys(namespace.get(word)) for word in words) else Kind.PYTHON
    if instruction.opname.startswith(_OPERATORS):
        return Kind.NUMPY
    callee = _callee(instruction, code.co_filename) if "CALL" in instruction.opname else None
    names = [getattr(part, "id", None) or getattr(part, "attr", "") for part in _chain(callee)]
    value = namespace.get(names[-1]) if names and names[-1] not in code.co_varnames else None
    if hasattr(type(value), "_jitmlir_function"):
        return Kind.MACHINE_CODE
    is_method = len(names) > 1 and hasattr(getattr(sys.modules.get("numpy"), "ndarray", None), names[0])
    may_be_an_array = value is None or peeking.is_array(value)
    return Kind.NUMPY if _is_numpys(value) or (is_method and may_be_an_array) else Kind.PYTHON


def _is_numpys(value: Any) -> bool:
    owner = value.__name__ if type(value) is types.ModuleType else type(value).__module__
    return str(owner).partition(".")[0] in _ARRAY_PACKAGES


def _chain(node: ast.expr | None) -> list[ast.expr]:
    """For `a.b.c`: that, `a.b` and `a`."""
    if node is None:
        return []
    return [node, *_chain(node.value if isinstance(node, ast.Attribute) else None)]


def _callee(instruction: dis.Instruction, filename: str) -> ast.expr | None:
    first, last, start, end = instruction.positions or (None,) * 4
    if first is None or last is None or start is None or end is None:
        return None
    lines = [line.encode() for line in linecache.getlines(filename)[first - 1 : last]] or [b""]
    lines[-1] = lines[-1][:end]
    try:
        call = ast.parse(b"".join(lines)[start:], mode="eval").body
    except (SyntaxError, ValueError):
        return None
    return call.func if isinstance(call, ast.Call) else None
