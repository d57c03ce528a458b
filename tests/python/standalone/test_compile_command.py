"""What `levada compile` refuses, and what it says."""

import json
import sys
import textwrap

import pytest
from libraries import levada_compile, library_of, lines_of_caller

from levada._command import main


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    """In this process, since nothing gets as far as the C compiler."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("sys.argv", [])

    def run(script, *arguments):
        (tmp_path / "demo.py").write_text("import numpy as np\n" + textwrap.dedent(script))
        assert main(["compile", "--march=x86-64", *arguments]) == 1
        assert not (tmp_path / "libdemo.so").exists()
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("print(x[0])", "calls into Python"),
        ("x[:] = np.sort(x)", "(sort)"),
        ("x[0] = np.linalg.det(np.outer(x, x))", "calls into Python"),
        ("x[0] = np.random.default_rng(1).normal()", "calls into Python"),
        ("x[0] = float(open('f').read())", "open"),
        ("STATE[0] += x[0]", "changes `STATE`"),
    ],
)
def test_what_needs_python_is_refused_by_line(refusal, statement, words):
    script = f"STATE = np.zeros(9)\ndef f(x):\n    x += 1\n    {statement}\n"
    said = refusal(script, "demo.py", "-e", "f(np.zeros(9))")
    assert "demo.py:5" in said and words in said


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["demo.py"], "say which function"),
        (["missing.py", "-e", "f(1)"], "No such file"),
        (["missing.json"], "missing.json"),
        (["demo.py", "-e", "f"], "must be a call"),
        (["demo.py", "-e", "g(1)"], "raises NameError"),
        (["demo.py", "-e", "f(1, 2)"], "raises TypeError"),
        (["demo.py", "-e", "f(1)", "-e", "f(1.0)"], "differs from those before it in `x`"),
        (["demo.py", "-e", "f(1)", "--march", "pentium9"], "knows no --march of 'pentium9'"),
        (["demo.py", "-e", "f(1)", "--prefix", "a b"], "cannot start with"),
        (["demo.py", "-e", "f(1)", "-o", "demo.py"], "would replace its own source"),
        (["demo.py", "-e", "f(1)", "-o", "nowhere/libx.so"], "no folder nowhere"),
        (["demo.py", "-e", "mixed(np.zeros(9))"], "C needs one type for it"),
    ],
)
def test_bad_input_is_named(refusal, arguments, words):
    script = "def f(x):\n    return x\ndef mixed(x):\n    return x if x[0] > 0 else 1.0\n"
    assert words in refusal(script, *arguments)


def test_a_header_of_the_user_s_is_not_overwritten(refusal, tmp_path):
    (tmp_path / "demo.h").write_text("int mine;\n")
    assert "is left as it is" in refusal("def f(x):\n    return x\n", "demo.py", "-e", "f(1)")
    assert (tmp_path / "demo.h").read_text() == "int mine;\n"


def test_parts_of_arguments_and_results_are_listed_and_text_stays_text(tmp_path):
    script = """\
        import dataclasses
        import numpy as np

        SCALE = 3.0

        @dataclasses.dataclass
        class Grid:
            u: np.ndarray
            step: float

        def größe(grid, options):
            grid.u[0] = grid.step * SCALE
            if options["*/ ??/"] < 0:
                raise ValueError('"%s" ??/ \\\\ */')
            return {"*/ first": grid.u[0], "word": "a\\"b"}
        """
    example = "größe(Grid(np.zeros(9), 0.5), {'*/ ??/': 1})"
    done = library_of(tmp_path, script, example, options=["--march=x86-64", "--json"])
    (function,) = json.loads(done.stdout)["functions"]
    assert [(each["name"], each["type"], each["written"]) for each in function["parameters"]] == [
        ("grid.u", "levada_float64_1d", True),
        ("grid.step", "double", False),
        ("options['*/ ??/']", "int64_t", False),
    ]
    assert function["built_in"] == ["SCALE"]
    body = f"""double u[2], first;
    const char* word;
    tell({function["symbol"]}(levada_float64_1d_at(u, 2), 2.0, 1, &first, &word, &error));
    printf("%g %s\\n", first, word);
    tell({function["symbol"]}(levada_float64_1d_at(u, 2), 2.0, -1, &first, &word, &error));"""
    assert lines_of_caller(tmp_path, body) == [
        "ok",
        '6 a"b',
        '1 ValueError demo.py:14 "%s" ??/ \\ */',
    ]


def test_a_damaged_program_is_refused(tmp_path):
    (tmp_path / "saved.json").write_text('{"format": "levada-program", "version": 1}')
    done = levada_compile(tmp_path, "saved.json")
    assert done.returncode == 1 and done.stderr.startswith("levada: ")
    assert "Traceback" not in done.stderr
