"""A small builder of LLVM IR as text, fifteen times quicker than `llvmlite.ir`.

Types are LLVM's own spellings ("double", "<8 x i32>", "ptr"). Wherever a `Val` meets a Python
number, the number becomes a constant of the same type, in every lane.
"""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

Operand: TypeAlias = "Val | float"

_INTEGER_OF = {"float": "i32", "double": "i64"}
_UNLIKELY = '!prof !{!"branch_weights", i32 1, i32 100000}'


def vector(scalar: str, lanes: int) -> str:
    return scalar if lanes == 1 else f"<{lanes} x {scalar}>"


def lanes_of(type_: str) -> int:
    return int(type_[1 : type_.index(" ")]) if type_[0] == "<" else 1


def scalar_of(type_: str) -> str:
    return type_[type_.rindex(" ") + 1 : -1] if type_[0] == "<" else type_


def bits_of(type_: str) -> int:
    scalar = scalar_of(type_)
    return int(_INTEGER_OF.get(scalar, scalar)[1:])


def mangled(type_: str) -> str:
    """The suffix that names this type in an overloaded intrinsic."""
    scalar = scalar_of(type_)
    short = {"float": "f32", "double": "f64", "ptr": "p0"}.get(scalar, scalar)
    return f"v{lanes_of(type_)}{short}" if type_[0] == "<" else short


def _literal(scalar: str, number: float) -> str:
    if scalar in _INTEGER_OF:
        if scalar == "float":
            (number,) = struct.unpack("f", struct.pack("f", number))
        return "0x" + struct.pack(">d", number).hex()
    if scalar == "ptr":
        return f"inttoptr (i64 {number} to ptr)" if number else "null"
    half = 1 << (bits_of(scalar) - 1)
    return str((int(number) + half) % (2 * half) - half)


class Val:
    """An LLVM value. Integer operators are signed; float comparisons never raise FE_INVALID."""

    __slots__ = ("fn", "text", "type")

    def __init__(self, fn: Function, type_: str, text: str) -> None:
        self.fn, self.type, self.text = fn, type_, text

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    @property
    def lanes(self) -> int:
        return lanes_of(self.type)

    @property
    def scalar(self) -> str:
        return scalar_of(self.type)

    @property
    def is_float(self) -> bool:
        return self.scalar in _INTEGER_OF

    def like(self, other: Operand) -> Val:
        return other if isinstance(other, Val) else self.fn.constant(self.type, other)

    def binary(self, opcode: str, other: Operand) -> Val:
        return self.fn.value(self.type, f"{opcode} {self}, {self.like(other).text}")

    def __add__(self, other: Operand) -> Val:
        return self.binary("fadd" if self.is_float else "add", other)

    def __sub__(self, other: Operand) -> Val:
        return self.binary("fsub" if self.is_float else "sub", other)

    def __mul__(self, other: Operand) -> Val:
        return self.binary("fmul" if self.is_float else "mul", other)

    def __truediv__(self, other: Operand) -> Val:
        return self.binary("fdiv" if self.is_float else "sdiv", other)

    def __radd__(self, other: float) -> Val:
        return self + other

    def __rsub__(self, other: float) -> Val:
        return self.like(other) - self

    def __rmul__(self, other: float) -> Val:
        return self * other

    def __rtruediv__(self, other: float) -> Val:
        return self.like(other) / self

    def __neg__(self) -> Val:
        return self.fn.value(self.type, f"fneg {self}") if self.is_float else 0 - self

    def __and__(self, other: Operand) -> Val:
        return self.binary("and", other)

    def __or__(self, other: Operand) -> Val:
        return self.binary("or", other)

    def __xor__(self, other: Operand) -> Val:
        return self.binary("xor", other)

    def __invert__(self) -> Val:
        return self ^ -1

    def __lshift__(self, other: Operand) -> Val:
        return self.binary("shl", other)

    def __rshift__(self, other: Operand) -> Val:
        return self.binary("ashr", other)

    def compare(self, predicate: str, other: Operand) -> Val:
        """LLVM's `icmp` or `fcmp`, by its predicate: "slt", "uge", "olt", "uno" and so on."""
        truth, other = vector("i1", self.lanes), self.like(other)
        if not self.is_float:
            return self.fn.value(truth, f"icmp {predicate} {self}, {other.text}")
        if self.lanes > 1 and predicate not in ("oeq", "une") and not self.fn.module.compares_quietly:
            return self._compare_without_nans(predicate, other)
        if self.lanes == 1 or predicate[1:] not in ("lt", "le", "gt", "ge"):
            return self.fn.value(truth, f"fcmp {predicate} {self}, {other.text}")
        # A plain vector `fcmp olt` becomes the instruction that signals on a quiet NaN.
        name = f"llvm.experimental.constrained.fcmp.{mangled(self.type)}"
        return self.fn.call(truth, name, self, other, *self.fn.metadata(predicate, "fpexcept.maytrap"))

    def _compare_without_nans(self, predicate: str, other: Val) -> Val:
        """Only equality is quiet, so lanes with a NaN are cleared first. Fences keep LLVM from undoing it."""
        first, second = (x.eq(x.intrinsic("arithmetic.fence")) for x in (self, other))
        is_ordered = first & second
        if predicate in ("ord", "uno"):
            return is_ordered if predicate == "ord" else ~is_ordered
        x, y = (is_ordered.select(one, 0).intrinsic("arithmetic.fence") for one in (self, other))
        holds = self.fn.value(is_ordered.type, f"fcmp {predicate} {x}, {y.text}")
        return holds & is_ordered if predicate[0] == "o" else holds | ~is_ordered

    def __lt__(self, other: Operand) -> Val:
        return self.compare("olt" if self.is_float else "slt", other)

    def __le__(self, other: Operand) -> Val:
        return self.compare("ole" if self.is_float else "sle", other)

    def __gt__(self, other: Operand) -> Val:
        return self.compare("ogt" if self.is_float else "sgt", other)

    def __ge__(self, other: Operand) -> Val:
        return self.compare("oge" if self.is_float else "sge", other)

    def eq(self, other: Operand) -> Val:
        return self.compare("oeq" if self.is_float else "eq", other)

    def ne(self, other: Operand) -> Val:
        return self.compare("une" if self.is_float else "ne", other)

    def select(self, if_true: Operand, if_false: Operand) -> Val:
        """Choose by this condition. At least one of the two must be a `Val`."""
        model = if_true if isinstance(if_true, Val) else if_false
        assert isinstance(model, Val)
        return self.fn.value(model.type, f"select {self}, {model.like(if_true)}, {model.like(if_false)}")

    def cast(self, opcode: str, scalar: str) -> Val:
        """Convert each lane: "bitcast", "sext", "fptosi" and so on."""
        if scalar == self.scalar:
            return self
        target = vector(scalar, self.lanes)
        return self.fn.value(target, f"{opcode} {self} to {target}")

    def bits(self) -> Val:
        """A float's representation, as an integer of the same width."""
        return self.cast("bitcast", _INTEGER_OF[self.scalar])

    def intrinsic(self, name: str, *others: Operand) -> Val:
        """Call `llvm.<name>`, whose operands and result all have this value's type."""
        return self.fn.call(self.type, f"llvm.{name}.{mangled(self.type)}", self, *map(self.like, others))

    def any(self) -> Val:
        """Whether any lane of a condition holds."""
        if self.lanes == 1:
            return self
        return self.fn.call("i1", f"llvm.vector.reduce.or.{mangled(self.type)}", self)

    def splat(self, lanes: int) -> Val:
        if lanes == 1:
            return self
        single = f"<1 x {self.type}>"
        first = self.fn.value(single, f"insertelement {single} poison, {self}, i64 0")
        return first.shuffle([0] * lanes)

    def extract(self, lane: Val | int) -> Val:
        return self.fn.value(self.scalar, f"extractelement {self}, {self.fn.index(lane)}")

    def insert(self, lane: Val | int, item: Val) -> Val:
        return self.fn.value(self.type, f"insertelement {self}, {item}, {self.fn.index(lane)}")

    def shuffle(self, picks: Sequence[int], other: Val | None = None) -> Val:
        """Pick lanes of this vector and then `other`; a negative pick may be anything."""
        mask = ", ".join(f"i32 {pick}" if pick >= 0 else "i32 poison" for pick in picks)
        second = other or f"{self.type} poison"
        instruction = f"shufflevector {self}, {second}, <{len(picks)} x i32> <{mask}>"
        return self.fn.value(f"<{len(picks)} x {self.scalar}>", instruction)

    def offset(self, count: Val | int, scalar: str = "i8") -> Val:
        """This pointer, moved by `count` items of type `scalar`."""
        index = self.fn.index(count)
        return self.fn.value(vector("ptr", index.lanes), f"getelementptr {scalar}, {self}, {index}")

    def load(self, type_: str, suffix: str = "") -> Val:
        return self.fn.value(type_, f"load {type_}, {self}{suffix}")

    def store(self, value: Val, suffix: str = "") -> None:
        self.fn.emit(f"store {value}, {self}{suffix}")


class Variable:
    """A mutable local. LLVM's SROA pass turns it into SSA form."""

    __slots__ = ("address", "type")

    def __init__(self, fn: Function, type_: str) -> None:
        self.type, self.address = type_, fn.stack(type_)

    def get(self) -> Val:
        return self.address.load(self.type)

    def set(self, value: Operand) -> None:
        self.address.store(value if isinstance(value, Val) else self.address.fn.constant(self.type, value))


class Function:
    """A function definition, built by appending to its last basic block."""

    def __init__(
        self, module: Module, name: str, header: str, returns: str, parameters: Sequence[str]
    ) -> None:
        self.module, self.name, self.returns = module, name, returns
        self.args = [Val(self, type_.split(" no")[0], f"%a{n}") for n, type_ in enumerate(parameters)]
        self._header = header.format(", ".join(f"{type_} %a{n}" for n, type_ in enumerate(parameters)))
        self._allocas: list[str] = []
        self._lines: list[str] = []
        self._count = 0
        self.terminated = False
        self.known: dict[Any, Any] = {}  # whoever branches round its contents must clear it

    def __str__(self) -> str:
        ending = [] if self.terminated else ["  unreachable"]
        return "\n".join([self._header + " {", *self._allocas, *self._lines, *ending, "}"])

    def once(self, key: Any, build: Callable[[], T]) -> T:
        """What `build` emits, unless it has just been emitted: the short pass list merges nothing."""
        if key not in self.known:
            self.known[key] = build()
        found: T = self.known[key]
        return found

    def emit(self, instruction: str) -> None:
        self._lines.append("  " + instruction)

    def value(self, type_: str, instruction: str) -> Val:
        self._count += 1
        self._lines.append(f"  %v{self._count} = {instruction}")
        return Val(self, type_, f"%v{self._count}")

    def constant(self, type_: str, number: float) -> Val:
        scalar = scalar_of(type_)
        text = _literal(scalar, number)
        return Val(self, type_, text if scalar == type_ else f"splat ({scalar} {text})")

    def constants(self, scalar: str, numbers: Sequence[float]) -> Val:
        items = ", ".join(f"{scalar} {_literal(scalar, number)}" for number in numbers)
        return Val(self, f"<{len(numbers)} x {scalar}>", f"<{items}>")

    def index(self, number: Val | int) -> Val:
        return number if isinstance(number, Val) else Val(self, "i64", str(number))

    def poison(self, type_: str) -> Val:
        return Val(self, type_, "poison")

    def metadata(self, *strings: str) -> list[Val]:
        return [Val(self, "metadata", f'!"{string}"') for string in strings]

    def address(self, name: str) -> Val:
        """The address of a function or global variable, which is imported unless defined here."""
        self.module.declare(name, f"@{name} = external global i8")
        return Val(self, "ptr", f"@{name}")

    def stack(self, type_: str, align: int | None = None) -> Val:
        self._count += 1
        self._allocas.append(f"  %v{self._count} = alloca {type_}{f', align {align}' if align else ''}")
        return Val(self, "ptr", f"%v{self._count}")

    def zeroed(self, type_: str) -> Val:
        """Memory on the stack that is cleared once, on entry."""
        address = self.stack(type_)
        self._allocas.append(f"  store {type_} zeroinitializer, {address}")
        return address

    def words(self, words: Sequence[Val | int]) -> Val:
        """An array on the stack that holds these numbers and pointers."""
        array = self.stack(f"[{len(words)} x i64]")
        for position, word in enumerate(words):
            array.offset(position, "i64").store(self.index(word))
        return array

    def variable(self, initial: Val) -> Variable:
        variable = Variable(self, initial.type)
        variable.set(initial)
        return variable

    def call(self, returns: str, callee: str | Val, *args: Val | int, attributes: str = "") -> Val:
        """Call by name, declaring the callee if need be, or through a pointer. An int is an i64."""
        values = [self.index(arg) for arg in args]
        if isinstance(callee, str):
            self.module.declare(callee, f"declare {returns} @{callee}({', '.join(v.type for v in values)})")
        name = f"@{callee}" if isinstance(callee, str) else callee.text
        instruction = f"call {returns} {name}({', '.join(map(str, values))}) {attributes}".rstrip()
        if returns != "void":
            return self.value(returns, instruction)
        self.emit(instruction)
        return self.poison("void")

    def label(self) -> str:
        self._count += 1
        return f"b{self._count}"

    def start(self, label: str) -> None:
        """Begin a basic block, falling into it from the current one unless that has ended."""
        self.jump(label)
        self._lines.append(f"{label}:")
        self.terminated = False

    def terminate(self, instruction: str) -> None:
        if not self.terminated:
            self.emit(instruction)
            self.terminated = True

    def jump(self, label: str, suffix: str = "") -> None:
        self.terminate(f"br label %{label}{suffix}")

    def branch(self, condition: Val, if_true: str, if_false: str, unlikely: bool = False) -> None:
        weights = f", {_UNLIKELY}" if unlikely else ""
        self.terminate(f"br {condition}, label %{if_true}, label %{if_false}{weights}")

    def ret(self, value: Operand | None = None) -> None:
        if value is not None and not isinstance(value, Val):
            value = self.constant(self.returns, value)
        self.terminate(f"ret {value or 'void'}")

    @contextmanager
    def when(self, condition: Val, unlikely: bool = False) -> Iterator[None]:
        then, after = self.label(), self.label()
        self.branch(condition, then, after, unlikely)
        self.start(then)
        yield
        self.start(after)

    @contextmanager
    def forever(self) -> Iterator[str]:
        """Repeat the body until it jumps to the label that this gives."""
        head, after = self.label(), self.label()
        self.start(head)
        yield after
        self.jump(head)
        self.start(after)

    def jump_if(self, condition: Val, label: str) -> None:
        otherwise = self.label()
        self.branch(condition, label, otherwise)
        self.start(otherwise)

    @contextmanager
    def count(self, stop: Val | int, start: Val | int = 0) -> Iterator[Val]:
        """Run the body for each i64 in `range(start, stop)`."""
        counter = self.variable(self.index(start))
        with self.forever() as done:
            index = counter.get()
            self.jump_if(index >= self.index(stop), done)
            yield index
            if not self.terminated:
                counter.set(index + 1)


class Module:
    def __init__(self, compares_quietly: bool = True) -> None:
        self.compares_quietly = compares_quietly  # as the `Target` says
        self._declarations: dict[str, str] = {}
        self._definitions: dict[str, Function | str] = {}
        self._metadata: dict[str, str] = {}
        self.copies: Counter[str] = Counter()  # of the code that could be a function instead

    def __str__(self) -> str:
        imports = [self._declarations[name] for name in self.imports()]
        nodes = [f"{name} = {text.replace('{self}', name)}" for text, name in self._metadata.items()]
        return "\n".join([*imports, *map(str, self._definitions.values()), *nodes, ""])

    def __contains__(self, name: str) -> bool:
        return name in self._definitions

    def imports(self) -> list[str]:
        return [name for name in self._declarations if name not in self._definitions]

    def declare(self, name: str, text: str) -> None:
        self._declarations.setdefault(name, text)

    def define(self, name: str, text: str) -> None:
        """Add a global variable or constant; `text` is what follows the equals sign."""
        self._definitions[name] = f"@{name} = {text}"

    def metadata(self, text: str) -> str:
        """The name of a metadata node, which may mention itself as `{self}`."""
        return self._metadata.setdefault(text, f"!{len(self._metadata)}")

    def function(
        self, name: str, returns: str, parameters: Sequence[str], exported: bool = False, attributes: str = ""
    ) -> Function:
        """Start a definition. A parameter's type may be followed by `noalias`."""
        header = f"define {'' if exported else 'internal '}{returns} @{name}({{}}) nounwind {attributes}"
        function = self._definitions[name] = Function(self, name, header, returns, parameters)
        return function
