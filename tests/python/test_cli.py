"""The `levada` command."""

import json
import tomllib
from pathlib import Path

import pytest

import levada
from levada._command import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LEVADA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("LEVADA_CACHE_SIZE", "3M")
    return tmp_path / "cache"


@pytest.fixture
def as_json(capsys):
    def run(*arguments, status=0):
        assert main([*arguments, "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return run


def test_the_package_installs_it():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert project["scripts"]["levada"] == f"{main.__module__}:{main.__name__}"


@pytest.mark.parametrize(
    ("arguments", "status", "word"),
    [
        (["--help"], 0, "doctor"),
        (["cache", "--help"], 0, "clear"),
        (["doctor", "--help"], 0, "--json"),
        ([], 2, "levada tune hot"),
        (["cache", "burn"], 2, "invalid choice"),
    ],
)
def test_usage(arguments, status, word, capsys):
    with pytest.raises(SystemExit) as caught:
        main(arguments)
    assert caught.value.code == status
    assert word in "".join(capsys.readouterr())


def test_cache_shows_and_clears_only_its_own_files(as_json, folder, capsys):
    levada.jit(lambda x: x + 1)(1)
    size = sum(path.stat().st_size for path in folder.iterdir())
    (folder / "notes.txt").write_text("mine")
    expected = {"folder": str(folder), "entries": 2, "bytes": size, "limit_bytes": 3 << 20}
    assert as_json("cache") == expected
    assert main(["cache"]) == 0
    assert "limit    3.0 MiB" in capsys.readouterr().out
    assert as_json("cache", "clear") == expected | {"entries": 0, "bytes": 0}
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_cache_explains_a_folder_that_it_does_not_trust(folder, capsys):
    folder.mkdir()
    folder.chmod(0o777)
    assert main(["cache"]) == 1
    assert "nobody else can write" in capsys.readouterr().err


def test_doctor_finds_a_working_machine(as_json):
    report = as_json("doctor")
    assert report["works"]
    for name in ("compiler", "blas", "openmp", "cache"):
        assert report["checks"][name]["status"] == "ok"
    assert "a trial kernel ran" in report["checks"]["opencl"]["detail"]
    assert "the backend is registered" in report["checks"]["pytorch"]["detail"]
    drivers = report["checks"]["c_and_cxx"]
    assert "loops were lifted" in drivers["detail"] or "not built" in drivers["detail"]


@pytest.mark.parametrize(
    ("variable", "value", "advice"),
    [
        ("LEVADA_CC", "no-such-compiler", "gcc or clang"),
        ("LEVADA_CC", "false", "Install gcc"),
        ("LEVADA_CACHE_SIZE", "lots", "such as 500M"),
    ],
)
def test_doctor_says_what_is_wrong(variable, value, advice, monkeypatch, capsys):
    monkeypatch.setenv(variable, value)
    assert main(["doctor"]) == 1
    assert advice in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report"], "levada: levada-trace.json: No such file or directory\n"),
        (["report", "."], "levada: .: Is a directory\n"),
        (["show", "."], "levada: .: Is a directory\n"),
        (["profile", "job.py"], "levada: job.py: No such file or directory\n"),
        (["replay", "."], "run your program with LEVADA_CAPTURE=FOLDER\n"),
        (["tune", "hot"], "run your program with LEVADA_CAPTURE=FOLDER\n"),
    ],
)
def test_the_wrong_file_is_named(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) != 0
    assert capsys.readouterr().err.endswith(message)
