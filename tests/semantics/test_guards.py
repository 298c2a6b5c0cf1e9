"""A cached compilation is reused only while everything it assumed is still true."""

import types

import numpy as np

from semantics.scenario import scenario

GAIN = 2.0
WEIGHTS = np.array([1.0, 2.0, 3.0, 4.0])
SETTINGS = {"scale": 2.0, "limits": [1.0, 5.0]}


def activation(a):
    return a + 1


def amplify(a):
    return a * GAIN


def amplify_twice(a):
    return amplify(amplify(a))


@scenario(tier="core")
def test_rebound_global_is_read_again(jit):
    global GAIN

    @jit
    def scale(a):
        return a * GAIN

    results = []
    for GAIN in (2.0, 3.0, 3, np.float64(3), np.arange(4), 2.0):
        results.append(scale(np.arange(4, dtype=np.float32)))
    return results


@scenario(tier="core")
def test_global_read_by_a_nested_callee_is_read_again(jit):
    global GAIN

    @jit
    def outer(a):
        return amplify_twice(a) - 1

    results = []
    for GAIN in (2.0, 5.0, -1.0, 2.0):
        results.append(outer(np.arange(4.0)))
    return results


@scenario(tier="core")
def test_global_array_mutated_in_place_is_read_again(jit):
    @jit
    def weigh(a):
        return a * WEIGHTS, WEIGHTS.sum(), a + WEIGHTS[::-1] * 2

    results = []
    for second in (2.0, -7.0, 2.0):
        WEIGHTS[1] = second
        results.append(weigh(np.arange(4.0)))
    return results


@scenario(tier="core")
def test_rebound_global_function_is_called(jit):
    global activation

    @jit
    def layer(a):
        return activation(a) * 2

    results = []
    for activation in (activation, lambda a: a - 5, np.abs, np.negative, activation):
        results.append(layer(np.arange(-2.0, 2.0)))
    return results


@scenario(tier="core")
def test_dict_and_list_items_are_read_again(jit):
    @jit
    def limit(a):
        return np.clip(a * SETTINGS["scale"], SETTINGS["limits"][0], SETTINGS["limits"][1])

    results = []
    for scale, high in [(2.0, 5.0), (0.5, 5.0), (0.5, 2.0), (2.0, 5.0)]:
        SETTINGS["scale"], SETTINGS["limits"][1] = scale, high
        results.append(limit(np.arange(8.0)))
    return results


@scenario(tier="core")
def test_closure_variable_is_read_again(jit):
    @jit
    def scale(a):
        return a * factor

    results = []
    for factor in (0, 1, 2, 2.5, np.array([1, 2, 3])):
        results.append(scale(np.arange(3)))
    return results


@scenario(tier="core")
def test_closures_that_share_code_do_not_share_constants(jit):
    def make(operation, k):
        @jit
        def apply(a):
            return operation(a, k)

        return apply

    family = [make(np.add, 1), make(np.add, 2), make(np.multiply, 2), make(np.add, 2.0)]
    return [apply(np.arange(4)) for apply in family + family]


@scenario(tier="core")
def test_changed_defaults_of_a_callee_are_used(jit):
    def offset(a, by=1.0, *, times=2.0):
        return (a + by) * times

    @jit
    def outer(a):
        return offset(a)

    a = np.arange(4.0)
    results = [outer(a)]
    offset.__defaults__ = (10.0,)
    results.append(outer(a))
    offset.__kwdefaults__["times"] = -1.0
    return results, outer(a)


@scenario(tier="core")
def test_mutable_default_array_accumulates_across_calls(jit):
    @jit
    def tally(a, total=np.zeros(3)):
        total += a
        return total * 1

    return tally(np.ones(3)), tally(np.arange(3.0)), tally(np.ones(3), np.zeros(3)), tally(np.ones(3))


@scenario(tier="core")
def test_attributes_of_an_argument_are_read_again(jit):
    @jit
    def predict(model, a):
        return a * model.weights + model.head.bias

    model = types.SimpleNamespace(weights=np.ones(3), head=types.SimpleNamespace(bias=0.5))
    a = np.arange(3.0)
    results = [predict(model, a)]
    model.weights += 1
    results.append(predict(model, a))
    model.head.bias = -4.0
    results.append(predict(model, a))
    model.weights, model.head = np.full((2, 3), 7, np.int32), types.SimpleNamespace(bias=1)
    return results, predict(model, a)


@scenario(tier="core")
def test_class_attribute_changed_then_shadowed_by_the_instance(jit):
    class Fluid:
        viscosity = 2.0

    fluid = Fluid()

    @jit
    def drag(a):
        return a * fluid.viscosity

    results = [drag(np.arange(3.0))]
    Fluid.viscosity = 3.0
    results.append(drag(np.arange(3.0)))
    fluid.viscosity = 4.0
    return results, drag(np.arange(3.0))


@scenario(tier="core")
def test_equal_scalars_of_different_types_are_different_arguments(jit):
    @jit
    def add(a, k):
        return a + k, k

    ones = [1, 1.0, True, np.int8(1), np.float32(1), np.True_, np.float64(1), 1]
    return [add(np.array([True, False]), k) for k in ones]


@scenario(tier="core")
def test_zero_minus_zero_and_nan_are_different_values(jit):
    @jit
    def signed(a, k):
        return a / k, np.copysign(a, captured), np.full(2, k)

    results = []
    for k, captured in [
        (0.0, 0.0),
        (-0.0, 0.0),
        (0.0, -0.0),
        (float("nan"), 1.0),
        (float("nan"), -1.0),
        (0.0, 0.0),
    ]:
        results.append(signed(np.array([1.0, -2.0]), k))
    return results


@scenario(tier="core")
def test_flags_strings_and_none_select_their_own_branch(jit):
    @jit
    def transform(a, negate=False, mode="plain", bias=None):
        if negate:
            a = -a
        if mode == "square":
            a = a * a * a
        return a if bias is None else a + bias

    a = np.arange(4.0)
    options = [
        {},
        {"negate": True},
        {"mode": "square"},
        {"bias": 0},
        {"bias": a},
        {"negate": True, "mode": "square"},
        {},
    ]
    return [transform(a, **chosen) for chosen in options]


@scenario(tier="core")
def test_integers_that_decide_a_shape_or_an_axis_are_respected(jit):
    @jit
    def arrange(a, rows, axis):
        return a.reshape(rows, -1).sum(axis=axis), np.zeros(rows), np.arange(rows)

    # hash(-1) == hash(-2), so a cache keyed on the hash alone confuses the two axes.
    return [arrange(np.arange(12), rows, axis) for rows in (2, 3, 2) for axis in (-1, -2)]


@scenario(tier="core")
def test_one_array_object_whose_shape_changes_between_calls(jit):
    @jit
    def describe(a):
        if a.ndim == 2 and a.shape[0] > a.shape[1]:
            return a.sum(axis=0), a.shape, len(a)
        return a * a.size, a.shape, len(a)

    a, results = np.arange(12.0), []
    for shape in [(12,), (3, 4), (4, 3), (2, 2, 3), (12,)]:
        a.resize(shape, refcheck=False)
        results.append(describe(a))
    return results


@scenario(tier="core")
def test_new_object_at_a_recycled_address_is_not_the_old_one(jit):
    class Box:
        def __init__(self, k):
            self.k = k

    @jit
    def apply(box, operation, a):
        return operation(a) + box.k

    return [apply(Box(k), lambda a, k=k: a * k, np.full(3, k + 0.5)) for k in range(6)]
