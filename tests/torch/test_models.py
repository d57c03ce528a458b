"""Whole architectures, with no fallback."""

import pytest
import torch
from eager_mode import agree, assert_same, compiled, plans
from small_models import MODELS, distilbert, gpt2
from torch import nn


@pytest.mark.parametrize("freeze", [False, True], ids=["loose", "frozen"])
@pytest.mark.parametrize("make", MODELS)
def test_a_model_matches_eager_mode(make, freeze):
    agree(*make(), freeze=freeze)


@pytest.mark.parametrize("make", [distilbert, gpt2])
def test_padded_batches_of_any_size_are_compiled_once(make):
    model, _ = make()
    fast = compiled(model, dynamic=True, freeze=True)
    with plans() as made:
        for batch, length in [(3, 11), (2, 40), (5, 2)]:
            tokens = torch.randint(99, (batch, length))
            mask = (torch.arange(length) < torch.randint(1, length + 1, (batch, 1))).long()
            assert_same(fast(tokens, attention_mask=mask), model(tokens, attention_mask=mask))
    assert len(made) == 1


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_layers_that_pytorch_runs_as_one_operator(norm_first):
    layer = nn.TransformerEncoderLayer(16, 2, 24, batch_first=True, norm_first=norm_first).eval()
    for parameter in layer.parameters():
        parameter.normal_(0, 0.3)

    def function(x, padding, order):
        layers = layer(x), layer(x, order), layer(x, src_key_padding_mask=padding)
        weighted = layer.self_attn(
            x, x, x, padding, attn_mask=order, average_attn_weights=norm_first
        )
        return layers, weighted, layer.self_attn(x, x, x, need_weights=False)[0]

    padding = torch.arange(5) > torch.tensor([[4], [1], [2]])
    agree(function, torch.randn(3, 5, 16), padding, torch.ones(5, 5, dtype=torch.bool).triu(1))
