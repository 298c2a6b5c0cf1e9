"""NumPy as the oracle: run a function plainly and compiled, and say how the two differ."""

import collections
import copy
import ctypes
import hashlib
import io
import linecache
import types
import warnings

import numpy as np
from numpy.lib.array_utils import byte_bounds

import jitmlir

WARNING_KINDS = ("divide by zero", "overflow", "underflow", "invalid")
CACHE_LINE = 64


def assert_same(function, *args, rtol=0.0, **options):
    """Check that compiling `function` changes neither its result, writes, exception nor warnings.

    Both runs get copies of `args` and obey the caller's `np.errstate`. `options` go to `jitmlir.compile`,
    which is strict unless they say otherwise. Returns the compiled call's `outcome`.
    """
    return assert_faithful(jitmlir.compile(function, **{"strict": True, **options}), *args, rtol=rtol)


def assert_faithful(compiled, *args, rtol=0.0):
    """`assert_same`, for a compiled function that earlier calls may have specialised."""
    want, _ = _observe(compiled.__wrapped__, args)
    got, error = _observe(compiled, args)
    for aspect in want:
        if found := difference(want[aspect], got[aspect], rtol):
            raise AssertionError(f"{aspect}: {found}") from error
    return got["outcome"]


def assert_same_heap(function, *builders, whole=True, **options):
    """Check that all which can be reached after each call is the same, down to which objects are one.

    Each builder makes the arguments of a call. If the function is to be compiled `whole`, it is strict, and
    none of its guesses may be wrong. Returns the compiled function.
    """
    compiled = jitmlir.compile(function, strict=whole, **options)
    for build in builders or [tuple]:
        seen = []
        for one in (function, compiled):
            args = build()
            with warnings.catch_warnings(action="ignore"):
                seen.append(described((outcome(one, *args), args), {}))
        assert seen[1] == seen[0]
    assert compiled.cache_info().compiles + compiled.cache_info().disk_hits, "nothing was compiled"
    assert not (whole and compiled._versions.history.mispredictions)
    return compiled


def described(value, numbers):
    """All that can be reached from a value. What can change is numbered, so that sharing shows."""
    if isinstance(value, tuple):
        return (type(value).__name__, *(described(item, numbers) for item in value))
    if isinstance(value, io.StringIO):
        return value.getvalue()

    if value is None or isinstance(value, int | float | complex | str | np.generic) or callable(value):
        return type(value).__name__, value if isinstance(value, int) else repr(value)
    is_memory = isinstance(value, np.ndarray) and value.size  # a view may be made again
    key = (value.ctypes.data, value.shape, value.dtype) if is_memory else id(value)
    if key in numbers:
        return f"object {numbers[key][0]}"
    numbers[key] = len(numbers), value
    if isinstance(value, np.ndarray):
        return len(numbers), value.dtype, value.shape, repr(value.tolist())
    if isinstance(value, list | set | collections.deque):
        parts = list(value)
    elif isinstance(value, dict):
        parts = list(value.items())
    else:
        parts = [(name, getattr(value, name)) for name in getattr(value, "__slots__", None) or vars(value)]
    return (type(value).__name__, *(described(part, numbers) for part in parts))


def outcome(function, *args, **kwargs):
    """The call's result, or "raised " and the name of its exception's class."""
    return _attempt(function, args, kwargs)[0]


def define(lines):
    """The function that `lines` define, with its source on record as a notebook cell's is."""
    text = "\n".join(lines) + "\n"
    filename = f"<cell {hashlib.sha256(text.encode()).hexdigest()[:12]}>"
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    defined = {}
    exec(compile(text, filename, "exec"), {"np": np, "__name__": "generated"}, defined)
    (function,) = defined.values()
    return function


def difference(want, got, rtol=0.0):
    """Say how `got` differs from `want` in type, dtype, shape or value; None if it does not.

    With `rtol` 0, floats must match exactly, signed zeros included. Any NaN matches any other.
    """
    if type(want) is not type(got):
        return f"want {_brief(want)}, got {_brief(got)}"
    if isinstance(want, dict):
        return difference(list(want.items()), list(got.items()), rtol)
    if isinstance(want, tuple | list):
        if len(want) != len(got):
            return f"want {len(want)} items, got {len(got)}"
        for index, pair in enumerate(zip(want, got, strict=True)):
            if found := difference(*pair, rtol):
                return f"[{index}] {found}"
        return None
    if isinstance(want, np.ma.MaskedArray):
        return difference((want.filled(0), want.mask), (got.filled(0), got.mask), rtol)
    if isinstance(want, np.ndarray | np.generic | float | complex):
        return _array_difference(np.asarray(want), np.asarray(got), rtol)
    if want is not got and _attributes(want):
        return difference(_attributes(want), _attributes(got), rtol)
    return None if want == got else f"want {_brief(want)}, got {_brief(got)}"


def faithful_copy(value):
    """A deep copy whose arrays keep their strides, alignment and writeability, and overlap as before."""
    arrays = [a for a in _arrays_in(value) if type(a) is np.ndarray and a.size and not a.dtype.hasobject]
    copies = {}
    for low, high in _merged(map(byte_bounds, arrays)):
        memory = np.empty(high - low + CACHE_LINE, np.uint8)
        padding = (low - memory.ctypes.data) % CACHE_LINE
        ctypes.memmove(memory.ctypes.data + padding, low, high - low)
        for array in arrays:
            if low <= array.ctypes.data < high:
                offset = padding + array.ctypes.data - low
                twin = np.ndarray(array.shape, array.dtype, memory, offset, array.strides)
                twin.flags.writeable = array.flags.writeable
                copies[id(array)] = twin
    return copy.deepcopy(value, copies)


def _attempt(function, args, kwargs):
    try:
        return function(*args, **kwargs), None
    except jitmlir.FallbackError:
        raise  # never NumPy's behaviour, and its message says what went wrong
    except Exception as error:
        return f"raised {type(error).__name__}", error


def _observe(function, args):
    """All that a caller can see of a call on copies of `args`, and the exception, if it raised."""
    # The arrays behind the views come along, so that a write that strays outside a view shows.
    bases = [a.base for a in _arrays_in(args) if isinstance(a.base, np.ndarray) and a.base.dtype == a.dtype]
    args, bases = faithful_copy((args, bases))
    with warnings.catch_warnings(record=True, action="always") as given:
        result, error = _attempt(function, args, {})
    messages = [str(item.message) for item in given if issubclass(item.category, RuntimeWarning)]
    kinds = ", ".join(kind for kind in WARNING_KINDS if any(kind in message for message in messages))
    return {"outcome": result, "arguments": args, "bases of the arguments": bases, "warnings": kinds}, error


def _array_difference(want, got, rtol):
    if (want.dtype, want.shape) != (got.dtype, got.shape):
        return f"want {want.dtype}{list(want.shape)}, got {got.dtype}{list(got.shape)}"
    if want.dtype.kind == "O":
        return difference(want.tolist(), got.tolist(), rtol)
    with np.errstate(all="ignore"):
        if want.dtype.kind in "fc" and rtol:
            same = np.isclose(got, want, rtol=rtol, atol=0.0, equal_nan=True)
        else:
            same = (want == got) | ((want != want) & (got != got))
            if want.dtype.kind == "f":
                same &= (want != 0) | (np.signbit(want) == np.signbit(got))
    if np.all(same):
        return None
    at = np.unravel_index(np.argmin(same), want.shape)
    return f"at {[int(i) for i in at]}: want {want[at]!r}, got {got[at]!r}"


def _attributes(value):
    return {} if callable(value) or isinstance(value, types.ModuleType) else getattr(value, "__dict__", {})


def _arrays_in(value):
    if isinstance(value, np.ndarray):
        return [value]
    if not isinstance(value, tuple | list):
        value = (value if isinstance(value, dict) else _attributes(value)).values()
    return [array for item in value for array in _arrays_in(item)]


def _merged(spans):
    """The fewest disjoint address ranges that cover `spans`."""
    merged = []
    for low, high in sorted(spans):
        if merged and low <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], high)
        else:
            merged.append([low, high])
    return merged


def _brief(value):
    return f"{type(value).__name__} {' '.join(repr(value).split())[:60]}"
