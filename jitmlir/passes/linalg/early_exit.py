"""Stops `any` or `all` of a long mask at the first block that settles it, as NumPy does.

A mask that is computed on the way is left alone: NumPy computes all of it, and warns of all of it.
"""

from __future__ import annotations

from contextlib import ExitStack

from jitmlir.dialects.linalg import Generic, rewrite_generics
from jitmlir.ir import maps
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region
from jitmlir.ir.types import BOOL
from jitmlir.targets.pipeline import Context

#: By combiner: how its result compares with zero once no further term can change it.
_SETTLED = {"np.bitwise_or": "np.not_equal", "np.bitwise_and": "np.equal"}


def stop_early(function: Op, context: Context) -> None:
    def rewrite(b: Builder, generic: Generic) -> Generic | None:
        if not (_can_stop(generic) and _is_long(generic, context)):
            return generic
        _search(b, generic, context)
        return None

    rewrite_generics(function, rewrite)


def _can_stop(generic: Generic) -> bool:
    """Whether its body only widens a stored bool to a byte, and it reduces its innermost dimensions."""
    output = generic.outputs[0]
    cast, reduced = output.value.producer("np.astype"), generic.reduced_dims(output)
    return (
        len(generic.outputs) == 1
        and output.combiner in _SETTLED
        and cast is not None
        and cast.operands == list(generic.inputs.values())
        and cast.operands[0].dtype == BOOL
        and reduced == list(range(len(generic.extents) - len(reduced), len(generic.extents)))
    )


def _is_long(generic: Generic, context: Context) -> bool:
    reduced = generic.reduced_dims(generic.outputs[0])
    return maps.volume([generic.extents[dim] for dim in reduced]) >= 2 * context.tuning.search_block


def _search(b: Builder, generic: Generic, context: Context) -> None:
    """Each block overwrites the result, which until then is the identity."""
    first = generic.reduced_dims(generic.outputs[0])[0]
    extent, rows = (
        generic.extents[first],
        max(context.tuning.search_block // maps.volume(generic.extents[first + 1 :]), 1),
    )
    with ExitStack() as stack:
        for dim in range(first):
            generic = generic.slice(dim, stack.enter_context(b.loop(generic.extents[dim])), 1)
        scope = b.add("scf.scope", (), [Region()])
        stack.enter_context(b.inside(scope.body.ops))
        # An empty mask still takes one block, which writes the identity.
        with b.loop(b.maximum(b.divide(extent + rows - 1, rows), 1)) as number:
            block = generic.slice(first, number * rows, b.minimum(rows, extent - number * rows))
            b.ops.append(block.without_unit_dims().to_op())
            access, value, combiner = block.outputs[0]
            assert combiner is not None
            found = b.load(access.through((0,) * len(block.extents)))
            is_settled = b.elementwise(_SETTLED[combiner], (found, b.constant(0, value.type)), BOOL)
            branch = b.add("scf.if", (is_settled,), [Region(), Region()])
            for region, target in zip(branch.regions, (scope, branch), strict=True):
                region.ops.append(Op("scf.yield", attrs={"to": target}))
        b.add("scf.yield", to=scope)
