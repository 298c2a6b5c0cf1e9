"""Calls to the runtime, BLAS and NumPy's own loops, as calls to declared functions."""

from __future__ import annotations

import re

from jitmlir.dialects.memref import is_punned
from jitmlir.ir.affine import Index
from jitmlir.ir.core import Op, Value
from jitmlir.ir.maps import Access
from jitmlir.lowering.mlir import buffers
from jitmlir.lowering.mlir.syntax import Name
from jitmlir.lowering.mlir.translator import (
    TRANSLATIONS,
    Translator,
    as_real,
    stored,
    translates,
    upstream_type,
)


def _unranked(t: Translator, buffer: Name, of: Value) -> Name:
    type_ = f"memref<*x{stored(as_real(of.type).dtype)}>"
    return t.pure(f"memref.cast {buffer} : {buffer.type} to {type_}", type_)


def _call(t: Translator, op: Op, callee: str, numbers: Index) -> Name | None:
    arguments = [_unranked(t, t[x], x) if x.type.kind == "memref" else t[x] for x in op.operands]
    result_types = [upstream_type(x.type) for x in op.results]
    results = t.call(callee, [*arguments, *map(t.index, numbers)], result_types)
    t.names.update(zip(op.results, results, strict=True))
    return results[0] if results else None


@translates("func.report_flags", "func.take_flags", "func.restore_flags", "func.keep", "func.thread")
def _runtime(t: Translator, op: Op) -> Name | None:
    numbers = tuple(op.attrs[key] for key in ("site", "ignored") if key in op.attrs)
    return _call(t, op, op.name.replace("func.", "jitmlir_"), numbers)


def call_python(t: Translator, op: Op) -> Name:
    """Gives whether the result was not as expected."""
    operands = [_unranked(t, t[x], x) for x in op.operands[: op.attrs["passed"]]]
    return t.call("jitmlir_call_python", [*operands, t.index(op.attrs["site"])], ["i1"])[0]


# A routine is only declared, so what is in it is never reached.
translates("func.define", "func.return", "func.is_deep")(lambda t, op: None)


@translates("py.call", "py.array", "py.buffer", "py.address", "py.field", "py.rows")
@translates(
    "func.call",
    "func.receive",
    "random.draw",
    "random.fill",
    "random.skip",
    "random.unlock",
    "random.uniform",
)
def declared(t: Translator, op: Op) -> Name | None:
    """A call to a function for each signature. An object is a memref of one word."""
    name = (
        op.attrs.get("symbol")
        or op.attrs.get("callee")
        or op.name.replace(".", "_")
        + "".join(f"_{op.attrs[key]}" for key in ("does", "engine", "law") if key in op.attrs)
    )
    signature = "_".join(re.sub(r"\W", "", upstream_type(x.type)) for x in (*op.operands, *op.results))
    return _call(
        t,
        op,
        f"{name}_{signature}",
        (*(op.attrs[key] for key in ("at", "cell", "count") if key in op.attrs), *op.attrs.get("index", ())),
    )


def _unless_punned(name: str) -> None:
    plain = TRANSLATIONS[name]
    translates(name)(lambda t, op: (declared if is_punned(op) else plain)(t, op))


_unless_punned("memref.reinterpret")
_unless_punned("memref.gather")


@translates("native.call", "native.map", "native.libm")
def _native(t: Translator, op: Op) -> Name | None:
    numbers = tuple(n for key in ("batches", "strides", "sizes", "steps") for n in op.attrs.get(key, ()))
    return _call(t, op, op.attrs["symbol"], numbers)


@translates("blas.matmul")
def _matmul(t: Translator, op: Op) -> None:
    m, n, k = op.attrs["extents"]
    matrices = [
        _unranked(t, buffers.along(t, Access(base, index), [0, 1], shape), base)
        for base, index, shape in zip(op.operands, op.attrs["maps"], ((m, k), (k, n), (m, n)), strict=True)
    ]
    t.call(f"numpy_matmul_{op.operands[0].dtype.char}", matrices, [])
