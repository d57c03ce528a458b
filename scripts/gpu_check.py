"""Runs all that needs a GPU, within eight minutes and past any failure, and writes one file."""

import argparse
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import levada
from levada import _core

ROOT = Path(__file__).parent.parent
FORMAT = {"format": "levada-gpu-check", "version": 1}
TESTS = ROOT / "tests/python/gpu"
# Each is a process, and the longest come first.
TEST_GROUPS = {
    "programs": ("test_device_programs.py", "test_program"),
    "PyTorch": ("../torch/test_devices.py", ""),
    "random programs": ("test_device_programs.py", "test_a_random"),
    "traps": ("test_device_programs.py", "test_trap"),
    "schedules": ("test_schedules.py", ""),
    "products": ("test_device_products.py", ""),
    "sparse products": ("test_device_sparse.py", "not every_block_size"),
    "tensor cores": ("test_device_sparse.py", "every_block_size"),
    "transfers": ("test_transfers.py", ""),
    "profiles": ("test_device_profiles.py", ""),
    "captures": ("test_device_captures.py", ""),
    "sparse products in functions": ("test_device_sparse_jit.py", ""),
    "errors": ("test_device_errors.py", ""),
    "other libraries": ("test_other_libraries.py", ""),
}
SANITIZED_SCHEDULES = (
    "test_schedules.py",
    "test_a_schedule_agrees and (rows or softmax or stencil or scan or mask or index or chain)",
)
# For each stage: compute-sanitizer's tool, and the tests that it watches.
SANITIZED = {
    "memcheck": ("memcheck", *SANITIZED_SCHEDULES),
    "racecheck": ("racecheck", *SANITIZED_SCHEDULES),
    "memcheck of sparse products": ("memcheck", "test_device_sparse.py", "agrees or long_rows"),
}
# Seconds from the start. What one stage leaves, the next may use.
TESTS_END = 185
BENCHMARKS = {
    "bandwidth": (["gpu_kernels.py", "bandwidth"], 245),
    "gemm": (["gpu_kernels.py", "gemm"], 263),
    "search": (["gpu_kernels.py", "search"], 300),
    "counters": (["gpu_counters.py"], 325),
    "sparse products": (["gpu_sparse.py"], 385),
    "programs": (["gpu_programs.py"], 470),
}


class Check:
    def __init__(self, target: str, scratch: Path) -> None:
        self.target, self.scratch, self.start = target, scratch, time.monotonic()
        self.environment = os.environ | {
            "LEVADA_TEST_TARGET": target,
            "LEVADA_CACHE_DIR": str(scratch / "cache"),
        }

    def run(self, command: list[Any], end: float) -> tuple[dict[str, Any], list[str]]:
        """How the command ended, and its lines. At `end` it is interrupted, and then killed."""
        begun, status = time.monotonic(), "out of time"
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            process = subprocess.Popen(
                command,
                cwd=ROOT,
                env=self.environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                status = "passed" if process.wait(self.start + end - begun) == 0 else "failed"
            except subprocess.TimeoutExpired:
                for blow in (signal.SIGINT, signal.SIGKILL):
                    with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                        os.killpg(process.pid, blow)
                        process.wait(2)
            output.seek(0)
            lines = output.read().splitlines()
        outcome: dict[str, Any] = {"status": status, "seconds": round(time.monotonic() - begun, 1)}
        return outcome | ({} if status == "passed" else {"output": lines[-60:]}), lines

    def tests(self, file: str, selection: str, *wrapper: str) -> dict[str, Any]:
        report = Path(tempfile.mkdtemp(dir=self.scratch)) / "report.xml"
        command = [
            *wrapper,
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--tb=short",
            "-p",
            "no:cacheprovider",
        ]
        outcome, _ = self.run(
            [*command, TESTS / file, "-k", selection, f"--junitxml={report}"], TESTS_END
        )
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
        faults = {
            case.get("name"): (fault.text or "")[-2000:]
            for case in cases
            for fault in case
            if fault.tag in ("failure", "error")
        }
        skipped = sum(case.find("skipped") is not None for case in cases)
        return outcome | {
            "passed": len(cases) - len(faults) - skipped,
            "skipped": skipped,
            "failures": faults,
        }

    def sanitized(self, tool: str, file: str, selection: str) -> dict[str, Any]:
        sanitizer = shutil.which("compute-sanitizer")
        if not sanitizer or not self.target.startswith("cuda"):
            return {"status": "skipped", "reason": "it needs CUDA, and compute-sanitizer on PATH"}
        wrapper = sanitizer, f"--tool={tool}", "--error-exitcode=1"
        opening = f"import levada; levada._core.open_device({self.target!r})"
        _, lines = self.run([*wrapper, sys.executable, "-c", opening], TESTS_END)
        if any("Device not supported" in line for line in lines):
            return {"status": "skipped", "reason": "compute-sanitizer does not support the device"}
        return self.tests(file, selection, *wrapper)

    def benchmark(self, arguments: list[str], end: float) -> dict[str, Any]:
        script, *rest = arguments
        outcome, lines = self.run(
            [sys.executable, ROOT / "benchmarks" / script, *rest, "--target", self.target], end
        )
        rows = [
            json.loads(line) for line in lines if line.startswith('{"name"') and line.endswith("}")
        ]
        if any("error" in row for row in rows):
            outcome["status"] = "failed"
        elif outcome["status"] == "passed" and rows and all("skipped" in row for row in rows):
            outcome |= {"status": "skipped", "reason": rows[0]["skipped"]}
        return outcome | {"rows": rows}


def show(name: str, outcome: dict[str, Any]) -> None:
    counts = f", {outcome['passed']} tests passed" if "passed" in outcome else ""
    print(
        f"{name}: {outcome['status']}{counts}", *outcome.get("failures", ()), sep="\n  ", flush=True
    )
    for row in outcome.get("rows", ()):
        figures = (
            f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}"[:100]
            for key, value in row.items()
            if key != "name"
        )
        print(f"  {row['name']:36}", ", ".join(figures), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="cuda")
    parser.add_argument("--output", type=Path, default=Path("gpu-results.json"))
    parser.add_argument("--only", default="", metavar="PATTERN", help="of the stages' names")
    options = parser.parse_args()
    is_wanted = re.compile(options.only).search
    stages: dict[str, dict[str, Any]] = {}
    results: dict[str, Any] = FORMAT | {
        "target": options.target,
        "python": sys.version,
        "stages": stages,
    }

    def record(name: str, outcome: dict[str, Any]) -> None:
        stages[name] = outcome
        options.output.write_text(json.dumps(results, indent=1) + "\n")
        show(name, outcome)

    try:
        results["device"] = _core.open_device(options.target)
    except levada.DeviceError as error:
        record("device", {"status": "failed", "failures": {str(error): ""}})
        return 1
    with tempfile.TemporaryDirectory() as scratch:
        check = Check(options.target, Path(scratch))
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            runs = {f"tests of {name}": (check.tests, run) for name, run in TEST_GROUPS.items()}
            jobs = {
                name: pool.submit(f, *run) for name, (f, run) in runs.items() if is_wanted(name)
            }
            jobs |= {
                name: pool.submit(check.sanitized, *run)
                for name, run in SANITIZED.items()
                if is_wanted(name)
            }
            for name, job in jobs.items():
                record(name, job.result())
        for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "CUPY_TF32"):
            check.environment.pop(name, None)
        for name, (arguments, end) in BENCHMARKS.items():
            if is_wanted(stage := f"benchmark of {name}"):
                record(stage, check.benchmark(arguments, end))
    return 0 if all(stage["status"] in ("passed", "skipped") for stage in stages.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
