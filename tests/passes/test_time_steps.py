"""Tiling across time steps, on a machine whose caches are so small that little grids exceed them."""

import random

import numpy as np
import pytest
from oracle import assert_faithful, assert_same, define

import jitmlir
from jitmlir.runtime import host


@pytest.fixture(autouse=True)
def tiny_caches(monkeypatch):
    target = host.host_target()._replace(l2_bytes=512, l3_bytes=48 << 10)
    monkeypatch.setattr(host, "host_target", lambda: target)


def grids(*shape, count=3):
    return [np.random.default_rng(seed).random(shape) for seed in range(count)]


def is_tiled(function, *args):
    lowered = jitmlir.compile(function, strict=True, threads=2).lower(*args)
    return "in_cache" in lowered.as_text("linalg", dialect="jitmlir")


def swapping(a, b, c, steps):
    for step in range(steps):
        b[1:-1] = (a[:-2] + a[2:]) * c[1:-1]
        b[0], b[-1] = b[1], step
        a, b = b, a
    return a


def in_place(a, b, c, steps):
    for _ in range(steps):
        a[2:-1] += 0.1 * (a[:-3] + a[3:] - 2 * a[2:-1])


def leapfrog(a, b, c, steps):
    for _ in range(steps):
        new = a.copy()
        new[1:-1] = a[2:] + a[:-2] - b[1:-1]
        a, b = new, a
    return a, b


def periodic(a, b, c, steps):
    for _ in range(steps):
        a[1:-1] = a[2:] - a[:-2]
        a[0] = a[-2]


def normalised(a, b, c, steps):
    for _ in range(steps):
        a[1:] = a[:-1] - a.max()


def with_a_probe(a, b, c, steps):
    for step in range(steps):
        a[1:] = a[:-1] * b[1:]
        c[step] = a[500]


@pytest.mark.parametrize("function", [swapping, in_place, leapfrog])
@pytest.mark.parametrize("shape", [(20_011,), (1500, 5), (997, 3, 2)])
def test_stencils_are_tiled_and_exact(function, shape):
    assert is_tiled(function, *grids(*shape), 40)
    compiled = jitmlir.compile(function, strict=True, threads=2)
    for steps in (40, -1, 0, 1, 16, 17):
        assert_faithful(compiled, *grids(*shape), steps)


@pytest.mark.parametrize("function", [periodic, normalised, with_a_probe])
def test_a_distant_dependence_prevents_it(function):
    assert not is_tiled(function, *grids(1500, 5), 40)
    assert_same(function, *grids(1500, 5), 40)


def test_so_do_grids_that_overlap():
    (whole,) = grids(1600, 5, count=1)
    args = (whole[:1500], whole[100:], *grids(1500, 5, count=1), 20)
    assert not is_tiled(swapping, *args)
    assert_same(swapping, *args)


def test_a_grid_that_fits_in_cache_is_left_alone():
    assert not is_tiled(swapping, *grids(100, 5), 40)


def test_run_time_extents():
    compiled = jitmlir.compile(in_place, strict=True, threads=2)
    for rows in (1500, 1600, 1700, 3, 4, 40, 2001):
        assert_faithful(compiled, *grids(rows, 5), 19)


def random_stencil(choices):
    def rows(margin):
        start = choices.randint(0, margin)
        return f"{choices.choice('abc')}[{start}:{start - margin or ''}]"

    def statement():
        x, y, z = choices.sample("abc", 3)
        margin, edge = choices.randint(1, 3), choices.choice([(0, 1), (1, 0), (-1, -3), (700, 701)])
        return choices.choice(
            [f"{rows(margin)} = {rows(margin)} * 0.5 + {rows(margin)} - step"] * 4
            + [f"{x}, {y} = {y}, {x}", f"{x}, {y}, {z} = {y}, {z}, {x}", f"{x} = {y} * 0.5 + {z}"]
            + [f"{x} = {y}.copy()", f"{x}[{edge[0]}] = {y}[{edge[1]}]", f"{x}[:, 0] = {y}[:, 1]"]
        )

    body = [f"        {statement()}" for _ in range(choices.randint(1, 5))]
    return define(["def f(a, b, c, steps):", "    for step in range(steps):", *body, "    return a, b, c"])


@pytest.mark.parametrize("seed", range(25))
def test_random_stencils(seed):
    compiled = jitmlir.compile(random_stencil(random.Random(seed)), strict=True, threads=2)
    assert_faithful(compiled, *grids(3001, 2), 21)
