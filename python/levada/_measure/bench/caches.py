"""Empties the CPU's caches, by having every core read a buffer that is larger than they are."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from levada._measure.bench.threads import processors

# Caches do not evict in strict order of age, so reading their size once would leave some lines.
_OVERSHOOT = 3
_UNLISTED_BYTES = 64 << 20


class Cache(NamedTuple):
    size: int
    processors: str  # those that share it, as the kernel lists them


def caches_of(processor: int, root: Path = Path("/sys/devices/system/cpu")) -> list[Cache]:
    """Its data caches, from the nearest to the last."""
    found = [
        Cache(
            int((folder / "size").read_text().strip().removesuffix("K")) << 10,
            (folder / "shared_cpu_list").read_text(),
        )
        for folder in sorted(root.glob(f"cpu{processor}/cache/index*"))
        if (folder / "size").exists() and (folder / "type").read_text().strip() != "Instruction"
    ]
    return found or [Cache(_UNLISTED_BYTES, "all")]


def sweeps(caches: dict[int, list[Cache]]) -> dict[int, slice]:
    """The bytes that each processor reads. Those that share a last cache split its size."""
    groups: dict[Cache, list[int]] = {}
    for processor, own in caches.items():
        groups.setdefault(own[-1], []).append(processor)
    parts = {}
    for last, members in groups.items():
        start = 0
        for processor in members:
            nearer = sum(cache.size for cache in caches[processor][:-1])
            stop = start + _OVERSHOOT * (nearer + last.size // len(members))
            parts[processor], start = slice(start, stop), stop
    return parts


class HostFlusher:
    """It reads, since lines that it wrote would be written back during the timed call."""

    def __init__(self) -> None:
        self._parts = sweeps({processor: caches_of(processor) for processor in processors()})
        # Not zeros, whose pages could all be one.
        self._buffer = np.ones(max(part.stop for part in self._parts.values()), np.uint8)
        self._threads = ThreadPoolExecutor(len(self._parts), "levada-flush")

    def flush(self) -> None:
        list(self._threads.map(self._sweep, self._parts))

    def close(self) -> None:
        self._threads.shutdown()

    def _sweep(self, processor: int) -> None:
        os.sched_setaffinity(0, {processor})  # of this thread alone
        self._buffer[self._parts[processor]].max()
