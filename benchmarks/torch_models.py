"""The models that the PyTorch backend is measured on, with their published weights."""

from collections.abc import Callable
from typing import Any

import timm
import torch
import transformers
from torch import nn

TOKENS = 128
Case = tuple[Any, Callable[[int], Any]]  # a model, and what makes a batch for it


def images(batch: int) -> Any:
    return torch.randn(batch, 3, 224, 224)


def tokens(batch: int) -> Any:
    return torch.randint(1000, 20_000, (batch, TOKENS))


def resnet() -> Case:
    return timm.create_model("resnet18.a1_in1k", pretrained=True), images


def vit() -> Case:
    name = "google/vit-base-patch16-224"
    return transformers.ViTForImageClassification.from_pretrained(name), images


def distilbert() -> Case:
    return transformers.AutoModel.from_pretrained("distilbert/distilbert-base-uncased"), tokens


def gpt2() -> Case:
    return transformers.AutoModel.from_pretrained("openai-community/gpt2"), tokens


def memory_bound() -> Case:
    """With random weights."""
    channels = 32

    def depthwise(size: int) -> Any:
        return nn.Conv2d(channels, channels, size, padding=size // 2, groups=channels)

    model = nn.Sequential(
        *(depthwise(3), nn.BatchNorm2d(channels), nn.ReLU6()),
        *(depthwise(3), nn.GroupNorm(8, channels), nn.SiLU(), nn.MaxPool2d(2)),
        *(depthwise(5), nn.BatchNorm2d(channels), nn.Hardswish(), nn.AvgPool2d(3, 2, 1)),
        *(depthwise(3), nn.GroupNorm(1, channels), nn.GELU(), nn.AdaptiveAvgPool2d(1)),
    )
    return model, lambda batch: torch.randn(batch, channels, 112, 112)


MODELS = {each.__name__: each for each in (resnet, vit, distilbert, gpt2, memory_bound)}
