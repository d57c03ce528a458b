"""Runs examples/, and the code in the README and the docs, as it stands there."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from native.native_builds import CC, CLANG, needs_drivers
from test_docs import PAGES, ROOT, tokens_of

# The rest of the pages continue the README's example.
NEED_MORE = {"gpu.md", "sparse-gpu.md", "pytorch.md", "clusters.md"}  # a GPU, a model, a cluster
STAND_ALONE = {"README.md", "benchmarks.md", "compile.md", "extending.md"}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return [t.content for t in tokens_of(page) if t.type == "fence" and t.info == language]


def run(*command, **environment):
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def run_python(source, **environment):
    Path("example.py").write_text(source)
    return run(sys.executable, "example.py", **environment)


def levada(*arguments):
    return run(sys.executable, "-m", "levada", *arguments).stdout


def test_the_readme():
    [example] = blocks(PAGES[0], "python")
    peak, explanation = run_python(example).stdout.split("\n", 1)
    assert 0.99 < float(peak) < 1
    assert "loop vectorized" in explanation


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in NEED_MORE | STAND_ALONE and blocks(page, "python")],
    ids=lambda page: page.name,
)
def test_a_page(page):
    [example] = blocks(PAGES[0], "python")
    start = re.sub(r"(?m)^print.*\n", "", example).replace("1000", "100")
    falls_back = page.name == "fallback.md"
    source = "\n".join([start, *blocks(page, "python")])
    errors = run_python(source, LEVADA_FALLBACK="python" if falls_back else "none").stderr
    assert "FallbackWarning" in errors if falls_back else errors == ""


def test_the_benchmark():
    [example] = blocks(ROOT / "docs/benchmarks.md", "python")
    Path("triad.py").write_text(example)
    briefly = "-a N=1000 --mode batch --min-time 0 --no-profile --csv".split()
    _, single, double = levada("bench", "triad.py", *briefly).splitlines()
    assert single.startswith("triad,1000,float32") and double.startswith("triad,1000,float64")


def test_the_library_for_c():
    page = ROOT / "docs/compile.md"
    Path("heat.py").write_text(*blocks(page, "python"))
    Path("main.c").write_text(*blocks(page, "c"))
    printed = levada("compile", "heat.py", "-e", "diffuse(np.zeros(100), 10)")
    assert printed in blocks(page, "console")[0]
    run("cc", "main.c", "-L.", "-lheat", "-Wl,-rpath,$ORIGIN")
    assert run("./a.out").stdout == "19 cells are warm\n"


def test_the_new_numpy_function():
    function, test = blocks(ROOT / "docs/extending.md", "python")
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    run_python(f"{function}\n{test}\ntest_asarray_chkfinite()", PYTHONPATH=path)


def test_the_acoustic_lens():
    output = run(sys.executable, ROOT / "examples/acoustic_lens.py").stdout
    assert "Agreement    yes" in output and "row 150," in output


def test_the_elasticity_example():
    output = run(sys.executable, ROOT / "examples/elasticity.py", "--side", "4").stdout
    assert "Agreement    yes" in output
    assert 0.9 < float(re.search(r"Deflection +(\S+)", output)[1]) < 1.05


@needs_drivers
def test_the_c_example():
    source = ROOT / "examples/heat.c"
    remarks = run(CC, "-O2", "--levada-explain", source, "-o", "heat").stderr
    quoted = re.findall(
        r"heat\.c:.*", blocks(ROOT / "docs/native.md", "console")[0].split("\n", 1)[1]
    )
    assert quoted and [remark for remark in quoted if remark not in remarks] == []
    run(CLANG, "-O2", source, "-o", "plain")
    assert run("./heat").stdout == run("./plain").stdout != ""
