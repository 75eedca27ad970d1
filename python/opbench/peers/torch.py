"""The contender `torch`, on the CPU and on CUDA."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import Sparse, peer, serve
from .._clocks import Call
from .._memory import CACHE_LINE, Array
from .._registry import Function, threads
from ._shared import as_one_product, is_matrix, require, without_placeholders


def to_cpu(x: Array | Sparse) -> Any:
    if isinstance(x, Sparse):
        return x.map(to_cpu)
    if x.dtype.name == "bfloat16":
        return torch.from_numpy(x.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(x)


def to_cuda(x: Array | Sparse) -> Any:
    """Keeps the strides and the offset, which `Tensor.cuda` does not."""
    if isinstance(x, Sparse):
        return x.map(to_cuda)
    host = to_cpu(x)
    span, offset = host.untyped_storage().nbytes(), x.ctypes.data % CACHE_LINE
    span, offset = span // x.itemsize, offset // x.itemsize
    storage = torch.empty(offset + span, dtype=host.dtype, device="cuda")
    storage[offset:] = host.as_strided([span], [1])
    return storage.as_strided(host.shape, host.stride(), offset)


def op(name: str) -> Callable[[Function], Function]:
    on_cpu = peer(name, name="torch", setup=to_cpu)
    on_cuda = peer(name, name="torch", device="cuda", setup=to_cuda)
    return lambda function: on_cuda(on_cpu(function))


def native(x: Sparse) -> Tensor:
    if x.format == "csr":
        return torch.sparse_csr_tensor(x.indptr, x.indices, x.values, x.shape)
    # torch's COO has only 64-bit indices.
    return torch.sparse_coo_tensor(x.indices.long(), x.values, x.shape, is_coalesced=x.coalesced)


@op("cat")
def cat(inputs: list[Tensor], dim: int, out: Tensor) -> Call:
    return partial(torch.cat, without_placeholders(inputs), dim, out=out)


@contextmanager
def one_thread() -> Iterator[None]:
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads())


if threads() > 1:
    # Given threads, cat leaves its fast path, which costs far more than they gain on small inputs.
    peer("cat", name="torch_serial", setup=to_cpu, context=one_thread)(cat)


@op("histogram")
def histogram(x: Tensor, bins: int) -> Call:
    if x.ndim == 1:
        return partial(torch.bincount, x, None, bins)
    # bincount has no batches.
    require(x.is_cuda, "one dimension")
    index, ones = x.long(), x.new_ones((), dtype=torch.int32).expand(x.shape)
    counts = ones.new_empty(*x.shape[:-1], bins)
    return lambda: counts.zero_().scatter_add_(-1, index, ones)


@peer("histogram", device="cuda", setup=to_cuda)
def torch_histc(x: Tensor, bins: int) -> Call:
    """Unlike bincount, this need not fetch the largest value from the device."""
    require(x.ndim == 1 and x.itemsize >= 4, "one dimension, and a type that can hold the counts")
    return partial(torch.histc, x, bins, 0, bins)


@op("histc")
def histc(x: Tensor, bins: int, min: float, max: float) -> Call:
    require(x.numel() <= 2**24, "at most 2^24 values, as it counts in floats")
    return partial(torch.histc, x, bins, min, max)


@op("relu")
def relu(x: Tensor, out: Tensor) -> Call:
    return partial(torch.clamp_min, x, 0, out=out)


@op("add")
def add(a: Tensor, b: Tensor, out: Tensor) -> Call:
    return partial(torch.add, a, b, out=out)


@op("coalesce")
def coalesce(x: Sparse) -> Call:
    # For a coalesced tensor, coalesce would return that very tensor and not a new one.
    call: Call = native(x).clone if x.coalesced else native(x).coalesce
    return call


@op("coo_to_csr")
def coo_to_csr(x: Sparse) -> Call:
    require(is_matrix(x), "a matrix without dense dimensions")
    coo = native(x)
    # From a coalesced tensor, the result would share its buffers.
    return (lambda: coo.to_sparse_csr().clone()) if x.coalesced else coo.to_sparse_csr


@op("sparse_add")
def sparse_add(a: Sparse, b: Sparse) -> Call:
    left, right = native(a), native(b)
    if a.format == "coo":
        return lambda: (left + right).coalesce()
    require(a.coalesced and b.coalesced, "sorted rows without duplicates")
    return partial(torch.add, left, right)


@op("to_dense")
def to_dense(x: Sparse, out: Tensor) -> Call:
    require(out.is_contiguous() and x.n_sparse > 0, "a row-major output and a sparse dimension")
    cells = out.view(math.prod(x.shape[: x.n_sparse]), *x.shape[x.n_sparse :])
    first, *others = x.indices if len(cells) < 2**31 else x.indices.long()

    def call() -> None:
        positions = first
        for index, size in zip(others, x.shape[1:], strict=False):
            positions = torch.add(index, positions, alpha=size)
        cells.zero_().index_add_(0, positions, x.values)

    return call


@op("spmv")
def spmv(a: Sparse, x: Tensor, y: Tensor) -> Call:
    return partial(torch.mv, native(a), x, out=y)


@op("spmm")
def spmm(a: Sparse, b: Tensor, c: Tensor) -> Call:
    # mm would clear the output first.
    return partial(c.addmm_, native(a), b, beta=0)


@peer("spmm", setup=to_cpu)
def torch_bag(a: Sparse, b: Tensor) -> Call:
    """A weighted embedding bag is the same product, from FBGEMM in place of MKL."""
    require(b.dtype == torch.float32, "f32")
    bag = torch.embedding_bag
    return lambda: bag(b, a.indices, a.indptr, False, 0, False, a.values, True)[0]


@op("sddmm")
def sddmm(a: Sparse, x: Tensor, y: Tensor, out: Tensor) -> Call:
    # The result's values are scaled by 0, so they must be finite. `out` may hold NaN at any call.
    dots, y_t = torch.zeros_like(out), y.T
    result = torch.sparse_csr_tensor(a.indptr, a.indices, dots, a.shape)

    def call() -> None:
        torch.sparse.sampled_addmm(result, x, y_t, beta=0, out=result)
        torch.mul(dots, a.values, out=out)

    return call


def dot_general(a: Sparse, b: Array, setup: Callable[[Any], Any]) -> Call:
    a, b, shape = as_one_product(a, b)
    matrix, dense = native(setup(a)), setup(b)
    sizes = (a.shape[0], b.shape[1])
    if a.format == "csr":
        return lambda: dense.new_empty(sizes).addmm_(matrix, dense, beta=0).view(shape)
    return lambda: torch.mm(matrix, dense).view(shape)


peer("dot_general", name="torch")(partial(dot_general, setup=to_cpu))
peer("dot_general", name="torch", device="cuda")(partial(dot_general, setup=to_cuda))

if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Sparse .* is in beta")
    torch.sparse.check_sparse_tensor_invariants.disable()
    torch.set_num_threads(threads())
    with torch.inference_mode():
        serve()
