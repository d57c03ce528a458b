"""Captures of code that runs on a device."""

import numpy as np
from captures import differences, round_trip, saved
from devices import TARGET, offload_threshold, traffic


def smooth(u, steps):
    field = np.exp(u)
    for _ in range(steps):
        field[1:-1] = 0.5 * (field[:-2] + field[2:])
    return field * u


def test_what_is_only_on_the_device_is_saved(tmp_path):
    u = np.random.default_rng(0).random(100)
    with offload_threshold(0), traffic() as counts:
        _, loop, _ = round_trip(tmp_path, smooth, u, 5, target=TARGET)
    assert counts["launches"] > 10
    assert loop["target"] == TARGET
    np.testing.assert_allclose(saved(tmp_path, loop["inputs"], "field"), np.exp(u), rtol=1e-12)
    assert differences(tmp_path, "cpu") == []
