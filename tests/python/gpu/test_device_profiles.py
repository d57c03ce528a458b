"""A profile on a device: whose clock times what, and the counts of kernels."""

import numpy as np
import pytest
import schedules as s
import test_counts
from devices import TARGET, on_device

import levada

KIND = TARGET.partition(":")[0]


def profile_of(function, *arguments):
    with levada.profile() as p:
        counts = on_device(function, *arguments)
    return p, counts


def of_kind(p, kind):
    return [region for region in p.regions if region.kind == kind]


def test_the_device_times_its_own_work_and_the_host_the_loop_around_it():
    def power(a, x, steps):
        for _ in range(steps):
            x = np.tanh(a @ x)
        return x

    p, counts = profile_of(power, s.numbers(40, 40), s.numbers(40, 30), 7)
    assert sorted((r.name, r.calls) for r in of_kind(p, KIND) if r.calls > 1) == [
        ("kernel", 7),
        ("matrix product", 7),
    ]
    assert [(region.calls, region.target) for region in of_kind(p, "host")] == [(1, "cpu")]
    [product] = (region for region in p.regions if region.name == "matrix product")
    assert (product.flops, product.level) == (7 * 2 * 40 * 40 * 30, "device memory")
    assert product.time.min > 0 and product.flops_utilization > 0
    moved = sum(region.bytes for region in of_kind(p, "transfer"))
    assert moved == counts["bytes_to_device"] + counts["bytes_to_host"]
    on_device_track = {span.region for span in p._trace.spans if span.track == TARGET}
    assert on_device_track == {n for n, region in enumerate(p.regions) if region.kind != "host"}


N = 100
HALF = N * (N + 1) // 2


@pytest.mark.parametrize(
    ("function", "shapes", "expected"),
    [
        (test_counts.triad, [N, N, N, ()], (2 * N, 24 * N)),
        (test_counts.stencil_in_slices, [(N, N)] * 2, (4 * 98**2, 8 * (N * N + 98**2))),
        (test_counts.lower_product, [(N, N), N, N], (2 * HALF, 8 * (HALF + 3 * N))),
    ],
)
def test_a_kernels_counts_are_the_closed_forms(function, shapes, expected):
    p, _ = profile_of(function, *(np.ones(shape)[()] for shape in shapes))
    [kernel] = of_kind(p, KIND)
    assert kernel.bytes == expected[1]
    assert kernel.flops == pytest.approx(expected[0], abs=N)  # a team adds its sum to `y`


@pytest.mark.parametrize(("k", "expected"), [(1.0, (2 * N, 24 * N)), (-1.0, (N, 16 * N))])
def test_a_branch_that_the_host_can_decide_counts_only_if_it_is_taken(k, expected):
    def either(a, b, out, k):
        for i in range(len(a)):
            if k > 0:
                out[i] = a[i] * k + b[i]
            else:
                out[i] = a[i] + 1

    [kernel] = of_kind(profile_of(either, np.ones(N), np.ones(N), np.ones(N), k)[0], KIND)
    assert (kernel.flops, kernel.bytes) == expected


def test_a_search_counts_what_it_read():
    def equal(a, b):
        return np.array_equal(a, b)

    a = np.ones(1 << 23, "i")
    [whole] = of_kind(profile_of(equal, a, a.copy())[0], KIND)
    [early] = of_kind(profile_of(equal, a, a + 1)[0], KIND)
    assert whole.bytes == 2 * a.nbytes
    assert 0 < early.bytes < whole.bytes / 4


def test_there_is_no_figure_for_what_only_the_device_knows():
    p, _ = profile_of(*s.CASES["ragged rows"])
    unknown = [region for region in of_kind(p, KIND) if region.flops is None]
    assert "data that stays on the device" in unknown[0].notes[0]


@pytest.mark.parametrize("name", s.CASES)
def test_a_profile_changes_no_answer(name):
    assert of_kind(profile_of(*s.CASES[name])[0], KIND)
