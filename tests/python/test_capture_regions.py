"""How a function is cut into regions, and what each of them saves."""

import json

import numpy as np
import pytest
from captures import differences, entries, names, round_trip, saved
from test_cases import PROGRAMS, load

import levada
from levada._history import Policy
from levada._reader.entry import read
from levada._replay.entries import read_capture

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
STEPS = "the steps that are recorded"
RNG = np.random.default_rng(0)


def relax(u, source, steps):
    scaled = source * 0.25
    weight = scaled.max()
    for _ in range(steps):
        u[1:-1] = 0.5 * (u[:-2] + u[2:]) + scaled[1:-1]
        scaled *= weight
    return np.sqrt(u * u + 1.0), weight


def line_of(function, offset):
    return function.__code__.co_firstlineno + offset


def test_a_time_loop_is_a_region_between_two_others(tmp_path):
    u, source = RNG.random((2, 40))
    before, loop, after = round_trip(tmp_path, relax, u.copy(), source.copy(), 5)
    assert [entry["lines"] for entry in (before, loop, after)] == [
        [line_of(relax, 1), line_of(relax, 2)],
        [line_of(relax, 3), line_of(relax, 5)],
        [line_of(relax, 6), line_of(relax, 6)],
    ]
    assert len({entry["node"] for entry in (before, loop, after)}) == 3
    assert "source" not in names(loop["inputs"])
    assert saved(tmp_path, loop["inputs"], "steps") == 5
    np.testing.assert_array_equal(saved(tmp_path, loop["inputs"], "u"), u)
    np.testing.assert_array_equal(saved(tmp_path, loop["inputs"], "scaled"), source * 0.25)
    relax(u, source, 5)
    assert "scaled" not in names(loop["outputs"])  # it is dead by then
    np.testing.assert_array_equal(saved(tmp_path, loop["outputs"], "u"), u)
    assert names(after["outputs"]) == ["result[0]", "result[1]"]


def test_a_function_is_one_entry_with_all_its_arguments(tmp_path):
    u, source = RNG.random((2, 40))
    (entry,) = round_trip(tmp_path, relax, u, source, 5, scope="function")
    assert (entry["function"], entry["scope"], entry["call"]) == ("relax", "function", 0)
    assert names(entry["inputs"]) == ["u", "source", "steps"]
    assert names(entry["outputs"]) == ["u", "result[0]", "result[1]"]


def test_strides_and_overlap_are_kept(tmp_path):
    def shift(to, source, table, row):
        for i in range(len(to)):
            to[i] = source[i] + table[i, 1] * row[1, i]

    memory, table = np.arange(30.0), np.asfortranarray(RNG.random((20, 6)).astype("f4"))[::-2]
    row = np.broadcast_to(np.arange(10, dtype="i2"), (1000, 10))
    (entry,) = round_trip(tmp_path, shift, memory[4:24:2], memory[2:12], table, row)
    to, source, table_in, row_in = entry["inputs"]
    assert [given["strides"] for given in entry["inputs"]] == [[16], [8], [-8, 80], [0, 2]]
    assert to["buffer"] == source["buffer"] != table_in["buffer"]
    assert to["offset"] - source["offset"] == 16
    np.testing.assert_array_equal(np.load(tmp_path / table_in["file"]), table)
    assert np.load(tmp_path / row_in["file"]).shape == (1, 10)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "u8", "f2", "f4", "c8", "c16"])
def test_each_type_is_saved_and_unwritten_elements_are_marked(tmp_path, dtype):
    def half(a, number):
        out = np.empty_like(a)
        out[::2] = a[::2]
        out[0] = number
        return out

    a = (RNG.random(9) * 9).astype(dtype)
    with levada.capture(tmp_path):
        levada.jit(half)(a, a[2])
    (entry,) = entries(tmp_path)
    assert saved(tmp_path, entry["inputs"], "a").dtype == a.dtype
    assert saved(tmp_path, entry["inputs"], "number") == a[2]
    result = saved(tmp_path, entry["outputs"], "result")
    assert set(result[1::2].tobytes()) == {0xA5}
    assert differences(tmp_path) == []


def swapped(u, steps):
    v = np.zeros_like(u)
    for _ in range(steps):
        v[1:] = u[:-1] + 1
        u, v = v, u
    return u * 2


def snapshots(u, steps):
    kept = []
    for step in range(steps):
        u += 1
        kept.append(u[:step].T.copy())
    return kept


def early(u, steps):
    for step in range(steps):
        u *= 2
        if u.sum() > 100:
            return step
    return u[::-1] + 1, None


def either(u, steps):
    found = None
    for step in range(steps):
        if u[step].sum() > 2:
            found = u[step] + 1
    return {"found": found, "steps": steps}


def own_stream(u, steps):
    stream = np.random.default_rng(5)
    noise = stream.random(u.shape)
    for _ in range(steps):
        u += noise * stream.normal()
    return np.sort(u[0]) + stream.random()


def recursive(u, steps):
    def halve(a, depth):
        return a.sum() if depth == 0 else halve(a[::2], depth - 1) + halve(a[1::2], depth - 1)

    return halve(u[0], steps)


def no_loop(u, steps):
    return u[0, 0] * steps


def unwritten(u, steps):
    totals, view = np.empty(steps), u.reshape(-1)
    view *= 3
    for step in range(steps):
        u += 1
        totals[step] = view.sum()
    return totals[:1], u @ u.T


@pytest.mark.parametrize(
    "function", [swapped, snapshots, early, either, own_stream, recursive, no_loop, unwritten]
)
@pytest.mark.parametrize("steps", [0, 5])
def test_what_crosses_a_border_or_is_returned(tmp_path, function, steps):
    round_trip(tmp_path, function, RNG.random((6, 7)), steps)


def renewed(u, steps):
    time, history, alive = 0.0, [], u[u > 0.1]
    while time < steps:
        time += 0.5
        if time == 1:
            continue
        u = u + np.roll(u, 1)
        alive = alive[1:] * 2
        history.append(u[0, 0])
    return u, history, alive


def until_small(u, steps):
    while True:
        u *= 0.5
        if u.max() < 0.001:
            return u + steps


def converging(u, steps):
    for step in range(2, steps):
        u *= 0.5
        if u.max() < 0.01:
            break
    else:
        raise RuntimeError("it has not converged")
    return step


@pytest.mark.parametrize(
    "function", [swapped, snapshots, early, own_stream, unwritten, renewed, until_small, converging]
)
def test_of_a_long_loop_the_first_steps_are_recorded(tmp_path, monkeypatch, function):
    monkeypatch.setattr("levada._capture.session._PATIENCE", 0.0)
    found = round_trip(tmp_path, function, RNG.random((6, 7)) / 2, 12)
    (part,) = [entry for entry in found if STEPS in names(entry["inputs"])]
    assert saved(tmp_path, part["inputs"], STEPS) == 3


def test_the_first_steps_end_in_their_state_and_stand_for_the_loop(tmp_path, monkeypatch):
    u, source = RNG.random((2, 40))
    round_trip(tmp_path / "whole", relax, u, source, 50)
    monkeypatch.setattr("levada._capture.session._PATIENCE", 0.0)
    outputs = round_trip(tmp_path / "part", relax, u, source, 50)[1]["outputs"]
    relax(u, source, 3)
    np.testing.assert_array_equal(saved(tmp_path / "part", outputs, "u"), u)
    whole, part = (read_capture(tmp_path / name)[1].program for name in ("whole", "part"))
    assert whole.fingerprint() == part.fingerprint()


def test_a_time_loop_is_still_tiled_while_it_is_recorded():
    def heat(u, steps):
        for _ in range(1, steps):
            u[1:-1] = u[:-2] + u[2:]

    normal = read(heat, (np.ones((9, 9)), 5), Policy([]), True).program.normalized(True)
    recording, _ = normal.instrumented("heat", True, "cpu", True, 1, {})
    assert "tile time" in recording.played(None, True, "cpu")[1]


def test_room_for_the_worst_case_is_not_marked(tmp_path):
    def few(n):
        room = np.empty(n)
        room[:8] = 1
        return room[n - 8 :]

    with levada.capture(tmp_path):
        assert 0xA5 not in levada.jit(few)(10**8).tobytes()


def test_a_copy_of_an_unwritten_element_is_marked_too(tmp_path):
    def backwards(a, order):
        work = np.empty_like(a)
        for i in range(1, len(a)):
            work[i] = a[i] + a[i - 1]
        return work[order]

    with levada.capture(tmp_path, scope="function"):
        levada.jit(backwards)(np.ones(9), np.arange(9)[::-1].copy())
    result = saved(tmp_path, entries(tmp_path)[0]["outputs"], "result")
    assert result[:-1].tolist() == [2] * 8 and set(result[-1:].tobytes()) == {0xA5}


def test_a_list_of_arrays_is_saved_as_shapes_and_elements(tmp_path):
    u = RNG.random((6, 7))
    outputs = round_trip(tmp_path, snapshots, u, 3)[-1]["outputs"]
    kept = snapshots(u, 3)
    assert saved(tmp_path, outputs, "the shapes in result").tolist() == [[7, 0], [7, 1], [7, 2]]
    elements = np.concatenate([array.ravel() for array in kept])
    np.testing.assert_array_equal(saved(tmp_path, outputs, "the elements in result"), elements)


def test_an_exception_is_the_recorded_outcome(tmp_path):
    def gather(a, places):
        return a[places]

    (entry,) = round_trip(tmp_path, gather, np.ones(8), np.array([1, 2, 3, 4, 99]))
    assert entry["raises"] == "IndexError" and "outputs" not in entry


def test_another_raise_of_the_same_type_differs(tmp_path):
    def guarded(a):
        if a[0] < 0:
            raise ValueError("negative")
        raise ValueError("diverged")

    (entry,) = round_trip(tmp_path, guarded, np.ones(8))
    assert entry["raising_line"] == line_of(guarded, 3)
    np.save(tmp_path / entry["inputs"][0]["file"], -np.ones(8))
    assert f"at line {line_of(guarded, 2)}, but" in differences(tmp_path)[0]


def test_a_value_that_looks_unwritten_is_compared(tmp_path):
    def brighten(image):
        return image + 1

    (entry,) = round_trip(tmp_path, brighten, np.full(8, 0xA4, np.uint8))
    np.save(tmp_path / entry["inputs"][0]["file"], np.zeros(8, np.uint8))
    assert "8 of 8" in differences(tmp_path)[0]


def test_printing_happens_once_and_is_left_out_of_the_region(tmp_path, capsys):
    def chatty(u):
        for step in range(9):
            u *= 2
            print(step, u[0])

    with levada.capture(tmp_path):
        levada.jit(chatty)(np.ones(8))
    assert differences(tmp_path) == []
    assert len(capsys.readouterr().out.splitlines()) == 9


def test_a_stream_from_outside_spoils_only_its_own_region(tmp_path):
    def noisy(u, stream):
        u += stream.random(len(u))
        for _ in range(9):
            u[1:] += u[:-1]

    got, want = np.ones(8), np.ones(8)
    with pytest.warns(RuntimeWarning, match="`stream` cannot be saved"), levada.capture(tmp_path):
        levada.jit(noisy)(got, np.random.default_rng(1))
    noisy(want, np.random.default_rng(1))
    np.testing.assert_array_equal(got, want)
    assert [entry["lines"][0] for entry in entries(tmp_path)] == [line_of(noisy, 2)]
    assert differences(tmp_path) == []


def test_the_compiled_parts_of_a_function_with_fallback_are_captured(tmp_path):
    def partly(u):
        for _ in range(9):
            u[1:] += u[:-1]
        return json.dumps(u.sum())

    with pytest.warns() as caught, levada.capture(tmp_path):
        total = levada.jit(partly, fallback="python")(np.ones(5000))
    assert total == partly(np.ones(5000))
    assert sum("captured only where" in str(warning.message) for warning in caught) == 1
    assert "u" in names(entries(tmp_path)[0]["outputs"])
    assert differences(tmp_path) == []


@pytest.mark.parametrize("path", PROGRAMS[::4], ids=lambda path: path.stem)
def test_program(tmp_path, path):
    case = load(path)
    round_trip(tmp_path, case.kernel, *case.inputs("small"))
