"""Turns a function in the compiled language into a test of itself, with Python as the oracle."""

import gc
from unittest import mock

from oracle import agree

from levada import _core
from levada._reader.inputs import Policy


def without_bets():
    """What is compiled inside is the general variant, which checks everything at run time."""
    return mock.patch.object(Policy, "allows_bets", False)


def agrees(*calls):
    """Makes the first call on a variant fitted to it, and then every call on the general one.

    A call is a tuple of arguments, or one argument that is not a tuple.
    """
    calls = [call if isinstance(call, tuple) else (call,) for call in calls]

    def as_test(function):
        def test():
            held = _core.live_buffers()
            agree(function, *calls[0])
            compiled = None
            with without_bets():
                for call in calls:
                    compiled = agree(function, *call, compiled=compiled)
            if _core.live_buffers() > held:
                gc.collect()
            assert _core.live_buffers() <= held

        return test

    return as_test
