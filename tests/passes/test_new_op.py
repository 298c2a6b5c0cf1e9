"""An op that is declared here, in one entry and one lowering, is treated rightly by everything else."""

import ctypes

import numpy as np
import pytest

from jitmlir.dialects import TENSORS
from jitmlir.driver.backend import Backend
from jitmlir.driver.options import checked
from jitmlir.ir import frame, kinds, printer
from jitmlir.ir.core import KINDS
from jitmlir.ir.memory import Resource, reads, writes
from jitmlir.ir.parser import ParseError, parse
from jitmlir.ir.verifier import InvalidIR, verify
from jitmlir.lowering.llvm.emitter import EMITTERS, emits
from jitmlir.passes import catalogue
from jitmlir.report.interpreter import interpret
from jitmlir.runtime import host, library
from jitmlir.targets.pipeline import Context
from passes.pipeline import IR, TARGET


@pytest.fixture(autouse=True)
def counter():
    """`native.ticket` adds `step` to a counter and gives the sum; `native.peek` gives it as it is."""
    state, resource = ctypes.c_int64(0), Resource("the counter", is_visible=True)

    @kinds.declare(
        "native.ticket",
        [],
        [kinds.INTEGER],
        effects=[reads(resource), writes(resource)],
        attributes={"step": kinds.INT},
    )
    def ticket(m, op):
        state.value += op.attrs["step"]
        return state.value

    kinds.declare("native.peek", [], [kinds.INTEGER], effects=[reads(resource)])(lambda m, op: state.value)

    @emits("native.ticket", "native.peek")
    def lower(e, op):
        address = e.fn.constant("ptr", ctypes.addressof(state))
        address.store(total := address.load("i64") + op.attrs.get("step", 0))
        return total

    yield state
    for name in ("native.ticket", "native.peek"):
        del KINDS[name], EMITTERS[name]


def function(*lines):
    body = "\n".join(f"  {line}" for line in (*lines, "func.exit {exit = 3}"))
    return parse(f"func.func @f(%x: memref<5000xf64, strided<[1]>>) {{\n{body}\n}}")


def after(name, root):
    for entry in catalogue.named(name)[:1]:
        entry.run(root, Context(TARGET, threads=2))
    return IR(root)


def stored(value, position):
    return [f"{value}f = np.astype {value} : f64", f"memref.store {value}f, %x {{index = [{position}]}}"]


def ticket(value):
    return f"{value} = native.ticket {{step = 2}} : i64"


def peek(value):
    return f"{value} = native.peek : i64"


def looping(*lines, count=5000):
    head = [f"scf.for ^l {{count = {count}}} {{", f"^bb0(%i: i64 (>= 0, <= {count - 1})):"]
    return [*head, *lines, "scf.yield {to = ^l}", "}"]


def costly(value):
    """Adds to every element a function of the value that is worth computing only once."""
    tensor = "tensor<5000xf64>"
    return [
        f"%f = np.astype {value} : f64",
        f"%all = tensor.splat %f : {tensor}",
        f"%sin = np.sin %all : {tensor}",
        f"%old = tensor.read %x {{index = [d0]}} : {tensor}",
        f"%new = np.add %old, %sin : {tensor}",
        "tensor.write %new, %x {index = [d0]}",
    ]


def test_equal_reads_merge_unless_a_write_is_between_and_writes_never_do():
    root = function(peek("%a"), peek("%b"), ticket("%c"), ticket("%d"), peek("%e"))
    merged = after("merge_equal_ops", root)
    assert (merged.count("native.peek"), merged.count("native.ticket")) == (2, 2)


def test_unused_read_is_dead_code_and_unused_write_is_not():
    left = after("remove_dead_code", function(peek("%a"), ticket("%b")))
    assert (left.count("native.peek"), left.count("native.ticket")) == (0, 1)


@pytest.mark.parametrize(
    ("lines", "is_hoisted"),
    [([peek("%a")], True), ([ticket("%a")], False), ([ticket("%b"), peek("%a")], False)],
)
def test_only_a_read_of_what_the_loop_leaves_alone_is_hoisted(lines, is_hoisted):
    root = function(*looping(*lines, *costly("%a")))
    after("hoist_invariants", root)
    assert after("remove_dead_code", root).inside("scf.for").count("np.sin") == (not is_hoisted)


@pytest.mark.parametrize(("line", "threads"), [(peek("%a"), 1), (ticket("%a"), 0)])
def test_loop_that_writes_is_not_shared_among_threads(line, threads):
    work = ["%f = np.astype %a : f64", "%s = math.sin %f : f64", "memref.store %s, %x {index = [%i]}"]
    assert after("parallelise", function(*looping(line, *work))).count("scf.forall") == threads


def test_printer_and_parser_keep_it():
    text = printer.to_text(function(ticket("%a")))
    assert "native.ticket {step = 2} : i64" in text
    assert printer.to_text(parse(text)) == text


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("%a = native.ticket : i64", "needs the attribute 'step'"),
        ('%a = native.ticket {step = "two"} : i64', "'step' to be an integer"),
        ("%a = native.ticket {step = 2, stop = 3} : i64", "has no attribute 'stop'"),
        ("%a = native.ticket {step = 2} : f64", "result 1 to be an i64"),
        ("%a = native.ticket %x {step = 2} : i64", "takes 0 operands, not 1"),
    ],
)
def test_parser_holds_it_to_its_entry(line, problem):
    with pytest.raises(ParseError, match=problem):
        function(line)


def test_verifier_holds_it_to_its_entry():
    root = function(ticket("%a"))
    verify(root, TENSORS)
    root.body.ops[0].attrs["step"] = 2.0
    with pytest.raises(InvalidIR, match="'step' to be an integer"):
        verify(root, TENSORS)


def test_interpreter_and_machine_code_agree(counter):
    root = function(
        *looping(ticket("%a"), ticket("%unused"), *stored("%a", "%i"), count=3), peek("%b"), *stored("%b", 3)
    )
    assert interpret(root, [np.zeros(5000)]).arguments[0][:4].tolist() == [2, 6, 10, 12]
    counter.value, x = 0, np.zeros(5000)
    imports, code, _ = Backend(checked(), host.host_target(), False, verifies=True).compile(root)
    loaded, cells = library.link(code, [frame.ENTRY], imports, {}), (ctypes.c_int64 * 32)()
    cells[frame.HEADER_CELLS] = x.ctypes.data
    assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(loaded[frame.ENTRY])(cells) == frame.FIRST_EXIT
    assert x[:4].tolist() == [2, 6, 10, 12]


def test_op_must_declare_its_effects():
    with pytest.raises(TypeError, match="effects"):
        kinds.declare("native.careless", [], [kinds.INTEGER])
