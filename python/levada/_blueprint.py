"""What a variant is made of, besides its machine code."""

import functools
from typing import NamedTuple

from levada import _core
from levada._history import Fixed
from levada._outcomes import make_error


class Blueprint(NamedTuple):
    steps: "list[tuple[_core.Source, _core.Pattern]]"
    apart: list[tuple[int, int]]
    forms: "list[_core.Form]"
    raised: "dict[str, _core.Form]"
    fixed: Fixed
    has_effects: bool  # whether a run may change anything outside itself
    unwritten: tuple[int, ...] = ()  # the arrays that no run changes, so that a copy would do
    regions: tuple[str, ...] = ()  # its keys in the tuning database
    stamp: str = ""  # of their winners, when it was compiled
    origin: str = ""  # shared by variants that differ only in the sizes that they are tuned for

    def variant(self, executable: _core.Executable, target: str) -> _core.Variant:
        on_failure = functools.partial(make_error, self.raised, self.has_effects)
        forms = self.forms
        if target != "cpu":
            from levada._device_forms import for_device

            forms = list(map(for_device, forms))
        return _core.Variant(executable, self.steps, self.apart, forms, on_failure, self.unwritten)


class Made(NamedTuple):
    variant: _core.Variant
    blueprint: Blueprint
    executable: _core.Executable
