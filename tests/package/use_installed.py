"""Uses an installation of Levada. scripts/check-install runs it with that environment's Python."""

import ctypes
import importlib.metadata
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import levada
from levada._doctor import C_TRIAL

PREFIX = Path(sys.prefix).resolve()
BUNDLED = re.compile(r"lib(isl|gmp|fmt|sqlite3|xxhash)\b")


def output(*command, **variables):
    environment = os.environ | variables
    return subprocess.check_output(command, env=environment, text=True)


def check_files():
    assert Path(levada.__file__).resolve().is_relative_to(PREFIX)
    distribution = importlib.metadata.distribution("levada")
    names = {file.name for file in distribution.files}
    assert {"py.typed", "_core.pyi", "LICENSE"} <= names
    assert {file.name for file in (Path(__file__).parents[2] / "licenses").iterdir()} <= names
    assert not [name for name in names if name.endswith((".hpp", ".cpp", ".cmake"))]
    (backend,) = importlib.metadata.entry_points(group="torch_dynamo_backends", name="levada")
    assert importlib.util.find_spec(backend.module)
    if "manylinux" in distribution.read_text("WHEEL"):
        for file in distribution.files:
            if re.fullmatch(
                r"_core.*\.so|backend|plugin\.so|liblevada-full.*|levada-c.*", file.name
            ):
                check_libraries(file.locate().resolve())


def check_libraries(binary):
    """The machine that has built a wheel has them all, which would hide a missing one."""
    for name, path in re.findall(r"(\S+) => (.*)", output("ldd", binary)):
        assert "not found" not in path, (binary, name)
        assert path.startswith(str(PREFIX)) or not BUNDLED.match(name), (binary, path)


def smooth(u, steps=3, *, rate=0.2):
    for _ in range(steps):
        u[1:-1] += rate * (u[:-2] - 2 * u[1:-1] + u[2:])
    return np.linalg.solve(u @ u.T + np.eye(len(u)), np.sort(np.exp(u[:, 0])))


def check_jit():
    u = np.random.default_rng(0).random((300, 200))
    expected = smooth(u.copy(), rate=0.1)
    for _ in ("compiled", "from the disk cache"):
        actual = levada.jit(smooth, fallback="none")(u.copy(), rate=0.1)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9 * abs(expected).max())


def check_doctor():
    """Gives whether the drivers work."""
    checks = json.loads(output(PREFIX / "bin/levada", "doctor", "--json"))["checks"]
    for name in ("compiler", "blas", "cache"):
        assert checks[name]["status"] == "ok", checks[name]
    assert "pip install" in checks["pytorch"]["remedy"]
    has_drivers = (PREFIX / "bin/levada-cc").exists() and Path("/usr/bin/clang-19").exists()
    drivers = checks["c_and_cxx"]
    assert drivers["status"] == "ok" if has_drivers else "clang-19" in drivers["remedy"], drivers
    return has_drivers


def check_library():
    Path("twice.py").write_text("def twice(x):\n    return 2 * x\n")
    output(PREFIX / "bin/levada", "compile", "twice.py", "-e", "twice(1.5)", "--march", "x86-64")
    result = ctypes.c_double()
    status = ctypes.CDLL("./libtwice.so").twice_twice(
        ctypes.c_double(4), ctypes.byref(result), None
    )
    assert (status, result.value) == (0, 8)


def check_instrumented_program():
    Path("square.c").write_text(C_TRIAL)
    output(PREFIX / "bin/levada-cc", "-O2", "--levada-instrument", "square.c", "-o", "square")
    output("./square", LEVADA_PROFILE="trace.json")
    assert "square.c" in Path("trace.json").read_text()


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.environ.update(LEVADA_CACHE_DIR=f"{folder}/cache", LEVADA_TUNING_DB=f"{folder}/tuning.db")
    check_files()
    check_jit()
    check_library()
    if check_doctor():
        check_instrumented_program()
        print("It works, with levada-cc.")
    else:
        print("It works, without levada-cc.")
