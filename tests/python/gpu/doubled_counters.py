"""Tests that test_counter_double.py runs in a process with the doubles of CUDA and CUPTI, whose
made-up values tests/doubles/cupti_double.cpp defines. None of this is a run on a GPU."""

import ctypes
import importlib
import json
from pathlib import Path

import numpy as np
import pytest
from devices import offload_threshold

import levada
from levada._command import main
from levada._measure import ceilings

double = ctypes.CDLL("libcupti.so.13")
BYTES = "cuda:::dram__bytes:stat=sum"
ONLY_ON_GH100 = "cuda:::CTC.TriageCompute.ctc__rx_bytes"


@pytest.fixture(autouse=True)
def made_up_ceilings(monkeypatch):
    """The double would take minutes over the kernels that measure them."""
    monkeypatch.setattr(ceilings, "_rate", lambda *_: 1e12)


def advance(a):
    a[:] = 2 * a + 1


def square(a):
    return a @ a


def device_region(function, events, target="cuda", calls=1):
    compiled, actual, expected = levada.jit(function, target=target), np.eye(20), np.eye(20)
    with offload_threshold(0), levada.profile(events=events) as profile:
        for _ in range(calls):
            np.testing.assert_equal(compiled(actual), function(expected))
    np.testing.assert_equal(actual, expected)
    assert double.is_untouched()
    assert double.are_counters_free()
    [region] = [region for region in profile.regions if region.kind == target.partition(":")[0]]
    return region


def test_a_kernel_is_launched_once_however_many_passes_it_takes():
    name = "cuda:::sm__throughput.pct_of_peak_sustained_elapsed"
    region = device_region(advance, [name])
    assert region.counters == {name: len("sm__throughput.avg.pct_of_peak_sustained_elapsed")}
    assert region.time.total == pytest.approx(1e-6)


def test_kernels_and_calls_combine_as_their_stat_demands():
    unit = len("dram__bytes.sum")
    expected = {
        "cuda:::dram__bytes:stat=sum": 2 * (1 + 2 + 3) * unit,
        "cuda:::dram__bytes:device=0:stat=sum": 2 * (1 + 2 + 3) * unit,
        "cuda:::dram__bytes:stat=min": unit,
        "cuda:::dram__bytes:stat=max": 3 * unit,
        "cuda:::dram__bytes": 2 * unit,
        "cuda:::dram__bytes.per_second:stat=sum": 2 * len("dram__bytes.sum.per_second"),
        "cuda:::lts__t_sector_hit_rate:stat=pct": 2 * len("lts__t_sector_hit_rate.pct"),
        "cuda:::gpu__time_duration:stat=sum": 12_000,
    }
    region = device_region(square, list(expected), calls=2)
    assert region.counters == expected
    assert region.time.total == pytest.approx(12e-6)


def test_an_event_counts_on_its_own_device_only():
    events = [BYTES, f"{BYTES}:device=1", f"{BYTES}:device=2", ONLY_ON_GH100, "page-faults"]
    region = device_region(advance, events, "cuda:1")
    assert [region.counters[name] is not None for name in events] == [0, 1, 0, 0, 0]
    # The real CUPTI cannot schedule the link's counters with those of the DRAM.
    assert "beside the events before it" in region.unavailable[ONLY_ON_GH100]
    assert not device_region(advance, [ONLY_ON_GH100], "cuda:1").unavailable
    assert "on device 0 unless :device= names another" in region.unavailable[BYTES]
    assert "no CUDA device 2" in region.unavailable[events[2]]
    assert "counts on the host" in region.unavailable["page-faults"]
    lacking = f"{ONLY_ON_GH100}:device=0"
    assert "GA100 does not have" in device_region(advance, [lacking]).unavailable[lacking]


def test_hip_has_no_cuda_events():
    assert "this ran on HIP" in device_region(advance, [BYTES], "hip").unavailable[BYTES]


@pytest.mark.parametrize(
    ("function", "status", "reason"),
    [
        ("Enable", 35, "NVreg_RestrictProfilingToAdminUsers=0"),
        ("Enable", 39, "another profiling tool"),
        ("GetCounterDataSize", 33, "virtual GPU has no counters"),
        ("CounterDataImageInitialize", 40, "has not enabled profiling"),
        ("SetConfig", 41, "confidential computing"),
        ("Start", 26, "busy"),
        ("Stop", 43, "MIG"),
        ("DecodeData", 999, "CUPTI failed (error 999 from cuptiRangeProfilerDecodeData)"),
    ],
)
def test_a_refusal_is_put_plainly_and_the_kernel_still_runs(function, status, reason, monkeypatch):
    monkeypatch.setenv("CUPTI_FAILS", f"cuptiRangeProfiler{function} {status}")
    region = device_region(advance, [BYTES])
    assert (region.calls, region.counters) == (1, {BYTES: None})
    assert reason in region.unavailable[BYTES]


def test_counters_that_were_busy_are_tried_again(monkeypatch):
    name = "cuda:::dram__bytes_read"
    with monkeypatch.context() as patch:
        patch.setenv("CUPTI_FAILS", "cuptiProfilerGetCounterAvailability 26")
        assert "busy" in device_region(advance, [name]).unavailable[name]
    assert device_region(advance, [name]).counters == {name: len("dram__bytes_read.avg")}


@pytest.mark.parametrize(("kernels", "reason"), [(0, "no kernel"), (65, "more than 64 kernels")])
def test_kernels_that_were_missed_give_no_value(kernels, reason, monkeypatch):
    monkeypatch.setenv("CUPTI_GEMM_KERNELS", str(kernels))
    assert reason in device_region(square, [BYTES]).unavailable[BYTES]


def test_a_value_that_is_no_number_leaves_the_others(monkeypatch):
    monkeypatch.setenv("CUPTI_NAN", "dram__bytes.max")
    counters = device_region(square, ["cuda:::dram__bytes:stat=max", BYTES]).counters
    assert list(counters.values()) == [None, 6 * len("dram__bytes.sum")]


def test_a_failed_launch_raises_and_frees_the_counters(monkeypatch):
    monkeypatch.setenv("DOUBLE_FAILS", "cuLaunchKernel")
    with pytest.raises(levada.DeviceError, match="cannot launch"):
        device_region(advance, [BYTES])
    assert double.are_counters_free()
    assert double.is_untouched()


def test_the_command_knows_the_devices(capsys):
    def shown(*arguments):
        assert main(["events", "--json", *arguments]) == 0
        return json.loads(capsys.readouterr().out)

    devices = {entry["name"]: entry["devices"] for entry in shown("*_byte?")["events"]}
    assert (devices["cuda:::dram__bytes"], devices[ONLY_ON_GH100]) == ([0, 1], [1])
    assert shown("--resolve", ONLY_ON_GH100)["name"] == f"{ONLY_ON_GH100}:stat=avg:device=1"
    assert shown("--resolve", BYTES)["chip"] == "GA100"
    assert main(["events", "--resolve", f"{BYTES}:device=2"]) == 1
    assert "no CUDA device 2" in capsys.readouterr().err


def test_the_check_for_hardware_can_fail_and_skips_without_permission(monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")

    def rows():
        with offload_threshold(0):
            importlib.import_module("gpu_counters").main("cuda", 1000)
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    *compared, replayed = rows()
    assert ["the DRAM moved" in row["error"] for row in compared] == [True] * 3
    assert replayed["passes"] > 1
    monkeypatch.setenv("CUPTI_FAILS", "cuptiRangeProfilerEnable 35")
    assert [row["skipped"][:13] for row in rows()] == ["no permission"]
    monkeypatch.setenv("CUPTI_FAILS", "cuptiRangeProfilerSetConfig 1")
    assert [row["error"][:12] for row in rows()] == ["CUPTI failed"]
