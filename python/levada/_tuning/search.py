"""The search for one region: a climb from the default, in which each step must win a race."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from typing import NamedTuple

from levada._tuning.choices import Change, Choices, Questions, as_recipe, changed, heeded, without
from levada._tuning.crowding import forces_threads
from levada._tuning.promise import LEAST_PROMISE, Offer, Promise
from levada._tuning.racing import LEAST_STEP, race
from levada._tuning.track import Candidate, Rejected, Track

_FARTHEST_DETOUR = 0.7  # a loss from which the new questions might still lead back
_MILD_LOSS = 0.1
_MOST_PAIRS = 40
_TRIALS_BETWEEN_COMBINATIONS = 10


class _Result(NamedTuple):
    loss: float  # against the best before it
    questions: Questions
    changes_code: bool = True
    is_best: bool = False


class _Detour(NamedTuple):
    """Changes that did not win, but that raise questions of their own."""

    changes: tuple[Change, ...]
    loss: float
    questions: Questions


class Search:
    def __init__(
        self, track: Track, left_alone: Container[str], on_trial: Callable[["Search"], None]
    ) -> None:
        self._track, self._left_alone, self._on_trial = track, left_alone, on_trial
        self.best: Candidate = track.default
        self.choices: Choices = ()
        self.outcomes: Counter[str] = Counter()  # "timed", "same code", and each `Rejected.kind`
        self.first_wrong: tuple[Choices, str] | None = None
        self._promise = Promise()
        self._tried: set[Choices] = {()}
        self._standing = 0.0  # the logarithm of the best time over the default's
        self._standings = {track.default.digest: 0.0}
        self._losses: dict[Change, float] = {}  # of single changes that made other code
        self._detours: dict[tuple[Change, ...], _Detour] = {}
        self._spent = 0.0

    @property
    def speedup(self) -> float:
        return math.exp(-self._standing)

    @property
    def trial_seconds(self) -> float:
        track = self._track
        guess = track.compile_seconds + track.check_seconds + 4 * track.run_seconds
        return (guess + self._spent) / (1 + self.outcomes.total())

    def climb(self, seeds: Iterable[Choices], goes_on: Callable[[], bool]) -> None:
        steps = self._steps(seeds)
        while goes_on() and next(steps, False):
            self._on_trial(self)

    def prune(self, goes_on: Callable[[], bool]) -> None:
        """Takes away each choice without which the best is no slower, the least useful first."""
        given_up = 0.0
        for change in sorted(self.choices, key=lambda change: -self._losses.get(change, 0)):
            rest = tuple(other for other in self.choices if other != change)
            if not rest or rest == self.choices or not goes_on():
                continue  # the confirmation decides about the last one
            try:
                candidate = self._track.compile(as_recipe(rest))
                if candidate.digest == self.best.digest:
                    self.choices = heeded(rest, candidate.questions)
                elif candidate.digest != self._track.default.digest:
                    self._track.check(candidate)
                    loss = -race(self._track, candidate, self.best).loss
                    if given_up + loss < LEAST_STEP:
                        given_up = max(given_up + loss, 0)
                        self._crown(candidate, rest, loss)
            except Rejected:
                continue

    def _steps(self, seeds: Iterable[Choices]) -> Iterator[bool]:
        """Makes a trial for each item."""
        for whole in seeds:
            seed = tuple(itertools.filterfalse(forces_threads, without(whole, self._left_alone)))
            if seed not in self._tried:
                self._try(seed)
                yield True
        pairs_left = _MOST_PAIRS
        for count in itertools.count(1):
            offer, detour = self._most_promising()
            is_promising = offer is not None and offer.gain >= LEAST_PROMISE
            is_due = count % _TRIALS_BETWEEN_COMBINATIONS == 0 or not is_promising
            if is_due and (combined := self._near_misses()) not in self._tried:
                self._try(combined)
            elif offer and is_promising:
                self._follow(offer, detour)
            elif pairs_left and (pair := self._untried_pair()) is not None:
                pairs_left -= 1
                self._try(pair)
            else:
                return
            yield True

    def _with(self, changes: Iterable[Change]) -> Choices:
        return changed(self.choices, changes, self.best.questions)

    def _most_promising(self) -> tuple[Offer | None, _Detour]:
        direct = _Detour((), 0, self.best.questions)
        offers = [(offer, direct) for offer in self._promise.offers(direct.questions)]
        for detour in self._detours.values():
            news = {t: q for t, q in detour.questions.items() if t not in direct.questions}
            after = detour.changes[-1][0].transformation
            offers += ((offer, detour) for offer in self._promise.offers(news, after, detour.loss))
        for offer, detour in sorted(offers, key=lambda pair: -pair[0].gain):
            if offer.topic.transformation in self._left_alone:
                continue
            choices = self._with([*detour.changes, (offer.topic, offer.new)])
            if choices not in self._tried and not any(map(forces_threads, choices)):
                return offer, detour
        return None, direct

    def _follow(self, offer: Offer, detour: _Detour) -> None:
        change = offer.topic, offer.new
        changes = (*detour.changes, change)
        known = self.best.questions.keys() | detour.questions.keys()
        result = self._try(self._with(changes))
        self._promise.record(offer, result.loss - detour.loss, changes_code=result.changes_code)
        if result.changes_code and not detour.changes:
            self._losses[change] = result.loss
        if not result.is_best and result.loss < _FARTHEST_DETOUR:
            if news := {t: q for t, q in result.questions.items() if t not in known}:
                self._detours[changes] = _Detour(changes, result.loss, news)

    def _near_misses(self) -> Choices:
        """Gains that were each too small to show may show together."""
        answered = {topic for topic, _ in self.choices}
        gains = sorted(
            (c for c in self._losses if self._losses[c] < -LEAST_STEP / 3),
            key=self._losses.__getitem__,
        )
        changes = {topic: value for topic, value in reversed(gains) if topic not in answered}
        return self._with(changes.items() if len(changes) > 1 else ())

    def _untried_pair(self) -> Choices | None:
        """Two changes that did little harm alone, which may be a way out of a local optimum."""
        mild = [
            c for c, loss in self._losses.items() if loss < _MILD_LOSS and c not in self.choices
        ]
        mild = sorted(mild, key=self._losses.__getitem__)[:_MOST_PAIRS]
        pairs = (p for p in itertools.combinations(mild, 2) if p[0][0] != p[1][0])
        by_loss = sorted(pairs, key=lambda pair: sum(map(self._losses.__getitem__, pair)))
        return next((c for c in map(self._with, by_loss) if c not in self._tried), None)

    def _try(self, choices: Choices) -> _Result:
        self._tried.add(choices)
        began = self._track.clock()
        try:
            return self._challenge(self._track.compile(as_recipe(choices)), choices)
        except Rejected as rejection:
            if self._track.seconds_left > 0:  # or else it was only cut short
                self.outcomes[rejection.kind] += 1
            if rejection.kind == "wrong" and not self.first_wrong:
                self.first_wrong = choices, str(rejection)
            return _Result(math.inf, {})
        finally:
            self._spent += self._track.clock() - began

    def _challenge(self, candidate: Candidate, choices: Choices) -> _Result:
        if candidate.digest in self._standings:
            self.outcomes["same code"] += 1
            loss = self._standings[candidate.digest] - self._standing
            return _Result(loss, candidate.questions, candidate.digest != self.best.digest)
        self._standings[candidate.digest] = math.inf
        is_ahead = False
        try:
            self._track.check(candidate)
            loss, is_ahead = race(self._track, self.best, candidate)
        finally:
            if not is_ahead:
                self._track.discard(candidate)
        self.outcomes["timed"] += 1
        self._standings[candidate.digest] = self._standing + loss
        if is_ahead:
            self._crown(candidate, choices, loss)
        return _Result(loss, candidate.questions, is_best=is_ahead)

    def _crown(self, candidate: Candidate, choices: Choices, loss: float) -> None:
        self.best, self.choices = candidate, heeded(choices, candidate.questions)
        self._tried.add(self.choices)
        self._standing += loss
        self._promise.age()
