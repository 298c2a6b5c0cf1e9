"""Compiled functions on a Dask cluster: called on whole arrays, and mapped over overlapping blocks."""

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import jitmlir


@jitmlir.compile
def wind_chill(celsius, speed):
    wind = speed**0.16
    chill = 13.12 + 0.6215 * celsius - 11.37 * wind + 0.3965 * celsius * wind
    return np.where((celsius < 10) & (speed > 4.8), chill, celsius)


@jitmlir.compile
def smooth(field):
    out = field.copy()
    out[1:-1, 1:-1] = (field[:-2, 1:-1] + field[2:, 1:-1] + field[1:-1, :-2] + field[1:-1, 2:]) / 4
    return out


def main():
    rng = da.random.default_rng(0)
    celsius = rng.uniform(-30, 20, (2000, 2000), chunks=500)
    speed = rng.uniform(0, 80, (2000, 2000), chunks=500)

    felt = wind_chill(celsius, speed)  # still lazy, with one compiled task for each block
    plain = wind_chill.__wrapped__(celsius, speed)
    print(f"{len(felt.dask)} tasks in the graph, against {len(plain.dask)}")

    halo = {"depth": 1, "boundary": "reflect", "dtype": float}
    error = abs(felt.map_overlap(smooth, **halo) - plain.map_overlap(smooth.__wrapped__, **halo)).max()
    with (
        LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster),
    ):
        print(f"largest difference from NumPy: {error.compute():.1e}")


if __name__ == "__main__":
    main()
