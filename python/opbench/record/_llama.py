"""Mappings for the ops that the Llama-style models of `transformers` write out in Python.

Models use the same names for different maths. So each mapper first tries its module or function on
random numbers, and compares the answer with that of the example's op.
"""

import inspect
import math
import sys
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ._calls import tensors_in
from ._mappings import Key, Mapper, attention
from ._workload import Row

# Wide enough for models in `bf16`.
TOLERANCE = 0.02


def llama_mappings() -> dict[Key, Mapper]:
    """They keep state, so each recording needs its own."""
    rope = _Rope()
    return {
        "transformers*RMSNorm": _rms_norm,
        "transformers*RotaryEmbedding": rope.note_angles,
        "transformers*.apply_rotary_pos_emb": rope.map,
        "transformers*.eager_attention_forward": _written_out_attention,
        "transformers*.sdpa_attention_forward": _masked_grouped_attention,
    }


def attention_registries() -> list[dict[str, Any]]:
    """Models call `sdpa_attention_forward` through this table, and not through a global."""
    interface = getattr(sys.modules.get("transformers.modeling_utils"), "AttentionInterface", None)
    return [getattr(interface, "_global_mapping", {})]


def _random_like(*tensors: Tensor) -> list[Tensor]:
    # The model's own random numbers must be the same in every run.
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(it.shape, generator=generator, device="cpu").to(it) for it in tensors]


def _call_with(call: SimpleNamespace, **changes: Tensor) -> Any:
    """Calls the module or the function again, with some arguments replaced."""
    function = getattr(call.self, "forward", call.self)
    bound = inspect.signature(function).bind_partial()
    bound.arguments.update({key: it for key, it in vars(call).items() if key != "self"} | changes)
    return function(*bound.args, **bound.kwargs)


def _agree(answer: Any, expected: Tensor) -> bool:
    if not isinstance(answer, Tensor) or answer.shape != expected.shape:
        return False
    return bool((answer.float() - expected).norm() <= TOLERANCE * expected.norm())


def _tensor_names(call: SimpleNamespace) -> list[str]:
    return [name for name, it in vars(call).items() if list(tensors_in([it]))]


def _rms_norm(call: SimpleNamespace) -> Row | None:
    gain = getattr(call.self, "weight", None)
    eps = getattr(call.self, "variance_epsilon", getattr(call.self, "eps", None))
    names = _tensor_names(call)
    if gain is None or not isinstance(eps, float) or len(names) != 1:
        return None
    x = getattr(call, names[0])
    if not isinstance(x, Tensor) or gain.shape != x.shape[-1:]:
        return None
    # With equal scales and no mean, a norm over groups or a layer norm would pass.
    (noise,) = _random_like(x)
    probe = (noise + 1) * torch.linspace(1, 4, len(gain)).to(x)
    normal = functional.rms_norm(probe.float(), gain.shape, eps=eps)
    answer = _call_with(call, **{names[0]: probe})
    # Gemma stores its gain less one.
    if not any(_agree(answer, normal * (gain.float() + offset)) for offset in (0, 1)):
        return None
    return {"op": "rms_norm", "tokens": math.prod(x.shape[:-1]), "width": len(gain), "eps": eps}


class _Rope:
    """`apply_rotary_pos_emb` gets only sines and cosines. The module that made them knows more."""

    def __init__(self) -> None:
        self._past = 0
        self._base = 1e4

    def note_angles(self, call: SimpleNamespace) -> None:
        positions = getattr(call, "position_ids", None)
        if isinstance(positions, Tensor) and positions.numel() > 0:
            self._past = max(0, int(positions[..., 0].max()))
        config = getattr(call.self, "config", None)
        # Later releases of transformers moved the base into `rope_parameters`.
        parameters = getattr(config, "rope_parameters", None) or {}
        parameters = parameters.get(getattr(call, "layer_type", None)) or parameters
        base = parameters.get("rope_theta", getattr(config, "rope_theta", None))
        if isinstance(base, int | float):
            self._base = float(base)

    def map(self, call: SimpleNamespace) -> Row | None:
        if _tensor_names(call) != ["q", "k", "cos", "sin"] or not _turns_halves(call):
            return None
        tokens = call.cos.shape[1]
        dim = call.q.shape[-1]
        # The heads of `q` and `k` turn alike, so the op takes them together.
        heads = (call.q.numel() + call.k.numel()) // (tokens * dim)
        row = {"op": "rope", "tokens": tokens, "heads": heads, "dim": dim}
        return row | {"past": self._past, "base": self._base}


def _turns_halves(call: SimpleNamespace) -> bool:
    """Whether element `i` of each head's first half turns with element `i` of its second."""
    head_axis = getattr(call, "unsqueeze_dim", 1)
    if head_axis not in (1, 2) or call.cos.dim() != 3 or call.cos.numel() == 0:
        return False
    _, tokens, width = call.cos.shape
    half = call.q.shape[-1] // 2
    token_axis = 3 - head_axis
    fits = (
        it.dim() == 4 and it.shape[token_axis] == tokens and it.shape[-1] == 2 * half
        for it in (call.q, call.k)
    )
    if width not in (half, 2 * half) or not all(fits):
        return False
    q, k, angles = _random_like(call.q, call.k, call.cos[..., :half])
    table = angles.repeat(1, 1, width // half)
    answers = _call_with(call, q=q, k=k, cos=table.cos(), sin=table.sin())
    angles = angles.float().unsqueeze(head_axis)
    cos, sin = angles.cos(), angles.sin()

    def turned(x: Tensor) -> Tensor:
        a, b = x.float().chunk(2, -1)
        return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)

    return len(answers) == 2 and all(map(_agree, answers, map(turned, [q, k])))


def _written_out_attention(call: SimpleNamespace) -> Row | None:
    """The call includes the copies that `repeat_kv` makes, which a grouped kernel does not need."""
    options = vars(call) | getattr(call, "kwargs", {})
    if not {"query", "key", "value", "attention_mask"} <= options.keys():
        return None
    mask = call.attention_mask
    # A cap on the scores, or a sink, changes the answer too little for the trial to show it.
    has_extras = options.get("softcap") is not None or options.get("s_aux") is not None
    if has_extras or call.query.dim() != 4 or not isinstance(mask, Tensor | None):
        return None
    as_op = SimpleNamespace(
        query=call.query,
        key=call.key,
        value=call.value,
        attn_mask=None if mask is None else mask[..., : call.key.shape[-2]],
        dropout_p=options.get("dropout", 0),
        is_causal=False,
        scale=options.get("scaling"),
    )
    row = attention(as_op)
    if row is None:
        return None
    q, k, v = _random_like(call.query, call.key, call.value)
    seen = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool, device=q.device).tril(row["past"])
    expected = functional.scaled_dot_product_attention(
        q.float(), k.float(), v.float(), seen, enable_gqa=True
    )
    answer = _call_with(call, query=q, key=k, value=v)[0]
    return row if _agree(answer, expected.transpose(1, 2)) else None


def _masked_grouped_attention(call: SimpleNamespace) -> Row | None:
    """Only with a mask does the function hide the groups from PyTorch's op."""
    if call.attention_mask is None or call.key.shape[:-2] == call.query.shape[:-2]:
        return None
    return _written_out_attention(call)
