"""Everything about a function that can affect its machine code, and nothing else: no names, no lines."""

from __future__ import annotations

from typing import Any

import numpy as np

from jitmlir.ir.affine import Affine
from jitmlir.ir.core import Op, Value


def contents(function: Op) -> str:
    numbers: dict[Value | Op, int] = {}

    def described(item: Any) -> Any:
        kind = type(item)
        if kind is tuple or kind is list:
            return [part if type(part) in (int, str) else described(part) for part in item]
        if kind is Value or kind is Op:
            if item in numbers:
                return f"#{numbers[item]}"
            numbers[item] = len(numbers)
        if kind is Value:
            sort, dtype, shape, strides = item.type
            return (
                sort,
                dtype.char,  # which tells a long from a long long
                min(item.number, 0),
                item.typical,
                described((shape, strides, item.lower, item.upper)),
            )
        if kind is Op:
            attrs = [pair for pair in item.attrs.items() if item is not function or pair[0] != "name"]
            regions = [(region.args, region.ops) for region in item.regions]
            return item.name, described((item.operands, attrs, regions, item.results))
        if isinstance(item, Affine):
            return "affine", described(item.terms), item.constant
        if isinstance(item, tuple):
            return described(tuple(item))
        if isinstance(item, float | complex | np.generic | np.ndarray):  # `repr` drops a NaN's bits, and more
            data = np.asarray(item)
            return type(item).__name__, data.dtype.char, data.shape, data.tobytes()
        if isinstance(item, set | frozenset):
            return sorted(repr(described(part)) for part in item)
        if isinstance(item, dict):
            return described(list(item.items()))
        return repr(item), item.char if isinstance(item, np.dtype) else None

    return repr(described(function))
