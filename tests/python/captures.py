"""Records calls, and replays them in this process."""

import json

import numpy as np
from oracle import agree

import levada
from levada._replay.entries import Capture
from levada._replay.runner import _Stage


def entries(folder):
    return json.loads((folder / "index.json").read_text())["entries"]


def saved(folder, items, name):
    (item,) = [item for item in items if item["name"] == name]
    return np.load(folder / item["file"]) if "file" in item else item["value"]


def names(items):
    return [item["name"] for item in items]


def differences(folder, target="cpu"):
    capture, found = Capture(folder), []
    for number in range(len(capture)):
        stage = _Stage(capture, number, target)
        stage.prepare(0, None)
        found += stage.check(0)
    return found


def round_trip(folder, function, *arguments, target="cpu", **options):
    """Asserts that a captured call behaves as NumPy's and replays, and gives its entries."""
    with levada.capture(folder, **options):
        agree(function, *arguments, compiled=levada.jit(function, target=target))
    assert differences(folder, target) == []
    return entries(folder)
