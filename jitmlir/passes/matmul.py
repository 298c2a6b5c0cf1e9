"""Sends each matrix product to BLAS, or spells it out as a sum of products that can fuse."""

from __future__ import annotations

from contextlib import ExitStack

from jitmlir.ir import maps
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op
from jitmlir.ir.memory import matmul_places
from jitmlir.ir.rewrite import replace_ops
from jitmlir.passes.context import Context

#: Below this many multiplications, a call to BLAS costs more than it saves.
_WORTH_A_CALL = 8192

#: With a side this short, the product runs at the speed of memory whoever does it.
_THIN = 4


def lower_matmuls(function: Op, context: Context) -> None:
    replace_ops(
        function, "tensor.matmul", lambda b, op: (_call_blas if _suits_blas(op) else _spell_out)(b, op)
    )


def _suits_blas(op: Op) -> bool:
    sides = op.attrs["extents"][-3:]
    is_large = maps.volume(sides) > _WORTH_A_CALL and min(map(maps.estimate, sides)) > _THIN
    return op.operands[0].dtype.kind == "f" and is_large


def _call_blas(b: Builder, op: Op) -> None:
    *batch, m, n, k = op.attrs["extents"]
    with ExitStack() as loops:
        position = [0 if extent == 1 else loops.enter_context(b.loop(extent)) for extent in batch]
        indices = tuple(maps.compose(index, (*position, *maps.D[:2])) for index in op.attrs["maps"])
        b.add("blas.matmul", op.operands, maps=indices, extents=(m, n, k))


def _spell_out(b: Builder, op: Op) -> None:
    left, right, product = matmul_places(op)
    extents = op.attrs["extents"]
    *batch, row, column, inner = maps.identity(extents)
    factors = [
        b.view(b.read(*left), (*batch, row, inner), extents),
        b.view(b.read(*right), (*batch, inner, column), extents),
    ]
    b.write(b.reduce(b.elementwise("np.multiply", factors), "np.add", (len(extents) - 1,)), product.access)
