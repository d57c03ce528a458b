"""The line and the module that a node of an FX graph came from."""

import functools
import re

import torch

from levada._torch.graph import Place

NOWHERE = Place("<graph>", 0, "graph")
_FRAME = re.compile(r'File "(.*)", line (\d+), in (.*)')


def place_of(node: torch.fx.Node) -> Place | None:
    frame = _innermost_frame(node.meta.get("stack_trace") or "")
    modules = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack")
    if not modules:
        return frame
    path, kind = list(modules.values())[-1]
    # Dynamo spells a path as the source that reaches it, such as L['self'].layers[0].
    steps = [step for step in re.findall(r"\w+", path) if step not in ("getattr", "_modules")][2:]
    name = getattr(kind, "__name__", str(kind))
    module = f"{'.'.join(steps)} ({name})" if steps else name
    # A trace leaves out PyTorch's own frames, which may be all that there are.
    if frame is None and (code := getattr(getattr(kind, "forward", None), "__code__", None)):
        return Place(code.co_filename, code.co_firstlineno, module)
    return (frame or NOWHERE)._replace(module=module)


@functools.lru_cache(maxsize=1024)
def _innermost_frame(trace: str) -> Place | None:
    frames = _FRAME.findall(trace)
    return Place(frames[-1][0], int(frames[-1][1]), frames[-1][2]) if frames else None
