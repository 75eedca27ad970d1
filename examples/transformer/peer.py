"""PyTorch's versions of the ops. A function takes its op's tensors and parameters by name."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

import opbench

Call = Callable[[], Tensor]


def op(function: Callable[..., Call]) -> None:
    opbench.peer(
        op=function.__name__, name="torch", setup=torch.from_numpy, context=torch.inference_mode
    )(function)


@op
def linear(
    x: Tensor, w: Tensor, b: Tensor, y: Tensor, bias: bool, weight_layout: str = "nk"
) -> Call:
    """`nn.Linear` stores its weights as `nk`, and GPT-2's `Conv1D` as `kn`."""
    if weight_layout == "nk":
        added = b if bias else None
        return lambda: functional.linear(x, w, added, out=y)
    if bias:
        return lambda: torch.addmm(b, x, w, out=y)
    return lambda: torch.mm(x, w, out=y)


@op
def softmax(x: Tensor, y: Tensor) -> Call:
    return lambda: torch.softmax(x, -1, out=y)


@op
def rms_norm(x: Tensor, gain: Tensor, eps: float) -> Call:
    return lambda: functional.rms_norm(x, gain.shape, gain, eps)


@op
def rope(x: Tensor, past: int, tokens: int, dim: int, base: float, y: Tensor) -> Call:
    """Its table of angles is set-up, as that of the tuned version is."""
    rates = base ** (-torch.arange(0, dim, 2, dtype=torch.float64) / dim)
    angles = torch.arange(past, past + tokens)[:, None, None] * rates
    sin, cos = angles.sin().float(), angles.cos().float().repeat(1, 1, 2)
    (a, b), (first, second) = x.chunk(2, -1), y.chunk(2, -1)

    def call() -> Tensor:
        torch.mul(x, cos, out=y)
        first.addcmul_(b, sin, value=-1)
        second.addcmul_(a, sin)
        return y

    return call


@op
def attention(q: Tensor, k: Tensor, v: Tensor, past: int, tokens: int) -> Call:
    """Only a batch gets the fused kernel. One token needs no mask, nor does a whole prompt."""
    hidden = torch.full((tokens, past + tokens), -torch.inf).triu(past + 1)
    is_square = past == 0
    mask = None if is_square or tokens == 1 else hidden
    is_grouped = len(k) < len(q)
    q, k, v = q[None], k[None], v[None]
    attend = functional.scaled_dot_product_attention
    return lambda: attend(q, k, v, mask, is_causal=is_square, enable_gqa=is_grouped)[0]


opbench.serve()
