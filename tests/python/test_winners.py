"""How `jit` uses the tuning database."""

import json

import numpy as np
import pytest
from captures import entries
from oracle import agree
from test_cases import PROGRAMS, load

import levada
from levada import _core
from levada._history import Policy
from levada._reader.entry import read
from levada._replay.entries import read_capture

TUNED = "tuned by a recipe from the tuning database"


@pytest.fixture(autouse=True)
def own_database(tmp_path, monkeypatch):
    monkeypatch.setenv("LEVADA_TUNING_DB", str(tmp_path / "tuning.db"))
    monkeypatch.setenv("LEVADA_CACHE_DIR", str(tmp_path / "cache"))


def diffuse(u, v, steps):
    u *= 3.0
    for _ in range(steps):
        v[1:-1] = 0.5 * (u[:-2] + u[2:])
        u[1:-1] = 0.5 * (v[:-2] + v[2:])


def spelled_out(count, b, a):
    for _ in range(count):
        for i in range(1, len(a) - 1):
            b[i] = (a[i + 1] + a[i - 1]) * 0.25
        for i in range(1, len(a) - 1):
            a[i] = (b[i + 1] + b[i - 1]) * 0.25


def inputs(size=1024):
    return *np.random.default_rng(0).random((2, size)), 6


def captured(folder, function, *arguments, **options):
    with levada.capture(folder, **options):
        levada.jit(function)(*arguments)
    return read_capture(folder)


def store(entry, *steps):
    winner = _core.TuningEntry(
        region=entry.program.fingerprint(),
        machine=_core.machine_key("cpu"),
        size_class=_core.size_class(entry.bytes),
        recipe=json.dumps({"format": "levada-recipe", "version": 1, "steps": steps}),
        speedup=1.5,
        default_seconds=1.0,
        features="",
        function=entry.function,
        file=entry.file,
        first_line=1,
        last_line=1,
        date=0,
    )
    assert _core.TuningDatabase().store(winner, None)


def untile(entry):
    store(entry, {"transformation": "tile time", "loop": 0, "applies": False})


def code_that_runs(compiled, arguments):
    """The key of the machine code for a call, from the disk cache if it is there."""
    keys = []
    make = _core.Variant
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            _core, "Variant", lambda code, *rest: keys.append(code.key) or make(code, *rest)
        )
        agree(compiled.py_func, *arguments, compiled=compiled)
    return keys[-1] if keys else None


def test_a_winner_replaces_the_cached_code_of_its_region_alone(tmp_path):
    def other(u, v, steps):
        return u * v

    usual = code_that_runs(levada.jit(diffuse), inputs())
    code_that_runs(levada.jit(other), inputs())
    before = levada.jit(diffuse).generated_code(*inputs())
    assert TUNED not in levada.jit(diffuse).explain(*inputs())

    untile(captured(tmp_path / "hot", diffuse, *inputs())[1])
    assert levada.jit(diffuse).generated_code(*inputs()) != before
    explanation = levada.jit(diffuse).explain(*inputs()).splitlines()
    (place,) = [k for k, line in enumerate(explanation) if TUNED in line]
    assert "range(steps)" in explanation[place - 1] and "1.50x: " in explanation[place]
    tuned = code_that_runs(levada.jit(diffuse), inputs())
    assert tuned != usual

    again, untouched = levada.jit(diffuse), levada.jit(other)
    assert code_that_runs(again, inputs()) == tuned
    code_that_runs(untouched, inputs())
    assert again._specializer._latest is None and untouched._specializer._latest is None

    _core.TuningDatabase().forget(lambda _: True)
    assert code_that_runs(levada.jit(diffuse), inputs()) == usual


def test_the_size_class_is_tested_at_run_time(tmp_path):
    untile(captured(tmp_path / "hot", diffuse, *inputs())[1])
    compiled = levada.jit(diffuse)
    # The class of 2**14 bytes reaches from 725 to 1448 elements.
    made = [code_that_runs(compiled, inputs(size)) for size in (725, 1448, 1449, 9000, 724, 9, 999)]
    assert [key is not None for key in made] == [True, False, True, False, True, False, False]
    said = [TUNED in compiled.explain(*inputs(size)) for size in (724, 725, 1448, 1449)]
    assert said == [False, True, True, False]
    assert compiled._specializer._history.policy(inputs()).generation == 1


def test_another_function_with_the_same_normal_form_gains(tmp_path):
    untile(captured(tmp_path / "hot", diffuse, *inputs())[1])
    a, b, steps = inputs()
    assert TUNED in agree(spelled_out, steps, b, a).explain(steps, b, a)
    single = a.astype("f4").repeat(2), b.astype("f4").repeat(2)
    assert TUNED not in levada.jit(spelled_out).explain(steps, *single)


def test_a_loop_that_prints_is_offered_only_what_it_allows_in_place(tmp_path):
    def chatty(u, v, steps):
        for step in range(steps):
            v[1:-1] = 0.5 * (u[:-2] + u[2:])
            u[1:-1] = 0.5 * (v[:-2] + v[2:])
            print(step)

    (entry,) = captured(tmp_path / "hot", chatty, *inputs())
    assert "tile time" not in {
        question[0] for question in entry.program.played(None, True, "cpu")[3]
    }
    store(entry, {"transformation": "vectorize", "applies": False})
    assert TUNED in levada.jit(chatty).explain(*inputs())


def test_what_is_captured_is_as_general_as_what_runs(tmp_path):
    def lengths(points):
        return np.sqrt((points * points).sum(axis=1))

    compiled = levada.jit(lengths)
    compiled(np.ones((99, 2)))
    with levada.capture(tmp_path / "hot"):
        compiled(np.ones((99, 3)))
    store(read_capture(tmp_path / "hot")[0], {"transformation": "vectorize", "applies": False})
    later = levada.jit(lengths)
    later(np.ones((99, 2)))
    assert TUNED in later.explain(np.ones((99, 3)))


def test_a_fill_stays_ahead_of_the_loads_of_its_elements(tmp_path):
    def product(a, b):
        c = np.zeros((a.shape[0], b.shape[1]))
        for i in range(a.shape[0]):
            for j in range(b.shape[1]):
                for k in range(min(a.shape[1], b.shape[0])):
                    c[i, j] += a[i, k] * b[k, j]
        return c

    a, b = np.ones((13, 11)), np.ones((11, 9))
    with levada.capture(tmp_path / "hot", scope="function"):
        levada.jit(product, reorder=False)(a, b)
    (entry,) = read_capture(tmp_path / "hot")
    store(entry, {"transformation": "unroll and jam", "loop": 2, "applies": True})
    compiled = levada.jit(product, reorder=False)
    assert TUNED in compiled.explain(a, b)
    for _ in range(3):  # a later call gets a buffer that is not all zeros
        agree(product, a, b, compiled=compiled)


def test_a_winner_for_the_whole_function_comes_first(tmp_path):
    untile(captured(tmp_path / "parts", diffuse, *inputs())[1])
    (whole,) = captured(tmp_path / "whole", diffuse, *inputs(), scope="function")
    store(whole, {"transformation": "tile time", "loop": 1, "applies": False})
    (line,) = [x for x in agree(diffuse, *inputs()).explain(*inputs()).splitlines() if TUNED in x]
    assert "loop 1" in line


@pytest.mark.parametrize(
    "step",
    [
        {"transformation": "tile time", "loop": 1, "applies": True},
        {"transformation": "tile time", "loop": 70, "applies": False},
        {"transformation": "fold space"},
    ],
)
def test_a_recipe_that_cannot_be_followed_is_ignored(tmp_path, step):
    before = str(levada.jit(diffuse).program(*inputs()))
    store(captured(tmp_path / "hot", diffuse, *inputs())[1], step)
    compiled = agree(diffuse, *inputs())
    assert str(compiled.program(*inputs())) == before
    assert "recipe is ignored" in compiled.explain(*inputs())
    assert TUNED not in compiled.explain(*inputs())


@pytest.mark.parametrize("path", PROGRAMS[1::4], ids=lambda path: path.stem)
def test_a_region_has_one_fingerprint_in_its_function_and_cut_out(tmp_path, path):
    case = load(path)
    reading = read(
        case.kernel, levada.jit(case.kernel)._bind(*case.inputs("small")), Policy([]), True
    )
    in_place = reading.program.tuned(True, "cpu", reading.integers, False)[1]
    found = captured(tmp_path, case.kernel, *case.inputs("small"))
    assert [entry.program.fingerprint() for entry in found] == in_place[-len(entries(tmp_path)) :]
