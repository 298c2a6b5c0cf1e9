"""pandas' Series and xarray's DataArray."""

import copy
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jitmlir

DATA = np.random.default_rng(0).standard_normal(50)
DATES = pd.date_range("2020-01-01", periods=50)


def assert_same(got, want):
    assert type(got) is type(want)
    if isinstance(want, tuple | list):
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    elif isinstance(want, pd.Series):
        pd.testing.assert_series_equal(got, want, check_exact=True, check_index_type=True)
        assert got.attrs == want.attrs
    elif isinstance(want, pd.DataFrame):
        pd.testing.assert_frame_equal(got, want, check_exact=True)
    elif isinstance(want, xr.DataArray):
        xr.testing.assert_identical(got, want)
    else:
        np.testing.assert_equal(got, want)


def check(function, make, strict=True):
    def outcome(call):
        args = make()
        with warnings.catch_warnings(record=True, action="always") as shown:
            try:
                result = call(*args)
            except (IndexError, KeyError, TypeError, ValueError) as error:
                result = repr(error)
        return result, args, [one.category for one in shown]

    compiled = jitmlir.compile(function, strict=strict)
    for _ in range(2):
        assert_same(outcome(compiled), outcome(function))


def series(index=None, **options):
    return lambda: (pd.Series(DATA, index, **options), pd.Series(np.zeros(50), index))


def smoothed_by_iloc(x, y):
    for i in range(1, len(x)):
        y.iloc[i] = 0.9 * y.iloc[i - 1] + x.iat[-i]
    return y.iat[-1], x.shape, x.size


def smoothed_by_label(x, y):
    for i in range(1, len(x)):
        y[i] = 0.9 * y.loc[i - 1] + x[i]
        y.at[0] = i


def from_values(x, y):
    return (x.values * 2 + y.to_numpy())[3], x.values.flags.writeable


def arithmetic(x, y):
    return (2 - x) * x / y + 1, -x, x**2, 1.5 / x


def stepped(x, y):
    for _ in range(20):
        y = y * 0.5 + x * x
    return y, y.iloc[3]


@pytest.mark.parametrize("function", [smoothed_by_iloc, smoothed_by_label, from_values, arithmetic])
def test_series_compile(function):
    check(function, series(name="x"))


@pytest.mark.parametrize("function", [smoothed_by_iloc, arithmetic])
def test_series_with_a_shared_index_compile(function):
    check(function, series(DATES))


def past_the_end(x, y):
    for i in range(60):
        y.iloc[i] = x.iloc[i] + 1


def enlarged(x, y):
    for i in range(60):
        y[i] = i * 0.5


def with_attrs():
    x, y = series()()
    x.attrs["unit"] = "m"
    return x, y


def sharing():
    frame = pd.DataFrame({"x": DATA, "y": DATA * 2})
    return frame["x"], frame["y"], frame


class Doubling(pd.Series):
    def __getitem__(self, key):
        return 2 * super().__getitem__(key)


ODD = {
    "usual": series(),
    "dates": series(DATES),
    "reversed labels": series(range(49, -1, -1)),
    "not aligned": lambda: (pd.Series(DATA), pd.Series(DATA, range(1, 51))),
    "shuffled": lambda: (pd.Series(DATA, np.arange(50)[::-1]), pd.Series(DATA, np.arange(50))),
    "integers": lambda: (pd.Series(DATA), pd.Series(np.arange(50))),
    "float32": lambda: (pd.Series(DATA, dtype="f4"), pd.Series(DATA, dtype="f4")),
    "nullable": lambda: (pd.Series(DATA, dtype="Float64"), pd.Series(DATA, dtype="Float64")),
    "subclass": lambda: (Doubling(DATA), pd.Series(DATA)),
    "one object": lambda: (one := pd.Series(DATA), one),
    "attrs": with_attrs,
    "columns": sharing,
}


@pytest.mark.parametrize("case", ODD)
@pytest.mark.parametrize(
    "function", [smoothed_by_iloc, smoothed_by_label, arithmetic, stepped, past_the_end, enlarged]
)
def test_any_series_behaves_as_in_pandas(function, case):
    check(lambda x, y, *_: function(x, y), ODD[case], strict=False)


def test_a_view_that_is_taken_between_calls_keeps_its_values():
    compiled, (x, y) = jitmlir.compile(smoothed_by_iloc), series()()
    compiled(x, y)
    view, before = y[:], copy.deepcopy(y)
    compiled(x * 2, y)
    assert_same(view, before)
    assert compiled.cache_info().compiles + compiled.cache_info().disk_hits >= 1


def data_arrays(**attrs):
    def make():
        both = xr.Dataset({"x": ("t", DATA.copy(), attrs), "y": ("t", np.zeros(50))}, {"t": DATES})
        return both["x"], both["y"]

    return make


def by_position(x, y):
    for i in range(1, len(x)):
        y[i] = 0.9 * y[i - 1] + x[-i] / 2
    return float(y[-1]), y[3].item(), x.shape


def items(x, y):
    first = y[0]
    y[0] = 7
    return first, x[1] * 2 - x[2], x[3] + x[3], x.values[4] + y.data[0]


def whole(x, y):
    return (2 - x) * x / y + 1, x**2


def beyond(x, y):
    for i in range(60):
        y[i] = y[i - 1] * 0.5 + x[i]


@pytest.mark.parametrize("function", [by_position, items, whole, beyond])
def test_data_arrays_compile(function):
    check(function, data_arrays())


def test_the_result_of_arithmetic_is_aligned_with_its_operands():
    check(whole, lambda: ((pair := data_arrays()())[0] * pair[1] + 1, pair[0]))


@pytest.mark.parametrize("function", [by_position, items, whole, stepped])
@pytest.mark.parametrize(
    "make",
    [
        data_arrays(unit="m"),
        lambda: (xr.DataArray(DATA, dims="a"), xr.DataArray(DATA.copy(), dims="b")),
        lambda: (xr.DataArray(DATA, {"a": range(50)}), xr.DataArray(DATA.copy(), {"a": range(5, 55)})),
        lambda: (xr.DataArray(DATA, dims="a"), xr.DataArray(np.arange(50), dims="a")),
    ],
)
def test_any_data_array_behaves_as_in_xarray(function, make):
    if function is stepped:
        function = lambda x, y: [y := y * 0.5 + x for _ in range(3)][-1]  # noqa: E731
    check(function, make, strict=False)
