"""Streams that are passed in, and the global one behind the functions of `np.random`."""

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from levada import _library, _random_state
from levada._library.on_demand.numpy_random import choices, generator, legacy  # noqa: F401
from levada._library.on_demand.numpy_random.streams import LegacyStream, Stream
from levada._reader import calls
from levada._reader.context import Reader
from levada._reader.inputs import input_type
from levada._reader.registry import primitive
from levada._reader.values import Instance


def _views(r: Reader, stream: Instance, *finders: Callable[[Any], Any]) -> list[Any]:
    r.inputs.lock(stream, _random_state.lock)
    return [r.inputs.hidden(("through", stream, find), stream.name) for find in finders]


@input_type(np.random.Generator)
def _generator(r: Reader, stream: Instance) -> Stream:
    return Stream(*_views(r, stream, _random_state.bits))


@input_type(np.random.RandomState)
def _legacy(r: Reader, state: Instance) -> LegacyStream:
    parts = _random_state.bits, _random_state.has_spare, _random_state.spare, _random_state.twister
    return LegacyStream(*_views(r, state, *parts))


def _on_the_global_state(method: Any, r: Reader, /, *args: Any, **kwargs: Any) -> Any:
    state = r.find_input(("attribute", np.random.mtrand, "_rand"), "np.random")
    return calls.call(r, method, [state, *args], kwargs)


_ALIASES = {"seed": "seed", "sample": "random_sample", "ranf": "random_sample"}
for _name, _function in vars(np.random).items():
    if isinstance(_function, types.MethodType) or _name in _ALIASES:
        _method = getattr(np.random.RandomState, _ALIASES.get(_name, _name), None)
        if _library.implementation_of(_method):
            primitive(_function)(functools.partial(_on_the_global_state, _method))
