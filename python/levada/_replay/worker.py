"""A subprocess that runs one entry of a capture, so that a crash or a hang costs only that."""

import itertools
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from levada._escaping import escape

# For starting Python and reading the inputs, which is not part of a request's own limit.
_START_SECONDS = 600.0
_FORGET_SECONDS = 10.0
_LONGEST_POLL = 3600.0
_MOST_QUOTED_BYTES = 300
# It has the parent's modules, and none from the current folder, which may be the capture.
_MAIN = (
    "import sys; sys.path[:] = sys.argv[5:]; from levada._replay.runner import serve; "
    "serve(int(sys.argv[1]), *sys.argv[2:5])"
)


class WorkerFailure(Exception):
    """A request has crashed, been refused or run out of time. The message is safe to print."""


class TimeLimit(WorkerFailure):
    pass


class Refused(WorkerFailure):
    """The capture, the recipe or the target cannot be used, and nothing was run."""


# The transformation, the parameter, the loop, the line, the usual answer, this one, the values.
Question = tuple[str, str, int, int, int, int, list[int]]


class Prepared(NamedTuple):
    key: int
    recorded: str
    objections: list[str]
    questions: list[Question]
    code_digest: str


class _Process:
    def __init__(self, folder: str, target: str, scratch: str, keeps_code: bool) -> None:
        environment = os.environ | {"TMPDIR": scratch}  # a compiler that is killed leaves files
        if not keeps_code:
            for name in ("LEVADA_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"):
                environment[name] = os.path.join(scratch, name.lower())
        for name in ("LEVADA_PROFILE", "LEVADA_CAPTURE"):
            environment.pop(name, None)
        self._log = tempfile.TemporaryFile()
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            arguments = str(theirs.fileno()), folder, target, scratch, *filter(None, sys.path)
            self._popen = subprocess.Popen(
                [sys.executable, "-P", "-c", _MAIN, *arguments],
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                env=environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # out of Ctrl-C's reach, with its compilers
            )

    def ask(self, request: Sequence[Any], limit: float) -> tuple[str, Any]:
        deadline = time.monotonic() + limit
        try:
            self._connection.send_bytes(json.dumps(request).encode())
            while not self._connection.poll(min(deadline - time.monotonic(), _LONGEST_POLL)):
                if time.monotonic() >= deadline:
                    raise TimeLimit(f"it was stopped at the time limit of {limit:.3g} s")
            status, answer = json.loads(self._connection.recv_bytes())
        except (EOFError, OSError, ValueError):
            raise WorkerFailure(escape(self._cause_of_death())) from None
        return status, answer

    def close(self) -> None:
        self._kill()
        for file in (self._popen.stdin, self._connection, self._log):
            if file is not None:
                file.close()

    def _kill(self) -> None:
        if self._popen.returncode is None:  # until it is waited for, the group is still its own
            os.killpg(self._popen.pid, signal.SIGKILL)
            self._popen.wait()

    def _cause_of_death(self) -> str:
        self._kill()  # one that has closed the connection by ending keeps its own status
        status = self._popen.returncode
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - _MOST_QUOTED_BYTES, 0))
        last_words = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"its process crashed ({cause})", *last_words])


class Worker:
    """The subprocess starts at the first request, and again after it has been lost.

    Each `limit` is in seconds, and does not count starting, or compiling again what was lost.
    Unless it `keeps_code` in the user's caches, it has its own, which end with it.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        entry_number: int,
        target: str,
        *,
        keeps_code: bool = False,
    ) -> None:
        self._keeps_code = keeps_code
        self._folder, self._number, self._target = os.path.abspath(folder), entry_number, target
        self._scratch = tempfile.TemporaryDirectory(prefix="levada-", ignore_cleanup_errors=True)
        self._process: _Process | None = None
        self._keys = itertools.count()
        self._recipes: dict[int, tuple[str | None, float]] = {}  # each with its limit
        self._is_loaded = False
        self._compiled: set[int] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._scratch.cleanup()

    def prepare(self, recipe: str | None, *, limit: float) -> Prepared:
        """Compiles the entry by a recipe, or by the heuristics alone."""
        key = next(self._keys)
        self._restore([])
        recorded, objections, questions, digest = self._ask(["prepare", key, recipe], limit)
        self._recipes[key] = recipe, limit
        self._compiled.add(key)
        return Prepared(key, recorded, objections, [tuple(each) for each in questions], digest)

    def check(self, key: int, *, limit: float) -> list[str]:
        """Runs it once, and gives the differences from the record, which are safe to print."""
        self._restore([key])
        return [escape(difference) for difference in self._ask(["check", key], limit)]

    def time(self, keys: Sequence[int], *, rounds: int, limit: float) -> list[list[float]]:
        """For each key, the seconds of a whole call in each round."""
        self._restore(keys)
        samples: list[list[float]] = self._ask(["time", list(keys), rounds], limit)
        return samples

    def forget(self, key: int) -> None:
        self._recipes.pop(key, None)
        if key in self._compiled:
            self._compiled.remove(key)
            self._ask(["forget", key], _FORGET_SECONDS)

    def turn_to(self, entry_number: int) -> None:
        """Goes on to another entry in the same process, and forgets every key."""
        self._number, self._is_loaded = entry_number, False
        self._recipes.clear()
        self._compiled.clear()

    def stop(self) -> None:
        """Ends the subprocess, whose memory may be damaged. Keys stay valid."""
        process, self._process, self._is_loaded = self._process, None, False
        self._compiled.clear()
        if process is not None:
            process.close()

    def _restore(self, keys: Sequence[int]) -> None:
        if not self._is_loaded:
            self._ask(["load", self._number], _START_SECONDS)
            self._is_loaded = True
        for key in keys:
            if key not in self._compiled:
                recipe, limit = self._recipes[key]
                self._ask(["prepare", key, recipe], limit)
                self._compiled.add(key)

    def _ask(self, request: Sequence[Any], limit: float) -> Any:
        try:
            if self._process is None:
                self._process = _Process(
                    self._folder, self._target, self._scratch.name, self._keeps_code
                )
            status, answer = self._process.ask(request, limit)
        except BaseException:  # Ctrl-C too, since the answer would be taken for the next one's
            self.stop()
            raise
        if status != "done":
            raise (Refused if status == "refused" else WorkerFailure)(escape(str(answer)))
        return answer
