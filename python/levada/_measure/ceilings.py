"""The hardware's limits. Each is measured when it is first needed, and kept in the disk cache."""

import os
from collections.abc import Callable

from levada import _core
from levada._measure.records import Ceiling

_SMALLEST = 4 << 10  # for each thread; below it, a loop's own overhead would lower the ceiling
_LEAST_MEMORY = 512 << 20
# A device is not kept busy by less than the first, and its caches make no difference to the second.
_DEVICE_SIZES = 4 << 20, 1 << 30
_LEVELS = "L1", "L2", "L3"

_known: dict[str, float] = {}
_disturbed: set[float] = set()


def bandwidth(
    target: str, threads: int, working_set: int, *, reads: bool = False, again: bool = False
) -> Ceiling:
    """For a working set of at least that many bytes. `threads` is 0 on a device.

    With `again` it is measured once more, and the better figure stands.
    """
    if threads == 0:
        size = min(max(working_set, _DEVICE_SIZES[0]), _DEVICE_SIZES[1])
        rate = max(
            _rate(target, again, _core.device_bandwidth, target, one, reads)
            for one in {size, max(size, 4 * _DEVICE_SIZES[0])}
        )
        return Ceiling(target, 0, "device memory", size, rate, reads)
    size = min(max(working_set, _SMALLEST * threads), _memory_size())
    rate = _rate("cpu", again, _core.host_bandwidth, size, threads, size == _memory_size(), reads)
    return Ceiling("cpu", threads, _level(size, threads), size, rate, reads)


def memory_bandwidth(target: str, threads: int, reads: bool) -> float:
    return bandwidth(target, threads, 1 << 62, reads=reads).rate


def bus(target: str, *, again: bool = False) -> Ceiling:
    return Ceiling(target, 0, "bus", 0, _rate(target, again, _core.bus_bandwidth, target))


def flops(target: str, threads: int, dtype: str, *, again: bool = False) -> Ceiling:
    is_single = dtype == "float32"
    if threads == 0:
        rate = _rate(target, again, _core.device_flops, target, is_single)
        return Ceiling(target, 0, dtype, 0, rate)
    rate = _rate("cpu", again, _core.host_flops, is_single, threads)
    return Ceiling("cpu", threads, dtype, 0, rate)


def is_disturbed(ceiling: Ceiling) -> bool:
    """Whether the machine was busy whenever it was measured. Such a figure is not kept."""
    return ceiling.rate in _disturbed


def _capacities(threads: int) -> list[int]:
    """A thread has its own first levels, but may fill all of the last."""
    first, second, last = _core.cache_shares()
    return [first * threads, second * threads, last * (os.cpu_count() or 1)]


def _level(size: int, threads: int) -> str:
    fitting = (
        name for name, most in zip(_LEVELS, _capacities(threads), strict=True) if size <= most
    )
    return next(fitting, "memory")


def _memory_size() -> int:
    """A working set that the caches make no difference to, if the machine can spare it."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(max(_LEAST_MEMORY, 8 * _capacities(1)[-1]), installed // 8)


def _rate(
    target: str, again: bool, measure: Callable[..., _core.Rate], *arguments: object
) -> float:
    machine = _core.cpu_identity() if target == "cpu" else _core.open_device(target)
    key = _core.digest(ascii(("ceiling", _core.VERSION, machine, measure.__name__, arguments)))
    if key in _known and not again:
        return _known[key]
    disk = _core.DiskCache.from_environment()
    kept = float((disk and disk.find(key)) or 0)
    rate = max(_known.get(key, 0.0), kept)
    if again or not rate:
        measured = measure(*arguments)
        is_sound = measured.is_undisturbed or kept > 0 or (key in _known and rate not in _disturbed)
        rate = max(rate, measured.value)
        (_disturbed.discard if is_sound else _disturbed.add)(rate)
        if disk and is_sound:
            disk.store(key, repr(rate).encode())
    _known[key] = rate
    return rate
