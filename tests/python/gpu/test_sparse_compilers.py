"""The sparse product's kernels compile for CUDA and HIP, and keep their tiles in registers."""

import re

import pytest
import toolchains
from sparse_cases import tensor_cores
from test_compilers import needs_cuda, needs_hip, needs_ptxas

from levada import _core

DTYPES = "efdFD"
INSTRUCTIONS = {
    "e": "m16n8k16.row.col.f32.f16.f16.f32",
    "f": "m16n8k8.row.col.f32.tf32.tf32.f32",
    "d": "m{m}n8k4.row.col.f64.f64.f64.f64",
}
# A block's size and the columns. These have the largest tiles, and the smallest.
TENSOR_SHAPES = [(3, 16), (8, 64), (12, 63), (16, 64), (33, 150)]
PLAIN_SHAPES = [(3, 1), (8, 64)]


def kernels(dialect, generation, dtype, size, count):
    return _core.sparse_kernels(dialect, generation, DTYPES.index(dtype), (size, size), count)


def one_source(dialect, texts):
    """Each kernel has macros of its own."""
    names = [dict.fromkeys(re.findall(r"^#define (\w+)", text, re.M)) for text in texts]
    closed = [text + "".join(f"#undef {n}\n" for n in own) for text, own in zip(texts, names)]
    return toolchains.together(dialect, closed, 1, 0)


def plain_kernels(dialect):
    with tensor_cores("never"):
        sets = [kernels(dialect, 90, dtype, *shape) for dtype in DTYPES for shape in PLAIN_SHAPES]
    return list(dict.fromkeys(text for texts in sets for text in texts))


def ptx_without_spills(texts, generation, folder):
    ptx = toolchains.compile_for_cuda(one_source("cuda", texts), f"compute_{generation}")
    usage = toolchains.registers_and_spills(ptx, f"sm_{generation}", folder)
    assert [spilled for _, spilled in usage] == [0] * len(texts)
    assert b"__local_depot" not in ptx
    return ptx.decode().split(".entry ")[1:]


@needs_cuda
@needs_ptxas
@pytest.mark.parametrize("generation", [80, 90])
@pytest.mark.parametrize("dtype", INSTRUCTIONS)
def test_tensor_kernels_hold_their_instruction_and_do_not_spill(dtype, generation, tmp_path):
    with tensor_cores("always"):
        texts = [kernels("cuda", generation, dtype, *shape)[0] for shape in TENSOR_SHAPES]
    instruction = INSTRUCTIONS[dtype].format(m=16 if generation == 90 else 8)
    entries = ptx_without_spills(texts, generation, tmp_path)
    assert all(f"mma.sync.aligned.{instruction}" in entry for entry in entries)
    assert re.search(r"ld\.global\.nc\.v(4\.[a-z]32|2\.[a-z]64)", entries[1])


@needs_cuda
@needs_ptxas
def test_plain_kernels_do_not_spill_and_have_no_atomics(tmp_path):
    for entry in ptx_without_spills(plain_kernels("cuda"), 90, tmp_path):
        assert not re.search(r"\b(mma|atom|red)\.", entry)


@needs_hip
def test_plain_kernels_compile_for_hip():
    texts = plain_kernels("hip")
    assembly = toolchains.compile_for_hip(one_source("hip", texts))
    assert re.findall(r"\.vgpr_spill_count: (\d+)", assembly) == ["0"] * len(texts)
