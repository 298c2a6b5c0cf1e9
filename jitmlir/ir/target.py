"""What passes and lowering need to know about the CPU that they compile for."""

from __future__ import annotations

from typing import NamedTuple

CACHE_LINE = 64


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str  # LLVM's spelling: "+avx2,-avx512f"
    vector_bytes: int
    has_fma: bool
    has_masks: bool  # masked loads and stores are cheap for every element size
    has_word_masks: bool  # they exist for elements of four bytes or more
    l1_bytes: int
    l2_bytes: int
    l3_bytes: int
