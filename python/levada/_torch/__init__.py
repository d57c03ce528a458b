"""The backend of `torch.compile`, which PyTorch finds through an entry point."""

import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd

from levada import _core
from levada._options import Options, is_disabled, resolve
from levada._torch.decompositions import decompositions
from levada._torch.reading import fix_filter_sizes, read, steady_inputs
from levada._torch.running import CompiledGraph

_core.prefer_openmp_of(os.path.join(os.path.dirname(torch.__file__), "lib", "libtorch_cpu.so"))


def backend(
    module: torch.fx.GraphModule,
    examples: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
    name: str | None = None,
) -> Any:
    """`mode` and `name` are Inductor's, and change nothing here."""
    freezes = _freezes(options or {})
    if is_disabled():
        return module.forward
    settings = resolve(**dict.fromkeys(Options._fields))

    def forward(traced: torch.fx.GraphModule, _: Any, *, freezes: bool = False) -> CompiledGraph:
        fix_filter_sizes(traced)
        return CompiledGraph(read(traced, steady_inputs() if freezes else None), settings)

    compiler = aot_autograd(
        inference_compiler=functools.partial(forward, freezes=freezes),
        fw_compiler=forward,
        bw_compiler=lambda traced, _: CompiledGraph(read(traced), settings),
        decompositions=decompositions(),
    )
    return compiler(module, examples)


def _freezes(options: Mapping[str, Any]) -> bool:
    if unknown := [key for key in options if key != "freeze"]:
        raise ValueError(f"Levada's only option is 'freeze', not {unknown[0]!r}")
    freezes = options.get("freeze", False)
    if not isinstance(freezes, bool):
        raise TypeError(f"the option 'freeze' must be True or False, not {freezes!r}")
    return freezes
