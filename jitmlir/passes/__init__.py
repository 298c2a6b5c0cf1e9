"""The pipeline. Each pass changes a function in place, and leaves it in the stage that its entry names."""

from __future__ import annotations

from jitmlir.dialects import LINALG, LOOPS, PLACED, TENSORS, TRACED, VECTORS
from jitmlir.passes.dce import remove_dead_code
from jitmlir.passes.linalg.calls import share_calls
from jitmlir.passes.linalg.early_exit import stop_early
from jitmlir.passes.linalg.fuse import fuse
from jitmlir.passes.linalg.order import order_loops
from jitmlir.passes.linalg.pack import pack_operands
from jitmlir.passes.linalg.panels import pack_panels
from jitmlir.passes.linalg.parallelise import parallelise
from jitmlir.passes.linalg.pieces import split_at_edges
from jitmlir.passes.linalg.tile import tile
from jitmlir.passes.linalg.time_steps import tile_time_steps
from jitmlir.passes.linalg.to_linalg import to_linalg
from jitmlir.passes.linalg.zeros import zero_lazily
from jitmlir.passes.loops.buffers import place_buffers
from jitmlir.passes.loops.expand import expand_ufuncs
from jitmlir.passes.loops.flatten import flatten_nests
from jitmlir.passes.loops.interchange import interchange
from jitmlir.passes.loops.jam import jam_rows
from jitmlir.passes.loops.prefetch import prefetch
from jitmlir.passes.loops.vectorise import vectorise
from jitmlir.passes.tensor.compress import lower_compactions
from jitmlir.passes.tensor.cse import merge_equal_ops
from jitmlir.passes.tensor.flags import drop_library_fences, fence_scalars
from jitmlir.passes.tensor.hoist import hoist_invariants
from jitmlir.passes.tensor.matmul import lower_matmuls
from jitmlir.passes.tensor.promote import promote_temporaries
from jitmlir.passes.tensor.simplify import simplify
from jitmlir.passes.tensor.split_complex import split_complex
from jitmlir.passes.tensor.unused import keep_unused_work
from jitmlir.passes.unroll import unroll_axes, unroll_reductions
from jitmlir.targets.pipeline import Pass

#: By the stage of `lower` that shows their result.
PIPELINE = {
    "tensor": (
        Pass(keep_unused_work, TRACED, optional=False),
        Pass(fence_scalars, TRACED, optional=False),
        Pass(drop_library_fences, TRACED),
        Pass(lower_compactions, TRACED, optional=False),
        Pass(lower_matmuls, TRACED, optional=False),
        Pass(split_complex, TENSORS, optional=False),
        Pass(promote_temporaries, TENSORS),
        Pass(unroll_reductions, TENSORS),
        Pass(simplify, TENSORS, optional=False),  # it also hides from LLVM the constants that must warn
        Pass(merge_equal_ops, TENSORS),
        Pass(hoist_invariants, TENSORS),
        Pass(remove_dead_code, TENSORS),
    ),
    "linalg": (
        Pass(to_linalg, LINALG, optional=False),  # inlines producers, or stores them, by cost
        Pass(unroll_axes, LINALG),  # before fusing, so that (n, 3) and (n,) become one space
        Pass(fuse, LINALG),
        Pass(remove_dead_code, LINALG),
        Pass(split_at_edges, LINALG),
        Pass(zero_lazily, LINALG),  # once it is known which fills are needed
        Pass(pack_panels, LINALG),
        Pass(order_loops, LINALG),  # also lays out the temporaries that survived
        Pass(pack_operands, LINALG),
        Pass(stop_early, LINALG),
        Pass(parallelise, LINALG),  # before tiling, so that threads go to the outermost loop
        Pass(share_calls, LINALG),
        Pass(tile_time_steps, LINALG),
        Pass(tile, LINALG),
    ),
    "loops": (
        Pass(interchange, LINALG),  # after tiling, when it is known what is in cache
        Pass(jam_rows, LINALG),
        Pass(flatten_nests, LINALG),  # last, since the overlap test needs the axes
        Pass(vectorise, VECTORS, optional=False),
        Pass(prefetch, VECTORS),
        Pass(expand_ufuncs, LOOPS, optional=False),
        Pass(place_buffers, PLACED, optional=False),
    ),
}

OPTIONAL = sorted({entry.name for stage in PIPELINE.values() for entry in stage if entry.optional})
