"""Candidates in one worker: compiled, checked against the record, and timed side by side."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from levada._replay.worker import Prepared, TimeLimit, Worker, WorkerFailure
from levada._tuning.choices import Questions, questions_in

Clock = Callable[[], float]

# A candidate is stopped once it has taken this many times as long as the default, and a grace.
_PATIENCE = 5
_COMPILING_GRACE, _RUNNING_GRACE = 5.0, 1.0


class Rejected(Exception):
    """A candidate is not to be used. `kind` is "wrong", "too slow" or "failed"."""

    def __init__(self, kind: str, cause: str) -> None:
        super().__init__(cause)
        self.kind = kind


@dataclass(frozen=True)
class Candidate:
    prepared: Prepared
    questions: Questions
    compile_seconds: float

    @property
    def digest(self) -> str:
        return self.prepared.code_digest


class Track:
    """Every request ends by `deadline`. Making one checks the default, and may raise `Rejected`."""

    def __init__(self, worker: Worker, clock: Clock, deadline: float) -> None:
        self._worker, self.clock, self.deadline = worker, clock, deadline
        self._compiling_limit = self._checking_limit = self._running_limit = math.inf
        self._default_times: list[float] = []
        self._turns = 0
        began = clock()
        self.default = self.compile(None)
        compiled = clock()
        self.check(self.default)
        checked = clock()
        self.times([self.default], 1)
        # In wall time, with all that goes with them: the worker's start, or restoring the inputs.
        self.compile_seconds, self.check_seconds = compiled - began, checked - compiled
        self.run_seconds = max(clock() - checked, 1e-4)
        self._compiling_limit = _COMPILING_GRACE + _PATIENCE * self.compile_seconds
        self._checking_limit = _RUNNING_GRACE + _PATIENCE * self.check_seconds
        self._running_limit = _PATIENCE * self.run_seconds

    @property
    def default_seconds(self) -> float:
        return statistics.median(self._default_times)

    @property
    def seconds_left(self) -> float:
        return self.deadline - self.clock()

    def compile(self, recipe: str | None) -> Candidate:
        began = self.clock()
        try:
            prepared = self._worker.prepare(recipe, limit=self._within(self._compiling_limit))
        except WorkerFailure as failure:
            raise _rejection(failure) from None
        return Candidate(prepared, questions_in(prepared.questions), self.clock() - began)

    def check(self, candidate: Candidate) -> None:
        limit = self._within(self._checking_limit)
        try:
            differences = self._worker.check(candidate.prepared.key, limit=limit)
        except WorkerFailure as failure:
            raise _rejection(failure) from None
        if differences:
            raise Rejected("wrong", differences[0])

    def times(self, candidates: Sequence[Candidate], rounds: int) -> list[list[float]]:
        """Interleaved. Each call starts from the other end, so that no place is favored."""
        self._turns += 1
        step = 1 if self._turns % 2 else -1
        keys = [candidate.prepared.key for candidate in candidates][::step]
        limit = self._within(_RUNNING_GRACE + self._running_limit * rounds * len(keys))
        try:
            found = self._worker.time(keys, rounds=rounds, limit=limit)[::step]
        except WorkerFailure as failure:
            raise _rejection(failure) from None
        for candidate, seconds in zip(candidates, found, strict=True):
            if candidate is self.default:
                self._default_times += seconds
        return found

    def discard(self, candidate: Candidate) -> None:
        if candidate.prepared.key != self.default.prepared.key:
            self._worker.forget(candidate.prepared.key)

    def _within(self, limit: float) -> float:
        return max(min(limit, self.seconds_left), 0.01)


def _rejection(failure: WorkerFailure) -> Rejected:
    return Rejected("too slow" if isinstance(failure, TimeLimit) else "failed", str(failure))
