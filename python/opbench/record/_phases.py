"""The labels of a run's parts, and their wall times."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter_ns

import torch


def now() -> int:
    # A GPU's op returns before its work is done.
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return perf_counter_ns()


class Phases:
    """The current phase of one run, and the wall time of each so far."""

    def __init__(self, first: str) -> None:
        self.current = first
        self.wall_ns: Counter[str] = Counter()
        self._since = now()

    def switch(self, name: str) -> None:
        moment = now()
        self.wall_ns[self.current] += moment - self._since
        self.current = name
        self._since = moment


PHASES: ContextVar[Phases] = ContextVar("phases")


@contextmanager
def phase(name: str) -> Iterator[None]:
    """Labels the ops that run inside it. Outside `record` it does nothing."""
    phases = PHASES.get(None)
    if phases is None:
        yield
        return
    outer = phases.current
    phases.switch(name)
    try:
        yield
    finally:
        phases.switch(outer)
