"""What a user sees of the backend: options, fallback, mutation, aliasing, sizes and profiles."""

import concurrent.futures
import copy
import os
import subprocess
import sys
import warnings

import pytest
import torch
import torch.nn.functional as F
from eager_mode import agree, assert_same, calls, compiled, plans, with_statistics
from torch import nn, randn
from torch.utils.checkpoint import checkpoint

import levada
from levada._command import main
from levada._torch import eager


@pytest.fixture
def may_fall_back(monkeypatch):
    monkeypatch.delenv("LEVADA_FALLBACK")


def test_it_needs_no_import_and_uses_the_threads_of_pytorch():
    script = """if True:
        import os, torch
        torch.set_num_threads(3)
        x = torch.rand(2000, 2000)
        wanted, threads = x.exp() + 1, len(os.listdir("/proc/self/task"))
        with torch.no_grad():
            assert torch.allclose(torch.compile(lambda x: x.exp() + 1, backend="levada")(x), wanted)
        from levada import _core
        libraries = {line.split()[-1] for line in open("/proc/self/maps") if "omp.so" in line}
        assert libraries == {os.path.realpath(_core.openmp_library())} and _core.thread_count() == 3
    """
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ)


def test_levada_does_not_import_pytorch():
    script = "import sys, levada; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"freezing": True}, "only option is 'freeze'"), ({"freeze": 1}, "True")],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(Exception, match=message):
        torch.compile(torch.exp, backend="levada", options=options)(randn(3))


def test_it_can_be_disabled(monkeypatch):
    monkeypatch.setenv("LEVADA_DISABLE", "1")
    with plans() as made:
        assert_same(compiled(lambda x: x.sort()[0])(torch.tensor([2, 1])), torch.tensor([1, 2]))
    assert not made


def sorts(x):
    return (x * 2).sort().values.exp().sort(0).values + 1


def test_an_uncovered_operator_runs_eagerly_with_one_warning(may_fall_back):
    with pytest.warns(levada.FallbackWarning, match="aten.sort runs in eager PyTorch") as caught:
        assert len(calls(agree(sorts, randn(3, 4)))) == 3
    (warning,) = (each for each in caught if each.category is levada.FallbackWarning)
    assert (warning.filename, warning.lineno) == (__file__, sorts.__code__.co_firstlineno + 1)


def test_without_fallback_it_raises_at_each_call():
    fast = compiled(sorts)
    for _ in range(2):
        with pytest.raises(levada.CompileError, match="aten.sort is not compiled"):
            fast(randn(3, 4))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.complex64])
def test_an_uncovered_dtype_runs_eagerly(may_fall_back, dtype):
    with pytest.warns(levada.FallbackWarning, match=str(dtype)):
        made = agree(
            lambda x: ((x + 1).to(dtype).T * 3).abs().float() - 1, torch.arange(6.0).view(2, 3)
        )
    assert len(calls(made)) == 2


def test_arguments_that_a_lowering_declines_run_eagerly(may_fall_back):
    with pytest.warns(levada.FallbackWarning, match="max_pool2d_with_indices for integers"):
        agree(lambda x: F.max_pool2d(x + 1, 2) * 2, torch.arange(32).view(2, 4, 4))


def test_without_a_c_compiler_everything_runs_eagerly(may_fall_back, monkeypatch):
    monkeypatch.setenv("LEVADA_CC", "no-such-compiler")
    model = with_statistics(nn.Sequential(nn.Conv2d(2, 7, 3), nn.BatchNorm2d(7), nn.ReLU()))
    with pytest.warns(levada.FallbackWarning, match="no-such-compiler"):
        assert not calls(agree(model, randn(1, 2, 5, 5), freeze=True))


def test_sizes_that_the_data_decides(may_fall_back):
    with pytest.warns(levada.FallbackWarning):
        agree(lambda x: (x[x > 0] * 2).sum() + x * x.argmax().item(), randn(9))


def test_control_flow_and_custom_operators(may_fall_back):
    @torch.library.custom_op("levada_tests::turned", mutates_args=())
    def turned(x: torch.Tensor) -> torch.Tensor:
        return x.T.contiguous().T + 1

    turned.register_fake(torch.empty_like)  # with the wrong strides

    def function(x):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, [x]), (turned(x * 2) * x).contiguous()

    with pytest.warns(levada.FallbackWarning):
        agree(function, randn(3, 4))


def test_dropout_draws_as_in_eager_mode(may_fall_back):
    def drawn(function):
        torch.manual_seed(3)
        return function(torch.ones(50))

    def function(x):
        return F.dropout(x * 2) + F.dropout(x * 2) + torch.rand(50)

    with warnings.catch_warnings(action="ignore", category=levada.FallbackWarning):
        assert_same(drawn(compiled(function)), drawn(function))


@torch.enable_grad()
def test_checkpointing_draws_the_same_numbers_again(may_fall_back):
    x = torch.ones(99, requires_grad=True)
    fast = compiled(lambda x: checkpoint(lambda y: F.dropout(y * 3) + y, x, use_reentrant=False))
    with warnings.catch_warnings(action="ignore", category=levada.FallbackWarning):
        y = fast(x)
        y.sum().backward()
    assert set(y.tolist()) == {1, 7} and torch.equal(x.grad, y)


def test_mutated_inputs():
    def function(x, y):
        before = y.clone()
        x[1:].mul_(2)
        y.add_(x.sum())
        return before + y

    agree(function, randn(4, 3), randn(5))


def test_inputs_that_overlap():
    def function(a, b):
        a.add_(1)
        return a * b

    ours = randn(8)
    theirs = ours.clone()
    assert_same(
        (compiled(function)(ours[:6], ours[2:]), ours), (function(theirs[:6], theirs[2:]), theirs)
    )


def test_results_alias_as_in_eager_mode():
    def function(x):
        y = x + 1
        return y, y[0], y.T, x + 1, y.clone(), x[1]

    x = randn(3, 4)
    y, row, turned, again, clone, part = compiled(function)(x)
    y.zero_()
    assert not row.any() and not turned.any() and again.all() and clone.all()
    assert part.data_ptr() == x[1].data_ptr()


def test_tensors_pass_without_a_copy_even_if_unaligned(monkeypatch):
    memory = bytearray(4 * 200 + 1)
    x = torch.frombuffer(memory, dtype=torch.float32, offset=1).view(10, 20).normal_()
    addresses, borrow = [], eager._core.borrowed_array
    monkeypatch.setattr(
        eager._core, "borrowed_array", lambda *it: addresses.append(it[1]) or borrow(*it)
    )

    def function(x):
        return (x @ x.T).sum() + x.exp()

    assert_same(compiled(function)(x), function(x))
    assert set(addresses) == {x.data_ptr()}


def test_an_input_stays_resizable():
    x = randn(3)
    compiled(torch.exp)(x)
    assert x.resize_(100).shape == (100,)


@pytest.mark.parametrize("freeze", [False, True])
def test_dynamic_sizes_are_compiled_once(freeze):
    layer = nn.TransformerEncoderLayer(32, 2, 48, batch_first=True)
    model = nn.Sequential(nn.Embedding(50, 32), layer, nn.Linear(32, 9)).eval()
    fast = compiled(model, dynamic=True, freeze=freeze)
    with plans() as made:
        for shape in [(3, 7), (2, 2), (5, 300), (40, 3)]:
            tokens = torch.randint(50, shape)
            assert_same(fast(tokens), model(tokens))
    assert len(made) == 1


def test_dynamic_images_are_compiled_once():
    layers = nn.Conv2d(3, 16, 3, 2, 1), nn.MaxPool2d(3, 2, 1), nn.Conv2d(16, 16, 3, 1, 1, groups=16)
    model = nn.Sequential(*layers, nn.GroupNorm(4, 16), nn.Conv2d(16, 8, 3, 1, 1), nn.Flatten())
    fast = compiled(model, dynamic=True, freeze=True)
    with plans() as made:
        for batch, height, width in [(2, 21, 30), (4, 9, 9), (3, 70, 17)]:
            x = randn(batch, 3, height, width)
            assert_same(fast(x), model(x))
    assert len(made) == 1


def test_a_huge_dynamic_integer(may_fall_back):
    fast, x = compiled(lambda x, n: x + n, dynamic=True), torch.arange(3)
    assert_same(fast(x, 5), x + 5)
    with pytest.warns(levada.FallbackWarning, match="above 2147483647"):
        assert_same(fast(x, 2**40), x + 2**40)


def test_calls_from_several_threads():
    model = nn.Sequential(nn.Linear(64, 300), nn.GELU(), nn.Linear(300, 8))
    fast, inputs = torch.no_grad()(compiled(model, freeze=True)), list(randn(8, 40, 64))
    fast(inputs[0])
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(fast, inputs)), list(map(model, inputs)))


@torch.enable_grad()
def test_a_training_step():
    layers = (
        nn.Conv2d(3, 8, 3, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
    )
    theirs = nn.Sequential(*layers, nn.Flatten(), nn.Linear(128, 20), nn.LayerNorm(20), nn.GELU())
    ours, x, labels = copy.deepcopy(theirs), randn(6, 3, 8, 8), torch.randint(20, (6,))
    for model in (compiled(ours), theirs):
        F.cross_entropy(model(x), labels).backward()
        torch.optim.SGD(model.parameters(), 0.1).step()
    assert_same(*([each.grad for each in model.parameters()] for model in (ours, theirs)))
    assert_same(ours.state_dict(), theirs.state_dict())


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(32, 32) for _ in range(2))
        self.norm = nn.LayerNorm(32)

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return self.norm(x)


def test_a_profile_names_each_module():
    fast, x = compiled(Stack(), freeze=True), randn(200, 32)
    fast(x)
    with levada.profile() as profile:
        fast(x)
    regions = {region.function: region for region in profile.regions}
    assert set(regions) == {"layers.0 (Linear)", "layers.1 (Linear)", "norm (LayerNorm)"}
    layer = regions["layers.1 (Linear)"]
    assert (layer.file, layer.line) == (__file__, Stack.forward.__code__.co_firstlineno + 2)
    assert layer.flops >= 2 * 200 * 32 * 32


def test_a_capture_replays(tmp_path, capsys):
    model, x = Stack(), randn(200, 32)
    with levada.capture(tmp_path / "capture"):
        assert_same(compiled(model, freeze=True)(x), model(x))
    assert main(["replay", str(tmp_path / "capture")]) == 0
    shown = capsys.readouterr().out
    assert "layers.0 (Linear)" in shown and "norm (LayerNorm)" in shown
