"""Whole programs, and small cases for the ways in which array compilers give wrong answers."""

import importlib.util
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
