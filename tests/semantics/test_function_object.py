"""What other code can find out about a decorated function, and change in it."""

import asyncio
import doctest
import functools
import inspect
import pydoc
import sys
import types
import typing
from unittest import mock

import numpy as np
import pytest

import jitmlir
from jitmlir.report import peers
from semantics.scenario import scenario

X = np.arange(3.0)


def documented(a: np.ndarray, k: float = 2, *, shift: "int" = 0) -> np.ndarray:
    """Scales.

    >>> 1 + 1
    2
    """
    return a * k + shift


@jitmlir.compile
def helper(a):
    return a + 1


@scenario("core")
def test_defaults_set_on_the_decorated_function(jit):
    @jit
    def scale(a, k=2, *, shift=0):
        return a * k + shift

    scale.__defaults__ = (5,)
    results = [scale(X)]
    scale.__defaults__, scale.__kwdefaults__ = (7,), {"shift": 1}
    results.append(scale(X))
    scale.__kwdefaults__["shift"] = 3
    results.append(scale(X))
    return results, scale.__defaults__, str(inspect.signature(scale))


@scenario("mixed")
def test_deleted_defaults(jit):
    scale = jit(lambda a, k=2: a * k)
    scale(X)
    del scale.__defaults__
    with pytest.raises(TypeError, match="missing 1"):
        scale(X)
    return scale.__defaults__


@scenario("core")
def test_code_set_on_a_function_and_on_its_helper(jit):
    inner = jit(lambda a: a + 1)
    outer = jit(lambda a: inner(a) * 2)
    results = [inner(X), outer(X)]
    inner.__code__ = (lambda a: a - 1).__code__
    return results, inner(X), outer(X)


@scenario("python")
def test_what_a_function_refuses_is_refused(jit):
    f, errors = jit(lambda a: a), []
    for name, value in {"__code__": 1, "__defaults__": [], "__globals__": {}, "__closure__": ()}.items():
        with pytest.raises((TypeError, AttributeError)) as error:
            setattr(f, name, value)
        errors.append(error.type.__name__)
    return errors


@scenario("core")
def test_globals_and_closure(jit):
    k = 2
    f = jit(lambda a: a * k)
    before = f(X)
    f.__closure__[0].cell_contents = 3
    return before, f(X), f.__globals__ is globals(), inspect.getclosurevars(f).nonlocals


@scenario("core")
def test_replaced_dict(jit):
    f = jit(lambda a: a * 2)
    f.__dict__ = {"unit": "m"}
    return f(X), f.unit, f.__name__, f.__qualname__, f.__doc__


@scenario("core")
def test_decorated_function_that_is_dressed_as_another_runs_its_own_code(jit):
    f = functools.wraps(lambda a: a + 1)(jit(lambda a: a * 5))
    return f(X), f.__wrapped__(X)


@scenario("python")
def test_inspect(jit):
    f = jit(documented)
    asks = [inspect.isfunction, inspect.isroutine, inspect.ismethoddescriptor, inspect.signature]
    asks += [inspect.getsource, inspect.getfile, inspect.getfullargspec, inspect.getdoc, inspect.getmodule]
    asks += [inspect.get_annotations, typing.get_type_hints, pydoc.render_doc]
    return [str(ask(f)) for ask in asks], len(inspect.getmembers(f)) > 0


@scenario("python")
def test_annotations_are_copied_and_set(jit):
    @jit
    def f(a: int) -> float: ...

    copied = functools.wraps(f)(lambda: None).__annotations__
    f.__annotations__ = {"a": str}
    return str((copied, f.__annotations__, inspect.signature(f)))


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_annotations_are_evaluated_when_asked_for():
    @jitmlir.compile
    def f(a: Later): ...  # noqa: F821

    class Later: ...

    assert f.__annotations__ == {"a": Later}


@scenario("python")
def test_coroutine_and_generator_functions_are_recognised(jit):
    class Owner:
        @jit
        async def handler(self, a):
            return a + 1

        @jit
        def rows(self, a):
            yield a

        @jit
        async def stream(self, a):
            yield a

    functions = [getattr(o, name) for o in (Owner, Owner()) for name in ("handler", "rows", "stream")]
    asks = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
    answers = [[ask(f), ask(functools.partial(f))] for f in functions for ask in asks]
    return answers, asyncio.run(Owner().handler(X)), list(Owner().rows(X))


@scenario("python")
def test_doctest_finds_the_examples_and_their_line(jit):
    module = types.ModuleType(__name__)
    module.__test__, module.__file__ = {"f": jit(documented)}, __file__
    (found,) = doctest.DocTestFinder().find(module)
    return found.lineno, [example.source for example in found.examples]


@scenario("python")
def test_autospec_checks_the_signature_and_binds(jit):
    class Model:
        @jit
        def scale(self, a): ...

    fake, model = mock.create_autospec(jit(documented), return_value=1), Model()
    with pytest.raises(TypeError):
        fake()
    with mock.patch.object(Model, "scale", autospec=True) as scale:
        model.scale(1)
    scale.assert_called_once_with(model, 1)
    mock.create_autospec(Model)().scale(1)
    return fake(X)


@scenario("core")
def test_singledispatch(jit):
    @functools.singledispatch
    @jit
    def twice(a):
        return a + a

    @twice.register
    @jit
    def _(a: np.ndarray):
        return a * 3

    return twice(2.0), twice(X)


@scenario("python")
def test_decorated_twice(jit):
    @jit
    @jit
    def f(a, k=2):
        print(end="")
        return a * k

    before = f(X)
    f.__defaults__ = (3,)
    return before, f(X), inspect.isfunction(f)


@scenario("mixed")
def test_other_callables_are_not_taken_for_functions(jit):
    others = [jit(np.sin), jit(functools.partial(documented, k=3))]
    return [(inspect.isfunction(f), hasattr(f, "__code__"), f(X)) for f in others]


def test_members_are_listed():
    assert {"__code__", "__wrapped__", "cache_info", "cache_clear", "lower", "explain"} <= set(dir(helper))


def test_peer_is_given_the_plain_helper():
    rebound = peers._rebound(lambda a: helper(a), peers.unchanged, np)
    assert type(rebound.__globals__["helper"]) is types.FunctionType
    assert np.array_equal(rebound(X), X + 1) and helper.cache_info() == (0, 0, 0)


@scenario("core")
def test_helper_that_is_dressed_as_another_runs_its_own_code(jit):
    inner = functools.wraps(lambda a: a + 1)(jit(lambda a: a * 5))
    return jit(lambda a: inner(a) * 2)(X)


@scenario("core")
def test_attribute_that_a_command_line_library_would_add(jit):
    def double(a):
        return a * 2

    double.options = ["--first"]
    early, late = jit(double), jit(lambda a: a * 3)
    had_one = hasattr(late, "options")
    late.options = ["--second"]
    return early(X), late(X), early.options, late.options, had_one


class Lazy(types.ModuleType):
    scale = property(lambda self: 3.0)

    def __getattr__(self, name):
        return 5.0


LAZY = Lazy("lazy")
vars(LAZY)["scale"] = 100.0


def test_a_module_with_a_class_of_its_own_gives_what_that_says():
    def scaled(x):
        return x * LAZY.scale

    def shifted(x):
        return x + getattr(LAZY, "shift", 0.0)

    x = np.arange(4.0)
    assert [list(jitmlir.compile(f)(x)) for f in (scaled, shifted)] == [list(x * 3), list(x + 5)]
