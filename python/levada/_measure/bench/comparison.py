"""Compares two sets of results, which are stored or come from interleaved processes."""

import dataclasses
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

from levada._measure.bench.axes import describe
from levada._measure.bench.progress import with_bar
from levada._measure.bench.records import CLOCKS, State
from levada._measure.bench.results import Results, merged
from levada._measure.bench.tables import escaped, in_seconds, markdown_table
from levada._measure.bench.verdicts import FALSE_ALARMS, Verdict, judge

FORMAT = "levada-comparison"
VERSION = 1
FEWEST_PROCESSES = 3
# The multiples of the rounds asked for, after which an interleaved comparison may end.
_LOOKS = (1, 2, 4)


class Row(NamedTuple):
    state: State
    clock: str
    old: list[float]  # a time for each process
    new: list[float]
    verdict: Verdict


@dataclasses.dataclass(frozen=True)
class Comparison:
    rows: list[Row]
    unmatched: list[str]
    is_paired: bool

    @property
    def verdict(self) -> str:
        words = {row.verdict.word for row in self.rows}
        return next(word for word in ("slower", "faster", "same") if word in words)

    def as_plain(self) -> dict[str, Any]:
        rows = [
            {"benchmark": row.state.benchmark, "axes": row.state.axes, "clock": row.clock}
            | {"old": row.old, "new": row.new, "verdict": row.verdict.word}
            | {key: value for key, value in row.verdict._asdict().items() if key != "word"}
            for row in self.rows
        ]
        facts = {"verdict": self.verdict, "is_paired": self.is_paired, "unmatched": self.unmatched}
        return {"format": FORMAT, "version": VERSION, **facts, "rows": rows}

    def __str__(self) -> str:
        rows, verdicts = self.rows, [row.verdict for row in self.rows]
        table = markdown_table(
            [
                ("Benchmark", [row.state.benchmark for row in rows]),
                ("State", [describe(row.state.axes) for row in rows]),
                ("Runs", [row.clock for row in rows]),
                ("Processes", [f"{len(row.old)} + {len(row.new)}" for row in rows]),
                ("Old", [in_seconds(statistics.median(row.old)) for row in rows]),
                ("New", [in_seconds(statistics.median(row.new)) for row in rows]),
                ("Change", [_as_change(v.ratio) for v in verdicts]),
                ("Interval", [f"{_as_change(v.low)} to {_as_change(v.high)}" for v in verdicts]),
                ("Verdict", [v.word + ("" if v.is_firm else ", but noisy") for v in verdicts]),
            ]
        )
        words = [verdict.word for verdict in verdicts]
        counts = ", ".join(f"{words.count(word)} {word}" for word in ("slower", "faster", "same"))
        unmatched = "\n".join(f"- {escaped(line)}" for line in self.unmatched)
        return "\n\n".join(filter(None, [table, unmatched, f"{counts}."]))


def compare(
    old: Results, new: Results, threshold: float, is_paired: bool = False, looks: int = 1
) -> Comparison:
    """If `is_paired`, the runs of each state are in the order of their rounds."""
    before, after = _times_in(old), _times_in(new)
    shared = [key for key in before if key in after]
    if not shared:
        sides = [next((s._title for s, _ in t.values()), "nothing") for t in (before, after)]
        raise ValueError(
            f"the two sides timed nothing in common: the old has {sides[0]!r} and the new "
            f"{sides[1]!r}, and their names, axes and modes must match"
        )
    rows, risk = [], FALSE_ALARMS / len(shared) / looks
    for key in shared:
        (state, earlier), (_, later) = before[key], after[key]
        if min(len(earlier), len(later)) < FEWEST_PROCESSES:
            raise ValueError(
                f"noise is taken across at least {FEWEST_PROCESSES} processes a side, and "
                f"{state._title!r} has {len(earlier)} and {len(later)}; "
                "use `levada bench --processes 5`"
            )
        has_pairs = is_paired and len(earlier) == len(later)
        verdict = judge(earlier, later, is_paired=has_pairs, threshold=threshold, risk=risk)
        rows.append(Row(state, key[1], earlier, later, verdict))
    unmatched = [
        f"Only the {side} side has {key[1]} runs of {state._title}."
        for side, own, other in (("old", before, after), ("new", after, before))
        for key, (state, _) in own.items()
        if key not in other
    ]
    return Comparison(rows, unmatched, is_paired)


def compare_interleaved(
    run_old: Callable[[], Results], run_new: Callable[[], Results], rounds: int, threshold: float
) -> Comparison:
    """Each round runs both sides, so that a drift cancels. Noise calls for more rounds."""
    old: list[Results] = []
    new: list[Results] = []
    sides = [(run_old, old), (run_new, new)]
    for multiple in _LOOKS:
        for _ in with_bar(range(len(old), multiple * rounds), "comparing", "round"):
            for run, results in sides:
                results.append(run())
            sides.reverse()  # neither is always the first
        comparison = compare(merged(old), merged(new), threshold, True, len(_LOOKS))
        if all(row.verdict.is_firm for row in comparison.rows):
            break
    return comparison


def _times_in(results: Results) -> dict[tuple[object, str], tuple[State, list[float]]]:
    """A disturbance only ever adds time, so a process's lower quartile stands for it."""
    return {
        (state._key, clock): (state, times)
        for state in results.states
        for clock in CLOCKS
        if (times := [t.lower_quartile for t in state._timings(clock) if t.lower_quartile > 0])
    }


def _as_change(ratio: float) -> str:
    return f"{ratio - 1:+.1%}" if ratio < 10 else f"{ratio:.3g}x"
