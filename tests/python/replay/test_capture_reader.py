"""A capture that is damaged or hostile is refused, with the cause, before anything runs."""

import json
import os
import shutil

import numpy as np
import pytest
from edited_captures import capture_of, editing, editing_entry, editing_program, first_entry

import levada
from levada._replay.entries import CaptureError, read_capture


def scale(a, factor, count):
    a[:count] *= factor
    return np.sort(a[0])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return capture_of(tmp_path_factory.mktemp("original"), scale, np.ones((6, 5)), 2.0, 5)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "déjà vu")


@pytest.fixture
def array_file(folder):
    return folder / first_entry(folder)["inputs"][0]["file"]


def refuses(folder, cause):
    with pytest.raises(CaptureError, match=cause) as caught:
        read_capture(folder)
    assert str(caught.value).isprintable()


def test_an_entry_says_where_it_is_from(folder):
    [entry] = read_capture(folder)
    line = scale.__code__.co_firstlineno
    assert entry.label == f"scale test_capture_reader.py:{line + 1}-{line + 2} call 0"
    assert (entry.number, entry.scope, entry.target, entry.raises) == (0, "function", "cpu", None)


def test_files_may_be_saved_again_by_an_editor(folder):
    for path in folder.rglob("*.json"):
        text = json.dumps(json.loads(path.read_text()), indent="\t")
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert len(read_capture(folder)) == 1


def test_links_that_stay_inside_are_followed(folder, array_file, tmp_path):
    array_file.symlink_to(array_file.rename(folder / "moved.npy"))
    (tmp_path / "link").symlink_to(folder)
    assert len(read_capture(tmp_path / "link")) == 1


def test_what_is_no_capture(folder, tmp_path):
    refuses(tmp_path / "missing", "cannot open the capture: No such file")
    refuses(folder / "index.json", "a capture is a folder")
    refuses(tmp_path, '"index.json" cannot be opened')


def test_every_file_is_needed_whole(folder):
    files = [path for path in folder.rglob("*") if path.suffix in (".json", ".npy")]
    assert len(files) >= 6
    for path in files:
        whole = path.read_bytes()
        for length in (0, len(whole) // 2, len(whole.rstrip()) - 1):
            path.write_bytes(whole[:length])
            refuses(folder, f"{path.name}.*(cut short|not JSON)")
        path.write_bytes(whole + b"x")
        refuses(folder, f"{path.name}.*(too long|not JSON)")
        path.unlink()
        refuses(folder, f"{path.name}.* cannot be opened")
        path.write_bytes(whole)


@pytest.mark.parametrize("which", ["index", "program", "array", "its folder"])
def test_a_link_may_not_leave_the_folder(folder, array_file, which):
    path = {
        "index": folder / "index.json",
        "program": folder / first_entry(folder)["program"],
        "array": array_file,
        "its folder": array_file.parent,
    }[which]
    path.symlink_to(path.rename(folder.with_name(folder.name + " too")))
    refuses(folder, "leaves the folder through a symbolic link")


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_only_regular_files_are_opened(folder, array_file, make):
    array_file.unlink()
    make(array_file)
    refuses(folder, "is not a regular file")


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones((6, 5), object), "pickled objects"),
        (np.ones((5, 6)), r"float64 with shape \(5, 6\), where index.json calls for .*\(6, 5\)"),
        (np.ones((6, 5), np.int64), "holds int64"),
        (np.ones((6, 5), order="F"), "Fortran order"),
    ],
)
def test_a_file_must_hold_what_the_index_says(folder, array_file, array, cause):
    np.save(array_file, array)
    refuses(folder, cause)


def test_sizes_past_the_limits(folder):
    os.truncate(folder / first_entry(folder)["program"], 1 << 36)
    refuses(folder, "larger than 32 MiB")
    os.truncate(folder / "index.json", 1 << 36)
    refuses(folder, "larger than 64 MiB")


def test_newer_versions(folder):
    with editing_program(folder) as program:
        program["version"] = 2
    refuses(folder, "cannot load the program: it has format version 2")
    with editing(folder / "index.json") as index:
        index["version"] = 2
    refuses(folder, "index.json: it has format version 2")


def test_an_edited_program(folder):
    with editing(folder / first_entry(folder)["program"]) as program:
        program["next_node"] += 1
    refuses(folder, "has been changed: its digest")
    with editing_program(folder) as program:
        program["forms"][0]["items"][0]["rank"] = 1
    refuses(folder, "form 0 takes 6 operands, not 8")


def test_a_scheduled_program(folder):
    scheduled = levada.jit(scale).program(np.ones((6, 5)), 2.0, 5)._program.to_json()
    with editing_program(folder) as program:
        program.update(json.loads(scheduled))
    refuses(folder, "not in normal form")


def test_a_routine_outside_the_table(folder):
    with editing_program(folder) as program:
        program["functions"][0]["parameters"][-1]["name"] = "symbol:math/cos"
    with editing_entry(folder) as entry:
        entry["inputs"][-1]["name"] = "symbol:math/cos"
    refuses(folder, "not one of the library routines")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda e: e["inputs"].pop(), "it has 3 inputs, and the program takes 4"),
        (lambda e: e["inputs"].reverse(), 'the program takes the float64 array "a" of rank 2'),
        (lambda e: e["inputs"][0].update(shape=[30], strides=[8]), "of rank 1, and the program"),
        (lambda e: e["inputs"][1].update(dtype="float32"), 'input 1 is the float32 scalar "factor'),
        (lambda e: e["inputs"][3].update(routine=False, file="x"), "takes the uint64 routine"),
        (lambda e: e["inputs"][0].update(strides=[-40, 8]), "reach before its buffer's start"),
        (lambda e: e["inputs"][0].update(strides=[1 << 50, 8]), "more than 1 TiB"),
        (lambda e: e["inputs"][0].update(file="../\x1b[2J"), "leaves the folder"),
        (lambda e: e["outputs"].pop(), "it has 1 outputs, and the program gives 2"),
        (lambda e: e["outputs"].reverse(), "output 0 is float64 of rank 1"),
        (lambda e: e.update(form=1), "the program has no form 1"),
        (lambda e: e.update(target="gpu\x1b[2J"), "target must be 'cpu'"),
    ],
)
def test_an_edited_index(folder, edit, cause):
    with editing_entry(folder) as entry:
        edit(entry)
    refuses(folder, cause)
