"""Each file in ir/ names passes on its first line, and NAME.expected.mlir holds what they make of it.

`JITMLIR_UPDATE_EXPECTED=1 pytest tests/passes/test_files.py` writes the expected files anew.
"""

import os
from pathlib import Path

import numpy as np
import pytest

from jitmlir.ir import affine, maps, parser, printer
from jitmlir.passes import catalogue
from jitmlir.passes.catalogue import run_alone
from jitmlir.report.interpreter import interpret
from jitmlir.targets.pipeline import Context
from passes.pipeline import PASSES, TARGET

FILES = sorted(path for path in (Path(__file__).parent / "ir").glob("*.mlir") if len(path.suffixes) == 1)

each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


def passes_of(path):
    names = path.read_text().partition("\n")[0].removeprefix("// passes: ").split(",")
    return [entry for name in names for entry in catalogue.named(name)]


def transformed(path):
    function = parser.parse(path.read_text())
    for entry in passes_of(path):
        run_alone(entry, function, Context(TARGET, threads=4))
    return function


@each_file
def test_output_is_as_expected(path):
    text, expected = printer.to_text(transformed(path)), path.with_suffix(".expected.mlir")
    if os.environ.get("JITMLIR_UPDATE_EXPECTED"):
        expected.write_text(text)
    assert text == expected.read_text()


def test_every_pass_changes_some_file():
    changing = {
        entry.name
        for path in FILES
        if printer.to_text(transformed(path)) != printer.to_text(parser.parse(path.read_text()))
        for entry in passes_of(path)
    }
    assert changing == {entry.name for entry in PASSES}


def can_be_interpreted(path):
    return "vector" not in passes_of(path)[-1].leaves.dialects and "native.call" not in path.read_text()


def example(value, rng):
    if value.type.kind == "scalar":
        return min(3, affine.greatest(affine.of(value)) or 3)
    shape, strides = maps.static(value.shape), np.array(maps.static(value.type.strides))
    elements = rng.integers(-4, 5, size=1 + strides @ np.subtract(shape, 1)).astype(value.dtype)
    return np.lib.stride_tricks.as_strided(elements, shape, strides * elements.itemsize)


@pytest.mark.parametrize(
    "path",
    [path for path in FILES if can_be_interpreted(path)],
    ids=lambda p: p.stem,
)
def test_output_computes_what_the_input_does(path):
    """So that writing the expected files anew cannot approve a wrong answer."""
    function, rng = parser.parse(path.read_text()), np.random.default_rng(0)
    arguments = [example(value, rng) for value in function.body.args]
    given, made = interpret(function, arguments), interpret(transformed(path), arguments)
    assert made.exit == given.exit
    for found, expected in zip(made.results + made.arguments, given.results + given.arguments, strict=True):
        assert np.allclose(found, expected, rtol=1e-12, equal_nan=True)
