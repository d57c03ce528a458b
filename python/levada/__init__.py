"""Levada compiles the numeric code that you already have."""

import importlib as _importlib
import os as _os
import typing as _typing

from levada._errors import CompileError, DeviceError, FallbackWarning, VerificationError
from levada._jit import jit
from levada._program import Program

__all__ = [
    "CompileError",
    "DeviceError",
    "FallbackWarning",
    "Program",
    "VerificationError",
    "bench",
    "capture",
    "jit",
    "profile",
    "sparse",
]

if _typing.TYPE_CHECKING:
    from levada import sparse
    from levada._capture.session import capture
    from levada._measure.bench.benchmark import bench
    from levada._measure.profile import profile
else:
    # Few programs use these, and so none waits for their import.
    _HOMES = {
        "capture": "levada._capture.session",
        "bench": "levada._measure.bench.benchmark",
        "profile": "levada._measure.profile",
    }

    def __getattr__(name):
        if name == "sparse":
            return _importlib.import_module("levada.sparse")
        if name not in _HOMES:
            raise AttributeError(f"module 'levada' has no attribute {name!r}")
        return getattr(_importlib.import_module(_HOMES[name]), name)

    def __dir__():
        return sorted({*globals(), *__all__})


if _os.environ.get("LEVADA_PROFILE"):
    from levada._measure.whole_process import profile_until_exit as _profile_until_exit

    _profile_until_exit(_os.environ["LEVADA_PROFILE"])

if _os.environ.get("LEVADA_CAPTURE"):
    from levada._capture.whole_process import capture_until_exit as _capture_until_exit

    _capture_until_exit(_os.environ["LEVADA_CAPTURE"])
