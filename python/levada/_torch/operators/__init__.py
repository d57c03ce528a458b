"""How each ATen operator is written in the IR, a family to a module."""

import importlib

from levada._torch.operators.registry import operator_for

__all__ = ["operator_for"]

for _family in (
    "attention",
    "convolution",
    "creation",
    "indexing",
    "normalization",
    "pointwise",
    "pooling",
    "products",
    "reductions",
    "views",
):
    importlib.import_module(f"{__name__}.{_family}")
