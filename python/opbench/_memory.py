"""Arrays between margins, and the search for writes that a function must not make."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

CACHE_LINE = 64
MARGIN = 256
# In the margins of an argument that may be written. No kernel is likely to write it.
CANARY = 0xA5


class StrayWrite(Exception):
    """The function wrote outside an output, or into an input."""


def place(
    array: Array, fill: int, strides: tuple[int, ...] | None = None, offset: int = 0
) -> Array:
    """A copy with these strides, `offset` past a cache line. Both count bytes.

    Its `base` is the whole allocation, in which every other byte holds `fill`.
    """
    span = array.nbytes
    if strides is not None and array.size > 0:
        reach = (stride * (size - 1) for stride, size in zip(strides, array.shape, strict=True))
        span = sum(reach) + array.itemsize
    storage = np.full(MARGIN + CACHE_LINE + offset + span + MARGIN, fill, np.uint8)
    start = MARGIN + -storage.ctypes.data % CACHE_LINE + offset
    placed: Array = np.ndarray(array.shape, array.dtype, storage, start, strides)
    placed[...] = array
    return placed


def storage_of(array: Array) -> Array:
    """The allocation that `place` made."""
    assert isinstance(array.base, np.ndarray)
    return array.base


class Guard:
    """Remembers the allocation of an input, to find out whether it has been written."""

    def __init__(self, name: str, array: Array) -> None:
        self._name, self._array = name, array
        self._clean = storage_of(array).copy()

    def check(self) -> None:
        offset = _first_offset(self._array, storage_of(self._array) != self._clean)
        if offset is not None:
            raise StrayWrite(f"the function changed its input `{self._name}`, at offset {offset}")


def check_margins(name: str, array: Array) -> None:
    """Fails if anything but the elements of an argument that may be written has changed."""
    storage = storage_of(array)
    start = array.ctypes.data - storage.ctypes.data
    is_written = storage != CANARY
    # One more dimension covers the bytes of each element.
    shape, strides = (*array.shape, array.itemsize), (*array.strides, 1)
    np.ndarray(shape, bool, is_written, start, strides)[...] = False
    if (offset := _first_offset(array, is_written)) is not None:
        raise StrayWrite(
            f"the function wrote outside `{name}`, at offset {offset}; it has {array.size} elements"
        )


def _first_offset(array: Array, is_marked: Array) -> int | None:
    """How many elements past the array's start the first marked byte of its allocation lies."""
    first = int(is_marked.argmax())
    start = array.ctypes.data - storage_of(array).ctypes.data
    return (first - start) // array.itemsize if is_marked[first] else None
