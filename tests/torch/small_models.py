"""Published architectures, small and with random weights. Each gives a model and its input."""

import timm
import torch
import transformers
from eager_mode import with_statistics


def resnet():
    model = timm.create_model("resnet18", channels=(16, 24, 32, 40), zero_init_last=False)
    return with_statistics(model), torch.randn(2, 3, 48, 48)


def vit():
    sizes = {"hidden_size": 48, "intermediate_size": 80, "num_attention_heads": 3}
    config = transformers.ViTConfig(**sizes, num_hidden_layers=2, image_size=48)
    return transformers.ViTForImageClassification(config).eval(), torch.randn(2, 3, 48, 48)


def distilbert():
    config = transformers.DistilBertConfig(
        vocab_size=99, dim=48, hidden_dim=80, n_heads=3, n_layers=2
    )
    return transformers.DistilBertModel(config).eval(), torch.randint(99, (2, 19))


def gpt2():
    config = transformers.GPT2Config(vocab_size=99, n_embd=48, n_head=3, n_layer=2, use_cache=False)
    return transformers.GPT2LMHeadModel(config).eval(), torch.randint(99, (2, 19))


MODELS = [resnet, vit, distilbert, gpt2]
