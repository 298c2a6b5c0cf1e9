"""What passes and lowering ask of the CPU that they compile for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from jitmlir.targets.tuning import Tuning

if TYPE_CHECKING:
    from jitmlir.ir.llvm import Val
    from jitmlir.targets.pipeline import Pass


class Cpu(NamedTuple):
    triple: str
    name: str
    features: str  # LLVM's spelling: "+avx2,-avx512f"
    l1_bytes: int = 32 << 10
    l2_bytes: int = 512 << 10
    l3_bytes: int = 32 << 20

    @property
    def present(self) -> set[str]:
        return {feature[1:] for feature in self.features.split(",") if feature.startswith("+")}


class FloatInstructions(Protocol):
    """Instructions for steps of the math functions, which are right at special values too."""

    def suits(self, x: Val) -> bool: ...
    def scale(self, x: Val, exponent: Val) -> Val: ...
    def exponent(self, x: Val) -> Val: ...
    def significand(self, x: Val) -> Val: ...
    def logarithm_specials(self, result: Val, x: Val) -> Val: ...


class Target(NamedTuple):
    """A `Cpu`, and what its family makes of it."""

    triple: str
    cpu: str
    features: str
    l1_bytes: int
    l2_bytes: int
    l3_bytes: int
    vector_bytes: int = 16
    has_fma: bool = True
    has_masks: bool = False  # masked loads and stores are cheap for every element size
    has_word_masks: bool = False  # they exist for elements of four bytes or more
    compares_quietly: bool = True  # it can order vectors of floats with no flag for a NaN
    spin_hint: tuple[Any, ...] = ()  # the intrinsic that tells the core of a busy wait, and its operands
    tuning: Tuning = Tuning()
    floats: FloatInstructions | None = None
    #: Takes a stage's name and its usual passes, and gives those to run.
    pipeline: Callable[[str, Sequence[Pass]], Sequence[Pass]] = lambda stage, passes: passes

    @property
    def key(self) -> tuple[object, ...]:
        """What tells it from another, in any process."""
        return self[: self._fields.index("floats")]
