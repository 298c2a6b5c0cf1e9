"""Neighbourhood updates on grids, written with shifted slices or np.roll."""

import numpy as np

from bench.workload import workload


def edge_strength(image):
    """Sobel gradient magnitude, with a border of zeros."""
    above, level, below = image[:-2], image[1:-1], image[2:]
    smoothed = above + 2 * level + below
    rise = below - above
    gx = smoothed[:, 2:] - smoothed[:, :-2]
    gy = rise[:, :-2] + 2 * rise[:, 1:-1] + rise[:, 2:]
    edges = np.zeros_like(image)
    edges[1:-1, 1:-1] = np.sqrt(gx**2 + gy**2)
    return edges


@workload(rtol=1e-5)
def sobel(rng):
    return edge_strength, (rng.random((1200, 1920), dtype=np.float32),)


def minmod(a, b):
    """The gentler of two slopes, or zero where they disagree in sign."""
    return np.where(a * b > 0, np.sign(a) * np.minimum(np.abs(a), np.abs(b)), 0.0)


def flux_divergence(q, speed):
    """Net outflow along the first axis, from limited slopes and upwind face values."""
    jump = q[1:] - q[:-1]
    slope = minmod(jump[:-1], jump[1:])
    from_left = q[1:-2] + 0.5 * slope[:-1]
    from_right = q[2:-1] - 0.5 * slope[1:]
    face_speed = 0.5 * (speed[1:-2] + speed[2:-1])
    flux = face_speed * np.where(face_speed > 0, from_left, from_right)
    return flux[1:] - flux[:-1]


def advect_tracer(tracer, u, v, dt, dx, dy):
    """One finite-volume advection step in place, leaving two ghost cells on each side."""
    along_x = flux_divergence(tracer[:, 2:-2], u[:, 2:-2])
    along_y = flux_divergence(tracer[2:-2].T, v[2:-2].T).T
    tracer[2:-2, 2:-2] -= dt * (along_x / dx + along_y / dy)


@workload(rtol=1e-10)
def limited_advection(rng):
    shape = (560, 640)
    x, y = np.meshgrid(np.linspace(0, 6, shape[0]), np.linspace(0, 6, shape[1]), indexing="ij")
    u, v = np.sin(x) * np.cos(y), -np.cos(x) * np.sin(y)
    return advect_tracer, (rng.random(shape), u, v, 0.002, 0.01, 0.008)


def conduct_heat(temperature, steps, fourier=0.15):
    """Explicit heat conduction in a block with one insulated face and five held ones."""
    t = temperature.copy()
    for _ in range(steps):
        neighbours = (
            t[:-2, 1:-1, 1:-1]
            + t[2:, 1:-1, 1:-1]
            + t[1:-1, :-2, 1:-1]
            + t[1:-1, 2:, 1:-1]
            + t[1:-1, 1:-1, :-2]
            + t[1:-1, 1:-1, 2:]
        )
        t[1:-1, 1:-1, 1:-1] += fourier * (neighbours - 6 * t[1:-1, 1:-1, 1:-1])
        t[:, :, -1] = t[:, :, -2]
    return t


@workload(rtol=1e-10)
def heat_3d(rng):
    return conduct_heat, (rng.uniform(0, 100, (50, 60, 70)), 16)


def record_shot(ambient, velocity, wavelet, source, dt, spacing):
    """Propagate an acoustic wave at fourth order, recording one row of receivers."""
    courant_squared = (velocity[2:-2, 2:-2] * dt / spacing) ** 2
    before, now = ambient.copy(), ambient.copy()
    traces = np.zeros((len(wavelet), velocity.shape[1]), dtype=velocity.dtype)
    row, column = source
    for step in range(len(wavelet)):
        centre = now[2:-2, 2:-2]
        near = now[1:-3, 2:-2] + now[3:-1, 2:-2] + now[2:-2, 1:-3] + now[2:-2, 3:-1]
        far = now[:-4, 2:-2] + now[4:, 2:-2] + now[2:-2, :-4] + now[2:-2, 4:]
        curvature = (16 * near - far - 60 * centre) / 12
        before[2:-2, 2:-2] = 2 * centre - before[2:-2, 2:-2] + courant_squared * curvature
        before[row, column] += wavelet[step]
        before, now = now, before
        traces[step] = now[4]
    return traces, now


@workload(rtol=1e-9)
def acoustic_wave(rng):
    velocity = np.linspace(1500, 3200, 110)[:, None] + rng.uniform(-50, 50, (110, 160))
    phase = (np.pi * 25 * (np.arange(80) * 0.0015 - 0.04)) ** 2
    wavelet = (1 - 2 * phase) * np.exp(-phase)
    return record_shot, (rng.normal(0, 0.1, velocity.shape), velocity, wavelet, (12, 80), 0.0015, 10.0)


def relax_poisson(phi, charge, h, sweeps=10, omega=1.5):
    """Red-black over-relaxation in place; returns the largest residual that is left."""
    rows, columns = phi.shape
    for _ in range(sweeps):
        for i, j in ((1, 1), (2, 2), (1, 2), (2, 1)):
            around = (
                phi[i - 1 : rows - 2 : 2, j:-1:2]
                + phi[i + 1 :: 2, j:-1:2]
                + phi[i:-1:2, j - 1 : columns - 2 : 2]
                + phi[i:-1:2, j + 1 :: 2]
            )
            cells = phi[i:-1:2, j:-1:2]
            cells += omega * (0.25 * (around + h * h * charge[i:-1:2, j:-1:2]) - cells)
    around = phi[:-2, 1:-1] + phi[2:, 1:-1] + phi[1:-1, :-2] + phi[1:-1, 2:]
    return np.abs((around - 4 * phi[1:-1, 1:-1]) / h**2 + charge[1:-1, 1:-1]).max()


@workload(rtol=1e-9)
def red_black_relaxation(rng):
    return relax_poisson, (np.zeros((513, 513)), rng.standard_normal((513, 513)), 1 / 512)


def periodic_laplacian(field):
    """Five-point Laplacian on a torus of unit spacing."""
    vertical = np.roll(field, 1, axis=0) + np.roll(field, -1, axis=0)
    horizontal = np.roll(field, 1, axis=1) + np.roll(field, -1, axis=1)
    return vertical + horizontal - 4 * field


def react_and_diffuse(u, v, steps, feed=0.037, kill=0.06, du=0.16, dv=0.08):
    """Advance the Gray-Scott model by unit time steps."""
    for _ in range(steps):
        conversion = u * v * v
        u = u + du * periodic_laplacian(u) - conversion + feed * (1 - u)
        v = v + dv * periodic_laplacian(v) + conversion - (feed + kill) * v
    return u, v


@workload(rtol=1e-9)
def gray_scott_roll(rng):
    return react_and_diffuse, (rng.uniform(0.5, 1.0, (250, 250)), rng.uniform(0.0, 0.3, (250, 250)), 25)
