"""Work that is left to NumPy's own C loops, which machine code calls directly."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from jitmlir.dialects.expansion import ELEMENTWISE, SPECIAL
from jitmlir.ir import maps
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.flags import DIVIDE, INVALID, OVERFLOW, UNDERFLOW
from jitmlir.ir.types import BOOL, INDEX, DType
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing import exits
from jitmlir.tracing.library import scipy
from jitmlir.tracing.numpy import arrays, creation, inner_loops
from jitmlir.tracing.registry import intrinsic
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, attempt, kind_of

_ALL_FLAGS = DIVIDE | OVERFLOW | UNDERFLOW | INVALID
FAILED = -(2**63)  # the sign bit of what a `native.call` gives

#: From this many elements on, a call may run out of memory, and is long enough to let other threads run.
_LARGE = 1 << 14


class Batch(NamedTuple):
    """One axis that a loop is repeated along, and each operand's stride on it."""

    extent: Extent
    strides: Index


def symbol_for(t: Trace, name: str, address: int) -> str:
    known = {found: symbol for symbol, found in t.native_symbols.items()}
    symbol = known.get(address) or f"native{len(known)}.{re.sub('[^A-Za-z0-9_]', '', name)}"
    t.native_symbols[symbol] = address
    return symbol


def _loop_symbols(t: Trace, ufunc: np.ufunc, dtypes: Sequence[DType]) -> dict[str, AVal]:
    function, data = (inner_loops.part_of_loop(ufunc, dtypes, part) for part in range(2))
    symbols = {"of": ufunc.__name__, "symbol": symbol_for(t, ufunc.__name__, function)}
    return symbols | ({"data": symbol_for(t, "data", data)} if data else {})


@contextmanager
def fenced(t: Trace, quiet: bool = False) -> Iterator[None]:
    """The body runs on the caller's thread in program order, and must not exit. `quiet` drops its flags."""
    before = t.b.value("func.take_flags", (), INDEX)
    yield
    t.b.add("func.restore_flags", (before,), ignored=_ALL_FLAGS * quiet)


def batches_of(t: Trace, operands: Sequence[Array], shape: Index) -> list[Batch]:
    """The leading axes, slowest first, with neighbours merged where every operand allows."""
    merged: list[Batch] = []
    for axis in arrays.memory_order(operands[-1:], operands[-1].shape):
        if axis < len(shape) and shape[axis] != 1:
            batch = Batch(shape[axis], tuple(operand.strides[axis] for operand in operands))
            if merged and merged[-1].strides == tuple(t.b.multiply(s, batch.extent) for s in batch.strides):
                batch = batch._replace(extent=t.b.multiply(merged.pop().extent, batch.extent))
            merged.append(batch)
    return merged or [Batch(1, (0,) * len(operands))]


def call_repeatedly(
    t: Trace, operands: Sequence[Array], batches: list[Batch], fatal: int, may_raise: bool, **attrs: Any
) -> None:
    """Call a function at each position in the batches. If it fails or raises a `fatal` flag, NumPy raises.

    The other arguments are attributes of `native.call`. Only one that is given `cycles` may get threads.
    """
    b, buffers = t.b, [t.buffer(x) for x in operands]
    may_raise = may_raise or any(maps.volume(operand.shape) >= _LARGE for operand in operands)
    with fenced(t) if may_raise else nullcontext():
        raised = b.value("native.call", buffers, INDEX, may_raise=may_raise, **repeats(batches), **attrs)
    if fatal or may_raise:
        problems = b.elementwise("np.bitwise_and", (raised, t.ir(fatal | FAILED)))
        exits.raise_in_numpy_if(t, b.cast(problems, BOOL), "one of NumPy's loops failed")


def repeats(batches: Sequence[Batch]) -> dict[str, AVal]:
    """The batches, as attributes of `native.call`."""
    strides = tuple(stride for batch in batches for stride in batch.strides)
    return {"batches": tuple(batch.extent for batch in batches), "strides": strides}


def _split(operand: Array, core: Sequence[str]) -> tuple[Index, Index]:
    if operand.ndim < len(core):
        raise WillRaise("an operand with too few axes")
    return operand.shape[: operand.ndim - len(core)], operand.shape[operand.ndim - len(core) :]


def _extents(t: Trace, ufunc: np.ufunc, operands: Sequence[Array]) -> tuple[Index, dict[str, Extent]]:
    """The shape that the loop is repeated over, and the extents of the core axes that these operands have."""
    leading, extents = [], dict[str, Extent]()
    for operand, core in zip(operands, inner_loops.core_axes(ufunc), strict=False):
        batch, own = _split(operand, core)
        leading.append(batch)
        for name, extent in zip(core, own, strict=True):
            extents[name] = arrays.common_extent(t, extents.get(name, extent), extent)
    return arrays.broadcast_shapes(t, leading), extents


def _run_loop(
    t: Trace,
    ufunc: np.ufunc,
    operands: Sequence[Array],
    fatal: int,
    may_raise: bool,
    reads: int,
    family: str | None,
) -> None:
    """The operands have the loop's very dtypes, and the outputs overlap nothing.

    A loop with no `family` stays on the caller's thread.
    """
    cores, (shape, extents) = inner_loops.core_axes(ufunc), _extents(t, ufunc, operands)
    symbols = _loop_symbols(t, ufunc, [operand.dtype for operand in operands])
    operands = [
        arrays.broadcast(x, shape + _split(x, core)[1]) for x, core in zip(operands, cores, strict=True)
    ]
    sizes = tuple(extents.values())
    pace = inner_loops.pace(family, ufunc, [maps.estimate(size) for size in sizes])
    if 0 not in shape:
        call_repeatedly(
            t,
            operands,
            batches_of(t, operands, shape),
            fatal,
            may_raise,
            **symbols,
            convention="ufunc",
            reads=reads,
            sizes=sizes,
            steps=tuple(stride * x.dtype.itemsize for x in operands for stride in x.strides[len(shape) :]),
            flag=0 if fatal else _ALL_FLAGS,
            **(pace._asdict() if pace else {}),
        )


def resolved(
    ufunc: np.ufunc, operands: Sequence[AVal], outputs: Sequence[DType | None], **options: Any
) -> list[DType]:
    weak = [kind_of(x) in (int, float, complex) for x in operands]
    if any(weak) and options.get("casting") not in (None, "same_kind", "unsafe"):
        raise Unsupported("a strict casting= with a Python number")  # asking NumPy about it can crash it
    given: list[AVal] = [
        kind_of(x) if is_weak and not all(weak) else arrays.dtype_of(x)
        for x, is_weak in zip(operands, weak, strict=True)
    ]
    return [arrays.supported(one) for one in attempt(ufunc.resolve_dtypes, (*given, *outputs), **options)]


def _as_input(t: Trace, operand: AVal, dtype: DType) -> Array:
    if isinstance(operand, Array):
        return creation.asarray(t, operand, dtype)
    return arrays.holding(t, arrays.number(t, operand, dtype), ())


def _own_special_op(ufunc: np.ufunc) -> str | None:
    """The op for one of those in `scipy.special` that have an entry in the elementwise table."""
    name = SPECIAL + ufunc.__name__
    is_known = name in ELEMENTWISE and "special" in scipy.in_use()
    return name if is_known and inner_loops.is_special_function(ufunc) else None


def _leaves_python_alone(t: Trace, ufunc: np.ufunc, dtypes: Sequence[DType]) -> bool:
    """Whether the loop neither takes the GIL nor sets an exception, so that any thread may run it."""
    if inner_loops.is_plain_special_function(ufunc) or _own_special_op(ufunc):
        policy = t.guards.fetch(t.guards.constant(inner_loops.SPECIAL_ERRORS), "attribute", "are_ignored")
        return bool(t.guards.check("identity", policy))
    return inner_loops.is_numpys(ufunc) and not (ufunc is np.power and dtypes[-1].kind == "i")


def apply_ufunc(
    t: Trace,
    ufunc: np.ufunc,
    operands: Sequence[AVal],
    out: Array | None = None,
    dtype: DType | None = None,
    casting: str = "same_kind",
    by_operator: Callable[..., Any] | None = None,
) -> AVal:
    """A ufunc by way of its own loop: inside the fused nests where it can be, or else on whole arrays."""
    name = ufunc.__name__
    if ufunc in t.mode.eager:
        raise Unsupported(Code.EAGER.of(f"np.{name}"))
    if ufunc.signature and not inner_loops.is_numpys(ufunc):  # it may vet its extents before its loop runs
        raise Unsupported(Code.GENERALISED_UFUNC.of(name))
    if out is not None and (ufunc.nout > 1 or ufunc.signature):
        raise Unsupported(f"{name} with an out=")
    if all("O" in loop for loop in ufunc.types):
        raise Unsupported(Code.UFUNC.of(name))
    operands = [creation.operand(t, value) for value in operands]
    options = {} if dtype is None else {"signature": (None,) * ufunc.nin + (dtype,) * ufunc.nout}
    dtypes = resolved(ufunc, operands, [out.dtype if out else None] * ufunc.nout, casting=casting, **options)
    inner_loops.loop_of(ufunc, dtypes)
    is_harmless = _leaves_python_alone(t, ufunc, dtypes)
    is_real = all(one.kind != "c" for one in dtypes)
    if is_harmless and is_real and ufunc.nout == 1 and not ufunc.signature:
        result = _mapped(t, ufunc, operands, out, dtypes)
    else:
        result = _on_whole_arrays(t, ufunc, operands, out, dtypes, may_raise=not is_harmless)
    t.may_warn(f"scalar {name}" if by_operator and all(map(kind_of, operands)) else name)
    return result


def _mapped(t: Trace, ufunc: np.ufunc, operands: list[AVal], out: Array | None, dtypes: list[DType]) -> AVal:
    shape = arrays.broadcast_shapes(t, [arrays.shape_of(x) for x in operands])
    if out is not None:
        arrays.require_broadcast(t, shape, out.shape)
        shape = out.shape
    values = [arrays.read(t, x, one, shape) for x, one in zip(operands, dtypes, strict=False)]
    # Ours may raise the underflow flag, which only a function that can be run again may do falsely.
    if (name := _own_special_op(ufunc)) and not t.mode.precise:
        value = t.b.elementwise(name, values, dtypes[-1])
    else:
        value = t.b.elementwise("native.map", values, dtypes[-1], **_loop_symbols(t, ufunc, dtypes))
    if out is not None:
        arrays.write(t, out, value)
    return out or arrays.result(t, value, shape, arrays.memory_order(operands, shape))


def _on_whole_arrays(
    t: Trace, ufunc: np.ufunc, operands: list[AVal], out: Array | None, dtypes: list[DType], may_raise: bool
) -> AVal:
    inputs = [_as_input(t, x, one) for x, one in zip(operands, dtypes, strict=False)]
    cores, (shape, extents) = inner_loops.core_axes(ufunc), _extents(t, ufunc, inputs)
    if out is not None:
        arrays.require_broadcast(t, shape, out.shape)
    corners = [
        without_core(x, len(core)) for x, core in zip(operands, cores, strict=False) if isinstance(x, Array)
    ]
    order, outputs = arrays.memory_order(corners, shape), []
    for core, dtype in zip(cores[ufunc.nin :], dtypes[ufunc.nin :], strict=True):
        if not extents.keys() >= set(core):
            raise Unsupported(f"{ufunc.__name__}, whose inputs do not give the shape of its output")
        whole = (*shape, *(extents[name] for name in core))
        outputs.append(arrays.allocate(t, dtype, whole, [*order, *range(len(shape), len(whole))]))
    family = None if may_raise or ufunc.signature else "elementwise"
    _run_loop(t, ufunc, inputs + outputs, 0, may_raise, ufunc.nin, family)
    if out is not None:
        arrays.write(t, out, arrays.read(t, outputs[0], out.dtype, out.shape))
        return out
    results = tuple(output if output.ndim else arrays.element(t, output) for output in outputs)
    return results if ufunc.nout > 1 else results[0]


def without_core(array: Array, core: int) -> Array:
    rank = array.ndim - core
    return array.view(maps.D[:rank] + (0,) * core, array.shape[:rank], array.strides[:rank])


@intrinsic
def call_loop(
    t: Trace,
    name: str,
    inputs: Sequence[AVal],
    outputs: Sequence[Array],
    *,
    raises_if_invalid: bool = False,
    may_raise: bool = False,
    overwrites: bool = False,
) -> None:
    """Fill new arrays by one of NumPy's private generalised ufuncs, such as "linalg.inv" or "fft.fft".

    The options say that the real function turns the invalid flag into an error and ignores the others;
    that the loop itself may set an exception; and that it writes to its inputs.
    """
    ufunc = inner_loops.private_ufunc(name)
    if (ufunc.nin, ufunc.nout) != (len(inputs), len(outputs)):
        raise Unsupported(Code.RELEASE.of(f"NumPy's loop named {name} has other operands"))
    dtypes = resolved(ufunc, inputs, [output.dtype for output in outputs])
    filled = [
        output if output.dtype == dtype else creation.new_like(None, t, output, dtype)
        for output, dtype in zip(outputs, dtypes[ufunc.nin :], strict=True)
    ]
    operands = [_as_input(t, x, dtype) for x, dtype in zip(inputs, dtypes, strict=False)] + filled
    reads = 0 if overwrites else ufunc.nin
    _run_loop(t, ufunc, operands, INVALID * raises_if_invalid, may_raise, reads, name.partition(".")[0])
    for output, found in zip(outputs, filled, strict=True):
        if found is not output:
            arrays.assign(t, output, found)
    t.may_warn(ufunc.__name__)
