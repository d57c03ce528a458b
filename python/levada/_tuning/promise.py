"""Which change to try next: the one with the highest expected gain.

Along each topic, the logarithm of the time is modelled as a Gaussian process over the positions of
its values. A trial measures the difference between two of them. How much a topic matters at all is
first guessed from its transformation and from what was seen at its loop and at other loops.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from levada._tuning.choices import Question, Questions, Topic

# How much a change is expected to matter, as a share of the time, before anything is measured.
_USUAL_SPREAD = 0.12
_SPREADS: dict[str, float] = {}
_ONE_LOOP_SHARE = 0.6  # of the spread at all loops together
_NOISE = 0.02
_GUESS_WEIGHT = 0.4  # beside that of one trial
_WORST_LOSS, _WORST_SURPRISE = 0.5, 0.2


class _Trial(NamedTuple):
    old: int
    new: int
    loss: float
    era: int
    changes_code: bool


class Offer(NamedTuple):
    gain: float  # expected
    topic: Topic
    old: int
    new: int


class Promise:
    def __init__(self) -> None:
        self._trials: defaultdict[Topic, list[_Trial]] = defaultdict(list)
        self._at_loop: defaultdict[int | None, list[float]] = defaultdict(list)
        self._era = 0

    def record(self, offer: Offer, loss: float, *, changes_code: bool) -> None:
        loss = min(loss, _WORST_LOSS)
        self._trials[offer.topic].append(
            _Trial(offer.old, offer.new, loss, self._era, changes_code)
        )
        if changes_code:
            self._at_loop[offer.topic.loop].append(_effect(loss))

    def age(self) -> None:
        """The best recipe has changed, so what was measured holds less."""
        self._era += 1

    def offers(self, questions: Questions, handicap: float | None = None) -> Iterator[Offer]:
        """With a handicap, they are changes to a recipe that is so far behind the best."""
        families: defaultdict[Topic, list[Topic]] = defaultdict(list)
        for topic in questions:
            families[topic.everywhere].append(topic)
        for family, topics in families.items():
            spread = _SPREADS.get(family.transformation, _USUAL_SPREAD)
            # Where the heuristics would not apply a transformation, its sizes are mere guesses.
            spread *= 1 if handicap is None else 2
            if len(topics) > 1:
                answers = [questions[topic].answer for topic in topics]
                common = questions[topics[0]]._replace(answer=max(answers, key=answers.count))
                yield from self._along(family, common, spread, handicap or 0, {})
                spread = _ONE_LOOP_SHARE * self._learnt(family, spread)
            # What a value did at all loops, it is expected to do its part of at each.
            parts = {trial.new: trial.loss / len(topics) for trial in self._trials[family]}
            parts = {value: loss for value, loss in parts.items() if loss > 0}
            for topic in topics:
                here = spread * self._heat(topic.loop)
                yield from self._along(topic, questions[topic], here, handicap or 0, parts)

    def _heat(self, loop: int | None) -> float:
        """A loop at which no change mattered takes little of the time."""
        effects = self._at_loop[loop]
        seen = max(effects, default=0) / _USUAL_SPREAD
        return (1.5 + len(effects) * min(seen, 1.3)) / (1.5 + len(effects))

    def _learnt(self, topic: Topic, spread: float) -> float:
        trials = self._trials[topic]
        squares = _GUESS_WEIGHT * spread**2 + sum(_effect(trial.loss) ** 2 for trial in trials)
        idle = sum(not trial.changes_code for trial in trials)
        return math.sqrt(squares / (_GUESS_WEIGHT + len(trials))) * 0.5**idle

    def _along(
        self,
        topic: Topic,
        question: Question,
        spread: float,
        handicap: float,
        parts: dict[int, float],
    ) -> Iterator[Offer]:
        trials, spread = self._trials[topic], self._learnt(topic, spread)
        values = sorted({*question.values, question.answer, *(v for t in trials for v in t[:2])})
        units = dict(zip(values, np.eye(len(values)), strict=True))
        likeness = _likeness(values)
        cover = spread**2 / 2 * likeness
        # The answer so far is right more often than not, and the farther from it the more so.
        mean = 0.4 * spread * (1 - units[question.answer] @ likeness)
        mean += [parts.get(value, 0) * (value != question.answer) for value in values]
        if trials:
            seen = np.array([units[trial.new] - units[trial.old] for trial in trials])
            ages = np.array([min(self._era - trial.era, 3) for trial in trials])
            noise = np.diag(min(_NOISE, spread / 2) ** 2 + ages * (0.25 * spread) ** 2 + 1e-12)
            weights = np.linalg.solve(seen @ cover @ seen.T + noise, seen @ cover).T
            mean = mean + weights @ (np.array([trial.loss for trial in trials]) - seen @ mean)
            cover = cover - weights @ seen @ cover
        away = np.eye(len(values)) - units[question.answer]
        losses, variances = away @ mean + handicap, np.diag(away @ cover @ away.T)
        for value, loss, variance in zip(values, losses, variances, strict=True):
            if value != question.answer and value in question.values:
                gain = _expected_gain(loss + _NOISE / 2, variance)  # a race would miss less
                yield Offer(gain, topic, question.answer, value)


def _effect(loss: float) -> float:
    """How much of a trial's result speaks for there being something to gain nearby."""
    return min(math.sqrt(max(loss**2 - _NOISE**2, 0)), _WORST_SURPRISE)


def _likeness(values: list[int]) -> np.ndarray:
    if len(values) <= 3:
        return np.eye(len(values))
    places = np.arange(len(values)) / max(1.0, len(values) / 4)
    likeness: np.ndarray = np.exp(-(np.abs(places[:, None] - places) ** 1.5) / 2)
    if values[0] == 0:  # it leaves the size to be worked out, and so may stand for any
        likeness[0, 1:] = likeness[1:, 0] = 0
    return likeness


def _expected_gain(loss: float, variance: float) -> float:
    deviation = math.sqrt(max(variance, 1e-12))
    z = -loss / deviation
    density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return float(deviation * (z * math.erfc(-z / math.sqrt(2)) / 2 + density))
