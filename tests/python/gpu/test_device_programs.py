"""Whole programs, the traps and random programs, with every parallel loop on the device."""

import os
import tempfile
from random import Random

import pytest
import random_calls
import test_cases
from devices import TARGET, offload_threshold, on_device
from language import without_bets
from oracle import agree
from random_programs import write_program

import levada

COUNT = os.environ.get("LEVADA_TEST_PROGRAMS")


@pytest.mark.parametrize("path", test_cases.TRAPS, ids=lambda path: path.stem)
def test_trap(path):
    case = test_cases.load(path)
    if hasattr(case, "MAY_RAISE"):
        with offload_threshold(0), pytest.raises(case.MAY_RAISE):
            levada.jit(case.kernel, target=TARGET)(*case.inputs("small"))
    else:
        on_device(case.kernel, *case.inputs("small"))


@pytest.mark.parametrize("path", test_cases.PROGRAMS, ids=lambda path: path.stem)
def test_program(path):
    case = test_cases.load(path)
    on_device(case.kernel, *case.inputs("small"))


@pytest.mark.parametrize("number", range(int(COUNT or 8)))
def test_a_random_program_agrees_with_numpy(number):
    seed = Random().randrange(2**32) if COUNT else number
    random = Random(seed)
    program = write_program(random)
    caller = random_calls.Caller(program, random)
    print(f"{seed=}\n{program.source}{caller.dtypes} {caller.layouts} {program.reorder=}")
    # Just above zero, neighboring loops take different sides, and so the data has to move.
    threshold = random.choice([0, 0, 1])
    with tempfile.TemporaryDirectory() as folder, offload_threshold(threshold):
        kernel = random_calls.load(program.source, folder)
        compiled = levada.jit(kernel, target=TARGET, reorder=program.reorder, cache=False)
        with random_calls.unless_a_size_decides_the_order():
            if seed % 2:
                agree(kernel, *caller.arguments(program.large_size), exact=True, compiled=compiled)
                return
            with without_bets():
                for size in (9, program.large_size):
                    agree(kernel, *caller.arguments(size), exact=True, compiled=compiled)
                if set(caller.layouts) == {"plain"}:
                    faulty = caller.arguments(9, is_faulty=True)
                    agree(kernel, *faulty, exact=True, compiled=compiled)
