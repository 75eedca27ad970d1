"""One set of a function's arguments, and the call on it."""

import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _inputs, _results
from ._clocks import Call
from ._inputs import Argument
from ._memory import CACHE_LINE, Array, storage_of

# So many calls show what all calls on one set change.
LEARNING_CALLS = 2


@dataclass(eq=False)
class ArgumentSet:
    tensors: dict[str, Argument]
    # As the function takes them, without the in-place inputs.
    arguments: dict[str, Any]
    call: Call


class WorkingCopy:
    """A large in-place input. Copying all of it for each call would empty the caches."""

    def __init__(self, original: Argument) -> None:
        self.copy = _inputs.copy(original)
        arrays = (_inputs.buffers("", it).values() for it in (self.copy, original))
        self._pairs = [(_lines(ours), _lines(theirs)) for ours, theirs in zip(*arrays, strict=True)]
        # For each set and buffer, the lines that calls have been seen to change.
        self._changed: dict[tuple[ArgumentSet, int], Array] = {}
        self._uses: Counter[ArgumentSet] = Counter()
        self._last: ArgumentSet | None = None

    def fresh(self, user: ArgumentSet) -> Argument:
        """The copy, for one call on this set."""
        if self._last is not None:
            self._undo(self._last)
        self._last = user
        self._uses[user] += 1
        return self.copy

    def _undo(self, user: ArgumentSet) -> None:
        for at, (lines, original) in enumerate(self._pairs):
            if self._uses[user] <= LEARNING_CALLS:
                seen = np.flatnonzero((lines != original).any(axis=1))
                self._changed[user, at] = np.union1d(self._changed.get((user, at), seen), seen)
            changed = self._changed[user, at]
            if 4 * len(changed) > len(lines):
                lines[...] = original
                # A large copy may have gone past the caches.
                lines[:, 0].max()
            else:
                lines[changed] = original[changed]


def _lines(array: Array) -> Array:
    """The cache lines that hold the elements, and some of the margins."""
    storage = storage_of(array)
    start = -storage.ctypes.data % CACHE_LINE
    count = len(storage) // CACHE_LINE - 1
    return storage[start : start + count * CACHE_LINE].reshape(count, CACHE_LINE)


def size_of(argument: Argument) -> int:
    return sum(storage_of(array).nbytes for array in _inputs.buffers("", argument).values())


def warm(argument: Argument) -> None:
    for array in _inputs.buffers("", argument).values():
        storage_of(array)[::CACHE_LINE].max()


def waiting(call: Call) -> Call:
    """JAX returns before its work is done."""
    return (lambda: _results.wait(call())) if "jax" in sys.modules else call
