"""Which calls are captured, and what becomes of the folder when things go wrong."""

import concurrent.futures
import os
import signal

import numpy as np
import pytest
from captures import differences, entries, saved
from processes import finish, run_script, start, write_script

import levada

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@levada.jit
def bump(a):
    a += 1
    return a.sum()


SCRIPT = """
@levada.jit
def bump(a):
    a += 1
"""


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("options", "recorded"),
    [
        ({}, [0]),
        ({"calls": "all"}, [0, 1, 2, 3]),
        ({"calls": 2}, [2]),
        ({"calls": np.array([3, 1, 7])}, [1, 3]),
        ({"calls": range(0, 10**18, 3)}, [0, 3]),
    ],
)
def test_chosen_calls(tmp_path, options, recorded):
    a = np.zeros(9)
    bump(np.zeros(9))  # calls are counted from the start of the capture
    with levada.capture(tmp_path, **options):
        assert [bump(a) for _ in range(4)] == [9, 18, 27, 36]
    bump(a)
    found = entries(tmp_path)
    assert [entry["call"] for entry in found] == recorded
    assert [saved(tmp_path, entry["inputs"], "a")[0] for entry in found] == recorded
    assert len(list(tmp_path.glob("program-*.json"))) == 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"scope": "loop"}, ValueError, "scope must be"),
        ({"calls": "last"}, ValueError, "calls must be"),
        ({"calls": [-1]}, ValueError, "cannot be negative"),
        ({"calls": [0.5]}, TypeError, "must be an integer"),
        ({"max_bytes": "1G"}, TypeError, "max_bytes must be an integer"),
    ],
)
def test_bad_options(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        levada.capture(tmp_path, **options)


def test_an_idle_capture_says_so(tmp_path):
    with pytest.warns(RuntimeWarning, match="nothing is captured"):
        with levada.capture(tmp_path / "new", calls=1):
            bump(np.zeros(9))
    assert list(tmp_path.iterdir()) == []


def test_many_calls_on_threads_are_all_listed(tmp_path):
    with levada.capture(tmp_path, calls="all"), concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(bump, np.zeros((200, 9))))
    assert sorted(entry["call"] for entry in entries(tmp_path)) == list(range(200))


def test_a_later_capture_adds_and_the_whole_can_move(tmp_path):
    for start_value in (0, 5):
        with levada.capture(tmp_path / "here"):
            bump(np.full(9, start_value))
    moved = (tmp_path / "here").rename(tmp_path / "là bas")
    assert [saved(moved, entry["inputs"], "a")[0] for entry in entries(moved)] == [0, 5]
    assert differences(moved) == []


def test_the_size_limit_keeps_whole_entries(tmp_path):
    a = np.zeros(10_000)
    with pytest.warns(RuntimeWarning, match="call 2 of bump .* size limit") as caught:
        with levada.capture(tmp_path, calls="all", max_bytes=430_000):
            for _ in range(5):
                bump(a)
    assert len(caught) == 1 and a[0] == 5
    assert len(entries(tmp_path)) == 2 and size_of(tmp_path) < 340_000
    assert differences(tmp_path) == []


def test_a_capture_that_does_not_fit_leaves_nothing(tmp_path):
    with pytest.warns(RuntimeWarning, match="size limit"):
        with levada.capture(tmp_path / "new", max_bytes=100_000):
            assert bump(np.zeros(10_000)) == 10_000
    assert list(tmp_path.iterdir()) == []


def test_a_write_that_fails_harms_nothing(tmp_path):
    output = run_script(
        tmp_path,
        SCRIPT
        + f"""
import resource, warnings
a = np.zeros(500_000)
with warnings.catch_warnings(record=True) as caught:
    with levada.capture({str(tmp_path / "new")!r}):
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))
        bump(a)
print(a.min(), *[warning.message for warning in caught])
""",
    )
    assert output.startswith("1.0 ") and "File too large" in output
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("text", ['{"pages": []}', '{"format": "levada-capture", "version": 9}'])
def test_another_index_is_left_alone(tmp_path, text):
    (tmp_path / "index.json").write_text(text)
    with pytest.warns(RuntimeWarning, match="is in the way"), levada.capture(tmp_path):
        assert bump(np.zeros(9)) == 9
    assert os.listdir(tmp_path) == ["index.json"]
    assert (tmp_path / "index.json").read_text() == text


def test_a_file_in_place_of_the_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(RuntimeWarning, match="cannot create"), levada.capture(tmp_path / "file"):
        assert bump(np.zeros(9)) == 9


def test_a_process_that_is_killed_in_a_region_leaves_those_before(tmp_path):
    script = write_script(
        tmp_path,
        """
        @levada.jit
        def endless(a):
            a += 1
            for i in range(10**9):
                for j in range(i):
                    a[j % 9] += a[i % 9]
                if i == 2:
                    print("running", flush=True)
        endless(np.zeros(9))
        """,
    )
    process = start(script, LEVADA_CAPTURE=str(tmp_path / "new"))
    assert process.stdout.readline() == "running\n"
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert len(entries(tmp_path / "new")) == 1
    assert differences(tmp_path / "new") == []


def test_the_variable_serves_several_processes(tmp_path):
    script = write_script(
        tmp_path,
        SCRIPT
        + """
child = os.fork()
for _ in range(4):
    bump(np.zeros(9))
os.waitpid(child, 0) if child else os._exit(0)
""",
    )
    folder = tmp_path / "a,b"
    setting = f"{folder},calls=1,3,scope=function"
    for process in [start(script, LEVADA_CAPTURE=setting) for _ in range(2)]:
        finish(process)
    found = sorted((entry["call"], entry["scope"]) for entry in entries(folder))
    assert found == [(1, "function")] * 4 + [(3, "function")] * 4


def test_what_a_child_leaves_unlisted_is_listed_by_its_parent(tmp_path):
    run_script(
        tmp_path,
        SCRIPT
        + f"""
with levada.capture({str(tmp_path / "new")!r}, calls="all"):
    if child := os.fork():
        os.waitpid(child, 0)
    else:
        for _ in range(300):
            bump(np.zeros(9))
        os._exit(0)
""",
    )
    assert [entry["call"] for entry in entries(tmp_path / "new")] == list(range(300))


def test_a_warning_that_is_an_error_waits_for_the_end(tmp_path):
    with pytest.raises(RuntimeWarning, match="size limit"), levada.capture(tmp_path, max_bytes=9):
        total = bump(np.zeros(9))
    assert total == 9


def test_a_bad_option_in_the_variable_is_named(tmp_path):
    process = start(write_script(tmp_path, ""), LEVADA_CAPTURE=f"{tmp_path},call=3")
    assert "LEVADA_CAPTURE: 'call=3' is no option" in process.communicate()[1]
