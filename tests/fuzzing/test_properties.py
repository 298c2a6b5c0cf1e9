"""Random straight-line programs behave as under NumPy. `--hypothesis-profile long` tries many more."""

import math

import numpy as np
from hypothesis import assume, given, note
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from oracle import assert_same, define, difference, faithful_copy

import jitmlir

FLOATS = ["float64", "float32"]
INTEGERS = ["int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8"]
DTYPES = [*FLOATS, *INTEGERS, "bool"]

UNARY_UFUNCS = ["abs", "sign", "square", "sqrt", "floor", "ceil", "trunc", "rint"]
PREDICATES = ["isnan", "isinf", "isfinite", "logical_not"]
ARITHMETIC = ["+", "-", "*", "/"]
INTEGER_OPERATORS = ["//", "%", "&", "|", "^"]
COMPARISONS = ["<", "<=", "==", "!=", ">", ">="]
EXTREMES = ["maximum", "minimum", "fmax", "fmin"]
BINARY_UFUNCS = ["fmod", "copysign", "left_shift", "right_shift", "logical_and", "logical_or", "logical_xor"]

# Each is (name, template). Sampling a family first keeps the big families from crowding out the small.
operations = st.one_of(
    st.sampled_from(family)
    for family in (
        [(operator, f"({{}} {operator} {{}})") for operator in ARITHMETIC],
        [(operator, f"({{}} {operator} {{}})") for operator in INTEGER_OPERATORS],
        [(operator, f"({{}} {operator} {{}})") for operator in COMPARISONS],
        [(name, f"np.{name}({{}}, {{}})") for name in EXTREMES + BINARY_UFUNCS],
        [(name, f"np.{name}({{}})") for name in UNARY_UFUNCS + PREDICATES] + [("-", "(-{})"), ("~", "(~{})")],
        [("astype", f"{{}}.astype(np.{dtype})") for dtype in DTYPES],
        [("where", "np.where({}, {}, {})")],
    )
)
dtypes = st.sampled_from(DTYPES).map(np.dtype)
python_scalars = st.one_of(
    st.integers(-300, 300), st.booleans(), st.sampled_from([0.0, -0.0, 0.1, -2.5, 1 / 3, 16777217.0])
)


@st.composite
def shapes(draw, min_dims=0, allow_empty=True):
    """Small shapes, often with one axis long enough for a vector loop and its tail."""
    shape = draw(st.lists(st.integers(1, 4), min_size=min_dims, max_size=3))
    if shape:
        sides = [3, 8, 17, 37, 70, 1] + [0] * allow_empty
        shape[draw(st.integers(0, len(shape) - 1))] = draw(st.sampled_from(sides))
    return tuple(shape)


def awkward_values(rng, shape, dtype):
    """Ordinary values with the dtype's extremes and special values scattered among them."""
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind == "f":
        info = np.finfo(dtype)
        ordinary = rng.normal(0, 20, shape)
        special = [0.0, -0.0, 1.0, -1.0, 2.5, info.smallest_subnormal, info.max, np.inf, -np.inf, np.nan]
    else:
        info = np.iinfo(dtype)
        ordinary = rng.integers(max(info.min, -100), 100, shape)
        special = [0, 1, info.min, info.max, info.max // 2 + 1, max(info.min, -1)]
    # With specials in every array nearly every call would warn, and a spurious warning would not show.
    is_special = rng.random(shape) < rng.choice([0.0, 0.3])
    return np.where(is_special, rng.choice(np.array(special, dtype), shape), np.asarray(ordinary, dtype))


def whole_numbers(rng, shape, dtype):
    """Values whose float sums are exact in any order."""
    return rng.integers(0 if dtype.kind in "ub" else -50, 2 if dtype.kind == "b" else 50, shape)


def signs_and_zeros(rng, shape, dtype):
    """Values whose float products are exact in any order."""
    return rng.choice([0, 1, 1 if dtype.kind in "ub" else -1], shape, p=[0.02, 0.49, 0.49])


@st.composite
def arrays(draw, shape, dtype, values=awkward_values):
    """An array in C, Fortran or permuted order, which may be strided or reversed along any axis."""
    axes = range(len(shape))
    order = draw(st.one_of(st.just(axes), st.just(axes[::-1]), st.permutations(axes)))
    steps = draw(st.just([1] * len(shape)) | st.tuples(*[st.sampled_from([1, -1, 2, -3])] * len(shape)))
    base = np.zeros([shape[axis] * abs(steps[axis]) for axis in order], dtype)
    permuted = base.transpose([order.index(axis) for axis in axes])
    array = permuted[*(slice(None, None, step) for step in steps), ...]
    array[...] = values(np.random.default_rng(draw(st.integers(0, 2**16))), shape, dtype)
    return array


@st.composite
def broadcastable_arrays(draw, shape):
    trailing = shape[draw(st.just(0) | st.integers(0, len(shape))) :]
    own_shape = tuple(draw(st.sampled_from([side, side, 1])) for side in trailing)
    return draw(arrays(own_shape, draw(dtypes)))


numpy_scalars = dtypes.flatmap(lambda dtype: arrays((), dtype)).map(lambda array: array[()])


def function_of(parameters, *statements):
    lines = [f"def generated({', '.join(parameters)}):", *(f"    {statement}" for statement in statements)]
    note("\n".join(lines))
    return define(lines)


def is_portable(name, operands, result):
    """Whether NumPy gives this result on every CPU, in types that strict mode compiles."""
    dtype = np.asarray(result).dtype
    if dtype.name not in DTYPES or (type(result) is int and dtype != np.int64):
        return False
    if name == "astype" and operands[0].dtype.kind == "f" and dtype.kind in "iu":
        return np.all((operands[0] >= np.iinfo(dtype).min / 2) & (operands[0] <= np.iinfo(dtype).max / 2))
    if name in EXTREMES:
        left, right = operands
        return not np.any((left == 0) & (right == 0) & (np.signbit(left) != np.signbit(right)))
    if name == "copysign":
        return not np.any(np.isnan(operands[1]))
    if name == "where" and dtype.kind in "iu":
        info = np.iinfo(dtype)
        return all(info.min <= choice <= info.max for choice in operands[1:] if type(choice) is int)
    return True


@st.composite
def expressions(draw, arguments, depth=3):
    """The text and the value of an expression over `arguments` that NumPy accepts."""
    if depth == 0:
        if draw(st.integers(0, 5)) == 5:
            literal = draw(python_scalars)
            return f"({literal!r})", literal
        return draw(st.sampled_from(list(arguments.items())))
    name, template = draw(operations)
    depths = [depth - 1] + [draw(st.integers(0, depth - 1)) for _ in range(template.count("{}") - 1)]
    children = [draw(expressions(arguments, child_depth)) for child_depth in draw(st.permutations(depths))]
    texts, operands = zip(*children, strict=True)
    text = template.format(*texts)
    with np.errstate(all="ignore"):
        try:
            result = eval(text, {"np": np}, arguments)
        except (TypeError, AttributeError, ArithmeticError):
            return children[0]
        return (text, result) if is_portable(name, operands, result) else children[0]


def check_expression(data, arguments):
    note(repr(arguments))
    text, result = data.draw(expressions(arguments))
    assume(text not in arguments)
    # Nothing uses the operands of an empty result, so their warnings may be skipped with them.
    with np.errstate(all="ignore" if np.size(result) == 0 else None):
        assert_same(function_of(arguments, f"return {text}"), *arguments.values())


@given(st.data(), shapes(min_dims=1), dtypes)
def test_expressions_over_arrays_of_one_shape_and_dtype(data, shape, dtype):
    check_expression(data, {name: data.draw(arrays(shape, dtype)) for name in "abc"})


@given(st.data(), shapes(), python_scalars | numpy_scalars)
def test_expressions_that_broadcast_and_promote(data, shape, scalar):
    check_expression(data, {name: data.draw(broadcastable_arrays(shape)) for name in "abc"} | {"k": scalar})


@given(st.data(), python_scalars, numpy_scalars, python_scalars | numpy_scalars)
def test_expressions_over_scalars(data, x, y, z):
    check_expression(data, {"x": x, "y": y, "z": z})


def index_text(index):
    def item_text(item):
        if isinstance(item, slice):
            return ":".join("" if part is None else str(part) for part in (item.start, item.stop, item.step))
        return "..." if item is Ellipsis else repr(item)

    items = index if isinstance(index, tuple) else (index,)
    return f"[{', '.join(map(item_text, items)) or '()'}]"


@st.composite
def shapes_of_size(draw, size):
    sides = []
    for _ in range(draw(st.integers(0, 2))):
        divisors = [n for n in range(1, 9) if size // math.prod(sides) % n == 0]
        sides.append(draw(st.sampled_from(divisors)))
    return tuple(draw(st.permutations([*sides, draw(st.sampled_from([size // math.prod(sides), -1]))])))


def rearrangements(array):
    """Text that indexes, transposes or reshapes `array` when appended to its name."""
    return st.one_of(
        hnp.basic_indices(array.shape, allow_newaxis=True).map(index_text),
        st.permutations(range(array.ndim)).map(lambda axes: f".transpose({tuple(axes)})"),
        shapes_of_size(array.size).map(lambda shape: f".reshape({shape})"),
        st.sampled_from([".T", ".ravel()"]),
    )


@st.composite
def view_chains(draw, array):
    chain = ""
    for _ in range(draw(st.integers(1, 3))):
        if isinstance(array, np.ndarray):
            step = draw(rearrangements(array))
            chain, array = chain + step, eval(f"array{step}", {"array": array})
    return chain


def placement(result, argument):
    """Where `result` lies in memory. The stride of an axis that is never stepped along means nothing."""
    if not isinstance(result, np.ndarray) or result.size == 0:
        return None
    strides = [stride for stride, side in zip(result.strides, result.shape, strict=True) if side > 1]
    offset = result.ctypes.data - argument.ctypes.data if np.shares_memory(result, argument) else None
    return {"strides": strides, "offset in the argument": offset}


@given(st.data(), shapes(), dtypes)
def test_views_have_numpys_values_strides_and_memory(data, shape, dtype):
    array = data.draw(arrays(shape, dtype))
    function = function_of("a", f"return a{data.draw(view_chains(array))}")
    twin = faithful_copy(array)
    want, got = function(array), jitmlir.compile(function, strict=True)(twin)
    assert difference(want, got) is None
    assert placement(got, twin) == placement(want, array)


@given(st.data(), shapes(min_dims=1), dtypes)
def test_views_of_a_temporary_feed_further_arithmetic(data, shape, dtype):
    array = data.draw(arrays(shape, dtype, whole_numbers))
    assert_same(function_of("a", f"return (a + a){data.draw(view_chains(array))} * 0.5"), array)


def axis_choices(ndim, allow_tuples):
    if ndim == 0:
        return st.none()
    single = st.integers(-ndim, ndim - 1) | st.none()
    return single | hnp.valid_tuple_axes(ndim) if allow_tuples else single


def reduction_of(data, name, ndim, **keywords):
    keywords["axis"] = data.draw(axis_choices(ndim, allow_tuples=not name.startswith("arg")))
    keywords["keepdims"] = data.draw(st.booleans())
    listed = ", ".join(f"{keyword}={value}" for keyword, value in keywords.items())
    call = data.draw(st.sampled_from([f"a.{name}({listed})", f"np.{name}(a, {listed})"]))
    return function_of("a", f"return {call}")


@given(st.data(), st.sampled_from(["sum", "prod", "mean"]), dtypes)
def test_accumulating_reductions(data, name, dtype):
    shape = data.draw(shapes(allow_empty=name != "mean"))
    array = data.draw(arrays(shape, dtype, signs_and_zeros if name == "prod" else whole_numbers))
    # A negative float has no defined unsigned value.
    accumulators = FLOATS if name == "mean" or dtype.kind == "f" else FLOATS + INTEGERS
    accumulator = data.draw(st.none() | st.sampled_from(accumulators).map("np.{}".format))
    assert_same(reduction_of(data, name, array.ndim, dtype=accumulator), array)


@given(st.data(), st.sampled_from(["max", "min", "argmax", "argmin", "any", "all"]), dtypes)
def test_selecting_reductions(data, name, dtype):
    is_logical = name in ("any", "all")
    shape = data.draw(shapes(allow_empty=is_logical))
    array = data.draw(arrays(shape, dtype, signs_and_zeros if is_logical else whole_numbers))
    assert_same(reduction_of(data, name, array.ndim), array)


@st.composite
def slices_of_length(draw, length, side):
    step = draw(st.sampled_from([step for step in (1, -1, 2, -2, 3) if (length - 1) * abs(step) < side]))
    span = (length - 1) * abs(step)
    low = draw(st.integers(0, side - 1 - span))
    return slice(low, low + span + 1, step) if step > 0 else slice(low + span, low - 1 if low else None, step)


@st.composite
def updates(draw):
    """An array, the indices of a target and a source in it that often overlap, and a statement's template."""
    shape, dtype = draw(shapes(min_dims=1, allow_empty=False)), draw(dtypes)
    lengths = [max(1, side // draw(st.sampled_from([1, 1, 2])) - draw(st.integers(0, 2))) for side in shape]
    target, source = [], []
    for length, side in zip(lengths, shape, strict=True):
        target.append(draw(slices_of_length(length, side)))
        source.append(draw(slices_of_length(draw(st.sampled_from([length, length, 1])), side)))
    operator = draw(st.sampled_from("|&^" if dtype.kind == "b" else "+-*"))
    templates = [
        f"{{target}} {operator}= {{source}}",
        f"{{target}}[...] = {{source}} {operator} {{target}}",
        "np.add({source}, {target}, out={target})",
    ]
    # Between 1-D views that run the same way at different strides, NumPy's copy reads its own writes.
    if len(shape) > 1 or target[0].step == source[0].step or target[0].step * source[0].step < 0:
        templates.append("{target}[...] = {source}")
    array = draw(arrays(shape, dtype, whole_numbers))
    return array, tuple(target), tuple(source), draw(st.sampled_from(templates))


@given(updates())
def test_updates_between_views_of_one_argument(update):
    array, target, source, template = update
    statement = template.format(target=f"a{index_text(target)}", source=f"a{index_text(source)}")
    # `before` is computed ahead of the write and used after it, so fusion must not move its read.
    assert_same(function_of("a", "before = a * 2", statement, "return before + a"), array)


@given(updates())
def test_updates_between_arguments_that_overlap(update):
    array, target, source, template = update
    function = function_of("ab", template.format(target="a", source="b"), "return a * b")
    assert_same(function, array[target], array[source])
