"""From the profile of one call: its bytes, and the least time in which they could move."""

from collections.abc import Callable, Sequence

from levada._measure.bench.records import Traffic
from levada._measure.records import Region
from levada._options import DEVICE_KINDS


def on_device(regions: Sequence[Region]) -> list[Region]:
    return [region for region in regions if region.kind in DEVICE_KINDS]


def traffic_of(
    regions: Sequence[Region], ran_python: bool, memory_bandwidth: Callable[[str, int, bool], float]
) -> tuple[Traffic, list[str]]:
    """With notes on what is missing from it. Transfers are no traffic of memory."""
    device, host = on_device(regions), [region for region in regions if region.kind == "host"]
    counted, unknown = device or host, Traffic(is_on_device=bool(device))
    if not counted:
        cause = "only compiled code is counted" if ran_python else "the call has no loop"
        return unknown, [f"No bytes: {cause}."]
    for region in counted:
        if region.bytes is None:
            return unknown, [f"No bytes: {_why(region)}"]
    notes = [
        f"Some bytes are missing: {_why(region)}"
        for region in counted
        if any(note.startswith("the bytes leave out") for note in region.notes)
    ]
    if ran_python:
        notes.append("The bytes leave out what ran in Python.")
    if device and host:
        notes.append("The bytes are the device's, and leave out the loops on the host.")
    moving = [region for region in counted if region.bytes]
    traffic = unknown._replace(bytes=sum(region.bytes or 0 for region in moving))
    for region in moving:
        if region.bandwidth_utilization is None:
            return traffic, [*notes, f"No utilization: {_why(region)}"]

    warm = cold = sum(map(_time_at_ceiling, moving), 0.0)
    if moving:
        # A cold call fetches its data from memory once, and may then find it in a cache. Regions
        # may share their data, so only the largest working set is sure to be fetched.
        first = max(moving, key=_fetched)
        ceiling = memory_bandwidth(
            first.target, 0 if device else first.threads, first.read_bytes == first.bytes
        )
        share = _fetched(first) / (first.bytes or 1)
        cold += _fetched(first) / ceiling - share * _time_at_ceiling(first)
    return traffic._replace(least_cold_time=cold, least_batch_time=warm), notes


def _time_at_ceiling(region: Region) -> float:
    return (region.bandwidth_utilization or 0) * region.time.total


def _fetched(region: Region) -> int:
    return min(region.bytes or 0, region.working_set or region.bytes or 0)


def _why(region: Region) -> str:
    cause = "; ".join(note.rstrip(".") for note in region.notes) or "it has no figure"
    return f"in the {region.name} at line {region.line}, {cause}."
