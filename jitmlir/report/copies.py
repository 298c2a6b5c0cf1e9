"""Copies of a call's arguments that keep their strides and overlap, on which speed and results depend."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jitmlir.report.agreement import arrays_in
from jitmlir.report.timing import Arguments


class Copier:
    def __init__(self, args: Arguments) -> None:
        self._args = args
        self._arrays = arrays_in(args)
        self._shared: dict[int, Any] = {}

    def fresh(self) -> Arguments:
        memo, owners = dict(self._shared), {}
        for array in self._arrays:
            owner = _owner(array)
            if id(array) in memo or not _can_rebuild(array, owner):
                continue
            if id(owner) not in owners:
                owners[id(owner)] = owner.copy(order="K").ravel(order="K")
            offset = array.ctypes.data - owner.ctypes.data
            memo[id(array)] = np.ndarray(array.shape, array.dtype, owners[id(owner)], offset, array.strides)
            memo[id(array)].flags.writeable = array.flags.writeable
        return copy.deepcopy(self._args, memo)

    def keeping_unchanged(self, used: Arguments) -> Copier:
        """One that copies only the arrays that a call on `used` wrote to, and those that overlap them."""
        kept, after = Copier(self._args), arrays_in(used)
        if len(after) == len(self._arrays):
            pairs = zip(self._arrays, after, strict=True)
            written = {id(_owner(old)) for old, new in pairs if old.tobytes() != new.tobytes()}
            kept._shared = {id(array): array for array in self._arrays if id(_owner(array)) not in written}
        return kept


def _owner(array: NDArray[Any]) -> NDArray[Any]:
    return _owner(array.base) if isinstance(array.base, np.ndarray) else array


def _can_rebuild(array: NDArray[Any], owner: NDArray[Any]) -> bool:
    return type(array) is np.ndarray and array.size > 0 and owner.flags.forc and not array.dtype.hasobject
