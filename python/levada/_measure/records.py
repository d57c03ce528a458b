"""What a profile has found, as plain data. Times are in seconds, and shares are fractions."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Times(NamedTuple):
    """Of one region's calls, without the time of the regions inside it."""

    total: float
    mean: float
    min: float
    max: float
    stdev: float


@dataclass(frozen=True)
class Region:
    """A loop nest, library call or transfer, over all its calls. An unknown figure is None."""

    name: str  # such as "loop nest", "matrix product" or "transfer to the device"
    function: str
    # How it is timed: "host", "cuda", "hip", "opencl" or "transfer". An overhead has "call",
    # "python", "compilation" or "waiting".
    kind: str
    target: str
    file: str
    line: int
    lines: tuple[tuple[str, int], ...]  # the file and line of all that was fused into it
    calls: int
    time: Times
    node: int | None = None  # its id in the program
    program: int | None = None  # a position in the trace's programs
    threads: int = 1
    flops: int | None = None
    bytes: int | None = None
    read_bytes: int | None = None  # those of `bytes`
    working_set: int | None = None  # in bytes, for the calls that moved the most
    # What the bytes are held against: "L1", "L2", "L3", "memory", "device memory" or "bus".
    level: str | None = None
    bandwidth_utilization: float | None = None
    flops_utilization: float | None = None
    bound: str | None = None  # the nearer ceiling: "compute" or `level`; "neither" if both are far
    notes: tuple[str, ...] = ()  # why a figure is missing, or what it leaves out
    counters: dict[str, float | None] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)  # why a counter is None


class Span(NamedTuple):
    """One call on the timeline. A region's span covers those of the regions inside it."""

    region: int  # a position in the trace's regions, followed by its overheads
    track: str  # a thread or a device
    start: float  # since the profile began
    duration: float


class Ceiling(NamedTuple):
    """A limit of the hardware, as measured."""

    target: str
    threads: int  # 0 on a device
    name: str  # a level, or "float32" or "float64" for peak flops
    working_set: int  # the bytes that it was measured on; 0 for flops
    rate: float  # bytes or flops in a second
    is_for_reads: bool = False  # the most that can be read, whatever is written meanwhile


class CompiledProgram(NamedTuple):
    function: str
    target: str
    stored: str  # as `Program.save` writes it
    remarks: tuple[tuple[str, int, str], ...]  # the optimizer's, each with its file and line


@dataclass(frozen=True)
class Trace:
    seconds: float
    machine: str
    regions: tuple[Region, ...]  # the longest first
    overheads: tuple[Region, ...]  # time in Python, in compiling, and between the regions
    spans: tuple[Span, ...]  # of the first calls only, in a long run
    ceilings: tuple[Ceiling, ...]  # those that some region is held against
    programs: tuple[CompiledProgram, ...]
    sources: dict[str, str]  # the text of each file
