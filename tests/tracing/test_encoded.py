"""Record arrays, unaligned arrays, memory maps, dates, and views as another dtype."""

import numpy as np
import pytest
from oracle import assert_same, define

import jitmlir

FIELDS = [("on", "?"), ("x", "f8"), ("id", "i2"), ("at", "M8[s]"), ("box", [("w", "f4"), ("h", "u1")])]


def arguments():
    table = np.zeros(24, FIELDS)
    table["on"], table["x"], table["id"] = np.arange(24) % 3 == 0, np.arange(24) / 4, np.arange(24) - 9
    table["at"], table["box"]["w"] = np.arange(24) * 100_000, 1.5
    days = np.array(["2000-02-29", "NaT", "1969-12-31", "1600-03-01", "2100-01-01"], "M8[D]")
    unaligned = np.frombuffer(bytearray(49), np.float64, offset=1)
    unaligned[:] = np.arange(6)
    return table, days, unaligned, np.linspace(-1, 1, 6), np.datetime64("1999-12-31T23:59")


@pytest.mark.parametrize(
    "source",
    [
        "return t['x'] * t['id'] + t['box']['w'], t['x'][t['on']].sum(), len(t), t.shape, t['id'].max()",
        "t['x'] += t['id']; t['id'][::2] = 7; t[3]['on'] = False; t['box']['h'] = t['id'] % 3",
        "x = t['x']; row = t[2]; t['x'] = 1; row['x'] = 5; return x, x[2], row['id'], t[1:4]",
        "return t[t['x'] > 2], t[::-1][np.arange(3)]['id'], [row['x'] for row in t if row['on']]",
        "return t[int(a[5]) * 30]",
        "return t['at'] - start, t['at'] > d[2], t['at'][5], t['at'].min(), np.maximum(t['at'][:5], d)",
        "return d - start, d + np.timedelta64(36, 'h'), (d - d[0]) / np.timedelta64(1, 'W'), -(d - d[0])",
        "return d == d, d != d, d <= start, np.isnat(d), d.max(), d[::2].max(), abs(d - start)",
        "return d.astype('M8[M]'), d.astype('M8[Y]'), d.astype('M8[h]'), d.astype(np.int64), d.view('i8')",
        "d[0] = d[2]; return d[1:], d.copy(), t['at'].astype('M8[D]'), start - np.datetime64('1999-01-01')",
        "u[1:] += a[:-1]; u[0] = u.sum(); return np.sqrt(abs(u)), u[::2], u[3]",
        "bits = a.view(np.uint64); bits[::2] ^= np.uint64(1 << 63); return a * 2, bits >> np.uint64(52)",
        "return (a * 2).view(np.int64), t['x'].view(np.int64) >> 52, t['id'].astype('i8').view('m8[s]')",
    ],
)
def test_compiles(source):
    assert_same(define(["def f(t, d, u, a, start):", f"    {source}"]), *arguments())


def test_a_view_of_a_field_by_a_function_is_left_to_numpy():
    def f(t, *_):
        column = np.asarray(t["x"]).reshape(4, 6)
        t["x"] += t["x"] * t["id"] + 1
        return column + 1

    assert np.array_equal(jitmlir.compile(f)(*arguments()), f(*arguments()))


def test_a_memory_map(tmp_path):
    def f(m):
        m[1:] += np.sqrt(m[:-1])
        m[0] = m.sum()
        return m * 2, m[2:5], m[3]

    results = []
    for name, function in (("plain", f), ("compiled", jitmlir.compile(f, strict=True))):
        mapped = np.memmap(tmp_path / name, np.float64, "w+", shape=8)
        mapped[:] = np.arange(8) ** 2
        doubled, part, _ = found = function(mapped)
        assert part.filename == mapped.filename and np.shares_memory(part, mapped)
        results.append([list(map(type, found)), doubled.tolist(), mapped.tolist()])
    assert results[0] == results[1]


def test_the_users_code_sees_a_field_and_not_a_copy():
    def enumerating(table):
        for (i,), x in np.ndenumerate(table["x"]):
            table["x"][(i + 1) % 24] += x

    def along_an_axis(a):
        def last(row):
            a[-1] += 7
            return row.sum()

        return np.apply_along_axis(last, 1, a)

    assert_same(enumerating, arguments()[0], strict=False)
    got, want = (f(arguments()[2].reshape(3, 2)) for f in (jitmlir.compile(along_an_axis), along_an_axis))
    assert got.tolist() == want.tolist()


@pytest.mark.parametrize(
    "example", ["days[0, ...].astype('M8[s]')", "np.copy(days[0])", "np.dot(m, m)", "hasattr(m, 'mode')"]
)
def test_the_types_of_odd_results(example, tmp_path):
    function = define(["def f(days, m):", f"    return {example}"])
    args = arguments()[1], np.memmap(tmp_path / "map", float, "w+", shape=(2, 2))
    assert repr(jitmlir.compile(function)(*args)) == repr(function(*args))
