"""The schedule for GPUs: on PoCL with tensors of the host's, or with LEVADA_TEST_TARGET=cuda on the
GPU's own."""

import os

import pytest
import torch
import torch.nn.functional as F
from eager_mode import agree, agree_in_training, calls, texts, with_statistics
from torch import nn, randn
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from levada import _core
from levada._options import Options
from levada._torch.building import Code
from levada._torch.decompositions import decompositions
from levada._torch.planning import plan
from levada._torch.reading import read
from levada._torch.sizes import Sizes

TARGET = os.environ.get("LEVADA_TEST_TARGET", "opencl")
DEVICE = "cpu" if TARGET.startswith("opencl") else "cuda"


@pytest.fixture(autouse=True)
def on_the_device(monkeypatch):
    if DEVICE == "cpu":
        monkeypatch.setenv("LEVADA_TARGET", TARGET)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # for eager mode
    previous = _core.set_offload_threshold(0)
    yield
    _core.set_offload_threshold(previous)


def convolutional():
    layers = (
        nn.Conv2d(3, 8, 3, 2, 1, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
    )
    more = nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.GroupNorm(2, 8), nn.AdaptiveAvgPool2d(1)
    return with_statistics(nn.Sequential(*layers, *more, nn.Flatten(), nn.Linear(8, 5))), randn(
        2, 3, 17, 16
    )


def transformer():
    layer = nn.TransformerEncoderLayer(32, 2, 48, activation="gelu", batch_first=True)
    return nn.Sequential(nn.Embedding(50, 32), layer).eval(), torch.randint(50, (2, 11))


@pytest.mark.parametrize(
    ("make", "options"),
    [(convolutional, {"freeze": True}), (transformer, {}), (transformer, {"dynamic": True})],
)
def test_a_model_runs_in_kernels(make, options):
    model, x = make()
    before = _core.device_traffic()
    made = agree(model.to(DEVICE), x.to(DEVICE), **options)
    assert all(call.code.target.startswith(TARGET) for call in calls(made))
    assert _core.device_traffic()["launches"] - before["launches"] >= len(calls(made))


def test_attention_goes_in_bands():
    def function(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)

    (text,) = texts(agree(function, *randn(3, 1, 2, 600, 16, device=DEVICE)))
    assert "grid" in text and "600, 600" not in text


def test_gradients():
    model = nn.Sequential(
        nn.Conv2d(2, 4, 3), nn.Tanh(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(16, 3)
    )
    agree_in_training(model.to(DEVICE), randn(3, 2, 6, 6, device=DEVICE))


def test_cuda_tensors_are_planned_for_cuda(monkeypatch):
    def function(q, w):
        attention = torch.ops.aten._scaled_dot_product_efficient_attention.default
        return torch.softmax(attention(q, q, q, None, False)[0] @ w, -1)

    with FakeTensorMode():
        inputs = torch.empty(2, 2, 16, 8, device="cuda:1"), torch.empty(8, 8, device="cuda:1")
        traced = make_fx(function, decompositions(), tracing_mode="fake")(*inputs)
    traced.graph.eliminate_dead_code()
    traced.graph.output_node().args = ([traced.graph.output_node().args[0]],)
    monkeypatch.setattr(Code, "build", lambda *_: None)  # which would need that device
    made = plan(read(traced), Options(), False, Sizes(()))
    assert not any(made.causes.values())
    assert [call.code.target for call in calls([made])] == ["cuda:1"] * 3
    assert all(call.code.optimized().kernels() for call in calls([made]))
