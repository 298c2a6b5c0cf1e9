"""The state of one trace."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from jitmlir.ir import types
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Op, Value
from jitmlir.ir.types import BOOL, DType, Type
from jitmlir.support.location import Location
from jitmlir.support.markers import UNBOUND
from jitmlir.support.reasons import Code, Reason, Unsupported
from jitmlir.syntax.scope import Definition
from jitmlir.tracing.building import CheckedBuilder
from jitmlir.tracing.frames import Frame, Handlers, Key, Local, Shared
from jitmlir.tracing.guards import Guards, Path, Source
from jitmlir.tracing.heap import Heap
from jitmlir.tracing.hints import Hint, Hints
from jitmlir.tracing.history import History
from jitmlir.tracing.profiles import Guess, Lessons
from jitmlir.tracing.values import Array, AVal, Number, Outside, Scalar, is_huge_int

if TYPE_CHECKING:
    from jitmlir.tracing.joins import Join
    from jitmlir.tracing.python.routines import Routine


class Mode(NamedTuple):
    """What a trace is asked for."""

    strict: bool
    eager: frozenset[AVal]
    flags_may_raise: bool
    precise: bool  # report the floating-point flags after every operation, since that may raise
    history: History | None  # given only if arrays may have run-time extents


class Watch(NamedTuple):
    """A check that a real container is none of those that were read on entry."""

    search: Op
    branch: Op
    guess: Guess
    writes: bool


class Origin(NamedTuple):
    """The real tuple that one was unboxed from, which is handed back in its place."""

    of: tuple[AVal, ...]
    item: Value
    may_be_null: bool = False  # on the paths where the traced code made it


def _box_key(value: AVal) -> tuple[object, ...]:
    return ("boxed", value.kind, value.value) if isinstance(value, Scalar) else ("boxed", id(value))


class Trace:
    # The tracer fills these in, for the modules that lie below those which define them.
    call: Callable[[Trace, AVal, Sequence[AVal], dict[str, AVal]], AVal]
    publish: Callable[[Trace], None]  # store the shared variables, since Python is about to run

    def __init__(
        self, guards: Guards, mode: Mode, earlier_pins: Mapping[Path, object], lessons: Lessons
    ) -> None:
        self.guards, self.mode, self.lessons = guards, mode, lessons
        self.b = CheckedBuilder()
        self.body = self.b.ops
        self.on_statement: Callable[[], None] = lambda: None  # may stop a trace that costs too much
        self.hints = Hints(self.b, guards, earlier_pins)
        # What has been read from outside.
        self.inputs: dict[Source, Value] = {}
        self.wrapped: dict[Source, AVal] = {}
        self.has_handlers = False
        self.free_names: set[str] = set()  # the globals and closure variables in the user's code
        self.holders: set[str] = set()  # the outermost function's variables that have held an outside object
        self.held: dict[Source, Value] = {}  # the objects that are inputs
        self.attributes: dict[str, set[tuple[type, str]]] = defaultdict(set)  # by how they have been used
        self.keys_read: dict[Source, set[object]] = defaultdict(set)  # of each dict. None stands for all.
        self.watches: list[Watch] = []
        self.generators: dict[Source, None] = {}  # the random ones that are drawn from
        self.origins: dict[int, Origin] = {}  # by the id of each tuple
        self.native_symbols: dict[str, int] = {}  # the addresses that `native.*` ops name
        # Where the interpreter stands.
        self.frames: list[Frame] = []
        self.joins: list[Join] = []
        self.statements, self.loops_open, self.first_read_in_loop = 0, 0, 0
        self.conditions = 0  # how many run-time branches are open
        self.depth: Extent = 0  # of the calls to routines
        self.floats_warn = False  # inside a ufunc's loop, which reports the flags of Python's floats too
        self.spared: dict[Location, dict[object, int]] = {}  # a library's overhead, by line and by call
        self.is_portable = True  # whether another process can tell that it would trace the same
        self.has_branched, self.may_call_python = False, not mode.strict
        # What the traced code has made.
        self.heap, self.shared = Heap(self.joins), Shared(guards)
        self.copies: dict[Definition, dict[object, int]] = {}  # by site: the size of each that was inlined
        self.routines: list[Routine] = []
        self.python_calls: dict[tuple[Reason, Location], None] = {}  # why, and where
        self.counters: set[Value] = set()  # integers that cannot overflow
        self.masks: dict[Extent, Array] = {}  # by the number of elements that each picks

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def through(self, function: Callable[..., Any], /, *args: AVal, **kwargs: AVal) -> AVal:
        """Trace a call to one of our own functions."""
        return self.call(self, Outside(self.guards.constant(function)), args, kwargs)

    def site(self, node: ast.AST | None) -> object:
        """A place in the current function, by the calls that have led to it. It is the same in each trace."""
        return node, tuple(frame.calling for frame in self.frames[:-1])

    @property
    def size(self) -> int:
        """A count that goes up by one with each value."""
        return Value(types.INDEX).number

    @property
    def may_leave_to_run_time(self) -> bool:
        """Whether a loop over objects may stay a loop. Those of the library rely on constants."""
        return self.lessons.uses_objects and not self.frame.is_in_library

    @property
    def tries(self) -> list[Handlers]:
        return [handlers for frame in self.frames for handlers in frame.tries]

    def variables(self, frame: Frame) -> dict[Key, AVal]:
        """A copy of all that a path through the frame can assign."""
        found: dict[Any, AVal] = {**frame.variables}
        for key, value in self.shared.values.items():
            found[key.name if type(key) is Local and key.frame is frame else key] = value
        return found

    def local(self, frame: Frame, name: str) -> AVal:
        value = frame.variables.get(name, UNBOUND)
        return self.shared.values.get(Local(frame, name), value) if self.shared.values else value

    def set_variables(self, variables: Mapping[Key, AVal]) -> None:
        self.frame.variables = {key: value for key, value in variables.items() if isinstance(key, str)}
        self.shared.values = {key: value for key, value in variables.items() if not isinstance(key, str)}

    def remember(self, value: AVal, item: Value) -> None:
        """One value is one object, as `is` and a NaN among keys can tell."""
        cast(dict[Any, Any], self.b.symbols)[_box_key(value)] = (value, item)

    def original_of(self, value: AVal) -> Value | Source | None:
        """The real object that a value has come from, or has been boxed as."""
        if found := cast(dict[Any, tuple[AVal, Value]], self.b.symbols).get(_box_key(value)):
            return found[1]
        if (origin := self.origins.get(id(value))) and not origin.may_be_null:
            return origin.item
        return self.source_of(value)

    def source_of(self, value: AVal) -> Source | None:
        return next((source for source, wrapped in self.wrapped.items() if wrapped is value), None)

    def input(self, source: Source, type_: Type, has_hint: bool = True) -> Value:
        value = self.inputs[source] = Value(type_)
        if type_.kind == "scalar" and has_hint:
            self.hints[value] = Hint(source.value, frozenset([source]))
        return value

    def may_warn(self, operation: str) -> None:
        """Mark the point at which NumPy looks at the floating-point flags."""
        if self.mode.precise and self.b.ops is not self.hints.prelude:
            self.publish(self)
            self.b.add("func.report_flags", of=operation)

    def buffer(self, array: Array) -> Value:
        """A buffer with the array's own shape and strides, for ops that take no index map."""
        return self.b.reinterpret(array.first, array.shape, array.strides)

    # Numbers as IR

    def ir(self, number: Number, dtype: DType | None = None) -> Value:
        """A number as an IR value, in the dtype that NumPy would give it unless it is a constant."""
        if isinstance(number, Scalar):
            return number.value if isinstance(number.value, Value) else self.b.apply(number.value)
        if dtype is None and is_huge_int(number):
            raise Unsupported(Code.BIG_INT.of("an int"))
        return self.b.constant(number, types.scalar(np.dtype(type(number)) if dtype is None else dtype))

    def condition(self, value: bool | Value) -> Value:
        return value if isinstance(value, Value) else self.b.constant(value, types.scalar(BOOL))
