"""Scripts in which heavy array arithmetic alternates with draws, logging, SciPy and objects."""

import logging

import numpy as np

from bench.workload import workload

log = logging.getLogger(__name__)


def simulate_losses(rng, paths, months, levels=(0.95, 0.99), drift=0.04, reversion=2.0, vol_of_vol=0.5):
    """Value at risk and expected shortfall of a holding with stochastic volatility."""
    dt = 1 / 12
    log_price = np.zeros(paths)
    log_vol = np.full(paths, np.log(0.2))
    medians = []
    for month in range(months):
        market, private = rng.standard_normal((2, paths))
        vol = np.exp(log_vol)
        log_price += (drift - 0.5 * vol**2) * dt + vol * np.sqrt(dt) * market
        shock = -0.6 * market + 0.8 * private
        log_vol += reversion * (np.log(0.2) - log_vol) * dt + vol_of_vol * np.sqrt(dt) * shock
        if month % 6 == 5:
            medians.append(float(np.median(log_price)))
    losses = np.sort(-np.expm1(log_price))
    report = {"medians": medians}
    for level in levels:
        tail = losses[int(level * paths) :]
        report[f"var_{level:.0%}"] = float(tail[0])
        report[f"shortfall_{level:.0%}"] = float(tail.mean())
    return report


@workload(rtol=1e-9)
def monte_carlo_risk(rng):
    return simulate_losses, (rng, 50_000, 12)


def train_regressor(x, y, rng, hidden=48, epochs=4, batch_size=250, lr=0.02):
    """Fit a one-hidden-layer network by shuffled mini-batches, logging each epoch's loss."""
    net = {
        "w1": rng.normal(0, x.shape[1] ** -0.5, (x.shape[1], hidden)),
        "b1": np.zeros(hidden),
        "w2": rng.normal(0, hidden**-0.5, hidden),
    }
    history = []
    for epoch in range(epochs):
        order = rng.permutation(len(x))
        losses = []
        for start in range(0, len(x), batch_size):
            chosen = order[start : start + batch_size]
            inputs, targets = x[chosen], y[chosen]
            active = np.tanh(inputs @ net["w1"] + net["b1"])
            miss = active @ net["w2"] - targets
            blame = miss[:, None] * net["w2"] * (1 - active**2)
            gradients = {"w1": inputs.T @ blame, "b1": blame.sum(axis=0), "w2": active.T @ miss}
            for name, gradient in gradients.items():
                net[name] -= lr * gradient / len(chosen)
            losses.append(np.mean(miss**2))
        history.append(sum(losses) / len(losses))
        log.debug("epoch %d: loss %.4f", epoch, history[-1])
    return net, history


@workload(rtol=1e-9)
def minibatch_training(rng):
    x = rng.standard_normal((5100, 20))
    return train_regressor, (x, np.sin(x[:, 0]) + 0.5 * x[:, 1] * x[:, 2], rng)


def find_bursts(voltage, rate, carrier, prominence=0.5):
    """Demodulate a recording, low-pass it, and describe the bursts in its envelope."""
    from scipy import signal

    voltage = np.asarray(voltage, dtype=float)
    if not np.all(np.isfinite(voltage)):
        raise ValueError("the recording has gaps")
    phase = 2 * np.pi * carrier * np.arange(voltage.size) / rate
    centred = (voltage - voltage.mean()) / voltage.std()
    sections = signal.butter(2, 40, fs=rate, output="sos")
    in_phase = signal.sosfilt(sections, centred * np.cos(phase))
    quadrature = signal.sosfilt(sections, centred * np.sin(phase))
    envelope = 2 * np.sqrt(in_phase**2 + quadrature**2)
    decibels = 20 * np.log10(envelope + 1e-2)
    coarse = envelope.reshape(-1, 200).mean(axis=1)
    peaks, _ = signal.find_peaks(coarse, prominence=prominence)
    bursts = [(int(peak) * 200 / rate, float(coarse[peak])) for peak in peaks]
    return sorted(bursts, key=lambda burst: -burst[1])[:10], decibels


@workload(rtol=1e-8, compiles_whole=False)
def lock_in_with_scipy(rng):
    rate, carrier = 20_000.0, 1300.0
    t = np.arange(300_000) / rate
    loudness = np.sin(np.pi * t) ** 8 * (1 + 0.1 * t)
    return find_bursts, (
        loudness * np.sin(2 * np.pi * carrier * t) + rng.normal(0, 0.1, t.size),
        rate,
        carrier,
    )


class Background:
    """A running per-pixel Gaussian model of a fixed camera's view."""

    def __init__(self, shape, rate=0.05):
        self.rate = rate
        self.mean = np.full(shape, 100.0)
        self.variance = np.full(shape, 400.0)
        self.frames_seen = 0

    def update(self, frame):
        """Learn from a frame, and say how surprising each of its pixels was."""
        if frame.shape != self.mean.shape:
            raise ValueError(f"expected a frame of shape {self.mean.shape}, not {frame.shape}")
        departure = frame - self.mean
        surprise = departure**2 / self.variance
        trust = self.rate / (1 + surprise / 9)
        self.mean += trust * departure
        self.variance = np.maximum((1 - trust) * self.variance + trust * departure**2, 4.0)
        self.frames_seen += 1
        return surprise


def watch(model, frames):
    """Feed a clip to the model, noting each frame's activity and the frames that it refuses."""
    activity, refused = [], []
    for index, frame in enumerate(frames):
        try:
            surprise = model.update(frame)
        except ValueError as error:
            refused.append(f"frame {index}: {error}")
            continue
        activity.append(np.sqrt(surprise).mean())
    return np.array(activity), refused, model.mean, model.variance, model.frames_seen


@workload(rtol=1e-9)
def stateful_object(rng):
    frames = [rng.integers(60, 160, (360, 480), dtype=np.uint8) for _ in range(16)]
    frames[5] = frames[5][:200]
    return watch, (Background((360, 480)), frames)
