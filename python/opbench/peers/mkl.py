"""The contenders `mkl*`: the inspector-executor routines of Intel's package `mkl`.

They are rivals for the prepared products. `mkl` is the product alone, `mkl_unprepared` the product
with a matrix that was not optimized, and `mkl_preparing` all steps from CSR to one product.
`mkl_dense` and `numpy_dense` multiply by the matrix with its zeros filled in.
"""

import ctypes
from collections.abc import Callable
from ctypes import c_double, c_float, c_int, c_void_p
from functools import partial
from importlib.metadata import files
from typing import Any

import numpy as np

from .. import Sparse, peer, serve
from .._clocks import Call
from .._memory import Array
from ._shared import require, rows_of

# The values of these constants are those of mkl_spblas.h.
NON_TRANSPOSE = 10
GENERAL = 20
ROW_MAJOR = 101
INDEX_BASE_ZERO = 0
MEMORY_AGGRESSIVE = 81
SUCCESS = 0
# And these of mkl_cblas.h.
NO_TRANSPOSE = 111
PACKED = 151
A_MATRIX = 161

# With this many calls promised, MKL spares no effort in preparing.
EXPECTED_CALLS = 1_000_000


class Description(ctypes.Structure):
    """`struct matrix_descr`. A general matrix has no use for the last two fields."""

    _fields_ = (("type", c_int), ("mode", c_int), ("diag", c_int))


def load() -> ctypes.CDLL:
    (library, *_) = (it for it in files("mkl") or [] if it.name.startswith("libmkl_rt.so"))
    return ctypes.CDLL(str(library.locate()))


MKL = load()


def run(routine: Any, *arguments: Any) -> None:
    if (status := routine(*arguments)) != SUCCESS:
        raise RuntimeError(f"{routine.__name__} returned status {status}")


def address(array: Array) -> c_void_p:
    return c_void_p(array.ctypes.data)


class Product:
    """MKL's handle of a matrix, and the call that multiplies it by `dense` into `out`."""

    def __init__(self, a: Sparse, dense: Array, out: Array) -> None:
        self.handle = c_void_p()
        require(a.values.dtype.name in ("float32", "float64"), "f32 or f64")
        require(a.indices.itemsize == 4 and min(*a.shape, a.nse, out.size) > 0, "sizes in 1..2^31")
        require(dense.flags.c_contiguous and out.flags.c_contiguous, "row-major arrays")
        letter, real = ("s", c_float) if a.values.itemsize == 4 else ("d", c_double)
        buffers = map(address, [a.indptr, a.indptr[1:], a.indices, a.values])
        create = MKL[f"mkl_sparse_{letter}_create_csr"]
        self.create = partial(
            run, create, ctypes.byref(self.handle), INDEX_BASE_ZERO, *a.shape, *buffers
        )
        general, one, zero = Description(GENERAL), real(1), real(0)
        product = (c_int(NON_TRANSPOSE), one, self.handle, general)
        hint = (self.handle, NON_TRANSPOSE, general)
        if dense.ndim == 1:
            self.hint = partial(run, MKL.mkl_sparse_set_mv_hint, *hint, EXPECTED_CALLS)
            routine = MKL[f"mkl_sparse_{letter}_mv"]
            self.multiply = partial(routine, *product, address(dense), zero, address(out))
        else:
            n, layout = c_int(dense.shape[1]), c_int(ROW_MAJOR)
            self.hint = partial(run, MKL.mkl_sparse_set_mm_hint, *hint, layout, n, EXPECTED_CALLS)
            routine = MKL[f"mkl_sparse_{letter}_mm"]
            operands = (layout, address(dense), n, n, zero, address(out), n)
            self.multiply = partial(routine, *product, *operands)

    def prepare(self) -> None:
        self.create()
        self.hint()
        run(MKL.mkl_sparse_set_memory_hint, self.handle, MEMORY_AGGRESSIVE)
        run(MKL.mkl_sparse_optimize, self.handle)

    def __call__(self) -> None:
        if (status := self.multiply()) != SUCCESS:
            raise RuntimeError(f"MKL's product returned status {status}")

    def destroy(self) -> None:
        if self.handle:
            MKL.mkl_sparse_destroy(self.handle)
            self.handle.value = None

    __del__ = destroy


def prepared(product: Product) -> Call:
    product.prepare()
    return product


def unprepared(product: Product) -> Call:
    product.create()
    return product


def preparing(product: Product) -> Call:
    def call() -> None:
        product.prepare()
        product()
        product.destroy()

    return call


def register(name: str, form: Callable[[Product], Call]) -> None:
    @peer("spmv_prepared", name=name)
    def spmv(a: Sparse, x: Array, y: Array) -> Call:
        return form(Product(a, x, y))

    @peer("spmm_prepared", name=name)
    def spmm(a: Sparse, b: Array, c: Array) -> Call:
        return form(Product(a, b, c))


def filled_in(a: Sparse) -> Array:
    cells = a.shape[0] * a.shape[1]
    require(a.values.dtype.name == "float32", "f32")
    require(0 < cells <= 100 * a.nse, "entries in 1% of the cells, for a dense product to compete")
    matrix = np.zeros(a.shape, np.float32)
    np.add.at(matrix, (rows_of(a), a.indices), a.values)
    return matrix


@peer("spmm_prepared")
def numpy_dense(a: Sparse, b: Array, c: Array) -> Call:
    """NumPy's OpenBLAS is often faster than MKL on processors that are not Intel's."""
    return partial(np.matmul, filled_in(a), b, c)


@peer("spmm_prepared")
def mkl_dense(a: Sparse, b: Array, c: Array) -> Call:
    """The matrix is packed in set-up, as a model's weights would be."""
    require(b.flags.c_contiguous and c.flags.c_contiguous and c.size > 0, "row-major arrays")
    matrix, (m, n), k = filled_in(a), c.shape, a.shape[1]
    MKL.cblas_sgemm_pack_get_size.restype = ctypes.c_size_t
    packed = np.empty(MKL.cblas_sgemm_pack_get_size(A_MATRIX, m, n, k), np.uint8)
    layout = ROW_MAJOR, A_MATRIX, NO_TRANSPOSE, m, n, k
    MKL.cblas_sgemm_pack(*layout, c_float(1), address(matrix), k, address(packed))
    # This pointer keeps the array alive.
    factors = packed.ctypes.data_as(c_void_p), k, address(b), n, c_float(0), address(c), n
    MKL.cblas_sgemm_compute.restype = None
    return partial(MKL.cblas_sgemm_compute, ROW_MAJOR, PACKED, NO_TRANSPOSE, m, n, k, *factors)


register("mkl", prepared)
register("mkl_unprepared", unprepared)
register("mkl_preparing", preparing)

if __name__ == "__main__":
    serve()
