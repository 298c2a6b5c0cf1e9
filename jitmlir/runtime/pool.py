"""The thread pool: native workers that spin briefly, then sleep, and never touch the interpreter.

Each thread starts on its own share of a job, so that it finds its data in its own cache on the next
one, and then takes what others have not claimed. The caller never waits for a worker that has not
turned up, so a forked child, whose workers are gone, still finishes.

Python warns of a fork in a process that has threads, so the workers end before one. The next call that
needs them starts them again.

A job's cells are plain, and are ordered by two sequentially consistent counters. Raising `_JOB` publishes
them. A worker raises `_INSIDE` and then reads `_JOB` again, while the caller closes `_JOB` and then reads
`_INSIDE`, so one of the two sees the other. Lowering `_INSIDE` publishes what the worker wrote.
"""

from __future__ import annotations

import ctypes
import sys
import threading
import time

from jitmlir.ir import frame
from jitmlir.ir.llvm import Function, Module, Val
from jitmlir.runtime import capi, host, system
from jitmlir.runtime.system import MAX_THREADS

_SPIN_NANOSECONDS, _SPINS_PER_YIELD = 200_000, 128
_MOST_SECONDS_TO_END = 2

# Cells of the pool's state, in groups of 16 so that writers do not share a cache line.
_JOB, _BODY, _CONTEXT, _COUNT, _THREADS, _FAILED = range(6)  # _JOB is odd while a job is open
_INSIDE, _FLAGS = 16, 17
_BUSY, _STARTED = 32, 33
_FIRST_THREAD, _CELLS_PER_THREAD = 48, 32
_CLAIMED, _ASLEEP, _LOCK = 0, 16, 17
_DISMISSED, _ENDED = 18, 19  # _ENDED is the system's id of a thread that has ended, or -1 if it never began
_STATE_CELLS = _FIRST_THREAD + MAX_THREADS * _CELLS_PER_THREAD


def _cell(fn: Function, position: int, thread: Val | None = None) -> Val:
    state = fn.address("pool_state")
    if thread is None:
        return state.offset(position, "i64")
    return state.offset(thread * _CELLS_PER_THREAD + (_FIRST_THREAD + position), "i64")


def _read(cell: Val) -> Val:
    return cell.fn.value("i64", f"load atomic i64, {cell} seq_cst, align 8")


def _update(operation: str, cell: Val, number: Val | int) -> Val:
    return cell.fn.value("i64", f"atomicrmw {operation} {cell}, {cell.fn.index(number)} seq_cst")


def _pause(fn: Function) -> None:
    if hint := host.host_target().spin_hint:
        fn.call("void", hint[0], *(fn.constant("i32", operand) for operand in hint[1:]))


def _generate_work(module: Module) -> None:
    fn = module.function("work", "void", ["i64"], attributes="noinline")
    (me,) = fn.args
    count, threads = _cell(fn, _COUNT).load("i64"), _cell(fn, _THREADS).load("i64")
    share = (count + threads - 1) / threads
    with fn.count(threads) as turn, fn.forever() as exhausted:
        victim = (me + turn < threads).select(me + turn, me + turn - threads)
        claimed, length = _cell(fn, _CLAIMED, victim), share.intrinsic("smin", count - victim * share)
        fn.jump_if((_read(claimed) >= length) | _read(_cell(fn, _FAILED)).ne(0), exhausted)
        offset = _update("add", claimed, 1)
        fn.jump_if(offset >= length, exhausted)
        body, context = _cell(fn, _BODY).load("ptr"), _cell(fn, _CONTEXT).load("ptr")
        status = fn.call("i64", body, context, victim * share + offset, me)
        with fn.when(status.ne(0)):
            # The least status wins, so that a Python exception is never lost.
            _update("umax", _cell(fn, _FAILED), ~status)
    fn.ret()


def _generate_worker(module: Module) -> None:
    fn = module.function("pool_worker", "void", ["i64"], exported=True)
    (me,) = fn.args
    seen, idle_since = fn.variable(fn.index(0)), fn.variable(system.nanoseconds(fn))
    with fn.count(2**62) as spins:
        with fn.when(_read(_cell(fn, _DISMISSED, me)).ne(0)):
            _update("xchg", _cell(fn, _ENDED, me), fn.call("i64", "PyThread_get_thread_native_id"))
            fn.ret()
        job = _read(_cell(fn, _JOB))
        with fn.when((job & 1).ne(0) & job.ne(seen.get())):
            seen.set(job)
            _update("add", _cell(fn, _INSIDE), 1)
            with fn.when(_read(_cell(fn, _JOB)).eq(job) & (me < _read(_cell(fn, _THREADS)))):
                fn.call("i32", "PyUFunc_getfperr")
                fn.call("void", "work", me)
                flags = fn.call("i32", "PyUFunc_getfperr").cast("zext", "i64")
                with fn.when(flags.ne(0)):
                    _update("or", _cell(fn, _FLAGS), flags)
                idle_since.set(system.nanoseconds(fn))
            _update("sub", _cell(fn, _INSIDE), 1)
        _pause(fn)
        with fn.when((spins & (_SPINS_PER_YIELD - 1)).eq(0)):  # it may have been woken on the caller's core
            system.give_up_the_core(fn)
        with fn.when(system.nanoseconds(fn) - idle_since.get() > _SPIN_NANOSECONDS):
            _update("xchg", _cell(fn, _ASLEEP, me), 1)
            stay_up = fn.variable(_read(_cell(fn, _JOB)).ne(job))
            with fn.when(stay_up.get()):  # unless a caller is already releasing the lock
                stay_up.set(_update("xchg", _cell(fn, _ASLEEP, me), 0).ne(0))
            with fn.when(~stay_up.get()):
                fn.call(
                    "i32", "PyThread_acquire_lock", _cell(fn, _LOCK, me).load("ptr"), fn.constant("i32", 1)
                )
            idle_since.set(system.nanoseconds(fn))
    fn.ret()


def _generate_parallel(module: Module) -> None:
    """Run `body(context, i, thread)` for each i below `count`, until one gives a non-zero status."""
    fn = module.function("jitmlir_parallel", "i64", ["ptr", "ptr", "ptr", "i64", "i64"], exported=True)
    cells, body, context, count, worthwhile = fn.args
    threads = cells.offset(frame.THREADS, "i64").load("i64").intrinsic("smin", count)
    alone = fn.variable((threads < 2) | worthwhile.eq(0))
    with fn.when(~alone.get()):
        alone.set(_update("xchg", _cell(fn, _BUSY), 1).ne(0))
    with fn.when(alone.get()):
        with fn.count(count) as n:
            status = fn.call("i64", body, context, n, 0)
            with fn.when(status.ne(0)):
                fn.ret(status)
        fn.ret(0)
    with fn.count(threads) as thread:
        _cell(fn, _CLAIMED, thread).store(fn.index(0))
    for position, value in {_BODY: body, _CONTEXT: context, _COUNT: count, _THREADS: threads}.items():
        _cell(fn, position).store(value)
    _cell(fn, _FAILED).store(fn.index(0))
    last_job = _update("add", _cell(fn, _JOB), 1)
    with fn.count(threads, 1) as thread:
        asleep = _cell(fn, _ASLEEP, thread)
        with fn.when(_read(asleep).ne(0)), fn.when(_update("xchg", asleep, 0).ne(0)):
            fn.call("void", "PyThread_release_lock", _cell(fn, _LOCK, thread).load("ptr"))
    fn.call("void", "work", 0)
    _update("xchg", _cell(fn, _JOB), last_job + 2)  # even, though a fork meanwhile may have reset it
    with fn.count(2**62) as spins:
        with fn.when(_read(_cell(fn, _INSIDE)).eq(0)):
            with fn.when(_read(_cell(fn, _FLAGS)).ne(0)):
                flags = cells.offset(frame.FLAGS, "i64")
                flags.store(flags.load("i64") | _update("xchg", _cell(fn, _FLAGS), 0))
            failed = _cell(fn, _FAILED).load("i64")
            fn.emit(f"store atomic i64 0, {_cell(fn, _BUSY)} release, align 8")
            fn.ret(failed.eq(0).select(0, ~failed))
        _pause(fn)
        with fn.when(spins > 1000):  # the worker may be waiting for this very core
            system.give_up_the_core(fn)
            poll = cells.offset(frame.WHILE_WAITING, "i64").load("ptr")
            with fn.when(poll.ne(0)):
                fn.call("i64", poll, cells, 0)


def generate(module: Module) -> None:
    module.define("pool_state", f"global [{_STATE_CELLS} x i64] zeroinitializer, align 128")
    _generate_work(module)
    _generate_worker(module)
    _generate_parallel(module)


class Pool:
    def __init__(self, state: int, worker: int) -> None:
        self._state = (ctypes.c_int64 * _STATE_CELLS).from_address(state)
        self._worker = worker
        #: The address of the number of workers that have been started.
        self.started = state + 8 * _STARTED
        self._growing = threading.Lock()
        system.at_fork(self._dismiss, lambda: None, self._reset)

    def _reset(self) -> None:
        ctypes.memset(self._state, 0, ctypes.sizeof(self._state))
        self._growing = threading.Lock()

    def _cells_of(self, thread: int) -> ctypes.Array[ctypes.c_int64]:
        first = _FIRST_THREAD + thread * _CELLS_PER_THREAD
        return (ctypes.c_int64 * _CELLS_PER_THREAD).from_buffer(self._state, 8 * first)

    def grow(self, workers: int) -> None:
        if (growing := self._growing).acquire(blocking=False):  # or make do with those there are
            try:
                self._start(workers)
            finally:
                growing.release()

    def _start(self, workers: int) -> None:
        word = ctypes.c_int64
        new_lock = capi.python_function("PyThread_allocate_lock", word)
        acquire = capi.python_function("PyThread_acquire_lock", ctypes.c_int, word, ctypes.c_int)
        start = capi.python_function("PyThread_start_new_thread", ctypes.c_long, word, word)
        while self._state[_STARTED] < workers:
            self._state[_STARTED] = thread = self._state[_STARTED] + 1
            cells = self._cells_of(thread)
            cells[_DISMISSED] = cells[_ENDED] = cells[_ASLEEP] = 0
            cells[_LOCK] = cells[_LOCK] or new_lock()
            acquire(cells[_LOCK], 0)
            if start(self._worker, thread) == -1:  # the other threads do its share
                cells[_ENDED] = -1

    def _dismiss(self) -> None:
        """End the workers, unless a call may be using them: Python then has a thread of its own to warn of.

        A worker ends only between jobs, and its number is not given out again until it has.
        """
        if not self._state[_STARTED] or self._state[_BUSY] or len(sys._current_frames()) > 1:
            return
        release = capi.python_function("PyThread_release_lock", None, ctypes.c_int64)
        deadline = time.monotonic() + _MOST_SECONDS_TO_END
        while self._state[_STARTED] and time.monotonic() < deadline:
            workers = [self._cells_of(thread + 1) for thread in range(self._state[_STARTED])]
            for cells in workers:
                cells[_DISMISSED] = 1
                if cells[_ASLEEP]:
                    cells[_ASLEEP] = 0
                    release(cells[_LOCK])
            if not all(system.is_gone(cells[_ENDED]) for cells in workers):
                time.sleep(1e-5)
            elif len(workers) == self._state[_STARTED]:  # a signal handler may have started more
                self._state[_STARTED] = 0
