"""Which choices about threads can be judged by timing them now."""

import os
import time

from levada import _core
from levada._tuning.choices import Change

ABOUT_THREADS = frozenset({"use threads", "thread inner loops"})
_LOOK_SECONDS = 0.1
_LOOKS = 3


def forces_threads(change: Change) -> bool:
    """Whether it gives threads to a loop that has too little work for them.

    What that gains hangs on the latency between two cores, which changes fivefold as the system
    moves the threads about. One placement can outlast a whole search.
    """
    topic, value = change
    is_about_threshold = topic.transformation == "use threads" and topic.parameter in ("", "always")
    return is_about_threshold and value == 1


def is_crowded(target: str) -> bool:
    """Whether other work takes processors that the region's threads need.

    Threads then wait for each other, and a recipe that does without them wins by far, until the
    machine is free again. To be asked while no worker runs. A moment's work does not count.
    """
    processors = os.sched_getaffinity(0)
    threads = min(_core.thread_count(), len(processors))
    if target != "cpu" or threads == 1:
        return False
    for _ in range(_LOOKS):
        busy_before, all_before = _ticks(processors)
        time.sleep(_LOOK_SECONDS)
        busy_after, all_after = _ticks(processors)
        busy = len(processors) * (busy_after - busy_before) / max(all_after - all_before, 1)
        if len(processors) - busy > threads - 0.5:
            return False
    return True


def _ticks(processors: set[int]) -> tuple[int, int]:
    """Those in which they were busy, and all of them. Zeros if the system does not say."""
    names = {f"cpu{number}" for number in processors}
    busy = idle = 0
    try:
        with open("/proc/stat") as file:
            for name, *counts in filter(None, map(str.split, file)):
                if name in names:
                    user, nice, system, resting, waiting = map(int, counts[:5])
                    busy, idle = busy + user + nice + system, idle + resting + waiting
    except (OSError, ValueError):
        return 0, 0
    return busy, busy + idle
