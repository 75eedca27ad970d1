"""From a case's files to arguments that lie in memory as they do in Rust."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ._memory import CACHE_LINE, CANARY, Array, place
from ._registry import Skip
from ._sparse import Sparse

Tensor = Array | Sparse
Argument = Tensor | list[Tensor]

# What ml_dtypes calls the types that NumPy lacks.
NARROW_TYPES = {"bf16": "bfloat16", "f8e4m3": "float8_e4m3fn", "f8e5m2": "float8_e5m2"}


def load(folder: Path, name: str, info: dict[str, Any], fill: int) -> Argument:
    """The argument that `info`, its part of case.json, describes. Its margins hold `fill`."""
    if info.get("count") is None:
        return _load_tensor(folder, name, info, fill)
    return [_load_tensor(folder, f"{name}.{at}", info, fill) for at in range(info["count"])]


def copy(argument: Argument, fill: int = CANARY) -> Argument:
    """A copy with the same strides and alignment. By default, one that may be written."""
    if isinstance(argument, list):
        return [_copy_tensor(tensor, fill) for tensor in argument]
    return _copy_tensor(argument, fill)


def buffers(name: str, argument: Argument | None) -> dict[str, Array]:
    """The arrays of an argument, under the names that messages give them."""
    if isinstance(argument, list):
        parts = {f"{name}[{at}]": tensor for at, tensor in enumerate(argument)}
    elif isinstance(argument, Sparse):
        parts = {f"{name}.{it}": getattr(argument, it) for it in ("values", "indices", "indptr")}
    else:
        return {} if argument is None else {name: argument}
    return {label: array for part in parts.items() for label, array in buffers(*part).items()}


def overwrite(argument: Argument, source: Argument) -> None:
    """Gives an argument the values of another of the same shape, where it lies."""
    for array, values in zip(
        buffers("", argument).values(), buffers("", source).values(), strict=True
    ):
        array[...] = values


def _load_tensor(folder: Path, stem: str, info: dict[str, Any], fill: int) -> Tensor:
    if (path := folder / f"{stem}.npz").exists():
        return _load_sparse(path, info).map(partial(place, fill=fill))
    array = np.load(folder / f"{stem}.npy")
    if "packed" not in info:
        array = _restore_type(array, info["dtype"])
    strides = info.get("strides")
    if strides is not None:
        if list(array.shape) != info["shape"]:
            raise Skip(
                f"the strides of {stem} are not known, only those of the list's first tensor"
            )
        strides = tuple(stride * array.itemsize for stride in strides)
    return place(array, fill, strides, (info.get("offset") or 0) * array.itemsize)


def _load_sparse(path: Path, info: dict[str, Any]) -> Sparse:
    with np.load(path) as file:
        kind = file["stored_format" if "stored_format" in file else "format"].item().decode()
        n_batch, _, n_dense = file["layout"].tolist() if "layout" in file else (0, 2, 0)
        return Sparse(
            kind,
            tuple(file["shape"].tolist()),
            _restore_type(file["values" if "layout" in file else "data"], info["dtype"]),
            file["indices"] if "indices" in file else np.stack([file["row"], file["col"]]),
            file.get("indptr"),
            n_batch,
            n_dense,
            # For a list, case.json describes only the first tensor.
            coalesced=info.get("count") is None and info.get("is_coalesced", False),
        )


def _restore_type(array: Array, dtype: str) -> Array:
    """Files hold float32 for the types that NumPy or SciPy lacks."""
    if dtype in NARROW_TYPES:
        try:
            import ml_dtypes
        except ImportError:
            raise Skip(f"{dtype} needs the Python package ml_dtypes") from None
        return array.astype(getattr(ml_dtypes, NARROW_TYPES[dtype]))
    return array.astype(np.float16, copy=False) if dtype == "f16" else array


def _copy_tensor(tensor: Tensor, fill: int) -> Tensor:
    if isinstance(tensor, Sparse):
        return tensor.map(partial(place, fill=fill))
    return place(tensor, fill, tensor.strides, tensor.ctypes.data % CACHE_LINE)
