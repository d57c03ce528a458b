"""Kernels give NumPy's answers, and have the shape that a GPU needs."""

import numpy as np
import pytest
import schedules as s
from devices import TARGET, kernels_of, offload_threshold, on_device, spreads

import levada


@pytest.mark.parametrize("name", s.CASES)
def test_a_schedule_agrees_with_numpy(name):
    counts = on_device(*s.CASES[name])
    assert counts["launches"] + counts["library_calls"] > 0


@pytest.mark.parametrize(
    ("name", "launches"),
    [
        ("chain", 1),
        ("moments", 1),
        ("rows", 1),
        ("few long rows", 2),
        ("softmax", 1),
        ("softmax of long rows", 1),
        ("stencil", 1),
        ("five axes", 1),
        ("scan", 2),
        ("equal", 1),
        ("first match", 1),
    ],
)
def test_the_number_of_launches(name, launches):
    assert on_device(*s.CASES[name])["launches"] == launches


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("chain", ["grid x"]),
        ("chain, strided", ["grid y", "grid x"]),
        ("five axes", ["grid z", "grid y", "grid x"]),
        ("equal", ["grid x search"]),
        ("first match", ["grid x search"]),
    ],
)
def test_loops_go_to_the_axes_of_the_grid(name, expected):
    assert spreads(*s.CASES[name]) == expected


@pytest.mark.parametrize("name", ["chain", "chain, float32", "moments", "equal", "softmax"])
def test_neighboring_elements_move_sixteen_bytes_at_a_time(name):
    assert "typedef struct LV_ALIGNED(16)" in kernels_of(*s.CASES[name])[0][0]


@pytest.mark.parametrize("name", ["stencil", "transpose"])
def test_tiles_go_through_scratch_memory(name):
    _, has_teams, has_scratch = kernels_of(*s.CASES[name])[0]
    assert has_teams and has_scratch


@pytest.mark.parametrize("name", ["gather", "ragged rows"])
def test_the_first_bad_index_is_the_one_reported(name):
    function, *arguments = s.CASES[name]
    arguments[1] = s.with_one_bad(arguments[1], 300, 301, 333, 690)
    with offload_threshold(0), pytest.raises(IndexError, match="index 1000 is out of bounds"):
        levada.jit(function, target=TARGET)(*arguments)


def test_a_python_int_that_overflows_on_the_device_raises():
    assert on_device(s.python_integers, np.arange(-200, 200))["launches"] == 1
    with offload_threshold(0), pytest.raises(OverflowError):
        levada.jit(s.python_integers, target=TARGET)(np.arange(-200, 200) * 2**17)


@pytest.mark.parametrize("name", ["scan", "scatter", "columns", "moments"])
def test_the_written_order_can_be_kept(name):
    on_device(*s.CASES[name], exact=True, reorder=False)


def test_rows_that_pile_up_on_the_last_are_written_in_order():
    def keep(a, out):
        count = 0
        for i in range(len(a)):
            if a[i] > 0:
                out[min(count, len(out) - 1)] = a[i]
                count += 1
        return count

    for room in (10, 5000):
        on_device(keep, s.numbers(5000), np.zeros(room), exact=True)


def test_explain_says_what_runs_where():
    def mixed(a):
        b = np.sqrt(abs(a))
        for i in range(1, len(b)):
            b[i] = np.sin(b[i - 1]) + b[i]
        return np.arcsinh(b + 1j)

    text = levada.jit(mixed, target=TARGET).explain(s.numbers(100))
    assert "loop runs on the device as a kernel" in text
    assert "too small to pay for a launch" in text
    assert "since it is sequential" in text
    assert "stays on the host: it has a complex function" in text


def test_a_program_for_a_device_can_be_saved(tmp_path):
    for name in ("time loop", "equal", "scatter"):
        function, *arguments = s.CASES[name]
        program = levada.jit(function, target=TARGET).program(*arguments)
        program.save(tmp_path / "program.json")
        assert str(levada.Program.load(tmp_path / "program.json")) == str(program)
