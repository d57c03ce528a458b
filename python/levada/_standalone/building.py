"""Compiling and linking a library."""

import concurrent.futures
import os
import shutil
import tempfile
from pathlib import Path

from levada import _core
from levada._standalone.compiler import Compiler
from levada._standalone.glue import Glue, Unit
from levada._standalone.instructions import InstructionSet
from levada._standalone.model import Function

_RUNTIME = "liblevada-standalone.a"


def build(
    functions: list[Function],
    header: str,
    prefix: str,
    sets: list[InstructionSet],
    compiler: Compiler,
    library: Path,
) -> None:
    """The library is replaced in one step, so that a program which is using it can go on."""
    runtime = _runtime()
    glue = Glue(functions, header, prefix, sets)
    exported = "".join(f"{name}; " for name in (*(f.symbol for f in functions), f"{prefix}_free"))
    with tempfile.TemporaryDirectory(prefix="levada-") as scratch:
        folder = Path(scratch)
        for name, data in glue.files.items():
            (folder / name).write_bytes(data)
        (folder / "glue.c").write_text(glue.text, encoding="utf-8")
        (folder / "exports").write_text(f"{{ global: {exported}local: *; }};\n")
        commands = [["-std=gnu11", "-O1", "-fPIC", "-w", "-fno-strict-aliasing", "-c", "glue.c"]]
        for unit in glue.units:
            (folder / f"{unit.symbol}.c").write_text(unit.text, encoding="utf-8")
            commands.append([*_flags_for(unit, compiler), "-c", f"{unit.symbol}.c"])
        with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(lambda command: compiler.run(command, folder), commands))

        objects = ["glue.o", *(f"{unit.symbol}.o" for unit in glue.units)]
        options = ["--version-script=exports", "--no-undefined", "--as-needed", "--gc-sections"]
        options.append(f"-soname={library.name}")
        linking = [word for option in options for word in ("-Xlinker", option)]
        libraries = [str(runtime), *_core.link_libraries(), "-pthread", "-ldl"]
        compiler.run(["-shared", "-s", *linking, *objects, *libraries, "-o", "library.so"], folder)
        with tempfile.TemporaryDirectory(prefix=".levada-", dir=library.parent) as beside:
            os.replace(shutil.copy(folder / "library.so", beside), library)


def _flags_for(unit: Unit, compiler: Compiler) -> list[str]:
    of_this_machine = ("-march=", "-mprefer-vector-width=")
    flags = _core.compiler_flags(compiler.is_clang)
    flags = [flag for flag in flags if not flag.startswith(of_this_machine)]
    if unit.instructions.vector_bytes == 64:
        flags.append("-mprefer-vector-width=512")
    return [*flags, f"-march={unit.instructions.name}", f"-Dlevada_main={unit.symbol}"]


def _runtime() -> Path:
    """It is installed beside the core. In a build tree, it is where the drivers have theirs."""
    beside_core, driver = Path(_core.__file__).with_name(_RUNTIME), shutil.which("levada-cc")
    if beside_core.is_file():
        return beside_core
    if driver and (path := Path(driver).resolve().parents[1] / "lib/levada" / _RUNTIME).is_file():
        return path
    raise _core.Refusal(f"there is no {beside_core}, which Levada builds only on x86-64")
