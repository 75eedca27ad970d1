"""The contender `numpy`. `python -m opbench.peers.scipy` offers it too."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import Sparse, peer, serve
from .._clocks import Call
from .._memory import Array
from ._shared import index_type, is_matrix, require, rows_of, without_placeholders

# Temporaries of this many elements stay in the cache.
CHUNK = 1 << 16

op = partial(peer, name="numpy")


@op("cat")
def cat(inputs: list[Array], dim: int, out: Array) -> Call:
    return partial(np.concatenate, without_placeholders(inputs), dim, out)


@op("histogram")
def histogram(x: Array, bins: int) -> Call:
    require(x.ndim == 1, "one dimension")
    if x.size <= CHUNK:
        return partial(np.bincount, x, None, bins)
    # bincount starts by copying its input to int64.
    chunks = [x[start : start + CHUNK] for start in range(0, x.size, CHUNK)]
    return lambda: sum(np.bincount(chunk, None, bins) for chunk in chunks)


@op("histc")
def histc(x: Array, bins: int, min: float, max: float) -> Call:
    return lambda: np.histogram(x, bins, (min, max))[0]


@op("relu")
def relu(x: Array, out: Array) -> Call:
    zero = x.dtype.type(0)
    if x.dtype.kind == "f" and x.size > 4096:
        # clip has a vector loop for scalar bounds and maximum has not, but it takes longer to call.
        return partial(x.clip, zero, x.dtype.type("inf"), out)
    return partial(np.maximum, x, np.array(zero), out=out)


@op("add")
def add(a: Array, b: Array, out: Array) -> Call:
    return partial(np.add, a, b, out)


@op("coalesce")
def coalesce(x: Sparse) -> Sparse:
    if x.coalesced or x.nse == 0:
        return x.map(np.copy)
    order, keys = _sort(x)
    values = x.values.take(order, axis=0)
    is_new = keys[1:] != keys[:-1]
    if not is_new.all():
        starts = np.flatnonzero(np.concatenate([[True], is_new]))
        order, values = order[starts], _sum_runs(values, starts)
    return replace(x, values=values, indices=x.indices.take(order, axis=1), coalesced=True)


def _sort(x: Sparse) -> tuple[Array, Array]:
    """The order of the entries, and their sorted row-major positions."""
    cells = math.prod(x.shape[: x.n_sparse])
    require(cells < 2**63, "fewer than 2^63 positions")
    keys = _positions(x, np.int64)
    bits = x.nse.bit_length()
    if cells << bits >= 2**63:
        order = keys.argsort()
        return order, keys[order]
    # sort is much faster than argsort, so each key carries its entry's number.
    keys <<= bits
    keys |= np.arange(x.nse)
    keys.sort()
    order = keys & ((1 << bits) - 1)
    keys >>= bits
    return order, keys


def _sum_runs(values: Array, starts: Array) -> Array:
    """As `np.add.reduceat`, which is slow for the many short runs of duplicates."""
    sums = values.take(starts, axis=0)
    lengths = np.diff(starts, append=len(values))
    if lengths.max() > 8:
        return np.add.reduceat(values, starts, dtype=values.dtype)
    for step in range(1, lengths.max()):
        longer = lengths > step
        runs = slice(None) if longer.all() else np.flatnonzero(longer)
        sums[runs] += values.take(starts[runs] + step, axis=0)
    return sums


def _positions(x: Sparse, dtype: Any) -> Array:
    positions: Array = x.indices[0].astype(dtype) if x.n_sparse else np.zeros(x.nse, dtype)
    for dim in range(1, x.n_sparse):
        positions *= x.shape[dim]
        positions += x.indices[dim]
    return positions


@op("coo_to_csr")
def coo_to_csr(x: Sparse) -> Sparse:
    require(is_matrix(x), "a matrix without dense dimensions")
    x = coalesce(x)
    indptr = np.zeros(x.shape[0] + 1, index_type(x.nse))
    np.cumsum(np.bincount(x.indices[0], None, x.shape[0]), out=indptr[1:])
    return replace(x, format="csr", indices=x.indices[1], indptr=indptr)


@op("sparse_add")
def sparse_add(a: Sparse, b: Sparse) -> Sparse:
    require(a.format == "coo", "COO")
    values, indices = np.concatenate([a.values, b.values]), np.hstack([a.indices, b.indices])
    return coalesce(replace(a, values=values, indices=indices, coalesced=False))


@op("to_dense")
def to_dense(x: Sparse, out: Array) -> Call:
    require(out.flags.c_contiguous, "a row-major output")
    cells = out.reshape(math.prod(x.shape[: x.n_sparse]), *x.shape[x.n_sparse :])
    flat = out.reshape(-1)

    def call() -> None:
        out.fill(0)
        positions = _positions(x, np.intp)
        if x.coalesced:
            cells[positions] = x.values
            return
        if x.n_dense:
            # add.at is fast only in one dimension.
            block = math.prod(cells.shape[1:])
            positions = (positions[:, None] * block + np.arange(block)).reshape(-1)
        np.add.at(flat, positions, x.values.reshape(-1))

    return call


@op("sddmm")
def sddmm(a: Sparse, x: Array, y: Array, out: Array) -> Call:
    rows, cols = rows_of(a).astype(np.intp), a.indices.astype(np.intp)
    step = max(1, CHUNK // max(1, x.shape[1]))
    chunks = [
        (rows[s : s + step], cols[s : s + step], out[s : s + step]) for s in range(0, a.nse, step)
    ]

    def call() -> None:
        for row, col, dots in chunks:
            np.einsum("ek,ek->e", x.take(row, axis=0), y.take(col, axis=0), out=dots)
        np.multiply(out, a.values, out)

    return call


if __name__ == "__main__":
    serve()
