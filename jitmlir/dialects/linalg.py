"""`linalg.generic`: a loop nest given by its extents, an index map for each buffer, and a scalar body.

Unlike upstream's, an output that leaves out a dimension names the op that combines its values, and
is overwritten rather than accumulated into. So one nest can reduce different outputs along
different dimensions. All inputs are read before any output is written.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple

from jitmlir.dialects.elementwise import IDENTITIES
from jitmlir.dialects.expansion import traits
from jitmlir.ir import maps, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.kinds import BUFFER, EXTENTS, SCALAR, Machine, declare, list_of, one_of
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory, Place, effects_of, reads, writes
from jitmlir.ir.rewrite import replace_ops
from jitmlir.ir.schedule import NestSchedule
from jitmlir.support.location import Location


class Output(NamedTuple):
    access: Access
    value: Value
    combiner: str | None = None


class Generic:
    """The op unpacked, for passes to work on. It shares its body's ops with the op that it came from."""

    __slots__ = ("body", "extents", "inputs", "location", "outputs", "schedule")

    def __init__(self, extents: Index, location: Location | None) -> None:
        self.extents, self.location = extents, location
        self.inputs: dict[Access, Value] = {}
        self.outputs: list[Output] = []
        self.body: list[Op] = []
        self.schedule = NestSchedule({"vector": len(extents) - 1} if extents else {})

    @classmethod
    def copying(
        cls, source: Access, destination: Access, extents: Index, location: Location | None
    ) -> Generic:
        generic = cls(extents, location)
        generic.outputs = [Output(destination, generic.input(source))]
        return generic

    @classmethod
    def of(cls, op: Op) -> Generic:
        generic = cls(op.attrs["extents"], op.location)
        accesses = list(map(Access, op.operands, op.attrs["maps"]))
        *generic.body, terminator = op.body.ops
        generic.inputs = dict(zip(accesses, op.body.args, strict=False))
        written = accesses[len(op.body.args) :]
        generic.outputs = list(map(Output, written, terminator.operands, op.attrs["combiners"]))
        generic.schedule = NestSchedule(op.attrs).copy()
        return generic

    def to_op(self) -> Op:
        accesses = self.accesses()
        attrs = {
            "extents": self.extents,
            "maps": tuple(access.index for access in accesses),
            "iterators": tuple(
                "reduction" if self.is_reduced(dim) else "parallel" for dim in range(len(self.extents))
            ),
            "combiners": tuple(output.combiner for output in self.outputs),
            **self.schedule.attrs,
        }
        terminator = Op("linalg.yield", [output.value for output in self.outputs])
        region = Region(self.inputs.values(), [*self.body, terminator])
        return Op("linalg.generic", [access.base for access in accesses], (), attrs, [region], self.location)

    @property
    def vector(self) -> int | None:
        return self.schedule.vector

    def input(self, access: Access) -> Value:
        if access not in self.inputs:
            self.inputs[access] = Value(types.scalar(access.base.dtype))
        return self.inputs[access]

    def accesses(self) -> list[Access]:
        return [*self.inputs, *(output.access for output in self.outputs)]

    def gathered(self) -> list[Place]:
        """What the body reads for itself, wherever the data says."""
        return effects_of(self.body).reads

    def spoils_gathers_of(self, other: Generic, memory: Memory) -> bool:
        return memory.any_overlap(
            [Place(output.access, self.extents) for output in self.outputs], other.gathered()
        )

    def reduced_dims(self, output: Output) -> list[int]:
        if output.combiner is None:
            return []
        kept = maps.dims_in(output.access.index)
        return [dim for dim in range(len(self.extents)) if dim not in kept]

    def is_reduced(self, dim: int) -> bool:
        return any(dim in self.reduced_dims(output) for output in self.outputs)

    def splittable_dims(self, fastmath: bool) -> list[int]:
        """Those that lanes or threads may share: part of a float product can overflow, and not the whole."""
        products = [o for o in self.outputs if o.combiner == "np.multiply" and o.value.dtype.kind == "f"]
        ordered = set() if fastmath else {dim for output in products for dim in self.reduced_dims(output)}
        return [dim for dim in range(len(self.extents)) if dim not in ordered]

    def absorb(self, other: Generic, runs_later: bool = False) -> None:
        """Take in a nest over the same extents. If it `runs_later`, it sees and replaces our outputs."""
        written = {output.access: output.value for output in self.outputs} if runs_later else {}
        values = {value: written.get(access) or self.input(access) for access, value in other.inputs.items()}
        self.body += clone_body(other.body, values)
        outputs = [output._replace(value=values.get(output.value, output.value)) for output in other.outputs]
        self.outputs = list({output.access: output for output in self.outputs + outputs}.values())

    def redirect(self, sources: Mapping[Access, Access | Value]) -> None:
        """Take these inputs from other memory, or from scalars."""
        old = {access: self.inputs.pop(access) for access in sources}
        values = {
            old[access]: source if isinstance(source, Value) else self.input(source)
            for access, source in sources.items()
        }
        self.body = clone_body(self.body, values)
        self.outputs = [
            output._replace(value=values.get(output.value, output.value)) for output in self.outputs
        ]

    def prune(self) -> None:
        """Drop the ops and inputs that no output needs."""
        needed = {output.value for output in self.outputs}
        for op in reversed(self.body):
            needed.update(op.operands if op.result in needed else ())
        self.body = [op for op in self.body if op.result in needed]
        self.inputs = {access: value for access, value in self.inputs.items() if value in needed}

    def relocated(self, move: Callable[[Access], Access], index: Index | None = None) -> Generic:
        """A copy with other accesses. `index` is for the ops that use the dimensions themselves."""
        copy = Generic(self.extents, self.location)
        values = {value: copy.input(move(access)) for access, value in self.inputs.items()}
        copy.body = clone_body(self.body, values, index)
        copy.schedule = self.schedule.copy()
        copy.outputs = [
            Output(move(access), values.get(value, value), how) for access, value, how in self.outputs
        ]
        return copy

    def reindexed(self, index: Index, extents: Index) -> Generic:
        """A copy over new extents, in which the old dimension k is `index[k]`."""
        copy = self.relocated(lambda access: access.through(index), index)
        copy.extents, copy.schedule.vector = extents, None
        if extents and self.vector is not None:
            copy.schedule.vector = max(maps.dims_in([index[self.vector]]), default=len(extents) - 1)
        return copy

    def slice(self, dim: int, start: Extent, length: Extent) -> Generic:
        index = tuple(maps.D[n] + (start if n == dim else 0) for n in range(len(self.extents)))
        return self.reindexed(index, (*self.extents[:dim], length, *self.extents[dim + 1 :]))

    def without_unit_dims(self) -> Generic:
        order = [dim for dim, extent in enumerate(self.extents) if extent != 1]
        return self if len(order) == len(self.extents) else self.permuted(order)

    def permuted(self, order: Sequence[int]) -> Generic:
        """The same nest with its dimensions in this order. Any left out must have extent one."""
        index = tuple(maps.D[order.index(dim)] if dim in order else 0 for dim in range(len(self.extents)))
        return self.reindexed(index, tuple(self.extents[dim] for dim in order))

    def cost(self) -> int:
        """Of one iteration, roughly in vector additions."""
        return sum(traits(op).cost for op in self.body) + len(self.inputs) + len(self.outputs)

    def size(self) -> int:
        """Of the body, roughly in LLVM instructions."""
        return sum(traits(op).size for op in self.body) + len(self.inputs) + len(self.outputs)

    def widest_element(self, but: Container[Value] = ()) -> int:
        values = [*self.inputs.values(), *(op.result for op in self.body), *(o.value for o in self.outputs)]
        return max(value.dtype.itemsize for value in values if value not in but)

    def bytes_touched(self, access: Access) -> int:
        return (
            maps.volume([self.extents[dim] for dim in maps.dims_in(access.index)])
            * access.base.dtype.itemsize
        )

    def cycles(self, vector_bytes: int) -> int:
        """Of the whole nest, roughly: its arithmetic, and its traffic with L2."""
        lanes = 1 if self.vector is None else max(vector_bytes // self.widest_element(), 1)
        traffic = sum({access.base: self.bytes_touched(access) for access in self.accesses()}.values())
        return maps.volume(self.extents) * self.cost() // (2 * lanes) + traffic // 16 + 1


def _places(op: Op) -> list[Place]:
    return [Place(access, op.attrs["extents"]) for access in map(Access, op.operands, op.attrs["maps"])]


def _is_consistent(op: Op) -> bool:
    """Each buffer has a map, and each is an input that the body takes or an output that it yields."""
    scalars = [*op.body.args, *op.body.ops[-1].operands]
    return (
        list(map(len, op.attrs["maps"])) == [len(buffer.shape) for buffer in op.operands]
        and [value.dtype for value in scalars] == [buffer.dtype for buffer in op.operands]
        and len(op.attrs["combiners"]) == len(op.body.ops[-1].operands)
        and NestSchedule(op.attrs).vector in (None, *range(len(op.attrs["extents"])))
    )


def _flops(op: Op) -> int:
    arithmetic = sum(inner.kind.dialect == "np" for inner in op.body.ops)
    return (arithmetic + sum(map(bool, op.attrs["combiners"]))) * maps.volume(op.attrs["extents"])


@declare(
    "linalg.generic",
    [~BUFFER],
    effects=[
        reads(lambda op: _places(op)[: len(op.body.args)]),
        writes(lambda op: _places(op)[len(op.body.args) :]),
    ],
    attributes={
        "extents": EXTENTS,
        "maps": list_of(EXTENTS),
        "iterators": ~list_of(one_of("parallel", "reduction")),
        "combiners": list_of(one_of(None, *IDENTITIES)),
        **NestSchedule.attributes(),
    },
    regions=1,
    check=_is_consistent,
    flops=_flops,
)
def generic(m: Machine, op: Op, *buffers: Any) -> None:
    m.nest(op)


@declare("linalg.yield", [~SCALAR], effects=(), terminator=True)
def yield_(m: Machine, op: Op, *values: Any) -> None:
    """Gives each output its value."""


def rewrite_generics(function: Op, change: Callable[[Builder, Generic], Generic | None]) -> None:
    """Replace each nest with the ops that `change` builds, and then the nest that it gives, if any."""

    def build(b: Builder, op: Op) -> None:
        changed = change(b, Generic.of(op))
        b.ops += [changed.to_op()] if changed else []

    replace_ops(function, "linalg.generic", build)


def clone_body(body: list[Op], values: dict[Value, Value], index: Index | None = None) -> list[Op]:
    """Copy ops, mapping operands through `values`, which learns of each copy."""
    copies = []
    for op in body:
        attrs = op.attrs
        if index is not None and op.name == "affine.apply":
            attrs = {"expr": maps.compose((attrs["expr"],), index)[0]}
        operands = [values.get(value, value) for value in op.operands]
        copies.append(Op(op.name, operands, (op.result.type,), attrs, (), op.location))
        values[op.result] = copies[-1].result
    return copies
