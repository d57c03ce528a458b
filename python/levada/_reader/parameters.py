"""The parameters that arrays and integers become, and what the code assumes about them."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from levada._core import Builder, Expr
from levada._history import Fixed, Policy
from levada._reader.kinds import dense_strides
from levada._reader.values import INT64_MAX, INT64_MIN, NUMPY_TYPES, Array, equal, less

_MODEST = 2**31 - 1  # products of two such ints need no overflow check


@dataclasses.dataclass(frozen=True)
class ArrayInput:
    name: str
    sample: np.ndarray[Any, Any]
    array: Array
    strides: list[Expr]  # as passed, on axes of extent 1 too
    may_overlap_itself: bool


class Parameters:
    """Adds to `fixed` the extents that it takes for constants."""

    def __init__(self, builder: Builder, policy: Policy, fixed: Fixed) -> None:
        self.arrays: list[ArrayInput] = []
        self.integers: list[int] = []  # the samples of the int64 parameters
        self._builder = builder
        self._policy = policy
        self._fixed = fixed

    def index(self, name: str, sample: int, low: int = -_MODEST) -> Expr:
        self.integers.append(sample)
        if abs(sample) <= _MODEST:
            return self._builder.index_parameter(name, low, _MODEST, sample)
        return self._builder.index_parameter(name, INT64_MIN if low < 0 else low, INT64_MAX, sample)

    def array(self, sample: Any, name: str) -> Array:
        builder = self._builder
        extents = [
            self.index(f"{name}.shape[{axis}]", extent, 0)
            for axis, extent in enumerate(sample.shape)
        ]
        steps = [stride // sample.itemsize for stride in sample.strides]
        passed = [self.index(f"{name}.strides[{axis}]", step) for axis, step in enumerate(steps)]
        shape = []
        for axis, (symbol, extent) in enumerate(zip(extents, sample.shape, strict=True)):
            if self._policy.fixes(f"{name}.{axis}", extent):
                self._fixed[f"{name}.{axis}"] = extent
                builder.require(equal(symbol, extent))
                shape.append(Expr(extent))
            else:
                if not self._policy.takes_any_extent:
                    builder.require(less(1, symbol))
                shape.append(symbol)
        strides, overlaps = self._strides(sample, shape, passed, steps)
        view = builder.array_parameter(name, sample.dtype.name, shape, strides, 2 * sample.ndim)
        array = Array(view, sample.flags.writeable)
        self.arrays.append(ArrayInput(name, sample, array, passed, overlaps))
        return array

    def _strides(
        self, sample: Any, shape: list[Expr], passed: list[Expr], steps: list[int]
    ) -> tuple[list[Expr], bool]:
        """Requires what the code relies on: which axes are dense, and the order of the others."""
        require = self._builder.require
        strides = [Expr(0)] * sample.ndim
        moving = [axis for axis in range(sample.ndim) if sample.shape[axis] > 1]
        if sample.size == 0:
            return self._strides_of_empty(shape, passed, steps), False
        dense, dense_step = Expr(1), 1  # what the next stride would be with no gap
        span, span_step, overlaps = Expr(0), 0, False
        previous, previous_step = Expr(0), 0
        for axis in sorted(reversed(moving), key=lambda axis: abs(steps[axis])):
            step, sign = steps[axis], -1 if steps[axis] < 0 else 1
            if step == 0 or abs(step) == dense_step:
                strides[axis] = dense * sign if step else Expr(0)
                require(equal(passed[axis], strides[axis]))
            else:
                strides[axis] = passed[axis]
                require(less(0, passed[axis] * sign))
                is_tied = abs(step) == previous_step
                require((equal if is_tied else less)(previous, passed[axis] * sign))
            size = strides[axis] * sign
            if abs(step) <= span_step:
                overlaps = True
            elif abs(step) != dense_step:
                require(less(span, size))
            if step:
                dense, dense_step = size * shape[axis], abs(step) * sample.shape[axis]
                span += size * (shape[axis] - 1)
                span_step += abs(step) * (sample.shape[axis] - 1)
                previous, previous_step = size, abs(step)
        return strides, overlaps

    def _strides_of_empty(
        self, shape: list[Expr], passed: list[Expr], steps: list[int]
    ) -> list[Expr]:
        """They address nothing, but their order passes to a concatenation or a sum."""
        axes = [axis for axis, extent in enumerate(shape) if extent != 1]
        if len(axes) < 2:
            return dense_strides(shape, tuple(range(len(shape))))
        strides = [Expr(0)] * len(shape)
        previous, previous_step = Expr(0), 0
        for axis in sorted(axes, key=lambda axis: abs(steps[axis])):
            size, step = -passed[axis] if steps[axis] < 0 else passed[axis], abs(steps[axis])
            self._builder.require((equal if step == previous_step else less)(previous, size))
            if step:
                strides[axis], previous, previous_step = passed[axis], size, step
        return strides


def objection_to(array: Any, name: str) -> str | None:
    """Why compiled code cannot work on an array, if it cannot."""
    if type(array) is not np.ndarray:
        return (
            f"`{name}` is a {type(array).__name__}, whose operations differ from a plain array's; "
            "pass np.asarray() of it if that is what you mean"
        )
    if array.dtype.name not in NUMPY_TYPES:
        return f"`{name}` has the dtype {array.dtype}, which is not supported"
    pairs = zip(array.shape, array.strides, strict=True)
    is_even = all(extent <= 1 or stride % array.itemsize == 0 for extent, stride in pairs)
    if not (array.dtype.isnative and is_even):
        return (
            f"`{name}` has unaligned strides or is not in this machine's byte order; pass "
            f"`{name}.astype({name}.dtype.newbyteorder('='))`"
        )
    return None
