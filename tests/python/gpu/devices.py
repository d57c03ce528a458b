"""What the tests for GPUs share. They run on PoCL, unless LEVADA_TEST_TARGET says otherwise."""

import contextlib
import os
import re

from oracle import agree

import levada
from levada import _core

TARGET = os.environ.get("LEVADA_TEST_TARGET", "opencl")


@contextlib.contextmanager
def offload_threshold(work):
    previous = _core.set_offload_threshold(work)
    try:
        yield
    finally:
        _core.set_offload_threshold(previous)


@contextlib.contextmanager
def traffic():
    """Gives a dict, which in the end says what the devices did meanwhile."""
    before, counts = _core.device_traffic(), {}
    yield counts
    counts.update({name: now - before[name] for name, now in _core.device_traffic().items()})


def on_device(function, *arguments, exact=False, target=TARGET, threshold=0, **options):
    """Asserts that the function behaves as in NumPy, and gives the traffic of that call."""
    compiled = levada.jit(function, target=target, fallback="none", **options)
    with offload_threshold(threshold), traffic() as counts:
        agree(function, *arguments, exact=exact, compiled=compiled)
    return counts


def spreads(function, *arguments):
    """Who shares each loop of the kernels, in the order of the program's text."""
    text = str(levada.jit(function, target=TARGET).program(*arguments))
    return re.findall(
        r"^\s*(?:map|reduce) .* ((?:grid .|team|batch)(?: search)?)(?: #\d+)?:$", text, re.M
    )


def kernels_of(function, *arguments):
    """The text of each kernel, and whether it has teams and scratch memory."""
    return levada.jit(function, target=TARGET).program(*arguments)._program.kernels()
