"""Elements, with Python's operators. They have one dtype, since promotion comes before."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from levada import _core
from levada._torch.writing import Index, expr, writer


def _binary(name: str, *, is_reflected: bool = False) -> Callable[[Number, Any], Number]:
    def method(self: Number, other: Any) -> Number:
        return ufunc(name, other, self) if is_reflected else ufunc(name, self, other)

    return method


class Number:
    def __init__(self, value: _core.Value) -> None:
        self.value = value

    @property
    def dtype(self) -> str:
        return self.value.dtype

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith("float")

    @property
    def literal(self) -> Any:
        return self.value.literal

    def to(self, dtype: str) -> Number:
        return Number(self.value.cast(dtype))

    def now(self) -> Number:
        """As it is here, whatever is written later."""
        return Number(writer().builder.let(self.value))

    def as_index(self) -> _core.Expr:
        return writer().builder.let_index(self.value)

    def equals(self, other: Any) -> Number:
        return ufunc("equal", self, other)

    def __neg__(self) -> Number:
        return ufunc("negative", self)

    def __abs__(self) -> Number:
        return ufunc("absolute", self)

    def __invert__(self) -> Number:
        return ufunc("invert", self)

    def __bool__(self) -> bool:
        raise TypeError("a number has no value until the code runs")

    __add__, __radd__ = _binary("add"), _binary("add", is_reflected=True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", is_reflected=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", is_reflected=True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", is_reflected=True)
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __and__, __or__ = _binary("bitwise_and"), _binary("bitwise_or")


def number(given: Any, dtype: str) -> Number:
    """Of a Python number, an index or another `Number`."""
    if isinstance(given, Number):
        return given.to(dtype)
    if isinstance(given, _core.Expr):
        return Number(_core.index(given).cast(dtype))
    return Number(_core.literal(given, dtype))


def as_index(given: Number | Index) -> _core.Expr:
    return given.as_index() if isinstance(given, Number) else expr(given)


def _values(operands: tuple[Any, ...]) -> list[_core.Value]:
    dtype = next((each.dtype for each in operands if isinstance(each, Number)), "int64")
    return [number(each, dtype).value for each in operands]


def ufunc(name: str, *operands: Any) -> Number:
    """NumPy's function of that name, in the dtype of the first `Number`."""
    return Number(_core.ufunc_formula(name, _values(operands)))


def tasklet(name: str, *operands: Any) -> Number:
    """An operation of the IR that NumPy lacks."""
    return Number(_core.apply(name, *_values(operands)))


def where(condition: Number | _core.Value, chosen: Any, other: Any) -> Number:
    test = condition.value if isinstance(condition, Number) else condition
    return Number(_core.apply("select", test, *_values((chosen, other))))


exp = functools.partial(ufunc, "exp")
log = functools.partial(ufunc, "log")
sqrt = functools.partial(ufunc, "sqrt")
tanh = functools.partial(ufunc, "tanh")
is_nan = functools.partial(ufunc, "isnan")
maximum = functools.partial(ufunc, "maximum")
minimum = functools.partial(ufunc, "minimum")
multiply_add = functools.partial(tasklet, "multiply_add")


def exp_of_negative(x: Number) -> Number:
    """The vector `exp` leaves its fast path where the result is zero, as it is under a mask."""
    vanishes = x < (-104 if x.dtype == "float32" else -746)
    return where(vanishes, 0, exp(where(vanishes, 0, x)))
