"""Levada compiles the numeric code that you already have."""

from levada._errors import CompileError
from levada._jit import jit
from levada._program import Program

__all__ = ["CompileError", "Program", "jit"]
