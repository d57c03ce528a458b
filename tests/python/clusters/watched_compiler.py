"""A C compiler that counts its builds, and can be told to hold one up or to kill its caller."""

import shlex
import time

from levada import _core

SCRIPT = """\
#!/bin/sh
cd {folder}
if [ "$1" != --version ]; then
  echo $PPID >> builds
  if rm kill 2>/dev/null; then kill -KILL $PPID; exit 1; fi
  if mv hold holding 2>/dev/null; then
    while [ -e holding ] && kill -0 $PPID 2>/dev/null; do sleep 0.02; done
  fi
fi
exec {compiler} "$@"
"""


def wait_until(is_true):
    deadline = time.monotonic() + 100
    while not is_true():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class WatchedCompiler:
    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        real = _core.HostCompiler.find().path
        program = folder / "cc"
        program.write_text(
            SCRIPT.format(folder=shlex.quote(str(folder)), compiler=shlex.quote(real))
        )
        program.chmod(0o700)
        (folder / "builds").touch()
        self.environment = {"LEVADA_CC": str(program), "LEVADA_CACHE_DIR": str(self.cache)}

    @property
    def builds(self):
        """The process that asked for each."""
        return [int(line) for line in (self.folder / "builds").read_text().split()]

    @property
    def claims(self):
        return list(self.cache.glob("*.claim"))

    def kill_next_caller(self):
        (self.folder / "kill").touch()

    def hold_next_build(self):
        (self.folder / "hold").touch()

    def wait_until_holding(self):
        wait_until((self.folder / "holding").exists)

    def resume(self):
        (self.folder / "holding").unlink()
