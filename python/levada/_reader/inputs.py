"""Arguments and globals: the parameters they become, and what a later call must match."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import types
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from levada import _core
from levada._core import Expr, Refusal
from levada._reader.context import Reader
from levada._reader.kinds import dense_strides
from levada._reader.values import (
    INT64_MAX,
    INT64_MIN,
    NUMBER_DTYPES,
    NUMPY_TYPES,
    UNBOUND,
    Array,
    Fixed,
    List,
    Range,
    Scalar,
    Unusable,
    equal,
    from_index,
    is_number,
    less,
)

ABSENT = UNBOUND
MAX_ITEMS = 256
MAX_NESTING = 16
SMALL_EXTENT = 4
_MODEST = 2**31 - 1  # products of two such ints need no overflow check
_VARIANTS_WITH_CONSTANT_EXTENTS = 3
_VARIANTS_WITH_BETS = 4
_FROM_OUTSIDE = (
    "compiled code cannot change a list or dict that comes from outside it; use an array"
)


@dataclasses.dataclass(frozen=True)
class Policy:
    """How closely a new variant may be fitted to the call at hand."""

    earlier: list[dict[str, int]]  # the constant extents of the variants that it follows

    @property
    def allows_bets(self) -> bool:
        return len(self.earlier) < _VARIANTS_WITH_BETS

    def fixes(self, name: str, extent: int) -> bool:
        if extent <= 1:  # these decide broadcasting and memory order
            return True
        is_steady = all(extents.get(name) == extent for extents in self.earlier)
        is_early = len(self.earlier) < _VARIANTS_WITH_CONSTANT_EXTENTS
        return extent <= SMALL_EXTENT and is_steady and is_early


class History:
    """The variants made so far, by the types of their arguments."""

    def __init__(self) -> None:
        self._variants: dict[Hashable, list[dict[str, int]]] = collections.defaultdict(list)

    def policy(self, arguments: tuple[Any, ...]) -> Policy:
        return Policy(list(self._variants[_types_of(arguments)]))

    def record(self, arguments: tuple[Any, ...], small_extents: dict[str, int]) -> None:
        self._variants[_types_of(arguments)].append(small_extents)


def _types_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(
        (a.dtype, a.ndim, a.flags.c_contiguous, a.flags.f_contiguous)
        if type(a) is np.ndarray
        else type(a)
        for a in arguments
    )


@dataclasses.dataclass(frozen=True)
class ArrayInput:
    name: str
    sample: np.ndarray[Any, Any]
    array: Array
    strides: list[Expr]  # as passed, on axes of extent 1 too
    may_overlap_itself: bool


class Inputs:
    def __init__(self, r: Reader, policy: Policy) -> None:
        self._r = r
        self._policy = policy
        self._found: dict[Hashable, Any] = {}
        self.arrays: list[ArrayInput] = []
        self.hidden_patterns: list[tuple[_core.Source, _core.Pattern]] = []
        self.small_extents: dict[str, int] = {}

    def argument(self, value: Any, name: str) -> tuple[Any, _core.Pattern]:
        return self._adopt(value, name, 0)

    def hidden(self, source: _core.Source, name: str) -> Any:
        """Something that is looked up again at each call, such as a global."""
        key = source[0], id(source[1]), *source[2:]
        if key not in self._found:
            value = _fetch(source)
            pattern: _core.Pattern
            if value is ABSENT:
                found, pattern = ABSENT, ("absent",)
            elif _is_constant_tuple(value) or (type(value) is int and abs(value) > INT64_MAX):
                found, pattern = value, ("same", value)
            else:
                found, pattern = self._adopt(value, name, 0)
            self.hidden_patterns.append((source, pattern))
            self._found[key] = found
        return self._found[key]

    def overlapping_pairs(self) -> Iterator[tuple[int, int, bool]]:
        for (i, first), (j, second) in itertools.combinations(enumerate(self.arrays), 2):
            yield i, j, np.may_share_memory(first.sample, second.sample)

    def _adopt(self, value: Any, name: str, depth: int) -> tuple[Any, _core.Pattern]:
        kind = type(value)
        if isinstance(value, np.ndarray):
            return self._adopt_array(value, name)
        if kind is int:
            if not INT64_MIN <= value <= INT64_MAX:
                raise OverflowError(f"`{name}` does not fit in 64 bits, the limit in compiled code")
            return from_index(self._index(name, value, -_MODEST)), ("scalar", int)
        if kind in NUMBER_DTYPES and kind is not bool:
            if NUMBER_DTYPES[kind] == "int64":
                parameter = _core.index(self._index(name, int(value), -_MODEST))
            else:
                parameter = self._r.builder.scalar_parameter(name, NUMBER_DTYPES[kind])
            return Scalar(parameter, kind), ("scalar", kind)
        if kind in (tuple, list) or (isinstance(value, tuple) and hasattr(kind, "_fields")):
            return self._adopt_items(value, name, depth)
        if kind is range:
            return Range(value.start, value.stop, value.step), ("same", value)
        if (
            isinstance(value, (int, float, complex, np.generic, tuple, list, dict))
            and kind is not bool
        ):
            cause = f"`{name}` is a '{kind.__name__}', which compiled code does not take here"
            return Unusable(cause), ("same", value)
        return value, ("same", value)

    def _adopt_items(self, items: Any, name: str, depth: int) -> tuple[Any, _core.Pattern]:
        kind = type(items)
        if len(items) > MAX_ITEMS or depth > MAX_NESTING:
            raise Refusal(
                f"`{name}` has more than {MAX_ITEMS} items or {MAX_NESTING} levels, which is the "
                f"limit for a {kind.__name__}; use an array"
            )
        adopted = [self._adopt(item, f"{name}[{k}]", depth + 1) for k, item in enumerate(items)]
        values = [value for value, _ in adopted]
        for value in values:
            if isinstance(value, Unusable):
                raise Refusal(value.cause)
        pattern = "items", kind, [pattern for _, pattern in adopted]
        if kind is list:
            return List(-1, _FROM_OUTSIDE, Fixed(values)), pattern
        return tuple.__new__(kind, values), pattern

    def _index(self, name: str, sample: int, low: int) -> Expr:
        if abs(sample) <= _MODEST:
            return self._r.builder.index_parameter(name, low, _MODEST, sample)
        return self._r.builder.index_parameter(
            name, INT64_MIN if low < 0 else low, INT64_MAX, sample
        )

    def _adopt_array(self, sample: Any, name: str) -> tuple[Any, _core.Pattern]:
        _require_plain(sample, name)
        builder = self._r.builder
        extents = [
            self._index(f"{name}.shape[{axis}]", extent, 0)
            for axis, extent in enumerate(sample.shape)
        ]
        steps = [stride // sample.itemsize for stride in sample.strides]
        passed = [
            builder.index_parameter(f"{name}.strides[{axis}]", INT64_MIN, INT64_MAX, step)
            for axis, step in enumerate(steps)
        ]
        shape = []
        for axis, (symbol, extent) in enumerate(zip(extents, sample.shape, strict=True)):
            if self._policy.fixes(f"{name}.{axis}", extent):
                self.small_extents[f"{name}.{axis}"] = extent
                builder.require(equal(symbol, extent))
                shape.append(Expr(extent))
            else:
                builder.require(less(1, symbol))
                shape.append(symbol)
        strides, overlaps = self._strides(sample, shape, passed, steps)
        view = builder.array_parameter(name, sample.dtype.name, shape, strides, 2 * sample.ndim)
        array = Array(view, sample.flags.writeable)
        self.arrays.append(ArrayInput(name, sample, array, passed, overlaps))
        return array, ("array", sample.dtype.name, sample.ndim, sample.flags.writeable)

    def _strides(
        self, sample: Any, shape: list[Expr], passed: list[Expr], steps: list[int]
    ) -> tuple[list[Expr], bool]:
        """Requires what the code relies on: which axes are dense, and the order of the others."""
        require = self._r.builder.require
        strides = [Expr(0)] * sample.ndim
        moving = [axis for axis in range(sample.ndim) if sample.shape[axis] > 1]
        if sample.size == 0:
            return dense_strides(shape, tuple(range(sample.ndim))), False
        dense, dense_step = Expr(1), 1  # what the next stride would be with no gap
        span, span_step, previous, overlaps = Expr(0), 0, Expr(0), False
        for axis in sorted(reversed(moving), key=lambda axis: abs(steps[axis])):
            step, sign = steps[axis], -1 if steps[axis] < 0 else 1
            if step == 0 or abs(step) == dense_step:
                strides[axis] = dense * sign if step else Expr(0)
                require(equal(passed[axis], strides[axis]))
            else:
                strides[axis] = passed[axis]
                require(less(0, passed[axis] * sign))
                require(~less(passed[axis] * sign, previous))
            size = strides[axis] * sign
            if abs(step) <= span_step:
                overlaps = True
            elif abs(step) != dense_step:
                require(less(span, size))
            if step:
                dense, dense_step = size * shape[axis], abs(step) * sample.shape[axis]
                span += size * (shape[axis] - 1)
                span_step += abs(step) * (sample.shape[axis] - 1)
                previous = size
        return strides, overlaps


def _require_plain(array: Any, name: str) -> None:
    if type(array) is not np.ndarray:
        raise Refusal(
            f"`{name}` is a {type(array).__name__}, whose operations differ from a plain array's; "
            "pass np.asarray() of it if that is what you mean"
        )
    if array.dtype.name not in NUMPY_TYPES:
        raise Refusal(f"`{name}` has the dtype {array.dtype}, which is not supported")
    pairs = zip(array.shape, array.strides, strict=True)
    is_even = all(extent <= 1 or stride % array.itemsize == 0 for extent, stride in pairs)
    if not (array.dtype.isnative and array.flags.aligned and is_even):
        raise Refusal(
            f"`{name}` is unaligned or not in this machine's byte order; pass "
            f"`{name}.astype({name}.dtype.newbyteorder('='))`"
        )


def _fetch(source: _core.Source) -> Any:
    match source:
        case ("item", mapping, key):
            return mapping.get(key, ABSENT)
        case ("attribute", owner, name):
            return getattr(owner, name, ABSENT)
    try:
        return source[1].cell_contents
    except ValueError:
        return ABSENT


def _is_constant_tuple(value: Any) -> bool:
    def is_constant(item: Any) -> bool:
        plain = (str, types.NoneType, type, types.FunctionType, np.dtype)
        return is_number(item) or isinstance(item, plain) or _is_constant_tuple(item)

    return type(value) is tuple and all(map(is_constant, value))
