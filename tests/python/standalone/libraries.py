"""Builds libraries with `levada compile`, and C programs that call them."""

import os
import subprocess
import sys
import textwrap

_MAIN = "import sys; from levada._command import main; sys.exit(main())"
_STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wcast-qual", "-pedantic", "-Werror"]
_PREAMBLE = """\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "{name}.h"

static levada_error error;
static void tell(levada_status status) {{
  if (status == LEVADA_OK) puts("ok");
  else printf("%d %s %s:%d %s\\n", (int)status, error.type, error.file, error.line, error.message);
}}
"""


def levada_compile(folder, *arguments):
    command = [sys.executable, "-c", _MAIN, "compile", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def library_of(folder, script, *examples, options=("--march", "native")):
    """Makes libdemo.so and demo.h."""
    (folder / "demo.py").write_text(textwrap.dedent(script))
    done = levada_compile(folder, "demo.py", *(f"-e{each}" for each in examples), *options)
    assert done.returncode == 0, done.stderr
    return done


def lines_of_caller(folder, body, *, name="demo", language="c", threads=2):
    """The program runs with nothing in its environment that could lead to Python or a compiler."""
    source = folder / f"caller.{language}"
    main = f"int main(void) {{\n(void)tell;\n{body}\nreturn 0;\n}}\n"
    source.write_text(_PREAMBLE.format(name=name) + main)
    compiler = ["cc", "-std=c99"] if language == "c" else ["c++", "-std=c++11"]
    linking = ["-L.", f"-l{name}", "-Wl,-rpath,$ORIGIN", "-o", "caller"]
    built = subprocess.run(
        [*compiler, *_STRICT, source.name, *linking], cwd=folder, capture_output=True, text=True
    )
    assert built.returncode == 0, built.stderr
    environment = {"PATH": os.devnull, "OMP_NUM_THREADS": str(threads)}
    done = subprocess.run(
        [folder / "caller"], env=environment, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()
