"""Printed IR reads back as the same function, and bad IR is refused with a line and a column."""

import math
import random
import struct
from pathlib import Path

import numpy as np
import pytest

import jitmlir
from bench.workload import builtin_workloads
from jitmlir.driver.compilation import Compilation
from jitmlir.ir import affine, digest, types
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.parser import ParseError, parse
from jitmlir.ir.printer import to_text
from jitmlir.lowering.llvm.arithmetic import Mode
from jitmlir.lowering.llvm.function import to_llvm
from jitmlir.passes import PIPELINE
from jitmlir.support.location import Location
from jitmlir.targets.pipeline import Context
from jitmlir.tracing.history import History
from passes.pipeline import TARGET

WHOLE = [workload for workload in builtin_workloads() if workload.compiles_whole]


@pytest.mark.parametrize("workload", WHOLE, ids=lambda workload: workload.name)
def test_a_parsed_workload_compiles_to_the_same_code_from_every_stage(workload):
    plain, args = workload.build(np.random.default_rng(0))
    function = Compilation(plain, jitmlir.compile(plain)._options, args, {}, History()).trace().function
    parsed = parse(to_text(function))
    for entries in PIPELINE.values():
        for entry in entries:
            entry.run(function, Context(TARGET, threads=4))
            entry.run(parsed, Context(TARGET, threads=4))
        text = to_text(function)
        assert to_text(parsed) == text
        parsed = parse(text)
        assert to_text(parsed) == text
    mode = Mode(TARGET, False, True)
    assert str(to_llvm(parsed, mode)) == str(to_llvm(function, mode))


def reread(build, name="f", **attrs):
    """Builds a function, and gives its parsed copy, having checked that nothing was lost."""
    function = Op("func.func", attrs={"name": name, **attrs}, regions=[Region()])
    b = Builder(function.body.ops)
    build(b)
    b.add("func.exit", exit=3)
    parsed = parse(to_text(function))
    assert (to_text(parsed), digest.contents(parsed)) == (to_text(function), digest.contents(function))
    return parsed


NAN_WITH_PAYLOAD = struct.unpack(">d", bytes.fromhex("7ff8000000000123"))[0]


@pytest.mark.parametrize(
    "number",
    [0.1, -0.0, 1e300, 5e-324, -math.inf, math.nan, -math.nan, NAN_WITH_PAYLOAD, complex(-0.0, math.inf)],
)
def test_constants_keep_their_bits(number):
    parsed = reread(lambda b: b.constant(number, types.scalar(np.dtype(type(number)))))
    assert np.array(parsed.body.ops[0].result.constant).tobytes() == np.array(number).tobytes()


def test_names_attributes_and_locations_are_kept():
    places = [Location('a "b"\\é.py', 7, "<lambda>"), Location("other.py", 9, "g"), None]

    def build(b):
        for b.location in places:
            b.apply(1)

    parsed = reread(build, name="a (b)", overlaps=((0, 1),), arena_bytes=64)
    assert parsed.attrs == {"name": "a (b)", "overlaps": ((0, 1),), "arena_bytes": 64}
    assert [op.location for op in parsed.body.ops[:3]] == places


def test_bounds_may_mention_a_symbol_that_was_removed():
    def build(b):
        removed = Value(types.INDEX)
        removed.lower, removed.upper, removed.typical = (0,), (99,), 50
        b.symbol(b.apply(1), (0,), (affine.of(removed) * -2 + 300,))

    symbol = reread(build).body.ops[1].result
    assert affine.greatest(affine.of(symbol)) == 300


GOOD = """\
func.func @f(%x: memref<8xf64, strided<[1]>>) {
  scf.for ^loop {count = 8} {
  ^bb0(%i: i64 (>= 0, <= 7)):
    %v = memref.load %x {index = [%i]} : f64
    %w = np.add %v, %v : f64  // doubled
    memref.store %w, %x {index = [%i]}
    scf.yield {to = ^loop}
  }
  func.exit {exit = 3}
}
"""


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        (GOOD, "", "1:1: expected 'func.func', found the end of the text"),
        ("np.add", "np.addd", "5:10: np.addd is not an op; did you mean np.add?"),
        ("%v, %v", "%v, %u", "5:21: %u is not defined here"),
        ("func.exit", "func.exit %w", "9:13: %w is not defined here"),
        ("%w =", "%v =", "5:5: %v is already defined"),
        ("8xf64", "8xf65", "1:27: expected a type such as f64 or i32, found 'f65'"),
        ("[1]>", "[1, 1]>", "1:18: a memref needs one stride for each axis"),
        ("load %x", "load %x, %x", "4:10: memref.load takes 1 operand, not 2"),
        ("[%i]} : f64", "[%i]} : f32", "4:10: memref.load has operands, attributes and results that do not"),
        ("[%i]} : f64", "[%j]} : f64", "4:10: memref.load uses %j, which is not defined here"),
        ("[%i]} : f64", "[%i]}", "4:39: expected the type of %v, found the end of the line"),
        (" {count = 8}", "", "2:3: scf.for needs the attribute 'count'"),
        ("to = ^loop", "to = ^out", "7:21: ^out does not label an op round this one"),
        ("    scf.yield {to = ^loop}\n", "", "7:3: a region must end with a terminator"),
        ("<= 7", "<= %n", "3:26: %n is not defined"),
        ("<= 7", "<= %i", "3:26: a value cannot be bounded by itself"),
    ],
)
def test_bad_ir_is_refused_with_its_place(good, bad, message):
    parse(GOOD)
    with pytest.raises(ParseError) as caught:
        parse(GOOD.replace(good, bad))
    assert str(caught.value).startswith(message)


def test_damaged_text_parses_or_is_refused_in_one_line():
    rng = random.Random(0)
    texts = [path.read_text() for path in sorted((Path(__file__).parent / "ir").glob("*.mlir"))]
    for _ in range(400):
        text = rng.choice(texts)
        at, start = rng.randrange(len(text)), rng.randrange(len(text))
        try:
            to_text(parse(text[:at] + text[start : start + rng.randrange(6)] + text[at + rng.randrange(9) :]))
        except ParseError as error:
            assert "\n" not in str(error)
