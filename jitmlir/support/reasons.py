"""Why work is left to Python: each code's message, and what a user can do about it."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, Self

if TYPE_CHECKING:
    from jitmlir.support.location import Location

_REWRITE = "If this line is hot, write it another way, or move it out of the loop."
_RELEASE = "Try another release of NumPy or Python."
_TEACH = "Write it with functions that compile, or teach it to the compiler with jitmlir.define."
_WRITE = "Write into an existing array (`a[...] = value`), or return the value and store it in the caller."
_FILL = "Use a loop that fills an array, or an operation on whole arrays."
_CONVERT = "Convert the data to an aligned array of a plain numeric dtype before the call."
_PLAIN = "Pass plain arrays and numbers: call np.asarray on it first."
_SHORTEN = "Use arrays and loops in place of long containers and recursion."


@enum.unique
class Code(enum.Enum):
    BUG = (
        "an error in the compiler ({}: {})",
        "This is a bug in jitmlir: please report it. The `jitmlir` log has more.",
    )
    NO_MACHINE_CODE = "machine code cannot run here: {}", _RELEASE
    RELEASE = "this {}", _RELEASE
    NO_SOURCE = (
        "the source of {} {}, and it cannot be recovered: {}",
        "Define the function in a file, and reload that after editing it.",
    )
    EAGER = "{} is listed in eager=", "Take it out of eager=, unless you need NumPy's exact bits."
    OWN_EAGER = "a call to a function with an eager= list of its own", "Give both functions the same list."
    CALL = "a call to {}", _TEACH
    PACKAGE = "a call into {} ({})", "If this line is hot, take the arrays out first, and work on those."
    UFUNC = "the ufunc {}", _TEACH
    GENERALISED_UFUNC = "the generalised ufunc {}", _TEACH
    NOT_PYTHON = "a function that is not written in Python", _TEACH
    REQUIREMENT = "a requirement that does not hold", _REWRITE
    IO = "{}", "Move input, output and timing out of the hot loop, or into the caller."
    RANDOM = "{}", "Use a method that compiles, or draw beforehand and pass in the array."
    ATTRIBUTE_STORE = "assigning to an attribute", _WRITE
    ITEM_STORE = "assigning to an item of {}", _WRITE
    NONLOCAL_STORE = "assigning to {}, which is not local", _WRITE
    MUTATION = "changing a {}", _WRITE
    HANDLER = (
        "a `{}` statement",
        "Put the statement round the call, and the array work in a function of its own.",
    )
    ITERATOR = "{}", _FILL
    RUN_TIME_SHAPE = "{} an array of run-time shape", "Keep to a few shapes, or reshape it before the call."
    BIG_INT = "{} of more than 64 bits", "Use floats, or NumPy's fixed-width integers."
    DTYPE = "the dtype {}", _CONVERT
    ODD_ARRAY = "{}", _CONVERT
    OBJECT = "{}", _PLAIN
    UNKNOWN_OBJECT = (
        "array work on a result that only Python can give",
        "If it is a number, pass it through float() or int() first.",
    )
    LIMIT = "{}", _SHORTEN
    NO_RULE = "{}", _REWRITE

    def __init__(self, message: str, advice: str) -> None:
        self.message, self.advice = message, advice

    def of(self, *details: object) -> Reason:
        return Reason(self, self.message.format(*details))


class Reason(NamedTuple):
    code: Code
    text: str


class Unsupported(Exception):
    """The function does something that is not compiled. Plain text names a form that has no rule."""

    location: Location | None = None
    remedy: frozenset[object] = frozenset()  # what, if it were left to run time, might let tracing go on
    last_resort: object = None  # the innermost operation round it that Python could be called for

    def __init__(self, reason: Reason | str) -> None:
        self.reason = Code.NO_RULE.of(reason) if isinstance(reason, str) else reason
        super().__init__(self.reason.text)

    def unless_real(self, keys: Iterable[object]) -> Self:
        self.remedy = self.remedy or frozenset(keys)
        return self

    def as_part_of(self, reason: str) -> Unsupported:
        """The same problem, put down to what it came up in."""
        whole = (NeedsConstant if isinstance(self, NeedsConstant) else Unsupported)(reason)
        return whole.unless_real(self.remedy)


class NeedsConstant(Unsupported):
    """Unsupported only for want of a value known now, which unrolling a loop round it may supply."""


class TooLarge(Unsupported):
    """Compiling would take too long, as a whole or in parts."""


class WillRaise(Unsupported):
    """Python or NumPy raises here. It is left to them, so that the exception is their own."""


_BY_MODULE = {
    **dict.fromkeys(("logging", "warnings", "time", "io", "_io"), Code.IO),
    **dict.fromkeys(("numpy.random", "random", "_random"), Code.RANDOM),
}


def about(subject: object, reason: Reason) -> Reason:
    """The reason, under a more telling code if the function or class has one."""
    if subject is print or subject is input:
        return reason._replace(code=Code.IO)
    owner = getattr(subject, "__self__", subject)  # a method written in C has no module
    module = getattr(subject, "__module__", None) or type(owner).__module__
    return reason._replace(code=_BY_MODULE.get(".".join(str(module).split(".")[:2]), reason.code))
