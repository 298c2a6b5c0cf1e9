"""Every op that is not arithmetic: control flow, memory, tensors, loop nests and vectors."""

from __future__ import annotations

from collections.abc import Iterator

from jitmlir.ir.core import Op, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.types import part_of
from jitmlir.ir.verifier import OpKind

LOOP_OPS = ("scf.for", "scf.while", "scf.forall")


def access_of(op: Op) -> Access:
    """What a load, store, read, write or reinterpretation addresses."""
    return Access(op.operands[-1], op.attrs["index"])


def carried(op: Op) -> list[Value]:
    """The values that a yield to this op sets."""
    if op.name == "scf.for":
        return op.body.args[1:]
    return op.body.args if op.name == "scf.while" else op.results


def poll_of(loop: Op) -> Op | None:
    """The poll at a loop's head."""
    return next((op for op in loop.body.ops if op.name == "scf.poll"), None)


def without_polls(op: Op) -> Iterator[Op]:
    """`op.walk()`, less the polls and what is in them."""
    if op.name != "scf.poll":
        yield op
        for inner in (inner for region in op.regions for inner in region.ops):
            yield from without_polls(inner)


def _indexes_last_operand(op: Op) -> bool:
    moved = [*op.results, *op.operands[:-1]][0]
    return len(op.attrs["index"]) == len(op.operands[-1].shape) and moved.dtype == op.operands[-1].dtype


def _keeps_elements(op: Op) -> bool:
    (base,) = op.operands
    shows_parts = base.dtype.kind == "c" and op.result.dtype == part_of(base.dtype)
    return shows_parts or _indexes_last_operand(op)


def _yield_fits(op: Op) -> bool:
    return [value.dtype for value in op.operands] == [value.dtype for value in carried(op.attrs["to"])]


OPS = {
    # Leaves the function through exit number `exit`, handing over the operands.
    "func.exit": OpKind("func", None, pure=False, terminator=True),
    # Follows a loop that is only ever left by a jump.
    "func.unreachable": OpKind("func", 0, pure=False, terminator=True),
    # `func.exit` if the first operand is true, which is expected to be rare.
    "func.exit_if": OpKind("func", None, pure=False),
    # Reports the floating-point flags raised so far, and leaves through `exit` if that raises.
    "func.report_flags": OpKind("func", None, pure=False),
    # Hands over the operands, for the shared variables, and lets Python run. Leaves if that raises.
    # Gives whether it has changed something that the function reads from outside.
    "func.safepoint": OpKind("func", None, pure=False),
    # Calls back into Python with the first `passed` operands, of which it fills all but the first `reads`.
    # Gives whether the result was not as expected; or, if it has an `exit`, leaves through that.
    "func.call_python": OpKind("func", None, pure=False),
    # Gives the floating-point flags raised so far, and clears them.
    "func.take_flags": OpKind("func", 0, pure=False),
    # Adds back flags that were taken, after dropping the `ignored` ones that have been raised since.
    "func.restore_flags": OpKind("func", 1, pure=False),
    # Counts as reading its buffer, so that the work which fills that is done.
    "func.keep": OpKind("func", 1, pure=False),
    # The number of the thread that is running, from 0.
    "func.thread": OpKind("func", 0, pure=False),
    "scf.if": OpKind("scf", 1, pure=False),
    # Runs its region once. Yields to it are how `break` and early `return` leave nested regions.
    "scf.scope": OpKind("scf", 0, pure=False),
    # Runs its region now and then: when enough `work` has added up, and enough time has passed. While its
    # operand holds, if it has one, the loop round it is on threads. The region is then not run, but if the
    # function `reruns`, Python is let in once a safepoint is long overdue.
    "scf.poll": OpKind("scf", None, pure=False),
    # Runs `count` times. The region takes the counter, then the carried values, which are also the results.
    "scf.for": OpKind("scf", None, pure=False),
    # Runs until something jumps out of it.
    "scf.while": OpKind("scf", None, pure=False),
    # Runs `count` independent iterations, on several threads if `threaded` and the first operand, if any.
    "scf.forall": OpKind("scf", None, pure=False),
    # Ends the enclosing op `to`, or its current iteration if it is a loop.
    "scf.yield": OpKind("scf", None, pure=False, terminator=True, check=_yield_fits),
    "affine.apply": OpKind("affine", 0),
    "affine.symbol": OpKind("affine", 1),
    # Operands, if any, are live buffers that an earlier run of this op may have made.
    "memref.alloc": OpKind("memref", None),
    # Stands in for a buffer on a path where nothing will touch it.
    "memref.null": OpKind("memref", 0),
    "memref.reinterpret": OpKind("memref", 1, check=_keeps_elements),
    "memref.load": OpKind("memref", 1, check=_indexes_last_operand),
    "memref.store": OpKind("memref", 2, pure=False, check=_indexes_last_operand),
    "tensor.read": OpKind("tensor", 1, check=_indexes_last_operand),
    "tensor.write": OpKind("tensor", 2, pure=False, check=_indexes_last_operand),
    # Broadcasting, slicing and transposing, as one index map.
    "tensor.view": OpKind("tensor", 1, check=_indexes_last_operand),
    "tensor.splat": OpKind("tensor", 1),
    # Each element is `expr` of its position.
    "tensor.iota": OpKind("tensor", 0),
    # The elements of a buffer at these offsets from its first. In a nest, a scalar or a vector of them.
    "memref.gather": OpKind("memref", 2),
    # Packs the elements of the second buffer that the first picks into the third.
    "tensor.compress": OpKind("tensor", 3, pure=False),
    "tensor.reduce": OpKind("tensor", 1),
    # out[..., m, n] = sum(a[..., m, k] * b[..., k, n]), on memory. `extents` ends with m, n, k.
    "tensor.matmul": OpKind("tensor", 3, pure=False),
    # The same product, of one pair of matrices, by NumPy's own loop.
    "blas.matmul": OpKind("blas", 3, pure=False),
    # Calls a C function, which may write to all but the first `reads` operands. Gives the flags it raised.
    "native.call": OpKind("native", None, pure=False),
    # An elementwise op that one of a ufunc's own loops computes.
    "native.map": OpKind("native", None),
    "linalg.generic": OpKind("linalg", None, pure=False),
    "linalg.yield": OpKind("linalg", None, pure=False, terminator=True),
    # Lanes start `skip` elements past the index, and are `stride` apart. Only the first `count` are touched.
    # With `prefetch`, the memory that many bytes further on is asked for too.
    "vector.load": OpKind("vector", 1),
    "vector.store": OpKind("vector", 2, pure=False),
    # Stores the lanes of the first operand in which the second holds, and touches no others.
    "vector.store_where": OpKind("vector", 3, pure=False),
    # Asks for `count` elements from the index on to be brought into cache.
    "vector.prefetch": OpKind("vector", 1, pure=False),
    "vector.broadcast": OpKind("vector", 1),
    # Whether any lane of a condition holds.
    "vector.any": OpKind("vector", 1),
    # 0, 1, 2, ...
    "vector.step": OpKind("vector", 0),
    # Lanes `picks` of the operands laid end to end. A single pick gives a scalar.
    "vector.shuffle": OpKind("vector", None),
}
