"""The subprocess of a `Worker`: it compiles, runs and times one entry at a time."""

import contextlib
import functools
import json
import os
import resource
import shutil
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any

from levada import _core
from levada._compiled import outcomes
from levada._compiled.signature import Signature
from levada._errors import DeviceError
from levada._planning import planned_for
from levada._replay import comparison, timing
from levada._replay.comparison import Raised, Returned
from levada._replay.entries import Capture, CaptureError, Entry
from levada._replay.memory import Inputs

_DECLINED = object()
_CLANG = "clang-19"


class _Failure(Exception):
    """The program has raised. Its argument is a `Raised`."""


def _make_failure(
    kind: str, message: str, values: tuple[Any, ...], file: str, line: int, found: list[Any]
) -> _Failure:
    error = outcomes.make_error(kind, message, values, file, line, found)
    return _Failure(Raised(outcomes.error_name(kind), str(error), line))


def _outcome(variant: _core.Variant, values: tuple[Any, ...]) -> Any:
    try:
        return variant.run(values, _DECLINED)
    except _Failure as failure:
        return failure.args[0]
    except (MemoryError, RecursionError) as error:
        return Raised(type(error).__name__, str(error))


@contextlib.contextmanager
def _as_levada_cc(entry: Entry) -> Iterator[None]:
    """A recipe for a C nest is judged by the compiler that will build it, if that is here."""
    if entry.processor is None or os.environ.get("LEVADA_CC") or not shutil.which(_CLANG):
        yield
        return
    os.environ["LEVADA_CC"] = _CLANG
    try:
        yield
    finally:
        del os.environ["LEVADA_CC"]


class _Stage:
    """An entry with its inputs, and the versions of it that are compiled. Its public methods are
    the requests."""

    def __init__(self, capture: Capture, number: int, target: str) -> None:
        if target != "cpu":
            _core.open_device(target)
        self._entry, self._target = capture.entry(number), target
        # A C program's runtime has compared the arrays by their elements, not by their bounds.
        is_from_c = self._entry.processor is not None
        self._signature = Signature(self._entry.program, checks_overlap=not is_from_c)
        self._inputs = Inputs(self._entry)
        self._inputs.save(k for k, each in enumerate(self._signature.arguments) if each.is_written)
        stored = outcomes.forms_of(self._entry.program)
        self._forms = [("tuple", [("same", k), form]) for k, form in enumerate(stored)]
        self._variants: dict[int, _core.Variant] = {}
        self._warm: set[int] = set()

    def prepare(self, key: int, recipe: str | None) -> tuple[Any, ...]:
        entry, signature, values = self._entry, self._signature, self._inputs.values
        integers = signature.integers(values)
        with planned_for(entry.processor), _as_levada_cc(entry):
            program, *account = entry.program.played(recipe, entry.reorder, self._target, integers)
            executable = program.load(True, self._target)
        writable = signature.writable(values)
        variant = signature.variant(executable, writable, self._forms, _make_failure)
        if not variant.accepts(values):
            raise _core.Refusal(f"its inputs do not suit it: {signature.objection_to(values)}")
        self._variants[key] = variant
        return *account, executable.key

    def check(self, key: int) -> list[str]:
        outcome = self._run_afresh(key)
        return comparison.differences(
            self._entry, outcome if isinstance(outcome, Raised) else Returned(*outcome)
        )

    def time(self, keys: Sequence[int], rounds: int) -> list[list[float]]:
        for key in set(keys) - self._warm:  # a first run builds kernels and touches new pages
            self._run_afresh(key)
        values = self._inputs.values
        runs = [functools.partial(_outcome, self._variants[key], values) for key in keys]
        return timing.interleaved(runs, self._inputs.restore, rounds)

    def forget(self, key: int) -> None:
        del self._variants[key]
        self._warm.discard(key)

    def _run_afresh(self, key: int) -> Any:
        self._inputs.restore()
        self._warm.add(key)
        return _outcome(self._variants[key], self._inputs.values)


def _answer(action: Callable[[], Any]) -> tuple[str, Any]:
    try:
        return "done", action()
    except (_core.Refusal, CaptureError, DeviceError, OSError) as error:
        return "refused", str(error)
    except MemoryError:
        return "refused", "there is not enough memory"
    except Exception as error:
        return "failed", f"{type(error).__name__}: {error}"


def _end_with_parent(scratch: str) -> None:
    """The parent holds the other end of stdin. The group has the compilers that are running."""
    while os.read(0, 1):
        pass
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def serve(descriptor: int, folder: str, target: str, scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    watcher = threading.Thread(target=_end_with_parent, args=(scratch,), daemon=True)
    watcher.start()
    connection, capture = Connection(descriptor), functools.cache(lambda: Capture(folder))
    stage: _Stage | None = None

    def act(request: str, *arguments: Any) -> Any:
        nonlocal stage
        if request != "load":
            return getattr(stage, request)(*arguments)
        stage = None  # so that two entries are never in memory at once
        stage = _Stage(capture(), arguments[0], target)

    try:
        while True:
            request = json.loads(connection.recv_bytes())
            connection.send_bytes(json.dumps(_answer(functools.partial(act, *request))).encode())
    except (EOFError, ConnectionError):
        watcher.join()
