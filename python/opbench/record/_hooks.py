"""The hooks that see a run's calls: one describes them, and the other times them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from threading import get_ident
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from ._calls import OpCall, PythonCall, tensors_in
from ._mappings import Mapper
from ._memory import Memory, owner_of, region_of
from ._patches import Intercepted
from ._phases import PHASES, now
from ._rows import Description, apply, row_of, with_result_type
from ._traffic import Traffic, op_traffic, plain_traffic


class Step(NamedTuple):
    """What must be equal in all runs for their times to belong to one call."""

    phase: str
    op: Any
    """None for a module or a function."""
    shapes: list[Any]


def _step(op: Any, args: tuple[Any, ...]) -> Step:
    return Step(PHASES.get().current, op, [it.shape for it in tensors_in(args)])


class Hook(TorchDispatchMode):  # type: ignore[misc]
    """PyTorch turns a hook off while the hook runs, so it sees no op inside another."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self._thread = get_ident()
        self._is_in_call = False

    def __torch_dispatch__(
        self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        with self._in_call():
            return self._op(op, args, kwargs or {})

    def intercept(self, call: Intercepted) -> Any:
        """Makes a call of a module or a function that has a mapper."""
        if self._is_in_call or get_ident() != self._thread:
            return call.run()
        return self._python(call)

    @contextmanager
    def _in_call(self) -> Iterator[None]:
        outer = self._is_in_call
        self._is_in_call = True
        try:
            yield
        finally:
            self._is_in_call = outer

    def _op(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _python(self, call: Intercepted) -> Any:
        raise NotImplementedError


class _Read(NamedTuple):
    owner: Any
    size: int


class Describer(Hook):
    """Makes the rows. That work would disturb the caches in a timed run."""

    def __init__(self, mappers: Mapping[str, Mapper]) -> None:
        super().__init__()
        self.calls: list[Description] = []
        self.were_mapped: list[bool] = []
        """For each call of a module or a function that has a mapper."""
        self._mappers = mappers
        self._memory = Memory()
        self._inner_reads: list[_Read] | None = None
        """A list only while a mapped module or function runs."""

    def _op(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = OpCall(op, args, kwargs)
        # These come first, because an op may change its arguments.
        step = _step(op, args)
        ids = [self._memory.identify(it) for it in call.tensors]
        mapper = self._mappers.get(call.name) if self._inner_reads is None else None
        row = row_of(call, apply(mapper, call))

        result = op(*args, **kwargs)
        traffic = op_traffic(call, result)
        self._account(ids, traffic)
        if self._inner_reads is None:
            self._add(
                step, Description(step.phase, with_result_type(row, result), ids, traffic.reads)
            )
        else:
            self._inner_reads += map(_Read, map(owner_of, call.tensors), traffic.reads)
        return result

    def _python(self, call: Intercepted) -> Any:
        named = PythonCall(call.match.name, call.target, call.args, call.kwargs)
        with self._in_call(), _disable_current_modes():
            mapped = apply(call.match.mapper, named)
        self.were_mapped.append(mapped is not None)
        if mapped is None:
            return call.run()
        step = _step(None, call.args)
        ids = [self._memory.identify(it) for it in named.tensors]
        row = row_of(named, mapped)

        # The inner ops get no rows, but they tell how much of each tensor is read.
        inner_reads = self._inner_reads = []
        try:
            with self._in_call():
                result = call.run()
        finally:
            self._inner_reads = None
        traffic = plain_traffic(named, result)
        reads = [_read_from(it, inner_reads) for it in named.tensors]
        if not any(reads):
            # The work bypassed the dispatcher, as that of an extension may.
            reads = traffic.reads
            self._account(ids, traffic)
        self._add(step, Description(step.phase, with_result_type(row, result), ids, reads))
        return result

    def _account(self, ids: list[int | None], traffic: Traffic) -> None:
        self._memory.read(ids, traffic.reads)
        for write in traffic.writes:
            self._memory.write(write.tensor, write.size)

    def _add(self, step: Step, description: Description) -> None:
        self.steps.append(step)
        self.calls.append(description)


def _read_from(tensor: torch.Tensor, reads: list[_Read]) -> int:
    owner = owner_of(tensor)
    size: int = region_of(tensor).size
    return min(size, sum(it.size for it in reads if it.owner is owner))


class Timer(Hook):
    """Runs no mapper. It takes their answers from the run that was described."""

    def __init__(self, were_mapped: list[bool]) -> None:
        super().__init__()
        self.times: list[int] = []
        self._were_mapped = iter(were_mapped)

    def _op(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._time(_step(op, args), op, args, kwargs)

    def _python(self, call: Intercepted) -> Any:
        if not next(self._were_mapped, False):
            return call.run()
        # With the hook off, the inner ops take as long as they do in the model.
        with self._in_call(), _disable_current_modes():
            return self._time(_step(None, call.args), call.original, call.args, call.kwargs)

    def _time(
        self, step: Step, run: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        start = now()
        result = run(*args, **kwargs)
        self.times.append(now() - start)
        self.steps.append(step)
        return result
