"""The last word on a recipe, from runs that had no part in choosing it."""

from collections.abc import Sequence
from typing import NamedTuple

from levada._measure.bench.verdicts import Verdict, judge
from levada._tuning.track import Candidate, Rejected, Track

LEAST_GAIN = 0.03
# Half of it is the chance that a recipe which is no faster passes the test.
_RISK = 0.01
FEWEST_ROUNDS, MOST_ROUNDS = 8, 200
_TURNS = 4


class Standing(NamedTuple):
    """Of one recipe."""

    against_default: Verdict | None = None
    rejection: Rejected | None = None


class Confirmation(NamedTuple):
    found: Standing
    stored: Standing
    beats_stored: bool

    @property
    def is_won(self) -> bool:
        verdict = self.found.against_default
        return verdict is not None and verdict.word == "faster" and self.beats_stored


def confirm(track: Track, found: str | None, stored: str | None, until: float) -> Confirmation:
    """The count of rounds is set beforehand, since stopping at a good moment would cheat."""
    runners: dict[str, Candidate] = {"default": track.default}
    standings = {"found": Standing(), "stored": Standing()}
    for name, recipe in (("stored", stored), ("found", found)):
        try:
            if recipe is not None:
                candidate = _admitted(track, recipe)
                if name == "stored" or all(candidate.digest != r.digest for r in runners.values()):
                    runners[name] = candidate
        except Rejected as rejection:
            standings[name] = Standing(rejection=rejection)
    if len(runners) == 1:
        return Confirmation(standings["found"], standings["stored"], False)

    affordable = int((until - track.clock()) / (len(runners) * track.run_seconds))
    rounds = min(max(affordable, FEWEST_ROUNDS), MOST_ROUNDS)
    times: dict[str, list[float]] = {name: [] for name in runners}
    for turn in range(_TURNS):
        found_now = track.times(list(runners.values()), rounds // _TURNS)
        for name, seconds in zip(runners, found_now, strict=True):
            times[name] += seconds
        # The machine has slowed down. That is no news about who is ahead.
        if track.clock() > until and (turn + 1) * (rounds // _TURNS) >= FEWEST_ROUNDS:
            break
    for name in runners.keys() - {"default"}:
        standings[name] = Standing(_verdict(times["default"], times[name]))
    beats_stored = "found" in runners and (
        "stored" not in runners
        or is_discredited(standings["stored"])
        or _verdict(times["stored"], times["found"]).word == "faster"
    )
    return Confirmation(standings["found"], standings["stored"], beats_stored)


def is_discredited(standing: Standing) -> bool:
    """Whether the code that a stored recipe gives is worse than the default's."""
    if standing.rejection:
        return standing.rejection.kind in ("wrong", "too slow")
    return standing.against_default is not None and standing.against_default.low > 1


def _admitted(track: Track, recipe: str) -> Candidate:
    try:
        candidate = track.compile(recipe)
    except Rejected as rejection:
        raise Rejected("failed", str(rejection)) from None
    if candidate.prepared.objections:
        raise Rejected("stale", candidate.prepared.objections[0])
    track.check(candidate)
    return candidate


def _verdict(old: Sequence[float], new: Sequence[float]) -> Verdict:
    return judge(old, new, is_paired=True, threshold=LEAST_GAIN, risk=_RISK)
