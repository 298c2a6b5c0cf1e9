"""Price a million European options with plain NumPy, then with the same function compiled."""

import timeit

import numpy as np

import jitmlir


def normal_cdf(x):
    """Standard normal distribution function, by the Zelen-Severo approximation."""
    t = 1 / (1 + 0.2316419 * np.abs(x))
    series = t * (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    tail = series * np.exp(-0.5 * x**2) / np.sqrt(2 * np.pi)
    return np.where(x < 0, tail, 1 - tail)


def black_scholes(spot, strike, years, rate, volatility):
    """Prices of calls and puts."""
    spread = volatility * np.sqrt(years)
    d_plus = (np.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    present_strike = strike * np.exp(-rate * years)
    call = spot * normal_cdf(d_plus) - present_strike * normal_cdf(d_plus - spread)
    return call, call + present_strike - spot


def best_time(function, args):
    return min(timeit.repeat(lambda: function(*args), number=1, repeat=5))


def main():
    rng = np.random.default_rng(0)
    count = 1_000_000
    args = rng.uniform(60, 140, count), rng.uniform(70, 130, count), rng.uniform(0.1, 4, count), 0.02, 0.3

    # With strict=True, anything that could not be compiled is an error instead of a quiet fallback.
    compiled = jitmlir.compile(black_scholes, strict=True)
    np.testing.assert_allclose(compiled(*args), black_scholes(*args), rtol=0, atol=1e-10)

    plain_time, compiled_time = best_time(black_scholes, args), best_time(compiled, args)
    print(f"{count:,} options, prices agree to 1e-10")
    print(f"NumPy    {plain_time * 1e3:6.1f} ms")
    print(f"jitmlir  {compiled_time * 1e3:6.1f} ms, {plain_time / compiled_time:.1f}x as fast")


if __name__ == "__main__":
    main()
