"""LLVM's own tools accept the exported MLIR, and run it to NumPy's numbers."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import special

import jitmlir
from jitmlir.ir.core import KINDS
from jitmlir.lowering.mlir.translator import TRANSLATIONS

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))

from bench.workload import builtin_workloads  # noqa: E402

OPT, RUNNER = shutil.which("mlir-opt-22"), shutil.which("mlir-runner-22")
needs_tools = pytest.mark.usefixtures("tools")

FUSE = "--linalg-fuse-elementwise-ops"
TO_BUFFERS = [FUSE, "--canonicalize", "--cse", "--one-shot-bufferize"]
TO_LLVM = [
    "--convert-linalg-to-loops",
    "--scf-forall-to-for",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-vector-to-llvm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


@pytest.fixture
def tools():
    if not (OPT and RUNNER):
        # In CI a skip would pass unnoticed.
        (pytest.fail if "CI" in os.environ else pytest.skip)("needs Debian's mlir-22-tools")


def piped(command, text):
    done = subprocess.run(command, input=text, text=True, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


def verify(lowered):
    assert "tensor<" not in piped([OPT, *TO_BUFFERS], lowered.as_text("tensor"))
    piped([OPT, "--split-input-file"], "// -----\n".join(map(lowered.as_text, ("linalg", "loops"))))


@needs_tools
@pytest.mark.parametrize("workload", builtin_workloads(), ids=lambda workload: workload.name)
def test_workloads_verify(workload):
    function, args = workload.build(np.random.default_rng(0))
    compiled = jitmlir.compile(function, strict=True, threads=2)
    if not workload.compiles_whole:
        with pytest.raises(jitmlir.FallbackError):
            compiled.lower(*args)
    else:
        verify(compiled.lower(*args))


def calls_out(a, z, n):
    with np.errstate(divide="ignore"):
        b = np.sort(a @ a, axis=0) / a
    return np.linalg.solve(a, b), np.fft.fft(z) * 1j, np.unwrap(a[0]), np.hypot(a, 2), n * n + 1


@needs_tools
def test_calls_become_calls_to_declared_functions():
    lowered = jitmlir.compile(calls_out).lower(np.eye(700), np.ones(64, complex), 3)
    verify(lowered)
    assert "func.func private @numpy_matmul_d(" in lowered.as_text("loops")


@needs_tools
def test_special_functions_verify():
    def f(x):
        return special.erf(x) + special.ndtr(x) + special.gammaln(x) + special.xlogy(x, special.expit(x))

    verify(jitmlir.compile(f, strict=True).lower(np.ones(100, np.float32)))


@needs_tools
def test_a_function_may_share_its_name_with_one_that_it_calls():
    def hypot(x):
        return np.hypot(x, 2)

    verify(jitmlir.compile(hypot).lower(np.ones(10)))


def test_every_op_that_outlives_the_tensor_stage_has_a_translation():
    by_control_flow = {"func.exit", "func.exit_if", "func.unreachable", "func.call_python", "memref.alloc"}
    gone = {"tensor", "complex", "scf"}
    remaining = {name for name, kind in KINDS.items() if kind.dialect not in gone}
    assert remaining - set(TRANSLATIONS) == {
        *by_control_flow,
        "linalg.yield",
        "func.safepoint",
        "func.func",
        "memref.assume_apart",
    }


@pytest.mark.parametrize("stage", ["tensor", "linalg", "loops"])
def test_ops_keep_their_python_line(stage):
    def f(x):
        y = x + 1
        return y * x

    text, first = jitmlir.compile(f).lower(np.ones(100)).as_text(stage), f.__code__.co_firstlineno
    for op, line in (("add", first + 1), ("mul", first + 2)):
        assert re.search(rf"\.{op}.* loc\(#line{line}\)", text)
        assert f'#line{line} = loc("{__file__}":{line}:1)' in text


def test_unknown_dialect_lists_the_known_ones():
    with pytest.raises(ValueError, match="mlir, jitmlir"):
        jitmlir.compile(lambda x: x + 1).lower(np.ones(3)).as_text("tensor", dialect="tosa")


def chain(x, y):
    return np.where(x > y, np.sqrt(x * x + 1), y) - y[0] * np.arange(37)


def chain_into_sum(x, y):
    return ((x - y) ** 2).sum(axis=1)


@needs_tools
@pytest.mark.parametrize("function", [chain, chain_into_sum])
def test_upstream_fuses_a_chain_into_one_nest(function):
    text = jitmlir.compile(function).lower(np.ones((13, 37)), np.ones((13, 37))).as_text("tensor")
    assert text.count("linalg.generic") >= 3
    assert piped([OPT, FUSE], text).count("linalg.generic") == 1


def test_a_read_is_copied_only_if_a_write_may_reach_it():
    def f(x, y):
        x[0] = x[1] + y[0]
        y[0, 1:] = y[0, :-1] + x[2, 1:]
        x[...] = 0

    text = jitmlir.compile(f).lower(np.ones((13, 37)), np.ones((13, 37))).as_text("tensor")
    assert re.findall(r"alloc_tensor\(\) copy\(%\d+\) : (\S+)", text) == ["tensor<36xf64>"]


def run(text, arrays, passes=()):
    """The arrays after a call of the exported function, which must take them in this order."""
    name, parameters, results = re.search(r"^func.func (@\S+?)\((.*)\) -> \((.*)\) \{$", text, re.M).groups()
    types = re.split(r"(?:^|, )%\d+: ", parameters)[1:]
    head, before, after = [], [], []
    for n, (array, type_) in enumerate(zip(arrays, types, strict=True)):
        raw, item = f"memref<{array.nbytes}xi8>", re.match(r"memref<(?:\d+x)*(\w+)", type_)[1]
        parts = array.view(array.real.dtype).reshape(*array.shape, 2) if array.dtype.kind == "c" else array
        dense = f"memref<{''.join(f'{extent}x' for extent in parts.shape)}{item}>"
        head.append(f'memref.global @a{n} : {raw} = dense<"0x{array.tobytes().hex()}"> {{alignment = 64}}')
        before += [
            f"%raw{n} = memref.get_global @a{n} : {raw}",
            f"%dense{n} = memref.view %raw{n}[%zero][] : {raw} to {dense}",
            f"%a{n} = memref.cast %dense{n} : {dense} to {type_}",
        ]
        after += [
            f"affine.for %i = 0 to {array.nbytes} {{",
            f"%byte = memref.load %raw{n}[%i] : {raw}",
            "vector.print %byte : i8 }",
        ]
    call = f"func.call {name}({', '.join(f'%a{n}' for n in range(len(arrays)))})"
    main = ["%zero = arith.constant 0 : index", *before, f"{call} : ({', '.join(types)}) -> ({results})"]
    text = text.replace("func.func private @jitmlir_poll(index) -> ()", "")
    module = "\n".join([text, *head, "func.func @main() {", *main, *after, "return }"])
    utilities = next((Path(RUNNER).resolve().parent.parent / "lib").glob("libmlir_c_runner_utils.so*"))
    command = [RUNNER, "--entry-point-result=void", f"--shared-libs={utilities}"]
    data = np.array(piped(command, piped([OPT, *passes, *TO_LLVM], module)).split(), np.int8)
    pieces = np.split(data, np.cumsum([array.nbytes for array in arrays[:-1]]))
    return [piece.view(array.dtype).reshape(array.shape) for piece, array in zip(pieces, arrays, strict=True)]


def softmax(x, out):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    out[...] = e / e.sum(axis=1, keepdims=True)


def reductions(x, out):
    out[0, :13] = x.sum(axis=1) + x.argmax(axis=1) + (x > 1).any(axis=1)
    out[1] = x.min(axis=0) * np.arange(37)
    out[2, 0] = (np.arange(50.0) ** 2).sum()
    x[:, 0] = x.sum(axis=1)


def views(x, out):
    out[1:, ::2] = x[:-1, ::-2] * x[1:, :1]
    out[:, :13] += x[:, 3:16].T
    x[1:] = x[:-1] + np.hypot(x[1:], 2)


def triangle(x, out):
    for i in range(len(x)):
        out[i, i:] = x[i, i:] - (x[i, :i] * x[0, :i]).sum()


def jumps(x, out):
    for i in range(len(x)):
        j = 0
        while True:
            j += 1
            if x[i, j] < 0:
                continue
            if j > 20 or x[i, j] > 1:
                break
            out[i, j] = j
        if i > 9 and j > 1:
            return
        out[i, 0] = j


def swaps(x, out):
    old, new = x.copy(), np.zeros_like(x)
    for _ in range(5):
        new[1:-1] = (old[2:] + old[:-2]) / 2
        old, new = new, old
    out[...] = old


def integers(x, out):
    n = (x * 40).astype(np.int16)
    out[0] = np.gcd(n[0], n[1]) + n[2] // 7 + (n[3] % 5) ** (n[4] & 3)
    out[1] = x[1][n[5] % 37] + x[2].astype(np.float16)
    out[2] = np.where(n[6].astype(np.uint8) > 200, float("-inf"), 1e-30)


def stencil_in_place(x, out):
    for _ in range(3):
        x[1:-1, 1:-1] = (x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2]) / 4
    flux = np.tanh(x)
    out[1:] = flux[1:] - flux[:-1]
    x[0, 1:] = x[0, :-1]
    x[1] = x[1, ::-1]
    x[:, :13] = x[:, :13].T


def stale_reads(x, out):
    doubled = x * 2
    x[...] = out + 1
    out[...] = doubled + x
    squares = out[0] ** 2
    for i in range(5):
        out[0, i] = i
    x[0] = squares + 1
    halves = out[1] / 2
    if x[0, 0] > 0:
        out[1] = 0
    x[1] = halves + 1


def gathers(x, out):
    order = (np.arange(37) * 5) % 37
    picked = x[0][order]
    x[0] = 0
    out[0] = picked + 1
    x[1] = x[1][order]
    out[1] = x[::-1, ::-1][order % 13, order]
    positive = x[2][x[2] > 0]
    out[2, : len(positive)] = positive


def branches(x, out):
    for i in range(len(x)):
        if x[i].sum() > 0:
            out[i] = x[i] - x[i - 1]
        else:
            x[i] = np.abs(x[i]) + out[i - 1]
    while x.max() > 0.5:
        x *= 0.5
        if x[0].min() > -0.3:
            break
        out += x


def products(x, out):
    out[:, :13] = x @ x.T
    x[:, :13] = x[:, :13] @ x[:, 13:26]
    out[0, 13:] = (x + 1)[3, 13:] + x[:0].sum(axis=0)[13:]
    out[1, 13:26] = np.exp(x[:, :13]).diagonal()


def rotations(z, mask):
    mask[...] = z.real > z.imag
    z *= z[0, 0].conjugate() + 2j


PROGRAMS = [softmax, reductions, views, triangle, jumps, swaps, integers, rotations]
PROGRAMS += [stencil_in_place, stale_reads, gathers, branches, products]


@needs_tools
@pytest.mark.parametrize(
    ("stage", "passes"),
    [("tensor", TO_BUFFERS), ("tensor", ["--one-shot-bufferize"]), ("linalg", []), ("loops", [])],
    ids=["fused tensor", "tensor", "linalg", "loops"],
)
@pytest.mark.parametrize("function", PROGRAMS)
def test_runs_to_the_same_numbers(function, stage, passes):
    x = np.random.default_rng(0).normal(size=(13, 37))
    arrays = [x + 1j * x[::-1], x > 0] if function is rotations else [x, np.zeros_like(x)]
    got = run(jitmlir.compile(function, strict=True).lower(*arrays).as_text(stage), arrays, passes)
    function(*arrays)
    for actual, expected in zip(got, arrays, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-12)


def test_the_manual_runs(tmp_path):
    manual = (ROOT / "docs/mlir.md").read_text()
    (tmp_path / "example.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", manual, re.S)))
    subprocess.run([sys.executable, "example.py"], cwd=tmp_path, check=True, capture_output=True)
    if OPT:
        for command in re.findall(r"^mlir-opt-22 .*", manual, re.M):
            subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
