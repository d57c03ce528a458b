"""How far each new variant of a function is generalized, given those before it."""

import types
from typing import Any, NamedTuple

import numpy as np

SMALL_EXTENT = 4
_VARIANTS_WITH_CONSTANT_EXTENTS = 3
_VARIANTS_WITH_BETS = 4

# What a variant took for a constant although it might vary: small extents, and checksums of tuples.
Fixed = dict[str, int]


class Policy(NamedTuple):
    """How closely a new variant may be fitted to the call at hand."""

    earlier: list[Fixed]
    takes_any_extent: bool = False  # 0 and 1 too, where the call at hand has more

    @property
    def generation(self) -> int:
        """Variants of a later generation are more general."""
        return min(len(self.earlier), _VARIANTS_WITH_BETS)

    @property
    def allows_bets(self) -> bool:
        return len(self.earlier) < _VARIANTS_WITH_BETS

    def fixes(self, name: str, extent: int) -> bool:
        if extent <= 1:  # these decide broadcasting and memory order
            return True
        is_steady = all(fixed.get(name) == extent for fixed in self.earlier)
        is_early = len(self.earlier) < _VARIANTS_WITH_CONSTANT_EXTENTS
        return extent <= SMALL_EXTENT and is_steady and is_early

    def folds(self, name: str, checksum: int) -> bool:
        return all(fixed.get(name, checksum) == checksum for fixed in self.earlier)


FITTED = Policy([])
GENERAL = Policy([{}] * _VARIANTS_WITH_BETS)
ANY_EXTENTS = GENERAL._replace(takes_any_extent=True)


class History:
    """The variants made so far, by the kinds of their arguments."""

    def __init__(self) -> None:
        self._variants: dict[str, list[Fixed]] = {}

    def policy(self, arguments: tuple[Any, ...]) -> Policy:
        return Policy(list(self._variants.get(kinds_of(arguments), ())))

    def record(self, arguments: tuple[Any, ...], fixed: Fixed) -> None:
        self._variants.setdefault(kinds_of(arguments), []).append(fixed)


def kinds_of(arguments: tuple[Any, ...]) -> str:
    """Calls that differ in this seldom share a variant. It is the same in every process."""
    return repr([_kind_of(argument) for argument in arguments])


def _kind_of(value: Any) -> object:
    kind = type(value)
    if kind is np.ndarray:
        return value.dtype.str, value.ndim, value.flags.c_contiguous, value.flags.f_contiguous
    if kind is types.FunctionType:
        return value.__code__.co_qualname, value.__code__.co_names
    return value if kind in (bool, str) else kind.__qualname__
