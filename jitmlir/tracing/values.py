"""What a variable holds while tracing.

Whatever is known now is itself: numbers, strings, dtypes, modules, and the tuples, lists and dicts
that the function builds, which may hold any of the classes below.
"""

from __future__ import annotations

import _random
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from jitmlir.ir import maps, types
from jitmlir.ir.affine import Affine, Extent, Index
from jitmlir.ir.core import Value
from jitmlir.ir.maps import Access
from jitmlir.ir.types import DType
from jitmlir.support.markers import Marker
from jitmlir.support.reasons import Code, Unsupported, WillRaise

if TYPE_CHECKING:
    from jitmlir.syntax.scope import Definition
    from jitmlir.tracing.frames import Frame
    from jitmlir.tracing.guards import Source
    from jitmlir.tracing.profiles import Guess, Profile

INT_MIN, INT_MAX = -(2**63), 2**63 - 1
#: Those that machine code works on in place.
CONTAINERS = (list, tuple, dict, set, frozenset, deque, defaultdict, Counter, OrderedDict)
PYTHON_NUMBERS = (bool, int, float, complex)

#: Bits of a type's flags.
_IMMUTABLE, HEAP_TYPE, _SUBCLASSABLE = 1 << 8, 1 << 9, 1 << 10


class Diverged(Exception):
    """Control has left the path being traced, by a jump or an exit."""


class Symbolic:
    __slots__ = ()


class Scalar(Symbolic):
    """A Python or NumPy number known only at run time. A Python int is an affine expression."""

    __slots__ = ("kind", "value")

    def __init__(self, kind: type, value: Value | Affine) -> None:
        self.kind, self.value = kind, value


class Array(Symbolic):
    """An ndarray: a view of a buffer. Strides are NumPy's, in elements."""

    __slots__ = ("access", "dtype", "shape", "strides", "whole", "writeable")

    def __init__(
        self, access: Access, dtype: DType, shape: Index, strides: Index, writeable: bool, whole: bool | Value
    ) -> None:
        self.access, self.dtype, self.shape, self.strides = access, dtype, shape, strides
        self.writeable = writeable
        self.whole = whole  # whether it is the very object that owns the buffer

    @classmethod
    def of(cls, base: Value, dtype: DType, writeable: bool = True, whole: bool | Value = True) -> Array:
        return cls(
            Access(base, maps.identity(base.shape)), dtype, base.shape, base.type.strides, writeable, whole
        )

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def first(self) -> Access:
        """Where its first element is."""
        return self.access.through((0,) * self.ndim)

    def view(self, index: Index, shape: Index, strides: Index) -> Array:
        """Another view, in which this one's axis k is indexed by `index[k]`."""
        access = self.access.through(maps.compose(index, maps.identity(shape)))
        return Array(access, self.dtype, shape, strides, self.writeable, whole=False)


class Encoded(Symbolic):
    """An array or a scalar that the IR has no type for, held by one that it has.

    - "ticks": dates or durations, as int64.
    - "bytes": records, or numbers that are not aligned, as uint8 with one more axis.
    - "record": one of those records, which is still a view.
    - "mapped": an `np.memmap`, which is a view of the outside `model`.
    """

    __slots__ = ("dtype", "how", "model", "storage")

    def __init__(
        self,
        how: Literal["ticks", "bytes", "record", "mapped"],
        storage: AVal,
        dtype: DType,
        model: Outside | None = None,
    ) -> None:
        self.how, self.storage, self.dtype, self.model = how, storage, dtype, model

    def holding(self, storage: AVal) -> Encoded:
        return Encoded(self.how, storage, self.dtype, self.model)

    @property
    def shape(self) -> Index:
        shape: Index = self.storage.shape if isinstance(self.storage, Array) else ()
        return shape[:-1] if self.how in ("bytes", "record") else shape


class Reference(Symbolic):
    """An object that is neither a number nor an array, and that has an identity."""

    __slots__ = ()


class Boxed(Reference):
    """A real object that machine code holds. Its type is that of its guess, if it has one."""

    __slots__ = ("guess", "is_ours", "value")

    def __init__(self, value: Value, guess: Guess | None, is_ours: bool = False) -> None:
        self.value, self.guess = value, guess
        self.is_ours = is_ours  # it is sure to have been made by this call


class Unread(Boxed):
    """One that has just been fetched, and is likely to be one of the things in a profile."""

    __slots__ = ("profile",)

    def __init__(self, value: Value, profile: Profile) -> None:
        super().__init__(value, None)
        self.profile = profile


class Opaque(Boxed):
    """What a call into Python gave."""

    __slots__ = ()


class Rows(Reference):
    """A list, a deque or a set that the traced code made, whose items are unboxed. An exit makes it real."""

    __slots__ = ("kind", "site", "value")

    def __init__(self, kind: type, site: object, value: Value) -> None:
        self.kind, self.site, self.value = kind, site, value


class Instance(Reference):
    """An object of a class of the user's that the traced code made. It is allocated only if it escapes."""

    __slots__ = ("fields", "is_shared", "kin", "kind")

    def __init__(self, kind: type, fields: dict[str, AVal]) -> None:
        self.kind, self.fields = kind, fields
        self.is_shared = False  # whether some fields have been assigned on some paths only
        self.kin: list[Instance] = []  # once paths have passed it by value: all that may be the same object


class Outside(Reference):
    """An object of the caller's, of a guarded type. It may be read, each read being guarded too."""

    __slots__ = ("source",)

    def __init__(self, source: Source) -> None:
        self.source = source


class Union(Symbolic):
    """One of several values of different types: the one at position `tag`. Some may be `IMPOSSIBLE`."""

    __slots__ = ("alternatives", "tag")

    def __init__(self, tag: Value, alternatives: list[AVal]) -> None:
        self.tag, self.alternatives = tag, alternatives

    def cases(self) -> list[tuple[int, AVal]]:
        return [case for case in enumerate(self.alternatives) if case[1] is not IMPOSSIBLE]


class Closure(Symbolic):
    """A function that the traced code defined."""

    __slots__ = ("defaults", "definition", "frame", "keyword_defaults")

    def __init__(
        self, definition: Definition, frame: Frame, defaults: list[AVal], keyword_defaults: dict[str, AVal]
    ) -> None:
        self.definition, self.frame = definition, frame
        self.defaults, self.keyword_defaults = defaults, keyword_defaults


class Generator(Symbolic):
    """A call to a generator function. It is traced along with the one loop that takes its items."""

    __slots__ = ("frame", "state")

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.state: Literal["fresh", "running", "spent"] = "fresh"


class Method(Symbolic):
    """A function or a rule, bound to its first argument."""

    __slots__ = ("function", "name", "receiver")

    def __init__(self, function: AVal, receiver: AVal, name: str) -> None:
        self.function, self.receiver, self.name = function, receiver, name


class Lazy(Symbolic):
    """A call that is put off, such as of `range`, `zip` or `dict.items`. An exit makes it for real."""

    __slots__ = ("arguments", "consumed", "function")

    def __init__(self, function: Callable[..., Any], *arguments: AVal) -> None:
        self.function, self.arguments, self.consumed = function, arguments, False


#: An abstract value: a `Symbolic`, or any object that is known now. Rules tell which with `kind_of` and the
#: like, which a type checker cannot follow, so the narrower names below are used wherever it can.
AVal: TypeAlias = Any
Number: TypeAlias = Scalar | bool | int | float | complex | np.generic
Operand: TypeAlias = Array | Number

IMPOSSIBLE = Marker("IMPOSSIBLE")


def kind_of(value: AVal) -> type | None:
    """The type of a number that compiled code can hold, whether known now or not; otherwise None."""
    if isinstance(value, Scalar):
        return value.kind
    kind = type(value)
    if kind in PYTHON_NUMBERS or (isinstance(value, np.generic) and is_numpy_number(kind)):
        return kind
    return None


def is_huge_int(value: AVal) -> bool:
    return type(value) is int and not INT_MIN <= value <= INT_MAX


def is_complex(value: AVal) -> bool:
    """Whether it is a complex number, or an array of them."""
    return np.dtype(value.dtype if isinstance(value, Array) else kind_of(value)).kind == "c"


def is_numpy_number(kind: type) -> bool:
    return issubclass(kind, np.generic) and np.dtype(kind).type is kind and types.is_supported(np.dtype(kind))


def python_type(value: AVal) -> type:
    if isinstance(value, Scalar):
        return value.kind
    if isinstance(value, Array):
        return np.ndarray
    if isinstance(value, Outside):
        return type(value.source.value)
    if isinstance(value, Instance | Rows):
        return value.kind
    if isinstance(value, Encoded):
        is_scalar = value.how == "record" or not isinstance(value.storage, Array)
        return value.dtype.type if is_scalar else np.memmap if value.how == "mapped" else np.ndarray
    if isinstance(value, Boxed):
        if value.guess is None:
            raise Unsupported(Code.UNKNOWN_OBJECT.of())
        return value.guess.kind
    if isinstance(value, Lazy) and value.function is range:
        return range
    if isinstance(value, Symbolic):
        raise Unsupported(Code.ITERATOR.of("the type of a function or an iterator"))
    return type(value)


def class_of(value: AVal) -> type | None:
    """The type of a `Reference`, if that is known."""
    is_known = isinstance(value, Reference) and not is_unknown(value)
    return python_type(value) if is_known else None


def is_unknown(value: AVal) -> bool:
    return isinstance(value, Boxed) and value.guess is None


def children(value: AVal) -> list[AVal]:
    if isinstance(value, tuple | list):
        return list(value)
    if isinstance(value, dict):
        return list(value.values())
    return [value.start, value.stop, value.step] if isinstance(value, slice) else []


def is_concrete(value: AVal) -> bool:
    return not isinstance(value, Symbolic) and all(map(is_concrete, children(value)))


def is_immutable(value: AVal) -> bool:
    return not isinstance(value, list | dict) and all(map(is_immutable, children(value)))


def rebuilt(container: AVal, convert: Callable[[AVal], AVal]) -> AVal:
    """A tuple, list, dict or slice like this one, with its items converted. Anything else is itself."""
    kind = type(container)
    if isinstance(container, tuple):
        return tuple.__new__(kind, map(convert, container))
    if kind is list:
        return list(map(convert, container))
    if kind is dict:
        return {key: convert(item) for key, item in container.items()}
    return slice(*map(convert, children(container))) if kind is slice else container


def attempt(function: Callable[..., Any], /, *args: AVal, **kwargs: AVal) -> AVal:
    """Run something free of effects now, as Python would at this point."""
    try:
        return function(*args, **kwargs)
    except FloatingPointError:
        raise
    except Exception as error:
        raise WillRaise(f"{type(error).__name__}: {error}") from None


def integer(extent: Extent) -> int | Scalar:
    """An extent, as the Python int that it is."""
    return extent if isinstance(extent, int) else Scalar(int, extent)


def is_users_class(kind: type) -> bool:
    """Whether its instances are no more than their attributes."""
    is_written_in_python = all(
        base.__flags__ & HEAP_TYPE and base.__flags__ & _SUBCLASSABLE and not base.__flags__ & _IMMUTABLE
        for base in kind.__mro__[:-1]
        if base is not _random.Random  # whose state only our own rules touch
    )
    return (is_written_in_python and kind is not object) or kind is SimpleNamespace


def is_plain_tuple(kind: type) -> bool:
    names = ("__getitem__", "__iter__", "__len__", "__add__", "__mul__", "__eq__", "__contains__")
    return issubclass(kind, tuple) and all(getattr(kind, name) is getattr(tuple, name) for name in names)
