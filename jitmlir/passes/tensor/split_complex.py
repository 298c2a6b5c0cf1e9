"""Replaces each complex tensor and scalar with a real and an imaginary one.

A buffer whose layout anything else can see stays complex, and is read and written through a real
view with a last axis of two. Any other becomes two real buffers, which need no shuffling.
"""

from __future__ import annotations

from jitmlir.dialects.complex_parts import COMPLEX, involves_complex, split_op
from jitmlir.ir import types
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.targets.pipeline import Context

_ACCESSES = ("tensor.read", "tensor.write", "memref.load", "memref.store")


def split_complex(function: Op, context: Context) -> None:
    if any(map(involves_complex, function.walk())):
        _Splitter(function).region(function.body)


def _is_complex_buffer(value: Value) -> bool:
    return value.type.kind == "memref" and value.dtype.kind == "c"


def _is_pair(value: Value) -> bool:
    return value.type.kind != "memref" and value.dtype.kind == "c"


def _views_parts(op: Op) -> bool:
    return op.name == "memref.reinterpret" and op.result.dtype.kind != "c" and involves_complex(op)


class _Splitter:
    def __init__(self, function: Op) -> None:
        self.parts: dict[Value, list[Value]] = {}  # a real value that is replaced has one
        self.planes: dict[Value, list[Value]] = {}
        self.views: dict[Value, Value] = {}  # one to a buffer, so that its accesses can be compared
        self.accessed: set[Value] = set()
        self.exposed: set[Value] = set()
        for op in function.walk():
            buffers = list(filter(_is_complex_buffer, op.operands))
            if op.name in (*_ACCESSES, "memref.gather") or _views_parts(op):
                self.accessed.update(buffers)
            if op.name not in (*_ACCESSES, "memref.gather"):
                self.exposed.update(buffers)

    def region(self, region: Region) -> None:
        b = Builder()
        region.args = self._define(b, region.args)
        for op in region.ops:
            b.location = op.location
            self._visit(b, op)
        region.ops = b.ops

    def _parts(self, value: Value) -> list[Value]:
        return self.parts.get(value, [value])

    def _define(self, b: Builder, values: list[Value]) -> list[Value]:
        """What a region takes, or an op gives, in the place of these."""
        for value in values:
            if _is_pair(value):
                self.parts[value] = [Value(value.type.of(types.part_of(value.dtype)), value.op) for _ in "ri"]
            elif value in self.accessed:
                self.views[value] = b.parts_view(value)
        return [part for value in values for part in self._parts(value)]

    def _visit(self, b: Builder, op: Op) -> None:
        if not involves_complex(op) or op.name.startswith("scf."):
            self._keep(b, op)
        elif op.name in COMPLEX:
            parts, type_ = split_op(b, op, list(map(self._parts, op.operands))), op.result.type
            self.parts[op.result] = [
                x if x.type.kind == type_.kind else b.splat(x, type_.shape) for x in parts
            ]
        elif _views_parts(op):
            self.parts[op.result] = [self.views[op.operands[0]]]
        elif op.name == "memref.alloc" and op.result not in self.exposed:
            self.planes[op.result] = [_on_reals(b, op, [], op.attrs).result for _ in "ri"]
        elif any(map(_is_pair, (*op.operands, *op.results))):
            copies = [self._one_part(b, op, part) for part in (0, 1)]
            if op.results:
                self.parts[op.result] = [copy.result for copy in copies]
        else:
            self._keep(b, op)

    def _keep(self, b: Builder, op: Op) -> None:
        op.operands = [part for value in op.operands for part in self._parts(value)]
        for region in op.regions:
            self.region(region)
        b.ops.append(op)
        op.results = self._define(b, op.results)

    def _one_part(self, b: Builder, op: Op, part: int) -> Op:
        """The same op on the real or the imaginary parts, for one that treats them alike."""
        operands, attrs = [], dict(op.attrs)
        for value in op.operands:
            choices = self.planes.get(value) or self._parts(self.views.get(value, value))
            operands.append(choices[part % len(choices)])
        if op.name == "arith.constant":
            attrs["value"] = (attrs["value"].real, attrs["value"].imag)[part]
        elif op.name == "memref.gather" and op.operands[1] in self.views:
            doubled = b.elementwise("np.add", (operands[0], operands[0]))
            operands[0] = b.elementwise("np.add", (doubled, b.apply(part)))
        elif op.name in _ACCESSES and op.operands[-1] in self.views:
            attrs["index"] += (part,)
        return _on_reals(b, op, operands, attrs)


def _on_reals(b: Builder, op: Op, operands: list[Value], attrs: dict[str, object]) -> Op:
    copy = b.add(op.name, operands)
    copy.attrs = dict(attrs)
    for result in op.results:
        copy.add_result(result.type.of(types.part_of(result.dtype)))
    return copy
