"""Compiling for another processor than this one, as a C compiler's options describe it."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from levada import _core


class Processor(NamedTuple):
    """See machine/foreign.hpp."""

    vector_bytes: int
    has_fma: bool
    has_vector_math: bool
    is_this_machine: bool


@contextlib.contextmanager
def planned_for(processor: Processor | None) -> Iterator[None]:
    """It holds for this thread. None stands for this machine as it is."""
    _core.plan_for(processor)
    try:
        yield
    finally:
        _core.plan_for(None)
