"""Assembles the dispatcher's programs: guards, then the run, then the result of each exit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from jitmlir.ir import frame
from jitmlir.runtime import capi
from jitmlir.runtime.artefact import Artefact, Word
from jitmlir.runtime.dispatcher import ANY, BORROWED, OWNED, REQUIRED, STEPS
from jitmlir.support.builds import IS_FREE_THREADED
from jitmlir.support.markers import UNBOUND
from jitmlir.tracing import templates
from jitmlir.tracing.guards import FETCHES, Binding, Guard, Guards, Source
from jitmlir.tracing.templates import Store, Template


def symbol(name: str) -> Word:
    return ["symbol", name]


def table(words: Iterable[Word]) -> Word:
    return ["table", list(words)]


class Program:
    """An artefact's steps and constants, while they are being put together."""

    def __init__(
        self, plain: Callable[..., Any], inputs: Iterable[Source] = (), cells: Sequence[int] = ()
    ) -> None:
        """`cells` are those of `Requirements`, if there is machine code to run."""
        self.constants: list[object] = []
        self._numbers = {source: frame.HEADER_CELLS + n for n, source in enumerate(inputs)}
        self._objects: dict[Source, int] = {}
        self._made_in_a_case: dict[int, int] = {}  # by template: a cell that is empty unless that case ran
        #: For each variable that Python might store too, a cell with what it held when last looked at.
        self.last_seen: dict[Binding, int] = {}
        self._first_result, first_object, self._size = cells or [frame.HEADER_CELLS + len(self._numbers)] * 3
        self.words: list[Word] = [first_object, self.keep(plain)]

    def finish(self, code: bytes = b"", imports: Mapping[str, int | None] = {}) -> Artefact:
        return Artefact([self._size, *self.words], self.constants, code, imports)

    def keep(self, item: object, kind: str = "object") -> Word:
        self.constants.append(item)
        return [kind, len(self.constants) - 1]

    def new_cell(self) -> int:
        """One that holds an object, which is released when the call ends."""
        self._size += 1
        return self._size - 1

    def step(self, name: str, *operands: Word) -> None:
        assert len(operands) == len(STEPS[name].operand_types)
        self.words += (STEPS[name].opcode, *operands)

    def make(self, name: str, *operands: Word) -> int:
        """Add a step that puts an object in a new cell."""
        cell = self.new_cell()
        self.step(name, cell, *operands)
        return cell

    def call(self, function: Callable[[], object]) -> int:
        return self.make("call", self.keep(function), self.make("constant", self.keep(())))

    @contextmanager
    def subroutine(self, is_poll: bool) -> Iterator[Word]:
        """Steps that are kept apart, led by the range of cells to empty after each run, and `is_poll`."""
        main, self.words = self.words, [self._size, 0, int(is_poll)]
        yield ["table", self.words]
        self.words[1], self.words = self._size, main

    def cell_of(self, source: Source) -> int:
        if source not in self._objects:
            assert source.fixed
            return self.make("constant", self.keep(source.value))
        return self._objects[source]

    # Guards

    def check(self, guards: Guards) -> None:
        first = self._size
        self._objects.update((source, self.new_cell()) for source in guards.arguments)
        keywords = self.keep(guards.keywords) if guards.keywords else 0
        self.step("arguments", first, guards.positional, keywords, len(guards.arguments))
        for guard in guards.steps:
            if guard.kind == "fetch":
                self._objects[guard.source] = self.fetched(*guard.detail)
            elif guard.kind == "object":
                self._objects[guard.source] = self.cell_of(guard.detail)
                self.step("move", self._numbers[guard.source], self._objects[guard.source])
            elif guard.kind in ("measure", "same_extent"):
                self._measure(guard)
            elif guard.kind in ("bits", "within"):
                self._limit(guard)
            else:
                self._require(
                    guard, self.cell_of(guard.source), self._numbers.get(guard.source, frame.SCRATCH)
                )

    def check_again(self, guard: Guard) -> None:
        """Miss unless a read gives what it did, or an array is as and where it was."""
        cell = self.cell_of(guard.source)
        if guard.kind == "fetch":
            self.step("same", cell, self.fetched(*guard.detail), 1)
        else:
            self._require(guard, cell, frame.SCRATCH)
        if guard.kind == "array" and guard.source in self._numbers:
            self.step("same", frame.SCRATCH, self._numbers[guard.source], 1)

    def bound_to(self, binding: Binding) -> int:
        """A cell with what the variable holds at this step."""
        return self.fetched(binding.holder, *binding.fetch)

    def as_guarded(self, binding: Binding, guards: Guards) -> int:
        """A new cell with what the guards found in the variable, or else with what it holds at this step."""
        for guard in guards.steps:
            if guard.reads(binding):
                return self.make("copy", self.cell_of(guard.source))
        return self.bound_to(binding)

    def fetched(self, parent: Source, how: str, key: Any) -> int:
        _, c_function, new_reference = FETCHES[how]
        argument = key if how in ("tuple_item", "list_item") else self.keep(key)
        function, mode = symbol(c_function), OWNED if new_reference else BORROWED
        if parent in self._objects:
            return self.make("fetch", function, self._objects[parent], argument, mode)
        return self.make("fetch_from", function, self.keep(parent.value), argument, mode)

    def _require(self, guard: Guard, cell: int, number: int) -> None:
        """`cell` holds the object, and `number` its value or its data's address."""
        kind, value, detail = guard.kind, guard.source.value, guard.detail
        if kind == "identity":
            self.step("between", cell, self.keep(value), self.keep(value))
        elif kind == "type":
            self.step("has_type", cell, self.keep(type(value)))
        elif kind == "length":
            self.step("has_length", cell, len(value))
        elif kind == "equality":
            self.step("equals", cell, self.keep(list(value) if type(value) is list else value))
        elif kind == "unbox" and type(value) is int:
            self.step("unbox_int", number, cell)
        elif kind == "unbox":
            self.step("unbox", number, cell, 256 ** np.asarray(value).itemsize - 1)
        elif kind == "dense":
            self.step("dense", cell, *detail)
        elif kind == "array":
            layout = [
                ANY if axis in free else n
                for free, sizes in zip(detail or ((), ()), (value.shape, value.strides), strict=True)
                for axis, n in enumerate(sizes)
            ]
            flags = value.flags.num & (capi.ALIGNED | capi.WRITEABLE | capi.WARN_ON_WRITE)
            self.step(
                "array",
                number,
                cell,
                self.keep(type(value)),
                self.keep(value.dtype),
                flags,
                value.ndim,
                table(layout),
            )
        elif kind == "same_object":
            self.step("same", cell, self.cell_of(detail), int(value is detail.value))
        else:
            assert kind == "disjoint"
            self.step("disjoint", cell, self.cell_of(detail), value.itemsize, detail.value.itemsize)

    def _limit(self, guard: Guard) -> None:
        bits = int.from_bytes(np.asarray(guard.source.value).tobytes(), "little")
        self.step("between", self._numbers[guard.source], *(guard.detail or (bits, bits)))

    def _measure(self, guard: Guard) -> None:
        number = self._numbers[guard.source]
        if guard.kind == "same_extent":
            array, axis = guard.detail
            self.step("measure", frame.SCRATCH, self.cell_of(array), capi.ARRAY_SHAPE, axis, 0)
            self.step("same", number, frame.SCRATCH, 1)
        else:
            array, field, axis = guard.detail
            in_elements = array.value.itemsize.bit_length() - 1
            offset, shift = (capi.ARRAY_SHAPE, 0) if field == "shape" else (capi.ARRAY_STRIDES, in_elements)
            self.step("measure", number, self.cell_of(array), offset, axis, shift)

    # Results

    def store(self, stores: Sequence[Store], built: dict[int, int]) -> None:
        """All at once: the old values are held on to, so that no finaliser runs in between."""
        values = [self.build(store.value, built) for store in stores]
        for (binding, _), value in zip(stores, values, strict=True):
            holder, now = self.cell_of(binding.holder), self.bound_to(binding)
            if IS_FREE_THREADED and binding in self.last_seen:
                # Another thread's write counts as later than ours, and the next check finds it.
                self.step("replace_or_skip", self.last_seen[binding], now, value, self.keep(UNBOUND))
            setter = symbol("PyDict_SetItem" if binding.is_global else "PyObject_GenericSetAttr")
            name = 0 if binding.how == "contents" else self.keep(binding.name)
            self.step("assign", holder, value, setter, name, self.keep(UNBOUND))

    def build(self, template: Template, built: dict[int, int]) -> int:
        """Gives the cell that will hold the object. `built` has those of the templates met so far."""
        if id(template) not in built:
            if (cell := self._made_in_a_case.get(id(template))) is None:
                cell = self._build(template, built)
            else:
                self._build_if(cell, 0, template, cell, built)
            built[id(template)] = cell
        return built[id(template)]

    def _build_if(self, test: int, number: int, template: Template, cell: int, built: dict[int, int]) -> None:
        """Put the object in `cell`, if the cell `test` holds the number."""
        self.step("skip_unless", test, number, 0)
        start, more = len(self.words), dict(built)
        self.step("copy", cell, (self._build if test == cell else self.build)(template, more))
        self.words[start - 1] = len(self.words) - start
        self._made_in_a_case.update((key, more[key]) for key in more.keys() - built.keys())

    def _build(self, template: Template, built: dict[int, int]) -> int:
        if isinstance(template, templates.Constant):
            return self.make("constant", self.keep(template.value))
        if isinstance(template, templates.Fetched):
            return self.cell_of(template.source)
        if isinstance(template, templates.Packed):
            items = [self.build(item, built) for item in template.items]
            return self.make("pack", len(items), table(items))
        if isinstance(template, templates.Called):
            return self.make("call", self.keep(template.function), self.build(template.arguments, built))
        source = self._first_result + template.cell
        if isinstance(template, templates.Number):
            return self._box(template.kind, source)
        if isinstance(template, templates.Owner):
            return self.make("owner", source)
        if isinstance(template, templates.View):
            flags = capi.WRITEABLE * template.writeable
            return self.make("view", source, self.keep(template.dtype), flags, template.rank, source + 2)
        cell = self.new_cell()
        for tag, case in template.cases:
            self._build_if(source, tag, case, cell, built)
        if template.otherwise:
            self._build_if(cell, 0, template.otherwise, cell, built)
        return cell

    def _box(self, kind: type, source: int) -> int:
        if kind in (int, bool):
            maker = symbol("PyLong_FromLongLong" if kind is int else "PyBool_FromLong")
            return self.make("fetch", maker, source, 0, REQUIRED)
        if kind is float:
            return self.make("box_float", source)
        return self.make("box_numpy", source, self.keep(np.dtype(kind)))


def guarded(plain: Callable[..., Any], guards: Guards, inputs: Iterable[Source]) -> Artefact:
    """A program that calls `plain` whenever the guards hold."""
    program = Program(plain, inputs=inputs)
    program.check(guards)
    program.step("forward")
    return program.finish()
