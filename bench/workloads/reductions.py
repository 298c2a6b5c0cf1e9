"""Reductions fed by, and feeding, broadcast arithmetic."""

import numpy as np

from bench.workload import workload


def softmax(logits, axis=-1, temperature=1.0):
    """Probabilities along `axis`, shifted so that nothing overflows."""
    scaled = np.asarray(logits) / temperature
    weights = np.exp(scaled - scaled.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


@workload(rtol=1e-4)
def row_softmax(rng):
    return softmax, (rng.standard_normal((3000, 1000), dtype=np.float32),)


def add_and_normalise(x, residual, gain, shift=None, eps=1e-5):
    """Add the residual branch, then normalise each token's features."""
    x = x + residual
    centre = x.mean(axis=-1, keepdims=True)
    spread = np.sqrt(x.var(axis=-1, keepdims=True) + eps)
    y = (x - centre) / spread * gain
    if shift is not None:
        y += shift
    return y


@workload(rtol=1e-4)
def layer_norm(rng):
    x, residual = (rng.standard_normal((12, 300, 768), dtype=np.float32) for _ in range(2))
    gain = rng.uniform(0.5, 1.5, 768).astype(np.float32)
    return add_and_normalise, (x, residual, gain, rng.standard_normal(768, dtype=np.float32))


def distance_matrix(a, b):
    """Euclidean distance from every row of `a` to every row of `b`."""
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1]:
        raise ValueError(f"cannot compare points of shapes {a.shape} and {b.shape}")
    gaps = a[:, np.newaxis, :] - b[np.newaxis, :, :]
    return np.sqrt(np.sum(gaps**2, axis=2))


@workload(rtol=1e-10)
def pairwise_distances(rng):
    return distance_matrix, (rng.standard_normal((600, 12)), rng.standard_normal((500, 12)))


def gravity(position, mass, softening=0.05, g=1.0):
    """Each body's acceleration, and the potential energy of the whole system."""
    towards = position[None, :, :] - position[:, None, :]
    r_squared = (towards * towards).sum(axis=-1) + softening**2
    pull = mass * r_squared**-1.5
    acceleration = g * (towards * pull[:, :, None]).sum(axis=1)
    every_pair = np.sum(mass[:, None] * mass / np.sqrt(r_squared))
    self_energy = np.sum(mass**2) / softening
    return acceleration, -0.5 * g * (every_pair - self_energy)


@workload(rtol=1e-9)
def n_body(rng):
    return gravity, (rng.standard_normal((600, 3)), rng.uniform(0.5, 2.0, 600))


def assign_clusters(points, centres):
    """Each point's nearest centre, the size of each cluster, and the inertia."""
    squared = ((points[:, None] - centres) ** 2).sum(axis=2)
    labels = np.argmin(squared, axis=1)
    sizes = (labels[:, None] == np.arange(len(centres))).sum(axis=0)
    return labels, sizes, squared.min(axis=1).sum()


@workload(rtol=1e-10)
def kmeans_assignment(rng):
    centres = rng.uniform(-4, 4, (20, 6))
    points = centres[rng.integers(0, 20, 20_000)] + rng.standard_normal((20_000, 6))
    return assign_clusters, (points, centres)


def describe_columns(table, ddof=1):
    """Mean, deviation, range, skewness and excess kurtosis of each column."""
    summary = np.zeros((5, table.shape[1]))
    mean = np.mean(table, axis=0)
    deviation = np.std(table, axis=0, ddof=ddof)
    z = (table - mean) / deviation
    z_squared = z**2
    summary[0] = mean
    summary[1] = deviation
    summary[2] = table.max(axis=0) - table.min(axis=0)
    summary[3] = np.mean(z_squared * z, axis=0)
    summary[4] = np.mean(z_squared**2, axis=0) - 3
    return summary


@workload(rtol=1e-10)
def column_statistics(rng):
    return describe_columns, (rng.gamma(3.0, 1.0, (40_000, 45)) * rng.uniform(0.5, 2, 45),)


def log_sum_exp(values, axis):
    """The logarithm of a sum of exponentials, without overflow."""
    peak = np.max(values, axis=axis, keepdims=True)
    return np.log(np.sum(np.exp(values - peak), axis=axis)) + np.squeeze(peak, axis=axis)


def mixture_e_step(samples, weights, means, sigmas):
    """Mean log-likelihood under a 1-D Gaussian mixture, and each component's share of the data."""
    z = (samples.reshape(-1, 1) - means) / sigmas
    joint = np.log(weights) - np.log(sigmas) - 0.5 * (z**2 + np.log(2 * np.pi))
    marginal = log_sum_exp(joint, axis=1)
    responsibility = np.exp(joint - marginal[:, None])
    return marginal.mean(), responsibility.mean(axis=0)


@workload(rtol=1e-9)
def mixture_log_sum_exp(rng):
    weights, means, sigmas = (
        rng.dirichlet(np.full(10, 5.0)),
        np.linspace(-5, 5, 10),
        rng.uniform(0.6, 1.5, 10),
    )
    return mixture_e_step, (rng.normal(0, 3, 80_000), weights, means, sigmas)
