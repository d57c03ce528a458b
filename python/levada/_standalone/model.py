"""What a library exports, and the programs behind each function."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from levada import _core

TEXT = "text"


class Type(NamedTuple):
    """Of a parameter or a result in C."""

    dtype: str  # or TEXT
    rank: int | None = None  # None unless it is an array

    def __str__(self) -> str:
        return self.dtype + ("" if self.rank is None else f"[{', '.join(':' * self.rank)}]")

    @property
    def element(self) -> "Type":
        return Type(self.dtype)

    @property
    def in_c(self) -> str:
        if self.rank is not None:
            return f"levada_{self.dtype}_{self.rank}d"
        if self.dtype.startswith(("int", "uint")):
            return f"{self.dtype}_t"
        known = {TEXT: "const char*", "bool": "bool", "float32": "float", "float64": "double"}
        return known.get(self.dtype, f"levada_{self.dtype}")


class Input(NamedTuple):
    """One argument of a program. The caller gives it, unless it is constant or a routine."""

    name: str
    type: Type
    is_written: bool = False
    constant: "np.ndarray[Any, Any] | None" = None  # of rank 0 for a scalar
    is_routine: bool = False


@dataclasses.dataclass(frozen=True)
class Variant:
    program: _core.Program
    reorder: bool
    inputs: list[Input]
    forms: "list[_core.Form]"
    raised: "dict[str, _core.Form]"  # the forms of the exceptions that it raises by name
    is_for_speed: bool = True  # as opposed to serving the sizes that are left


@dataclasses.dataclass(frozen=True)
class Case:
    """What one example, or one saved program, adds to a function."""

    label: str
    parameters: dict[str, Type]
    literals: dict[str, bool | str]  # the parameters whose values it is made for
    fixed: dict[str, Any]  # what the example passes, but C cannot
    variants: list[Variant]  # from the most fitted to the most general


@dataclasses.dataclass(frozen=True)
class Function:
    name: str
    symbol: str
    parameters: dict[str, Type]
    results: dict[str, Type]
    cases: list[Case]

    @property
    def inputs(self) -> list[Input]:
        variants = (variant for case in self.cases for variant in case.variants)
        return [given for variant in variants for given in variant.inputs]

    @property
    def written(self) -> set[str]:
        return {given.name for given in self.inputs if given.is_written}

    @property
    def constants(self) -> list[str]:
        return list(dict.fromkeys(each.name for each in self.inputs if each.constant is not None))
