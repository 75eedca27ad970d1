"""Sets of inputs that calls take in turn: fresh values, or the weights of a model's layers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from time import perf_counter_ns
from typing import Any

from . import _inputs
from ._inputs import Argument
from ._sets import ArgumentSet

Tensors = dict[str, Argument]


@dataclass
class Feed:
    turns: Iterator[ArgumentSet]
    by_layer: list[Iterator[ArgumentSet]]
    # The tensors that are brought into the caches before a call.
    warm: list[str]
    # Comes before each call of a sample in a model.
    traffic: dict[str, int] | None = None

    @staticmethod
    def of_one(only: ArgumentSet) -> "Feed":
        return Feed(cycle([only]), [], [])

    @staticmethod
    def load(
        request: dict[str, Any],
        loaded: Tensors,
        infos: dict[str, Any],
        make_set: Callable[[Tensors], ArgumentSet],
    ) -> "Feed":
        """`make_set` takes the tensors that are not those of the `loaded` case."""
        folder, layers, start = Path(request["folder"]), request["layers"], perf_counter_ns()
        drawn: dict[tuple[str, int, int], Argument] = {}

        def tensor(name: str, values: int, copy: int) -> Argument:
            if (name, values, copy) not in drawn:
                drawn[name, values, copy] = (
                    _inputs.load(folder, f"{name}@{values}", infos[name], 0)
                    if values > 0
                    else _inputs.copy(loaded[name], 0)
                )
            return drawn[name, values, copy]

        sets: list[ArgumentSet] = []
        for draws in request["sets"]:
            is_whole = len(sets) > 1 and len(sets) % layers == 0
            if is_whole and perf_counter_ns() - start > request["patience_ns"]:
                break
            taken = {name: draw for name, draw in draws.items() if name in loaded}
            sets.append(make_set({name: tensor(name, **draw) for name, draw in taken.items()}))

        fresh = {name for name, _, _ in drawn}
        in_model = request["traffic"] is not None
        warm = [n for n in loaded if n not in request["weights"] and (in_model or n in fresh)]
        by_layer: list[Iterator[ArgumentSet]] = [cycle(sets[at::layers]) for at in range(layers)]
        return Feed(cycle(sets), by_layer, warm, request["traffic"])
