"""Timing a lap of calls on each kind of device."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from time import perf_counter_ns
from typing import Any, Protocol

import numpy as np

from ._memory import CACHE_LINE, Array
from ._registry import Skip, threads

Call = Callable[[], Any]


class Clock(Protocol):
    lap_ns: int
    """Long enough to hide the clock's own cost, and short enough to keep every result."""

    def time(self, calls: list[Call]) -> float:
        """The nanoseconds that the calls take. Their results are dropped afterwards."""

    def evict(self) -> None:
        """Empties the device's caches."""


def clock_for(device: str) -> Clock:
    return CudaClock(device) if device.startswith("cuda") else CpuClock()


class CpuClock:
    lap_ns = 20_000

    def time(self, calls: list[Call]) -> float:
        start = perf_counter_ns()
        results = [call() for call in calls]
        elapsed = perf_counter_ns() - start
        del results
        return elapsed

    def evict(self) -> None:
        # Each core has caches of its own.
        shares = np.array_split(_eviction_buffer()[::CACHE_LINE], threads())
        with ThreadPoolExecutor(len(shares)) as pool:
            pool.map(np.max, shares[1:])
            shares[0].max()


@cache
def _eviction_buffer() -> Array:
    files = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    kibibytes = max((int(file.read_text().strip("K\n")) for file in files), default=64 << 10)
    # Untouched zeros would all be one page.
    return np.ones(2 * 1024 * kibibytes, np.uint8)


class CudaClock:
    """Events on torch's current stream."""

    lap_ns = 2_000_000

    def __init__(self, device: str) -> None:
        try:
            import torch
        except ImportError:
            raise Skip("timing on CUDA needs torch") from None
        if not torch.cuda.is_available():
            raise Skip("torch finds no CUDA device")
        torch.cuda.set_device(int(device.partition(":")[2] or 0))
        self._torch = torch
        self._start, self._end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def time(self, calls: list[Call]) -> float:
        self._start.record()
        results = [call() for call in calls]
        self._end.record()
        self._end.synchronize()
        del results
        return float(self._start.elapsed_time(self._end)) * 1e6

    def evict(self) -> None:
        cuda = self._torch.cuda
        size = cuda.get_device_properties(cuda.current_device()).L2_cache_size
        self._torch.zeros(2 * size, dtype=self._torch.uint8, device="cuda")
