"""The layers that `torch.nn` runs as one operator in inference, and PyTorch does not decompose."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_PADDING_MASK = 1  # by batch and key. The other kinds broadcast as they are.


def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    weights: Tensor,
    biases: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    query, key, value = (
        functional.linear(*each).unflatten(-1, (heads, -1)).transpose(1, 2)
        for each in zip((query, key, value), weights.chunk(3), biases.chunk(3), strict=True)
    )
    scores = query @ key.mT / math.sqrt(width // heads)
    if mask is not None:
        hidden = mask[:, None, None] if mask_type == _PADDING_MASK else mask
        scores = scores.masked_fill(hidden.to(torch.bool), -math.inf)
    shares = scores.softmax(-1)
    result = functional.linear((shares @ value).transpose(1, 2).flatten(2), out_weight, out_bias)
    if not need_weights:
        return result, None
    return result, shares.mean(1) if average_attn_weights else shares


def encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    projections, (uses_gelu, normalizes_first, eps) = rest[:4], rest[4:7]
    first_norm, second_norm, widening, narrowing = (rest[k : k + 2] for k in range(7, 15, 2))
    mask, mask_type = (*rest[15:], None, None)[:2]

    def attend(y: Tensor) -> Tensor:
        arguments: tuple[Any, ...] = (*projections, mask, False, False, mask_type)
        return multi_head_attention(y, y, y, width, heads, *arguments)[0]

    def feed_forward(y: Tensor) -> Tensor:
        activate = functional.gelu if uses_gelu else functional.relu
        return functional.linear(activate(functional.linear(y, *widening)), *narrowing)

    for layer, (weight, bias) in ((attend, first_norm), (feed_forward, second_norm)):
        if normalizes_first:
            x = x + layer(functional.layer_norm(x, [width], weight, bias, eps))
        else:
            x = functional.layer_norm(x + layer(x), [width], weight, bias, eps)
    return x
