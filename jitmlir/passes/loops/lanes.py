"""Loads and stores of whole or partial vectors, at any stride.

The spare lanes of a partial vector repeat real ones, so they raise no flag that a real lane does not.
"""

from __future__ import annotations

from collections.abc import Sequence

from jitmlir.ir import affine, maps, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Value
from jitmlir.ir.maps import Access
from jitmlir.ir.types import BOOL, INT32, INT64
from jitmlir.targets.tuning import Tuning


def _records(accesses: Sequence[Access], dim: int, tuning: Tuning) -> list[dict[int, Access]]:
    """Accesses that take the fields of one array of records, by their distance from the first field."""
    groups: list[dict[int, Access]] = []
    for access in sorted(accesses, key=lambda access: _constant_part(access.index)):
        stride = access.stride(dim)
        is_line = access.base.type.strides == (1,) and stride in range(2, tuning.longest_record + 1)
        for group in groups if is_line else ():
            offset = access.index[0] - group[0].index[0] if group[0].base is access.base else None
            if isinstance(offset, int) and isinstance(stride, int) and offset < stride:
                group[offset] = access
                break
        else:
            groups.append({0: access})
    return groups


def _constant_part(index: Index) -> int:
    return sum(expr if isinstance(expr, int) else expr.constant for expr in index)


class Lanes:
    """One vector's worth of a loop: `count` of its `width` lanes are real."""

    def __init__(self, b: Builder, tuning: Tuning, width: int, count: Extent) -> None:
        self.b, self.tuning, self.width, self.count = b, tuning, width, count

    def widened(self, value: Value, width: int) -> Value:
        if value.type.lanes == width or value.type.kind == "memref":
            return value
        type_ = types.vector(value.dtype, width)
        if value.constant is not None:
            return self.b.constant(value.constant, type_)
        return self.b.value("vector.broadcast", (value,), type_)

    def padded(self, value: Value, filler: Value) -> Value:
        if self.count == self.width:
            return value
        b, limit = self.b, self.widened(self.b.cast(self.b.apply(self.count), INT32), self.width)
        real = b.elementwise("np.less", (b.value("vector.step", (), limit.type), limit), BOOL)
        return b.elementwise("np.where", (real, value, self.widened(filler, self.width)))

    def positions(self, expr: Extent, position: Index, dim: int | None) -> Value:
        """An affine expression of the loop counters."""
        b = self.b
        first = b.apply(maps.compose((expr,), position)[0])
        step = 0 if dim is None else affine.coefficient(expr, maps.DIMS[dim])
        if not step:
            return first
        type_ = types.vector(INT64, self.width)
        offsets = b.elementwise("np.multiply", (b.value("vector.step", (), type_), b.constant(step, type_)))
        found = b.elementwise("np.add", (self.widened(first, self.width), offsets))
        return self._picked(found, 0, 1) if self.count == 2 else self.padded(found, first)

    def _shuffled(self, sources: Sequence[Value], picks: Sequence[int]) -> Value:
        return self.b.value(
            "vector.shuffle", sources, types.vector(sources[0].dtype, len(picks)), picks=tuple(picks)
        )

    def _load(self, at: Access, width: int, count: Extent, stride: Extent = 1, skip: int = 0) -> Value:
        type_ = types.vector(at.base.dtype, width)
        return self.b.value(
            "vector.load", (at.base,), type_, index=at.index, count=count, stride=stride, skip=skip
        )

    def _picked(self, loaded: Value, first: int, stride: int) -> Value:
        real = self.count if isinstance(self.count, int) else self.width
        # A pair repeats whole. On AVX-512, LLVM 22 can turn the picks 0, 1, 0, 0, ... into all 0.
        lanes = [lane % 2 if real == 2 else lane * (lane < real) for lane in range(self.width)]
        picks = [first + lane * stride for lane in lanes]
        value = loaded if picks == list(range(loaded.type.lanes)) else self._shuffled([loaded], picks)
        if not isinstance(self.count, int):
            value = self.padded(value, self._shuffled([loaded], [first]))
        # Where LLVM sees that a lane is never stored, it would put anything there.
        has_spares = self.count != self.width and value.dtype.kind == "f"
        return self.b.value("arith.opaque", (value,), value.type) if has_spares else value

    def load(self, accesses: Sequence[Access], position: Index, dim: int | None) -> list[Value]:
        found = {a: self.b.load(a.through(position)) for a in accesses if dim is None or a.stride(dim) == 0}
        width, count = self.width, self.count
        for group in (
            _records([a for a in accesses if a not in found], dim, self.tuning) if dim is not None else ()
        ):
            at, stride = group[0].through(position), group[0].stride(dim or 0)
            if (
                isinstance(stride, int)
                and stride > 0
                and (stride <= self.tuning.shuffled_stride or len(group) > 1)
            ):
                # A power of two, since LLVM 22 can take the wrong lanes from a vector of any other length.
                lanes = 1 << (width * stride - 1).bit_length()
                loaded = self._load(at, lanes, (count - 1) * stride + max(group) + 1)
                found.update(
                    (access, self._picked(loaded, offset, stride)) for offset, access in group.items()
                )
            elif stride == -1 and count == width:
                found[group[0]] = self._picked(self._load(at, width, width, skip=1 - width), width - 1, -1)
            else:
                found[group[0]] = self._picked(self._load(at, width, count, stride), 0, 1)
        return [found[access] for access in accesses]

    def store_where(
        self, picked: Value, value: Value, access: Access, position: Index, dim: int | None
    ) -> None:
        b, at = self.b, access.through(position)
        if value.type.kind == "scalar":
            with b.when(picked):
                b.store(value, at)
            return
        operands = (value, self.padded(picked, b.constant(False, types.scalar(BOOL))), at.base)
        b.add("vector.store_where", operands, index=at.index, stride=access.stride(dim or 0))

    def store(
        self, values: dict[Access, Value], position: Index, dim: int | None, streaming: bool = False
    ) -> None:
        def store(value: Value, access: Access, count: Extent, stride: Extent = 1, skip: int = 0) -> None:
            index = access.through(position).index
            op = self.b.add(
                "vector.store", (value, access.base), index=index, count=count, stride=stride, skip=skip
            )
            op.attrs.update(
                {"streaming": True} if streaming and (count, stride) == (value.type.lanes, 1) else {}
            )

        width, count = self.width, self.count
        for access, value in values.items():
            if value.type.kind == "scalar":
                self.b.store(value, access.through(position))
        for group in _records(
            [a for a, value in values.items() if value.type.kind != "scalar"], dim or 0, self.tuning
        ):
            stride = group[0].stride(dim or 0)
            if stride == len(group) > 1:
                picks = [field * width + lane for lane in range(width) for field in range(len(group))]
                fields = [values[group[field]] for field in range(len(group))]
                store(self._shuffled(fields, picks), group[0], count * len(group))
            elif stride == -1 and count == width:
                store(
                    self._shuffled([values[group[0]]], range(width - 1, -1, -1)),
                    group[0],
                    width,
                    skip=1 - width,
                )
            else:
                for access in group.values():
                    store(values[access], access, count, stride)
