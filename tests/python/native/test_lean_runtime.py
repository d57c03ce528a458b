"""The runtime of C programs, called with nests that are written by hand in runtime/."""

from pathlib import Path

import pytest
from native_builds import CC, execute, needs_drivers, run

pytestmark = needs_drivers

_HERE = Path(__file__).parent


def build(folder, name, *flags):
    program = folder / name
    source, headers = _HERE / "runtime" / f"{name}.c", _HERE.parents[2] / "src"
    run([CC, "-O1", "-fno-inline", "-I", headers, source, *flags, "-o", program, "-lm"])
    return program


def passes(program, *arguments, **options):
    done = execute(program, *arguments, **options)
    assert (done.status, done.output, done.errors) == (0, "", "")
    return done


def test_overlap_is_never_missed_and_seldom_imagined(tmp_path):
    done = passes(build(tmp_path, "overlap"))
    assert done.ran > 0 and done.count("overlap") > 0 and done.count("unfit") == 1


def test_rows_through_pointers(tmp_path):
    assert passes(build(tmp_path, "rows")).tallies == {
        "eager": {"ran": 4, "scattered rows": 4, "overlap": 1},
        "short_work": {"ran": 0, "scattered rows": 1},
    }


@pytest.mark.parametrize(
    "flags", [[], ["-static"], ["-fopenmp"], ["-fopenmp=libgomp"]], ids=" ".join
)
def test_threads(tmp_path, flags):
    program = build(tmp_path, "threads", "-frounding-math", *flags)
    assert passes(program, 1, threads=1).count("no threads") > 0
    passes(program, 3, threads=3)
    # LLVM's library would warn of the program's own region.
    passes(program, 1, threads=3, env={"OMP_THREAD_LIMIT": "1", "KMP_WARNINGS": "0"})


def test_threads_rest_after_a_stall_and_are_stood_in_for(tmp_path):
    passes(build(tmp_path, "stalls"), threads=2, env={"OMP_DYNAMIC": "true"})


def test_a_c_program_gains_no_library(tmp_path):
    needed = run(["readelf", "--dynamic", build(tmp_path, "threads")]).stdout.splitlines()
    libraries = {line.split("[")[1].split(".")[0] for line in needed if "NEEDED" in line}
    assert libraries <= {"libc", "libm", "ld-linux-x86-64"}
