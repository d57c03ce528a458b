"""The options of `jit`, and the places where a function's source may be."""

import importlib.util
import pickle
import subprocess
import sys

import numpy as np
import pytest

import levada


def double(a):
    """Twice `a`."""
    return 2 * a


class Model:
    @levada.jit(fallback="python", verify=True)
    def name(self):
        return open.__doc__.split()[0].encode().hex()


def test_an_argument_comes_before_the_environment_and_the_default(monkeypatch):
    monkeypatch.delenv("LEVADA_FALLBACK")
    assert tuple(levada.jit(double)._options) == ("cpu", True, "python", False, True)
    monkeypatch.setenv("LEVADA_FALLBACK", "none")
    assert levada.jit(double)._options.fallback == "none"
    assert levada.jit(fallback="python")(double)._options.fallback == "python"


@pytest.mark.parametrize(
    ("options", "variables", "error", "message"),
    [
        ({"fallback": "numpy"}, {}, ValueError, "fallback must be 'python' or 'none', not 'numpy'"),
        ({"fallback": False}, {}, ValueError, "fallback must be"),
        ({"target": "abacus"}, {}, ValueError, "abacus"),
        ({"verify": "no"}, {}, TypeError, "verify must be True, False or None, not 'no'"),
        ({}, {"LEVADA_FALLBACK": "off"}, ValueError, "LEVADA_FALLBACK must be"),
        ({}, {"LEVADA_DISABLE": "maybe"}, ValueError, "LEVADA_DISABLE must be '0' or '1'"),
    ],
)
def test_bad_values(monkeypatch, options, variables, error, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(error, match=message):
        levada.jit(double, **options)


def test_disabled(monkeypatch):
    monkeypatch.setenv("LEVADA_DISABLE", "1")
    monkeypatch.setenv("LEVADA_CC", "no-such-compiler")
    plain = levada.jit(double, fallback="none", cache=False)
    assert plain(a=2**70) == 2**71
    assert (plain.py_func, plain.__name__, plain.__doc__) == (double, "double", "Twice `a`.")
    assert isinstance(plain.program(1), levada.Program)


@pytest.mark.filterwarnings("ignore::levada.FallbackWarning")
def test_pickles_and_methods_keep_their_options():
    original = levada.jit(double, reorder=False, fallback="python", verify=True, cache=False)
    copy = pickle.loads(pickle.dumps(original))
    assert (type(copy), copy._options) == (type(original), original._options)
    method = pickle.loads(pickle.dumps(Model().name))
    assert method.__func__ is Model.name and method() == b"Open".hex()


SOURCE = """\
def größe(é):
\t"déjà vu"; ñ = é * 2
\tfor ü in range(3):
\t\tñ += ü
\treturn ñ
def mêlé(é):
\tø = "é".encode(); ñ = größe(é) + 1
\treturn ñ, open.__name__, ø
"""


@pytest.mark.filterwarnings("ignore::levada.FallbackWarning")
@pytest.mark.parametrize(
    "content",
    [
        SOURCE.encode("utf-8-sig"),
        SOURCE.replace("\n", "\r\n").encode(),
        f"# coding: latin-1\n\f\n{SOURCE}".rstrip().encode("latin-1"),
    ],
    ids=["bom", "crlf", "latin-1"],
)
def test_encodings(tmp_path, content):
    path = tmp_path / 'modèle "1".py'
    path.write_bytes(content)
    spec = importlib.util.spec_from_file_location("modèle", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert levada.jit(module.größe, fallback="none")(np.ones(5)).tolist() == [5] * 5
    assert levada.jit(module.mêlé, fallback="python")(1) == module.mêlé(1)


NOTEBOOK = r"""
from IPython.core.interactiveshell import InteractiveShell
cells = [
    "import asyncio, levada, numpy as np\ndef helper(a):\n    return np.sum(a)",
    "%who_ls\nimport math\nawait asyncio.sleep(0)\n@levada.jit(fallback='none')\n"
    "def f(a):\n    return helper(a) + math.sqrt(4)\nassert f(np.ones(5)) == 7",
    "def helper(a):\n    return a[0]\nassert f(np.ones(5)) == 3",
    "@levada.jit(fallback='python')\ndef g(a):\n    input.__doc__.encode().hex()\n"
    "    for i in range(5):\n        a[i] += i\n    return a[4]\n"
    "assert g(np.ones(5)) == 5 and g._split(np.ones(5)).runs[-1].has_run",
]
shell = InteractiveShell.instance()
for cell in cells:
    shell.run_cell(cell, store_history=True).raise_error()
"""


def python(tmp_path, monkeypatch, command):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    done = subprocess.run([sys.executable, "-c", command], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_notebook_cells(tmp_path, monkeypatch):
    python(tmp_path, monkeypatch, NOTEBOOK)


def test_a_command_line(tmp_path, monkeypatch):
    monkeypatch.delenv("LEVADA_FALLBACK")
    done = python(tmp_path, monkeypatch, "import levada; print(levada.jit(lambda x: x + 1)(2))")
    assert done.stdout == "3\n"
