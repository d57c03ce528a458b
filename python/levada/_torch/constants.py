"""The results of a frozen graph's work on weights, kept for as long as those weights last."""

from __future__ import annotations

import ctypes
import functools
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from levada._torch.eager import run_node, with_strides
from levada._torch.graph import Graph, Value
from levada._torch.sizes import Sizes

_MOST_BYTES_COMPARED = 1 << 15
_constants: weakref.WeakSet[Constant] = weakref.WeakSet()


class _Kept(NamedTuple):
    stamps: list[Any]
    result: torch.Tensor
    watchers: list[Any]  # each forgets this when a weight's memory goes


class Constant:
    """One value. Modules of one class share a graph, so it is kept for each set of weights."""

    def __init__(self, value: Value, graph: Graph) -> None:
        self.value = value
        needed, seen = [value], {value}
        for each in needed:
            if each in graph.producers:
                needed += (new := set(graph.producers[each].operands) - seen)
                seen |= new
        nodes = {graph.producers[each] for each in needed if each in graph.producers}
        self._nodes = sorted(nodes, key=graph.positions.__getitem__)
        self._sources = [each for each in needed if each not in graph.producers]
        self._kept: dict[tuple[int, ...], _Kept] = {}  # by the addresses of the weights
        _constants.add(self)
        _watch_optimizers()

    def find(self, values: dict[Value, Any]) -> torch.Tensor:
        weights = [values[source] for source in self._sources]
        key, stamps = tuple([each.data_ptr() for each in weights]), list(map(_stamp, weights))
        kept = self._kept.get(key)
        if kept is None or kept.stamps != stamps:
            forget = functools.partial(_forget, weakref.ref(self), key)
            watchers = [weakref.ref(each.untyped_storage(), forget) for each in weights]
            kept = self._kept[key] = _Kept(stamps, self._compute(weights), watchers)
        return kept.result

    def _compute(self, weights: Sequence[torch.Tensor]) -> torch.Tensor:
        values = dict(zip(self._sources, weights, strict=True))
        with torch.no_grad():
            for node in self._nodes:
                for value, made in zip(
                    node.results, run_node(node, values, Sizes(())), strict=True
                ):
                    # The copy that a later view counts on may have been dropped.
                    is_as_traced = not value.spec or made.stride() == value.spec.strides
                    values[value] = (
                        made if is_as_traced else with_strides(made, value.tensor.strides)
                    )
        return values[self.value]


def _stamp(weight: torch.Tensor) -> Any:
    """PyTorch counts most writes, but not those to running statistics or to inference tensors."""
    if weight.nbytes <= _MOST_BYTES_COMPARED and weight.is_cpu and weight.is_contiguous():
        return ctypes.string_at(weight.data_ptr(), weight.nbytes)
    if not weight.is_inference():
        return id(weight), weight._version
    return id(weight) if isinstance(weight, torch.nn.Parameter) else object()  # it equals nothing


def _forget(owner: weakref.ref[Constant], key: tuple[int, ...], _: object) -> None:
    if constant := owner():
        constant._kept.pop(key, None)


@functools.cache
def _watch_optimizers() -> None:
    """Nor does it count the writes of a fused optimizer."""

    def after_step(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        groups = [group["params"] for group in optimizer.param_groups if group.get("fused")]
        if torch.compiler.is_compiling() or not groups:
            return
        changed = {weight.data_ptr() for group in groups for weight in group}
        for constant in list(_constants):
            for key in [key for key in list(constant._kept) if not changed.isdisjoint(key)]:
                constant._kept.pop(key, None)

    register_optimizer_step_post_hook(after_step)
