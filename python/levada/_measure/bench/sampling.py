"""Times the functions of one state, which take turns on the same inputs."""

import dataclasses
import functools
import gc
import itertools
import math
import time
import types
from collections.abc import Callable, Sequence
from typing import Any

from levada._jit import JitFunction
from levada._measure.bench import traffic
from levada._measure.bench.inputs import Inputs
from levada._measure.bench.records import Timing, Traffic
from levada._measure.bench.stopping import Series, Settings
from levada._measure.bench.threads import Sleepers
from levada._measure.records import Region

_BATCH_SECONDS = 0.005
_TURN_SECONDS = 0.1


@dataclasses.dataclass(eq=False)
class Subject:
    """A function, and what has been found of it."""

    function: Callable[..., Any]
    needs_restoring: bool = False
    timings: dict[str, Timing] = dataclasses.field(default_factory=dict)
    traffic: Traffic = Traffic()
    notes: list[str] = dataclasses.field(default_factory=list)


def jitted(function: Callable[..., Any]) -> JitFunction | None:
    while isinstance(function, (functools.partial, types.MethodType)):
        function = function.func if isinstance(function, functools.partial) else function.__func__
    return function if isinstance(function, JitFunction) else None


class Sampler:
    """Between any two samples, the inputs are as `setup` gave them."""

    def __init__(self, inputs: Inputs, settings: Settings, flush_host: Callable[[], None]) -> None:
        self._inputs, self._settings, self._flush_host = inputs, settings, flush_host
        self._sleepers = Sleepers()

    def measure(self, subjects: Sequence[Subject]) -> None:
        for subject in subjects:
            self._warm_up(subject)
        self._sample(subjects)
        if changed := self._inputs.first_change():  # by some later call, so the samples are void
            self._inputs.restore()
            for subject in subjects:
                self._must_restore(subject, f"Some calls change {changed}")
            self._sample(subjects)
        for subject in subjects:
            if self._settings.profile:
                self._profile(subject)
            else:
                subject.notes.append("No bytes: profiling is off.")
            late = [name for name, timing in subject.timings.items() if timing.stopped == "timeout"]
            subject.notes += [f"The {name} runs stopped at the timeout." for name in late]

    def _warm_up(self, subject: Subject) -> None:
        self._time(subject, 1)
        if opaque := self._inputs.opaque:
            self._must_restore(subject, f"Each call gets a new setup, since {opaque}")
        elif changed := self._inputs.first_change():
            self._must_restore(subject, f"It changes {changed}")
        if subject.needs_restoring:
            self._inputs.restore()

    def _must_restore(self, subject: Subject, cause: str) -> None:
        if not subject.needs_restoring and self._settings.mode != "cold":
            subject.notes.append(f"{cause}: a batch is one warm call on restored inputs.")
        subject.needs_restoring = True

    def _sample(self, subjects: Sequence[Subject]) -> None:
        settings = self._settings
        if settings.mode != "batch":
            self._flush()  # the first one makes its buffers, which must not count as time spent
            cold = {subject: Series(settings, watches_noise=True) for subject in subjects}
            self._take_turns("cold", cold, self._time_cold)
        if settings.mode != "cold":
            batches = {s: Series(settings, False, self._calls_in_a_batch(s)) for s in subjects}
            self._take_turns("batch", batches, self._time)

    def _calls_in_a_batch(self, subject: Subject) -> int:
        if subject.needs_restoring:
            return 1
        calls = 1
        while (seconds := self._time(subject, calls)) * calls < _BATCH_SECONDS / 2:
            calls = min(10 * calls, math.ceil(_BATCH_SECONDS / seconds))
        return calls

    def _flush(self) -> None:
        self._inputs.flush_devices()
        self._sleepers.wait()
        self._flush_host()

    def _time_cold(self, subject: Subject, calls: int) -> float:
        self._flush()
        return self._time(subject, calls)

    def _time(self, subject: Subject, calls: int) -> float:
        """The wall time of each of some calls that follow one another."""
        inputs, function, clock = self._inputs, subject.function, time.perf_counter
        args, kwargs, has_devices = inputs.args, inputs.kwargs, inputs.has_devices
        all_but_one = itertools.repeat(None, calls - 1)
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            inputs.wait_for_devices()
            clock()  # after a flush, even the clock's code is cold
            start = clock()
            for _ in all_but_one:
                function(*args, **kwargs)
            result = function(*args, **kwargs)
            if has_devices:
                inputs.wait_for_devices(result)
            seconds = clock() - start
        finally:
            if was_collecting:
                gc.enable()
        if subject.needs_restoring:
            inputs.restore()
        return max(seconds, 1e-9) / calls  # a coarse clock may not have moved

    def _profile(self, subject: Subject) -> None:
        from levada._measure.ceilings import memory_bandwidth

        regions, overheads = self._profiled_call(subject)
        ran_python = not jitted(subject.function) or any(o.kind == "python" for o in overheads)
        subject.traffic, notes = traffic.traffic_of(regions, ran_python, memory_bandwidth)
        subject.notes += notes
        if traffic.on_device(regions):
            series = Series(self._settings, watches_noise=False)
            self._take_turns("device", {subject: series}, self._time_on_device)

    def _time_on_device(self, subject: Subject, _calls: int) -> float:
        self._flush()
        regions, _ = self._profiled_call(subject)
        return sum(region.time.total for region in traffic.on_device(regions))

    def _profiled_call(self, subject: Subject) -> tuple[Sequence[Region], Sequence[Region]]:
        from levada._measure.profile import profile

        with profile(events=[]) as found:
            result = subject.function(*self._inputs.args, **self._inputs.kwargs)
        self._inputs.wait_for_devices(result)
        if subject.needs_restoring:
            self._inputs.restore()
        return found.regions, found.overheads

    def _take_turns(
        self, clock: str, series: dict[Subject, Series], sample: Callable[[Subject, int], float]
    ) -> None:
        """Short turns let a drift in the machine's speed fall on all the functions alike."""
        last = None
        while waiting := [subject for subject in series if not series[subject].stopped]:
            for subject in waiting:
                if len(series) > 1 and subject is not last:
                    self._sleepers.wait()
                last, own, turn = subject, series[subject], time.perf_counter()
                while not own.stopped and (start := time.perf_counter()) < turn + _TURN_SECONDS:
                    seconds = sample(subject, own.calls)
                    own.add(seconds, time.perf_counter() - start)
        for subject, own in series.items():
            subject.timings[clock] = own.timing()
