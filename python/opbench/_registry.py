"""The functions that this process offers."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


class Skip(Exception):
    """Raise this, with a reason, for a case that a function cannot run."""


@dataclass(frozen=True)
class Contender:
    function: Callable[..., Any]
    setup: Callable[[Any], Any] | None
    context: Callable[[], AbstractContextManager[Any]]
    packed: bool


# By op, name and device.
CONTENDERS: dict[tuple[str, str, str], Contender] = {}


def peer(
    op: str,
    *,
    name: str | None = None,
    device: Literal["cpu", "cuda"] = "cpu",
    setup: Callable[[Any], Any] | None = None,
    context: Callable[[], AbstractContextManager[Any]] = nullcontext,
    packed: bool = False,
) -> Callable[[Function], Function]:
    """Registers a function as a contender for `op`, under `name` or else its own.

    Its arguments are matched by name with the case's inputs, outputs and parameters, and with
    `threads`. If it returns a callable, only that is timed. `setup` converts each tensor before
    the function gets it, untimed: for instance `torch.from_numpy`. All calls run inside
    `with context():`, which is entered untimed. If it is `packed`, a `#[packed]` tensor `w` comes
    as the bytes of its blocks, and the argument `w_format` says which they are.
    """
    if not isinstance(op, str):
        raise TypeError('name the op, as in @opbench.peer(op="dot")')
    if device not in ("cpu", "cuda"):
        raise ValueError(f'the device must be "cpu" or "cuda", not {device!r}')

    def register(function: Function) -> Function:
        key = (op, name or function.__name__, device)
        if not key[1] or "/" in key[1]:
            raise ValueError(f"{key[1]!r} cannot be part of a case's id")
        if key in CONTENDERS:
            raise ValueError(f"{op} already has a contender named {key[1]} on {device}")
        CONTENDERS[key] = Contender(function, setup, context, packed)
        return function

    return register


def threads() -> int:
    """How many threads the Rust side uses."""
    return int(os.environ.get("OPBENCH_THREADS") or os.cpu_count() or 1)
