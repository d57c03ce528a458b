"""Files as people save and name them, through each command that reads them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from levada._command import main

SCRIPT = '''
import levada, traceback
import numpy as np


@levada.jit
def lissé(température, place):
    """Une ligne,
    et une autre."""
    température[1:] += 0.5 * \\
        température[:-1]  # déjà
    return température[place]


print(lissé(np.ones(50), 3))
try:
    lissé(np.ones(50), 50)
except IndexError as error:
    print("line", traceback.extract_tb(error.__traceback__)[-1].lineno)
'''
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LEVADA_CACHE_DIR", str(tmp_path / "caché 1"))
    monkeypatch.chdir(tmp_path)


def python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def save_as_on_windows(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return path


def test_a_folder_whose_name_is_no_text():
    """As an archive from an older system leaves it, and as any accent is in an ASCII locale."""
    odd = save_as_on_windows(os.fsdecode(b"caf\xe9/job.py"), SCRIPT)
    usual = save_as_on_windows("mes données/job.py", SCRIPT)
    # Compiled there, and then loaded from the cache in each place.
    assert python(odd) == python(usual) == python(odd) == "1.5\nline 12\n"
    save_as_on_windows(odd, f"{SCRIPT}print(ascii(lissé.explain(np.ones(50), 3)))")
    assert python(odd).count("job.py") == 1
    python(odd, LEVADA_PROFILE="1")
    assert "# déjà" in python("-m", "levada", "report", "--no-page")


@pytest.mark.parametrize("locale", [{}, ASCII], ids=["utf-8", "ascii"])
def test_a_program_and_a_capture(locale):
    saving = "lissé.program(np.ones(50), 3).save(__file__ + '.json')"
    script = save_as_on_windows("mes données/scène 1.py", SCRIPT + saving)
    assert python(script, LEVADA_CAPTURE="chaud é", **locale) == "1.5\nline 12\n"
    program, name = f"{script}.json", "liss\\xe9" if locale else "lissé"
    shown = python("-m", "levada", "show", program, **locale)
    for path in (program, *Path("chaud é").glob("*.json")):
        save_as_on_windows(path, Path(path).read_text(encoding="utf-8"))
    assert name in shown and python("-m", "levada", "show", program, **locale) == shown
    replayed = python("-m", "levada", "replay", "chaud é", **locale)
    assert name in replayed and "agrees" in replayed


def test_utf16_as_powershell_writes_it(capsys):
    def levada(*arguments):
        return main(arguments), *capsys.readouterr()

    def convert(path):
        Path(path).write_text(Path(path).read_text("utf-8-sig"), "utf-16", newline="\r\n")

    script = save_as_on_windows("job.py", SCRIPT + "lissé.program(np.ones(50), 3).save('p.json')")
    python(script, LEVADA_CAPTURE="hot,scope=function", LEVADA_PROFILE="trace.json")
    assert levada("replay", "hot", "--save-recipe", "recipe.json")[0] == 0
    readers = [("show", "p.json"), ("report", "trace.json", "--no-page")]
    before = [levada(*command) for command in readers]
    for path in ("job.py", "p.json", "trace.json", "recipe.json"):
        convert(path)
    assert [levada(*command) for command in readers] == before and before[0][0] == before[1][0] == 0
    assert levada("replay", "hot", "--recipe", "recipe.json")[0] == 0
    for command in (("profile",), ("bench",), ("compile", "-e", "f()", "--march", "x86-64")):
        status, _, errors = levada(*command, "job.py")
        assert status != 0 and "job.py is saved as UTF-16" in errors
    Path("p.json").write_bytes(Path("p.json").read_bytes()[:-1])
    assert "p.json: its UTF-16 is damaged" in levada("show", "p.json")[2]
