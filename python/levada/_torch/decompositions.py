"""Which of PyTorch's own decompositions bring a graph to the operators that Levada lowers."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions

from levada._torch import fused_layers
from levada._torch.operators import operator_for

aten = torch.ops.aten

_BEYOND_CORE = [
    aten._addmm_activation,
    aten._batch_norm_no_update,
    aten._batch_norm_with_update_functional,
    aten._native_batch_norm_legit_functional,
    aten._upsample_nearest_exact1d,
    aten._upsample_nearest_exact2d,
    aten._upsample_nearest_exact3d,
    aten.addmv,
    aten.batch_norm_backward,
    aten.dist,
    aten.grid_sampler_2d,
    aten.linalg_vector_norm,
    aten.narrow_copy,
    aten.native_batch_norm,
    aten.permute_copy,
    aten.upsample_bicubic2d,
    aten.view_copy,
]


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """An operator with a lowering of its own stays whole, which is also quicker to trace."""
    table = {**_core_aten_decompositions_post_autograd(), **get_decompositions(_BEYOND_CORE)}
    table[aten._native_multi_head_attention.default] = fused_layers.multi_head_attention
    table[aten._transformer_encoder_layer_fwd.default] = fused_layers.encoder_layer
    return {op: function for op, function in table.items() if operator_for(op) is None}
