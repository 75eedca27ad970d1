"""The contenders `scipy` and `numpy`.

SciPy's compiled routines are called directly. Its classes would add checks and allocations, and
would remember that a matrix is sorted.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import _sparsetools as tools

from .. import Sparse, peer, serve
from .._clocks import Call
from .._memory import Array
from . import numpy as numpy  # Registers its contenders.
from ._shared import as_one_product, is_matrix, require

op = partial(peer, name="scipy")


@op("coalesce")
def coalesce(x: Sparse) -> Call:
    _require_matrix(x)
    return partial(x.map, np.copy) if x.coalesced else lambda: _to_coo(_to_csr(x))


@op("coo_to_csr")
def coo_to_csr(x: Sparse) -> Call:
    _require_matrix(x)
    return partial(_to_csr, x)


@op("sparse_add")
def sparse_add(a: Sparse, b: Sparse) -> Call:
    _require_matrix(a)
    if a.format == "csr":
        return partial(_add, a, b)
    return lambda: _to_coo(_add(_to_csr(a), _to_csr(b)))


@op("to_dense")
def to_dense(x: Sparse, out: Array) -> Call:
    _require_matrix(x)
    return _overwriting(out, tools.coo_todense, *x.shape, x.nse, *x.indices, x.values, out, 0)


@op("spmv")
def spmv(a: Sparse, x: Array, y: Array) -> Call:
    _require_type(a)
    return _overwriting(y, tools.csr_matvec, *a.shape, *_buffers(a), x, y)


@op("spmm")
def spmm(a: Sparse, b: Array, c: Array) -> Call:
    _require_type(a)
    return _overwriting(c, tools.csr_matvecs, *a.shape, b.shape[1], *_buffers(a), b, c)


@op("dot_general")
def dot_general(a: Sparse, b: Array) -> Call:
    _require_type(a)
    a, b, shape = as_one_product(a, b)
    if a.format == "csr":
        add_product = partial(tools.csr_matvecs, *a.shape, b.shape[1], *_buffers(a), b)
    else:
        add_product = partial(tools.coo_matmat_dense, a.nse, b.shape[1], *a.indices, a.values, b)

    def call() -> Array:
        out = np.zeros(shape, b.dtype)
        add_product(out)
        return out

    return call


def _require_type(x: Sparse) -> None:
    require(x.values.dtype.name not in ("float16", "bfloat16"), "floats of at least 32 bits")


def _require_matrix(x: Sparse) -> None:
    _require_type(x)
    require(is_matrix(x), "a matrix without dense dimensions")
    require(x.shape[0] <= max(1 << 26, x.nse), "few enough rows to go through CSR")


def _buffers(x: Sparse) -> tuple[Array, Array, Array]:
    return x.indptr, x.indices, x.values


def _empty_csr(rows: int, room: int, like: Sparse) -> tuple[Array, Array, Array]:
    index, value = like.indices.dtype, like.values.dtype
    return np.empty(rows + 1, index), np.empty(room, index), np.empty(room, value)


def _coalesced_csr(shape: tuple[int, ...], indptr: Array, indices: Array, values: Array) -> Sparse:
    return Sparse("csr", shape, values[: indptr[-1]], indices[: indptr[-1]], indptr, coalesced=True)


def _to_csr(x: Sparse) -> Sparse:
    (rows, cols), (row, col), nse = x.shape, x.indices, x.nse
    csr = _empty_csr(rows, nse, x)
    if not x.coalesced and nse >= 4 * max(rows, cols):
        # Two counting sorts, by column and then by row, beat sorting rows that are not tiny.
        csc = _empty_csr(cols, nse, x)
        tools.coo_tocsr(cols, rows, nse, col, row, x.values, *csc)
        tools.csr_tocsc(cols, rows, *csc, *csr)
    else:
        tools.coo_tocsr(rows, cols, nse, row, col, x.values, *csr)
        if not x.coalesced:
            tools.csr_sort_indices(rows, *csr)
    if not x.coalesced:
        tools.csr_sum_duplicates(rows, cols, *csr)
    return _coalesced_csr(x.shape, *csr)


def _to_coo(x: Sparse) -> Sparse:
    indices = np.empty((2, x.nse), x.indices.dtype)
    tools.expandptr(x.shape[0], x.indptr, indices[0])
    indices[1] = x.indices
    return replace(x, format="coo", indices=indices, indptr=None)


def _add(a: Sparse, b: Sparse) -> Sparse:
    total = _empty_csr(a.shape[0], a.nse + b.nse, a)
    tools.csr_plus_csr(*a.shape, *_buffers(a), *_buffers(b), *total)
    if not (a.coalesced and b.coalesced):
        tools.csr_sort_indices(a.shape[0], *total)
    return _coalesced_csr(a.shape, *total)


def _overwriting(out: Array, routine: Callable[..., None], *arguments: object) -> Call:
    """SciPy's routines add to their output, which is among the arguments."""
    add_to_out = partial(routine, *arguments)

    def call() -> None:
        out.fill(0)
        add_to_out()

    return call


if __name__ == "__main__":
    serve()
