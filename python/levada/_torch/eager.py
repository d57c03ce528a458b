"""Running a node in PyTorch, and passing tensors to and from compiled code without a copy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from levada import _core
from levada._torch.coverage import DTYPES
from levada._torch.graph import Node, Value, mapped
from levada._torch.sizes import Sizes

_NUMPY_DTYPES = {dtype: np.dtype(name) for dtype, name in DTYPES.items()}


def run_node(node: Node, values: dict[Value, Any], sizes: Sizes) -> list[Any]:
    def tensor(value: Value) -> Any:
        values[value] = as_tensor(values[value], value)  # so that all its users get one object
        return values[value]

    args, kwargs = mapped((node.args, node.kwargs), tensor, lambda scalar: sizes[scalar.expr])
    op = node.op
    if node.origin is not None and isinstance(op, torch._ops.OpOverload):
        names = [formal.name for formal in op._schema.arguments if formal.kwarg_only]
        count = len(op._schema.arguments) - len(names)
        args, kwargs = args[:count], dict(zip(names, args[count:], strict=False))
    result = op(*args, **kwargs)
    # A result of which tracing tells nothing stays whole.
    is_single = len(node.results) == 1 and (type(result) is torch.Tensor or not node.result.spec)
    return [result] if is_single else tree_leaves(result)


def as_tensor(held: Any, value: Value) -> Any:
    if type(held) is not np.ndarray or value.spec is None:
        return held
    if held.size == 0:  # NumPy's strides would be lost
        return torch.empty(held.shape, dtype=value.spec.dtype, device=value.spec.device)
    return torch.from_numpy(held).to(value.spec.device)


def as_argument(held: Any) -> Any:
    """`Tensor.numpy` would forbid resizing the tensor, for good."""
    if type(held) is np.ndarray:
        return held
    if not held.is_cpu:
        return held.detach()
    dtype = _NUMPY_DTYPES[held.dtype]
    return _core.borrowed_array(held, held.data_ptr(), dtype, held.shape, held.stride())


def with_strides(tensor: torch.Tensor, strides: Sequence[int]) -> torch.Tensor:
    copy = torch.empty_strided(tensor.shape, strides, dtype=tensor.dtype, device=tensor.device)
    distinct = tuple(slice(1 if stride == 0 else None) for stride in strides)
    copy[distinct] = tensor.detach()[distinct]
    return copy
