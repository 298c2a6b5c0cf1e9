"""Simulations whose time goes on random draws. Each must give the same stream, and leave the same state."""

import math
import random

import numpy as np

from bench.workload import workload


def hit_rate(rng, n):
    x, y = rng.random(n), rng.uniform(-1, 1, n)
    return np.mean(x**2 + y**2 < 1), rng.random()


@workload(rtol=1e-9)
def darts(rng):
    return hit_rate, (rng, 2_000_000)


def asian_option(rng, paths, steps, spot=100.0, strike=105.0, rate=0.03, vol=0.25):
    dt = 1 / steps
    shocks = rng.standard_normal((paths, steps))
    prices = spot * np.exp(np.cumsum((rate - vol**2 / 2) * dt + vol * np.sqrt(dt) * shocks, axis=1))
    payoff = np.maximum(prices.mean(axis=1) - strike, 0)
    return np.exp(-rate) * payoff.mean(), payoff.std() / np.sqrt(paths), rng.random()


@workload(rtol=1e-9)
def path_pricing(rng):
    return asian_option, (rng, 20_000, 100)


def langevin(seed, walkers, steps, dt=0.01, temperature=0.3):
    np.random.seed(seed)
    x = np.random.uniform(-0.1, 0.1, walkers)
    for _ in range(steps):
        x += -x * (1 + x * x) * dt + np.sqrt(2 * temperature * dt) * np.random.randn(walkers)
    return x, np.random.rand()


@workload(rtol=1e-9)
def legacy_normals(rng):
    return langevin, (int(rng.integers(1000)), 10_000, 150)


def ising(seed, spins, beta, flips):
    np.random.seed(seed)
    n = len(spins)
    for _ in range(flips):
        i, j = np.random.randint(n), np.random.randint(0, n)
        around = spins[(i + 1) % n, j] + spins[i - 1, j] + spins[i, (j + 1) % n] + spins[i, j - 1]
        cost = 2 * spins[i, j] * around
        if cost <= 0 or np.random.rand() < np.exp(-beta * cost):
            spins[i, j] *= -1
    return spins.mean(), np.random.rand()


@workload(rtol=1e-9)
def legacy_scalars(rng):
    return ising, (int(rng.integers(1000)), rng.choice([-1, 1], (64, 64)), 0.42, 15_000)


def log_posterior(theta, x, y):
    if not 0 < theta[2] < 10:
        return -np.inf
    return -len(x) * np.log(theta[2]) - 0.5 * np.sum(((y - theta[0] - theta[1] * x) / theta[2]) ** 2)


def metropolis(rng, x, y, steps):
    chain = np.empty((steps, 3))
    theta = np.array([0.0, 0.0, 1.0])
    current, accepted = log_posterior(theta, x, y), 0
    for step in range(steps):
        proposal = theta + rng.normal(scale=0.05, size=3)
        candidate = log_posterior(proposal, x, y)
        if np.log(rng.random()) < candidate - current:
            theta, current = proposal, candidate
            accepted += 1
        chain[step] = theta
    return chain, accepted / steps


@workload(rtol=1e-9)
def markov_chain(rng):
    x = rng.uniform(-1, 1, 100)
    return metropolis, (rng, x, 1 + 2 * x + rng.normal(0, 0.5, 100), 4000)


def bootstrap(rng, sample, rounds):
    means = np.empty(rounds)
    for k in range(rounds):
        means[k] = rng.choice(sample, len(sample)).mean()
    picks = rng.integers(0, len(sample), (rounds, len(sample)))
    return means.std(), sample[picks].std(axis=1).mean(), rng.permutation(10)


@workload(rtol=1e-9)
def resampling(rng):
    return bootstrap, (rng, rng.lognormal(size=500), 1500)


def epidemic(rng, infected, days):
    susceptible = 5000 - infected
    peak = infected.copy()
    for _ in range(days):
        caught = rng.binomial(susceptible, 1 - np.exp(-0.3 * infected / 5000))
        cured = np.minimum(rng.poisson(0.1 * infected), infected)
        susceptible, infected = susceptible - caught, infected + caught - cured
        peak = np.maximum(peak, infected)
    return peak, susceptible


@workload(rtol=1e-9)
def counts(rng):
    return epidemic, (rng, rng.integers(5, 20, 40), 1000)


def photons(seed, count, depth=4.0, albedo=0.9):
    random.seed(seed)
    through = 0
    for _ in range(count):
        z, direction = 0.0, 1.0
        while True:
            z -= direction * math.log(1 - random.random())
            if z < 0 or z > depth or random.random() > albedo:
                break
            direction = random.uniform(-1, 1)
        through += z > depth
    return through / count, random.random()


@workload(rtol=1e-9)
def standard_library(rng):
    return photons, (int(rng.integers(1000)), 20_000)
