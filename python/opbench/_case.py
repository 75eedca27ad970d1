"""One function with one case's arguments."""

import inspect
import json
import math
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from time import perf_counter_ns, process_time_ns
from typing import Any

import numpy as np

from . import _inputs, _results
from ._clocks import Call, CudaClock, clock_for
from ._feeds import Feed, Tensors
from ._inputs import Tensor
from ._memory import CANARY, Guard, check_margins
from ._registry import CONTENDERS, Skip, threads
from ._sets import LEARNING_CALLS, ArgumentSet, WorkingCopy, size_of, waiting, warm
from ._sparse import Sparse

# More fresh copies of in-place inputs than this would push each other out of the cache.
LAP_BYTES = 256 << 10
# A larger fresh input is not warmed before its call, unless it is an activation in a model.
WARM_BYTES = 512 << 10

# Makes some calls, and gives their nanoseconds.
Run = Callable[[int], float]


class Case:
    def __init__(self, folder: Path, fill: int) -> None:
        record = json.loads((folder / "case.json").read_bytes())
        op, name, device = record["op"], record["contender"], record["device"]
        contender = CONTENDERS.get((op, name, device.partition(":")[0]))
        if contender is None:
            raise Skip(f"this peer has no {op}/{name} on {device}")
        self._contender = contender
        self._signature = inspect.signature(contender.function)
        self._clock = clock_for(device, folder)
        self._cold = record.get("cache") == "cold"
        self._call_ns = math.inf

        inputs, outs = record.get("inputs", {}), record.get("outputs", {})
        infos = inputs | outs
        formats = {f"{n}_format": info["packed"] for n, info in infos.items() if "packed" in info}
        plain = {"threads": threads()} | formats | record["params"]
        taken = self._match([*infos, *plain])
        self._tensors = {
            n: _inputs.load(folder, n, infos[n], CANARY if n in outs else fill)
            for n in taken
            if n in infos
        }
        self._infos = infos
        self._plain = {n: plain[n] for n in taken if n not in infos}
        self._poison = {n: _inputs.copy(self._tensors[n]) for n in outs if n in taken}
        self._in_place = [n for n in inputs if inputs[n].get("in_place")]
        self._written = self._in_place + list(outs)
        # case.json does not say how the two kinds interleave, so the function's order counts.
        if self._in_place and outs and set(self._written) <= set(taken):
            self._written.sort(key=taken.index)
        self._in_place = [n for n in self._in_place if n in taken]
        self._guards: dict[str, Guard] = {}
        for n in inputs.keys() & taken:
            self._guard(n)

        self._feeds: dict[int, Feed] = {}
        # By the `id` of the large in-place input that each stands for.
        self._copies: dict[int, WorkingCopy] = {}
        self._returns_call = False
        self.set_up()
        with contender.context():
            first = _results.wait(self._next_call(self._first)())
        self._clock.synchronize()
        self._returns_call = callable(first)
        if self._returns_call:
            self._first.call = first
        else:
            # That was a real call, which has overwritten the poison.
            self.spoil(None)
            self.set_up()

    def set_up(self) -> None:
        """Converts the tensors, and has a function that returns a call do so."""
        self._first = self._make_set(self._tensors, self._plain)

    def add_feed(self, request: dict[str, Any]) -> None:
        def make_set(others: Tensors) -> ArgumentSet:
            made = self._make_set(others, self._first.arguments) if others else self._first
            # This shows what the calls change, so that no sample has to find that out.
            with self._contender.context():
                for _ in range(LEARNING_CALLS if self._in_place else 0):
                    _results.wait(self._next_call(made)())
            return made

        self._feeds[request["feed"]] = Feed.load(request, self._tensors, self._infos, make_set)

    def _make_set(self, tensors: Tensors, known: dict[str, Any]) -> ArgumentSet:
        """`known` has the arguments that the set shares with others."""
        converted = {n: self._convert(it) for n, it in tensors.items() if n not in self._in_place}
        tensors, arguments = self._tensors | tensors, known | converted
        call = self._bind(arguments)
        # With an in-place input, each call is bound and set up anew.
        if self._returns_call and not self._in_place:
            with self._contender.context():
                call = call()
        return ArgumentSet(tensors, arguments, call)

    def refill(self, folder: Path, name: str) -> None:
        """Overwrites an input where it lies, if the function takes it."""
        if name in self._tensors:
            self._check_inputs()
            _inputs.overwrite(self._tensors[name], _inputs.load(folder, name, self._infos[name], 0))
            self._guard(name)
            self._copies.clear()

    def spoil(self, share: float | None) -> None:
        """Poisons the outs: all elements, or the one that lies `share` of the way into each."""
        for name, poison in self._poison.items():
            out = self._tensors[name]
            if share is None:
                _inputs.overwrite(out, poison)
                self._renew_copy(self._first.arguments[name], out)
                continue
            poisoned = _inputs.buffers(name, poison)
            for label, array in _inputs.buffers(name, out).items():
                if array.size > 0:
                    index = np.unravel_index(int(share * array.size), array.shape)
                    array[index] = poisoned[label][index]

    def answer(self) -> list[Tensor]:
        """Calls once, and gives the outs and in-place inputs, then the returned values."""
        copies = {name: _inputs.copy(self._tensors[name]) for name in self._in_place}
        arguments = self._first.arguments | {n: self._convert(it) for n, it in copies.items()}
        with self._contender.context():
            call = self._call_on(arguments) if copies else self._first.call
            # The call may use any stream, and so may the copies before and after it.
            self._clock.synchronize()
            returned = call()
            self._clock.synchronize()
            returned = _results.flatten(returned)
        self._check_inputs()
        for name, argument in ({n: self._tensors[n] for n in self._poison} | copies).items():
            for label, array in _inputs.buffers(name, argument).items():
                check_margins(label, array)
        written = _results.flatten([arguments.get(name) for name in self._written])
        # `np.add(a, b, out=out)` and its like return their output, which is no further result.
        returned = [value for value in returned if not any(_is_same(value, w) for w in written)]
        results = []
        for name in self._written:
            if name in arguments:
                results += _results.flatten(arguments[name])
            elif returned:
                results.append(returned.pop(0))
            else:
                raise TypeError(f"the function must take `{name}` or return it")
        return [_results.to_host(value) for value in results + returned]

    def sample(self, lead_in: int, calls: int, singly: bool, feed: int | None) -> dict[str, Any]:
        """The time of `calls` calls after `lead_in` untimed ones, and what else is known."""
        run = partial(self._run, Feed.of_one(self._first) if feed is None else self._feeds[feed])
        with self._contender.context():
            if isinstance(self._clock, CudaClock):
                self._clock.is_singly = singly
                return self._sample_on_gpu(self._clock, run, lead_in, calls)
            return self._sample_on_host(run, lead_in, calls)

    def perform(self, feed: int, layer: int, traffic: dict[str, int]) -> float:
        """Times one call of a model."""
        sets = [next(self._feeds[feed].by_layer[layer])]
        call, clock = partial(self._lap, self._feeds[feed], sets, traffic), self._clock
        with self._contender.context():
            ns = call()
            while isinstance(clock, CudaClock) and (clock.take_void() or not clock.is_warm()):
                ns = call()
            return ns

    def _sample_on_host(self, run: Run, lead_in: int, calls: int) -> dict[str, Any]:
        run(lead_in)
        cpu_start, start = process_time_ns(), perf_counter_ns()
        ns = run(calls)
        # Between the laps, this thread has kept one core busy.
        untimed = perf_counter_ns() - start - ns
        cpu_ns = process_time_ns() - cpu_start - untimed
        # Emptying the caches uses all cores, and a pool may spin through a longer pause.
        return {"ns": ns} if self._cold or untimed > ns else {"ns": ns, "cpu_ns": cpu_ns}

    def _sample_on_gpu(
        self, clock: CudaClock, run: Run, lead_in: int, calls: int
    ) -> dict[str, Any]:
        while not clock.is_warm():
            run(1)
        run(lead_in)
        ns = run(calls)
        while clock.take_void():
            ns = run(calls)
        return {"ns": ns, "gpu": clock.readings}

    def _run(self, feed: Feed, count: int) -> float:
        varying = sum(size_of(self._tensors[n]) for n in {*self._in_place, *feed.warm})
        longest = 1 if self._cold or feed.traffic else self._lap_bytes(feed) // max(varying, 1)
        total = 0.0
        while count > 0:
            size = max(1, min(self._clock.lap(self._call_ns), longest, count))
            total += self._lap(feed, list(islice(feed.turns, size)), feed.traffic)
            count -= size
        return total

    def _lap_bytes(self, feed: Feed) -> int:
        """On a GPU, a lap on fresh values must be as long as one on repeated ones."""
        clock = self._clock
        return clock.l2_bytes // 4 if isinstance(clock, CudaClock) and feed.warm else LAP_BYTES

    def _lap(self, feed: Feed, sets: list[ArgumentSet], traffic: dict[str, int] | None) -> float:
        calls = [waiting(self._next_call(it)) for it in sets]
        if traffic:
            self._clock.pass_over(traffic)
        for tensor in (it.tensors[name] for it in sets for name in feed.warm):
            if traffic or size_of(tensor) <= WARM_BYTES:
                warm(tensor)
        if self._cold:
            self._clock.evict()
        ns = self._clock.time(calls)
        self._call_ns = max(ns, 1) / len(sets)
        return ns

    def _next_call(self, chosen: ArgumentSet) -> Call:
        if not self._in_place:
            return chosen.call
        fresh = {name: self._convert(self._fresh(chosen, name)) for name in self._in_place}
        return self._call_on(chosen.arguments | fresh)

    def _fresh(self, chosen: ArgumentSet, name: str) -> _inputs.Argument:
        # A lap of several calls needs a copy for each.
        if 2 * size_of(chosen.tensors[name]) <= LAP_BYTES:
            return _inputs.copy(chosen.tensors[name])
        original = chosen.tensors[name]
        if id(original) not in self._copies:
            self._copies[id(original)] = WorkingCopy(original)
        return self._copies[id(original)].fresh(chosen)

    def _call_on(self, arguments: dict[str, Any]) -> Call:
        """Set-up may have copied an in-place input, so it runs again for each fresh one."""
        call = self._bind(arguments)
        return call() if self._returns_call else call

    def _match(self, known: list[str]) -> list[str]:
        """The function's arguments that the case supplies."""
        for name, parameter in self._signature.parameters.items():
            if name not in known and parameter.default is parameter.empty:
                raise TypeError(f"the case has no `{name}`; it has {', '.join(known)}")
        return [name for name in self._signature.parameters if name in known]

    def _convert(self, argument: _inputs.Argument) -> Any:
        setup = self._contender.setup
        if setup is None:
            return argument
        return list(map(setup, argument)) if isinstance(argument, list) else setup(argument)

    def _renew_copy(self, converted: Any, tensor: _inputs.Argument) -> None:
        """If `setup` has copied an out, to a GPU say, gives the copy the out's values too."""
        if isinstance(tensor, np.ndarray) and converted is not tensor:
            if isinstance(converted, np.ndarray):
                converted[...] = self._convert(tensor)
            elif hasattr(converted, "copy_") and converted.data_ptr() != tensor.ctypes.data:
                converted.copy_(self._convert(tensor))

    def _bind(self, arguments: dict[str, Any]) -> Call:
        # Positional arguments are quicker to pass.
        bound = self._signature.bind_partial()
        bound.arguments.update(arguments)
        return partial(self._contender.function, *bound.args, **bound.kwargs)

    def _guard(self, name: str) -> None:
        for label, array in _inputs.buffers(name, self._tensors[name]).items():
            self._guards[label] = Guard(label, array)

    def _check_inputs(self) -> None:
        """A function that sorts its input, say, would have less to do from the second call on."""
        for guard in self._guards.values():
            guard.check()


def _is_same(value: Any, written: Any) -> bool:
    """Whether `value` is `written`, or a view of all of it, from any library."""
    if value is written:
        return True
    a, b = _results.to_host(value), _results.to_host(written)
    if isinstance(a, Sparse) or isinstance(b, Sparse):
        return False
    return (a.ctypes.data, a.nbytes) == (b.ctypes.data, b.nbytes)
