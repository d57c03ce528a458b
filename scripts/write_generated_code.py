"""Writes the C that Levada generates for a corpus of programs, for the CPU and for a GPU.

To show that a refactoring moves no generated code, write one folder before it and one after it, and
compare them with `diff -r`. Nothing is compiled or run, so no C compiler or GPU is needed.
"""

import argparse
import importlib.util
import os
import tempfile
from pathlib import Path
from types import ModuleType

import levada

ROOT = Path(__file__).resolve().parent.parent
CORPUS = sorted([*ROOT.glob("tests/python/cases/*/*.py"), *ROOT.glob("benchmarks/programs/*.py")])
TARGETS = ("cpu", "cuda")  # all GPUs share one text


def load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def generated_code(program: ModuleType, target: str) -> str:
    compiled = levada.jit(program.kernel, target=target, fallback="none")
    try:
        return compiled.generated_code(*program.inputs("small"))
    except levada.CompileError as error:
        return f"refused: {error.cause}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "programs",
        nargs="*",
        type=Path,
        default=CORPUS,
        help="files that define kernel(...) and inputs(size), in place of the corpus",
    )
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as empty:
        os.environ["LEVADA_TUNING_DB"] = os.path.join(empty, "tuning.db")  # no tuned winners
        for path in arguments.programs:
            program = load(path)
            for target in TARGETS:
                code = generated_code(program, target)
                (arguments.folder / f"{path.stem}.{target}.c").write_text(code, encoding="utf-8")


if __name__ == "__main__":
    main()
