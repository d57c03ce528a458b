"""When there are enough samples. The rule for noise is NVBench's `stdrel`."""

import collections
import dataclasses
import math
import numbers

import numpy as np

from levada._measure.bench.records import Timing

MODES = ("cold", "batch")
_SETTLING_WINDOW = 512
_SETTLING_START = 64
_SETTLING_INTERVAL = 16
_SETTLED = 0.05


@dataclasses.dataclass(frozen=True)
class Settings:
    """See `bench`."""

    mode: str
    min_samples: int
    min_time: float
    max_noise: float
    timeout: float
    profile: bool

    def __post_init__(self) -> None:
        if self.mode not in (*MODES, "both"):
            raise ValueError(f"mode must be 'cold', 'batch' or 'both', not {self.mode!r}")
        if not isinstance(self.min_samples, numbers.Integral) or self.min_samples < 1:
            raise ValueError(f"min_samples must be an int of 1 or more, not {self.min_samples!r}")
        for name in ("min_time", "max_noise", "timeout"):
            value = getattr(self, name)
            if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
                raise ValueError(f"{name} must be a finite number of 0 or more, not {value!r}")


class Series:
    """The samples of one function in one mode. `stopped` says why no more are needed."""

    def __init__(self, settings: Settings, watches_noise: bool, calls: int = 1) -> None:
        self.stopped: str | None = None
        self.calls = calls
        self._settings, self._watches_noise = settings, watches_noise
        self._samples: list[float] = []
        self._noises: collections.deque[float] = collections.deque(maxlen=_SETTLING_WINDOW)
        self._spent = self._mean = self._squares = 0.0

    def add(self, seconds: float, spent: float) -> None:
        """`seconds` is for one call, and `spent` is the wall time that the sample cost."""
        self._samples.append(seconds)
        self._spent += spent
        count, away = len(self._samples), seconds - self._mean
        self._mean += away / count  # Welford's update
        self._squares += away * (seconds - self._mean)
        if count > 1 and self._mean > 0:
            self._noises.append(math.sqrt(self._squares / (count - 1)) / self._mean)
        self.stopped = self._reason_to_stop()

    def timing(self) -> Timing:
        least, lower, median, upper, most = np.percentile(self._samples, range(0, 101, 25)).tolist()
        return Timing(
            samples=len(self._samples),
            calls=self.calls,
            mean=self._mean,
            min=least,
            lower_quartile=lower,
            median=median,
            upper_quartile=upper,
            max=most,
            noise=self._noises[-1] if self._noises else None,
            stopped=str(self.stopped),
        )

    def _reason_to_stop(self) -> str | None:
        settings, count = self._settings, len(self._samples)
        if count >= settings.min_samples and self._spent >= settings.min_time:
            if not self._watches_noise:
                return "enough"
            if self._noises and self._noises[-1] < settings.max_noise:
                return "quiet"
            if count > _SETTLING_START and count % _SETTLING_INTERVAL == 0:
                if np.std(self._noises, ddof=1) <= _SETTLED * np.mean(self._noises):
                    return "settled"
        return "timeout" if self._spent >= settings.timeout else None
