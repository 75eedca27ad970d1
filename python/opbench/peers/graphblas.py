"""The contender `graphblas`: SuiteSparse:GraphBLAS, from the package `suitesparse-graphblas`.

Its C functions are called directly, on the inputs' own memory, with indices of 32 bits. Products
add to a full output, which selects its fastest kernels. Results become arrays only when checked.
"""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from suitesparse_graphblas import ffi, initialize, lib

from .. import Sparse, peer, serve
from .._clocks import Call
from .._memory import Array
from .._registry import threads
from ._shared import is_matrix, require

op = partial(peer, name="graphblas")

NULL = ffi.NULL
PLUS, PLUS_TIMES = lib.GrB_PLUS_FP32, lib.GrB_PLUS_TIMES_SEMIRING_FP32


def run(routine: Any, *arguments: Any) -> None:
    if (status := routine(*arguments)) != lib.GrB_SUCCESS:
        raise RuntimeError(f"{routine.__name__} returned status {status}")


def lend(array: Array, vector: Any) -> None:
    """Makes a vector read the array's memory."""
    require(array.flags.c_contiguous, "contiguous arrays")
    require(array.dtype.name in ("float32", "int32"), "f32, and indices of 32 bits")
    element = lib.GrB_FP32 if array.dtype.kind == "f" else lib.GrB_UINT32
    memory = ffi.new("void **", ffi.cast("void *", array.ctypes.data))
    sizes = array.size, array.nbytes
    run(lib.GxB_Vector_load, vector, memory, element, *sizes, lib.GxB_IS_READONLY, NULL)


class Vector:
    """A full vector on an array's memory."""

    def __init__(self, array: Array) -> None:
        self.array, self.handle = array, ffi.new("GrB_Vector *")
        run(lib.GrB_Vector_new, self.handle, lib.GrB_FP32, 0)
        lend(array, self.handle[0])

    def __del__(self) -> None:
        lib.GrB_Vector_free(self.handle)


class Matrix:
    """A matrix of f32, stored by rows. It is empty at first."""

    format = "graphblas"

    def __init__(self, rows: int, cols: int) -> None:
        self.shape, self.handle = (rows, cols), ffi.new("GrB_Matrix *")
        self.lent: dict[str, Array] = {}
        run(lib.GrB_Matrix_new, self.handle, lib.GrB_FP32, rows, cols)
        self.it = self.handle[0]

    def __del__(self) -> None:
        lib.GrB_Matrix_free(self.handle)

    def reading(self, form: int, **arrays: Array) -> "Matrix":
        self.lent, handle = arrays, ffi.new("GxB_Container *")
        run(lib.GxB_Container_new, handle)
        container = handle[0]
        container.nrows, container.ncols = self.shape
        container.nrows_nonempty = container.ncols_nonempty = -1
        # Only a column that is stored as one counts as a vector.
        is_vector = form == lib.GxB_FULL and self.shape[1] == 1
        container.format = form
        container.orientation = lib.GrB_COLMAJOR if is_vector else lib.GrB_ROWMAJOR
        container.nvals = arrays["x"].size
        try:
            for name, array in arrays.items():
                lend(array, getattr(container, name))
            run(lib.GxB_load_Matrix_from_Container, self.it, container, NULL)
        finally:
            lib.GxB_Container_free(handle)
        return self

    def finished(self) -> "Matrix":
        """GraphBLAS may put off a part of an op, such as sorting."""
        run(lib.GrB_Matrix_wait, self.it, lib.GrB_MATERIALIZE)
        return self

    def tocoo(self) -> Any:
        """As SciPy's, so that this counts as a sparse result."""
        count = ffi.new("GrB_Index *")
        run(lib.GrB_Matrix_nvals, count, self.it)
        coords, data = np.empty((2, count[0]), np.int64), np.empty(count[0], np.float32)
        rows, cols = (ffi.from_buffer("GrB_Index[]", it) for it in coords)
        values = ffi.from_buffer("float[]", data)
        run(lib.GrB_Matrix_extractTuples_FP32, rows, cols, values, count, self.it)
        return SimpleNamespace(shape=self.shape, data=data, coords=coords)


class Values:
    """A matrix's values in the order of its rows, as a dense result."""

    def __init__(self, matrix: Matrix, shape: tuple[int, ...]) -> None:
        self.matrix, self.shape = matrix, shape

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        values: Array = self.matrix.finished().tocoo().data
        return values.reshape(self.shape)


def dense(array: Array) -> Matrix:
    require(array.size > 0, "an element")
    return Matrix(len(array), array.size // len(array)).reading(lib.GxB_FULL, x=array)


def sparse(x: Sparse) -> Matrix:
    require(x.format == "csr" and x.coalesced and x.nse > 0, "CSR with sorted, distinct entries")
    return Matrix(*x.shape).reading(lib.GxB_SPARSE, p=x.indptr, i=x.indices, x=x.values)


def product(a: Sparse, b: Array) -> Call:
    left, right = sparse(a), dense(b)
    out = Matrix(a.shape[0], right.shape[1])
    result, every = Values(out, (a.shape[0], *b.shape[1:])), (lib.GrB_ALL, 0, lib.GrB_ALL, 0)

    def call() -> Values:
        run(lib.GrB_Matrix_assign_FP32, out.it, NULL, NULL, 0.0, *every, NULL)
        run(lib.GrB_mxm, out.it, NULL, PLUS, PLUS_TIMES, left.it, right.it, NULL)
        return result

    return call


@op("spmv")
def spmv(a: Sparse, x: Array) -> Call:
    return product(a, x)


@op("spmm")
def spmm(a: Sparse, b: Array) -> Call:
    return product(a, b)


@op("sddmm")
def sddmm(a: Sparse, x: Array, y: Array) -> Call:
    mask, left, right, out = sparse(a), dense(x), dense(y), Matrix(*a.shape)
    result, times = Values(out, (a.nse,)), lib.GrB_TIMES_FP32

    def call() -> Values:
        run(lib.GrB_mxm, out.it, mask.it, NULL, PLUS_TIMES, left.it, right.it, lib.GrB_DESC_RST1)
        run(lib.GrB_Matrix_eWiseMult_BinaryOp, out.it, NULL, NULL, times, out.it, mask.it, NULL)
        out.finished()
        return result

    return call


@op("sparse_add")
def sparse_add(a: Sparse, b: Sparse) -> Call:
    left, right = sparse(a), sparse(b)

    def call() -> Matrix:
        out = Matrix(*a.shape)
        run(lib.GrB_Matrix_eWiseAdd_BinaryOp, out.it, NULL, NULL, PLUS, left.it, right.it, NULL)
        return out.finished()

    return call


@op("coalesce")
@op("coo_to_csr")
def build(x: Sparse) -> Call:
    """It gives compressed rows, and is spared the way back to COO."""
    require(is_matrix(x) and x.nse > 0, "a matrix without dense dimensions")
    lists = [Vector(np.ascontiguousarray(it)) for it in (*x.indices, x.values)]

    def call() -> Matrix:
        out = Matrix(*x.shape)
        run(lib.GxB_Matrix_build_Vector, out.it, *(it.handle[0] for it in lists), PLUS, NULL)
        return out.finished()

    return call


if __name__ == "__main__":
    initialize(memory_manager="c")
    run(lib.GrB_Global_set_INT32, lib.GrB_GLOBAL, threads(), lib.GxB_GLOBAL_NTHREADS)
    serve()
