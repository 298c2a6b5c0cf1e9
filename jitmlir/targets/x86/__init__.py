"""x86-64, from SSE2 to AVX-512."""

from __future__ import annotations

from jitmlir.targets.target import Cpu, Target
from jitmlir.targets.tuning import Tuning

ARCHITECTURES = ("x86_64",)

#: Each has those of its features that the compiler asks about.
CPUS = {
    name: Cpu("x86_64-unknown-linux-gnu", name, features, l2_bytes=l2_bytes)
    for name, features, l2_bytes in (
        ("x86-64", "", 256 << 10),
        ("x86-64-v2", "", 256 << 10),
        ("x86-64-v3", "+avx2,+fma", 512 << 10),
        ("x86-64-v4", "+avx2,+fma,+avx512f,+avx512bw", 1 << 20),
    )
}

_LLVM_TUNING = (
    ",-fast-variable-crosslane-shuffle"  # with it, LLVM 22 never finishes lowering some byte shuffles
    ",+prefer-no-gather,+prefer-no-scatter"  # ours are only of partial vectors, where they are slower
)


def target(cpu: Cpu) -> Target:
    from jitmlir.targets.x86 import avx512  # checking a name must not load the compiler

    has_avx512, has_avx2, has_fma = (feature in cpu.present for feature in ("avx512bw", "avx2", "fma"))
    return Target(
        *cpu._replace(features=cpu.features + _LLVM_TUNING),
        vector_bytes=64 if has_avx512 else 32 if has_avx2 else 16,
        has_fma=has_fma,
        has_masks=has_avx512,
        has_word_masks=has_avx2,
        spin_hint=("llvm.x86.sse2.pause",),
        # With 32 registers LLVM loads every row's operand before it uses any, so each row takes three.
        tuning=Tuning(rows_in_registers=10 if has_avx512 else 6 if has_fma else 4),
        floats=avx512 if has_avx512 else None,
    )
