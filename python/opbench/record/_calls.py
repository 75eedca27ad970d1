"""One call of an op, a module or a function, with its arguments by name."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor


def tensors_in(values: Iterable[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)
        elif isinstance(value, dict):
            yield from tensors_in(value.values())


class OpCall:
    """A call that goes through PyTorch's dispatcher."""

    def __init__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.op = op
        self.name: str = op._schema.name
        self.source: str = op.name()
        # The dispatcher leaves out the arguments that have their default.
        defaults = {it.name: it.default_value for it in op._schema.arguments}
        self.arguments = defaults | dict(zip(defaults, args, strict=False)) | kwargs
        self.tensors = list(tensors_in(self.arguments.values()))

    def other_arguments(self) -> dict[str, Any]:
        return _without_tensors(self.arguments)


class PythonCall:
    """A call of a module or a function, which is its argument `self`."""

    def __init__(
        self, name: str, target: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        module: Any = target if isinstance(target, torch.nn.Module) else None
        self.name = self.source = name
        signature = inspect.signature(target if module is None else module.forward)
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        self._given = bound.arguments
        self.arguments = {"self": target} | self._given
        self.tensors = list(tensors_in(self._given.values()))
        if module is not None:
            self.tensors += [*module.parameters(), *module.buffers()]

    def other_arguments(self) -> dict[str, Any]:
        """An object's text may hold its address, which would keep equal calls from merging."""
        plain = bool | int | float | str | torch.dtype | None
        others = _without_tensors(self._given)
        return {
            key: it if isinstance(it, plain) else type(it).__name__ for key, it in others.items()
        }


def _without_tensors(arguments: dict[str, Any]) -> dict[str, Any]:
    return {key: it for key, it in arguments.items() if not list(tensors_in([it]))}


Call = OpCall | PythonCall
