"""The copies of one function that a worker unpickles, one for each task, share their variants.

A variant reaches all its inputs from the function and the arguments, and checks them at each call.
So it serves any copy, with that copy's own globals, once its first step starts there.
"""

import collections
import functools
import os
import threading
import types
from typing import Any

from levada import _core
from levada._blueprint import Blueprint
from levada._history import History, kinds_of
from levada._options import Options
from levada._specialize import MAX_VARIANTS, Specializer

MAX_FAMILIES = 64


class _Family:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.history = History()
        self.origins: set[str] = set()
        # With the kinds of their arguments. None holds on to a copy, or to its globals.
        self.made = collections.deque[tuple[str, Blueprint, _core.Executable]](maxlen=MAX_VARIANTS)


@functools.lru_cache(maxsize=MAX_FAMILIES)
def _family_of(code: types.CodeType, options: Options) -> _Family:
    return _Family()


# A thread that was compiling when the process forked is not there to unlock.
os.register_at_fork(after_in_child=_family_of.cache_clear)


class SharingSpecializer(Specializer):
    def variant(self, arguments: tuple[Any, ...]) -> _core.Variant:
        family, kinds = _family_of(self._function.__code__, self._options), kinds_of(arguments)
        self._history, self._origins = family.history, family.origins
        if found := self._inherited(family, kinds, arguments):  # even while another compiles
            return found
        with family.lock:
            if found := self._inherited(family, kinds, arguments):
                return found
            made = self._next(arguments)
            family.made.append((kinds, _starting_at(None, made.blueprint), made.executable))
            return made.variant

    def _inherited(
        self, family: _Family, kinds: str, arguments: tuple[Any, ...]
    ) -> _core.Variant | None:
        for served, blueprint, executable in tuple(family.made):
            if served == kinds:
                own = _starting_at(self._function, blueprint)
                variant = own.variant(executable, self._options.target)
                if variant.accepts(arguments):
                    self._made.append((variant, self._policy(arguments)))
                    self.count += 1
                    return variant
        return None


def _starting_at(function: types.FunctionType | None, blueprint: Blueprint) -> Blueprint:
    (_, pattern), *rest = blueprint.steps
    return blueprint._replace(steps=[(("constant", function), pattern), *rest])
