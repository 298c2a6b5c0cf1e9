"""Asks for a large array a little ahead of its loads: the hardware starts afresh at each page.

A tile of several loops also asks for its output during the busiest one, when the memory would be idle.
"""

from __future__ import annotations

from jitmlir.dialects.expansion import traits
from jitmlir.ir import affine, maps
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import underlying
from jitmlir.targets.pipeline import Context


def prefetch(function: Op, context: Context) -> None:
    def visit(region: Region, tile: Value | None, fetched: set[Value]) -> None:
        """`fetched` has the buffers that an earlier loop of this tile has brought in."""
        streams: list[Op] = []
        for op in region.ops:
            for inner in op.regions:
                is_tile = op.name == "scf.forall"
                visit(inner, inner.args[0] if is_tile else tile, set() if is_tile else fetched)
            if _streams_in(op, context) and not any(_is_near(op, other, context) for other in streams):
                is_at_hand = tile is not None and underlying(op.operands[0]) in fetched
                op.attrs["prefetch"] = (
                    _next_tile(op, tile, context) if tile and is_at_hand else context.tuning.prefetch_bytes
                )
                streams.append(op)
        fetched.update(underlying(op.operands[0]) for op in streams)

    visit(function.body, None, set())
    for loop in [op for op in function.walk() if op.name == "scf.forall"]:
        _fetch_outputs(loop, context)


def _fetch_outputs(tile: Op, context: Context) -> None:
    """An output is asked for beside the loads of an input laid out like it. A wrong guess costs only time."""
    earlier: list[tuple[Op, Region]] = []  # the streaming loads, each with its innermost loop
    touched = {op.result for op in tile.walk() if op.name == "memref.alloc"}
    for loop in tile.body.ops:
        touched.update(underlying(op.operands[0]) for op in loop.walk() if op.name == "vector.load")
        stores = [op for op in loop.walk() if op.name == "vector.store" and op.attrs["stride"] == 1]
        for output in dict.fromkeys(underlying(store.operands[1]) for store in stores):
            guides = [(load, body) for load, body in earlier if _is_laid_out_like(load.operands[0], output)]
            if guides and output not in touched and _fits(tile, output, context):
                load, body = max(guides, key=lambda guide: _arithmetic(guide[1]))
                place = body.ops.index(load)
                body.ops[place:place] = _following(load, output)
                # A store past the cache would throw out the line that was just fetched.
                for store in (store for store in stores if underlying(store.operands[1]) is output):
                    store.attrs.pop("streaming", None)
            touched.add(output)
        innermost = [body for body in loop.all_regions() if all(op.name != "scf.for" for op in body.ops)]
        earlier += [(op, body) for body in innermost for op in body.ops if "prefetch" in op.attrs]


def _arithmetic(body: Region) -> int:
    return sum(traits(op).cost for op in body.ops if op.name.startswith("np."))


def _fits(tile: Op, output: Value, context: Context) -> bool:
    size = maps.volume(output.shape) * output.dtype.itemsize
    return size // max(maps.estimate(tile.attrs["count"]), 1) <= context.target.l2_bytes // 4


def _is_laid_out_like(source: Value, output: Value) -> bool:
    view = source.producer("memref.reinterpret")
    return (view.operands[0] if view else source).type == output.type


def _following(load: Op, output: Value) -> list[Op]:
    b, (source,) = Builder(location=load.location), load.operands
    if view := source.producer("memref.reinterpret"):
        output = b.reinterpret(Access(output, view.attrs["index"]), source.shape, source.type.strides)
    b.add("vector.prefetch", (output,), index=load.attrs["index"], count=load.attrs["count"])
    return b.ops


def _next_tile(load: Op, tile: Value, context: Context) -> int:
    """A second pass over a tile waits on arithmetic alone, so it can be fetching the next tile."""
    index = tuple(maps.D[0] * affine.coefficient(expr, tile) for expr in load.attrs["index"])
    ahead = Access(load.operands[0], index).stride(0) * load.result.dtype.itemsize
    return (
        ahead
        if isinstance(ahead, int) and context.tuning.prefetch_bytes < ahead <= context.target.l2_bytes // 4
        else context.tuning.prefetch_bytes
    )


def _streams_in(op: Op, context: Context) -> bool:
    if op.name != "vector.load" or op.attrs["stride"] != 1 or op.attrs["skip"]:
        return False
    buffer, count = underlying(op.operands[0]), op.attrs["count"]
    is_whole = isinstance(count, int) and count * op.result.dtype.itemsize >= context.target.vector_bytes
    size = maps.volume(buffer.shape) * buffer.dtype.itemsize
    return is_whole and size >= context.tuning.l2s_to_prefetch * context.target.l2_bytes


def _is_near(load: Op, other: Op, context: Context) -> bool:
    if load.operands != other.operands:  # as for rows that are gathered, of which most will be in cache
        return underlying(load.operands[0]) is underlying(other.operands[0])
    *outer, gap = (x - y for x, y in zip(load.attrs["index"], other.attrs["index"], strict=True))
    is_on_one_line = isinstance(gap, int) and all(difference == 0 for difference in outer)
    return is_on_one_line and abs(gap) * load.result.dtype.itemsize < context.tuning.prefetch_bytes
