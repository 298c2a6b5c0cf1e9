"""What the objects that machine code will fetch are likely to be, and what else one trace teaches the next.

A guess is checked where it is used, so a wrong one costs a side exit and never a result. Guesses come from
samples of the objects at hand, and from what the traced code stores.
"""

from __future__ import annotations

import copy
import enum
import itertools
import weakref
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from types import BuiltinFunctionType, EllipsisType, FunctionType, ModuleType, NoneType
from typing import Any, NamedTuple

import numpy as np

from jitmlir.ir import types
from jitmlir.ir.types import DType
from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Code, Reason, Unsupported
from jitmlir.syntax.scope import Definition
from jitmlir.tracing.guards import FETCHES, Path
from jitmlir.tracing.values import CONTAINERS, is_huge_int, is_plain_tuple

#: A longer tuple is held as a container, rather than item by item.
LONGEST_RECORD = 8
_SAMPLES, _DEEPEST_SAMPLE = 24, 12

#: Objects of these types are guessed to be the very ones that were seen.
CONSTANT_KINDS = (
    *(type, ModuleType, FunctionType, BuiltinFunctionType, NoneType, EllipsisType),
    *(enum.Enum, np.ufunc, type(np.sum), np.dtype),
)

#: The factories that a `defaultdict` may have, since they run none of the user's code.
PLAIN_FACTORIES = (int, float, bool, list, dict, set, deque, Counter)


class Layout(NamedTuple):
    """That of some arrays. None stands for what varies."""

    dtype: DType
    writeable: bool
    shape: tuple[int | None, ...]
    strides: tuple[int | None, ...]
    is_dense: bool  # in C order

    def joined(self, other: Layout) -> Layout:
        shape, strides = (
            tuple(x if x == y else None for x, y in zip(ours, theirs, strict=True))
            for ours, theirs in ((self.shape, other.shape), (self.strides, other.strides))
        )
        return self._replace(shape=shape, strides=strides, is_dense=self.is_dense and other.is_dense)


class Guess:
    """Objects of one type. Each of its slots is an attribute, a place in a tuple, "items" or "values"."""

    def __init__(
        self, lessons: Lessons, kind: type, length: int | None = None, layout: Layout | None = None
    ) -> None:
        """`length` is a short tuple's length, an array's rank, or a constant's id."""
        self.lessons, self.kind, self.length, self.layout = lessons, kind, length, layout
        self.samples: dict[int, Any] = {}
        lessons.made.append(self)
        self._slots: dict[str | int, Profile] = {}
        self._merged_into: Guess | None = None

    @property
    def family(self) -> object:
        """Guesses of one family can be merged."""
        return self.kind, self.length, self.layout and (self.layout.dtype.char, self.layout.writeable)

    @property
    def root(self) -> Guess:
        return self._merged_into.root if self._merged_into else self

    def slot(self, key: str | int) -> Profile:
        root = self.root
        if key not in root._slots:
            root._slots[key] = profile = Profile(self.lessons)
            for sample in list(root.samples.values()):
                profile.see(*_parts(sample, key, self.lessons.samples))
        return root._slots[key].root

    def see(self, sample: object) -> None:
        root = self.root
        if id(sample) not in root.samples and len(root.samples) < 2 * self.lessons.samples:
            root.samples[id(sample)] = sample
            self.lessons.depth += 1
            for key in list(root._slots) if self.lessons.depth < _DEEPEST_SAMPLE else ():
                root.slot(key).see(*_parts(sample, key, self.lessons.samples))
            self.lessons.depth -= 1

    def absorb(self, other: Guess) -> None:
        """From now on, either may stand for the other's objects."""
        ours, theirs = self.root, other.root
        if ours is not theirs:
            theirs._merged_into = ours
            for key, profile in list(theirs._slots.items()):
                ours.slot(key).absorb(profile)
            for sample in list(theirs.samples.values()):
                ours.see(sample)


class Profile:
    """What may be in one slot."""

    def __init__(self, lessons: Lessons) -> None:
        self.lessons = lessons
        self._guesses: dict[object, Guess] = {}
        self._merged_into: Profile | None = None
        self.has_unknowns = False
        self.can_learn = True  # whether compiling again, with more samples, might mend a wrong guess

    @property
    def root(self) -> Profile:
        return self._merged_into.root if self._merged_into else self

    def summary(self) -> object:
        return self.root.has_unknowns, {family: guess.layout for family, guess in self.root._guesses.items()}

    def read(self) -> list[Guess]:
        """The guesses. Should there be more by the end of this trace, it is out of date."""
        self.lessons.read.setdefault(self, self.summary())
        return self.peek()

    def peek(self) -> list[Guess]:
        """The guesses so far, for a question that the samples are enough to answer."""
        return list(self.root._guesses.values())

    def require_no_finalisers(self) -> None:
        """Dropping such an object would run the user's code, at no safepoint."""
        if any(has_finaliser(sample) for guess in self.peek() for sample in guess.root.samples.values()):
            raise Unsupported("dropping an object that has a finaliser")

    def add(self, *guesses: Guess | None) -> None:
        for guess in guesses:
            root = self.root
            if guess is None:
                root.has_unknowns = True
            elif guess.layout:  # which is this profile's own
                known = root._guesses.setdefault(guess.family, copy.copy(guess))
                known.layout = guess.layout.joined(known.layout or guess.layout)
            else:
                root._guesses.setdefault(guess.family, guess).absorb(guess)

    def see(self, *samples: object) -> None:
        self.add(*map(self.lessons.guess_from, samples))

    def absorb(self, other: Profile) -> None:
        ours, theirs = self.root, other.root
        if ours is not theirs:
            theirs._merged_into = ours
            ours.add(*theirs._guesses.values(), *[None] * theirs.has_unknowns)


def _parts(sample: Any, key: str | int, most: int) -> list[object]:
    """Some of what an object has in a slot. None of the user's code runs."""
    if isinstance(key, int):
        return [tuple.__getitem__(sample, key)]
    if key.startswith("."):
        found = FETCHES["attribute"].read(sample, key[1:])
        return [] if found is MISSING else [found]
    if isinstance(sample, list | tuple):
        return [*sample[: most // 2], *sample[-1 :: -(2 * len(sample) // most + 1)]]
    if not isinstance(sample, dict | set | frozenset | deque):
        return []
    found = list(itertools.islice(dict.values(sample) if key == "values" else sample, most))  # type: ignore[arg-type]
    factory = sample.default_factory if key == "values" and type(sample) is defaultdict else None
    return found + [plain() for plain in PLAIN_FACTORIES if plain is factory]


def has_finaliser(item: object) -> bool:
    """Or a weak reference to it, which sees when it goes."""
    is_watched = not issubclass(type(item), CONSTANT_KINDS) and weakref.getweakrefcount(item)
    return hasattr(type(item), "__del__") or bool(is_watched)


def is_plain_array(array: Any) -> bool:
    is_aligned = array.flags.aligned and not any(stride % (array.itemsize or 1) for stride in array.strides)
    return types.is_supported(array.dtype) and bool(is_aligned)


class Lessons:
    """What the traces of one call have found out."""

    def __init__(self, uses_objects: bool, mispredictions: int = 0, calls_python: bool = False) -> None:
        self.calls_python = calls_python  # whether a loop may
        self.depth = 0  # of the samples inside samples that are being looked at
        self.uses_objects = uses_objects  # whether a loop or a container may be left to run time
        self.mispredictions = mispredictions  # by earlier compilations
        self.samples = _SAMPLES << 5 * min(mispredictions, 1)
        #: What must be left to run time: the site of a container, an object, a loop or a call into Python;
        #: the id of a list or a dict from outside; a class and one of its attributes; or a definition.
        self.real: set[object] = set()
        self.read: dict[Profile, object] = {}  # in this trace, with what each then held
        self._growth: list[tuple[object, object]] = []
        self.declined_to_unroll = False
        self.has_given_up = False  # any other trace would be as large
        self.too_large: set[tuple[str, int]] = set()  # to inline, as this or an earlier compilation has found
        self.rows: dict[
            object, type | tuple[type, ...]
        ] = {}  # by site: the type of a container's unboxed items
        self.varying: frozenset[Path] = frozenset()  # the outside containers whose lengths keep changing
        self.reasons: dict[object, Reason] = {}  # why each call into Python is one
        self.made: list[Guess] = []
        self._guesses: dict[object, Guess] = {}

    def learn_from(self, problem: Unsupported) -> bool:
        """Whether another trace might get past the problem."""
        if self.has_given_up or not self.uses_objects:
            return False
        news = problem.remedy - self.real or {problem.last_resort} - self.real - {None}
        if self.are_out_of_date():  # which may be the cause
            return True
        self.real |= news
        return bool(news)

    def give_up(self, culprits: Iterable[Definition]) -> Unsupported:
        self.has_given_up = True
        self.too_large.update(culprit.key for culprit in culprits)
        return Unsupported(Code.LIMIT.of("recursion through a great deal of code"))

    def forget_samples(self) -> None:
        for guess in self.made:
            guess.samples.clear()

    def are_out_of_date(self) -> bool:
        """Whether a profile has grown since it was read, other than as it did in the trace before."""
        growth = [(was, now) for profile, was in self.read.items() if (now := profile.summary()) != was]
        is_news, self._growth = growth != self._growth, growth
        return bool(growth) and is_news

    def guess(self, kind: type, key: object = None) -> Guess:
        """The one for all objects of a class, or for those that a key stands for."""
        if (kind, key) not in self._guesses:
            self._guesses[kind, key] = Guess(self, kind)
        return self._guesses[kind, key]

    def profile(self, *guesses: Guess | None) -> Profile:
        profile = Profile(self)
        profile.add(*guesses)
        return profile

    def guess_from(self, sample: Any) -> Guess | None:
        kind = type(sample)
        if (kind is np.ndarray and not is_plain_array(sample)) or is_huge_int(sample):
            return None
        if kind is np.ndarray:
            shape = (None,) * sample.ndim if self.mispredictions else sample.shape
            strides = tuple(stride // sample.itemsize for stride in sample.strides)
            layout = Layout(
                np.dtype(sample.dtype.type), sample.flags.writeable, shape, strides, sample.flags.c_contiguous
            )
            return Guess(self, kind, sample.ndim, layout)
        if is_plain_tuple(kind) and len(sample) <= LONGEST_RECORD:
            guess = Guess(self, kind, len(sample))
        elif issubclass(kind, CONSTANT_KINDS):
            guess = Guess(self, kind, id(sample))
        else:
            guess = self.guess(kind, id(sample) if kind in CONTAINERS else None)
        guess.see(sample)
        return guess
