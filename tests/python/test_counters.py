"""Counters in a profile."""

import mmap

import numpy as np
import pytest
import threadpoolctl
from processes import run_script

import levada
from levada import _core

PAGES = 4000
DRAM = "cuda:::dram__bytes:stat=sum"


@levada.jit(fallback="none")
def fill(a):
    for i in range(len(a)):
        a[i] = i


def fresh_pages():
    memory = mmap.mmap(-1, PAGES * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory)


def filling(events, arrays):
    with levada.profile(events=events) as profile:
        for a in arrays:
            fill(a)
    [region] = profile.regions
    return region


def require(name):
    if obstacle := _core.probe_cpu_event(name)[1]:
        pytest.skip(obstacle)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "name", ["page-faults", "perf::MINOR-FAULTS", "perf::PERF_COUNT_SW_PAGE_FAULTS"]
)
def test_page_faults_equal_the_fresh_pages(name, threads):
    require(name)
    with threadpoolctl.threadpool_limits(threads, "openmp"):
        filling([name], [fresh_pages()])  # This one also faults on the code and the stacks.
        region = filling([name], [fresh_pages(), fresh_pages()])
    assert region.threads == threads
    assert (region.counters, region.unavailable) == ({name: 2 * PAGES}, {})


def test_each_region_has_its_own_count():
    require("page-faults")

    @levada.jit(fallback="none")
    def both(fresh, used):
        for i in range(len(fresh)):
            fresh[i] = i
        for i in range(len(used)):
            used[i] += 1

    counts, used = [], np.ones(1_000_000)
    for _ in range(5):
        arguments = fresh_pages(), used
        with levada.profile(events=["page-faults", "task-clock"]) as profile:
            both(*arguments)
        regions = sorted(profile.regions, key=lambda region: region.line)
        counts.append([region.counters["page-faults"] for region in regions])
    # A run may meet faults that are not its own, but never fewer.
    assert min(counts) == [PAGES, 0]
    assert all(region.counters["task-clock"] > 0 for region in regions)


def test_an_unavailable_counter_is_none_with_a_reason_and_timing_goes_on():
    require("page-faults")
    region = filling([DRAM, "page-faults", "nocpu::EVENT"], [fresh_pages()])
    assert (region.counters[DRAM], region.counters["nocpu::EVENT"]) == (None, None)
    assert "this ran on the host" in region.unavailable[DRAM]
    assert "PAPI" in region.unavailable["nocpu::EVENT"]
    assert region.counters["page-faults"] >= PAGES
    assert "page-faults" not in region.unavailable
    assert region.time.total > 0


@pytest.mark.parametrize("name", ["cycles", "instructions", "PAPI_TOT_CYC"])
def test_a_hardware_counter_is_never_zero(name):
    region = filling([name], [fresh_pages()])
    if region.counters[name] is None:
        assert region.unavailable[name] == _core.probe_cpu_event(name)[1] != ""
    else:
        assert region.counters[name] > PAGES


def test_what_papi_would_always_read_as_zero_is_unavailable():
    require("perf::PERF_COUNT_SW_PAGE_FAULTS")
    name = "perf::PERF_COUNT_SW_CONTEXT_SWITCHES"
    assert "always read 0" in filling([name], [fresh_pages()]).unavailable[name]


def test_a_bad_name_is_refused_before_anything_runs():
    with pytest.raises(ValueError, match="nearest valid name is page-faults"):
        levada.profile(events=["page-fautls"])
    with pytest.raises(ValueError, match="stat is given twice"):
        levada.profile(events=[f"{DRAM}:stat=min"])


def test_on_opencl_each_kind_of_event_says_why_it_is_missing():
    compiled = levada.jit(fill.__wrapped__, target="opencl", fallback="none")
    previous = _core.set_offload_threshold(0)
    try:
        with levada.profile(events=[DRAM, "page-faults"]) as profile:
            compiled(np.zeros(1000))
    finally:
        _core.set_offload_threshold(previous)
    [region] = [region for region in profile.regions if region.kind == "opencl"]
    assert region.counters == {DRAM: None, "page-faults": None}
    assert "this ran on OpenCL" in region.unavailable[DRAM]
    assert "counts on the host" in region.unavailable["page-faults"]
    assert region.time.total > 0


def test_a_profile_that_has_ended_holds_no_counter(tmp_path):
    require("page-faults")
    script = """
        @levada.jit
        def total(a):
            return (a * a).sum()

        def counters():
            links = [entry.path for entry in os.scandir("/proc/self/fd")]
            return sum("perf_event" in os.readlink(link) for link in links if os.path.islink(link))

        with levada.profile(events=["page-faults"]) as profile:
            total(np.ones(10**6))
            print(counters())
        print(counters())
    """
    assert run_script(tmp_path, script, OMP_NUM_THREADS="2").split() == ["2", "0"]
