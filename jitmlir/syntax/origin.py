"""How code that the compiler generated leads back to the syntax tree that it stands for."""

from __future__ import annotations

import ast
from types import CodeType
from typing import Any


class Origin:
    """Goes among the constants of such code, where nothing else reads it."""

    def __init__(self, node: ast.FunctionDef | ast.Lambda) -> None:
        self.node = node

    def text(self) -> str:
        return ast.dump(self.node, include_attributes=True)


def is_generated(code: CodeType) -> bool:
    return any(type(constant) is Origin for constant in code.co_consts)


def definition_of(code: CodeType, module_globals: dict[str, Any]) -> ast.FunctionDef | ast.Lambda:
    from jitmlir.syntax import source  # `jitmlir run` needs the class above before NumPy is imported

    for constant in code.co_consts:
        if isinstance(constant, Origin):
            return constant.node
    return source.find(code, module_globals)
