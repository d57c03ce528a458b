"""Compares compiled models with eager mode, and shows how they were compiled."""

import contextlib
import copy
import unittest.mock

import torch
from torch.utils._pytree import tree_leaves

from levada._torch import running
from levada._torch.planning import Call


def compiled(model, *, freeze=False, dynamic=False):
    return torch.compile(
        model, backend="levada", fullgraph=True, dynamic=dynamic, options={"freeze": freeze}
    )


def assert_same(found, wanted):
    """Levada's rule of agreement, and the same dtypes, shapes and strides."""
    pairs = list(zip(tree_leaves(found), tree_leaves(wanted), strict=True))
    assert pairs
    for position, (ours, theirs) in enumerate(pairs):
        if not isinstance(theirs, torch.Tensor):
            assert ours == theirs
            continue
        share = {torch.float32: 1e-4, torch.float64: 1e-9}.get(theirs.dtype, 0)
        finite = theirs[theirs.isfinite()] if share else []
        largest = finite.abs().max().item() if len(finite) else 0
        torch.testing.assert_close(
            ours,
            theirs,
            rtol=0,
            atol=share * largest,
            equal_nan=True,
            msg=lambda text, position=position: f"result {position}: {text}",
        )
        moving = [axis for axis, extent in enumerate(theirs.shape) if extent > 1 and theirs.numel()]
        assert [ours.stride(k) for k in moving] == [theirs.stride(k) for k in moving], position


def agree(model, *inputs, **options):
    """Also compares what a call does to its inputs. Gives the plans that were made."""
    ours, theirs = copy.deepcopy(inputs), copy.deepcopy(inputs)
    with plans() as made:
        assert_same((compiled(model, **options)(*ours), ours), (model(*theirs), theirs))
    assert made
    return made


def gradients(model, inputs, parameters=()):
    inputs = [each.detach().requires_grad_(each.is_floating_point()) for each in inputs]
    results = [each for each in tree_leaves(model(*inputs)) if each.requires_grad]
    seeded = torch.Generator().manual_seed(1)
    seeds = [torch.randn(each.shape, generator=seeded).to(each) for each in results]
    sources = [each for each in (*inputs, *parameters) if each.requires_grad]
    found = torch.autograd.grad(results, sources, seeds)
    return results, [each.contiguous() for each in found]


@torch.enable_grad()
def agree_in_training(model, *inputs, **options):
    parameters = list(model.parameters()) if isinstance(model, torch.nn.Module) else []
    ours = gradients(compiled(model, **options), inputs, parameters)
    assert_same(ours, gradients(model, inputs, parameters))


@contextlib.contextmanager
def plans():
    made, plan = [], running.plan

    def watched(*arguments):
        made.append(plan(*arguments))
        return made[-1]

    with unittest.mock.patch.object(running, "plan", watched):
        yield made


def calls(made):
    return [step for plan in made for step in plan.steps if isinstance(step, Call)]


def texts(made):
    """The optimized program of each stage."""
    return [str(call.code.optimized()) for call in calls(made)]


def with_statistics(model):
    """In evaluation mode, with batch normalizations that are not the identity."""
    for module in model.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            for tensor in (module.running_var, module.weight):
                tensor.uniform_(0.5, 1.5) if tensor is not None else None
            for tensor in (module.running_mean, module.bias):
                tensor.normal_(0, 0.3) if tensor is not None else None
    return model.eval()
