"""Peers for the stand-in driver. Each copies on the host, and queues some work to be timed."""

import sys
import time
from ctypes import c_size_t
from functools import cache

import opbench
from opbench._cuda import open_card

BYTES = 4 << 20


@cache
def scratch():
    return open_card(0).make("cuMemAlloc_v2", c_size_t(BYTES))


@cache
def non_blocking_stream():
    return open_card(0).make("cuStreamCreate", 1)


def clear(count, stream=None):
    open_card(0).call("cuMemsetD8Async", scratch(), 0, c_size_t(count), stream)


def slow_host(x, y):
    y[:] = x
    time.sleep(0.004)
    clear(1)


def other_stream(x, y):
    y[:] = x
    clear(BYTES, non_blocking_stream())


def waits(x, y):
    y[:] = x
    open_card(0).call("cuCtxSynchronize")
    clear(BYTES)


def faults_at_4096(x, y):
    y[:] = x
    clear(BYTES, non_blocking_stream())
    if len(x) == 4096:
        # Nothing has waited for the other stream, so the stand-in frees the memory first.
        open_card(0).call("cuMemFreeAsync", scratch(), None)
        open_card(0).call("cuStreamSynchronize", None)


for name in sys.argv[1:]:
    opbench.peer(op="copies", name=name, device="cuda")(globals()[name])
opbench.serve()
