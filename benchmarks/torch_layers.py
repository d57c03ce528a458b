"""Times single layers beside eager mode, which calls oneDNN and MKL, to show who is faster."""

import argparse
import unittest.mock
from typing import Any

import torch
from torch import nn

from levada._torch import vendor_layers
from torch_timing import medians, require_same

ROW = "{:<72}{:>22}{:>12}{:>8}{:>8}  {}"
# Each with the shape of its input.
LAYERS = [
    (nn.Linear(2048, 2048), (1, 2048)),
    (nn.Linear(2048, 2048), (4, 2048)),
    (nn.Linear(2048, 2048), (16, 2048)),
    (nn.Linear(768, 3072), (128, 768)),
    (nn.Linear(3072, 768), (1024, 3072)),
    (nn.Linear(64, 64), (16384, 64)),
    (nn.Linear(1024, 2), (4096, 1024)),
    (nn.Conv2d(3, 64, 7, 2, 3), (1, 3, 224, 224)),
    (nn.Conv2d(16, 16, 3, 1, 1), (1, 16, 224, 224)),
    (nn.Conv2d(32, 32, 3, 1, 1), (1, 32, 128, 128)),
    (nn.Conv2d(64, 3, 3, 1, 1), (1, 64, 128, 128)),
    (nn.Conv2d(64, 64, 3, 1, 1), (4, 64, 56, 56)),
    (nn.Conv2d(512, 512, 3, 1, 1), (1, 512, 7, 7)),
    (nn.Conv2d(512, 512, 3, 1, 1), (8, 512, 7, 7)),
    (nn.Conv2d(256, 64, 1), (4, 256, 56, 56)),
    (nn.Conv2d(128, 128, 3, 1, 1, groups=32), (4, 128, 56, 56)),
    (nn.Conv2d(256, 256, 3, 1, 1, groups=16), (4, 256, 28, 28)),
    (nn.Conv2d(64, 128, 3, 1, 1, groups=64), (4, 64, 56, 56)),
    (nn.Conv2d(144, 144, 3, 1, 1, groups=144), (4, 144, 56, 56)),
    (nn.Conv2d(144, 144, 5, 2, 2, groups=144), (4, 144, 56, 56)),
    (nn.Conv2d(192, 192, 7, 1, 3, groups=192), (4, 192, 28, 28)),
    (nn.Conv2d(64, 64, 13, 1, 6, groups=64), (4, 64, 28, 28)),
    (nn.Conv1d(256, 256, 3, 1, 4, 4), (2, 256, 1000)),
    (nn.Conv3d(16, 32, 3, 1, 1), (2, 16, 24, 24, 24)),
    (nn.ConvTranspose2d(128, 64, 2, 2), (2, 128, 64, 64)),
    (nn.ConvTranspose2d(128, 64, 4, 2, 1), (2, 128, 32, 32)),
    (nn.ConvTranspose2d(64, 3, 4, 2, 1), (8, 64, 32, 32)),
]
TRAINED = [
    (nn.Linear(768, 3072), (256, 768)),
    (nn.Conv2d(64, 64, 3, 1, 1), (4, 64, 56, 56)),
    (nn.Conv2d(144, 144, 3, 1, 1, groups=144), (4, 144, 56, 56)),
]


def compiled(layer: Any, freezes: bool) -> Any:
    return torch.compile(layer, backend="levada", dynamic=False, options={"freeze": freezes})


def with_gradients(layer: Any) -> Any:
    def step(x: Any) -> Any:
        with torch.enable_grad():
            y = layer(x.requires_grad_())
            return torch.autograd.grad(y, [x, *layer.parameters()], y.detach())

    return step


def show(layer: Any, shape: tuple[int, ...], trains: bool) -> None:
    torch.compiler.reset()
    x = torch.randn(shape)
    if x.ndim == 4 and shape[1] > 3:  # as the layer before would leave it
        x = x.contiguous(memory_format=torch.channels_last)
    runners = {"eager": layer, "loose": compiled(layer, False), "frozen": compiled(layer, True)}
    if trains:
        runners = {name: with_gradients(runner) for name, runner in runners.items()}
    passed_on: list[bool] = []

    def watched(*arguments: Any, choose: Any = vendor_layers.is_faster_there) -> bool:
        passed_on.append(choose(*arguments))
        return False

    with unittest.mock.patch.object(vendor_layers, "is_faster_there", watched):
        for runner in runners.values():
            require_same(runner(x), runners["eager"](x))
    found = medians(runners, x, seconds=1)
    gains = (f"{found['eager'] / found[name]:.2f}" for name in ("loose", "frozen"))
    name = str(layer).replace("kernel_size=", "").replace(" ", "")[:60] + " trained" * trains
    choice = "the library" if any(passed_on) else "Levada"
    print(ROW.format(name, str(shape), f"{1000 * found['eager']:.2f}", *gains, choice), flush=True)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("The speed-up of Levada's own kernels, without and with freezing\n")
    print(ROW.format("layer", "input", "eager (ms)", "loose", "frozen", "who gets it"))
    with torch.no_grad():
        for trains, layers in ((False, LAYERS), (True, TRAINED)):
            for layer, shape in layers:
                show(layer, shape, trains)


if __name__ == "__main__":
    main()
