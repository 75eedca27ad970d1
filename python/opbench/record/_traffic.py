"""About how many bytes of each tensor a call reads and writes."""

import re
from typing import NamedTuple

import torch
from torch import Tensor

from ._calls import Call, OpCall, tensors_in
from ._memory import owner_of, region_of

# These look only at the shape or the type of their tensors.
_METADATA = re.compile(
    r"\w+_like|new_\w+|(sym_)?(size|stride|numel|storage_offset|is_contiguous)|dim|result_type"
    r"|is_(same_size|set_to|pinned|coalesced|complex|floating_point)|_nnz"
)
# These look only at the shape or the type of their second tensor.
_LIKE_OTHER = re.compile(r"to|type_as|reshape_as")
# These read from their first tensor as much as they return.
_LOOKUPS = re.compile(r"embedding|index_select|index|gather|take|take_along_dim|narrow_copy")
# In place, these touch as much of their first tensor as another argument holds.
_SCATTERS = re.compile(
    r"index_(copy|put|add|reduce)_|_index_put_impl_|scatter(_add|_reduce)?_|put_"
)
# These write their first tensor without reading it.
_OVERWRITES = re.compile(r"copy_|fill_|zero_|normal_|uniform_|random_")


class Write(NamedTuple):
    tensor: Tensor
    size: int


class Traffic(NamedTuple):
    reads: list[int]
    """One for each of the call's tensors."""
    writes: list[Write]


def _size(tensor: Tensor) -> int:
    return region_of(tensor).size


def plain_traffic(call: Call, result: object) -> Traffic:
    """Unless it returns only views, a call reads all its tensors and writes its results."""
    # Whether `reshape` or `to` copies depends on its arguments, so the schema cannot tell.
    owners = [owner_of(it) for it in call.tensors]
    results = list(tensors_in([result]))
    fresh = [it for it in results if not any(owner_of(it) is owner for owner in owners)]
    if results and not fresh:
        return Traffic([0] * len(owners), [])
    return Traffic([_size(it) for it in call.tensors], [Write(it, _size(it)) for it in fresh])


def op_traffic(call: OpCall, result: object) -> Traffic:
    name = call.name.removeprefix("aten::")
    if torch.Tag.inplace_view in call.op.tags:
        return Traffic([0] * len(call.tensors), [])
    reads, writes = plain_traffic(call, result)
    if call.op._schema.is_mutable:
        reads, changes = _in_place(name, call)
        writes += changes
    if _METADATA.fullmatch(name):
        reads = [0] * len(reads)
    elif _LIKE_OTHER.fullmatch(name):
        reads[1:] = [0] * len(reads[1:])
    elif _LOOKUPS.fullmatch(name):
        reads[0] = min(reads[0], sum(it.size for it in writes))
    elif name == "embedding_bag":
        table, indices, *_ = call.tensors
        reads[0] = min(reads[0], indices.numel() * table.shape[1] * table.element_size())
    elif name == "lift_fresh":
        # `torch.tensor` fills its result before the dispatcher sees it.
        writes = [Write(it, _size(it)) for it in call.tensors]
    return Traffic(reads, writes)


def _in_place(name: str, call: OpCall) -> Traffic:
    reads = []
    writes = []
    for argument in call.op._schema.arguments:
        for tensor in tensors_in([call.arguments[argument.name]]):
            size = _size(tensor)
            if argument.alias_info is None or not argument.alias_info.is_write:
                reads.append(size)
                continue
            if _SCATTERS.fullmatch(name):
                # One new row must not make a whole static cache count as just written.
                most = max(it.numel() for it in call.tensors[1:])
                size = min(size, most * tensor.element_size())
            reads.append(0 if argument.is_out or _OVERWRITES.fullmatch(name) else size)
            writes.append(Write(tensor, size))
    return Traffic(reads, writes)
