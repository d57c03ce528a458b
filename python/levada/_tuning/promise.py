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
_USUAL_SPREAD, _SIZE_SPREAD = 0.1, 0.15
_SPREADS = {
    ("fuse in strips", ""): 0.15,
    ("tile time", ""): 0.15,
    ("unroll and jam", ""): 0.2,
    ("use library", ""): 0.2,
    ("use own kernels", ""): 0.2,
    # The heuristics are seldom wrong about these, or little depends on them.
    ("collapse nests", ""): 0.04,
    ("distribute", ""): 0.07,
    ("fuse loops", ""): 0.06,
    ("thread inner loops", ""): 0.05,
    ("unroll", ""): 0.05,
    ("unroll", "factor"): 0.03,
    ("use masks", ""): 0.05,
    ("use threads", ""): 0.06,
    ("use threads", "chunks"): 0.05,
    ("use threads", "dynamic"): 0.08,
    ("vectorize", ""): 0.05,
    ("vectorize", "abreast"): 0.12,
}
_ONE_LOOP_SHARE = 0.6  # of the spread at all loops together
LEAST_PROMISE = 5e-5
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

    def offers(
        self, questions: Questions, after: str | None = None, handicap: float = 0
    ) -> Iterator[Offer]:
        """`after` is a transformation that raised these questions, and lost by `handicap`."""
        families: defaultdict[Topic, list[Topic]] = defaultdict(list)
        for topic in questions:
            families[topic.everywhere].append(topic)
        for family, topics in families.items():
            spread = _SPREADS.get(family[:2], _SIZE_SPREAD if family.parameter else _USUAL_SPREAD)
            if after is not None:
                # Where the heuristics would not apply a transformation, its sizes are guesses.
                spread *= 1.5 if family.transformation == after else 0.5
            if len(topics) > 1:
                answers = [questions[topic].answer for topic in topics]
                common = questions[topics[0]]._replace(answer=max(answers, key=answers.count))
                yield from self._along(family, common, spread, handicap, {})
                has_gained = any(trial.loss < -_NOISE for trial in self._trials[family])
                learnt = self._learnt(family, spread)
                spread = _ONE_LOOP_SHARE * (learnt if has_gained else min(learnt, 1.5 * spread))
            parts = self._parts(family, len(topics))
            for topic in topics:
                here = spread * self._heat(topic.loop)
                yield from self._along(topic, questions[topic], here, handicap, parts)

    def _parts(self, family: Topic, loops: int) -> dict[int, float]:
        """A value that was the worse at all loops is expected to lose its part of that at each."""
        parts = {}
        for trial in self._trials[family]:
            if not trial.changes_code:
                parts[trial.new] = _WORST_LOSS
            else:
                parts[trial.new if trial.loss > 0 else trial.old] = abs(trial.loss) / loops
        return parts

    def _heat(self, loop: int | None) -> float:
        """A loop at which no change mattered takes little of the time."""
        effects = self._at_loop[loop]
        seen = max(effects, default=0) / _USUAL_SPREAD
        return (1.5 + len(effects) * min(seen, 1.3)) / (1.5 + len(effects))

    def _learnt(self, topic: Topic, spread: float) -> float:
        trials = self._trials[topic]
        effects = [_effect(trial.loss) for trial in trials if trial.changes_code]
        if not effects:
            # One value that changes nothing may be just what the heuristics work out.
            return spread * 0.5 ** max(len(trials) - 1, 0)
        squares = _GUESS_WEIGHT * spread**2 + sum(effect**2 for effect in effects)
        return math.sqrt(squares / (_GUESS_WEIGHT + len(effects)))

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
        unlike = 1 - units[question.answer] @ likeness
        mean = 0.4 * spread * (unlike + _remoteness(values, question.answer) ** 2)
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
                if all(value not in trial[:2] for trial in trials):
                    gain += LEAST_PROMISE  # with time to spare, the model is not trusted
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


def _remoteness(values: list[int], answer: int) -> np.ndarray:
    """In half ranges, from the answer, or from the middle if the size is to be worked out."""
    if len(values) <= 3:
        return np.zeros(len(values))
    anchor = values.index(answer) if answer else len(values) / 2
    steps = np.abs(np.arange(len(values)) - anchor) * (np.array(values) != 0)
    remoteness: np.ndarray = np.minimum(steps / (len(values) / 2), 1)
    return remoteness


def _expected_gain(loss: float, variance: float) -> float:
    deviation = math.sqrt(max(variance, 1e-12))
    z = -loss / deviation
    density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return float(deviation * (z * math.erfc(-z / math.sqrt(2)) / 2 + density))
