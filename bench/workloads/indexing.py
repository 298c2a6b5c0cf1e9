"""Boolean masks, index arrays and binning, where sizes or addresses depend on the data."""

import numpy as np

from bench.workload import workload


def update_snowpack(snow, temperature, precipitation, settings):
    """One degree-day step in place; returns the runoff and its mean over melting cells."""
    precipitation = precipitation.copy()
    precipitation[np.isnan(precipitation)] = 0.0
    freezing = temperature <= settings["threshold"]
    snow[freezing] += settings["catch"] * precipitation[freezing]

    runoff = np.zeros_like(snow)
    runoff[~freezing] = precipitation[~freezing]
    melting = ~freezing & (snow > 0)
    potential = settings["melt_rate"] * (temperature[melting] - settings["threshold"])
    melt = np.minimum(potential, snow[melting])
    snow[melting] -= melt
    runoff[melting] += melt
    return runoff, runoff[melting].mean()


@workload(rtol=1e-10)
def masked_update(rng):
    shape = (600, 800)
    snow = np.maximum(rng.normal(20, 30, shape), 0.0)
    precipitation = rng.exponential(3.0, shape)
    precipitation[rng.random(shape) < 0.02] = np.nan
    settings = {"threshold": 0.5, "catch": 1.1, "melt_rate": 3.2}
    return update_snowpack, (snow, rng.normal(1, 5, shape), precipitation, settings)


def escape_times(width, height, limit=40):
    """The iteration at which each point leaves the Mandelbrot set's bounding disc."""
    c = np.linspace(-2.1, 0.7, width)[None, :] + 1j * np.linspace(-1.15, 1.15, height)[:, None]
    z = np.zeros_like(c)
    times = np.full(c.shape, limit, dtype=np.int32)
    alive = np.ones(c.shape, dtype=bool)
    for iteration in range(limit):
        z[alive] = z[alive] ** 2 + c[alive]
        escaped = alive & (np.abs(z) > 2)
        times[escaped] = iteration
        alive &= ~escaped
    return times


@workload(rtol=0.0)
def mandelbrot(rng):
    return escape_times, (360, 300)


def spring_forces(nodes, springs, rest_length, stiffness):
    """Net force on each node of a spring network, and the energy that it stores."""
    start, end = springs[:, 0], springs[:, 1]
    span = nodes[end] - nodes[start]
    length = np.linalg.norm(span, axis=1)
    stretch = length - rest_length
    tension = (stiffness * stretch / length)[:, None] * span
    force = np.zeros_like(nodes)
    np.add.at(force, start, tension)
    np.add.at(force, end, -tension)
    return force, 0.5 * stiffness * np.sum(stretch**2)


@workload(rtol=1e-10)
def gather_scatter(rng):
    n, m = 40_000, 150_000
    start = rng.integers(0, n, m)
    springs = np.stack([start, (start + rng.integers(1, 400, m)) % n], axis=1)
    return spring_forces, (rng.standard_normal((n, 3)), springs, rng.uniform(0.5, 2.0, m), 40.0)


def radial_profile(image, centre, ring_width=2.0, levels=64):
    """Mean brightness in rings round `centre`, and the cumulative histogram of the pixels."""
    rows, columns = np.indices(image.shape)
    radius = np.hypot(rows - centre[0], columns - centre[1])
    ring = (radius / ring_width).astype(np.intp).ravel()
    population = np.bincount(ring)
    profile = np.bincount(ring, weights=image.ravel()) / np.maximum(population, 1)
    counts, _ = np.histogram(image, bins=levels, range=(0.0, 1.0))
    return profile, np.cumsum(counts) / image.size


@workload(rtol=1e-10)
def radial_binning(rng):
    return radial_profile, (rng.beta(2, 5, (800, 900)), (391.37, 462.81))
