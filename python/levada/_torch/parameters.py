"""The parameters of a stage's program: its inputs, and the dynamic sizes that it needs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from torch.utils._sympy.value_ranges import bound_sympy

from levada import _core
from levada._core import Expr
from levada._torch.arrays import Array
from levada._torch.coverage import DTYPES
from levada._torch.graph import Scalar, Spec
from levada._torch.numbers import Number
from levada._torch.sizes import LARGEST_SYMBOL, Size

_INT64_MAX = 2**63 - 1


class Parameters:
    def __init__(self, builder: _core.Builder, ranges: dict[Any, Any]) -> None:
        self.order: list[int | Scalar] = []
        self.integers: list[Size] = []  # what each int64 parameter holds
        self._builder, self._ranges = builder, ranges
        self._scalars: dict[Any, Any] = {}

    def array(self, position: int, spec: Spec, layout: Sequence[Size]) -> Array:
        """As for a NumPy array, its extents and strides follow it. They are tested on entry."""
        shape = list(map(self.expr, spec.shape))
        strides = [
            Expr(0) if n == 1 else self.expr(step) for n, step in zip(shape, layout, strict=True)
        ]
        name, is_empty = f"input{position}", 0 in spec.shape
        for what, sizes in (("shape", shape), ("strides", strides)):
            for axis, size in enumerate(sizes):
                passed = self._builder.index_parameter(
                    f"{name}.{what}[{axis}]", 0, _INT64_MAX, None
                )
                if what == "shape" or not (is_empty or shape[axis] == 1):
                    is_equal = _core.apply("equal", _core.index(passed), _core.index(size))
                    self._builder.require(is_equal)
        self.order.append(position)
        self.integers += [*spec.shape, *layout]
        dtype = DTYPES[spec.dtype]
        return Array(self._builder.array_parameter(name, dtype, shape, strides, 2 * len(shape)))

    def number(self, scalar: Scalar) -> Number:
        if scalar.dtype == "int64":
            return Number(_core.index(self.expr(scalar.expr)))
        if scalar not in self._scalars:
            self._scalars[scalar] = self._builder.scalar_parameter(str(scalar.expr), scalar.dtype)
            self.order.append(scalar)
        return Number(self._scalars[scalar])

    def expr(self, size: Size) -> Expr:
        """Whatever is no polynomial, such as a quotient, is computed by the caller."""
        if type(size) is int or size.is_Integer:
            return Expr(int(size))
        if (size.is_Add or size.is_Mul) and all(part.is_integer for part in size.args):
            parts = map(self.expr, size.args)
            return sum(parts, Expr(0)) if size.is_Add else math.prod(parts, start=Expr(1))
        if size.is_Pow and size.exp.is_Integer and size.exp > 0:
            return math.prod([self.expr(size.base)] * int(size.exp), start=Expr(1))
        if size not in self._scalars:
            bounds = bound_sympy(
                size, {s: self._ranges[s] for s in size.free_symbols if s in self._ranges}
            )
            most = LARGEST_SYMBOL if size.is_Symbol else _INT64_MAX // 2
            low, high = int(max(bounds.lower, -most)), int(min(bounds.upper, most))
            self._scalars[size] = self._builder.index_parameter(str(size), low, high, None)
            self.order.append(Scalar(size, "int64"))
            self.integers.append(size)
        found: Expr = self._scalars[size]
        return found
