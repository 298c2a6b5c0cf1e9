"""Native functions that make and examine Python objects for compiled code. Its thread holds the GIL."""

from __future__ import annotations

from jitmlir.ir.llvm import Module, Val
from jitmlir.runtime import capi
from jitmlir.runtime.dispatcher import new_array
from jitmlir.runtime.services import set_aside_flags


def _word(words: Val, position: Val | int, type_: str = "i64") -> Val:
    return words.offset(position, "i64").load(type_)


def _generate_array(module: Module) -> None:
    """A new reference to a buffer's owner, or to a view of the buffer.

    That is described by its address, owner's cell, type number, writeability, rank, shape and strides.
    """
    fn = module.function("jitmlir_array", "ptr", ["ptr", "ptr", "i64"], exported=True)
    cells, words, is_owner = fn.args
    owner = _word(cells, _word(words, 1), "ptr")
    with fn.when(is_owner.ne(0)):
        fn.call("void", "Py_IncRef", owner)
        fn.ret(owner)
    dtype = fn.call("ptr", "PyArray_DescrFromType", _word(words, 2).cast("trunc", "i32"))
    flags = _word(words, 3) * capi.WRITEABLE
    view = new_array(dtype, _word(words, 4), words.offset(5, "i64"), _word(words, 0, "ptr"), flags)
    fn.call("void", "Py_DecRef", dtype)
    with fn.when(view.ne(0)):
        fn.call("void", "Py_IncRef", owner)
        fn.call("i32", "PyArray_SetBaseObject", view, owner)
    fn.ret(view)


def _generate_array_checks(module: Module) -> None:
    fn = module.function("jitmlir_is_array", "i64", ["ptr", "ptr", "i64", "i64"], exported=True)
    item, dtype, rank, writeable = fn.args
    with fn.when(item.offset(capi.TYPE).load("ptr").ne(fn.address("PyArray_Type"))):
        fn.ret(0)
    flags, found_rank = (
        item.offset(at).load("i32").cast("zext", "i64") for at in (capi.ARRAY_FLAGS, capi.ARRAY_RANK)
    )
    wanted = writeable * capi.WRITEABLE | capi.ALIGNED
    with fn.when(
        (flags & (capi.ALIGNED | capi.WRITEABLE | capi.WARN_ON_WRITE)).ne(wanted) | found_rank.ne(rank)
    ):
        fn.ret(0)
    found = item.offset(capi.ARRAY_DTYPE).load("ptr")
    with fn.when(found.eq(dtype)):
        fn.ret(1)
    # An unpickled array has a dtype object of its own.
    kinds = [one.offset(capi.DTYPE_SCALAR_TYPE).load("ptr") for one in (found, dtype)]
    is_alike = kinds[0].eq(kinds[1]) & found.offset(capi.DTYPE_METADATA).load("ptr").eq(0)
    fn.ret((is_alike & fn.call("i8", "PyArray_EquivTypes", found, dtype).ne(0)).cast("zext", "i64"))

    fn = module.function("jitmlir_dimension", "i64", ["ptr", "i64", "i64"], exported=True)
    item, field, axis = fn.args
    fn.ret(_word(item.offset(field).load("ptr"), axis))

    # The words are the shape, then the strides. That of an axis with one element or none does not matter.
    fn = module.function("jitmlir_has_layout", "i64", ["ptr", "ptr", "i64"], exported=True)
    item, words, count = fn.args
    shape, strides = (item.offset(at).load("ptr") for at in (capi.ARRAY_SHAPE, capi.ARRAY_STRIDES))
    with fn.count(count >> 1) as axis:
        extent, stride = _word(shape, axis), _word(strides, axis)
        with fn.when(
            extent.ne(_word(words, axis)) | (extent > 1) & stride.ne(_word(words, axis + (count >> 1)))
        ):
            fn.ret(0)
    fn.ret(1)


def _generate_calls(module: Module) -> None:
    # The first word is the function.
    fn = module.function("jitmlir_vectorcall", "ptr", ["ptr", "i64"], exported=True)
    (words, count), null = fn.args, fn.constant("ptr", 0)
    fn.ret(
        fn.call("ptr", "PyObject_Vectorcall", _word(words, 0, "ptr"), words.offset(1, "i64"), count - 1, null)
    )

    # The same, where what the function does to the floating-point flags is its own affair.
    fn = module.function("jitmlir_apply", "ptr", ["ptr", "ptr", "i64"], exported=True)
    set_aside_flags(fn.args[0])
    result = fn.call("ptr", "jitmlir_vectorcall", *fn.args[1:])
    fn.call("i32", "PyUFunc_getfperr")
    fn.ret(result)

    # The exception that is set, which is then cleared; or else the argument.
    fn = module.function("jitmlir_take_error", "ptr", ["ptr"], exported=True)
    with fn.when(fn.call("ptr", "PyErr_Occurred").eq(0)):
        fn.call("void", "Py_IncRef", fn.args[0])
        fn.ret(fn.args[0])
    kind, error, traceback = (fn.stack("ptr") for _ in range(3))
    fn.call("void", "PyErr_Fetch", kind, error, traceback)
    fn.call("void", "PyErr_NormalizeException", kind, error, traceback)
    with fn.when(traceback.load("ptr").ne(0)):
        fn.call("i32", "PyException_SetTraceback", error.load("ptr"), traceback.load("ptr"))
    for slot in (kind, traceback):
        fn.call("void", "Py_DecRef", slot.load("ptr"))
    fn.ret(error.load("ptr"))


def _generate_method_check(module: Module) -> None:
    """Whether an object's attribute of this name is anything but a function of its class, bound to it."""
    fn = module.function("jitmlir_is_shadowed", "i64", ["ptr", "ptr", "ptr"], exported=True)
    item, name, function = fn.args
    with fn.when(function.offset(capi.TYPE).load("ptr").ne(fn.address("PyFunction_Type"))):
        own = fn.call("ptr", "PyObject_GenericGetDict", item, fn.constant("ptr", 0))
        has_it = fn.call("i32", "PyDict_Contains", own, name).ne(0)
        fn.call("void", "Py_DecRef", own)
        fn.ret(has_it.cast("zext", "i64"))
    found, is_bound = fn.call("ptr", "PyObject_GenericGetAttr", item, name), fn.variable(fn.constant("i1", 0))
    with fn.when(found.eq(0)):
        fn.call("void", "PyErr_Clear")
        fn.ret(1)
    with fn.when(found.offset(capi.TYPE).load("ptr").eq(fn.address("PyMethod_Type"))):
        parts = [fn.call("ptr", f"PyMethod_{part}", found) for part in ("Function", "Self")]
        is_bound.set(parts[0].eq(function) & parts[1].eq(item))
    fn.call("void", "Py_DecRef", found)
    fn.ret((~is_bound.get()).cast("zext", "i64"))


def _generate_sequences(module: Module) -> None:
    for name, kind in (("jitmlir_tuple", "PyTuple"), ("jitmlir_list", "PyList")):
        fn = module.function(name, "ptr", ["ptr", "i64"], exported=True)
        words, count = fn.args
        made = fn.call("ptr", f"{kind}_New", count)
        with fn.when(made.ne(0)), fn.count(count) as position:
            fn.call("void", "Py_IncRef", item := _word(words, position, "ptr"))
            fn.call("i32", f"{kind}_SetItem", made, position, item)
        fn.ret(made)

    # Its length, if it has exactly this type; or else -1.
    fn = module.function("jitmlir_tuple_length", "i64", ["ptr", "ptr"], exported=True)
    item, tuple_type = fn.args
    with fn.when(item.offset(capi.TYPE).load("ptr").ne(tuple_type)):
        fn.ret(-1)
    fn.ret(item.offset(capi.SIZE).load("i64"))

    # An int's value, or the least of all if it does not fit.
    fn = module.function("jitmlir_int", "i64", ["ptr"], exported=True)
    overflow = fn.stack("i32")
    number = fn.call("i64", "PyLong_AsLongLongAndOverflow", fn.args[0], overflow)
    fn.ret(overflow.load("i32").eq(0).select(number, -(2**63)))

    fn = module.function("jitmlir_is_among", "i64", ["ptr", "ptr", "i64"], exported=True)
    item, words, count = fn.args
    with fn.count(count) as position, fn.when(_word(words, position, "ptr").eq(item)):
        fn.ret(1)
    fn.ret(0)


def generate_item(module: Module) -> None:
    """A new reference to a dict's item, or null."""
    fn = module.function("jitmlir_item", "ptr", ["ptr", "ptr"], exported=True)
    fn.call("i32", "PyDict_GetItemRef", *fn.args, found := fn.stack("ptr"))
    fn.ret(found.load("ptr"))


EXPORTS = tuple(
    f"jitmlir_{name}"
    for name in (
        "array",
        "is_array",
        "dimension",
        "has_layout",
        "vectorcall",
        "apply",
        "take_error",
        "tuple",
        "list",
        "tuple_length",
        "int",
        "is_shadowed",
        "is_among",
    )
)


def generate(module: Module) -> None:
    for part in (
        _generate_array,
        _generate_array_checks,
        _generate_calls,
        _generate_method_check,
        _generate_sequences,
    ):
        part(module)
