"""One call of a PyTorch op as a row of the file."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from ._mappings import Mapper
from ._workload import Row

_PREFIXES = {"bfloat": "bf", "float": "f", "uint": "u", "int": "i", "complex": "c"}


def tensors_in(values: Iterable[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def _spelling(dtype: torch.dtype) -> str:
    name = str(dtype).removeprefix("torch.")
    kind = name.rstrip("0123456789")
    return _PREFIXES.get(kind, kind) + name.removeprefix(kind)


@dataclass(frozen=True)
class Call:
    op: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def arguments(self) -> dict[str, Any]:
        """All arguments by name. The dispatcher leaves out those that have their default."""
        defaults = {it.name: it.default_value for it in self.op._schema.arguments}
        return defaults | dict(zip(defaults, self.args, strict=False)) | self.kwargs

    def row(self, mappings: Mapping[str, Mapper]) -> Row:
        """`dtype` is None if the call takes no tensor."""
        name = self.op._schema.name
        arguments = self.arguments()
        tensors = list(tensors_in(arguments.values()))
        shapes = [list(it.shape) for it in tensors]
        strides = [list(it.stride()) if it.layout == torch.strided else [] for it in tensors]
        dtypes = [_spelling(it.dtype) for it in tensors]

        # The mappings describe dense ops, so a sparse product must not become `linear`.
        is_dense = all(it.layout == torch.strided for it in tensors)
        mapper = mappings.get(name) if is_dense else None
        mapped = mapper(SimpleNamespace(**arguments)) if mapper else None
        if mapped is None:
            mapped = {"op": name, "shapes": shapes, "strides": strides}
        elif "op" not in mapped:
            raise ValueError(f"the mapping of {name} must give a key 'op', but gave {mapped}")
        others = {key: it for key, it in arguments.items() if not list(tensors_in([it]))}
        return {
            "op": mapped["op"],
            "dtype": dtypes[0] if dtypes else None,
            **mapped,
            "_source": self.op.name(),
            "_shapes": shapes,
            "_strides": strides,
            "_dtypes": dtypes,
            "_arguments": ", ".join(f"{key}={it}" for key, it in others.items()),
        }


def with_result_type(row: Row, result: Any) -> Row:
    """An op that takes no tensor, such as `arange`, has the type of its result."""
    if row["dtype"] is not None:
        return row
    for tensor in tensors_in([result]):
        return row | {"dtype": _spelling(tensor.dtype)}
    return {key: value for key, value in row.items() if key != "dtype"}
