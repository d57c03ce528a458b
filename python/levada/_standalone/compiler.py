"""The C compiler, which a library needs only while it is built."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from levada import _core

_MOST_QUOTED = 4000


class Compiler:
    def __init__(self) -> None:
        self.path = _core.HostCompiler.find().path
        self.is_clang = "clang version" in self.run(["--version"])

    def run(self, arguments: Sequence[str], folder: Path | None = None) -> str:
        done = subprocess.run(
            [self.path, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise _core.Refusal(f"the C compiler {self.path} failed:\n{done.stderr[:_MOST_QUOTED]}")
        return done.stdout

    def macros_for(self, march: str) -> set[str] | None:
        """None if it does not know that processor."""
        try:
            listing = self.run([f"-march={march}", "-dM", "-E", "-x", "c", os.devnull])
        except _core.Refusal:
            return None
        return {line.split()[1] for line in listing.splitlines()}
