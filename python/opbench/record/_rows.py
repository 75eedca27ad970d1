"""Calls as the rows of the file."""

import json
from collections import defaultdict
from statistics import fmean
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch

from ._calls import Call, tensors_in
from ._mappings import Mapper
from ._workload import Row

_PREFIXES = {"bfloat": "bf", "float": "f", "uint": "u", "int": "i", "complex": "c"}


class Description(NamedTuple):
    """One call. Calls with the same phase and row are merged, whatever memory they use."""

    phase: str
    row: Row
    ids: list[int | None]
    reads: list[int]


def _spelling(dtype: torch.dtype) -> str:
    name = str(dtype).removeprefix("torch.")
    kind = name.rstrip("0123456789")
    return _PREFIXES.get(kind, kind) + name.removeprefix(kind)


def apply(mapper: Mapper | None, call: Call) -> Row | None:
    """The op and parameters that the mapper gives the call."""
    # The mappings describe dense ops, so a sparse product must not become `linear`.
    if mapper is None or any(it.layout != torch.strided for it in call.tensors):
        return None
    mapped = mapper(SimpleNamespace(**call.arguments))
    if mapped is not None and "op" not in mapped:
        raise ValueError(f"the mapping of {call.name} must give a key 'op', but gave {mapped}")
    return mapped


def row_of(call: Call, mapped: Row | None) -> Row:
    """`dtype` is None if the call takes no tensor."""
    shapes = [list(it.shape) for it in call.tensors]
    strides = [list(it.stride()) if it.layout == torch.strided else [] for it in call.tensors]
    dtypes = [_spelling(it.dtype) for it in call.tensors]
    if mapped is None:
        mapped = {"op": call.name, "shapes": shapes, "strides": strides}
    return {
        "op": mapped["op"],
        "dtype": dtypes[0] if dtypes else None,
        **mapped,
        "_source": call.source,
        "_shapes": shapes,
        "_strides": strides,
        "_dtypes": dtypes,
        "_arguments": ", ".join(f"{key}={it}" for key, it in call.other_arguments().items()),
    }


def with_result_type(row: Row, result: Any) -> Row:
    """An op that takes no tensor, such as `arange`, has the type of its result."""
    if row["dtype"] is not None:
        return row
    for tensor in tensors_in([result]):
        return row | {"dtype": _spelling(tensor.dtype)}
    return {key: value for key, value in row.items() if key != "dtype"}


def merge(calls: list[Description], times: list[float]) -> list[Row]:
    """One row for all equal calls of a phase, in the order of their first call."""
    orders: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for position, call in enumerate(calls):
        orders[call.phase, json.dumps(call.row)].append(position)
    rows = []
    for (phase, text), order in orders.items():
        row = json.loads(text)
        measured_ns = max(1, round(fmean(times[it] for it in order)))
        counts = {"phase": phase, "calls": len(order), "measured_ns": measured_ns}
        reads_by_tensor = zip(*(calls[it].reads for it in order), strict=True)
        sequence = {
            "_order": order,
            "_tensors": [calls[it].ids for it in order],
            "_bytes": [round(fmean(reads)) for reads in reads_by_tensor],
        }
        rows.append({"op": row["op"]} | counts | row | sequence)
    return rows
