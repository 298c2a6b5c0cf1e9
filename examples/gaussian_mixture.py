"""Fits a mixture of Gaussians by expectation-maximisation, from a few random starts."""

import argparse

import numpy as np


class Mixture:
    def __init__(self, points, components, rng):
        self.means = points[rng.choice(len(points), components, replace=False)]
        self.variances = np.ones_like(self.means) * points.var(axis=0)
        self.weights = np.full(components, 1 / components)

    def log_densities(self, points):
        distances = ((points[:, None, :] - self.means) ** 2 / self.variances).sum(axis=2)
        return np.log(self.weights) - 0.5 * (distances + np.log(2 * np.pi * self.variances).sum(axis=1))

    def improve(self, points):
        """One step. Returns the mean log-likelihood before it."""
        joint = self.log_densities(points)
        peak = joint.max(axis=1, keepdims=True)
        likelihood = peak + np.log(np.exp(joint - peak).sum(axis=1, keepdims=True))
        shares = np.exp(joint - likelihood)
        totals = shares.sum(axis=0)[:, None]
        means = shares.T @ points / totals
        self.variances = shares.T @ points**2 / totals - means**2 + 1e-6
        self.means = means
        self.weights = totals[:, 0] / len(points)
        return likelihood.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=30_000)
    parser.add_argument("--starts", type=int, default=4)
    options = parser.parse_args()

    rng = np.random.default_rng(7)
    centres = rng.uniform(-6, 6, (8, 3))
    points = centres[rng.integers(0, 8, options.points)] + rng.standard_normal((options.points, 3))
    for start in range(options.starts):
        mixture = Mixture(points, 8, rng)
        scores = [mixture.improve(points) for _ in range(60)]
        print(f"start {start}: log-likelihood {scores[0]:.4f} -> {scores[-1]:.4f}")


if __name__ == "__main__":
    main()
