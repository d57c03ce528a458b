"""Levada compiles the numeric code that you already have."""

from levada._errors import CompileError, DeviceError, FallbackWarning, VerificationError
from levada._jit import jit
from levada._program import Program

__all__ = ["CompileError", "DeviceError", "FallbackWarning", "Program", "VerificationError", "jit"]
