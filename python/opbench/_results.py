"""From whatever a function returns to files. The libraries are known by their attributes alone."""

from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np

from ._inputs import NARROW_TYPES, Tensor
from ._memory import Array
from ._sparse import Sparse


def flatten(result: Any) -> list[Any]:
    """The tensors of a result. A list of numbers is one tensor."""
    if result is None:
        return []
    is_numbers = isinstance(result, list) and result and isinstance(result[0], Number)
    if isinstance(result, tuple | list) and not is_numbers:
        return [tensor for item in result for tensor in flatten(item)]
    return [result]


def wait(result: Any) -> Any:
    """Waits for the values that JAX is still computing."""
    if hasattr(result, "block_until_ready"):
        result.block_until_ready()
    elif isinstance(result, Sparse):
        wait((result.values, result.indices, result.indptr))
    elif isinstance(result, tuple | list):
        for item in result:
            wait(item)
    return result


def to_host(value: Any) -> Tensor:
    if hasattr(value, "tocoo"):
        value = _from_scipy(value)
    elif hasattr(value, "detach") and "sparse" in str(value.layout):
        value = _from_torch(value.detach())
    elif hasattr(value, "n_batch") and not isinstance(value, Sparse):
        value = _from_jax(value)
    return value.map(_to_numpy) if isinstance(value, Sparse) else _to_numpy(value)


def save(stem: Path, tensor: Tensor) -> Path:
    if not isinstance(tensor, Sparse):
        np.save(path := stem.with_suffix(".npy"), tensor)
        return path
    arrays: dict[str, Any] = {
        "format": tensor.format.encode(),
        "shape": np.array(tensor.shape, np.int64),
        "layout": [tensor.n_batch, tensor.n_sparse, tensor.n_dense],
        "values": tensor.values,
        "indices": tensor.indices,
    }
    if tensor.indptr is not None:
        arrays["indptr"] = tensor.indptr
    np.savez(path := stem.with_suffix(".npz"), **arrays)
    return path


def _to_numpy(value: Any) -> Array:
    if any(name in str(getattr(value, "dtype", "")) for name in NARROW_TYPES.values()):
        value = value.float() if hasattr(value, "detach") else value.astype(np.float32)
    array = np.asarray(value.numpy(force=True) if hasattr(value, "detach") else value)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"a result must be numbers or tensors, not {type(value).__name__}")
    return array


def _from_scipy(matrix: Any) -> Sparse:
    if matrix.format == "csr" and matrix.ndim == 2:
        return Sparse("csr", matrix.shape, matrix.data, matrix.indices, matrix.indptr)
    coo = matrix.tocoo()
    return Sparse("coo", coo.shape, coo.data, np.stack(coo.coords))


def _from_torch(tensor: Any) -> Sparse:
    shape, n_dense = tuple(tensor.shape), tensor.dense_dim()
    if str(tensor.layout) == "torch.sparse_csr":
        buffers = tensor.values(), tensor.col_indices(), tensor.crow_indices()
        kind: Any = "csr" if len(shape) == 2 else "bcsr"
        return Sparse(kind, shape, *buffers, n_batch=len(shape) - 2 - n_dense, n_dense=n_dense)
    coo = tensor.to_sparse_coo()
    return Sparse("coo", shape, coo._values(), coo._indices(), n_dense=n_dense)


def _from_jax(array: Any) -> Sparse:
    indptr = getattr(array, "indptr", None)
    kind: Any = "bcoo" if indptr is None else "bcsr"
    return Sparse(
        kind, array.shape, array.data, array.indices, indptr, array.n_batch, array.n_dense
    )
