"""Divides formulas into stages. A stage is one kernel, which gives a block of each of its results."""

from __future__ import annotations

import heapq
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from jitmlir.driver.options import Choices
from jitmlir.integrations.blocks import chunks, kernels
from jitmlir.integrations.blocks.chunks import Halo
from jitmlir.integrations.blocks.formulas import Delegated, Formula, Map, Partial, Shape, Shift, Source

#: Blocks that are rolled further than this are Dask's to move.
_MOST_ROLLED = 128


def _walk(roots: Iterable[Formula], enters: Callable[[Formula], bool]) -> Iterator[Formula]:
    """Each formula after all of those that use it."""
    seen = set(roots)
    pending = sorted((-root.number, root) for root in seen)
    while pending:
        yield (formula := heapq.heappop(pending)[1])
        for one in set(formula.inputs) - seen if enters(formula) else ():
            seen.add(one)
            heapq.heappush(pending, (-one.number, one))


def _is_computed(formula: Formula) -> bool:
    return isinstance(formula, Map | Partial | Shift)


def _stages(results: Sequence[Formula]) -> list[list[Formula]]:
    """Results are made together if they have a shape and an input in common, and none waits for another."""
    delegated = (one for one in _walk(results, lambda _: True) if isinstance(one, Delegated))
    wanted = dict.fromkeys([*results, *(operand for one in delegated for operand in one.inputs)])
    stages: list[tuple[object, set[Formula], list[Formula]]] = []
    for formula in (one for one in wanted if isinstance(one, Map | Partial)):
        inputs = {one for one in _walk([formula], _is_computed) if not _is_computed(one)}
        whole = [one for one in inputs if isinstance(one, Source) and one.shape == formula.shape]
        kind = formula.shape, formula.level, {getattr(one.array, "chunks", None) for one in whole} - {None}
        if stage := next((one for one in stages if one[0] == kind and one[1] & inputs), None):
            stage[1].update(inputs)
            stage[2].append(formula)
        else:
            stages.append((kind, inputs, [formula]))
    return [members for _, _, members in stages]


def _can_shift_in_kernel(shift: Shift, halo: Halo, domain: Shape) -> bool:
    """A halo that wraps round has to do so at the ends of the stage's own arrays."""
    for n, size, (low, high), offset, whole in zip(
        shift.shape, domain[-len(shift.shape) :], halo, shift.offsets, shift.inputs[0].shape, strict=False
    ):
        if shift.wraps and offset:
            if n != size or max(-low - offset, high + offset) > min(_MOST_ROLLED, n // 2):
                return False
        elif whole != n and (low < 0 or size + high > n):
            return False
    return True


class Plan:
    def __init__(self, da: Any, results: Sequence[Formula], choices: Choices) -> None:
        self._da, self._choices = da, choices
        self._stages = {formula: stage for stage in _stages(results) for formula in stage}
        self._arrays: dict[Formula, Any] = {}

    def array(self, formula: Formula, alone: bool = False) -> Any:
        """The lazy array. A formula is made `alone` where its own stage may be the one that asks."""
        if formula not in self._arrays:
            if isinstance(formula, Source):
                is_lazy = isinstance(formula.array, self._da.Array)
                self._arrays[formula] = formula.array if is_lazy else self._da.from_array(formula.array, -1)
            elif isinstance(formula, Delegated):
                self._arrays[formula] = formula.function(self._da, *map(self.array, formula.inputs))
            elif isinstance(formula, Shift):
                self._arrays[formula] = chunks.shifted(self._da, self.array(formula.inputs[0], True), formula)
            else:
                stage = [formula] if alone else self._stages[formula]
                self._arrays |= self._run([one for one in stage if one not in self._arrays])
        return self._arrays[formula]

    def _run(self, results: Sequence[Formula]) -> dict[Formula, Any]:
        domain = results[0].shape
        halos: dict[Formula, Halo] = {one: ((0, 0),) * len(domain) for one in results}
        inputs: list[Formula] = []

        def is_in_kernel(formula: Formula) -> bool:
            if isinstance(formula, Shift):
                return _can_shift_in_kernel(formula, halos[formula], domain)
            return _is_computed(formula)

        for formula in _walk(results, is_in_kernel):
            if not is_in_kernel(formula):
                inputs.append(formula)
                continue
            for one in formula.inputs:
                needed = kernels.needed_of(one, formula, halos[formula])
                pairs = zip(needed, halos.get(one, needed), strict=True)
                halos[one] = tuple((min(a[0], b[0]), max(a[1], b[1])) for a, b in pairs)
        given = [(self.array(one, alone=True), halos[one]) for one in inputs]
        reduces = any(isinstance(one, Partial) for one in results)
        layout, blocks, input_halos = chunks.aligned(self._da, given, domain, reduces)
        halos.update(zip(inputs, input_halos, strict=True))
        task = kernels.task(results, inputs, halos, self._choices)
        if len(results) == 1:
            return {results[0]: chunks.mapped(self._da, task, blocks, layout, results[0])}
        together = chunks.mapped(self._da, task, blocks, layout, None)
        return {
            one: chunks.mapped(self._da, operator.itemgetter(n), [together], layout, one)
            for n, one in enumerate(results)
        }
