"""A CPU family is one module: its tuning, its instructions and its part of the pipeline."""

import types

import numpy as np
import pytest

import jitmlir
from jitmlir import targets
from jitmlir.targets.pipeline import Pass
from jitmlir.targets.target import Cpu, Target
from jitmlir.targets.tuning import Tuning


@pytest.fixture
def seen(monkeypatch):
    """Adds a family, and gives the ops that its own pass has met."""
    names = set()

    def survey(function, context):
        names.update(op.name for op in function.walk())

    def pipeline(stage, passes):
        kept = [entry for entry in passes if entry.name != "prefetch"]
        return [*kept, Pass(survey, kept[-1].leaves)] if stage == "loops" else kept

    family = types.SimpleNamespace(
        ARCHITECTURES=("riscv64",),
        target=lambda cpu: Target(
            *cpu, vector_bytes=32, tuning=Tuning(worth_waking=10**12), pipeline=pipeline
        ),
    )
    monkeypatch.setattr(targets, "FAMILIES", (*targets.FAMILIES, family))
    monkeypatch.setitem(targets.CPUS, "toy", Cpu("riscv64-unknown-linux-gnu", "generic-rv64", "+d"))
    return names


def test_a_new_family_decides_widths_threads_and_passes(seen):
    f, x = jitmlir.compile(lambda x: x * x, threads=4), np.ones(10**6)
    usual, toy = (f.lower(x, target=cpu).as_text("loops", dialect="jitmlir") for cpu in ("aarch64", "toy"))
    assert "threaded" in usual and "prefetch" in usual and "vector<4xf64>" in usual
    assert "threaded" not in toy and "prefetch" not in toy and "vector<8xf64>" in toy
    assert "vector.store" in seen
