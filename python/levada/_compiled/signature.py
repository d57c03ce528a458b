"""What a stored program takes, and why it does not take some arguments."""

import functools
import inspect
import keyword
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from levada import _core
from levada._escaping import escape
from levada._library.native import ADDRESSES


class Argument(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    rank: int | None  # None for a scalar
    is_written: bool
    address: np.uint64 | None  # of a routine

    def __str__(self) -> str:
        axes = "" if self.rank is None else f"[{', '.join(':' * self.rank)}]"
        return f"{self.name}: {self.dtype}{axes}"


class Signature:
    """Raises `Refusal` if the program cannot be called in this process."""

    def __init__(self, program: _core.Program, *, checks_overlap: bool = True) -> None:
        self._program = program
        self._all: list[Argument] = []
        listed, written = _core.arguments_of(program), iter(_core.arrays_written(program))
        for name, dtype, rank, is_routine in listed:
            is_written = rank is not None and next(written)
            address = ADDRESSES[name] if is_routine else None
            self._all.append(Argument(escape(name), np.dtype(dtype), rank, is_written, address))
        self.arguments = [each for each in self._all if each.address is None]
        self._arrays = [k for k, each in enumerate(self.arguments) if each.rank is not None]
        self._apart = _core.arrays_apart(program) if checks_overlap else []

    def __str__(self) -> str:
        return ", ".join(map(str, self.arguments))

    @functools.cached_property
    def in_python(self) -> inspect.Signature:
        """A name such as `grid.u` becomes `grid_u`."""
        names: dict[str, None] = {}
        for position, argument in enumerate(self.arguments):
            name = "".join(c if f"_{c}".isidentifier() else "_" for c in argument.name)
            name = name if name == argument.name else name.rstrip("_")
            if not name.isidentifier() or keyword.iskeyword(name) or name in names:
                name = f"argument_{position}"
            while name in names:
                name += "_"
            names[name] = None
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature([inspect.Parameter(name, kind) for name in names])

    def convert(self, given: Sequence[Any]) -> tuple[Any, ...]:
        """Checks the types, and makes a NumPy scalar of each number."""
        return tuple(
            _as_scalar(value, argument) if argument.rank is None else _as_array(value, argument)
            for value, argument in zip(given, self.arguments, strict=True)
        )

    def writable(self, values: Sequence[Any]) -> tuple[bool, ...]:
        return tuple(values[position].flags.writeable for position in self._arrays)

    def variant(
        self,
        executable: _core.Executable,
        writable: tuple[bool, ...],
        forms: "Sequence[_core.Form]",
        make_error: Callable[..., BaseException],
    ) -> _core.Variant:
        """It runs on what `convert` gives."""
        steps: list[tuple[_core.Source, _core.Pattern]] = []
        positions, flags = iter(range(len(self.arguments))), iter(writable)
        for _, dtype, rank, _, address in self._all:
            source = ("argument", next(positions)) if address is None else ("constant", address)
            if rank is None:
                steps.append((source, ("scalar", dtype.type)))
            else:
                steps.append((source, ("array", dtype.name, rank, next(flags))))
        return _core.Variant(executable, steps, self._apart, forms, make_error)

    def objection_to(self, values: Sequence[Any]) -> str:
        """Why a variant has declined them."""
        arrays = [(self.arguments[k].name, values[k]) for k in self._arrays]
        for name, array in arrays:
            pairs = zip(array.shape, array.strides, strict=True)
            if not array.flags.aligned or any(n > 1 and step % array.itemsize for n, step in pairs):
                return f"`{name}` is unaligned; pass a copy of it"
        for (first, one), (second, other) in ((arrays[i], arrays[j]) for i, j in self._apart):
            if np.may_share_memory(one, other):
                return (
                    f"`{first}` and `{second}` may overlap, and the program assumes that they do "
                    "not; pass a copy of one"
                )
        advice = "it serves the layouts and the kinds of sizes that it was made for"
        if unmet := _core.unmet_precondition(self._program, self._literals(values)):
            return f"the program assumes {escape(unmet)} (strides count elements); {advice}"
        return f"the arguments fail one of the program's `require` lines; {advice}"

    def integers(self, values: Sequence[Any]) -> list[int]:
        """The values of the program's int64 parameters."""
        integers: list[int] = []
        for value, argument in zip(values, self.arguments, strict=True):
            if argument.rank is not None:
                integers += [*value.shape, *(stride // value.itemsize for stride in value.strides)]
            elif argument.dtype == np.int64:
                integers.append(int(value))
        return integers

    def _literals(self, values: Sequence[Any]) -> list[_core.Value]:
        literals, given = [], iter(values)
        for argument in self._all:
            value = next(given) if argument.address is None else argument.address
            if argument.rank is None:
                literals.append(_core.literal(value.item(), argument.dtype.name))
            else:
                steps = [stride // argument.dtype.itemsize for stride in value.strides]
                literals += map(_core.index, [*value.shape, *steps])
        return literals


def _as_scalar(value: Any, argument: Argument) -> Any:
    """It takes what NumPy's promotion would turn into its dtype."""
    dtype = argument.dtype
    if type(value) is dtype.type:
        return value
    is_number = type(value) in (bool, int, float, complex) or isinstance(
        value, (np.number, np.bool)
    )
    if not is_number or np.result_type(value, dtype) != dtype:
        raise TypeError(
            f"`{argument.name}` must be a number of type {dtype}, not {_describe(value)}"
        )
    try:
        return dtype.type(value)
    except OverflowError:
        raise OverflowError(f"`{argument.name}` does not fit in {dtype}") from None


def _as_array(value: Any, argument: Argument) -> Any:
    if type(value) is not np.ndarray or (value.dtype, value.ndim) != (
        argument.dtype,
        argument.rank,
    ):
        raise TypeError(
            f"`{argument.name}` must be a NumPy array of {argument.dtype} with ndim "
            f"{argument.rank}, not {_describe(value)}"
        )
    if argument.is_written and not value.flags.writeable:
        raise ValueError(f"`{argument.name}` is read-only, and the program writes to it")
    return value


def _describe(value: Any) -> str:
    if type(value) is np.ndarray:
        return f"an array of {value.dtype} with ndim {value.ndim}"
    return f"a '{type(value).__name__}'"
