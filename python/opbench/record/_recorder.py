"""Runs a model under PyTorch's dispatch hook."""

import gc
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from statistics import fmean, median
from time import perf_counter_ns
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ._mappings import MAPPINGS, Mapper
from ._rows import Call, tensors_in, with_result_type
from ._workload import Row, Workload


def _now() -> int:
    # A GPU's op returns before its work is done.
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return perf_counter_ns()


class _Phases:
    """The current phase of one run, and the wall time of each so far."""

    def __init__(self, first: str) -> None:
        self.current = first
        self.wall_ns: Counter[str] = Counter()
        self._since = _now()

    def switch(self, name: str) -> None:
        now = _now()
        self.wall_ns[self.current] += now - self._since
        self.current = name
        self._since = now


_PHASES: ContextVar[_Phases] = ContextVar("phases")


@contextmanager
def phase(name: str) -> Iterator[None]:
    """Labels the ops that run inside it. Outside `record` it does nothing."""
    phases = _PHASES.get(None)
    if phases is None:
        yield
        return
    outer = phases.current
    phases.switch(name)
    try:
        yield
    finally:
        phases.switch(outer)


class _Step(NamedTuple):
    """What must be equal in all runs for their times to belong to one call."""

    phase: str
    op: Any
    shapes: list[Any]


class _Hook(TorchDispatchMode):  # type: ignore[misc]
    """PyTorch turns a hook off while the hook runs, so it sees no op inside another.

    It makes rows only if it has mappings. That work would disturb the caches in a timed run.
    """

    def __init__(self, mappings: Mapping[str, Mapper] | None = None) -> None:
        super().__init__()
        self.mappings = mappings
        self.rows: list[Row] = []
        self.steps: list[_Step] = []
        self.times: list[int] = []

    def __torch_dispatch__(
        self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        self.steps.append(_Step(_PHASES.get().current, op, [it.shape for it in tensors_in(args)]))
        if self.mappings is not None:
            # The row comes first, because an op may change its arguments.
            row = Call(op, args, kwargs).row(self.mappings)
            result = op(*args, **kwargs)
            self.rows.append(with_result_type(row, result))
            return result
        start = _now()
        result = op(*args, **kwargs)
        self.times.append(_now() - start)
        return result


def _run(
    run: Callable[[], object], first_phase: str, hook: AbstractContextManager[Any]
) -> Counter[str]:
    """Gives the wall time of each phase."""
    collecting = gc.isenabled()
    gc.disable()
    # In inference mode, `linear` and attention reach the hook whole and not as their parts.
    with torch.inference_mode(), hook:
        phases = _Phases(first_phase)
        token = _PHASES.set(phases)
        try:
            run()
            phases.switch(first_phase)
        finally:
            _PHASES.reset(token)
            if collecting:
                gc.enable()
    return phases.wall_ns


def _overhead_ns() -> float:
    """The time that the hook reports for an op that does next to nothing."""
    x = torch.zeros(1)
    hook = _Hook()
    _run(lambda: [torch.ops.aten.alias.default(x) for _ in range(200)], "", hook)
    return median(hook.times)


def _merge(described: _Hook, times: list[float]) -> list[Row]:
    """One row for all equal calls of a phase, in the order of their first call."""
    groups: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for step, row, ns in zip(described.steps, described.rows, times, strict=True):
        groups[step.phase, json.dumps(row)].append(ns)
    rows = []
    for (label, text), group in groups.items():
        row = json.loads(text)
        counts = {"phase": label, "calls": len(group), "measured_ns": max(1, round(fmean(group)))}
        rows.append({"op": row["op"]} | counts | row)
    return rows


def record(
    model: Callable[..., object],
    *args: Any,
    phase: str = "forward",
    warmup: int = 2,
    repeats: int = 5,
    mappings: Mapping[str, Mapper] | None = None,
) -> Workload:
    """Records `model(*args)`, which runs many times and must call the same ops each time.

    `phase` labels the ops outside any `with phase(...)`. `mappings` adds to `MAPPINGS`.
    """
    if warmup < 0 or repeats < 1:
        raise ValueError("warmup must be at least 0, and repeats at least 1")

    def run() -> None:
        model(*args)

    for _ in range(warmup):
        _run(run, phase, nullcontext())
    described = _Hook({**MAPPINGS, **(mappings or {})})
    _run(run, phase, described)
    if not described.steps:
        raise ValueError("the model called no PyTorch op")

    # Both kinds of run alternate, so that a change in the machine's speed affects both.
    walls = []
    runs = []
    for _ in range(repeats):
        walls.append(_run(run, phase, nullcontext()))
        timed = _Hook()
        _run(run, phase, timed)
        if timed.steps != described.steps:
            raise ValueError(
                "the model's ops or shapes differ between runs:"
                " create its cache and set its seed inside the recorded function"
            )
        runs.append(timed.times)

    overhead = _overhead_ns()
    rows = _merge(described, [median(call) - overhead for call in zip(*runs, strict=True)])
    labels = dict.fromkeys(row["phase"] for row in rows)
    return Workload(rows, {it: round(median(wall[it] for wall in walls)) for it in labels})
