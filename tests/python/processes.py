"""Runs scripts in processes of their own."""

import os
import subprocess
import sys
import textwrap

PREAMBLE = "import os, sys\nimport numpy as np\nimport levada\n"


def write_script(folder, text, name="script.py"):
    path = folder / name
    path.write_text(PREAMBLE + textwrap.dedent(text))
    return path


def start(path, **environment):
    return subprocess.Popen(
        [sys.executable, path],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """The output of a process, which must end well and say nothing on stderr."""
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert (process.returncode, errors) == (0, ""), errors
    return output.strip()


def run_script(folder, text, **environment):
    return finish(start(write_script(folder, text), **environment))
