"""The CUDA driver, and on it the same stopwatch as that of `kernels/src/cuda/stopwatch.rs`.

It works in the card's primary context, which PyTorch, CuPy and JAX share, and needs none of them.
"""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import median
from time import perf_counter_ns
from typing import Any

from ._registry import Skip

USUAL_PATIENCE_NS = 500_000_000
THROTTLED_BELOW = 0.75
EMPTY_READINGS = 9
NOTABLE_TAIL_NS = 500
NOTABLE_TAIL_ON_HOST_NS = 50_000
NOTABLE_SHARE = 0.05
# As in `cache.rs`, `builtin.rs` and `peaks.rs`.
REACH, PACK_BYTES, THREADS, BLOCKS_PER_MULTIPROCESSOR = 2, 16, 256, 4

# As in cuda.h.
BUSY = (46, 216)
CLOCK_RATE, MULTIPROCESSORS, L2_CACHE_SIZE = 13, 16, 38
DISABLE_TIMING = DEVICE_MAP = 2
# The legacy default stream, on which PyTorch and CuPy queue their work.
STREAM = None


class CudaError(Exception):
    pass


class Flags(ctypes.Structure):
    """As in `stopwatch.cu`."""

    _fields_ = [(name, c_uint32) for name in ("released", "timed_out", "cycles", "nanoseconds")]


@dataclass
class Timed:
    ns: float
    hold_timed_out: bool
    is_throttled: bool
    counts_other_streams: bool
    misses_other_streams: bool


class Context:
    def __init__(self, ordinal: int) -> None:
        try:
            self.driver = ctypes.CDLL("libcuda.so.1")
        except OSError:
            raise Skip("no CUDA driver (libcuda)") from None
        self.device = ctypes.c_int()
        if self.driver.cuInit(0) or self.driver.cuDeviceGet(byref(self.device), ordinal):
            raise Skip(f"no CUDA device {ordinal}")
        self.handle = c_void_p()
        status = self.driver.cuDevicePrimaryCtxRetain(byref(self.handle), self.device)
        if status in BUSY:
            raise CudaError(
                f"cuda:{ordinal} is busy: its compute mode admits one process at a time, and a "
                "peer is a second one beside the run. Use MPS, or a card in the default mode"
            )
        self._check("cuDevicePrimaryCtxRetain", status)
        self.call("cuCtxSetCurrent", self.handle)

    def call(self, name: str, *arguments: Any) -> None:
        self._check(name, getattr(self.driver, name)(*arguments))

    def make(self, name: str, *arguments: Any) -> c_void_p:
        """Calls a function whose first parameter receives a handle."""
        made = c_void_p()
        self.call(name, byref(made), *arguments)
        return made

    def number(self, name: str, *arguments: Any) -> int:
        value = ctypes.c_int()
        self.call(name, byref(value), *arguments)
        return value.value

    def _check(self, name: str, status: int) -> None:
        if status:
            text = ctypes.c_char_p()
            self.driver.cuGetErrorString(status, byref(text))
            raise CudaError(f"{name}: {(text.value or b'error').decode()} ({status})")


class Stopwatch:
    def __init__(self, context: Context, kernels: bytes) -> None:
        self._context = context
        self._module = module = context.make("cuModuleLoadData", kernels)
        self._hold = context.make("cuModuleGetFunction", module, b"hold")
        self._count_cycles = context.make("cuModuleGetFunction", module, b"count_cycles")
        host = context.make("cuMemHostAlloc", c_size_t(ctypes.sizeof(Flags)), DEVICE_MAP)
        self._flags = ctypes.cast(host, ctypes.POINTER(Flags)).contents
        self._flags_on_device = context.make("cuMemHostGetDevicePointer_v2", host, 0)
        self._start, self._stop, self._end = (context.make("cuEventCreate", 0) for _ in range(3))
        self._ours_is_free = context.make("cuEventCreate", DISABLE_TIMING)
        self._all_are_done = context.make("cuEventCreate", DISABLE_TIMING)
        self._joins_streams = context.number("cuDriverGetVersion") >= 12050
        self._highest_khz = context.number("cuDeviceGetAttribute", CLOCK_RATE, context.device)
        self.l2_bytes = context.number("cuDeviceGetAttribute", L2_CACHE_SIZE, context.device)
        self._position = 0
        # Loading a kernel waits for the device, so it cannot happen under a hold.
        self._launch(self._count_cycles)
        self._can_hold = not (self._blocks_the_host() and self._blocks_the_host())
        patience_ns = USUAL_PATIENCE_NS if self._can_hold else None
        self._empty_own, self._empty_tail = self._read_nothing(patience_ns)
        _, self._unheld_tail = self._read_nothing(None)

    def _blocks_the_host(self) -> bool:
        self._read(USUAL_PATIENCE_NS, lambda: None)
        return bool(self._flags.timed_out)

    def _read_nothing(self, patience_ns: int | None) -> tuple[float, float]:
        readings = [self._read(patience_ns, lambda: None) for _ in range(EMPTY_READINGS)]
        return min(own for own, _ in readings), median(tail for _, tail in readings)

    @cached_property
    def _filler(self) -> c_void_p:
        size = c_size_t(REACH * self.l2_bytes)
        zeros = self._context.make("cuMemAlloc_v2", size)
        self._context.call("cuMemsetD8Async", zeros, 0, size, STREAM)
        return zeros

    @cached_property
    def _read_again(self) -> c_void_p:
        return self._context.make("cuModuleGetFunction", self._module, b"read_again")

    def read_in_circle(self, count: int, pool: int) -> None:
        """Queues reading the next `count` bytes of a circle of `pool`."""
        context, pool = self._context, min(pool, REACH * self.l2_bytes) // PACK_BYTES
        left = min(count // PACK_BYTES, pool)
        multiprocessors = context.number("cuDeviceGetAttribute", MULTIPROCESSORS, context.device)
        while left > 0:
            first = self._position % pool
            self._position = min(pool, first + left)
            packs = self._position - first
            left -= packs
            start = c_uint64((self._filler.value or 0) + first * PACK_BYTES)
            values = (start, c_uint32(packs), c_uint32(1), start)
            blocks = BLOCKS_PER_MULTIPROCESSOR * multiprocessors
            self._launch_grid(self._read_again, blocks, THREADS, *values)

    def flush_l2(self) -> None:
        context, filler, size = self._context, self._filler, c_size_t(self.l2_bytes)
        # This fails on a card that has no persisting lines.
        context.driver.cuCtxResetPersistingL2Cache()
        context.call("cuMemsetD8Async", filler, 0, size, STREAM)
        context.call("cuCtxSynchronize")

    def time(self, patience_ns: int | None, work: Callable[[], object]) -> Timed:
        """Times what `work` queues, behind a hold that gives up after `patience_ns`."""
        if not self._can_hold:
            raise CudaError(
                "a launch blocks the host here, so no time on the GPU would be true: unset "
                "CUDA_LAUNCH_BLOCKING, and time outside profilers and debuggers"
            )
        own, tail = self._read(patience_ns, work)
        flags = self._flags
        was_held = patience_ns is not None and not flags.timed_out
        usual = self._empty_tail if was_held else self._unheld_tail
        lag = tail - usual
        sure_lag = lag if was_held else lag - usual
        counts = self._joins_streams and lag > NOTABLE_TAIL_NS
        khz = 1e6 * flags.cycles / flags.nanoseconds
        return Timed(
            ns=max(own - self._empty_own + (lag if counts else 0), 0),
            hold_timed_out=patience_ns is not None and bool(flags.timed_out),
            is_throttled=khz < THROTTLED_BELOW * self._highest_khz,
            counts_other_streams=counts and sure_lag > max(NOTABLE_TAIL_NS, NOTABLE_SHARE * own),
            misses_other_streams=not self._joins_streams and sure_lag > NOTABLE_TAIL_ON_HOST_NS,
        )

    def _read(self, patience_ns: int | None, work: Callable[[], object]) -> tuple[float, float]:
        """The time to the end of our stream's work, and from there to the end of all streams'."""
        call, context = self._context.call, self._context.handle
        call("cuCtxSynchronize")
        self._flags.released = self._flags.timed_out = 0
        try:
            if patience_ns is not None:
                self._launch(self._hold, c_uint64(patience_ns))
            if self._joins_streams:
                call("cuEventRecord", self._ours_is_free, STREAM)
                call("cuCtxWaitEvent", context, self._ours_is_free)
            call("cuEventRecord", self._start, STREAM)
            work()
            call("cuEventRecord", self._stop, STREAM)
            if self._joins_streams:
                call("cuCtxRecordEvent", context, self._all_are_done)
                call("cuStreamWaitEvent", STREAM, self._all_are_done, 0)
                call("cuEventRecord", self._end, STREAM)
            self._launch(self._count_cycles)
        finally:
            self._flags.released = 1
        call("cuStreamSynchronize", STREAM)
        own_end = perf_counter_ns()
        call("cuCtxSynchronize")
        on_host = perf_counter_ns() - own_end
        tail = self._between(self._stop, self._end) if self._joins_streams else on_host
        return self._between(self._start, self._stop), tail

    def _launch(self, kernel: c_void_p, *more: c_uint64) -> None:
        self._launch_grid(kernel, 1, 1, self._flags_on_device, *more)

    def _launch_grid(self, kernel: c_void_p, blocks: int, threads: int, *values: Any) -> None:
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        self._context.call(
            "cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, 0, STREAM, pointers, None
        )

    def _between(self, first: c_void_p, second: c_void_p) -> float:
        ms = ctypes.c_float()
        self._context.call("cuEventElapsedTime", byref(ms), first, second)
        return max(ms.value, 0) * 1e6


_OPENED: list[Context] = []


@cache
def open_card(ordinal: int) -> Context:
    _OPENED.append(Context(ordinal))
    return _OPENED[-1]


def has_faulted() -> bool:
    """Whether a kernel's fault has ruined a context. Only a new process can use the card then."""
    return any(context.driver.cuCtxSynchronize() for context in _OPENED)
