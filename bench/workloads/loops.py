"""Python loops over scalars, slices and tiny arrays, where the interpreter is the cost."""

import math

import numpy as np

from bench.workload import workload


def align_locally(a, b, match=3, mismatch=-2, gap=2):
    """Smith-Waterman: the best local alignment's score, where it ends, and the whole table."""
    table = np.zeros((len(a) + 1, len(b) + 1), dtype=np.int64)
    best, end = 0, (0, 0)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            reward = match if a[i - 1] == b[j - 1] else mismatch
            score = max(0, table[i - 1, j - 1] + reward, table[i - 1, j] - gap, table[i, j - 1] - gap)
            table[i, j] = score
            if score > best:
                best, end = score, (i, j)
    return int(best), end, table


@workload(rtol=0.0)
def sequence_alignment(rng):
    return align_locally, (rng.integers(0, 4, 150, dtype=np.uint8), rng.integers(0, 4, 170, dtype=np.uint8))


def cholesky_factor(matrix):
    """The lower-triangular factor of a positive-definite matrix, a column at a time."""
    lower = np.zeros_like(matrix)
    for k in range(matrix.shape[0]):
        pivot = matrix[k, k] - np.sum(lower[k, :k] ** 2)
        if pivot <= 0:
            raise ValueError("the matrix is not positive definite")
        lower[k, k] = math.sqrt(pivot)
        lower[k + 1 :, k] = (matrix[k + 1 :, k] - lower[k + 1 :, :k] @ lower[k, :k]) / lower[k, k]
    return lower


def solve_positive_definite(matrix, rhs):
    """Factorise, then substitute forwards and backwards."""
    lower = cholesky_factor(matrix)
    x = rhs.copy()
    n = len(x)
    for i in range(n):
        x[i] = (x[i] - np.dot(lower[i, :i], x[:i])) / lower[i, i]
    for i in range(n - 1, -1, -1):
        x[i] /= lower[i, i]
        x[:i] -= x[i] * lower[i, :i]
    return x


@workload(rtol=1e-9)
def cholesky_solve(rng):
    root = rng.standard_normal((550, 550))
    return solve_positive_definite, (root @ root.T / 550 + np.eye(550), rng.standard_normal(550))


def solve_savings_problem(capital, discount=0.9, share=0.36, tolerance=1e-6, max_iterations=1000):
    """Value iteration for the one-sector growth model with log utility."""
    consumption = capital[:, None] ** share - capital[None, :]
    utility = np.where(consumption > 0, np.log(np.maximum(consumption, 1e-12)), -1e10)
    value = np.zeros(len(capital))
    change, iterations = np.inf, 0
    while change > tolerance and iterations < max_iterations:
        improved = (utility + discount * value).max(axis=1)
        change = np.max(np.abs(improved - value))
        value = improved
        iterations += 1
    return value, iterations


@workload(rtol=1e-9)
def value_iteration(rng):
    return solve_savings_problem, (np.linspace(0.02, 0.5, 450),)


def epidemic_rates(t, state, contact, incubation, recovery):
    """Right-hand side of an SEIR model with seasonal contact."""
    susceptible, exposed, infectious, _ = state
    infections = contact * (1 + 0.2 * math.cos(2 * math.pi * t / 365)) * susceptible * infectious
    onsets, recoveries = incubation * exposed, recovery * infectious
    return np.array([-infections, infections - onsets, onsets - recoveries, recoveries])


def simulate_epidemic(start, days, steps, parameters):
    """Classical Runge-Kutta, keeping the whole trajectory."""
    h = days / steps
    path = np.zeros((steps + 1, len(start)))
    path[0] = start
    for n in range(steps):
        t, y = n * h, path[n]
        k1 = epidemic_rates(t, y, *parameters)
        k2 = epidemic_rates(t + h / 2, y + h / 2 * k1, *parameters)
        k3 = epidemic_rates(t + h / 2, y + h / 2 * k2, *parameters)
        k4 = epidemic_rates(t + h, y + h * k3, *parameters)
        path[n + 1] = y + h * (k1 + 2 * (k2 + k3) + k4) / 6
    return path


@workload(rtol=1e-9)
def runge_kutta(rng):
    return simulate_epidemic, (np.array([0.999, 0.0, 0.001, 0.0]), 200.0, 1000, (0.4, 0.2, 0.1))


def sparse_times_vector(row_starts, columns, entries, x):
    """Product of a compressed-sparse-row matrix with a vector."""
    y = np.zeros(row_starts.size - 1)
    for row in range(y.size):
        for at in range(row_starts[row], row_starts[row + 1]):
            y[row] += entries[at] * x[columns[at]]
    return y


@workload(rtol=1e-10)
def csr_matvec(rng):
    n = 4500
    row_starts = np.concatenate(([0], np.cumsum(rng.integers(0, 22, n)))).astype(np.int32)
    columns = rng.integers(0, n, row_starts[-1], dtype=np.int32)
    return sparse_times_vector, (
        row_starts,
        columns,
        rng.standard_normal(columns.size),
        rng.standard_normal(n),
    )


def crc32(data, polynomial=0xEDB88320):
    """The CRC-32 checksum of a byte array, a bit at a time."""
    register = 0xFFFFFFFF
    for byte in data:
        register ^= np.int64(byte)
        for _ in range(8):
            if register & 1:
                register = (register >> 1) ^ polynomial
            else:
                register >>= 1
    return int(register ^ 0xFFFFFFFF)


@workload(rtol=0.0)
def bitwise_checksum(rng):
    return crc32, (rng.integers(0, 256, 9000, dtype=np.uint8),)


def convolve(image, filters, bias, stride=1, pad=1):
    """A convolution layer on one (height, width, channels) image, a window at a time."""
    height, width, channels = image.shape
    count, size = filters.shape[:2]
    padded = np.zeros((height + 2 * pad, width + 2 * pad, channels), dtype=image.dtype)
    padded[pad : pad + height, pad : pad + width] = image
    rows = (height + 2 * pad - size) // stride + 1
    columns = (width + 2 * pad - size) // stride + 1
    maps = np.zeros((rows, columns, count), dtype=image.dtype)
    for r in range(rows):
        for c in range(columns):
            top, left = r * stride, c * stride
            window = padded[top : top + size, left : left + size]
            for f in range(count):
                maps[r, c, f] = np.sum(window * filters[f]) + bias[f]
    return maps


@workload(rtol=1e-4)
def sliding_window_convolution(rng):
    image = rng.standard_normal((28, 28, 16), dtype=np.float32)
    filters = rng.standard_normal((8, 3, 3, 16), dtype=np.float32)
    return convolve, (image, filters, rng.standard_normal(8, dtype=np.float32))
