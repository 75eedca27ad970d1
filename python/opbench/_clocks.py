"""Timing a lap of calls on each kind of device."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from time import perf_counter_ns
from typing import Any, Protocol

import numpy as np

from ._cuda import Context, CudaError, Stopwatch, open_card
from ._memory import CACHE_LINE, Array
from ._registry import Skip, threads

Call = Callable[[], Any]


class Clock(Protocol):
    def lap(self, call_ns: float) -> int:
        """Enough calls to hide the clock's own cost, and few enough to keep every result."""

    def time(self, calls: list[Call]) -> float:
        """The nanoseconds that the calls take. Their results are dropped afterwards."""

    def evict(self) -> None:
        """Empties the device's caches."""

    def pass_over(self, traffic: dict[str, int]) -> None:
        """Does to the caches what the rest of a model would."""

    def synchronize(self) -> None:
        """Waits for all work on the device."""


def clock_for(device: str, folder: Path) -> Clock:
    return CudaClock(device, folder) if device.startswith("cuda") else CpuClock()


class CpuClock:
    def lap(self, call_ns: float) -> int:
        return int(20_000 / call_ns)

    def synchronize(self) -> None:
        pass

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

    def pass_over(self, traffic: dict[str, int]) -> None:
        _CIRCLE.read(traffic["bytes"], traffic["pool"])


class _Circle:
    """Memory that stands for the weights of the calls that are not made."""

    def __init__(self) -> None:
        self._memory = np.ones(0, np.uint8)
        self._position = 0

    def read(self, count: int, pool: int) -> None:
        if count > 0 and len(self._memory) < pool:
            self._memory = np.ones(pool, np.uint8)
        while count > 0:
            start = self._position % pool
            self._position = min(pool, start + count)
            self._memory[start : self._position].max()
            count -= self._position - start


_CIRCLE = _Circle()


@cache
def _eviction_buffer() -> Array:
    files = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    kibibytes = max((int(file.read_text().strip("K\n")) for file in files), default=64 << 10)
    # Untouched zeros would all be one page.
    return np.ones(2 * 1024 * kibibytes, np.uint8)


class CudaClock:
    """Laps behind a hold. `contender/gpu_clock.rs` has the same rules, with their reasons."""

    LAP_NS = 100_000
    MOST_CALLS_IN_A_LAP = 16
    UNHELD_CALLS = 2
    LEAST_PATIENCE_NS = 20_000_000
    PATIENCE_FOR_HOST = 4
    MOST_STRIKES = 3
    PATIENCE_IF_IT_WAITS_NS = 1_000_000
    MOST_MISSED_LAPS = 8

    def __init__(self, device: str, folder: Path) -> None:
        ordinal = int(device.partition(":")[2] or 0)
        torch = sys.modules.get("torch")
        if torch and not torch.cuda.is_available():
            raise Skip("torch finds no CUDA device")
        self._context = open_card(ordinal)
        if torch:
            torch.cuda.set_device(ordinal)
        kernels = folder / "stopwatch.cubin"
        if not kernels.exists():
            raise Skip("this build of opbench is too old to time CUDA in this peer")
        self._stopwatch = _stopwatch(self._context, kernels.read_bytes())
        self.l2_bytes = self._stopwatch.l2_bytes
        self.readings = {"waits": False, "laps": 0, "throttled_laps": 0, "laps_on_other_streams": 0}
        self.is_singly = self._has_timed_out = False
        self._host_ns = self._strikes = self._missed_laps = 0

    def lap(self, call_ns: float) -> int:
        is_single = self.is_singly or self.readings["waits"] or not self.is_warm()
        return 1 if is_single else min(int(self.LAP_NS / call_ns), self.MOST_CALLS_IN_A_LAP)

    def is_warm(self) -> bool:
        """Whether a call has tried the hold."""
        return self.readings["laps"] > self.UNHELD_CALLS

    def time(self, calls: list[Call]) -> float:
        patience, results = self._patience(len(calls)), []

        def work() -> None:
            start = perf_counter_ns()
            results.extend([call() for call in calls])
            if patience is None:
                self._host_ns = perf_counter_ns() - start

        timed = self._stopwatch.time(patience, work)
        self._has_timed_out |= timed.hold_timed_out and not self.readings["waits"]
        self.readings["laps"] += 1
        self.readings["throttled_laps"] += timed.is_throttled
        self.readings["laps_on_other_streams"] += timed.counts_other_streams
        self._missed_laps = self._missed_laps + 1 if timed.misses_other_streams else 0
        if self._missed_laps >= self.MOST_MISSED_LAPS:
            raise CudaError(
                "it leaves work on another stream, which a driver before CUDA 12.5 cannot time: "
                "queue it on the default stream, or have that wait for it"
            )
        return timed.ns

    def take_void(self) -> bool:
        """Whether the sample that has just ended must be taken again."""
        is_void, self._has_timed_out = self._has_timed_out, False
        self._strikes = self._strikes + 1 if is_void else 0
        self.readings["waits"] |= self._strikes >= self.MOST_STRIKES
        return is_void

    def _patience(self, calls: int) -> int | None:
        if self.readings["laps"] < self.UNHELD_CALLS:
            return None
        if self.readings["waits"] or self._has_timed_out:
            return self.PATIENCE_IF_IT_WAITS_NS
        return self.LEAST_PATIENCE_NS + self.PATIENCE_FOR_HOST * calls * self._host_ns

    def evict(self) -> None:
        self._stopwatch.flush_l2()

    def pass_over(self, traffic: dict[str, int]) -> None:
        self._stopwatch.read_in_circle(traffic["bytes"], traffic["pool"])

    def synchronize(self) -> None:
        self._context.call("cuCtxSynchronize")


@cache
def _stopwatch(context: Context, kernels: bytes) -> Stopwatch:
    return Stopwatch(context, kernels)


def release_device_memory() -> None:
    """PyTorch keeps what it has freed, which would starve the run and other peers."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        torch.cuda.empty_cache()
