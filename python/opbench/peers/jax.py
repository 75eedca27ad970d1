"""The contender `jax`, on the CPU. Every function is compiled during set-up."""

import math
import os
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import sparse
from jax.experimental.sparse import BCOO, BCSR

from .. import Sparse, peer, serve
from .._clocks import Call
from .._memory import Array
from .._registry import threads
from ._shared import is_matrix, require, rows_of, without_placeholders

op = partial(peer, name="jax")


def compiled(function: Callable[..., Any], *arguments: Any) -> Call:
    arguments = jax.device_put(arguments)
    return partial(jax.jit(function).lower(*arguments).compile(), *arguments)


def compiled_into_output(function: Callable[..., Any], *arguments: Any) -> Call:
    """Each call donates the last result's buffer to the next, which is JAX's form of `out=`."""
    arguments = jax.device_put(arguments)
    out = jnp.zeros_like(jax.eval_shape(function, *arguments))
    executable = _donating(function).lower(out, *arguments).compile()

    def call() -> Any:
        nonlocal out
        out = executable(out, *arguments)
        return out

    return call


@lru_cache(maxsize=1)
def _donating(function: Callable[..., Any]) -> Any:
    """A case is set up several times, and JAX reuses compiled code only for the same function."""
    return jax.jit(lambda _, *rest: function(*rest), donate_argnums=0, keep_unused=True)


def native(x: Sparse) -> Any:
    if x.format == "csr":
        return BCSR((x.values, x.indices, x.indptr), shape=x.shape)
    if x.format == "coo":
        flags = {"indices_sorted": x.coalesced, "unique_indices": x.coalesced}
        return BCOO((x.values, x.indices.T), shape=x.shape, **flags)
    # Some of JAX's routines take padding's values to be zero, and CSR's columns to be in bounds.
    sizes = x.shape[x.n_batch :][: x.n_sparse]
    kept = x.indices < sizes[1] if x.format == "bcsr" else (x.indices < sizes).all(axis=-1)
    values = x.values.copy()
    values[~kept] = 0
    if x.format == "bcsr":
        return BCSR((values, np.where(kept, x.indices, 0), x.indptr), shape=x.shape)
    return BCOO((values, np.minimum(x.indices, np.array(sizes, x.indices.dtype))), shape=x.shape)


def unstretched(x: Array) -> Array:
    """JAX has no strides, and would otherwise get a broadcast input in full."""
    return x[tuple(slice(None if stride else 1) for stride in x.strides)]


@op("cat")
def cat(inputs: list[Array], dim: int) -> Call:
    return compiled_into_output(_join_along(dim), *without_placeholders(inputs))


@cache
def _join_along(dim: int) -> Callable[..., Any]:
    return lambda *inputs: jnp.concatenate(inputs, dim)


@op("histogram")
def histogram(x: Array, bins: int) -> Call:
    require(x.ndim == 1, "one dimension")

    def count(x: Any) -> Any:
        cells = jnp.zeros(bins, jnp.uint32).at[x.astype(jnp.int32)]
        return cells.add(1, mode="promise_in_bounds", wrap_negative_indices=False)

    return compiled_into_output(count, x)


@op("histc")
def histc(x: Array, bins: int, min: float, max: float) -> Call:
    def count(x: Any) -> Any:
        # jnp.histogram would search the edges for each value.
        place = jnp.minimum((x - min) * (bins / (max - min)), bins - 1).astype(jnp.int32)
        cells = jnp.zeros(bins, jnp.uint32).at[jnp.where((min <= x) & (x <= max), place, bins)]
        return cells.add(1, mode="drop", wrap_negative_indices=False)

    return compiled_into_output(count, x)


@op("relu")
def relu(x: Array) -> Call:
    return compiled_into_output(jax.nn.relu, x)


@op("add")
def add(a: Array, b: Array) -> Call:
    shape = np.broadcast_shapes(a.shape, b.shape)
    return compiled_into_output(
        lambda a, b: jnp.broadcast_to(a + b, shape), unstretched(a), unstretched(b)
    )


def _coalesce(x: Any) -> Any:
    """Shapes are static under jit, so the result is padded to the input's size."""
    if x.indices_sorted and x.unique_indices:
        return jax.tree.map(jnp.copy, x)
    return x.sum_duplicates(nse=x.nse, remove_zeros=False)


@op("coalesce")
def coalesce(x: Sparse) -> Call:
    return compiled(_coalesce, native(x))


@op("coo_to_csr")
def coo_to_csr(x: Sparse) -> Call:
    require(is_matrix(x), "a matrix without dense dimensions")
    return compiled(lambda x: BCSR.from_bcoo(_coalesce(x)), native(x))


@op("sparse_add")
def sparse_add(a: Sparse, b: Sparse) -> Call:
    def add_coo(a: Any, b: Any) -> Any:
        buffers = jnp.concatenate([a.data, b.data]), jnp.concatenate([a.indices, b.indices])
        return _coalesce(BCOO(buffers, shape=a.shape))

    def add_csr(a: Any, b: Any) -> Any:
        return BCSR.from_bcoo(add_coo(a.to_bcoo(), b.to_bcoo()))

    return compiled(add_csr if a.format == "csr" else add_coo, native(a), native(b))


@op("to_dense")
def to_dense(x: Sparse) -> Call:
    return compiled_into_output(BCOO.todense, native(x))


@op("spmv")
def spmv(a: Sparse, x: Array) -> Call:
    # With a vector, BCOO is the faster format.
    return compiled_into_output(lambda a, x: a @ x, _as_bcoo(a), x)


def _as_bcoo(a: Sparse) -> Any:
    return BCOO((a.values, np.stack([rows_of(a), a.indices], axis=1)), shape=a.shape)


@op("spmm")
def spmm(a: Sparse, b: Array) -> Call:
    return compiled_into_output(lambda a, b: a @ b, native(a), b)


@op("sddmm")
def sddmm(a: Sparse, x: Array, y: Array) -> Call:
    return compiled_into_output(_sample, rows_of(a), a.indices, a.values, x, y)


def _sample(rows: Any, cols: Any, values: Any, x: Any, y: Any) -> Any:
    # All at once, as in bcoo_dot_general_sampled, the gathered rows would not fit in the cache.
    dots = jax.lax.map(lambda at: (x[at[0]] * y[at[1]]).sum(), (rows, cols), batch_size=256)
    return values * dots


@op("dot_general")
def dot_general(a: Sparse, b: Array) -> Call:
    batch = range(max(b.ndim - 2, 0))
    require(b.ndim <= 2 or b.shape[:-2] == a.shape[:-2], "equal batch dimensions")
    if a.format == "bcsr" and a.n_dense == 0 and b.ndim > 2:
        return compiled(_multiply_each, native(a), b)
    dims = (([len(a.shape) - 1], [len(batch)]), (list(batch), list(batch)))
    product = sparse.bcsr_dot_general if a.format == "bcsr" else sparse.bcoo_dot_general
    return compiled(partial(product, dimension_numbers=dims), native(a), b)


def _multiply_each(a: Any, b: Any) -> Any:
    """Only a single BCSR matrix has a native kernel."""
    count = math.prod(a.shape[:-2])
    buffers = [x.reshape(count, x.shape[-1]) for x in (a.data, a.indices, a.indptr)]
    pairs = (buffers, b.reshape(count, *b.shape[-2:]))
    products = jax.lax.map(lambda pair: BCSR(pair[0], shape=a.shape[-2:]) @ pair[1], pairs)
    return products.reshape(*a.shape[:-1], b.shape[-1])


@op("sparse_cat")
def sparse_cat(inputs: list[Sparse], dim: int) -> Call:
    join = sparse.bcsr_concatenate if inputs[0].format == "bcsr" else sparse.bcoo_concatenate
    return compiled(partial(join, dimension=dim % len(inputs[0].shape)), list(map(native, inputs)))


def backward(forward: Callable[..., Any], a: Any, dense: list[Array], cotangent: Array) -> Call:
    """The gradients of `forward(a, *dense)` for a BCOO's stored values and the dense inputs."""
    shape = a.shape

    def gradients(indices: Any, cotangent: Any, *primals: Any) -> Any:
        def of_values(values: Any, *dense: Any) -> Any:
            return forward(BCOO((values, indices), shape=shape), *dense)

        return jax.vjp(of_values, *primals)[1](cotangent)

    return compiled(gradients, a.indices, cotangent, a.data, *dense)


@op("spmv_backward")
def spmv_backward(a: Sparse, x: Array, cotangent: Array) -> Call:
    return backward(lambda a, x: a @ x, _as_bcoo(a), [x], cotangent)


@op("spmm_backward")
def spmm_backward(a: Sparse, b: Array, cotangent: Array) -> Call:
    return backward(lambda a, b: a @ b, _as_bcoo(a), [b], cotangent)


@op("sddmm_backward")
def sddmm_backward(a: Sparse, x: Array, y: Array, cotangent: Array) -> Call:
    def sample(a: Any, x: Any, y: Any) -> Any:
        return a.data * (x[a.indices[:, 0]] * y[a.indices[:, 1]]).sum(axis=1)

    return backward(sample, _as_bcoo(a), [x, y], cotangent)


@op("to_dense_backward")
def to_dense_backward(x: Sparse, cotangent: Array) -> Call:
    return backward(BCOO.todense, native(x), [], cotangent)


@op("dot_general_backward")
def dot_general_backward(a: Sparse, b: Array, cotangent: Array) -> Call:
    require(a.format == "bcoo" and len(a.shape) == b.ndim == 3, "a batch of matrices in BCOO")
    product = partial(sparse.bcoo_dot_general, dimension_numbers=(([2], [1]), ([0], [0])))
    return backward(product, native(a), [b], cotangent)


if __name__ == "__main__":
    # XLA sizes its thread pools by this when the first array is made.
    os.environ["PJRT_NPROC"] = str(threads())
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    serve()
