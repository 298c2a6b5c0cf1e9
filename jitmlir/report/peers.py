"""How each of the other compilers is applied to a plain NumPy function. None of them is a dependency."""

from __future__ import annotations

import functools
import importlib.util
import types
from collections.abc import Callable
from typing import Any

import numpy as np

Function = Callable[..., Any]
Decorator = Callable[[Function], Function]

#: Each peer, and the package that it needs.
PEERS = {"numba": "numba", "numba-parallel": "numba", "jax": "jax", "torch": "torch"}


def installed() -> list[str]:
    return [peer for peer, package in PEERS.items() if importlib.util.find_spec(package)]


def decorator(peer: str) -> Decorator:
    """Imports the peer."""
    package = importlib.import_module(PEERS[peer])
    if peer == "jax":
        package.config.update("jax_enable_x64", True)
        return functools.partial(_jax_jit, package)
    if peer == "torch":
        compile_: Decorator = package.compile
        return compile_
    njit = package.njit(parallel=peer == "numba-parallel")
    return lambda function: njit(_rebound(function, njit, np))


def unchanged(function: Function) -> Function:
    return function


def _rebound(function: Any, wrap: Decorator, array_module: types.ModuleType) -> Function:
    """A copy of `function` set up as a peer's user would: its helpers wrapped and `np` swapped."""
    scope = function.__globals__
    new_scope = {name: array_module if value is np else value for name, value in scope.items()}

    def clone(original: types.FunctionType) -> Function:
        twin = types.FunctionType(
            original.__code__, new_scope, original.__name__, original.__defaults__, original.__closure__
        )
        twin.__kwdefaults__ = original.__kwdefaults__
        return twin

    for name, value in scope.items():  # a helper that jitmlir decorates is cloned as the plain one
        if isinstance(value, types.FunctionType) and value.__globals__ is scope:
            new_scope[name] = wrap(clone(value))
    return clone(function)


def _jax_jit(jax: types.ModuleType, function: Function) -> Function:
    """NumPy arrays go in and come out, as for every back end. Ints and strings are static arguments."""
    rebound = _rebound(function, unchanged, jax.numpy)
    jit_with = functools.cache(lambda static: jax.jit(rebound, static_argnums=static))

    def call(*args: Any) -> Any:
        static = tuple(index for index, arg in enumerate(args) if isinstance(arg, int | str))
        return jax.tree.map(np.asarray, jit_with(static)(*args))

    return call
