"""The statistics of `levada compare`, on seeded samples."""

import itertools

import numpy as np
import pytest
import scipy.stats

from levada._measure.bench.comparison import compare, compare_interleaved
from levada._measure.bench.records import Run, State, Timing
from levada._measure.bench.results import Results, merged
from levada._measure.bench.verdicts import judge

TRIES = 200
_processes = map(str, itertools.count())


def process(*times):
    """With a state for each time."""
    timings = (Timing(10, 1, *[time] * 6, 0.0, "enough") for time in times)
    runs = (Run(next(_processes), batch=timing) for timing in timings)
    return Results("m", tuple(State("f", {"n": n}, runs=(run,)) for n, run in enumerate(runs)))


def interleaved(random, ratio, noise, drift=0.0, spikes=0.0):
    """The machine's speed wanders within 2x, and some processes are disturbed."""
    level = random.uniform(0, np.log(2))

    def run(cost):
        nonlocal level
        level = np.clip(level + random.normal(0, drift), 0, np.log(2))
        spike = 2 if random.random() < spikes else 1
        return process(float(cost * spike * np.exp(level + random.normal(0, noise))))

    return compare_interleaved(lambda: run(1), lambda: run(ratio), 5, 0.05)


@pytest.mark.parametrize(
    "machine",
    [{"noise": 0.02}, {"noise": 0.05, "drift": 0.05}, {"noise": 0.02, "spikes": 0.05}],
    ids=["quiet", "drifting", "disturbed"],
)
@pytest.mark.parametrize(("ratio", "verdict"), [(1, "same"), (1.2, "slower"), (0.8, "faster")])
def test_nineteen_of_twenty_verdicts_are_right(machine, ratio, verdict):
    random = np.random.default_rng(0)
    right = sum(interleaved(random, ratio, **machine).verdict == verdict for _ in range(TRIES))
    assert right >= 0.95 * TRIES


def test_heavy_noise_raises_no_more_alarms_and_is_admitted():
    random = np.random.default_rng(1)
    rows = [interleaved(random, 1, noise=0.4).rows[0] for _ in range(TRIES)]
    same = [row for row in rows if row.verdict.word == "same"]
    assert len(same) >= 0.95 * TRIES
    assert sum(len(row.old) == 20 and not row.verdict.is_firm for row in same) >= 0.95 * len(same)
    assert len(interleaved(random, 1, noise=0.005).rows[0].old) == 5


def test_many_rows_raise_no_more_alarms():
    random = np.random.default_rng(2)

    def side():
        return merged([process(*random.lognormal(0, 0.2, 20).tolist()) for _ in range(5)])

    assert sum(compare(side(), side(), 0.05).verdict == "same" for _ in range(100)) >= 95


def test_pairing_cancels_a_drift():
    old = np.linspace(1, 2, 5)
    new = 1.2 * old * np.random.default_rng(3).lognormal(0, 0.01, 5)
    words = [judge(old, new, is_paired=p, threshold=0.05, risk=0.01).word for p in (True, False)]
    assert words == ["slower", "same"]


@pytest.mark.parametrize(("count", "trim"), [(5, 0), (20, 0.15)])
def test_the_intervals_are_scipys(count, trim):
    old, new = np.random.default_rng(4).lognormal([[0], [0.1]], [[0.1], [0.3]], (2, count))
    tests = {False: scipy.stats.ttest_ind(np.log(new), np.log(old), equal_var=False, trim=trim)}
    if not trim:
        tests[True] = scipy.stats.ttest_rel(np.log(new), np.log(old))
    for is_paired, test in tests.items():
        verdict = judge(old, new, is_paired=is_paired, threshold=0, risk=0.02)
        assert (verdict.low, verdict.high) == pytest.approx(np.exp(test.confidence_interval(0.98)))
