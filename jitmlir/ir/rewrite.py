"""The rewrite driver: rules say what replaces an op, and the driver does the rest."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias

from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value

#: Gives the value that replaces the op's result, having built it, or None to leave the op alone.
Rule: TypeAlias = Callable[[Builder, Op], "Value | None"]


class Rules(dict[str, list[Rule]]):
    """Rules by the name of the op that they match. An instance is also the decorator that adds one."""

    def __call__(self, *names: str) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            for name in names:
                self.setdefault(name, []).append(rule)
            return rule

        return register


def rewrite(function: Op, rules: Rules) -> None:
    """Apply the rules in program order, and again to whatever they build."""
    replacements: dict[Value, Value] = {}

    def visit(op: Op, kept: list[Op]) -> None:
        op.operands = [replacements.get(value, value) for value in op.operands]
        for region in op.regions:
            visit_region(region)
        for rule in rules.get(op.name, ()):
            builder = Builder(location=op.location)
            replacement = rule(builder, op)
            if replacement is not None:
                for built in builder.ops:
                    visit(built, kept)
                replacements[op.result] = replacements.get(replacement, replacement)
                return
        kept.append(op)

    def visit_region(region: Region) -> None:
        kept: list[Op] = []
        for op in region.ops:
            visit(op, kept)
        region.ops = kept

    visit_region(function.body)


def replace_uses(root: Op, replacements: Mapping[Value, Value]) -> None:
    if replacements:
        for op in root.walk():
            op.operands = [replacements.get(value, value) for value in op.operands]


def replace_ops(function: Op, name: str, build: Callable[[Builder, Op], None]) -> None:
    """Put what `build` makes in the place of each op of this name, in program order."""

    def visit(region: Region) -> None:
        b = Builder()
        for op in region.ops:
            if op.name == name:
                b.location = op.location
                build(b, op)
            else:
                b.ops.append(op)
                for inner in op.regions:
                    visit(inner)
        region.ops = b.ops

    visit(function.body)
