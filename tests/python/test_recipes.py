"""Recipes change the code and never the answer. LEVADA_TEST_PROGRAMS says how many to draw."""

import contextlib
import json
import os
import re
from pathlib import Path
from random import Random

import numpy as np
import pytest
import recipe_kernels as kernels
import test_cases
import test_lanes
import test_nests
import test_parallelism
import test_temporaries
import test_time_tiling
import test_vector_forms
import threadpoolctl
from oracle import agree, miniature_machine
from random_calls import load
from random_dependences import write_dependent_nest
from recipes import (
    answering,
    as_text,
    draw_recipe,
    following,
    following_random_recipes,
    normal_form,
    questions_of,
    step,
)

import levada
from levada import _core

SEEDS = range(int(os.environ.get("LEVADA_TEST_PROGRAMS", "1")))
SHAPES = [(70, 67), (5, 131), (37, 5), (9, 8)]
CASES = [(name, kernel, "cpu") for name, kernel in kernels.ON_THE_CPU.items()]
CASES += [(name, kernel, "opencl") for name, kernel in kernels.ON_A_DEVICE.items()]
each_case = pytest.mark.parametrize(("name", "kernel", "target"), CASES, ids=[c[0] for c in CASES])


def matrices(shape=SHAPES[0]):
    return list(1 + 7 * np.random.default_rng(3).random((2, *shape)))


def code_of(normal, steps, target="cpu"):
    return normal.played(as_text(steps), True, target)[0].generated_code(target)


def parameters_of(name, normal, target):
    asked = questions_of(normal, [step(name)], target=target)
    return [question for question in asked if question[0] == name and question.parameter]


@each_case
def test_each_answer_bears_on_the_code(name, kernel, target):
    normal = normal_form(kernel, *matrices())
    applied = code_of(normal, [step(name)], target)
    assert applied != code_of(normal, [step(name, applies=False)], target)
    assert normal.played(as_text([step(name)]), True, target)[2] == []
    questions = parameters_of(name, normal, target)
    for parameter in {question.parameter for question in questions}:
        others = [
            answering(question, value)
            for question in questions
            for value in (question.values[-1], question.values[0])
            if question.parameter == parameter
        ]
        assert any(code_of(normal, [step(name), other], target) != applied for other in others)


@each_case
@pytest.mark.parametrize("seed", SEEDS)
def test_a_transformation_agrees_with_numpy_for_any_parameters(name, kernel, target, seed):
    random = Random(seed)

    def write(normal, *_):
        drawn = [
            answering(question, random.randint(question.values[0], random.choice(question.values)))
            for question in parameters_of(name, normal, target)
        ]
        return [step(name), *drawn]

    with miniature_machine(), following(write):
        compiled = levada.jit(kernel, target=target, cache=False)
        for shape in SHAPES:
            agree(kernel, *matrices(shape), compiled=compiled)


@pytest.mark.parametrize("name", kernels.IN_WRITTEN_ORDER)
@pytest.mark.parametrize("seed", SEEDS)
def test_any_blocks_keep_the_written_order(name, seed):
    kernel, random = kernels.IN_WRITTEN_ORDER[name], Random(seed)

    def write(normal, *_):
        asked = [each for each in questions_of(normal, [], False) if each.transformation == name]
        refused = normal.played(as_text([step(name, applies=False)]), False, "cpu")[0]
        assert str(refused) != str(normal.played(as_text([]), False, "cpu")[0])
        sizes = [question for question in asked if question.parameter]
        assert sizes
        return [answering(each, random.randint(*each.values[:2]) + 1) for each in sizes]

    with miniature_machine(), following(write):
        compiled = levada.jit(kernel, reorder=False, cache=False)
        for shape in SHAPES[::3]:
            agree(kernel, *matrices(shape), exact=True, compiled=compiled)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["tile loops", "interchange", "unroll and jam", "tile time"])
def test_a_random_recipe_serves_empty_and_tiny_arrays(name, seed):
    kernel, random = kernels.ON_THE_CPU[name], Random(seed)
    with miniature_machine(), following(lambda *how: [*draw_recipe(random, *how), step(name)]):
        compiled = levada.jit(kernel, cache=False)
        for shape in [(0, 9), (9, 0), (1, 7)]:
            agree(kernel, *matrices(shape), compiled=compiled)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "check",
    [
        test_nests.test_random_nests_agree_with_numpy,
        test_parallelism.test_random_linked_loops_agree_with_numpy,
        test_temporaries.test_a_random_chain_agrees_with_numpy,
        test_time_tiling.test_a_random_time_loop_agrees_with_numpy,
        test_vector_forms.test_a_random_loop_agrees_with_python,
    ],
    ids=["nests", "linked loops", "chain", "time loop", "branches"],
)
def test_a_random_program_agrees_with_numpy_by_a_random_recipe(check, seed, tmp_path):
    with following_random_recipes(Random(seed)):
        check(seed, tmp_path)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("write", [test_lanes.write_sweep, test_lanes.write_iteration])
def test_a_random_recurrence_agrees_with_numpy_by_a_random_recipe(write, seed, tmp_path):
    with following_random_recipes(Random(seed)):
        test_lanes.test_a_random_recurrence_agrees_with_numpy(write, seed, tmp_path)


@pytest.mark.parametrize("seed", range(4 * len(SEEDS)))
def test_a_nest_is_reshaped_only_as_its_dependences_allow(seed, tmp_path):
    random = Random(seed)
    source = write_dependent_nest(random)
    print(source)
    kernel = load(source, tmp_path)
    sides = {side: random.choice([0, 2, 3, 5]) for side in ("first", "second", "third")}
    wishes = [
        step("distribute"),
        step("interchange", depth=random.randint(1, 2)),
        step("tile loops", **sides),
        step("unroll and jam", factor=random.randint(2, 3)),
        step("unroll", factor=3),
    ]
    wishes = random.sample(wishes, random.randint(2, 4))
    with following(lambda *_: wishes):
        compiled = levada.jit(kernel, cache=False)
        for n in (13, 8, 3, 0):
            cubes = np.random.default_rng(seed).integers(0, 9, (3, 13, 13, 13))
            agree(kernel, *(cube.copy() for cube in cubes), n, compiled=compiled)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sample_program_agrees_with_numpy_by_a_random_recipe(seed):
    case = test_cases.load(test_cases.PROGRAMS[seed % len(test_cases.PROGRAMS)])
    machine = miniature_machine() if seed % 3 else contextlib.nullcontext()
    with machine, following_random_recipes(Random(seed)):
        agree(case.kernel, *case.inputs("small"), compiled=levada.jit(case.kernel, cache=False))


def test_a_fixed_length_is_that_of_the_call_and_other_calls_still_work():
    def relax(a, b):
        state = b[0].copy()
        for i in range(len(a)):
            state = (state[::-1] + a[i]) / state.sum()
        return state

    def write(normal, reorder, target, integers):
        asked = questions_of(normal, [], integers=integers)
        (question,) = [each for each in asked if each.transformation == "fix length"]
        assert question.values == [0, 11]
        return [answering(question, 11)]

    with following(write):
        compiled = levada.jit(relax, cache=False)
        assert " in [0, 11)" in str(compiled.program(*matrices((9, 11))))
        for shape in [(9, 11), (9, 12), (20, 10)]:
            agree(relax, *matrices(shape), compiled=compiled)


def sums_in_loops(a, b):
    total, columns = 0.0, np.zeros(a.shape[1])
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            total += a[i, j] * b[i, j]
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            columns[j] += a[i, j] * b[i, j]
    return total, columns, kernels.product_in_loops(a, b)


@pytest.mark.parametrize("name", ["interchange", "tile loops", "unroll and jam"])
def test_no_recipe_reorders_sums_that_must_keep_their_order(name):
    wishes = [step(name), step("recognize products"), step("use threads", always=1)]
    with miniature_machine(), following(lambda *_: wishes):
        compiled = levada.jit(sums_in_loops, reorder=False, cache=False)
        agree(sums_in_loops, *matrices((37, 41)), exact=True, compiled=compiled)


def test_the_routine_of_a_product_is_no_choice_where_sums_keep_their_order():
    normal = normal_form(kernels.product, *matrices(), reorder=False)
    assert questions_of(normal, [], reorder=False) == []


@pytest.mark.parametrize(
    "wish",
    [
        step("use threads", always=1, dynamic=1, chunks=5),
        step("thread inner loops"),
        step("vectorize", abreast=3),
    ],
    ids=lambda wish: wish["transformation"],
)
def test_results_do_not_depend_on_the_number_of_threads(wish):
    def kernel(a, b):
        return (a * b).sum(), np.sin(a[:, 1:]), (a / b).sum(axis=1)

    arguments, results = matrices((70, 999)), []
    with miniature_machine(), following(lambda *_: [wish]):
        compiled = levada.jit(kernel, cache=False)
        compiled(*arguments)
        for threads in (1, 2, 5):
            with threadpoolctl.threadpool_limits(threads, user_api="openmp"):
                results.append([np.asarray(each).tobytes() for each in compiled(*arguments)])
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("target", ["cpu", "opencl"])
@pytest.mark.parametrize("path", test_cases.PROGRAMS[::4], ids=lambda path: path.stem)
def test_a_recorded_recipe_gives_the_same_code_again(path, target):
    case = test_cases.load(path)
    normal = normal_form(case.kernel, *case.inputs("small"))
    usual = normal.specialized(True, target).generated_code(target)
    for steps in ([], draw_recipe(Random(1), normal, target=target)):
        program, recorded, _, _ = normal.played(as_text(steps), True, target)
        again, recorded_again, objections, _ = normal.played(recorded, True, target)
        assert again.generated_code(target) == program.generated_code(target)
        assert (recorded_again, objections) == (recorded, [])
        if not steps:
            assert program.generated_code(target) == usual
            assert _core.describe_recipe(recorded) == []


def test_an_illegal_step_is_left_out_and_named():
    def skewed(a, b):
        for i in range(1, a.shape[0]):
            for j in range(a.shape[1] - 1):
                a[i, j] = a[i - 1, j + 1]

    normal = normal_form(skewed, *matrices())
    program, _, objections, _ = normal.played(as_text([step("interchange", 0)]), True, "cpu")
    assert objections == ["interchange at loop 0 (it is not legal there)"]
    assert program.generated_code() == code_of(normal, [])


def test_a_faulty_recipe_is_refused():
    with pytest.raises(_core.Refusal, match="cannot load the recipe: it is not JSON"):
        normal_form(kernels.product, *matrices()).played("tile it", True, "cpu")


def test_the_manual_lists_each_transformation_and_has_a_recipe_that_plays():
    page = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
    rows = dict(
        re.findall(r"^\| `([a-z ]+)` \|.*\|(.*)\|$", page.split("## Transformations")[1], re.M)
    )
    assert set(rows) == {"fix length", *kernels.IN_WRITTEN_ORDER, *(name for name, _, _ in CASES)}
    for name, kernel, target in CASES:
        for question in parameters_of(name, normal_form(kernel, *matrices()), target):
            low, high = question.values[0], question.values[-1]
            assert f"`{question.parameter}` {low}-{high}" in rows[name]

    example = re.search(r"```json\n(.*?)```", page, re.S)[1]
    normal = normal_form(kernels.shortest_paths, *matrices())
    _, recorded, objections, _ = normal.played(example, True, "cpu")
    assert objections == []
    assert len(_core.describe_recipe(recorded)) == len(json.loads(example)["steps"])
