"""The elementwise workloads rewritten for numexpr, which takes strings and not functions.

numexpr has no 8- or 16-bit integers, so `uint8_composite` has no port. It reads a float literal as a
float64, so the float32 ports pass their constants as variables. It does not share common
subexpressions, so a costly value that is used twice gets an `evaluate` of its own.
"""

from collections.abc import Callable

import numpy as np
from numexpr import evaluate

from bench.workloads import elementwise


def port_of(function: Callable) -> Callable:
    if function not in PORTS:
        raise NotImplementedError("no port")
    return PORTS[function]


def _singles(**constants: float) -> dict[str, np.float32]:
    return {name: np.float32(value) for name, value in constants.items()}


def _normal_cdf(x):
    t = evaluate("1 / (1 + 0.2316419 * abs(x))", {"x": x})
    series = (
        "t * (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))"
    )
    tail = f"{series} * exp(-0.5 * x**2) / {np.sqrt(2 * np.pi)}"
    return evaluate(f"where(x < 0, 0.0, 1.0) + where(x < 0, 1.0, -1.0) * {tail}", {"x": x, "t": t})


def price_options(spot, strike, years, rate, vol, dividend=0.0):
    v = {"spot": spot, "strike": strike, "years": years, "rate": rate, "vol": vol, "dividend": dividend}
    v["drift"] = rate - dividend + vol**2 / 2
    v["spread"] = evaluate("vol * sqrt(years)", v)
    v["d_plus"] = evaluate("(log(spot / strike) + drift * years) / spread", v)
    v["carry"] = evaluate("exp(-dividend * years)", v)
    v["present_strike"] = evaluate("strike * exp(-rate * years)", v)
    v["cdf_plus"], v["cdf_minus"] = _normal_cdf(v["d_plus"]), _normal_cdf(evaluate("d_plus - spread", v))
    v["delta"] = evaluate("carry * cdf_plus", v)
    v["call"] = evaluate("spot * delta - present_strike * cdf_minus", v)
    return v["call"], evaluate("call + present_strike - spot * carry", v), v["delta"]


def distance_and_bearing(lat, lon, origin_lat, origin_lon, radius=elementwise.EARTH_RADIUS_KM):
    lat0 = np.radians(origin_lat)
    v = {"lat": lat, "lon": lon, "lat0": lat0, "lon0": np.radians(origin_lon), "radius": radius}
    v |= {"degree": np.pi / 180, "sin0": np.sin(lat0), "cos0": np.cos(lat0)}
    v["east"] = evaluate("lon * degree - lon0", v)
    v["cos_lat"] = evaluate("cos(lat * degree)", v)
    v["chord"] = evaluate("sin((lat * degree - lat0) / 2) ** 2 + cos0 * cos_lat * sin(east / 2) ** 2", v)
    distance = evaluate("2 * radius * arcsin(sqrt(where(chord < 0, 0, where(chord > 1, 1, chord))))", v)
    along = "cos0 * sin(lat * degree) - sin0 * cos_lat * cos(east)"
    return distance, evaluate(f"(arctan2(sin(east) * cos_lat, {along}) / degree) % 360", v)


def gated_gelu(hidden, bias):
    half = hidden.shape[-1] // 2
    v = {"gate": hidden[..., :half], "value": hidden[..., half:], "low": bias[:half], "high": bias[half:]}
    v |= _singles(half=0.5, scale=elementwise.SQRT_2_OVER_PI, cubic=0.044715)
    x = "(gate + low)"
    return evaluate(f"{x} * half * (1 + tanh(scale * {x} * (1 + cubic * {x}**2))) * (value + high)", v)


def adamw_update(weights, grad, mean, square, step, lr=1e-2, betas=(0.9, 0.999), eps=1e-8, decay=0.01):
    beta1, beta2 = betas
    v = {"weights": weights, "grad": grad, "mean": mean, "square": square}
    v |= _singles(beta1=beta1, beta2=beta2, rest1=1 - beta1, rest2=1 - beta2, lr=lr, eps=eps)
    v |= _singles(bias1=1 - beta1**step, bias2=1 - beta2**step, kept=1 - lr * decay)
    evaluate("mean * beta1 + rest1 * grad", v, out=mean)
    evaluate("square * beta2 + rest2 * grad**2", v, out=square)
    evaluate("weights * kept - lr * (mean / bias1) / (sqrt(square / bias2) + eps)", v, out=weights)


SURFACE_DENSITY = (
    "999.842594 + 6.793952e-2 * t - 9.095290e-3 * t**2 + 1.001685e-4 * t**3 - 1.120083e-6 * t**4"
    " + 6.536332e-9 * t**5"
    " + (8.24493e-1 + t * (-4.0899e-3 + t * (7.6438e-5 + t * (-8.2467e-7 + t * 5.3875e-9)))) * s"
    " + (-5.72466e-3 + 1.0227e-4 * t - 1.6546e-6 * t**2) * s_root_s + 4.8314e-4 * s**2"
)
BULK_MODULUS = (
    "19652.21 + t * (148.4206 + t * (-2.327105 + t * (1.360477e-2 - t * 5.155288e-5)))"
    " + s * (54.6746 + t * (-0.603459 + t * (1.09987e-2 - t * 6.1670e-5)))"
    " + s_root_s * (7.944e-2 + t * (1.6483e-2 - t * 5.3009e-4))"
    " + bars * (3.239908 + t * (1.43713e-3 + t * (1.16092e-4 - t * 5.77905e-7))"
    " + s * (2.2838e-3 + t * (-1.0981e-5 - t * 1.6078e-6)) + 1.91075e-4 * s_root_s"
    " + bars * (8.50935e-5 + t * (-6.12293e-6 + t * 5.2787e-8)"
    " + s * (-9.9348e-7 + t * (2.0816e-8 + t * 9.1697e-10))))"
)


def density_anomaly(salinity, temperature, decibars):
    v = {"s": salinity, "t": 1.00024 * temperature, "bars": decibars / 10}
    v["s_root_s"] = evaluate("s * sqrt(s)", v)
    return evaluate(f"({SURFACE_DENSITY}) / (1 - bars / ({BULK_MODULUS})) - 1000", v)


def vegetation_index(red_counts, nir_counts, cloudy, out, gain=2.75e-5, offset=-0.2):
    v = {"red_counts": red_counts, "nir_counts": nir_counts, "cloudy": cloudy}
    v |= _singles(gain=gain, offset=offset, boost=1.5, soil=0.5, missing=np.nan)
    for band in ("red", "nir"):
        scaled = f"({band}_counts * gain + offset)"
        v[band] = evaluate(f"where({scaled} < 0, 0, where({scaled} > 1, 1, {scaled}))", v)
    unusable = "cloudy | (red_counts == 0) | (nir_counts == 0)"
    return evaluate(f"where({unusable}, missing, (nir - red) * boost / (nir + red + soil))", v, out=out)


PORTS = {
    elementwise.price_options: price_options,
    elementwise.distance_and_bearing: distance_and_bearing,
    elementwise.gated_activation: gated_gelu,
    elementwise.adamw_update: adamw_update,
    elementwise.density_anomaly: density_anomaly,
    elementwise.vegetation_index: vegetation_index,
}
