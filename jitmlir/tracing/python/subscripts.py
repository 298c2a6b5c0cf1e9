"""Lets a composition see the subscripts that are applied to its call, so that it need only fill that part."""

from __future__ import annotations

import ast

from jitmlir.support.reasons import Unsupported, WillRaise
from jitmlir.syntax import trees
from jitmlir.tracing import joins
from jitmlir.tracing.python import interpreter
from jitmlir.tracing.registry import intrinsic
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal, Scalar

_PLAIN = (ast.Name, ast.Constant, ast.Attribute, ast.UnaryOp, ast.BinOp, ast.Slice, ast.Tuple)


def announce(t: Trace, node: ast.Subscript) -> None:
    """Of a chain of subscripts, the outermost is met first."""
    chain: list[ast.Subscript] = [node]
    while isinstance(inner := chain[0].value, ast.Subscript):
        chain.insert(0, inner)
    if isinstance(inner, ast.Call):
        t.frame.subscripts.setdefault(inner, chain)


def confirm(t: Trace, node: ast.Subscript, container: AVal, key: AVal) -> None:
    """Refuse the function unless what was foreseen has come about."""
    if (promise := t.frame.promises.pop(node, None)) is not None:
        is_first = not isinstance(node.value, ast.Subscript)
        if (_steady(t, key),) != promise or (is_first and container is not t.frame.partly_filled):
            raise Unsupported("a subscript that changes while its array is computed")


def _steady(t: Trace, key: AVal) -> AVal:
    if type(key) is tuple:
        return tuple(_steady(t, part) for part in key)
    if type(key) is slice:
        return slice(*_steady(t, (key.start, key.stop, key.step)))
    if isinstance(key, Scalar) and key.kind is int:
        key = t.hints.pin_if_steady(key)
    return key if key is None or key is ... or type(key) is int else NotImplemented


def _is_known(key: AVal) -> bool:
    parts = (key.start, key.stop, key.step) if type(key) is slice else key
    return all(map(_is_known, parts)) if type(parts) is tuple else key is not NotImplemented


@intrinsic
def foreseen(t: Trace) -> tuple[AVal, ...]:
    """The subscripts that the caller applies at once to the result, for as long as they are constants."""
    own = t.frames.pop()
    frame, location, keys = t.frame, t.b.location, []
    call, evaluated, restore = frame.calling, list(frame.evaluated), joins.checkpoint(t)
    callee = getattr(call, "func", None)
    is_direct = own.definition.name == getattr(callee, "attr", getattr(callee, "id", None))
    try:
        for node in frame.subscripts.get(call, ()) if is_direct else ():
            parts = (part for part in trees.walk(node.slice) if isinstance(part, ast.expr))
            if not all(isinstance(part, _PLAIN) for part in parts):
                break
            if not _is_known(key := _steady(t, interpreter.evaluate(t, node.slice))):
                break
            keys.append(key)
    except (Unsupported, WillRaise):
        pass  # it will be met again in its turn
    finally:
        restore()
        frame.calling, frame.evaluated, t.b.location = call, evaluated, location
        t.frames.append(own)
    return tuple(keys)


@intrinsic
def partly_filled(t: Trace, result: AVal, keys: tuple[AVal, ...]) -> AVal:
    """The result of a composition, which is right only where these subscripts lead."""
    frame = t.frames[-2]
    frame.partly_filled = result
    frame.promises.update(zip(frame.subscripts[frame.calling], ((key,) for key in keys), strict=False))
    return result
