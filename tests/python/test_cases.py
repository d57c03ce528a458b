"""Whole programs, and small cases for the ways in which array compilers give wrong answers."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest
from oracle import agree

import levada

HERE = Path(__file__).parent
TRAPS = sorted(HERE.glob("cases/traps/*.py"))
PROGRAMS = sorted(
    [*HERE.glob("cases/programs/*.py"), *HERE.parents[1].glob("benchmarks/programs/*.py")]
)


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("path", TRAPS, ids=lambda path: path.stem)
def test_trap(path):
    case = load(path)
    compiled = levada.jit(case.kernel)
    for size in ("small", "large"):
        if hasattr(case, "MAY_RAISE"):
            with pytest.raises(case.MAY_RAISE):
                compiled(*case.inputs(size))
        else:
            agree(case.kernel, *case.inputs(size), compiled=compiled)


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_program(path):
    case = load(path)
    agree(case.kernel, *case.inputs("small"))


def test_the_generated_code_is_the_same_in_every_process(tmp_path):
    script = HERE.parents[1] / "scripts/write_generated_code.py"
    program = HERE / "cases/programs/kmeans_lloyd.py"
    written = []
    for seed in ("1", "2"):
        command = [sys.executable, script, tmp_path / seed, program]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONHASHSEED": seed})
        written.append({file.name: file.read_text() for file in (tmp_path / seed).iterdir()})
    assert written[0] == written[1]
    assert "LV_KERNEL" in written[0]["kmeans_lloyd.cuda.c"]
    assert "LV_KERNEL" not in written[0]["kmeans_lloyd.cpu.c"]
