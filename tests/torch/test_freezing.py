"""`options={"freeze": True}`, and that nothing is frozen without it."""

import gc
import weakref

import pytest
import torch
from eager_mode import (
    agree,
    agree_in_training,
    assert_same,
    calls,
    compiled,
    plans,
    with_statistics,
)
from torch import nn, randn


def network():
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten()
    return with_statistics(nn.Sequential(*layers, nn.Linear(32, 10), nn.BatchNorm1d(10)))


def test_normalizations_are_folded_into_packed_weights():
    layers = calls(agree(network(), randn(5, 3, 4, 4), freeze=True))
    assert [[len(it.spec.shape) for it in call.stage.inputs] for call in layers] == [
        [4, 5, 1],
        [4, 5, 1],
    ]


def test_weights_are_packed_once():
    model, x = compiled(network(), freeze=True), randn(5, 3, 4, 4)
    with plans() as made:
        model(x)

    def kept():
        return [id(it.result) for constant in made[0].constants for it in constant._kept.values()]

    before = kept()
    model(x)
    assert len(before) == 4 and kept() == before


def test_a_write_through_data_is_seen_without_freezing():
    model, x = network(), randn(5, 3, 4, 4)
    fast = compiled(model)
    fast(x)
    for tensor in model.state_dict().values():
        tensor.data *= 2
    assert_same(fast(x), model(x))


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.load_state_dict(network().state_dict()),
        lambda model: model[1].running_mean.add_(1),
        lambda model: (model.train()(randn(5, 3, 4, 4) * 5), model.eval()),
        lambda model: torch.utils.swap_tensors(model[0].bias, nn.Parameter(randn(8))),
        lambda model: setattr(model[0].weight, "data", randn(8, 3, 3, 3)),
        lambda model: setattr(model[4], "weight", nn.Parameter(randn(10, 32))),
    ],
)
def test_other_changes_are_seen_with_freezing(change):
    model, x = network(), randn(5, 3, 4, 4)
    fast = compiled(model, freeze=True)
    fast(x)
    change(model)
    assert_same(fast(x), model(x))


@pytest.mark.parametrize("fused", [False, True])
def test_the_step_of_an_optimizer_is_seen(fused):
    model, x = nn.Linear(200, 100), randn(5, 200)
    fast = compiled(model, freeze=True)
    fast(x)
    model.weight.grad = randn(100, 200)
    torch.optim.AdamW(model.parameters(), 0.1, fused=fused).step()
    assert_same(fast(x), model(x))


def test_writes_to_a_buffer_of_inference_mode_are_seen():
    with torch.inference_mode():
        model, x = nn.Module(), randn(5, 200)
        model.state = nn.Buffer(randn(200, 100))
        fast = compiled(lambda x: x @ model.state, freeze=True)
        fast(x)
        model.state.add_(1)
        assert_same(fast(x), x @ model.state)


def test_weights_that_are_rearranged_or_tied():
    weight = nn.Parameter(randn(3, 8, 4))
    agree(lambda x: x @ weight.mT.reshape(12, 8) @ weight.view(12, 8).T, randn(5, 12), freeze=True)


def test_modules_that_share_a_graph_keep_their_own_weights_and_free_them():
    models, x = [network(), network()], randn(5, 3, 4, 4)
    fast = compiled(lambda model, x: model(x), freeze=True)
    with plans() as made:
        for model in models * 2:
            assert_same(fast(model, x), model(x))
    (plan,) = made
    packed = [weakref.ref(kept.result) for kept in plan.constants[0]._kept.values()]
    del model, models[1]
    gc.collect()
    assert [each() is None for each in packed] == [False, True]


class Table(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.count = nn.Parameter(randn(4)), nn.Buffer(torch.zeros(()))

    def forward(self, x):
        self.count.add_(1)
        return self.weight * 2, x * self.weight.exp() + self.count


def test_results_are_fresh_and_changing_buffers_are_not_frozen():
    model, x = Table(), randn(4)
    fast = compiled(model, freeze=True)
    fast(x)[0].zero_()
    assert_same(fast(x), (model.weight * 2, x * model.weight.exp() + 2))


def test_in_inference_mode():
    with torch.inference_mode():
        agree(network(), randn(5, 3, 4, 4), freeze=True)


def test_training_is_not_frozen():
    agree_in_training(network(), randn(5, 3, 4, 4), freeze=True)
