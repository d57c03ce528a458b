"""Tuning a capture within a budget: the survey, each region's share, and what is stored."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from levada import _core
from levada._replay.worker import Worker
from levada._tuning.choices import as_recipe, without
from levada._tuning.confirmation import (
    FEWEST_ROUNDS,
    MOST_ROUNDS,
    Confirmation,
    confirm,
    is_discredited,
)
from levada._tuning.crowding import ABOUT_THREADS
from levada._tuning.regions import Region
from levada._tuning.search import Search
from levada._tuning.seeds import features_of, seeds_for
from levada._tuning.track import Clock, Rejected, Track

_NEGLIGIBLE = 0.02  # of the capture's time
_SURVEY_SHARE = 0.4  # of the budget, at most
_CONFIRMATION_SHARE, _PRUNING_SHARE = 0.05, 0.15  # of a region's time
_FEWEST_TRIALS = 3


@dataclass
class _Costs:
    """In seconds, as found for the default."""

    entering: float  # of a candidate, up to its first timed run
    run: float

    @staticmethod
    def of(track: Track) -> "_Costs":
        return _Costs(track.compile_seconds + track.check_seconds, track.run_seconds)

    def of_confirming(self, recipes: int) -> float:
        return (1 + recipes) * (self.entering + FEWEST_ROUNDS * self.run)

    @property
    def least_share(self) -> float:
        return (1 + _FEWEST_TRIALS) * (self.entering + 3 * self.run) + self.of_confirming(1)


@dataclass
class Session:
    database: _core.TuningDatabase
    deadline: float
    open_worker: Callable[[Region], Worker]
    clock: Clock = time.monotonic
    is_crowded: Callable[[str], bool] = lambda target: False
    is_interrupted: Callable[[], bool] = lambda: False
    show: Callable[[Region, str], None] = lambda region, doing: None
    on_done: Callable[[Region], None] = lambda region: None

    def tune(self, regions: Sequence[Region]) -> None:
        """Fills in the outcome of each."""
        waiting = self._survey(regions)
        total = sum(_weight(region) for region, _ in waiting)
        for region, _ in waiting:
            if _weight(region) < _NEGLIGIBLE * total:
                self._skip(region, f"it takes {_weight(region) / total:.1%} of the time")
        waiting = [pair for pair in waiting if _weight(pair[0]) >= _NEGLIGIBLE * total]
        waiting.sort(key=lambda pair: -_weight(pair[0]))
        while waiting:
            share = _first_share(waiting, self.deadline - self.clock())
            region, costs = waiting.pop(0)
            if self.is_interrupted():
                self._skip(region, "interrupted")
            elif share < costs.least_share:
                region.wanted_seconds = wanted = math.ceil(costs.least_share)
                self._skip(region, f"the budget is too short: it needs some {wanted} s to itself")
            else:
                with self._guard(region):
                    self._tune(region, self.clock() + share)
                self.on_done(region)

    def _survey(self, regions: Sequence[Region]) -> list[tuple[Region, _Costs]]:
        """Checks and times each default. The largest go first, in case the time runs out."""
        surveyed: list[tuple[Region, _Costs]] = []
        until = self.clock() + _SURVEY_SHARE * (self.deadline - self.clock())
        with contextlib.ExitStack() as stack:
            workers: dict[str, Worker] = {}
            for region in sorted(regions, key=lambda region: -region.entry.bytes):
                if region.entry.raises is not None:
                    self._skip(region, "its run ended in an exception")
                elif self.is_interrupted():
                    self._skip(region, "interrupted")
                elif self.clock() > (until if surveyed else self.deadline):
                    self._skip(region, "the budget is too short to reach it")
                else:
                    if region.target not in workers:
                        workers[region.target] = stack.enter_context(self.open_worker(region))
                    if costs := self._time_default(region, workers[region.target]):
                        surveyed.append((region, costs))
                    else:
                        self.on_done(region)
        return surveyed

    def _time_default(self, region: Region, worker: Worker) -> _Costs | None:
        self.show(region, "timing the default")
        worker.turn_to(region.entry.number)
        with self._guard(region):
            track = Track(worker, self.clock, self.deadline)
            region.default_seconds = track.default_seconds
            if track.default.questions:
                return _Costs.of(track)
            region.notes.append("the optimizer has no choice to make in it")
        if region.has_failed:
            worker.stop()  # it may have damaged its memory
        return None

    def _tune(self, region: Region, until: float) -> None:
        key = region.fingerprint, region.machine, region.size_class
        entries = self.database.entries()
        stored = next((e for e in entries if (e.region, e.machine, e.size_class) == key), None)
        if stored and stored.fault:
            region.notes.append(f"its entry cannot be read, and is left as it is: {stored.fault}")
            return
        left_alone = self._not_to_be_judged(region)
        share = until - self.clock()
        with self.open_worker(region) as worker:
            track = Track(worker, self.clock, until)
            least = _Costs.of(track).of_confirming(2 if stored else 1)
            reserve = least + min(_CONFIRMATION_SHARE * share, 3 * MOST_ROUNDS * track.run_seconds)
            track.deadline -= reserve
            features = features_of(region.entry.program, track.default.questions)
            search = Search(track, left_alone, lambda search: self.show(region, _state_of(search)))

            def has_time(trials: float) -> bool:
                return not self.is_interrupted() and track.seconds_left > trials

            def pruning() -> float:
                steps = len(search.choices) if len(search.choices) > 1 else 0
                return min(1.5 * steps * search.trial_seconds, _PRUNING_SHARE * share)

            search.climb(
                seeds_for(key, features, track.default.questions, entries),
                lambda: has_time(search.trial_seconds + pruning()),
            )
            self.show(region, "pruning")
            search.prune(lambda: has_time(search.trial_seconds))
        region.outcome, region.candidates = "default", search.outcomes
        region.default_seconds = track.default_seconds
        if search.first_wrong:
            steps = "; ".join(_core.describe_recipe(as_recipe(search.first_wrong[0])))
            region.notes.append(f"a candidate ({steps}) was wrong: {search.first_wrong[1]}")
        choices = search.choices
        if choices != without(choices, ABOUT_THREADS):
            choices = without(choices, self._not_to_be_judged(region))
        found = as_recipe(choices) if choices else None
        if found is None and stored is None:
            return
        self.show(region, "confirming")
        until = min(until, self.clock() + (least + 1 if self.is_interrupted() else reserve))
        with self.open_worker(region) as worker:
            # Its own limits hold, but what was found is not lost to the last second of the budget.
            track = Track(worker, self.clock, until + max(share, 10))
            result = confirm(track, found, stored.recipe if stored else None, until)
        region.default_seconds = track.default_seconds
        self._settle(region, result, found, stored, features)

    def _not_to_be_judged(self, region: Region) -> frozenset[str]:
        if not self.is_crowded(region.target):
            return frozenset()
        region.notes.append("other work keeps the processors busy, so threads were not tuned")
        return ABOUT_THREADS

    def _settle(
        self,
        region: Region,
        result: Confirmation,
        found: str | None,
        stored: _core.TuningEntry | None,
        features: str,
    ) -> None:
        verdict = None
        if result.found.rejection:
            region.notes.append(f"the best candidate failed on its own: {result.found.rejection}")
        if found and result.is_won:
            verdict = result.found.against_default
            assert verdict
            entry = _entry_for(region, found, 1 / verdict.ratio, features)
            if not self.database.store(entry, stored.recipe if stored else None):
                region.notes.append("another process has stored a better winner meanwhile")
                return
            region.outcome, region.recipe = "tuned", found
        elif stored and is_discredited(result.stored):
            self.database.forget(lambda entry: _identity(entry) == _identity(stored))
            region.outcome = "dropped"
            cause = result.stored.rejection or "it is slower than the default"
            region.notes.append(f"the stored winner is removed: {cause}")
        elif stored and result.stored.rejection:
            region.notes.append(f"the stored winner cannot be used: {result.stored.rejection}")
        elif stored:
            verdict = result.stored.against_default
            region.outcome, region.recipe = "kept", stored.recipe
        elif result.found.against_default:
            speedup = 1 / result.found.against_default.ratio
            region.notes.append(f"the best candidate, at {speedup:.2f}x, was not clearly ahead")
        if verdict:
            region.speedup, region.interval = 1 / verdict.ratio, (1 / verdict.high, 1 / verdict.low)

    @contextlib.contextmanager
    def _guard(self, region: Region) -> Iterator[None]:
        """Trouble with one region's default leaves the others to be tuned."""
        try:
            yield
        except Rejected as rejection:
            region.outcome, region.has_failed = "skipped", rejection.kind != "too slow"
            lead = {
                "wrong": "the default does not give the recorded outputs",
                "too slow": "it does not fit in the budget",
                "failed": "it cannot be run",
            }
            region.notes.append(f"{lead[rejection.kind]}: {rejection}")

    def _skip(self, region: Region, cause: str) -> None:
        region.notes.append(cause)
        self.on_done(region)


def _weight(region: Region) -> float:
    return region.calls * (region.default_seconds or 0)


def _first_share(waiting: Sequence[tuple[Region, _Costs]], seconds: float) -> float:
    """In proportion to time, among as many of the first regions as would each get enough."""
    for count in range(len(waiting), 1, -1):
        each = seconds / sum(_weight(region) for region, _ in waiting[:count])
        shares = [max(each * _weight(r), costs.least_share) for r, costs in waiting[1:count]]
        # A small region may be rounded up, but not at the cost of a fifth of the first's share.
        left = seconds - sum(shares)
        if left >= max(0.8 * each * _weight(waiting[0][0]), waiting[0][1].least_share):
            return left
    return seconds


def _state_of(search: Search) -> str:
    return f"{search.outcomes.total()} candidates, best {search.speedup:.2f}x"


def _identity(entry: _core.TuningEntry) -> tuple[object, ...]:
    return entry.region, entry.machine, entry.size_class, entry.recipe


def _entry_for(region: Region, recipe: str, speedup: float, features: str) -> _core.TuningEntry:
    assert region.default_seconds
    return _core.TuningEntry(
        region=region.fingerprint,
        machine=region.machine,
        size_class=region.size_class,
        recipe=recipe,
        speedup=speedup,
        default_seconds=region.default_seconds,
        features=features,
        function=region.entry.function,
        file=region.entry.file,
        first_line=region.entry.lines[0],
        last_line=region.entry.lines[1],
        date=int(time.time()),
    )
