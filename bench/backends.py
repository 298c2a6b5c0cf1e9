"""How each back end is applied to a plain NumPy function."""

import functools
import importlib.util
import types
from collections.abc import Callable

import numpy as np

# Each back end, and the package that it needs. "ported" marks one that cannot take the source as it is.
PACKAGES = {
    "numpy": "numpy",
    "jitmlir": "jitmlir",
    "numba": "numba",
    "numba-parallel": "numba",
    "jax": "jax",
    "torch": "torch",
    "numexpr-ported": "numexpr",
}


def installed() -> list[str]:
    return [backend for backend, package in PACKAGES.items() if importlib.util.find_spec(package)]


def decorator(backend: str, strict: bool) -> Callable[[Callable], Callable]:
    """Import a back end and return its decorator. `strict` forbids jitmlir to fall back."""
    package = importlib.import_module(PACKAGES[backend])
    match backend:
        case "jitmlir":
            return package.compile(strict=strict)
        case "numba" | "numba-parallel":
            njit = package.njit(parallel=backend == "numba-parallel")
            return lambda function: njit(_rebound(function, njit, np))
        case "jax":
            package.config.update("jax_enable_x64", True)
            return functools.partial(_jax_jit, package)
        case "torch":
            return package.compile
        case "numexpr-ported":
            return importlib.import_module("bench.numexpr_ports").port_of
    return _unchanged


def _unchanged(function: Callable) -> Callable:
    return function


def _rebound(function: Callable, wrap: Callable, array_module: types.ModuleType) -> Callable:
    """A copy of `function` set up as a peer's user would: its helpers wrapped and `np` swapped."""
    scope = function.__globals__
    new_scope = {name: array_module if value is np else value for name, value in scope.items()}

    def clone(original: Callable) -> Callable:
        twin = types.FunctionType(
            original.__code__, new_scope, original.__name__, original.__defaults__, original.__closure__
        )
        twin.__kwdefaults__ = original.__kwdefaults__
        return twin

    for name, value in scope.items():
        if isinstance(value, types.FunctionType) and value.__globals__ is scope:
            new_scope[name] = wrap(clone(value))
    return clone(function)


def _jax_jit(jax: types.ModuleType, function: Callable) -> Callable:
    """NumPy arrays go in and come out, as for every back end. Ints and strings are static arguments."""
    rebound = _rebound(function, _unchanged, jax.numpy)
    jit_with = functools.cache(lambda static: jax.jit(rebound, static_argnums=static))

    def call(*args):
        static = tuple(index for index, arg in enumerate(args) if isinstance(arg, int | str))
        return jax.tree.map(np.asarray, jit_with(static)(*args))

    return call
