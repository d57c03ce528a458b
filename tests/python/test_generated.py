"""Random programs against NumPy. LEVADA_TEST_PROGRAMS says how many, and then they are new ones."""

import contextlib
import os
import re
import tempfile
from random import Random

from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st
from language import without_bets
from oracle import agree, miniature_machine
from random_calls import Caller, load, unless_a_size_decides_the_order
from random_programs import write_program

import levada

COUNT = os.environ.get("LEVADA_TEST_PROGRAMS")


def check(program, random):
    """Runs the variants that bet on their first call's sizes, then one that checks everything."""
    caller = Caller(program, random)
    note(f"{program.source}{caller.dtypes} {caller.layouts} reorder={program.reorder}")
    with tempfile.TemporaryDirectory() as folder:
        kernel = load(program.source, folder)
        betting = levada.jit(kernel, reorder=program.reorder, fallback="none", cache=False)
        with unless_a_size_decides_the_order():
            for size in (7, program.large_size, random.choice([0, 1, 2, 3, 4])):
                agree(kernel, *caller.arguments(size), exact=True, compiled=betting)

        general = levada.jit(kernel, reorder=program.reorder, fallback="none", cache=False)
        with without_bets(), unless_a_size_decides_the_order():
            for size in (9, 2, 3, 5, 18, program.large_size):
                agree(kernel, *caller.arguments(size), exact=True, compiled=general)
            for size in (6, 6, 17) if set(caller.layouts) == {"plain"} else ():
                agree(kernel, *caller.arguments(size, is_faulty=True), exact=True, compiled=general)


@settings(
    max_examples=int(COUNT or 10),
    derandomize=COUNT is None,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.too_slow],
)
@given(st.randoms(use_true_random=True))
def test_a_random_program_agrees_with_numpy(random):
    program = write_program(random)
    # On the miniature machine, inputs of these sizes are tiled and shared out.
    with miniature_machine() if random.random() < 0.5 else contextlib.nullcontext():
        check(program, random)


def test_random_programs_reach_every_form_of_optimized_code(tmp_path):
    missing = {
        "a vector map": r"map .* vector",
        "a reduction on threads": r"reduce .* threads",
        "a map around a sequential loop": r"map .*\n\s*for .*\n(\s*let .*\n)*\s*map ",
        "an element in a register": r"register (c\d+).*\n\s*\1 = c\d+\[.*\n\s*(for|map|reduce) ",
        "a version without checks": r"if .*:\n\s*map (.*\n)+?\s*else:\n\s*for ",
        "a product": r"product ",
        "a run-time array": r"open ",
    }
    for seed in range(200):
        random = Random(seed)
        program = write_program(random)
        folder = tmp_path / str(seed)
        folder.mkdir()
        compiled = levada.jit(load(program.source, folder))
        text, policy = "", without_bets() if seed % 2 else contextlib.nullcontext()
        with policy, unless_a_size_decides_the_order():
            text = str(compiled.program(*Caller(program, random).arguments(7)))
        missing = {form: sign for form, sign in missing.items() if not re.search(sign, text)}
        if not missing:
            break
    assert not missing
