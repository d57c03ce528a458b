"""What the reader computes with.

What is known at compile time stands for itself: numbers, None, strings, dtypes, functions, modules.
Tuples and slices may hold any value. The classes here stand for the rest.
"""

from __future__ import annotations

import ast
import collections
import dataclasses
import enum
import functools
import itertools
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from levada import _core
from levada._core import Expr, Refusal, Value, View
from levada._sources import UNBOUND as UNBOUND
from levada._sources import Unbound as Unbound

if TYPE_CHECKING:
    from levada._reader.boxes import Group
    from levada._reader.kinds import Kind
    from levada._reader.scopes import Frame

CLOCK = itertools.count()  # orders arrays, frames and mutable objects by age
INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
TRUE, FALSE = _core.literal(True, "bool"), _core.literal(False, "bool")
_HARMLESS = ("__new__", "__init__", "__repr__", "__str__")

PYTHON_NUMBERS: dict[type, str] = {
    bool: "bool",
    int: "int64",
    float: "float64",
    complex: "complex128",
}
NUMBER_DTYPES = PYTHON_NUMBERS | {np.dtype(c).type: np.dtype(c).name for c in "?bhilqBHILQefdFD"}
NUMPY_TYPES: dict[str, type] = {name: np.dtype(name).type for name in NUMBER_DTYPES.values()}
SHARED = (
    "this dict or object cannot be changed here, because it is reached in two ways that compiled "
    "code cannot keep in step; finish building it before storing it or passing it to a recursive "
    "function"
)


class Reread(Exception):
    """Something has been learned that changes code already written."""


@dataclasses.dataclass(frozen=True, eq=False)
class Scalar:
    """A Python or NumPy number that is known only at run time. `value` reads no memory."""

    value: Value
    type: type
    # The same number as a float, where that is at hand. It lets a variable that starts as `0` or
    # `0.0` and then holds NumPy floats live in one register.
    widened: Value | None = None


# Whether an array can be written. A "stretched" one can, but only by Python: its elements overlap.
Access = bool | Literal["stretched"]


@dataclasses.dataclass(eq=False)
class Array:
    view: View
    writable: Access = True
    is_view: bool = False  # surely not the object that the caller passed
    has_twins: bool = False  # another `Array` may stand for the same object
    born: int = dataclasses.field(default_factory=lambda: next(CLOCK))

    @property
    def dtype(self) -> str:
        return self.view.dtype

    @property
    def rank(self) -> int:
        return len(self.view.shape)

    def viewed(self, view: View) -> Array:
        return Array(view, self.writable, is_view=True)


@dataclasses.dataclass(frozen=True, eq=False)
class Union:
    """A value whose type depends on the path taken. Exactly one option's condition is true."""

    options: tuple[tuple[Value, Any], ...]


@dataclasses.dataclass(eq=False)
class Mutable:
    """An object whose content is a variable of the reader's state, with the object as its key."""

    serial: int
    frozen: str | None = None  # why it must not change
    initial: Any = None  # the content of one that comes from outside, and is frozen
    is_stored: bool = False  # whether it has been put in another
    is_loaded: bool = False  # whether it was read back from memory


class List(Mutable):
    """Its content is a `Fixed`, a `Growable` or a `Boxed`."""


@dataclasses.dataclass(eq=False)
class Flat(Mutable):
    """`array.flat`. Its content is 0, and None once it has been iterated over."""

    array: Array = dataclasses.field(kw_only=True)


class Dict(Mutable):
    """Its content is a tuple of (key, value) pairs, with keys known at compile time."""


class OwnObject(Mutable):
    """Its content is a tuple of (name, value) pairs. Each of the user's classes has a subclass."""


class Wrapper(OwnObject):
    """A built-in sequence that is kept as one other value, which programs cannot reach."""


class LongTuple(Wrapper):
    """A tuple whose length is known only at run time. It wraps a list that never changes."""


class Deque(Wrapper):
    """It wraps the ring that `_library.deques` keeps."""


@functools.lru_cache(maxsize=1024)  # it keeps the user's classes alive
def own_object_type(kind: type) -> type[OwnObject]:
    return type(kind.__name__, (OwnObject,), {"__module__": __name__, "stands_for": kind})


class SilentErrors:
    """An `np.errstate` that changes nothing but warnings, which compiled code never gives."""


class Fixed(tuple[Any, ...]):
    """The items of a list whose length is known."""


@dataclasses.dataclass(frozen=True, eq=False)
class Growable:
    """The items of a list in memory: a column for each leaf of the items' kind."""

    element: Kind
    length: Expr
    capacity: Expr
    columns: tuple[View, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class Boxed:
    """A `Growable` that is itself in memory. See `boxes`."""

    group: Group
    sizes: View  # the length and the capacity
    columns: View  # of references


@dataclasses.dataclass(frozen=True, eq=False)
class Range:
    start: Any
    stop: Any
    step: Any


@dataclasses.dataclass(frozen=True, eq=False)
class Closure:
    """A function defined in the code being read."""

    node: ast.FunctionDef | ast.Lambda
    parent: Frame
    defaults: dict[str, Any]


@dataclasses.dataclass(frozen=True, eq=False)
class Method:
    function: Any
    receiver: Any


@dataclasses.dataclass(frozen=True, eq=False)
class Deferred:
    """An object that Python makes from run-time values once compiled code has ended."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    type: type


@dataclasses.dataclass(frozen=True)
class Unusable:
    """Harmless until the program uses it."""

    cause: str


@dataclasses.dataclass(frozen=True, eq=False)
class Instance:
    """An object from outside. Later calls may bring any other of its type."""

    type: type
    name: str
    step: int
    sample: Any  # the object in the call at hand


@dataclasses.dataclass(frozen=True, eq=False)
class Derived:
    """What a library makes of an input without computing anything, such as a sparse transpose."""

    type: type
    source: Instance
    changes: tuple[bool, ...]  # their meaning is the library's


@dataclasses.dataclass(frozen=True, eq=False)
class Foreign:
    """An input that can only be handed on, or returned. Even to ask for its type is refused."""

    cause: str


SEQUENCES = (tuple, List, Range, Wrapper)  # what NumPy makes an array of, item by item


def is_plain_enum(value: Any) -> bool:
    """Whether `value` is a member of an enum whose operators are all Python's own."""
    return issubclass(type(value), enum.Enum) and not any(
        name.startswith("__") and name not in _HARMLESS and isinstance(member, types.FunctionType)
        for kind in type(value).__mro__
        if kind.__module__ != "enum"
        for name, member in vars(kind).items()
        if getattr(member, "__module__", None) != "enum"
    )


def is_number(value: Any) -> bool:
    return isinstance(value, Scalar) or type(value) in NUMBER_DTYPES


def is_python_number(value: Any) -> bool:
    return type_of(value) in PYTHON_NUMBERS


def is_integral(value: Any) -> bool:
    """Whether `value` is a number that can index a sequence."""
    return issubclass(type_of(value), (int, np.integer))


def type_of(value: Any) -> type:
    if isinstance(value, (Scalar, Deferred, Derived, Instance)):
        return value.type
    if isinstance(value, Foreign):
        raise Refusal(value.cause)
    kind = type(value)
    is_stand_in = isinstance(value, (tuple, OwnObject)) and kind.__module__.startswith("levada.")
    usual = _STANDS_FOR.get(kind, kind)
    return getattr(kind, "stands_for", usual) if is_stand_in else usual


def type_name(value: Any) -> str:
    kind = type_of(value)
    return f"numpy.{kind.__name__}" if kind.__module__ == "numpy" else kind.__name__


def is_known(value: Any) -> bool:
    """Whether `value` and all within it stand for themselves."""
    if isinstance(value, tuple):
        return all(map(is_known, value))
    if isinstance(value, slice):
        return is_known((value.start, value.stop, value.step))
    return value is not UNBOUND and not type(value).__module__.startswith("levada._reader")


def options_of(value: Any) -> tuple[tuple[Value, Any], ...]:
    return value.options if isinstance(value, Union) else ((TRUE, value),)


def one_of(options: tuple[tuple[Value, Any], ...]) -> Any:
    """The inverse of `options_of`."""
    return options[0][1] if len(options) == 1 else Union(options)


def from_index(expr: Expr | int) -> Any:
    """A Python int."""
    constant = expr if isinstance(expr, int) else expr.constant
    return Scalar(_core.index(expr), int) if constant is None else constant


def number(value: Value, kind: type) -> Any:
    """A number of type `kind`, known at compile time if `value` is a literal."""
    literal = value.literal
    return Scalar(value, kind) if literal is None else kind(literal)


def numpy_result(result: View | Value) -> Any:
    return Array(result) if isinstance(result, View) else number(result, NUMPY_TYPES[result.dtype])


def less(left: Expr | int, right: Expr | int) -> Value:
    return _core.apply("less", _core.index(left), _core.index(right))


def less_equal(left: Expr | int, right: Expr | int) -> Value:
    return _core.apply("less_equal", _core.index(left), _core.index(right))


def equal(left: Expr | int, right: Expr | int) -> Value:
    return _core.apply("equal", _core.index(left), _core.index(right))


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    return _core.apply("select", condition, if_true, if_false)


_STANDS_FOR: dict[type, type] = {
    Array: np.ndarray,
    Flat: np.flatiter,
    List: list,
    LongTuple: tuple,
    Deque: collections.deque,
    Dict: dict,
    Range: range,
    SilentErrors: np.errstate,
    Closure: types.FunctionType,
    Method: types.MethodType,
}
