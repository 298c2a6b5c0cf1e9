"""Chains of element-by-element arithmetic, where NumPy pays for every temporary."""

import numpy as np

from bench.workload import workload

EARTH_RADIUS_KM = 6371.0088
SQRT_2_OVER_PI = 0.7978845608028654


def normal_cdf(x):
    """Standard normal distribution function, by the Zelen-Severo approximation."""
    t = 1.0 / (1.0 + 0.2316419 * np.abs(x))
    series = t * (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    tail = series * np.exp(-0.5 * x**2) / np.sqrt(2 * np.pi)
    return np.where(x < 0, tail, 1.0 - tail)


def price_options(spot, strike, years, rate, vol, dividend=0.0):
    """Prices of European calls and puts, and the calls' delta."""
    spread = vol * np.sqrt(years)
    d_plus = (np.log(spot / strike) + (rate - dividend + vol**2 / 2) * years) / spread
    carry = np.exp(-dividend * years)
    present_strike = strike * np.exp(-rate * years)
    delta = carry * normal_cdf(d_plus)
    call = spot * delta - present_strike * normal_cdf(d_plus - spread)
    put = call + present_strike - spot * carry
    return call, put, delta


@workload(rtol=1e-9)
def black_scholes(rng):
    n = 300_000
    spot, strike, years = rng.uniform(60, 140, n), rng.uniform(70, 130, n), rng.uniform(0.1, 4, n)
    return price_options, (spot, strike, years, 0.02, 0.3)


def distance_and_bearing(lat, lon, origin_lat, origin_lon, radius=EARTH_RADIUS_KM):
    """Great-circle distance in km, and initial bearing in degrees, from one origin."""
    lat = np.radians(np.asarray(lat, dtype=np.float64))
    lon = np.radians(np.asarray(lon, dtype=np.float64))
    lat0 = np.radians(origin_lat)
    east = lon - np.radians(origin_lon)
    chord = np.sin((lat - lat0) / 2) ** 2 + np.cos(lat0) * np.cos(lat) * np.sin(east / 2) ** 2
    distance = 2 * radius * np.arcsin(np.sqrt(np.clip(chord, 0.0, 1.0)))
    across = np.sin(east) * np.cos(lat)
    along = np.cos(lat0) * np.sin(lat) - np.sin(lat0) * np.cos(lat) * np.cos(east)
    return distance, np.degrees(np.arctan2(across, along)) % 360


@workload(rtol=1e-9)
def great_circle(rng):
    n = 150_000
    return distance_and_bearing, (rng.uniform(-70, 70, n), rng.uniform(-120, 120, n), 48.4, 9.9)


def gelu(x):
    """The tanh form of the Gaussian error linear unit."""
    return x * 0.5 * (1 + np.tanh(SQRT_2_OVER_PI * x * (1 + 0.044715 * x**2)))


def gated_activation(hidden, bias, kind="gelu"):
    """Activate the first half of each row and let it gate the second half."""
    if hidden.shape[-1] % 2:
        raise ValueError("the last axis must have an even length")
    half = hidden.shape[-1] // 2
    hidden = hidden + bias
    gate, value = hidden[..., :half], hidden[..., half:]
    if kind == "gelu":
        return gelu(gate) * value
    return gate / (1 + np.exp(-gate)) * value


@workload(rtol=1e-5)
def gated_gelu(rng):
    hidden = rng.standard_normal((6, 200, 3072), dtype=np.float32)
    return gated_activation, (hidden, rng.standard_normal(3072, dtype=np.float32) * 0.1)


def adamw_update(weights, grad, mean, square, step, lr=1e-2, betas=(0.9, 0.999), eps=1e-8, decay=0.01):
    """One AdamW step; the weights and both moment estimates change in place."""
    beta1, beta2 = betas
    mean *= beta1
    mean += (1 - beta1) * grad
    square *= beta2
    square += (1 - beta2) * grad**2
    unbiased_mean = mean / (1 - beta1**step)
    unbiased_square = square / (1 - beta2**step)
    weights *= 1 - lr * decay
    weights -= lr * unbiased_mean / (np.sqrt(unbiased_square) + eps)


@workload(rtol=1e-5)
def adamw_in_place(rng):
    weights, grad, mean = (rng.standard_normal((1500, 1500), dtype=np.float32) * 0.1 for _ in range(3))
    square = rng.uniform(1e-4, 1e-2, weights.shape).astype(np.float32)
    return adamw_update, (weights, grad, mean, square, 40)


def composite(photo, overlay, brighten=12):
    """Blend an RGBA overlay onto an RGB photo, brighten it, and also give its grey version."""
    alpha = overlay[:, :, 3:].astype(np.uint16)
    mixed = (overlay[:, :, :3] * alpha + photo * (255 - alpha) + 127) // 255
    colour = np.clip(mixed.astype(np.int16) + brighten, 0, 255).astype(np.uint8)
    wide = colour.astype(np.uint32)
    grey = (77 * wide[:, :, 0] + 150 * wide[:, :, 1] + 29 * wide[:, :, 2] + 128) >> 8
    return colour, grey.astype(np.uint8)


@workload(rtol=0.0)
def uint8_composite(rng):
    photo = rng.integers(0, 256, (720, 1280, 3), dtype=np.uint8)
    return composite, (photo, rng.integers(0, 256, (720, 1280, 4), dtype=np.uint8))


def surface_density(s, t):
    """Density of sea water at one atmosphere, in kg/m^3."""
    fresh = (
        999.842594
        + 6.793952e-2 * t
        - 9.095290e-3 * t**2
        + 1.001685e-4 * t**3
        - 1.120083e-6 * t**4
        + 6.536332e-9 * t**5
    )
    linear = 8.24493e-1 + t * (-4.0899e-3 + t * (7.6438e-5 + t * (-8.2467e-7 + t * 5.3875e-9)))
    three_halves = -5.72466e-3 + 1.0227e-4 * t - 1.6546e-6 * t**2
    return fresh + linear * s + three_halves * s**1.5 + 4.8314e-4 * s**2


def secant_bulk_modulus(s, t, bars):
    """Secant bulk modulus of sea water, in bars."""
    s_root_s = s * np.sqrt(s)
    at_surface = 19652.21 + t * (148.4206 + t * (-2.327105 + t * (1.360477e-2 - t * 5.155288e-5)))
    at_surface += s * (54.6746 + t * (-0.603459 + t * (1.09987e-2 - t * 6.1670e-5)))
    at_surface += s_root_s * (7.944e-2 + t * (1.6483e-2 - t * 5.3009e-4))
    first = 3.239908 + t * (1.43713e-3 + t * (1.16092e-4 - t * 5.77905e-7))
    first += s * (2.2838e-3 + t * (-1.0981e-5 - t * 1.6078e-6)) + 1.91075e-4 * s_root_s
    second = 8.50935e-5 + t * (-6.12293e-6 + t * 5.2787e-8)
    second += s * (-9.9348e-7 + t * (2.0816e-8 + t * 9.1697e-10))
    return at_surface + bars * (first + bars * second)


def density_anomaly(salinity, temperature, decibars):
    """In-situ density less 1000 kg/m^3, by the EOS-80 equation of state."""
    t68 = 1.00024 * temperature
    bars = decibars / 10
    squeeze = 1 - bars / secant_bulk_modulus(salinity, t68, bars)
    return surface_density(salinity, t68) / squeeze - 1000


@workload(rtol=1e-10)
def seawater_density(rng):
    shape = (30, 90, 90)
    decibars = np.linspace(0, 5000, shape[0]).reshape(-1, 1, 1)
    return density_anomaly, (rng.uniform(30, 38, shape), rng.uniform(0.5, 29, shape), decibars)


def to_reflectance(counts, gain, offset):
    """Scale raw sensor counts to reflectance between 0 and 1."""
    band = counts.astype(np.float32)
    np.multiply(band, gain, out=band)
    np.add(band, offset, out=band)
    return np.clip(band, 0, 1, out=band)


def vegetation_index(red_counts, nir_counts, cloudy, out=None, gain=2.75e-5, offset=-0.2):
    """Soil-adjusted vegetation index, NaN under cloud or where the sensor gave no data."""
    if out is None:
        out = np.empty(red_counts.shape, dtype=np.float32)
    red = to_reflectance(red_counts, gain, offset)
    nir = to_reflectance(nir_counts, gain, offset)
    np.subtract(nir, red, out=out)
    out *= 1.5
    out /= nir + red + 0.5
    unusable = cloudy | (red_counts == 0) | (nir_counts == 0)
    out[...] = np.where(unusable, np.nan, out)
    return out


@workload(rtol=1e-5)
def satellite_bands_with_out(rng):
    shape = (1700, 1900)
    red, nir = (rng.integers(0, 48_000, shape, dtype=np.uint16) for _ in range(2))
    return vegetation_index, (red, nir, rng.random(shape) < 0.1, np.zeros(shape, dtype=np.float32))
