"""Holding what a region did against the hardware's limits."""

import collections
from collections.abc import Iterable
from typing import Any

from levada import _core
from levada._errors import DeviceError
from levada._measure import ceilings
from levada._measure.records import Ceiling
from levada._measure.tallies import Tally

# A ceiling that seems to be passed was most likely measured while the machine was busy.
_MEASUREMENTS = 3
# Below this share of both ceilings, it is something else that a region waits for.
_LEAST_BINDING_SHARE = 0.1

# The seconds that a region's work would take at each ceiling.
_Needs = dict[Ceiling, float]


def figures_of(tally: Tally, target: str, used: set[Ceiling] | None) -> dict[str, Any]:
    """Those fields of a `Region` that come from its counts. `used` gets their ceilings.

    It is None if the region ran on another machine.
    """
    why_no_flops, why_no_bytes = _why_no_flops(tally), _why_no_bytes(tally)
    notes = [why_no_flops, why_no_bytes]
    if tally.site.is_rounded_up:
        notes.append("in this kernel, a branch on indices counts as if it were always taken")
    figures: dict[str, Any] = {"threads": max((load.threads for load in tally.loads), default=1)}
    if not why_no_flops:
        figures["flops"] = round(sum(load.single_flops + load.double_flops for load in tally.loads))
    if not why_no_bytes:
        figures["bytes"] = round(sum(load.bytes for load in tally.loads))
        figures["read_bytes"] = round(sum(load.read_bytes for load in tally.loads))
        figures["working_set"] = max(tally.loads, key=lambda load: load.bytes).working_set
        if tally.doubtful_bytes:
            notes.append(
                f"the bytes leave out up to {round(tally.doubtful_bytes):,} more, at places that "
                "depend on data"
            )
    if not why_no_bytes and tally.site.has_looked_up_runs:
        notes.append("runs whose ends are looked up may count twice where they overlap")
    if used is None:
        notes.append("it ran on another machine, and only there can the ceilings be measured")
        return figures | {"notes": tuple(dict.fromkeys(filter(None, notes)))}
    own: set[Ceiling] = set()
    try:
        figures |= _shares(tally, target, "flops" in figures, "bytes" in figures, own)
    except (_core.Refusal, DeviceError, MemoryError) as error:
        notes.append(f"a ceiling cannot be measured: {error or 'there is too little memory'}")
    if any(map(ceilings.is_disturbed, own)):
        notes.append(
            "the machine was busy while a ceiling was measured, so a share may be too high"
        )
    used |= own
    return figures | {"notes": tuple(dict.fromkeys(filter(None, notes)))}


def _why_no_flops(tally: Tally) -> str | None:
    if tally.failed_calls:
        return "a call raised, and what it had done by then is not known"
    if not tally.site.is_counted:
        return "the program's counts would not fit in 64 bits"
    if tally.site.calls_out:
        return "the flops of a library routine or a recursive call are not known"
    if not tally.site.has_all_flops:
        return "the flops depend on data that stays on the device"
    return None


def _why_no_bytes(tally: Tally) -> str | None:
    if tally.failed_calls or not tally.site.is_counted:
        return _why_no_flops(tally)
    if tally.site.is_opaque:
        return "the bytes that a library routine or a recursive call touches are not known"
    known = sum(load.bytes for load in tally.loads)
    if tally.doubtful_bytes > known:
        least = f"; they are at least {round(known):,}" if known else ""
        return f"the bytes are not known, since most may lie at places that depend on data{least}"
    return None


def _shares(
    tally: Tally, target: str, has_flops: bool, has_bytes: bool, used: set[Ceiling]
) -> dict[str, Any]:
    if tally.seconds <= 0:
        return {}
    shares: dict[str, Any] = {"bound": "neither"}
    nearest = _LEAST_BINDING_SHARE
    for field, needs_of, is_known in (
        ("flops_utilization", _flop_needs, has_flops),
        ("bandwidth_utilization", _byte_needs, has_bytes),
    ):
        if not is_known:
            continue
        for attempt in range(_MEASUREMENTS):
            needs = needs_of(tally, target, attempt > 0)
            if sum(needs.values()) <= tally.seconds:
                break
        used.update(needs)
        shares[field] = sum(needs.values()) / tally.seconds
        if needs and needs_of is _byte_needs:
            shares["level"] = max(needs, key=needs.__getitem__).name
        if shares[field] > nearest:
            nearest, shares["bound"] = shares[field], shares.get("level", "compute")
    return shares if has_flops and has_bytes else shares | {"bound": None}


def _flop_needs(tally: Tally, target: str, again: bool) -> _Needs:
    amounts: collections.defaultdict[tuple[int, str], float] = collections.defaultdict(float)
    for load in tally.loads:
        amounts[load.threads, "float32"] += load.single_flops
        amounts[load.threads, "float64"] += load.double_flops
    return _needs((ceilings.flops(target, *key, again=again), n) for key, n in amounts.items() if n)


def _byte_needs(tally: Tally, target: str, again: bool) -> _Needs:
    if tally.site.kind == "transfer":
        return _needs(
            [(ceilings.bus(target, again=again), sum(load.bytes for load in tally.loads))]
        )
    amounts: dict[tuple[int, int], tuple[float, float]] = {}
    for load in tally.loads:
        moved, read = amounts.get((load.threads, load.size), (0, 0))
        amounts[load.threads, load.size] = moved + load.bytes, read + load.read_bytes

    def tighter(key: tuple[int, int], moved: float, read: float) -> tuple[Ceiling, float]:
        """Writes travel beside reads, so code that mostly reads cannot reach the best of all."""
        limits = []
        if read < moved:
            limits.append((ceilings.bandwidth(target, *key, again=again), moved))
        if 2 * read > moved:
            limits.append((ceilings.bandwidth(target, *key, reads=True, again=again), read))
        return max(limits, key=lambda limit: limit[1] / limit[0].rate)

    return _needs(tighter(key, moved, read) for key, (moved, read) in amounts.items() if moved)


def _needs(amounts: Iterable[tuple[Ceiling, float]]) -> _Needs:
    needs: _Needs = collections.defaultdict(float)
    for ceiling, amount in amounts:
        needs[ceiling] += amount / ceiling.rate
    return needs
