"""Runs a model with and without the hooks."""

import gc
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from statistics import median
from typing import Any

import torch

from ._hooks import Describer, Hook, Timer
from ._llama import attention_registries, llama_mappings
from ._mappings import MAPPINGS, Key, Mapper
from ._patches import Patches
from ._phases import PHASES, Phases
from ._rows import merge
from ._workload import Workload


def _run(
    run: Callable[[], object], first_phase: str, hook: AbstractContextManager[Any]
) -> Counter[str]:
    """Gives the wall time of each phase."""
    collecting = gc.isenabled()
    gc.disable()
    # In inference mode, `linear` and attention reach the hook whole and not as their parts.
    with torch.inference_mode(), hook:
        phases = Phases(first_phase)
        token = PHASES.set(phases)
        try:
            run()
            phases.switch(first_phase)
        finally:
            PHASES.reset(token)
            if collecting:
                gc.enable()
    return phases.wall_ns


def _overhead_ns() -> float:
    """The time that the hook reports for an op that does next to nothing."""
    x = torch.zeros(1)
    hook = Timer([])
    _run(lambda: [torch.ops.aten.alias.default(x) for _ in range(200)], "", hook)
    return median(hook.times)


def _split(mappings: Mapping[Any, Mapper]) -> tuple[dict[str, Mapper], dict[Key, Mapper]]:
    """The mappers of ops, and those of modules and functions. The user's override the built-in."""
    of_ops = {key: it for key, it in mappings.items() if isinstance(key, str) and "::" in key}
    others = {key: it for key, it in mappings.items() if key not in of_ops}
    for key, mapper in llama_mappings().items():
        others.setdefault(key, mapper)
    return {**MAPPINGS, **of_ops}, others


def record(
    model: Callable[..., object],
    *args: Any,
    phase: str = "forward",
    warmup: int = 2,
    repeats: int = 5,
    mappings: Mapping[Any, Mapper] | None = None,
) -> Workload:
    """Records `model(*args)`, which runs many times and must call the same ops each time.

    `phase` labels the ops outside any `with phase(...)`. `mappings` adds to the built-in ones. Its
    keys are names of ops, modules, classes of modules, functions, or patterns of their names.
    """
    if warmup < 0 or repeats < 1:
        raise ValueError("warmup must be at least 0, and repeats at least 1")

    def run_plainly() -> Counter[str]:
        return _run(lambda: model(*args), phase, nullcontext())

    for _ in range(warmup):
        run_plainly()
    # The warm-up comes first, because it may import functions that have a mapper.
    op_mappers, python_mappers = _split(mappings or {})
    patches = Patches(python_mappers, attention_registries())

    def run_under(hook: Hook) -> None:
        with patches.diverting(hook.intercept):
            # The model may be a function with a mapper, and it is not called through a global.
            _run(lambda: patches.stand_in(model)(*args), phase, hook)

    described = Describer(op_mappers)
    run_under(described)
    if not described.steps:
        raise ValueError("the model called no PyTorch op")

    # Both kinds of run alternate, so that a change in the machine's speed affects both.
    walls = []
    runs = []
    for _ in range(repeats):
        walls.append(run_plainly())
        timed = Timer(described.were_mapped)
        run_under(timed)
        if timed.steps != described.steps:
            raise ValueError(
                "the model's ops or shapes differ between runs:"
                " create its cache and set its seed inside the recorded function"
            )
        runs.append(timed.times)

    overhead = _overhead_ns()
    # A module or a function runs with the hook off, so its time has no such overhead.
    times = [
        median(samples) - (0 if step.op is None else overhead)
        for step, samples in zip(described.steps, zip(*runs, strict=True), strict=True)
    ]
    rows = merge(described.calls, times)
    labels = dict.fromkeys(row["phase"] for row in rows)
    return Workload(rows, {it: round(median(wall[it] for wall in walls)) for it in labels})
