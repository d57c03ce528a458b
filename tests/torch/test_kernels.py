"""Products, convolutions and attention: their tiles' edges, and what is fused into them."""

import math
import re

import pytest
import torch
import torch.nn.functional as F
from eager_mode import agree, calls, compiled, texts, with_statistics
from torch import nn, randn

both_ways = pytest.mark.parametrize("freeze", [False, True], ids=["loose", "frozen"])


def largest_allocation(text):
    shapes = re.findall(r"allocate c\d+: \w+\[([\d, ]+)\]", text)
    return max(math.prod(map(int, shape.split(","))) for shape in shapes)


@both_ways
@pytest.mark.parametrize(
    ("rows", "terms", "columns"), [(1, 70, 33), (7, 5, 4), (271, 530, 17), (50, 257, 601)]
)
def test_a_product_with_ragged_tiles(rows, terms, columns, freeze):
    agree(nn.Linear(terms, columns), randn(rows, terms), freeze=freeze)


@both_ways
def test_float64_layers(freeze):
    model = nn.Sequential(nn.Conv1d(3, 20, 3), nn.Tanh(), nn.Linear(300, 19)).double()
    agree(model, randn(2, 3, 302).double(), freeze=freeze)


@both_ways
@pytest.mark.parametrize(
    "arguments",
    [
        (3, 20, 7, 2, 3),
        (3, 24, 4, 4),
        (20, 9, 5, 1, 2),
        (300, 40, 3, 2, 1),
        (300, 40, 1),
        (24, 40, 1, 2),
        (32, 24, 3, 1, 2, 2, 4),
        (8, 8, 1, 1, 1),
        (70, 70, 3, 1, 1, 1, 70),
    ],
    ids=str,
)
def test_a_convolution_between_others(arguments, freeze):
    first = nn.Conv2d(3, arguments[0], 1) if arguments[0] > 3 else nn.Identity()
    agree(nn.Sequential(first, nn.Conv2d(*arguments)), randn(2, 3, 13, 14), freeze=freeze)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("size", [3, 7])
def test_windows_in_either_layout(size, layout):
    model = nn.Sequential(
        nn.Conv2d(9, 9, size, 1, 2, groups=9), nn.AvgPool2d(size, 2, 1), nn.ReLU()
    )
    agree(model, randn(2, 9, 15, 21).contiguous(memory_format=layout))


@both_ways
def test_large_layers_that_suit_the_vendor_go_there_with_their_channels_last(freeze):
    layers = nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3, groups=8), nn.BatchNorm2d(32)
    model = with_statistics(nn.Sequential(*layers, nn.ConvTranspose2d(32, 8, 2, 2)))
    (plan,) = agree(model, randn(1, 3, 60, 60), freeze=freeze)
    assert [node.place.module for node in plan.library_calls] == [
        "2 (Conv2d)",
        "4 (ConvTranspose2d)",
    ]
    assert calls([plan])[0].code.lowered.strides[0][1] == 1


def test_windows_over_several_bands():
    model = nn.Sequential(nn.Conv2d(2, 2, 3, 2, 1, groups=2), nn.MaxPool2d(3, 1, 1))
    agree(model, randn(1, 2, 1001, 700))


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.gain = nn.Linear(40, 40), nn.Parameter(randn(40))

    def forward(self, x):
        y = self.linear(x)
        return x + self.gain * y * torch.sigmoid(1.7 * y)


@both_ways
def test_bias_activation_and_residual_are_part_of_the_product(freeze):
    (text,) = texts(agree(Residual(), randn(3, 200, 40), freeze=freeze))
    assert len(re.findall(r"^  map ", text, re.M)) == 1


def test_an_epilogue_sees_through_a_permutation():
    def function(x, w, image):
        return (x @ w).permute(0, 3, 1, 2) + image > 0.5

    assert len(calls(agree(function, randn(2, 3, 5, 16), randn(16, 9), randn(2, 9, 3, 5)))) == 1


def test_an_epilogue_ends_at_a_value_that_others_need():
    def function(x, w):
        y = (x @ w).relu()
        return y.sum(0), y * 2, (y + 1) @ w + y

    agree(function, randn(12, 16), randn(16, 16))


def test_layers_pass_their_channels_last_and_the_result_is_as_in_eager_mode():
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3), nn.ReLU(), nn.MaxPool2d(3, 2, 1), nn.Conv2d(16, 8, 3)
    )
    _, pool, last = calls(agree(model, randn(2, 3, 20, 20)))
    assert pool.layouts[0][1] == last.layouts[0][1] == 1


def block():
    return nn.Sequential(nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU())


@both_ways
def test_repeated_layers_are_compiled_once(freeze):
    def programs(count):
        torch.compiler.reset()
        model = with_statistics(nn.Sequential(*(block() for _ in range(count))))
        return len({call.code for call in calls(agree(model, randn(1, 16, 8, 8), freeze=freeze))})

    assert programs(3) == programs(7)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("queries", "keys"), [(1, 9), (5, 5), (230, 530)])
def test_attention(queries, keys, causal):
    def function(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)

    agree(function, randn(2, 4, queries, 24), randn(2, 2, keys, 24) * 3, randn(2, 2, keys, 24))


@pytest.mark.parametrize("stack", [(2, 3), (3,)], ids=["fused", "decomposed"])
def test_attention_with_rows_that_are_masked_in_part_and_in_full(stack):
    mask = torch.rand(7, 300) > 0.5
    mask[1], mask[2, :280] = False, False

    def function(q, k, mask):
        return F.scaled_dot_product_attention(q, k, k.flip(-1), mask, scale=0.3)

    agree(function, randn(*stack, 7, 16), randn(*stack, 300, 16), mask)


def written_out(q, k, v):
    scores = q @ k.mT / 4 + torch.arange(k.shape[-2]) * 0.01
    order = torch.arange(q.shape[-2])
    return scores.masked_fill(order[:, None] <= order, -math.inf).softmax(-1) @ v


@pytest.mark.parametrize("function", [F.scaled_dot_product_attention, written_out])
def test_attention_never_holds_all_its_scores(function):
    length = 900
    *_, text = texts(agree(function, *randn(3, 1, 2, length, 16)))
    assert "exp" in text and largest_allocation(text) < length * length / 8


def test_scores_that_are_returned_are_computed_in_full():
    def function(q, k):
        weights = (q @ k.mT).softmax(-1)
        return weights @ k, weights

    agree(function, *randn(2, 3, 20, 16))


def test_results_do_not_depend_on_the_number_of_threads():
    model = compiled(nn.TransformerEncoderLayer(64, 2, 1100, batch_first=True).eval())
    x, before = randn(2, 90, 64), torch.get_num_threads()
    try:
        first, second = ((torch.set_num_threads(count), model(x))[1] for count in (1, 3))
    finally:
        torch.set_num_threads(before)
    assert torch.equal(first, second)
