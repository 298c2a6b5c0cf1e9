"""A stage as a Python function of its blocks and then its numbers, which the workers compile."""

from __future__ import annotations

import functools
import linecache
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jitmlir.driver.options import Choices, checked
from jitmlir.function import Compiled
from jitmlir.integrations.blocks.chunks import Halo
from jitmlir.integrations.blocks.formulas import Formula, Map, Partial, Shift


def needed_of(operand: Formula, user: Formula, halo: Halo) -> Halo:
    """The halo with which a formula reads an operand, if it has this one itself."""
    if isinstance(user, Shift):
        return tuple((low + at, high + at) for (low, high), at in zip(halo, user.offsets, strict=True))
    axes = range(-len(operand.shape), 0)
    return tuple(halo[axis] if operand.shape[axis] != 1 else (0, 0) for axis in axes)


def task(
    results: Sequence[Formula], inputs: Sequence[Formula], halos: Mapping[Formula, Halo], choices: Choices
) -> Callable[..., Any]:
    """Each formula is computed once, with all the halo that any user needs. Each user slices that."""
    names = {formula: f"a{n}" for n, formula in enumerate(inputs)}
    functions: list[Any] = []
    numbers: list[Any] = []

    def within(formula: Formula, wanted: Halo) -> str:
        pairs = zip(wanted, halos[formula], strict=True)
        slices = ", ".join(f"{low - first or ''}:{high - last or ''}" for (low, high), (first, last) in pairs)
        return names[formula] if wanted == halos[formula] else f"{names[formula]}[{slices}]"

    def operand(item: Any, user: Formula) -> str:
        if isinstance(item, Formula):
            return within(item, needed_of(item, user, halos[user]))
        numbers.append(item)
        return f"n{len(numbers) - 1}"

    def call(function: Any, *arguments: str) -> str:
        functions.append(function)
        return f"f{len(functions) - 1}({', '.join(arguments)})"

    lines: list[str] = []
    for formula in sorted(halos.keys() - set(inputs), key=operator.attrgetter("number")):
        if isinstance(formula, Map):
            given = [operand(one, formula) for one in formula.args]
            named = [f"{name}={operand(one, formula)}" for name, one in formula.kwargs.items()]
            value = call(formula.function, *given, *named)
        else:
            value = operand(formula.inputs[0], formula)
        if isinstance(formula, Partial):
            value = call(formula.function, value, str(formula.axes), "keepdims=True")
        names[formula] = f"v{len(lines)}"
        lines.append(f"{names[formula]} = {value}")
    parameters = [*(names[one] for one in inputs), *(f"n{n}" for n in range(len(numbers)))]
    returned = ", ".join(within(one, ((0, 0),) * len(one.shape)) for one in results)
    source = "\n    ".join([f"def block({', '.join(parameters)}):", *lines, f"return {returned}\n"])
    return functools.partial(jitmlir_block, source, tuple(functions), choices, numbers)


def jitmlir_block(
    source: str, functions: tuple[Any, ...], choices: Choices, numbers: list[Any], *blocks: Any
) -> Any:
    """Dask names the tasks after this function."""
    kernel = _kernel(source, functions, choices)
    if not any(map(np.ndim, blocks)):  # the last arithmetic on a reduction's results
        return kernel.__wrapped__(*blocks, *numbers)
    # A block that has come over the network may lie at any offset in its message.
    aligned = (b if type(b) is not np.ndarray or b.flags.aligned else b.copy("K") for b in blocks)
    return kernel(*aligned, *numbers)


@functools.lru_cache(maxsize=256)
def _kernel(source: str, functions: tuple[Any, ...], choices: Choices) -> Compiled[..., Any]:
    namespace = {f"f{n}": function for n, function in enumerate(functions)}
    filename = f"<jitmlir block {hash(source):x}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec", dont_inherit=True), namespace)
    return Compiled(namespace["block"], checked(*choices))
