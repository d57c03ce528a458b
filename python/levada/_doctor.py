"""`levada doctor`."""

import argparse
import importlib
import importlib.metadata
import json
import os
import platform
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from levada import _core, _graphviz
from levada._cache.command import why_no_cache
from levada._errors import CompileError, DeviceError
from levada._figures import binary_size
from levada._jit import jit
from levada._measure.machine import cpu_model
from levada._options import DEVICE_KINDS


class Finding(NamedTuple):
    """With a warning, something is slower or unavailable. With an error, nothing compiles."""

    status: Literal["ok", "warning", "error"]
    detail: str
    remedy: str | None = None


def add_commands(commands: Any) -> None:
    doctor = commands.add_parser(
        "doctor",
        help="check what Levada needs on this machine",
        description="Checks what Levada needs, and says how to get what is missing. The exit "
        "status is 1 if functions cannot be compiled.",
    )
    doctor.add_argument("--json", action="store_true", help="print the result as JSON")
    doctor.set_defaults(run=_examine)


def _examine(options: argparse.Namespace) -> int:
    findings = examine()
    works = all(finding.status != "error" for finding in findings.values())
    if options.json:
        checks = {name: finding._asdict() for name, finding in findings.items()}
        print(json.dumps({"works": works, "checks": checks}, indent=2))
    else:
        for name, finding in findings.items():
            print(f"{name:<12} {finding.status:<8} {finding.detail}")
            if finding.remedy:
                print(f"{'':<21} {finding.remedy}")
    return 0 if works else 1


def examine() -> dict[str, Finding]:
    compiler = _compiler()
    return {
        "levada": Finding("ok", _core.VERSION),
        "python": Finding("ok", platform.python_version()),
        "numpy": Finding("ok", np.__version__),
        "scipy": _scipy(),
        "compiler": compiler,
        "vector_math": _vector_math(),
        "openmp": _openmp(),
        "blas": _blas() if compiler.status == "ok" else Finding("warning", "not tried"),
        "cpu": _cpu(),
        "cache": _cache(),
        "tuning": _tuning(),
        "graphviz": _drawing(),
        "c_and_cxx": _drivers(),
        "pytorch": _pytorch(),
        **{target: _device(target, compiler.status == "ok") for target in DEVICE_KINDS},
    }


def _waves(x: Any) -> Any:
    return np.sum(np.exp(-x) * np.sin(x))


def _gram(x: Any) -> Any:
    return x @ x.T


def _trial(function: Callable[[Any], Any], argument: Any, target: str = "cpu") -> str | None:
    """What goes wrong in compiling and running a function, if anything does."""
    try:
        result = jit(function, target=target, fallback="none", cache=False)(argument)
    except CompileError as error:
        return error.cause
    except DeviceError as error:
        return str(error)
    return None if np.allclose(result, function(argument)) else "a trial gave a wrong result"


def _compiler() -> Finding:
    try:
        path = _core.HostCompiler.find().path
    except _core.Refusal as refusal:
        return Finding("error", "not found", str(refusal))
    if fault := _trial(_waves, np.linspace(0, 1, 100)):
        remedy = "Install gcc and libc6-dev, or set LEVADA_CC to a gcc or clang that works."
        return Finding("error", fault.strip(), remedy)
    version = subprocess.run([path, "--version"], capture_output=True, text=True, errors="replace")
    first_line = version.stdout.partition("\n")[0]
    return Finding("ok", f"{path}: {first_line}; a trial compiled and ran")


def _scipy() -> Finding:
    try:
        return Finding("ok", importlib.import_module("scipy").__version__)
    except ImportError as error:
        return Finding("warning", str(error), "Products and linalg need it: pip install scipy")


def _pytorch() -> Finding:
    """Having none is no fault. It is not imported, which takes seconds."""
    try:
        version = importlib.metadata.version("torch")
    except importlib.metadata.PackageNotFoundError:
        return Finding("ok", "not installed", "Only torch.compile needs it: pip install torch")
    if not importlib.metadata.entry_points(group="torch_dynamo_backends", name="levada"):
        return Finding(
            "warning", f"{version}, which cannot find the backend", "Install Levada again."
        )
    return Finding("ok", f"{version}; the backend is registered")


def _blas() -> Finding:
    try:
        config = importlib.import_module("scipy").show_config(mode="dicts")
        fault = _trial(_gram, np.linspace(0, 1, 200 * 200).reshape(200, 200))
    except ImportError as error:
        fault = str(error)
    if fault:
        return Finding("warning", fault, "It comes with SciPy: pip install scipy")
    blas = config["Build Dependencies"]["blas"]
    return Finding("ok", f"{blas['name']} {blas['version']}, from SciPy; a trial product ran")


def _vector_math() -> Finding:
    if _core.has_vector_math():
        return Finding("ok", "glibc's libmvec")
    remedy = "It comes with glibc 2.22 or later on x86-64."
    return Finding("warning", "no libmvec, so exp, sin and the like are not vectorized", remedy)


def _openmp() -> Finding:
    if library := _core.openmp_library():
        return Finding("ok", f"{library}; threads: {_core.thread_count()}")
    remedy = "Install libgomp (on Debian and Ubuntu: apt install libgomp1)."
    return Finding("warning", "no library, so loops run on one thread", remedy)


def _cpu() -> Finding:
    usable = f"{len(os.sched_getaffinity(0))} of {os.cpu_count()} processors usable"
    return Finding("ok", f"{cpu_model()}; {usable}; {8 * _core.vector_bytes()}-bit vectors")


def _cache() -> Finding:
    try:
        disk = _core.DiskCache.from_environment()
    except _core.Refusal as refusal:
        return Finding("error", "its limit cannot be read", str(refusal))
    folder = _core.DiskCache.configured_folder()
    remedy = "Set LEVADA_CACHE_DIR to a folder of your own, or each process will compile anew."
    if disk is None or folder is None:
        return Finding("warning", why_no_cache(), remedy)
    if not os.access(folder, os.W_OK):
        return Finding("warning", f"{folder} is read-only", remedy)
    used, limit = sum(disk.entry_sizes()), _core.DiskCache.configured_capacity()
    return Finding("ok", f"{folder}; {binary_size(used)} of {binary_size(limit)}")


def _tuning() -> Finding:
    database = _core.TuningDatabase()
    try:
        entries = database.entries()
    except _core.Refusal as refusal:
        remedy = "No winners are used. Move it away, or set LEVADA_TUNING_DB to another file."
        return Finding("warning", str(refusal), remedy)
    if not database.path:
        return Finding("ok", "no database, since neither LEVADA_TUNING_DB nor HOME is set")
    usable, machine = [entry for entry in entries if not entry.fault], _core.machine_key("cpu")
    here = sum(entry.machine == machine for entry in usable)
    detail = f"{database.path}; winners: {len(usable)}, of which {here} for {machine}"
    if faulty := len(entries) - len(usable):
        remedy = "`levada tune --list` names them, and --forget removes them."
        return Finding("warning", f"{detail}; entries that cannot be read: {faulty}", remedy)
    return Finding("ok", detail)


def _drawing() -> Finding:
    try:
        _graphviz.to_svg("digraph { a -> b }")
    except _graphviz.LayoutError as error:
        return Finding("warning", f"programs are not drawn: {error.cause}", error.remedy)
    return Finding("ok", "dot laid out a trial graph")


C_TRIAL = """
void square(int n, double a[n][n]) {
  for (int j = 0; j < n; ++j)
    for (int i = 0; i < n; ++i) a[i][j] = a[i][j] * a[i][j] + i;
}
int main(int argc, char** argv) {
  static double a[600 * 600] = {3};
  square(599 + argc, (void*)a);
  return a[0] != 9 || a[600] != 1;
}
"""


def _drivers() -> Finding:
    places = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    driver = shutil.which("levada-cc", path=places)
    remedy = (
        "Only C and C++ need them. Install clang 19 with its headers (on Debian: apt install "
        "clang-19 llvm-19-dev), and then build Levada again."
    )
    if driver is None:
        return Finding("warning", "levada-cc and levada-c++ were not built", remedy)
    if subprocess.run([driver, "--version"], capture_output=True).returncode:
        remedy = "Only C and C++ need it. Install it (on Debian: apt install clang-19)."
        return Finding("warning", f"{driver} cannot run clang 19", remedy)
    with tempfile.TemporaryDirectory() as folder:
        program = os.path.join(folder, "trial")
        command = [driver, "-O2", "--levada-explain", "-x", "c", "-", "-o", program]
        built = subprocess.run(command, input=C_TRIAL, capture_output=True, text=True)
        if built.returncode:
            return Finding("warning", f"{driver}: {built.stderr.strip()}", remedy)
        try:
            counting = {**os.environ, "_LEVADA_COUNT_NESTS": "1"}
            ran = subprocess.run([program], env=counting, capture_output=True, text=True)
        except OSError as error:
            return Finding("warning", f"{driver}; a trial compiled, and cannot run: {error}")
    if ran.returncode:
        return Finding("warning", f"{driver}: a trial gave a wrong result", remedy)
    if "levada: " not in ran.stderr:
        said = built.stderr.partition("\n")[0]
        return Finding("warning", f"{driver}: a trial's loops were not lifted: {said}", remedy)
    return Finding("ok", f"{driver}; a trial's loops were lifted")


def _device(target: str, can_compile: bool) -> Finding:
    """Having no GPU is no fault."""
    try:
        name = _core.open_device(target)
    except DeviceError as error:
        return Finding("ok", f"not available: {error}")
    if not can_compile:
        return Finding("warning", f"{name}; not tried")
    threshold = _core.set_offload_threshold(0)
    try:
        fault = _trial(_waves, np.linspace(0, 1, 100), target)
    finally:
        _core.set_offload_threshold(threshold)
    return (
        Finding("warning", f"{name}: {fault}")
        if fault
        else Finding("ok", f"{name}; a trial kernel ran")
    )
