"""Which memory a tensor stands for, and whether an op wrote it shortly before."""

import math
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

# A write is recent until this much of the tensors that have an id has been read.
RECENT_BYTES = 4 << 20


class Axis(NamedTuple):
    stride_bytes: int
    size: int


class Region(NamedTuple):
    """The bytes of a storage that a tensor covers. Reshaping or transposing keeps it equal."""

    start: int
    axes: tuple[Axis, ...]

    @property
    def size(self) -> int:
        # The windows of `unfold` overlap.
        return min(math.prod(it.size for it in self.axes), self.end - self.start)

    @property
    def end(self) -> int:
        return self.start + 1 + sum(it.stride_bytes * (it.size - 1) for it in self.axes)


def _sparse_parts(tensor: Tensor) -> list[Tensor]:
    if tensor.layout == torch.sparse_coo:
        return [tensor._indices(), tensor._values()]
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        return [tensor.crow_indices(), tensor.col_indices(), tensor.values()]
    if tensor.layout in (torch.sparse_csc, torch.sparse_bsc):
        return [tensor.ccol_indices(), tensor.row_indices(), tensor.values()]
    return []


def region_of(tensor: Tensor) -> Region:
    width = tensor.element_size()
    if tensor.layout != torch.strided or tensor.numel() == 0:
        size = sum(it.nbytes for it in _sparse_parts(tensor) or [tensor])
        return Region(0, (Axis(1, size),))
    axes = [Axis(1, width)]
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if stride == 0 or size == 1:
            continue
        inner = axes[-1]
        if stride * width == inner.stride_bytes * inner.size:
            axes[-1] = Axis(inner.stride_bytes, inner.size * size)
        else:
            axes.append(Axis(stride * width, size))
    return Region(tensor.storage_offset() * width, tuple(axes))


def owner_of(tensor: Tensor) -> Any:
    """An object that all views of the tensor share, and that lives as long as their memory."""
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


class _Write(NamedTuple):
    size: int
    clock: int


@dataclass
class _Storage:
    ids: dict[Region, int] = field(default_factory=dict)
    writes: dict[Region, _Write] = field(default_factory=dict)


class Memory:
    """The history of one run. Its clock counts the bytes read from tensors that have an id."""

    def __init__(self) -> None:
        # An address would not do as a key, because a new tensor may get that of a freed one.
        self._storages = WeakIdKeyDictionary()
        self._ids = count(1)
        self._clock = 0

    def identify(self, tensor: Tensor) -> int | None:
        """The id of the tensor's memory, or None if most of it was written recently."""
        storage = self._storage(tensor)
        region = region_of(tensor)
        if 2 * self._recently_written(storage, region) > region.size or region.size == 0:
            return None
        if region not in storage.ids:
            storage.ids[region] = next(self._ids)
        return storage.ids[region]

    def read(self, ids: list[int | None], sizes: list[int]) -> None:
        self._clock += sum(size for it, size in zip(ids, sizes, strict=True) if it is not None)

    def write(self, tensor: Tensor, size: int) -> None:
        """Notes that `size` of the tensor's bytes were written."""
        if size > 0:
            self._storage(tensor).writes[region_of(tensor)] = _Write(size, self._clock)

    def _storage(self, tensor: Tensor) -> _Storage:
        storage: _Storage = self._storages.setdefault(owner_of(tensor), _Storage())
        return storage

    def _recently_written(self, storage: _Storage, region: Region) -> float:
        """About how many bytes. A write counts as spread evenly from its start to its end."""
        total = 0.0
        for written, write in list(storage.writes.items()):
            if self._clock - write.clock >= RECENT_BYTES:
                del storage.writes[written]
                continue
            overlap = min(written.end, region.end) - max(written.start, region.start)
            total += write.size * max(overlap, 0) / (written.end - written.start)
        return total
