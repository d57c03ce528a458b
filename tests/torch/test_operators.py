"""Each family of operators against eager mode, with fixed sizes and with dynamic ones."""

import math

import pytest
import torch
import torch.nn.functional as F
from eager_mode import agree, agree_in_training, compiled
from torch import randint, randn

CASES = {}


def case(make_inputs, *, trains=True):
    def register(function):
        CASES[function.__name__] = function, make_inputs, trains
        return function

    return register


def channels_last(*shape):
    return randn(shape).contiguous(memory_format=torch.channels_last)


@case(lambda: [randn(3, 5, 7)])
def sums(x):
    return x.sum(), x.sum((0, 2)), x.sum(1, True), x.mean(), x.mean(-1), (x > 0).sum(0), x.cumsum(1)


@case(lambda: [randn(3, 5, 7)], trains=False)
def other_reductions(x):
    truths = (x > 1).any(), (x > 1).any(1), (x > -1).all(2), (x > 1).any((0, 1))
    return *truths, x.prod(), x.prod(1), x.cumprod(0), x.sum(0, dtype=torch.float64), x.logsumexp(1)


@case(lambda: [randn(3, 5, 7)])
def extremes(x):
    return (
        x.amax((0, 1)),
        x.amin(2),
        x.max(),
        x.min(),
        *x.max(1),
        *x.min(0),
        x.argmax(),
        x.argmin(1),
    )


@case(lambda: [torch.tensor([[1, math.nan, 3, math.nan], [2, 2, 0, 0]])], trains=False)
def extremes_with_ties_and_nans(x):
    return *x.max(1), *x.min(1), x.argmax(0), x.amax()


@case(lambda: [randn(3, 5, 7) + 100])
def spreads(x):
    return x.var(), x.var(1, correction=0), x.std((0, 2)), *torch.var_mean(x, 2), x.norm(dim=1)


@case(lambda: [torch.tensor(2.0), randn(0, 3)], trains=False)
def no_axes_and_no_elements(x, empty):
    single = x.sum(0), x.amax(), x.argmax(), x.softmax(0), x.cumsum(0), x.flip(0), x.view(1) * 2
    return *single, empty.sum(0), empty.mean(0), empty.softmax(1), empty.T @ empty, empty + x


@case(lambda: [randn(4, 6, 5)])
def views(x):
    seen = [
        x.permute(2, 0, 1),
        x.transpose(0, 2).reshape(5, -1),
        x[1:, -4:-1, ::2],
        x[-1],
        x[:, 9:],
    ]
    seen += [x[:, None].expand(-1, 3, -1, -1), x[:1].squeeze(), x.diagonal(1, 1, 2), x[0].t()]
    return [each * 2 for each in (*seen, *x.split([2, 3], 2), x.unfold(1, 3, 2), *x.chunk(2))]


@case(lambda: [randn(4, 6)], trains=False)
def views_of_storage(x):
    y = (x + 1).t().clone()
    return y.as_strided((3, 3), (2, 1), 1) * 2, y.view(torch.int32) + 1


@case(lambda: [randn(3, 4), randn(3, 2)])
def joins(a, b):
    padded = F.pad(a, (1, 2, -1, 1), value=3), F.pad(a[None], (2, 1), mode="reflect")
    joined = torch.cat([a, b, a], 1), torch.stack([a, a * 2], 1), torch.cat([a.new_empty(0), a])
    return *padded, *joined, a.flip(0, 1), a.repeat(2, 1, 3), a.roll(1, 1), a.tril(), a[0].diag()


@case(lambda: [randn(5, 3)], trains=False)
def creation(x):
    n, gaps = x.shape[0], torch.empty_strided((5, 3), (8, 2)).copy_(x)
    ranges = torch.arange(n), torch.arange(1, n * 3, 2), torch.arange(0.5, 2, 0.25), torch.eye(n)
    return (
        *ranges,
        torch.zeros(n, 2),
        x.new_full((2,), n),
        torch.linspace(0, 1, 4),
        x * n / (n + 1),
        gaps,
    )


@case(lambda: [randn(4, 6), randn(6)])
def writes_to_parts(x, row):
    y = x.clone()
    y[1] = row
    y[:, 1::2] *= 2
    y.diagonal().zero_()
    return y


@case(lambda: [randn(4, 5, 6), torch.tensor([[0, -1], [2, 3], [-4, 1]]), torch.tensor([1, -2])])
def indexing(x, i, j):
    return [each + 1 for each in (x[i], x[:, i, j], x[i, :, j], x[..., j], x[j[:1], 2])]


@case(lambda: [randn(7, 5), randint(7, (3, 4)), randint(5, (7, 2))])
def lookups(table, tokens, columns):
    selected = table.index_select(1, columns[0]), table.index_select(0, tokens[0])
    return F.embedding(tokens, table), table.gather(1, columns), *selected


@case(lambda: [randn(3, 5), randint(5, (3, 8)), randn(3, 8)], trains=False)
def scatters(x, i, source):
    reduced = [
        x.scatter_reduce(1, i, source, how, include_self=includes)
        for how in ("sum", "prod", "mean", "amax", "amin")
        for includes in (True, False)
    ]
    return *reduced, x.scatter(1, i, source), x.scatter(1, i, 2.0), x.scatter_add(1, i, source)


@case(lambda: [randn(5, 3), torch.tensor([4, 0, -1]), randn(3, 3)], trains=False)
def puts(x, i, rows):
    masked = x.clone()
    masked[x > 0] = 5
    added = x.index_put((i,), rows, accumulate=True), x.index_add(0, i.abs(), rows)
    return masked, *added, x.index_put((i[:2],), rows[0]), F.one_hot(i.abs(), 6)


@case(lambda: [randn(13, 37), randn(37, 21), randn(21)])
def products(a, b, c):
    scaled = torch.addmm(c, a, b, beta=0.5, alpha=2), torch.addmm(c, a, b, beta=0)
    return *scaled, a @ b, F.linear(a, b.T, c), b @ c, c @ c, a[:1] @ b, a @ b[:, :2], b.T @ a.T


@case(lambda: [randn(3, 9, 20).double(), randn(3, 20, 18).double()])
def stacked_products(a, b):
    return a @ b, (a @ b[0]).relu(), torch.baddbmm(a[..., :1], a, b), a.mT @ a


@case(lambda: [randint(9, (9, 10)), randint(9, (10, 11))], trains=False)
def integer_products(a, b):
    return a @ b + 1


@case(lambda: [randn(2, 6, 9, 11), randn(10, 6, 3, 3), randn(10)])
def convolutions(x, w, b):
    strided = F.conv2d(x, w, None, 2, 1), F.conv2d(x, w, b, (1, 3), (2, 0), 2)
    return *strided, F.conv2d(x, w, b), F.conv2d(x, w[..., :1, :1])


@case(lambda: [channels_last(2, 36, 7, 6), randn(20, 18, 3, 2), randn(36, 1, 3, 3)])
def grouped_convolutions(x, w, depthwise):
    single = F.conv2d(x, depthwise, None, 2, 1, 1, 36), F.conv2d(x, depthwise, None, 1, 0, 2, 36)
    doubled = F.conv2d(x, depthwise.repeat(2, 1, 1, 1), padding=1, groups=36)
    return *single, doubled, F.conv2d(x, w, padding=1, groups=2)


@case(lambda: [randn(2, 3, 12, 40), randn(3, 1, 8, 7)], trains=False)
def depthwise_convolutions_of_planes(x, w):
    return F.conv2d(x, w, padding=3, groups=3), F.conv2d(x, w[..., :3, :3], None, 2, 1, groups=3)


@case(lambda: [randn(2, 4, 5, 6, 7), randn(6, 4, 2, 3, 3)])
def convolutions_of_other_ranks(x, w):
    return F.conv3d(x, w, padding=1), F.conv1d(x[:, :, 0, 0], w[:, :, 0, 0], stride=2, padding=2)


@case(lambda: [randn(2, 4, 5, 6), randn(4, 3, 3, 2), randn(6)])
def transposed_convolutions(x, w, b):
    return F.conv_transpose2d(x, w, b, 2, 1, 1, 2), F.conv_transpose2d(x, w, dilation=2)


@case(lambda: [randn(2, 3, 9, 10)])
def max_pools(x):
    plain = F.max_pool2d(x, 2), F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x[0], 2, 2, ceil_mode=True)
    located = F.max_pool2d(x, 3, 2, 1, 2, return_indices=True)
    return (
        *plain,
        *located,
        F.max_pool1d(x[0], 3),
        F.max_pool3d(x, 2, padding=1),
        F.adaptive_max_pool2d(x, (4, 3)),
    )


@case(lambda: [channels_last(2, 9, 9, 10)])
def average_pools(x):
    padded = F.avg_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3, 2, 1, True, False)
    adaptive = [F.adaptive_avg_pool2d(x, size) for size in (1, (3, 5), (4, 7))]
    odd = F.avg_pool2d(x, 2, ceil_mode=True, divisor_override=3), F.avg_pool3d(x, 2).contiguous()
    return *padded, *adaptive, *odd, F.avg_pool2d(x, 8)


@case(lambda: [randn(2, 3, 5, 6)])
def interpolations(x):
    doubled = [F.interpolate(x, scale_factor=2, mode=mode) for mode in ("nearest", "bilinear")]
    return *doubled, F.interpolate(x, (7, 4), mode="bilinear", align_corners=True)


@case(lambda: [randn(1, 2, 5, 6)], trains=False)
def other_interpolations(x):
    return [F.interpolate(x, (8, 4), mode=mode) for mode in ("bicubic", "nearest-exact", "area")]


@case(lambda: [randn(3, 6, 4, 5) + 50, randn(6), randn(6)])
def normalizations(x, w, b):
    layers = (
        F.layer_norm(x, (4, 5)),
        F.layer_norm(x.transpose(1, 3), (6,), w, b),
        F.rms_norm(x, (5,)),
    )
    batches = F.batch_norm(x, None, None, w, b, True), F.instance_norm(x, weight=w)
    fixed = F.batch_norm(x, w.detach(), b.detach().exp(), w, b)
    return *layers, *batches, fixed, F.group_norm(x, 3, w, b), F.group_norm(x.double(), 1)


@case(lambda: [randn(3, 4, 9) * 30])
def softmaxes(x):
    masked = x.masked_fill(x < -20, -math.inf)
    return x.softmax(-1), x.softmax(1), x.log_softmax(2), masked.softmax(2)


@case(lambda: [randn(2, 4, 270, 8), randn(2, 2, 9, 8), randn(2, 2, 9, 8), torch.rand(270, 9) > 0.7])
def attentions(q, k, v, mask):
    causal = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
    return causal, F.scaled_dot_product_attention(q[:, :2], k, v, mask)


@case(lambda: [randn(6, 5), randint(5, (6,))])
def losses(x, labels):
    return F.cross_entropy(x, labels), F.mse_loss(x, x.flip(0)), F.smooth_l1_loss(x, x.flip(1))


@pytest.mark.parametrize("dynamic", [False, True], ids=["fixed", "dynamic"])
@pytest.mark.parametrize("name", CASES)
def test_operators_match_eager_mode(name, dynamic):
    function, make_inputs, _ = CASES[name]
    agree(function, *make_inputs(), dynamic=dynamic)


@pytest.mark.parametrize("name", [name for name, (*_, trains) in CASES.items() if trains])
def test_gradients_match_eager_mode(name):
    function, make_inputs, _ = CASES[name]
    agree_in_training(function, *make_inputs())


@pytest.mark.parametrize(
    ("function", "position"),
    [
        (lambda x, i: F.embedding(i, x), -1),
        (lambda x, i: F.embedding(i, x), 4),
        (lambda x, i: x[i], -5),
        (lambda x, i: x.index_select(0, i), 4),
        (lambda x, i: x.gather(0, i[None]), -1),
        (lambda x, i: x.scatter(0, i[None], 1.0), 4),
        (lambda x, i: x.index_put((i,), x[0]), 4),
    ],
)
def test_a_bad_index_raises_as_in_eager_mode(function, position):
    inputs = randn(4, 3), torch.tensor([0, position])
    with pytest.raises((IndexError, RuntimeError)) as eager:
        function(*inputs)
    with pytest.raises(eager.type, match=f"index {position} is out of bounds"):
        compiled(function)(*inputs)
