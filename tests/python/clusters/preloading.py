"""Changes what the C library does for a subprocess."""

import os
import subprocess

from levada import _core

PRELUDE = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
"""


def preloading(folder, source):
    """The value of LD_PRELOAD. A sanitizer's library has to stay first."""
    library = folder / "preloaded.so"
    command = [_core.HostCompiler.find().path, "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=PRELUDE + source, text=True, check=True)
    return f"{os.environ.get('LD_PRELOAD', '')} {library}".strip()
