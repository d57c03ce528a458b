"""The kernels that PoCL runs also compile for CUDA and HIP, within a GPU's registers."""

import collections
import functools
import re

import pytest
import schedules
import test_cases
import toolchains
from devices import kernels_of
from processes import run_script

from levada import _core

needs_cuda = pytest.mark.skipif(bool(why := toolchains.why_no_cuda()), reason=why or "")
needs_hip = pytest.mark.skipif(bool(why := toolchains.why_no_hip()), reason=why or "")
needs_ptxas = pytest.mark.skipif(not toolchains.PTXAS, reason="ptxas is not on PATH")


@functools.cache
def kernels_by_shape(corpus):
    cases = list(schedules.CASES.values())
    if corpus == "programs":
        modules = map(test_cases.load, test_cases.PROGRAMS)
        cases = [(module.kernel, *module.inputs("small")) for module in modules]
    found = collections.defaultdict(dict)
    for case in cases:
        for text, *traits in kernels_of(*case):
            for shape in toolchains.shapes_of(*traits):
                found[shape][text] = None
    return found


def sources(dialect, corpus):
    for shape, kernels in kernels_by_shape(corpus).items():
        yield len(kernels), toolchains.together(dialect, kernels, *shape)


def ptx_of(kernel, team=1, shared_scratch=0):
    return toolchains.compile_for_cuda(
        _core.kernel_source("cuda", kernel, team, shared_scratch), "compute_90"
    )


@needs_cuda
@pytest.mark.parametrize(
    ("corpus", "architecture"), [("schedules", "sm_80"), ("programs", "sm_90")]
)
def test_kernels_compile_for_cuda(corpus, architecture):
    for count, source in sources("cuda", corpus):
        assert f"kernel{count - 1}".encode() in toolchains.compile_for_cuda(source, architecture)


@needs_hip
@pytest.mark.parametrize("corpus", ["schedules", "programs"])
def test_kernels_compile_for_hip(corpus):
    for count, source in sources("hip", corpus):
        assert toolchains.compile_for_hip(source).count(".amdhsa_kernel ") == count


@needs_cuda
@needs_ptxas
def test_no_schedule_spills_more_than_a_few_registers(tmp_path):
    """ptxas spills those by choice, where another block then fits on a multiprocessor."""
    for count, source in sources("cuda", "schedules"):
        ptx = toolchains.compile_for_cuda(source, "compute_90")
        usage = toolchains.registers_and_spills(ptx, "sm_90", tmp_path)
        assert len(usage) == count
        assert max(spilled for _, spilled in usage) <= 128


@needs_cuda
@needs_ptxas
@pytest.mark.parametrize("name", ["chain, float32", "moments", "equal"])
def test_streaming_kernels_have_wide_loads_and_leave_room_for_many_threads(name, tmp_path):
    ptx = ptx_of(kernels_of(*schedules.CASES[name])[0][0])
    assert re.search(rb"ld\.global(\.nc)?\.v(4\.[a-z]32|2\.[a-z]64)", ptx)
    [(registers, spilled)] = toolchains.registers_and_spills(ptx, "sm_90", tmp_path)
    assert registers <= 40 and spilled == 0


@needs_cuda
def test_arithmetic_is_not_contracted_and_sums_use_shuffles():
    def plain(a, b):
        return a * b + a

    assert b"fma" not in ptx_of(kernels_of(plain, *schedules.CASES["chain"][1:])[0][0])
    assert b"shfl.sync" in ptx_of(kernels_of(*schedules.CASES["moments"])[0][0])


@needs_cuda
@needs_ptxas
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_our_own_products_keep_their_tiles_in_registers(architecture, tmp_path):
    for kernel in _core.product_kernels():
        ptx = toolchains.compile_for_cuda(
            _core.kernel_source("cuda", kernel, 1, 0), architecture.replace("sm", "compute")
        )
        [(_, spilled)] = toolchains.registers_and_spills(ptx, architecture, tmp_path)
        assert spilled == 0, kernel[:200]
        assert b"__local_depot" not in ptx, kernel[:200]


@needs_hip
def test_a_kernel_compiles_through_hiprtc(tmp_path):
    """In a process of its own: Debian's hipRTC and PoCL abort if both set up their LLVM."""
    source = _core.kernel_source("hip", kernels_of(*schedules.CASES["softmax"])[0][0], 32, 4096)
    script = f'print(b"kernel_main" in levada._core.compile_kernel("hip", {source!r}, "gfx90a"))'
    assert run_script(tmp_path, script) == "True"


@needs_hip
def test_our_own_products_compile_for_hip():
    for kernel in _core.product_kernels():
        assembly = toolchains.compile_for_hip(_core.kernel_source("hip", kernel, 1, 0))
        assert re.findall(r"\.vgpr_spill_count: (\d+)", assembly) == ["0"], kernel[:200]
