"""Native functions that compiled code calls when it needs the interpreter."""

from __future__ import annotations

from jitmlir.ir import frame
from jitmlir.ir.flags import FLAG_BITS
from jitmlir.ir.llvm import Module, Val
from jitmlir.runtime import capi, locks, system
from jitmlir.runtime.dispatcher import MISSED, new_array, new_zeros

#: In nanoseconds. Code that holds the GIL must offer it as often as the interpreter does.
_SAFEPOINT_INTERVAL, _SWITCH_INTERVAL = 40_000_000, 5_000_000

#: A round of a loop on threads that takes longer than this is not waited for.
_LONG_OVERDUE = 500_000_000


def generate_report(module: Module) -> None:
    """Pass raised flags to the frame's reporter. Gives -1 if it raises, and 1 if NumPy must take over."""
    fn = module.function("jitmlir_report", "i64", ["ptr", "i64"], exported=True)
    cells, site = fn.args
    from_workers = cells.offset(frame.FLAGS, "i64")
    flags = fn.call("i32", "PyUFunc_getfperr").cast("zext", "i64") | from_workers.load("i64")
    with fn.when(flags.eq(0)):
        fn.ret(0)
    from_workers.store(fn.index(0))
    verdict = fn.variable(fn.index(-1))
    with locks.letting_python_run(cells):
        code = fn.call("ptr", "PyLong_FromLongLong", site << FLAG_BITS | flags)
        answer = fn.call("ptr", "PyObject_CallOneArg", cells.offset(frame.REPORTER, "i64").load("ptr"), code)
        with fn.when(answer.ne(0)):
            verdict.set(fn.call("i64", "PyLong_AsLongLong", answer))
        fn.call("void", "Py_DecRef", code)
        fn.call("void", "Py_DecRef", answer)
    fn.call("i32", "PyUFunc_getfperr")
    fn.ret(verdict.get())


def set_aside_flags(cells: Val) -> None:
    """NumPy would clear ours, and leave its own."""
    flags = cells.offset(frame.FLAGS, "i64")
    raised = cells.fn.call("i32", "PyUFunc_getfperr").cast("zext", "i64")
    cells.fn.value("i64", f"atomicrmw or {flags}, {raised} monotonic")


def _has_passed(cells: Val, interval: Val | int) -> Val:
    """Whether it is so long since Python last ran."""
    now, last = system.nanoseconds(cells.fn), cells.offset(frame.LAST_POLL, "i64")
    with cells.fn.when(last.load("i64").eq(0)):
        last.store(now)
    return now - last.load("i64") >= interval


def generate_polls(module: Module) -> None:
    """Whether it is time for a safepoint. On threads there can be none, so that gives the exit to take."""
    fn = module.function("jitmlir_poll", "i64", ["ptr"], exported=True)
    holds_the_gil = fn.args[0].offset(frame.THREAD_STATE, "i64").load("ptr").eq(0)
    interval = holds_the_gil.select(fn.index(_SWITCH_INTERVAL), _SAFEPOINT_INTERVAL)
    fn.ret(_has_passed(fn.args[0], interval).cast("zext", "i64"))

    fn = module.function("jitmlir_poll_on_threads", "i64", ["ptr", "i64"], exported=True)
    cells, worker = fn.args
    stopped = cells.offset(frame.STOPPED, "i64")
    with fn.when(worker.eq(0) & stopped.load("i64").eq(0)), fn.when(_has_passed(cells, _LONG_OVERDUE)):
        # Nothing has been written that Python can see, and the first safepoint checks all that a later does.
        process, verdict = system.process_id(fn), fn.call("i64", "jitmlir_safepoint", cells, 0)
        # The child of a handler that forked has lost the workers, and the iterations that they had claimed.
        is_orphaned = verdict.eq(0) & system.process_id(fn).ne(process)
        verdict = is_orphaned.select(fn.index(frame.RERUN), verdict)
        fn.emit(f"store atomic {verdict}, {stopped} monotonic, align 8")
    fn.ret(fn.value("i64", f"load atomic i64, {stopped} monotonic, align 8"))


def _run_subroutine(cells: Val, steps: Val) -> Val:
    fn, null = cells.fn, cells.fn.constant("ptr", 0)
    set_aside_flags(cells)
    outcome = fn.call("ptr", "jitmlir_interpret", cells, steps.offset(3, "i64"), null, 0, null)
    with fn.count(steps.offset(1, "i64").load("i64"), steps.load("i64")) as cell:
        fn.call("void", "Py_DecRef", cells.offset(cell, "i64").load("ptr"))
        cells.offset(cell, "i64").store(null)
    fn.call("i32", "PyUFunc_getfperr")
    return outcome


def generate_leave_routine(module: Module) -> None:
    """Run the steps of an exit from a routine. Gives what its call returns, or null and an exception."""
    fn = module.function("jitmlir_leave_routine", "ptr", ["ptr", "i64"], exported=True)
    cells, number = fn.args
    locks.release_all(cells)
    exits = cells.offset(frame.ROUTINE_EXITS, "i64").load("ptr")
    fn.ret(_run_subroutine(cells, exits.offset(number, "ptr").load("ptr")))


def generate_safepoint(module: Module) -> None:
    """Run a safepoint's steps. Gives 0, or `RAISED`, or `RERUN` if Python has changed something."""
    fn = module.function("jitmlir_safepoint", "i64", ["ptr", "i64"], exported=True)
    cells, site = fn.args
    steps = cells.offset(frame.SAFEPOINTS, "i64").load("ptr").offset(site, "ptr").load("ptr")
    with locks.letting_python_run(cells):
        outcome = _run_subroutine(cells, steps)
        with fn.when(outcome.ne(MISSED)):
            fn.call("void", "Py_DecRef", outcome)
    with fn.when(steps.offset(2, "i64").load("i64").ne(0)):
        cells.offset(frame.LAST_POLL, "i64").store(system.nanoseconds(fn))
    fn.ret(outcome.eq(0).select(frame.RAISED, outcome.eq(MISSED).select(fn.index(frame.RERUN), 0)))


def generate_allocate(module: Module) -> None:
    """Replace the ndarray in an owner's cell with a new one. Gives its data, or null and an exception."""
    fn = module.function("jitmlir_allocate", "ptr", ["ptr", "i64", "i64", "i64", "ptr", "i64"], exported=True)
    cells, cell, type_number, rank, layout, is_zeroed = fn.args
    owner, null = cells.offset(cell, "i64"), fn.constant("ptr", 0)
    with locks.holding_the_gil(cells):
        fn.call("void", "Py_DecRef", owner.load("ptr"))
        dtype = fn.call("ptr", "PyArray_DescrFromType", type_number.cast("trunc", "i32"))
        result = fn.variable(null)
        with fn.when(is_zeroed.eq(0)):
            result.set(new_array(dtype, rank, layout, null, fn.index(0)))
        with fn.when(is_zeroed.ne(0)):
            result.set(new_zeros(dtype, rank, layout))
        made = result.get()
        fn.call("void", "Py_DecRef", dtype)
        owner.store(made)
    with fn.when(made.eq(0)):
        fn.ret(null)
    fn.ret(made.offset(capi.ARRAY_DATA).load("ptr"))


def generate_call(module: Module) -> None:
    """Call one of the frame's callbacks with views of some buffers. Gives its answer, or -1 if it raises."""
    fn = module.function("jitmlir_call", "i64", ["ptr", "i64", "i64", "ptr"], exported=True)
    cells, site, count, descriptions = fn.args
    set_aside_flags(cells)
    verdict, words, done = fn.variable(fn.index(-1)), fn.variable(descriptions), fn.label()
    with locks.letting_python_run(cells):
        views = fn.call("ptr", "PyTuple_New", count)
        fn.jump_if(views.eq(0), done)
        with fn.count(count) as position:
            view = fn.call("ptr", "jitmlir_array", cells, words.get(), 0)
            fn.jump_if(view.eq(0), done)
            fn.call("i32", "PyTuple_SetItem", views, position, view)
            words.set(words.get().offset(words.get().offset(4, "i64").load("i64") * 2 + 5, "i64"))
        callback = fn.call("ptr", "PyList_GetItem", cells.offset(frame.CALLBACKS, "i64").load("ptr"), site)
        answer = fn.call("ptr", "PyObject_CallObject", callback, views)
        fn.jump_if(answer.eq(0), done)
        verdict.set(fn.call("i64", "PyLong_AsLongLong", answer))
        fn.call("void", "Py_DecRef", answer)
        fn.start(done)
        fn.call("void", "Py_DecRef", views)
    fn.call("i32", "PyUFunc_getfperr")
    fn.ret(verdict.get())
