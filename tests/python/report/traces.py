"""Traces for the tests of reports. Their figures are made up."""

import dataclasses
from pathlib import Path

from levada._measure.records import Ceiling, Region, Span, Times, Trace

# A real profile, as the first release saved it. It must never change, and must always load.
VERSION_1 = Path(__file__).with_name("trace_version1.json")
HOSTILE = """</title></style>"'><script>window.ran=1</script><img src=x.png>&amp;\\N\\"""
SOURCE = "def f(a):\n    b = a + 1\n    c = b * b\n    d = np.sort(c)\n    print(d)\n"


def region(seconds, *lines, file="f.py", kind="host", name="loop nest", calls=1, **figures):
    places = tuple((file, line) for line in lines)
    times = Times(seconds, seconds / calls, 0.0, seconds, 0.0)
    return Region(name, "f", kind, "cpu", file, lines[0], places, calls, times, **figures)


def sample(**changes):
    """Lines 2 and 3 are fused, line 4 has unknown counts, and line 5 runs in Python."""
    fused = region(
        0.6, 2, 3, flops=10**9, bytes=8 * 10**9, level="memory", bound="memory",
        bandwidth_utilization=1.33, flops_utilization=0.02, counters={"cycles": None},
        unavailable={"cycles": "there is no PMU"},
    )  # fmt: skip
    trace = Trace(
        seconds=2.0,
        machine="a machine",
        regions=(fused, region(0.2, 4, name="sort", notes=("they are hidden",)), region(0.1, 3)),
        overheads=(
            region(0.9, 1, kind="compilation", name="compilation"),
            region(0.1, 5, kind="python", name="Python fallback"),
        ),
        spans=tuple(
            Span(number, "thread 1", start, duration)
            for number, start, duration in [
                (3, 0.0, 0.9), (4, 1.0, 1.0), (0, 1.0, 0.6), (1, 1.6, 0.2), (2, 1.8, 0.1),
            ]
        ),
        ceilings=(Ceiling("cpu", 1, "memory", 2**30, 1e10), Ceiling("cpu", 1, "float64", 0, 8e10)),
        programs=(),
        sources={"f.py": SOURCE},
    )  # fmt: skip
    return dataclasses.replace(trace, **changes)
