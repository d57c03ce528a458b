"""Builds C and C++ with clang and with the drivers, and compares what the programs do."""

import os
import re
import shutil
import subprocess
import sysconfig
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

# A build tree's drivers are on PATH, and an installation's lie beside its Python.
_PLACES = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
CC = shutil.which("levada-cc", path=_PLACES)
CXX = shutil.which("levada-c++", path=_PLACES)
CLANG, CLANGXX = "clang-19", "clang++-19"

needs_drivers = pytest.mark.skipif(not CC, reason="the drivers need clang-19 and llvm-19-dev")

_REMARK = re.compile(r"^[^\n]*?:(\d+):\d+: remark: (.*?)(?: \[-Rpass[^\]]*\])?$", re.MULTILINE)
_TALLY = re.compile(r"^levada: (.*): ran (\d+), declined \d+(.*)\n", re.MULTILINE)


def run(command, *, env=None, check=True, **options):
    """`env` is added to the environment."""
    done = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )
    assert done.returncode == 0 or not check, f"{command} gave {done.returncode}:\n{done.stderr}"
    return done


@dataclass
class Run:
    """`tallies` counts, for each nest's place, "ran" and each cause for which it was declined."""

    status: int
    output: str
    errors: str
    tallies: dict[str, Counter]

    def count(self, outcome, line=None):
        """Over all nests but surveys, or over those whose outermost loop is on `line`."""
        return sum(
            tally[outcome]
            for place, tally in self.tallies.items()
            if not place.endswith("(survey)") and (line is None or place.endswith(f":{line}"))
        )

    @property
    def ran(self):
        return self.count("ran")


def execute(program, *arguments, threads=3, env=None):
    settings = {"_LEVADA_COUNT_NESTS": "1", "OMP_NUM_THREADS": str(threads)}
    # However busy the machine is, the threads do not rest.
    settings |= {"OMP_DYNAMIC": "false", **(env or {})}
    done = run([program, *arguments], env=settings, check=False)
    tallies = {}
    for place, ran, causes in _TALLY.findall(done.stderr):
        tally = tallies.setdefault(place, Counter())
        tally["ran"] += int(ran)
        tally.update({cause: int(n) for cause, n in re.findall(r"; ([a-z ]+): (\d+)", causes)})
    return Run(done.returncode, done.stdout, _TALLY.sub("", done.stderr), tallies)


def remarks_in(diagnostics):
    return [(int(line), text) for line, text in _REMARK.findall(diagnostics)]


@dataclass
class Pair:
    """One source, built both ways."""

    reference: Path
    program: Path
    remarks: list[tuple[int, str]]
    kept: Path
    """The folder with each nest's lifted and optimized text, and its C."""

    def said(self, part, line=None):
        return [text for at, text in self.remarks if part in text and line in (None, at)]

    def agree(self, *arguments, threads=3, env=None):
        """Runs both, asserts the same output and exit status, and gives Levada's run."""
        wanted = execute(self.reference, *arguments, threads=threads, env=env)
        found = execute(self.program, *arguments, threads=threads, env=env)
        assert found.status == wanted.status, found.errors
        pairs = zip(found.output.splitlines(), wanted.output.splitlines())
        assert found.output == wanted.output, next((p for p in pairs if p[0] != p[1]), "length")
        assert found.errors == wanted.errors
        return found


def build_both(folder, source, *flags, suffix=".c", miniature=True):
    """`flags` follow -O2. Those that start with --levada- go to the driver alone.

    In `miniature`, every nest is taken, and a few elements fill its tiles and threads.
    """
    file = Path(folder) / f"source{suffix}"
    file.write_text(source)
    clang, driver = (CLANG, CC) if suffix == ".c" else (CLANGXX, CXX)
    reference, program, kept = (file.with_name(name) for name in ("reference", "program", "nests"))
    plain = [flag for flag in flags if not str(flag).startswith("--levada-")]
    run([clang, "-O2", file, *plain, "-o", reference, "-lm"])
    built = run(
        [driver, "-O2", "--levada-explain", file, *flags, "-o", program, "-lm"],
        env={"_LEVADA_MINIATURE": str(int(miniature)), "_LEVADA_KEEP_NESTS": str(kept)},
    )
    remarks = remarks_in(built.stderr)
    # A user's build survives these, but a test must not.
    faults = (
        "clang runs alone",
        "lifter failed",
        "back end failed",
        "the optimizer failed",
        "optimized code",
    )
    assert not any(fault in built.stderr for fault in (*faults, "optimizer crashed")), built.stderr
    return Pair(reference, program, remarks, kept)
