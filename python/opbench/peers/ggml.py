"""The contender `ggml`: llama.cpp's product on the CPU, on the blocks of a `#[packed]` rival.

The command's one argument is the folder of ggml's libraries, unless the loader finds them.
"""

import ctypes
import platform
import sys
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import peer, serve
from .._clocks import Call
from .._memory import CACHE_LINE, Array
from ._shared import require

# The values of these constants are those of ggml.h and ggml-backend.h.
F32 = 0
CPU_DEVICE = 0
TYPE_COUNT = 32
WARNING = 3
ERROR = 4
# Room for the descriptions of a few tensors and of their graph, and for a pool's settings.
CONTEXT_BYTES = 8192
GRAPH_NODES = 8


class Settings(ctypes.Structure):
    """`struct ggml_init_params`."""

    _fields_ = (("size", c_size_t), ("memory", c_void_p), ("no_alloc", c_bool))


class Feature(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("value", c_char_p))


def load(folder: str) -> ctypes.CDLL:
    name = "libggml.dylib" if sys.platform == "darwin" else "libggml.so"
    library = ctypes.CDLL(str(Path(folder, name)))
    # Some builds have a library for each kind of CPU, and choose at run time.
    library.ggml_backend_load_all_from_path(folder.encode() or None)
    return library


GGML = load(sys.argv[1] if len(sys.argv) > 1 else "")


def call(name: str, *arguments: Any, returns: Any = c_void_p) -> Any:
    function = GGML[f"ggml_{name}"]
    function.restype = returns
    result = function(*arguments)
    return c_void_p(result) if returns is c_void_p else result


def log(level: int, text: bytes, _: int) -> None:
    """By default ggml prints a line for each tensor that it repacks."""
    if level in (WARNING, ERROR):
        sys.stderr.buffer.write(text)


LOG = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)(log)
call("log_set", LOG, None, returns=None)
DEVICE = call("backend_dev_by_type", CPU_DEVICE)


def extension(name: str, returns: Any, *takes: Any) -> Any:
    """One of the functions that only the CPU's back end has."""
    registry = call("backend_dev_backend_reg", DEVICE)
    address = call("backend_reg_get_proc_address", registry, f"ggml_{name}".encode())
    return ctypes.CFUNCTYPE(returns, *takes)(address.value)


def contender_name() -> str:
    """A build for any x86-64 CPU, such as conda-forge's, is several times slower. Say so."""
    features = extension("backend_get_features", POINTER(Feature), c_void_p)(None)
    at = 0
    while features[at].name not in (None, b"AVX2"):
        at += 1
    is_plain = platform.machine() == "x86_64" and features[at].name is None
    return "ggml_without_avx2" if is_plain else "ggml"


@cache
def backend(threads: int) -> c_void_p:
    """With a pool that lasts, as llama.cpp has."""
    made: c_void_p = call("backend_dev_init", DEVICE, None)
    settings = ctypes.create_string_buffer(CONTEXT_BYTES)
    call("threadpool_params_init", settings, threads, returns=None)
    pool = extension("threadpool_new", c_void_p, c_void_p)(settings)
    extension("backend_cpu_set_threadpool", None, c_void_p, c_void_p)(made, pool)
    extension("backend_set_n_threads", None, c_void_p, c_int)(made, threads)
    return made


def repacking_buffer_types() -> list[c_void_p]:
    types = extension("backend_dev_get_extra_bufts", POINTER(c_void_p), c_void_p)(DEVICE)
    found: list[c_void_p] = []
    while types[len(found)]:
        found.append(c_void_p(types[len(found)]))
    return found


class Product:
    """The graph of one product. It owns ggml's memory."""

    def __init__(self, kind: int, x: Array, w: Array, b: Array | None, y: Array) -> None:
        self.buffers: list[c_void_p] = []
        self.context = call("init", Settings(CONTEXT_BYTES, None, True))
        self.arrays = (x, w, b, y)
        (tokens, k), n = x.shape, len(w)
        activations = self.at(self.matrix(F32, tokens, k), x)
        # llama.cpp moves the weights into an interleaved form where the CPU has a kernel for that.
        for buffer_type in repacking_buffer_types():
            weights = self.matrix(kind, n, k)
            size = call("backend_buft_get_alloc_size", buffer_type, weights, returns=c_size_t)
            buffer = call("backend_buft_alloc_buffer", buffer_type, c_size_t(size))
            self.place(weights, buffer, call("backend_buffer_get_base", buffer))
            result = call("mul_mat", self.context, weights, activations)
            if call("backend_dev_supports_op", DEVICE, result, returns=c_bool):
                span = (c_void_p(w.ctypes.data), c_size_t(0), c_size_t(w.nbytes))
                call("backend_tensor_set", weights, *span, returns=None)
                break
        else:
            weights = self.at(self.matrix(kind, n, k), w)
            result = call("mul_mat", self.context, weights, activations)
        self.at(result, y)
        if b is not None:
            bias = self.at(self.matrix(F32, 1, n), b)
            result = self.at(call("add", self.context, result, bias), y)
        self.graph = call("new_graph_custom", self.context, c_size_t(GRAPH_NODES), False)
        call("build_forward_expand", self.graph, result, returns=None)

    def matrix(self, kind: int, rows: int, cols: int) -> Any:
        return call("new_tensor_2d", self.context, kind, c_int64(cols), c_int64(rows))

    def at(self, tensor: c_void_p, array: Array) -> c_void_p:
        """Has the tensor use the array's memory. A buffer must start on a boundary."""
        address, past = array.ctypes.data, array.ctypes.data % CACHE_LINE
        span = (c_void_p(address - past), c_size_t(array.nbytes + past))
        self.place(tensor, call("backend_cpu_buffer_from_ptr", *span), c_void_p(address))
        return tensor

    def place(self, tensor: c_void_p, buffer: c_void_p, address: c_void_p) -> None:
        self.buffers.append(buffer)
        call("backend_tensor_alloc", buffer, tensor, address, returns=c_int)

    def __del__(self) -> None:
        for buffer in self.buffers:
            call("backend_buffer_free", buffer, returns=None)
        call("free", self.context, returns=None)


def type_named(name: str) -> int | None:
    names = (call("type_name", kind, returns=c_char_p) or b"" for kind in range(TYPE_COUNT))
    return next((kind for kind, it in enumerate(names) if it.decode().lower() == name), None)


@peer("linear", name=contender_name(), packed=True)
def linear(
    x: Array, w: Array, y: Array, threads: int, w_format: str = "", b: Array | None = None
) -> Call:
    """`y = x · wᵀ + b`, for `x` of `[tokens, k]` and `w` of `[n, k]`."""
    kind = type_named(w_format)
    require(kind is not None and w.ndim == 2, "`w` in rows of one of GGUF's types of block")
    assert kind is not None
    require(x.dtype == y.dtype == np.float32 and y.size > 0, "f32 activations")
    require(x.flags.c_contiguous and y.flags.c_contiguous, "row-major arrays")
    x = x.reshape(-1, x.shape[-1])
    row_bytes = call("row_size", kind, c_int64(x.shape[1]), returns=c_size_t)
    require(w.shape[1] == row_bytes and y.size == len(x) * len(w), "`w` as [n, k]")
    product = Product(kind, x, w, b if b is not None and b.size > 0 else None, y)
    compute = GGML["ggml_backend_graph_compute"]
    compute.restype = None
    # The call takes the graph by its address, so it has to keep the product alive.
    run = partial(compute, backend(threads), product.graph)
    vars(run)["product"] = product
    return run


if __name__ == "__main__":
    serve()
