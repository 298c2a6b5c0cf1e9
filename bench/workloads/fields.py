"""Functions from twenty fields, written as their users would, with no thought for a compiler."""

import math
from dataclasses import dataclass

import numpy as np

from bench.workload import workload


def solar_elevation(latitude, day_of_year, hour):
    declination = np.deg2rad(23.44) * np.sin(2 * np.pi * (284 + day_of_year) / 365)
    hour_angle = np.deg2rad(15 * (hour - 12))
    lat = np.deg2rad(latitude)[:, np.newaxis, np.newaxis]
    sine = np.sin(lat) * np.sin(declination)[:, None] + np.cos(lat) * np.cos(declination)[:, None] * np.cos(
        hour_angle
    )
    elevation = np.rad2deg(np.arcsin(sine))
    elevation[elevation < 0] = 0
    return elevation.mean(axis=-1), (elevation > 0).sum(axis=-1) / 4


@workload(rtol=1e-9)
def daylight(rng):
    return solar_elevation, (np.linspace(-60, 60, 25), np.arange(1, 366), np.arange(0, 24, 0.25))


def max_drawdown(prices, window=20):
    returns = np.diff(np.log(prices), axis=0)
    wealth = np.exp(np.cumsum(returns, axis=0))
    drawdown = 1 - wealth / np.maximum.accumulate(wealth, axis=0)
    squares = np.cumsum(np.vstack([np.zeros(returns.shape[1]), returns**2]), axis=0)
    volatility = np.sqrt((squares[window:] - squares[:-window]) * 252 / window)
    return {"drawdown": drawdown.max(axis=0), "when": drawdown.argmax(axis=0), "volatility": volatility}


@workload(rtol=1e-8)
def portfolio_risk(rng):
    return max_drawdown, (100 * np.exp(rng.normal(0, 0.01, (2500, 200)).cumsum(axis=0)),)


def life(board, generations):
    for _ in range(generations):
        neighbours = sum(
            np.roll(np.roll(board, i, 0), j, 1) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j
        )
        board = ((neighbours == 3) | ((board == 1) & (neighbours == 2))).astype(board.dtype)
    return board


@workload(rtol=0.0)
def game_of_life(rng):
    return life, (rng.integers(0, 2, (300, 400), dtype=np.uint8), 30)


def viterbi(observations, log_start, log_transition, log_emission):
    steps, states = len(observations), len(log_start)
    back = np.zeros((steps, states), dtype=int)
    score = log_start + log_emission[:, observations[0]]
    for t in range(1, steps):
        candidates = score[:, None] + log_transition
        back[t] = candidates.argmax(axis=0)
        score = candidates.max(axis=0) + log_emission[:, observations[t]]
    path = np.empty(steps, dtype=int)
    path[-1] = np.argmax(score)
    for t in reversed(range(steps - 1)):
        path[t] = back[t + 1, path[t + 1]]
    return path, score.max()


@workload(rtol=1e-10)
def hidden_markov(rng):
    logs = [np.log(rng.dirichlet(np.ones(n), m)) for m, n in ((None, 12), (12, 12), (12, 6))]
    return viterbi, (rng.integers(0, 6, 2000), *logs)


@dataclass
class Fluid:
    box: float = 9.0
    cutoff: float = 2.5
    epsilon: float = 1.0


def lennard_jones(positions, fluid):
    delta = positions[:, None, :] - positions[None, :, :]
    delta -= fluid.box * np.round(delta / fluid.box)
    r2 = np.einsum("ijk,ijk->ij", delta, delta)
    np.fill_diagonal(r2, np.inf)
    inverse6 = np.where(r2 < fluid.cutoff**2, 1 / r2**3, 0.0)
    strength = 24 * fluid.epsilon * inverse6 * (2 * inverse6 - 1) / r2
    return (strength[..., None] * delta).sum(1), 2 * fluid.epsilon * np.sum(inverse6 * (inverse6 - 1))


@workload(rtol=1e-9)
def molecular_forces(rng):
    lattice = np.indices((8, 8, 8)).reshape(3, -1).T * 9 / 8
    return lennard_jones, (lattice + rng.normal(0, 0.05, lattice.shape), Fluid())


def conjugate_gradient(matrix, rhs, tolerance=1e-10):
    x = np.zeros_like(rhs)
    residual = rhs - matrix.dot(x)
    direction = residual.copy()
    old = residual @ residual
    for iteration in range(len(rhs)):  # noqa: B007
        image = matrix @ direction
        alpha = old / np.dot(direction, image)
        x += alpha * direction
        residual -= alpha * image
        new = residual @ residual
        if np.sqrt(new) < tolerance:
            break
        direction = residual + (new / old) * direction
        old = new
    return x, iteration < len(rhs) - 1


@workload(rtol=1e-7)
def linear_solver(rng):
    root = rng.standard_normal((300, 300))
    return conjugate_gradient, (root @ root.T / 300 + 0.1 * np.eye(300), rng.standard_normal(300))


def spectrogram(signal, size=256, hop=64):
    frames = np.lib.stride_tricks.sliding_window_view(signal, size)[::hop]
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(size) / size)
    power = np.abs(np.fft.rfft(frames * window, axis=1)) ** 2
    return 10 * np.log10(np.maximum(power, 1e-10))


@workload(rtol=1e-9)
def audio(rng):
    return spectrogram, (rng.standard_normal(120_000),)


def bilinear_rotate(image, degrees):
    height, width = image.shape
    y, x = np.mgrid[:height, :width].astype(float)
    c, s = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    u = np.clip(c * (x - width / 2) - s * (y - height / 2) + width / 2, 0, width - 1.001)
    v = np.clip(s * (x - width / 2) + c * (y - height / 2) + height / 2, 0, height - 1.001)
    i, j = np.floor(v).astype(int), np.floor(u).astype(int)
    p, q = v - i, u - j
    top = image[i, j] * (1 - q) + image[i, j + 1] * q
    return top * (1 - p) + (image[i + 1, j] * (1 - q) + image[i + 1, j + 1] * q) * p


@workload(rtol=1e-9)
def image_warp(rng):
    return bilinear_rotate, (rng.random((500, 640)), 17.0)


def izhikevich(current, weights, dt=0.5):
    steps, n = current.shape
    v = np.full(n, -65.0)
    u = 0.2 * v
    counts = np.zeros(n, dtype=np.int32)
    for t in range(steps):
        fired = v >= 30
        counts += fired
        v[fired] = -65
        u[fired] += 8
        drive = current[t] + weights @ fired
        v += dt * (0.04 * v * v + 5 * v + 140 - u + drive)
        u += dt * 0.02 * (0.2 * v - u)
    return counts


@workload(rtol=0.0)
def spiking_neurons(rng):
    return izhikevich, (rng.uniform(0, 12, (600, 150)), rng.integers(-2, 3, (150, 150)) / 4)


def eccentric_anomaly(mean_anomaly, eccentricity):
    anomaly = np.where(eccentricity > 0.8, np.pi, mean_anomaly)
    while True:
        step = (anomaly - eccentricity * np.sin(anomaly) - mean_anomaly) / (
            1 - eccentricity * np.cos(anomaly)
        )
        anomaly = anomaly - step
        if np.all(np.abs(step) < 1e-12):
            return anomaly


@workload(rtol=1e-9)
def kepler(rng):
    return eccentric_anomaly, (rng.uniform(0, 2 * np.pi, 80_000), rng.uniform(0, 0.95, 80_000))


def suppress(boxes, scores, threshold=0.5):
    x1, y1, x2, y2 = boxes.T
    areas = (x2 - x1) * (y2 - y1)
    order = scores.argsort()[::-1]
    keep = []
    while order.size > 0:
        best, rest = order[0], order[1:]
        keep.append(best)
        width = np.maximum(0.0, np.minimum(x2[best], x2[rest]) - np.maximum(x1[best], x1[rest]))
        height = np.maximum(0.0, np.minimum(y2[best], y2[rest]) - np.maximum(y1[best], y1[rest]))
        overlap = width * height / (areas[best] + areas[rest] - width * height)
        order = rest[overlap <= threshold]
    return keep


@workload(rtol=0.0)
def object_detection(rng):
    corner = rng.uniform(0, 200, (1000, 2))
    return suppress, (np.hstack([corner, corner + rng.uniform(20, 60, (1000, 2))]), rng.random(1000))


def vertex_normals(vertices, faces):
    a, b, c = (vertices[faces[:, k]] for k in range(3))
    normals = np.cross(b - a, c - a)
    total = np.zeros_like(vertices)
    for k in range(3):
        np.add.at(total, faces[:, k], normals)
    return total / (np.linalg.norm(total, axis=1, keepdims=True) + 1e-12)


@workload(rtol=1e-9)
def triangle_mesh(rng):
    return vertex_normals, (rng.standard_normal((20_000, 3)), rng.integers(0, 20_000, (40_000, 3)))


def allele_statistics(genotypes):
    called = genotypes >= 0
    frequency = np.where(called, genotypes, 0).sum(axis=1) / (2 * called.sum(axis=1))
    observed = (genotypes == 1).sum(axis=1) / called.sum(axis=1)
    expected = 2 * frequency * (1 - frequency)
    with np.errstate(divide="ignore", invalid="ignore"):
        inbreeding = 1 - observed / expected
    return np.minimum(frequency, 1 - frequency), np.nan_to_num(inbreeding)


@workload(rtol=1e-10)
def genetics(rng):
    return allele_statistics, (
        rng.choice(np.array([-1, 0, 1, 2], np.int8), (5000, 800), p=[0.02, 0.6, 0.3, 0.08]),
    )


def thomas(lower, diagonal, upper, rhs):
    n = rhs.shape[0]
    c, d = np.zeros(n), np.zeros(n)
    c[0], d[0] = upper[0] / diagonal[0], rhs[0] / diagonal[0]
    for i in range(1, n):
        m = diagonal[i] - lower[i] * c[i - 1]
        c[i], d[i] = upper[i] / m, (rhs[i] - lower[i] * d[i - 1]) / m
    for i in range(n - 2, -1, -1):
        d[i] -= c[i] * d[i + 1]
    return d


def crank_nicolson(u, r, steps):
    off, main = np.full(u.size, -r / 2), np.full(u.size, 1 + r)
    for _ in range(steps):
        padded = np.pad(u, 1)
        u = thomas(off, main, off, (1 - r) * u + r / 2 * (padded[:-2] + padded[2:]))
    return u


@workload(rtol=1e-10)
def implicit_diffusion(rng):
    return crank_nicolson, (rng.random(400), 0.8, 40)


def split_step(psi, potential, k, dt, steps):
    kinetic = np.exp(-0.5j * k**2 * dt)
    for _ in range(steps):
        psi = psi * np.exp(-1j * dt * (potential + np.abs(psi) ** 2))
        psi = np.fft.ifft(kinetic * np.fft.fft(psi))
    return psi, np.sum(np.abs(psi) ** 2).real


@workload(rtol=1e-8)
def condensate(rng):
    x = np.linspace(-10, 10, 1024)
    start = np.exp(-(x**2)) * (1 + 0.1j * rng.random())
    return split_step, (start, 0.5 * x**2, 2 * np.pi * np.fft.fftfreq(1024, x[1] - x[0]), 0.002, 150)


def best_split(feature, target):
    order = np.argsort(feature, axis=0, kind="stable")
    ranked = target[order]
    left = np.cumsum(ranked, axis=0)[:-1]
    sizes = np.arange(1, len(target))[:, None]
    gain = left**2 / sizes + (target.sum() - left) ** 2 / (len(target) - sizes)
    row, column = np.unravel_index(np.argmax(gain), gain.shape)
    return int(column), float(feature[order[row, column], column])


@workload(rtol=1e-10)
def decision_stump(rng):
    feature = rng.standard_normal((8000, 20))
    return best_split, (feature, np.sign(feature[:, 3]) + rng.standard_normal(8000))


class Lstm:
    def __init__(self, rng, inputs, hidden):
        self.hidden = hidden
        self.weights = rng.normal(0, 0.2, (inputs + hidden, 4 * hidden)).astype(np.float32)
        self.bias = np.zeros(4 * hidden, np.float32)

    @staticmethod
    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    def step(self, x, h, c):
        i, f, o, g = np.split(np.concatenate([x, h], axis=1) @ self.weights + self.bias, 4, axis=1)
        c = self.sigmoid(f) * c + self.sigmoid(i) * np.tanh(g)
        return self.sigmoid(o) * np.tanh(c), c


def encode(model, sequence):
    h = c = np.zeros((sequence.shape[1], model.hidden), dtype=np.float32)
    outputs = []
    for x in sequence:
        h, c = model.step(x, h, c)
        outputs.append(h)
    return np.stack(outputs)


@workload(rtol=1e-4)
def recurrent_network(rng):
    return encode, (Lstm(rng, 16, 48), rng.standard_normal((100, 32, 16), dtype=np.float32))


def hillshade(elevation, cell, azimuth=315, altitude=45):
    dy, dx = np.gradient(elevation, cell)
    slope, aspect = np.arctan(np.hypot(dx, dy)), np.arctan2(-dx, dy)
    zenith = np.radians(90 - altitude)
    shade = np.cos(zenith) * np.cos(slope) + np.sin(zenith) * np.sin(slope) * np.cos(
        np.radians(azimuth) - aspect
    )
    return 255 * shade.clip(0, 1)


@workload(rtol=1e-9)
def terrain(rng):
    return hillshade, (rng.standard_normal((500, 600)).cumsum(0).cumsum(1), 30.0)


def knapsack(values, weights, capacity):
    best = np.zeros(capacity + 1, dtype=np.int64)
    for value, weight in zip(values, weights, strict=True):
        if weight <= capacity:
            best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    return best[-1]


@workload(rtol=0.0)
def packing(rng):
    return knapsack, (rng.integers(1, 100, 800), rng.integers(1, 300, 800), 10_000)


def stream_and_collide(f, steps, tau=0.7):
    velocities = np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]])
    weights = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
    for _ in range(steps):
        for i, (cx, cy) in enumerate(velocities):
            f[i] = np.roll(f[i], (cx, cy), axis=(0, 1))
        density = f.sum(axis=0)
        flow = np.tensordot(velocities.T, f, axes=1) / density
        along = np.tensordot(velocities, flow, axes=1)
        equilibrium = (
            weights[:, None, None] * density * (1 + 3 * along + 4.5 * along**2 - 1.5 * (flow**2).sum(0))
        )
        f += (equilibrium - f) / tau
    return density


@workload(rtol=1e-9)
def lattice_boltzmann(rng):
    return stream_and_collide, (rng.uniform(0.1, 0.12, (9, 100, 120)), 12)
