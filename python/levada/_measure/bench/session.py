"""What a command asks of each call of `levada.bench` in a script, and what those calls find."""

import dataclasses
import functools
import os
from typing import Any

from levada import _core
from levada._figures import counted
from levada._measure.bench.axes import Axes, Override
from levada._measure.bench.records import State
from levada._measure.machine import cpu_model


@dataclasses.dataclass(frozen=True)
class Request:
    overrides: tuple[Override, ...] = ()
    names: tuple[str, ...] = ()  # of the benchmarks to run; all of them if there is none
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    only_lists: bool = False
    shows_progress: bool = True


class Session:
    current: "Session | None" = None  # while a command runs a script

    def __init__(self, request: Request) -> None:
        self.request = request
        self.benchmarks: dict[str, Axes] = {}
        self.states: list[State] = []

    def enroll(self, name: str, axes: Axes) -> tuple[str, Axes]:
        """Gives a name that no earlier benchmark has, and the axes as overridden."""
        unique, count = name, 1
        while unique in self.benchmarks:
            count += 1
            unique = f"{name} ({count})"
        changed = {
            override.name: override.applied_to(axes[override.name])
            for override in self.request.overrides
            if override.name in axes and self.wants(unique)
        }
        self.benchmarks[unique] = axes | changed
        return unique, self.benchmarks[unique]

    def wants(self, name: str) -> bool:
        return not self.request.names or name in self.request.names

    def check_request(self) -> None:
        """That it names nothing which the script lacks. This is known only at the end."""
        if not self.benchmarks:
            raise ValueError("it never calls levada.bench")
        for name in self.request.names:
            if name not in self.benchmarks:
                raise ValueError(f"it has no benchmark {name!r}, only {list(self.benchmarks)}")
        axes = {axis for name, own in self.benchmarks.items() if self.wants(name) for axis in own}
        for override in self.request.overrides:
            if override.name not in axes:
                raise ValueError(f"it has no axis {override.name!r}, only {sorted(axes)}")


def this_machine() -> str:
    return f"{cpu_model()}, {counted(_core.thread_count(), 'thread')}"


def this_process() -> str:
    return _name_of_process(os.getpid())


@functools.cache
def _name_of_process(_number: int) -> str:
    """Numbers repeat from one container to the next."""
    return os.urandom(8).hex()
