"""Whether one candidate is faster than another, from as few pairs of runs as will tell."""

import math
import statistics
from typing import NamedTuple

from levada._measure.bench.verdicts import judge
from levada._tuning.track import Candidate, Track

LEAST_STEP = 0.015  # a smaller gain is not worth a step in a recipe
_CLEAR_LOSS = math.log(1.35)
# Lenient: a mistake costs only time, since the winner is pruned and confirmed afterwards.
_RISK = 0.1
_FEWEST_PAIRS, _MOST_PAIRS = 3, 64


class Finish(NamedTuple):
    loss: float  # the logarithm of the challenger's time over the holder's
    is_ahead: bool


def race(track: Track, holder: Candidate, challenger: Candidate) -> Finish:
    old: list[float] = []
    new: list[float] = []
    # The more a compilation costs beside a run, the more runs it deserves.
    pair_seconds = 2 * track.run_seconds
    worth = int(challenger.compile_seconds / pair_seconds)
    most = usual = min(max(3 * worth, 2 * _FEWEST_PAIRS), _MOST_PAIRS)
    rounds = min(1 + worth // 4, _FEWEST_PAIRS)
    while True:
        held, challenged = track.times([holder, challenger], rounds)
        old += held
        new += challenged
        losses = [math.log(b / a) for a, b in zip(old, new, strict=True)]
        loss, count = statistics.median(losses), len(losses)
        if statistics.median_low(losses) > _CLEAR_LOSS / count:
            return Finish(statistics.median_low(losses), False)
        if count >= _FEWEST_PAIRS:
            # A burst of other work can favor one side for a while, so a winner goes the whole way
            # unless that is dear.
            if worth < _FEWEST_PAIRS and max(losses) < -_CLEAR_LOSS / 2:
                return Finish(loss, True)
            verdict = judge(old, new, is_paired=True, threshold=LEAST_STEP, risk=_RISK)
            is_hopeless = verdict.low > 1 - LEAST_STEP or (
                loss > -LEAST_STEP / 2 and 6 * count >= most
            )
            is_ahead = verdict.word == "faster" and loss < -LEAST_STEP
            if count == usual and not is_ahead and loss < -2 * LEAST_STEP:
                most = 3 * usual  # too good to let go for lack of proof
            if is_hopeless or count >= most or (is_ahead and count > usual):
                return Finish(loss, is_ahead)
        rounds = min(count if count >= _FEWEST_PAIRS else _FEWEST_PAIRS - count, most - count)
        if rounds * pair_seconds > track.seconds_left:
            return Finish(loss, False)
