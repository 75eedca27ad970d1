"""From PyTorch's ops to opbench's ops and their parameters."""

import math
from collections.abc import Callable, Mapping
from types import MappingProxyType, SimpleNamespace

import torch
from torch import Tensor

from ._workload import Row

Mapper = Callable[[SimpleNamespace], Row | None]
"""Takes a call's arguments by name. Gives `op` and its parameters, or None."""

Key = str | Callable[..., object]
"""A module, a class of modules, a function, or a pattern of their names."""


def _product(x: Tensor, weights: Tensor, bias: Tensor | None) -> Row | None:
    """`weights` is `[k, n]`. Its strides tell how it is stored."""
    k, n = weights.shape
    if weights.T.is_contiguous():
        layout = "nk"
    elif weights.is_contiguous():
        layout = "kn"
    else:
        return None
    return {
        "op": "linear",
        "tokens": math.prod(x.shape[:-1]),
        "k": k,
        "n": n,
        "bias": bias is not None,
        "weight_layout": layout,
    }


def _linear(call: SimpleNamespace) -> Row | None:
    return _product(call.input, call.weight.T, call.bias) if call.weight.dim() == 2 else None


def _mm(call: SimpleNamespace) -> Row | None:
    return _product(call.self, call.mat2, None)


def _matmul(call: SimpleNamespace) -> Row | None:
    return _product(call.self, call.other, None) if call.other.dim() == 2 else None


def _addmm(call: SimpleNamespace) -> Row | None:
    adds_bias = call.alpha == call.beta == 1 and call.self.shape == call.mat2.shape[1:]
    return _product(call.mat1, call.mat2, call.self) if adds_bias else None


def _softmax(call: SimpleNamespace) -> Row | None:
    x = call.self
    if x.dim() == 0 or call.dim not in (-1, x.dim() - 1) or call.dtype not in (None, x.dtype):
        return None
    return {"op": "softmax", "tokens": math.prod(x.shape[:-1]), "words": x.shape[-1]}


def _norm(op: str, call: SimpleNamespace, eps: float) -> Row | None:
    if call.weight is None:
        return None
    tokens = math.prod(call.input.shape[: -len(call.normalized_shape)])
    return {"op": op, "tokens": tokens, "width": math.prod(call.normalized_shape), "eps": eps}


def _rms_norm(call: SimpleNamespace) -> Row | None:
    # PyTorch's default is the epsilon of the type that it computes in.
    default = torch.finfo(torch.promote_types(call.input.dtype, torch.float32)).eps
    return _norm("rms_norm", call, default if call.eps is None else call.eps)


def _layer_norm(call: SimpleNamespace) -> Row | None:
    row = _norm("layer_norm", call, call.eps)
    return row and row | {"bias": call.bias is not None}


def _is_causal(call: SimpleNamespace, tokens: int, past: int) -> bool:
    """Whether each token sees exactly the past ones, the new ones before it, and itself."""
    mask = call.attn_mask
    if mask is None:
        # `is_causal` aligns the first query with the first key, so it hides a past.
        return past == 0 if call.is_causal else tokens == 1
    seen = torch.ones(tokens, past + tokens, dtype=torch.bool, device=mask.device).tril(past)
    if mask.dtype == torch.bool:
        return bool((mask == seen).all())
    # Models hide a key with minus infinity or with the least finite number.
    return bool(torch.where(seen, mask == 0, mask <= torch.finfo(mask.dtype).min).all())


def _are_groups(heads: list[int], kv_heads: list[int]) -> bool:
    """Whether the batches are equal, and each head of keys serves as many heads of queries."""
    if len(heads) != len(kv_heads) or heads[:-1] != kv_heads[:-1] or 0 in kv_heads:
        return False
    return math.prod(heads) % math.prod(kv_heads) == 0


def attention(call: SimpleNamespace) -> Row | None:
    *heads, tokens, dim = call.query.shape
    *kv_heads, keys, _ = call.key.shape
    past = keys - tokens
    matches = (
        past >= 0
        and call.key.shape == call.value.shape == (*kv_heads, keys, dim)
        and _are_groups(heads, kv_heads)
        and call.dropout_p == 0
        and (call.scale is None or math.isclose(call.scale, dim**-0.5, rel_tol=1e-6))
        and _is_causal(call, tokens, past)
    )
    if not matches:
        return None
    # The heads of a batch are independent, as those of one sequence are.
    row = {"op": "attention", "tokens": tokens, "heads": math.prod(heads)}
    return row | {"kv_heads": math.prod(kv_heads), "dim": dim, "past": past}


MAPPINGS: Mapping[str, Mapper] = MappingProxyType(
    {
        "aten::addmm": _addmm,
        "aten::layer_norm": _layer_norm,
        "aten::linear": _linear,
        "aten::matmul": _matmul,
        "aten::mm": _mm,
        "aten::rms_norm": _rms_norm,
        "aten::scaled_dot_product_attention": attention,
        "aten::softmax": _softmax,
    }
)
