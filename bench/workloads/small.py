"""Calls of a few microseconds, where the cost of dispatch decides."""

import numpy as np

from bench.workload import workload


def cosine_similarity(a, b, eps=1e-12):
    """The cosine of the angle between two vectors."""
    a, b = np.asarray(a), np.asarray(b)
    return np.dot(a, b) / (np.sqrt(np.sum(a * a) * np.sum(b * b)) + eps)


@workload(rtol=1e-10)
def cosine(rng):
    return cosine_similarity, (rng.random(100), rng.random(100))


def rotate(point, axis, angle):
    """Turn a 3-D point about an axis through the origin, by Rodrigues' formula."""
    x, y, z = axis / np.sqrt(axis @ axis)
    skew = np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])
    rotation = np.eye(3) + np.sin(angle) * skew + (1 - np.cos(angle)) * (skew @ skew)
    return rotation @ point


@workload(rtol=1e-10)
def axis_angle_rotation(rng):
    return rotate, (rng.standard_normal(3), rng.standard_normal(3), 0.7)


def kalman_correct(state, covariance, reading, sensor, noise):
    """Fold one measurement into a state estimate and its covariance."""
    cross = covariance @ sensor.T
    gain = cross @ np.linalg.inv(sensor @ cross + noise)
    return state + gain @ (reading - sensor @ state), covariance - gain @ cross.T


@workload(rtol=1e-9)
def kalman_update(rng):
    root = rng.standard_normal((6, 6))
    state, covariance = rng.standard_normal(6), root @ root.T + np.eye(6)
    return kalman_correct, (state, covariance, rng.standard_normal(3), np.eye(3, 6), 0.2 * np.eye(3))
