"""`Program.compile`: a stored program runs without its function."""

import inspect
import json
import re

import numpy as np
import pytest
from processes import run_script

import levada
from levada import _core
from levada._library import native


@pytest.fixture
def stored(tmp_path):
    def save_and_load(function, *arguments, edit=None, **options):
        path = tmp_path / "program.json"
        levada.jit(function, **options).program(*arguments).save(path)
        if edit:
            document = json.loads(path.read_text())
            edit(document)
            path.write_text(json.dumps(document))
        return levada.Program.load(path)

    return save_and_load


def blend(out, a, weight, shift):
    out[:] = a * weight + shift
    return out[1:], out.sum()


def blend_arguments():
    return np.zeros((6, 7)), np.arange(42.0).reshape(6, 7), 0.5, 3


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_it_runs_on_other_sizes_and_writes_its_arguments(stored, target):
    run = stored(blend, *blend_arguments(), target=target).compile(target)
    out, a = np.zeros((300, 700)), np.arange(210000.0).reshape(300, 700)
    view, total = run(out, a, 2.0, -1)
    assert np.array_equal(out, a * 2 - 1) and total == out.sum()
    assert view.base is out and view.shape == (299, 700)


def test_arguments_go_by_position_or_name(stored):
    run = stored(blend, *blend_arguments()).compile()
    assert "(out: float64[:, :], a: float64[:, :], weight: float64, shift: int64)" in repr(run)
    out, a, *_ = blend_arguments()
    assert run(out, shift=np.int32(1), weight=2, a=a)[1] == (2 * a + 1).sum()
    with pytest.raises(TypeError, match="missing a required argument: 'shift'"):
        run(out, a, 2.0)


SCALE = np.arange(8.0)


def test_globals_and_items_are_arguments(stored):
    run = stored(lambda pair: pair[0] * SCALE + pair[1], (np.ones(8), 2.0)).compile()
    assert list(inspect.signature(run).parameters) == ["pair_0", "pair_1", "SCALE"]
    assert run(np.ones(9), 1.0, np.full(9, 5.0)).tolist() == [6.0] * 9


SQUARE = np.zeros((6, 7))
UNALIGNED = np.zeros(42 * 8 + 1, np.uint8)[1:].view(np.float64).reshape(6, 7)


@pytest.mark.parametrize(
    ("changes", "error", "cause"),
    [
        ({"a": np.ones((6, 7), np.float32)}, TypeError, "`a` must be .* float64 .* of float32"),
        ({"a": np.ones((6, 7), ">f8")}, TypeError, "not an array of >f8"),
        ({"a": np.ones(7)}, TypeError, "with ndim 2, not .* with ndim 1"),
        ({"a": np.ma.ones((6, 7))}, TypeError, "not a 'MaskedArray'"),
        ({"shift": 1.5}, TypeError, "`shift` must be a number of type int64, not a 'float'"),
        ({"weight": "1"}, TypeError, "not a 'str'"),
        ({"shift": 2**70}, OverflowError, "`shift` does not fit in int64"),
        ({"a": np.ones((7, 6)).T}, ValueError, r"assumes .*a\.strides\[1\] is 6"),
        ({"a": np.ones((9, 7))}, ValueError, r"a\.shape\[0\] is 9 and out\.shape\[0\] is 6"),
        ({"a": UNALIGNED}, ValueError, "`a` is unaligned"),
        ({"out": SQUARE, "a": SQUARE}, ValueError, "`out` and `a` may overlap"),
        ({"out": np.broadcast_to(SQUARE, (6, 7))}, ValueError, "`out` is read-only"),
    ],
)
def test_what_it_does_not_assume_is_refused_before_it_runs(stored, changes, error, cause):
    run = stored(blend, *blend_arguments()).compile()
    given = dict(zip(inspect.signature(run).parameters, blend_arguments(), strict=True)) | changes
    with pytest.raises(error, match=cause):
        run(**given)
    assert not given["out"].any()


def test_overlap_that_it_was_made_for_is_served(stored):
    def shift(a, b):
        a[:] = b + 1

    x, y = np.arange(20.0), np.arange(50.0)
    assert stored(shift, x[1:], x[:-1]).compile()(y[1:], y[:-1]) is None
    assert y.tolist() == list(range(50))


def test_a_view_of_a_read_only_argument_is_read_only(stored):
    run, a = stored(lambda a: a[1:], np.ones(9)).compile(), np.ones(9)
    assert run(a).flags.writeable
    a.flags.writeable = False
    assert not run(a).flags.writeable


def test_every_form_of_result(stored):
    def results(a, n):
        rows = [a[:k] * 2 for k in range(n)]
        return [a.max(), "done", True, None], rows, (a if a[0] > 0 else -1)

    run, a = stored(results, np.ones(9), 6).compile(), np.arange(9.0)
    constants, rows, choice = run(a, 7)
    assert constants == [8.0, "done", True, None] and choice == -1
    assert [row.tolist() for row in rows] == [list(range(0, 2 * k, 2)) for k in range(7)]
    a[0] = 1
    assert run(a, 7)[2] is a


class Diverged(Exception):
    pass


def test_exceptions(stored):
    def pick(a, where):
        if a[0] < 0:
            raise ValueError(f"{a[0]} is negative")
        if a[0] > 9:
            raise Diverged
        return a[where[0]]

    run = stored(pick, np.ones(8), np.ones(8, int)).compile()
    with pytest.raises(IndexError, match="index 11 is out of bounds") as caught:
        run(np.ones(8), np.full(8, 11))
    assert caught.value.__notes__ == [f"at {__file__}:{pick.__code__.co_firstlineno + 5}"]
    with pytest.raises(ValueError, match="with -1.0"):
        run(-np.ones(8), np.ones(8, int))
    with pytest.raises(RuntimeError, match="Diverged"):
        run(np.full(8, 10.0), np.ones(8, int))
    with np.errstate(all="raise"), pytest.raises(levada.CompileError, match="np.errstate"):
        run(np.ones(8), np.ones(8, int))


def test_a_program_that_only_raises(stored):
    with pytest.raises(ZeroDivisionError):
        stored(lambda n: n // 0, 7).compile()(7)


@pytest.mark.parametrize(
    ("made_for", "target", "cause"),
    [("cpu", "opencl", "scheduled for the CPU"), ("cuda", "cpu", "scheduled for a GPU")],
)
def test_another_kind_of_target_is_refused(stored, monkeypatch, made_for, target, cause):
    program = stored(blend, *blend_arguments(), target=made_for)
    monkeypatch.setenv("LEVADA_TARGET", target)
    with pytest.raises(levada.CompileError, match=cause):
        program.compile()
    with pytest.raises(ValueError, match="target must be 'cpu'"):
        program.compile("gpu")


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_the_program_of_a_capture_serves_every_target(tmp_path, target):
    with levada.capture(tmp_path, scope="function"):
        levada.jit(blend)(*blend_arguments())
    [entry] = json.loads((tmp_path / "index.json").read_text())["entries"]
    out, a, *_ = blend_arguments()
    written, view, total = levada.Program.load(tmp_path / entry["program"]).compile(target)(
        out, a, 2.0, 0
    )
    assert written is out and np.array_equal(view, 2 * a[1:]) and total == 2 * a.sum()


@pytest.mark.parametrize(
    ("function", "argument", "cause"),
    [
        (lambda a: print(a[0]), np.ones(8), "holds an address in the process that wrote"),
        (lambda rng: rng.random(), np.random.default_rng(0), "holds an address"),
        (lambda a: {"sum": a.sum()}, np.ones(8), "an object that only its own function can make"),
    ],
)
def test_what_needs_its_own_process_is_refused(stored, function, argument, cause):
    with pytest.raises(levada.CompileError, match=cause):
        stored(function, argument).compile()


def test_routines_are_found_by_name_in_a_process_without_the_source(stored, tmp_path):
    from scipy import linalg, special

    def uses_libraries(a):
        noise = np.random.default_rng(3).standard_normal(len(a))
        solved = linalg.lu_factor(a)[0][0] + np.linalg.eigvalsh(a) + np.fft.fft(a[0]).real
        return solved + special.j0(np.sort(noise)) + np.median(a) + a.sum()

    a = np.eye(6) + 1
    stored(uses_libraries, a, reorder=False)
    output = run_script(
        tmp_path,
        f"""
        result = levada.Program.load({str(tmp_path / "program.json")!r}).compile()(np.eye(6) + 1)
        print(result.tolist())
        assert "levada._reader" not in sys.modules
        """,
    )
    assert json.loads(output) == pytest.approx(uses_libraries(a), rel=1e-12)


@pytest.mark.parametrize(
    "name",
    [
        "symbol:math/cos",
        "symbol:levada._core/getpid",
        "symbol:numpy.random._generator/getpid",
        "loop:this/s/d->d",
        "sort:object",
        "levada:make_pcg64\n",
        "unknown",
        "lapack:dnothing",
    ],
)
def test_only_routines_of_the_table_are_looked_up(stored, name):
    def rename(document):
        [routine] = [p for p in document["functions"][0]["parameters"] if p["role"] == "routine"]
        routine["name"] = name

    program = stored(lambda a: np.sort(a), np.ones(9), edit=rename)
    with pytest.raises(levada.CompileError, match="not one of the library routines|lacks the LAP"):
        program.compile()
    assert name not in native.ADDRESSES


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda d: d.pop("forms"), "does not say how its results are put together"),
        (lambda d: d["forms"][0]["items"][1].update(literal="[" * 9999), "no JSON literal"),
        (lambda d: d["forms"][0]["items"][1].update(literal="exit()"), "no JSON literal"),
        (lambda d: d["functions"][0]["parameters"].reverse(), "is not followed by int64"),
    ],
)
def test_a_program_that_cannot_be_called_is_refused(stored, edit, cause):
    with pytest.raises(levada.CompileError, match=cause):
        stored(lambda a: (a + 1, None), np.ones(9), edit=edit).compile()


def test_a_file_past_the_limit_is_not_read_to_its_end(tmp_path):
    with open(tmp_path / "vast.json", "wb") as file:
        file.truncate(1 << 36)
    with pytest.raises(ValueError, match="larger than 32 MiB"):
        levada.Program.load(tmp_path / "vast.json")


INJECTED = "*/\"'\\\n#error injected\n\x1b[2J{}%s"


def with_injected_text(part, key=None):
    """Every free text of a program: all but the fixed words, and the names of routine addresses."""
    if isinstance(part, list):
        return [with_injected_text(item, key) for item in part]
    if not isinstance(part, dict):
        return part + INJECTED if key in ("name", "files", "message") else part
    if part.get("role") == "routine":
        return part
    changed = {name: with_injected_text(item, name) for name, item in part.items()}
    return changed | {"kind": part["kind"] + INJECTED} if key == "failure" else changed


def tree_sum(a, low, high):
    if high - low == 1:
        return a[low]
    return tree_sum(a, low, (low + high) // 2) + tree_sum(a, (low + high) // 2, high)


def gather(a, where):
    return np.sort(a[where] * 2).sum() + tree_sum(a, 0, len(a))


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_no_text_of_a_program_reaches_a_compiler_or_a_terminal(stored, target):
    a, where = np.arange(9.0), np.arange(9)
    plain = stored(gather, a, where, target=target)
    hostile = stored(
        gather, a, where, target=target, edit=lambda d: d.update(with_injected_text(d))
    )
    assert hostile._program.to_json().count("injected") > 15
    assert hostile._program.generated_code(target) == plain._program.generated_code(target)

    run = hostile.compile(target)
    assert run(a, where) == gather(a, where)
    with pytest.raises(RuntimeError, match="injected") as failure:
        run(a, where + 5)
    with pytest.raises(ValueError, match="injected") as declined:
        run(a[::2], where)
    shown = [str(hostile), _core.to_dot(hostile._program, []), repr(run), str(declined.value)]
    for text in (*shown, str(failure.value), *failure.value.__notes__):
        assert not re.search("\x1b|\n#error", text)
