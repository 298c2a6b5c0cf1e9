"""Tells LLVM which buffers are apart, as type-based alias metadata with a type for each class of them."""

from __future__ import annotations

from jitmlir.ir.core import Op, Value
from jitmlir.ir.llvm import Module
from jitmlir.ir.memory import Memory, underlying
from jitmlir.ir.schedule import BufferSchedule


class AliasClasses:
    def __init__(self, function: Op, module: Module) -> None:
        self._memory, self._module = Memory(function), module
        self._parent: dict[Value, Value] = {}
        self._tags: dict[Value, str] = {}
        self._numbers: dict[Value, int] = {}
        args = function.body.args
        for left, right in function.attrs.get("overlaps", ()):
            self._join([args[left], args[right]])
        if self._memory.found:
            made = (value for op in function.walk() for value in op.results if value.type.kind == "memref")
            roots = (root for value in (*args, *made) for root in self._memory.roots(value))
            self._join(
                [root for root in roots if root.type.kind == "memref" and self._memory.is_visible(root)]
            )
        in_arena: list[tuple[int, int, Value]] = []
        for op in function.walk():
            if op.name.startswith("scf."):
                for value in (*op.results, *(op.body.args if op.regions else ())):
                    self._join(list(self._memory.roots(value)) if value.type.kind == "memref" else [])
            elif (schedule := BufferSchedule(op.attrs)).place == "arena":
                start, end = schedule.offset, schedule.offset + schedule.bytes * schedule.copies
                self._join(
                    [op.result, *(other for low, high, other in in_arena if low < end and start < high)]
                )
                in_arena.append((start, end, op.result))

    def _find(self, value: Value) -> Value:
        while value in self._parent:
            value = self._parent[value]
        return value

    def _join(self, values: list[Value]) -> None:
        for value in values[1:]:
            if self._find(value) is not self._find(values[0]):
                self._parent[self._find(value)] = self._find(values[0])

    def suffix(self, base: Value) -> str:
        """What follows a load or store of this buffer."""
        if base not in self._tags:
            leader = self._find(next(iter(self._memory.roots(base)), base))
            number = self._numbers.setdefault(leader, len(self._numbers))
            root = self._module.metadata('!{!"buffers"}')
            kind = self._module.metadata(f'!{{!"buffer{number}", {root}, i64 0}}')
            tag = self._module.metadata(f"!{{{kind}, {kind}, i64 0}}")
            self._tags[base] = (
                f", align {min(base.dtype.itemsize, underlying(base).dtype.itemsize)}, !tbaa {tag}"
            )
        return self._tags[base]
