"""The layers that go to oneDNN, through PyTorch. `benchmarks/torch_layers.py` gives the grounds."""

from levada._torch.graph import Node


def is_faster_there(node: Node) -> bool:
    return False
