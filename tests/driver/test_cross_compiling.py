"""`lower(target=...)` gives code for other CPUs, and that for AArch64 runs under QEMU."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import jitmlir
from jitmlir.ir import frame

QEMU, GCC = shutil.which("qemu-aarch64"), shutil.which("aarch64-linux-gnu-gcc")
needs_qemu = pytest.mark.skipif(
    not (QEMU and GCC) and "CI" not in os.environ,
    reason="needs Debian's qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross",
)

X = np.ones(4096)
OF_ANY = (np.exp, np.exp2, np.expm1, np.sinh, np.cosh, np.tanh, np.arcsinh, np.cbrt)
TRIGONOMETRIC = (np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan)
OF_POSITIVE = (np.log, np.log2, np.log10, np.log1p, np.arccosh, np.arctanh, np.sqrt)
OF_TWO = (np.power, np.hypot, np.arctan2, np.fmod, np.nextafter)


def double(x):
    return x + x


def math_functions(x, y, out):
    row = 0
    for group in (OF_ANY, TRIGONOMETRIC, OF_POSITIVE):
        for function in group:
            out[row] = function(x)
            row += 1
    for function in OF_TWO:
        out[row] = function(x, y)
        row += 1


def math_arguments(dtype):
    rng = np.random.default_rng(0)
    special = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-40, 1e30, -1e30, 710, -746]
    x = np.concatenate([special, rng.normal(size=1001) * 10 ** rng.uniform(-3, 2, 1001)]).astype(dtype)
    rows = sum(map(len, (OF_ANY, TRIGONOMETRIC, OF_POSITIVE, OF_TWO)))
    return [x, rng.permutation(x), np.zeros((rows, len(x)), dtype)]


@pytest.mark.parametrize(
    ("target", "triple", "lanes", "instruction"),
    [
        ("aarch64", "aarch64", 4, r"fadd\s+v\d+\.2d"),
        ("x86-64", "x86_64", 4, r"\saddpd\s+%xmm"),
        ("x86-64-v3", "x86_64", 8, r"vaddpd\s+%ymm"),
        ("x86-64-v4", "x86_64", 16, r"vaddpd\s+%zmm"),
    ],
)
def test_the_target_sets_the_instructions(target, triple, lanes, instruction):
    lowered = jitmlir.compile(double).lower(X, target=target)
    assert f"vector<{lanes}xf64>" in lowered.as_text("loops")
    assert f'target triple = "{triple}-' in lowered.as_text("llvm")
    assert re.search(instruction, lowered.as_text("asm"))


def test_the_target_sets_the_tiles():
    f, a = jitmlir.compile(lambda a: a / a.sum(axis=1, keepdims=True), threads=1), np.ones((4000, 100))
    assert f.lower(a, target="x86-64").as_text("linalg") != f.lower(a, target="aarch64").as_text("linalg")


@pytest.mark.parametrize("target", ["sparc", 3, ["aarch64"]])
def test_an_unknown_target_lists_the_known_ones(target):
    with pytest.raises(ValueError, match="aarch64, x86-64, x86-64-v2, x86-64-v3, x86-64-v4"):
        jitmlir.compile(double).lower(X, target=target)


def test_a_parameter_called_target_keeps_its_keyword():
    loss = jitmlir.compile(lambda x, target: x - target)
    assert "arith.subf" in loss.lower(X, target=X).as_text("loops")
    assert "aarch64" in loss.lower(X, X, target="aarch64").as_text("llvm")


def test_calls_still_run_the_code_of_the_host():
    f = jitmlir.compile(double, strict=True)
    f.lower(X, target="aarch64").as_text("asm")
    np.testing.assert_array_equal(f(X), X + X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_avx512_math_compiles(dtype):
    lowered = jitmlir.compile(math_functions).lower(*math_arguments(dtype), target="x86-64-v4")
    assert {"vscalef", "vgetexp", "vgetmant", "vfixupimm"} <= set(
        re.findall(r"(\w+)p[sd]\s", lowered.as_text("asm"))
    )


#: Fills the arguments from standard input, calls the code, and writes them and the flags raised.
LAUNCHER = f"""
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
long {frame.ENTRY}(void **frame);
long jitmlir_poll(void) {{ return 0; }}
int main(int count, char **sizes) {{
    static void *frame[256];
    void **arguments = frame + {frame.HEADER_CELLS} - 1;
    frame[{frame.ARENA}] = aligned_alloc({frame.ARENA_ALIGNMENT}, 1 << 24);
    for (int n = 1; n < count; n++) fread(arguments[n] = malloc(atol(sizes[n])), atol(sizes[n]), 1, stdin);
    feclearexcept(FE_ALL_EXCEPT);
    long status = {frame.ENTRY}(frame);
    putchar(fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW));
    for (int n = 1; n < count; n++) fwrite(arguments[n], atol(sizes[n]), 1, stdout);
    return status < {frame.FIRST_EXIT};
}}
"""


def on_aarch64(function, arrays, folder):
    """What the function leaves in its last argument, and whether it raised a floating-point flag."""
    lowered = jitmlir.compile(function, strict=True, threads=1).lower(*arrays, target="aarch64")
    (folder / "code.s").write_text(lowered.as_text("asm"))
    (folder / "main.c").write_text(LAUNCHER)
    subprocess.run([GCC, "-static", "main.c", "code.s", "-lm"], cwd=folder, check=True)
    command = [QEMU, "a.out", *(str(array.nbytes) for array in arrays)]
    data = b"".join(array.tobytes() for array in arrays)
    output = subprocess.run(command, cwd=folder, input=data, check=True, capture_output=True).stdout
    out = arrays[-1]
    return np.frombuffer(output[-out.nbytes :], out.dtype).reshape(out.shape), bool(output[0])


@needs_qemu
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_math_functions_on_aarch64(dtype, tmp_path):
    arrays = math_arguments(dtype)
    got, raised = on_aarch64(math_functions, arrays, tmp_path)
    with np.errstate(all="ignore"):
        math_functions(*arrays)
    assert raised
    limits = np.finfo(dtype)
    np.testing.assert_allclose(got, arrays[-1], rtol=6 * limits.eps, atol=2 * limits.smallest_subnormal)


@needs_qemu
@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float32, np.float64])
def test_reductions_on_aarch64(dtype, tmp_path):
    def reductions(a, out):
        out[0] = a.sum(axis=0)
        out[1] = a.max(axis=0)
        out[2, :43] = a.min(axis=1) + (a > 98).any(axis=1)
        out[3, :43] = a.argmax(axis=1)
        out[4, :43] = (a * a[0]).sum(axis=1)
        out[5, 0], out[5, 1], out[5, 2] = a.sum(), a.mean(), a[::2, ::3].max()

    arrays = [np.random.default_rng(0).integers(1, 100, (43, 333)).astype(dtype), np.zeros((6, 333))]
    got, raised = on_aarch64(reductions, arrays, tmp_path)
    reductions(*arrays)
    assert not raised
    np.testing.assert_array_equal(got, arrays[-1])


@pytest.mark.parametrize("length", [33, 36, 52])
def test_a_partial_vector_of_bytes_compiles_for_avx512(length):
    """With Intel's own tuning, LLVM would lower the shuffle that pads it for ever."""
    lowered = jitmlir.compile(lambda x, y: x + y).lower(*np.ones((2, length), np.uint8), target="x86-64-v4")
    assert "vpaddb" in lowered.as_text("asm")
