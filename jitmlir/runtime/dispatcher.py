"""The native entry point of every decorated function.

It tries each specialisation's program in turn. A program is a list of the steps below: they fetch
and check what the trace read from outside, run the machine code, and build the result. Keeping these
as data means that a guard costs no compile time, and that machine code holds no Python address.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from jitmlir.ir import frame
from jitmlir.ir.llvm import Module, Val
from jitmlir.runtime import capi, locks
from jitmlir.support import observers
from jitmlir.support.builds import IS_FREE_THREADED

#: What `fetch` does with its callee's result.
BORROWED, OWNED, REQUIRED = range(3)

#: In the layout that `array` checks: an extent or a stride that may be anything.
ANY = -(2**63)

#: What a program may end with, besides an object, or null and an exception.
MISSED, FORWARDED = 1, 2

_PY_EQ = 2

_MOST_UNSEEN_CALLS = 1000


class Machine:
    """The interpreter of steps while its code is being generated."""

    def __init__(self, module: Module) -> None:
        parameters = ["ptr", "ptr", "ptr", "i64", "ptr"]
        self.fn = fn = module.function("jitmlir_interpret", "ptr", parameters, exported=True)
        self.frame, first_step, self.args, self.nargs, self.kwnames = fn.args
        self.null, self.pc = fn.constant("ptr", 0), fn.variable(first_step)
        self.next, self.miss, self.leave, self.run_plain = (fn.label() for _ in range(4))

    def at(self, cell: Val | int) -> Val:
        return self.frame.offset(cell, "i64")

    def object(self, cell: Val) -> Val:
        return self.at(cell).load("ptr")

    def number(self, cell: Val) -> Val:
        return self.at(cell).load("i64")

    def require(self, condition: Val) -> None:
        self.fn.jump_if(~condition, self.miss)

    def keep(self, cell: Val, borrowed: Val) -> None:
        self.fn.call("void", "Py_IncRef", borrowed)
        self.at(cell).store(borrowed)

    def adopt(self, cell: Val, made: Val, on_failure: str) -> None:
        self.at(cell).store(made)
        self.fn.jump_if(made.eq(0), on_failure)

    def equal(self, left: Val, right: Val) -> Val:
        return self.fn.call(
            "i32", "PyObject_RichCompareBool", left, right, self.fn.constant("i32", _PY_EQ)
        ).eq(1)

    def call_python(self, function: Val) -> Val:
        """Call one of our own functions of no argument. The result is only good for its identity."""
        result = self.fn.call("ptr", "PyObject_CallNoArgs", function)
        self.fn.jump_if(result.eq(0), self.leave)
        self.fn.call("void", "Py_DecRef", result)
        return result


def new_array(dtype: Val, rank: Val, layout: Val, data: Val, flags: Val) -> Val:
    """An ndarray whose shape, then strides, lie at `layout`. NumPy allocates it if `data` is null."""
    fn = dtype.fn
    fn.call("void", "Py_IncRef", dtype)
    head = fn.address("PyArray_Type"), dtype, rank.cast("trunc", "i32"), layout, layout.offset(rank, "i64")
    return fn.call(
        "ptr", "PyArray_NewFromDescr", *head, data, flags.cast("trunc", "i32"), fn.constant("ptr", 0)
    )


def new_zeros(dtype: Val, rank: Val, shape: Val) -> Val:
    """In C order."""
    fn = dtype.fn
    fn.call("void", "Py_IncRef", dtype)
    return fn.call("ptr", "PyArray_Zeros", rank.cast("trunc", "i32"), shape, dtype, fn.constant("i32", 0))


def _field(item: Val, offset: int, type_: str = "ptr") -> Val:
    return item.offset(offset).load(type_)


class Step(NamedTuple):
    opcode: int
    operand_types: list[str]
    emit: Callable[..., None]


STEPS: dict[str, Step] = {}


def step(operand_types: str) -> Callable[[Callable[..., None]], None]:
    """Declare a step. Each letter is an operand: `i` for a number or a cell, `p` for an address."""

    def declare(emit: Callable[..., None]) -> None:
        STEPS[emit.__name__] = Step(len(STEPS), ["i64" if c == "i" else "ptr" for c in operand_types], emit)

    return declare


# Fetching and checking


@step("iipi")
def arguments(m: Machine, first_cell: Val, positional: Val, keywords: Val, total: Val) -> None:
    m.require(m.nargs.eq(positional))
    with m.fn.when(m.kwnames.ne(keywords)):
        empty = m.fn.address("empty_tuple")
        m.require(m.equal(m.kwnames.eq(0).select(empty, m.kwnames), keywords.eq(0).select(empty, keywords)))
    with m.fn.count(total) as n:
        m.keep(first_cell + n, m.args.offset(n, "ptr").load("ptr"))


@step("ip")
def constant(m: Machine, cell: Val, item: Val) -> None:
    m.keep(cell, item)


@step("ipiii")
def fetch(m: Machine, cell: Val, function: Val, source: Val, argument: Val, mode: Val) -> None:
    """cell = function(source, argument), for any C function of one or two words that gives an object."""
    _take(m, cell, m.fn.call("ptr", function, m.number(source), argument), mode)


@step("ipiii")
def fetch_from(m: Machine, cell: Val, function: Val, item: Val, argument: Val, mode: Val) -> None:
    """The same, of an object that never changes."""
    _take(m, cell, m.fn.call("ptr", function, item, argument), mode)


def _take(m: Machine, cell: Val, found: Val, mode: Val) -> None:
    m.at(cell).store(found)
    with m.fn.when(found.eq(0)):
        m.fn.jump_if(mode.eq(REQUIRED), m.leave)
        m.fn.call("void", "PyErr_Clear")
        m.keep(cell, m.fn.address("missing"))
        m.fn.jump(m.next)
    with m.fn.when(mode.eq(BORROWED)):
        m.fn.call("void", "Py_IncRef", found)


@step("iii")
def between(m: Machine, cell: Val, low: Val, high: Val) -> None:
    """With equal bounds, this checks an object's identity or a number's bits."""
    m.require((m.number(cell) - low).compare("ule", high - low))


@step("ip")
def has_type(m: Machine, cell: Val, type_: Val) -> None:
    m.require(_field(m.object(cell), capi.TYPE).eq(type_))


@step("ii")
def has_length(m: Machine, cell: Val, length: Val) -> None:
    m.require(_field(m.object(cell), capi.SIZE, "i64").eq(length))


@step("ip")
def equals(m: Machine, cell: Val, item: Val) -> None:
    m.require(m.equal(m.object(cell), item))


@step("iii")
def same(m: Machine, left: Val, right: Val, expected: Val) -> None:
    """Whether two cells hold one object or number is as `expected` says."""
    m.require(m.number(left).eq(m.number(right)).eq(expected.ne(0)))


@step("ii")
def unbox_int(m: Machine, cell: Val, source: Val) -> None:
    overflow = m.fn.stack("i32")
    m.at(cell).store(m.fn.call("i64", "PyLong_AsLongLongAndOverflow", m.object(source), overflow))
    m.require(overflow.load("i32").eq(0))


@step("iii")
def unbox(m: Machine, cell: Val, source: Val, mask: Val) -> None:
    """The bits of a Python float or a NumPy scalar."""
    m.at(cell).store(_field(m.object(source), capi.PAYLOAD, "i64") & mask)


@step("iippiip")
def array(
    m: Machine, cell: Val, source: Val, kind: Val, dtype: Val, flags: Val, rank: Val, layout: Val
) -> None:
    """Check an ndarray's dtype, flags, shape and strides, and take its data's address."""
    item = m.object(source)
    m.require(_field(item, capi.TYPE).eq(kind))
    found_flags = _field(item, capi.ARRAY_FLAGS, "i32").cast("zext", "i64")
    same_flags = (found_flags & (capi.ALIGNED | capi.WRITEABLE | capi.WARN_ON_WRITE)).eq(flags)
    m.require(same_flags & _field(item, capi.ARRAY_RANK, "i32").cast("zext", "i64").eq(rank))
    found = _field(item, capi.ARRAY_DTYPE)
    with m.fn.when(found.ne(dtype)):  # an unpickled array has a dtype object of its own
        same_type = _field(found, capi.DTYPE_SCALAR_TYPE).eq(_field(dtype, capi.DTYPE_SCALAR_TYPE))
        m.require(_field(found, capi.DTYPE_METADATA).eq(0).eq(_field(dtype, capi.DTYPE_METADATA).eq(0)))
        m.require(same_type & m.fn.call("i8", "PyArray_EquivTypes", found, dtype).ne(0))
    with m.fn.count(rank) as axis:
        extent = _field(item, capi.ARRAY_SHAPE).offset(axis, "i64").load("i64")
        stride = _field(item, capi.ARRAY_STRIDES).offset(axis, "i64").load("i64")
        expected = layout.offset(axis, "i64")
        for found, wanted in (
            (extent, expected.load("i64")),
            (stride, expected.offset(rank, "i64").load("i64")),
        ):
            m.require(found.eq(wanted) | wanted.eq(ANY))
    m.at(cell).store(_field(item, capi.ARRAY_DATA))


def _dimension(item: Val, field: Val | int, axis: Val) -> Val:
    return item.offset(field).load("ptr").offset(axis, "i64").load("i64")


@step("iiiii")
def measure(m: Machine, cell: Val, source: Val, field: Val, axis: Val, shift: Val) -> None:
    """Take one of an ndarray's extents or strides."""
    m.at(cell).store(_dimension(m.object(source), field, axis) >> shift)


@step("iii")
def dense(m: Machine, source: Val, inner: Val, outer: Val) -> None:
    """One axis goes on from where another ends."""
    item = m.object(source)
    reach = _dimension(item, capi.ARRAY_STRIDES, inner) * _dimension(item, capi.ARRAY_SHAPE, inner)
    m.require(_dimension(item, capi.ARRAY_STRIDES, outer).eq(reach))


@step("iiii")
def disjoint(m: Machine, left: Val, right: Val, left_itemsize: Val, right_itemsize: Val) -> None:
    """Two ndarrays of any shapes span no byte in common."""
    spans = []
    for item, itemsize in ((m.object(left), left_itemsize), (m.object(right), right_itemsize)):
        start = _field(item, capi.ARRAY_DATA, "i64")
        low, high = m.fn.variable(start), m.fn.variable(start + itemsize)
        with m.fn.count(_field(item, capi.ARRAY_RANK, "i32").cast("zext", "i64")) as axis:
            last = _dimension(item, capi.ARRAY_SHAPE, axis) - 1
            reach = last * _dimension(item, capi.ARRAY_STRIDES, axis)
            low.set(low.get() + reach.intrinsic("smin", 0))
            high.set(high.get() + reach.intrinsic("smax", 0))
        spans.append((low.get(), high.get()))
    m.require((spans[0][1] <= spans[1][0]) | (spans[1][1] <= spans[0][0]))


@step("iiipp")
def warning_policy(m: Machine, errstate: Val, filters: Val, seen: Val, refresh: Val, expected: Val) -> None:
    """Check the verdict in the tuple `seen`, after refreshing it if errstate or the filters have changed."""

    def remembered(position: int) -> Val:
        return _field(m.object(seen), capi.TUPLE_ITEMS + 8 * position)

    with m.fn.when(~(remembered(0).eq(m.object(errstate)) & m.equal(remembered(1), m.object(filters)))):
        m.require(m.call_python(refresh).eq(expected))
        m.fn.jump(m.next)
    m.require(remembered(2).eq(expected))


@step("ip")
def context_variable(m: Machine, cell: Val, variable: Val) -> None:
    m.fn.call("i32", "PyContextVar_Get", variable, m.null, m.at(cell))


# Running


@step("ii")
def set_cell(m: Machine, cell: Val, number: Val) -> None:
    m.at(cell).store(number)


@step("ipip")
def allocate(m: Machine, owner: Val, dtype: Val, rank: Val, layout: Val) -> None:
    m.adopt(owner, new_array(dtype, rank, layout, m.null, m.fn.index(0)), m.run_plain)


@step("ipip")
def allocate_zeros(m: Machine, owner: Val, dtype: Val, rank: Val, shape: Val) -> None:
    m.adopt(owner, new_zeros(dtype, rank, shape), m.run_plain)


@step("iipp")
def arena(m: Machine, owner: Val, size: Val, spare: Val, make: Val) -> None:
    """Take the spare scratch array from its list if it is idle and large enough, or else make one."""
    m.at(owner).store(kept := m.fn.call("ptr", "PySequence_GetItem", spare, 0))
    if IS_FREE_THREADED:  # the other reference must be the list's, and not that of a thread racing us
        m.fn.emit("fence seq_cst")
        is_idle = m.fn.call("i64", "Py_REFCNT", kept).eq(2)
        m.fn.emit("fence seq_cst")
        is_idle &= m.fn.call("ptr", "PyList_GetItem", spare, 0).eq(kept)
    else:
        is_idle = kept.load("i32").eq(2)
    with m.fn.when(~(is_idle & (_field(kept, capi.ARRAY_SHAPE).load("i64") >= size))):
        m.fn.call("void", "Py_DecRef", kept)
        m.adopt(owner, m.fn.call("ptr", "PyObject_CallNoArgs", make), m.run_plain)
    data = _field(m.object(owner), capi.ARRAY_DATA, "i64")
    m.at(frame.ARENA).store((data + (frame.ARENA_ALIGNMENT - 1)) & -frame.ARENA_ALIGNMENT)


@step("ippipp")
def provide_threads(
    m: Machine, most: Val, limit: Val, blas_getter: Val, blas_usual: Val, started: Val, grow: Val
) -> None:
    """Follow threadpoolctl's limit and any on BLAS's threads, and start the workers that are missing."""
    most = most.intrinsic("smin", limit.load("i64"))
    m.at(frame.THREADS).store(most)
    with m.fn.when(blas_getter.ne(0)):
        count = m.fn.call("i32", blas_getter).cast("sext", "i64")
        m.at(frame.THREADS).store(count.eq(blas_usual).select(most, most.intrinsic("smin", count)))
    with m.fn.when(started.load("i64") + 1 < m.at(frame.THREADS).load("i64")):
        m.call_python(grow)


@step("ipp")
def stack_above(m: Machine, end: Val, error: Val, message: Val) -> None:
    with m.fn.when(m.frame.cast("ptrtoint", "i64").compare("ult", m.number(end))):
        m.fn.call("void", "PyErr_SetObject", error, message)
        m.fn.jump(m.leave)


@step("ppip")
def run(m: Machine, main: Val, exits: Val, release_gil: Val, hits: Val) -> None:
    fn = m.fn
    with fn.when(release_gil.ne(0)):
        m.at(frame.THREAD_STATE).store(fn.call("ptr", "PyEval_SaveThread"))
    taken = fn.call("i64", main, m.frame)
    with fn.when(release_gil.ne(0)):
        fn.call("void", "PyEval_RestoreThread", m.at(frame.THREAD_STATE).load("ptr"))
        m.at(frame.THREAD_STATE).store(m.null)
    locks.release_all(m.frame)
    m.require(taken.ne(frame.MISS))
    hits.store(hits.load("i64") + 1)
    fn.jump_if(taken.eq(frame.RAISED), m.leave)
    m.pc.set(m.pc.get().offset(exits.offset(taken, "i64").load("i64"), "i64"))


@step("p")
def clear_flags(m: Machine, reporter: Val) -> None:
    m.at(frame.REPORTER).store(reporter)
    m.fn.call("i32", "PyUFunc_getfperr")


@step("")
def report_flags(m: Machine) -> None:
    verdict = m.fn.call("i64", "jitmlir_report", m.frame, -1)
    m.fn.jump_if(verdict < 0, m.leave)
    m.fn.jump_if(verdict > 0, m.run_plain)


# Building the result


@step("iip")
def box_numpy(m: Machine, cell: Val, source: Val, dtype: Val) -> None:
    m.adopt(cell, m.fn.call("ptr", "PyArray_Scalar", m.at(source), dtype, m.null), m.leave)


@step("ii")
def box_float(m: Machine, cell: Val, source: Val) -> None:
    m.adopt(cell, m.fn.call("ptr", "PyFloat_FromDouble", m.at(source).load("double")), m.leave)


@step("ii")
def copy(m: Machine, cell: Val, source: Val) -> None:
    m.keep(cell, m.object(source))


@step("ii")
def owner(m: Machine, cell: Val, memref: Val) -> None:
    m.keep(cell, m.object(m.number(memref + 1)))


@step("iipiii")
def view(m: Machine, cell: Val, memref: Val, dtype: Val, flags: Val, rank: Val, layout: Val) -> None:
    m.adopt(cell, new_array(dtype, rank, m.at(layout), m.object(memref), flags), m.leave)
    base = m.object(m.number(memref + 1))
    m.fn.call("void", "Py_IncRef", base)
    m.fn.jump_if(m.fn.call("i32", "PyArray_SetBaseObject", m.object(cell), base) < 0, m.leave)


@step("iip")
def pack(m: Machine, cell: Val, length: Val, sources: Val) -> None:
    m.adopt(cell, m.fn.call("ptr", "PyTuple_New", length), m.leave)
    with m.fn.count(length) as n:
        item = m.object(sources.offset(n, "i64").load("i64"))
        m.fn.call("void", "Py_IncRef", item)
        m.fn.call("i32", "PyTuple_SetItem", m.object(cell), n, item)


@step("ipi")
def call(m: Machine, cell: Val, function: Val, packed: Val) -> None:
    m.adopt(cell, m.fn.call("ptr", "PyObject_CallObject", function, m.object(packed)), m.leave)


@step("iippp")
def assign(m: Machine, holder: Val, value: Val, setter: Val, name: Val, unbound: Val) -> None:
    """Set an item or an attribute by its name, or else a cell."""
    m.fn.jump_if(m.object(value).eq(unbound), m.next)
    with m.fn.when(name.eq(0)):
        m.fn.call("i32", "PyCell_Set", m.object(holder), m.object(value))
    with m.fn.when(name.ne(0)):
        m.fn.jump_if(m.fn.call("i32", setter, m.object(holder), name, m.object(value)) < 0, m.leave)


@step("iiip")
def replace_or_skip(m: Machine, expected: Val, found: Val, value: Val, unbound: Val) -> None:
    """Skip the `assign` that follows, unless a variable is as expected and would change.

    Its new value is expected next. A store that changed nothing could only undo another thread's.
    """
    old, new = m.object(expected), m.object(value)
    kind, is_same = _field(old, capi.TYPE), m.fn.variable(old.eq(new))
    with m.fn.when(kind.eq(_field(new, capi.TYPE))):
        with m.fn.when(kind.eq(m.fn.address("PyLong_Type"))):
            is_same.set(m.equal(old, new))
        with m.fn.when(kind.eq(m.fn.address("PyFloat_Type"))):
            is_same.set(_field(old, capi.PAYLOAD, "i64").eq(_field(new, capi.PAYLOAD, "i64")))
    with m.fn.when(old.ne(m.object(found)) | new.eq(unbound) | is_same.get()):
        m.pc.set(m.pc.get().offset(len(STEPS["assign"].operand_types) + 1, "i64"))
        m.fn.jump(m.next)
    m.keep(expected, m.object(value))
    m.fn.call("void", "Py_DecRef", old)


@step("ii")
def move(m: Machine, cell: Val, source: Val) -> None:
    """Copy a cell's word, with no regard to references."""
    m.at(cell).store(m.number(source))


@step("ii")
def swap(m: Machine, left: Val, right: Val) -> None:
    word = m.number(left)
    m.at(left).store(m.number(right))
    m.at(right).store(word)


@step("iii")
def skip_unless(m: Machine, cell: Val, number: Val, words: Val) -> None:
    m.pc.set(m.pc.get().offset(m.number(cell).eq(number).select(0, words), "i64"))


@step("i")
def finish(m: Machine, cell: Val) -> None:
    result = m.object(cell)
    m.at(cell).store(m.null)
    m.fn.ret(result)


@step("")
def forward(m: Machine) -> None:
    """Call the program's plain function with the same arguments."""
    m.fn.jump(m.run_plain)


def generate(module: Module) -> None:
    """Define `dispatch`, a METH_FASTCALL function whose `self` is a tuple led by the programs' addresses.

    Next in that tuple is what to call under a debugger or a profiler, or None.
    A program starts with its frame's size, the first cell that holds an object, and its plain function.
    """
    _generate_interpreter(Machine(module))
    fn = module.function("dispatch", "ptr", ["ptr", "ptr", "i64", "ptr"], exported=True)
    owner, *call = fn.args
    _divert_if_observed(_field(owner, capi.TUPLE_ITEMS + 8), call)
    programs = _field(owner, capi.TUPLE_ITEMS).offset(capi.BYTES_DATA)
    # The table ends with a program that never misses.
    with fn.count(2**62) as position:
        program = programs.offset(position, "ptr").load("ptr")
        size, first_object = program.load("i64"), _field(program, 8, "i64")
        stack = fn.call("ptr", "llvm.stacksave.p0")
        cells = fn.value("ptr", f"alloca i64, {size}")
        fn.call("void", "llvm.memset.p0.i64", cells, fn.constant("i8", 0), size * 8, fn.constant("i1", 0))
        outcome = fn.call("ptr", "jitmlir_interpret", cells, program.offset(24), *call)
        with fn.count(size, first_object) as cell:
            item = cells.offset(cell, "i64").load("ptr")
            with fn.when(item.ne(0)):
                fn.call("void", "Py_DecRef", item)
        fn.call("void", "llvm.stackrestore.p0", stack)
        with fn.when(outcome.eq(FORWARDED)):
            fn.call("void", "PyErr_Clear")
            fn.ret(_call_plainly(_field(program, 16), call))
        with fn.when(outcome.ne(MISSED)):
            fn.ret(outcome)


def _divert_if_observed(instead: Val, call: list[Val]) -> None:
    fn = instead.fn
    none = fn.address("python_none")
    with fn.when(instead.ne(none)):
        for n in range(len(observers.QUESTIONS)):
            given = fn.address(f"question_{n}_owner"), fn.address(f"question_{n}_argument")
            answer = fn.call("ptr", f"question_{n}", *given)
            fn.call("void", "Py_DecRef", answer)
            with fn.when(answer.ne(none)):
                fn.ret(fn.call("ptr", "PyObject_Vectorcall", instead, *call))


def _call_plainly(function: Val, call: list[Val]) -> Val:
    """The two calls that led here are taken off the recursion depth, until the C stack would be in danger."""
    fn = function.fn
    fn.module.define("forwarding", "internal global i64 0")
    fn.module.define("no_text", "internal constant i8 0")
    count = fn.address("forwarding")
    depth = count.load("i64")
    count.store(depth + 1)
    unseen = (depth < _MOST_UNSEEN_CALLS).select(fn.index(2), 0)
    with fn.count(unseen):
        fn.call("void", "Py_LeaveRecursiveCall")
    result = fn.call("ptr", "PyObject_Vectorcall", function, *call)
    with fn.count(unseen):
        fn.call("i32", "Py_EnterRecursiveCall", fn.address("no_text"))
    count.store(count.load("i64") - 1)
    return result


def _generate_interpreter(m: Machine) -> None:
    fn = m.fn
    fn.start(m.next)
    pc = m.pc.get()
    labels = [fn.label() for _ in STEPS]
    cases = " ".join(f"i64 {opcode}, label %{label}" for opcode, label in enumerate(labels))
    fn.terminate(f"switch {pc.load('i64')}, label %{m.leave} [{cases}]")
    for (_, operand_types, emit), label in zip(STEPS.values(), labels, strict=True):
        fn.start(label)
        m.pc.set(pc.offset(len(operand_types) + 1, "i64"))
        emit(m, *(_field(pc, 8 * n, type_) for n, type_ in enumerate(operand_types, 1)))
        fn.jump(m.next)
    for label, outcome in ((m.leave, 0), (m.miss, MISSED), (m.run_plain, FORWARDED)):
        fn.start(label)
        fn.ret(outcome)
