"""Arguments, and all that is reached from them or from the function: what a later call must match.

Each input is a step, which says where it is found and how it is recognized. A step finds its object
in that of an earlier step, so a variant serves all calls of the same structure, and holds on to
none of their objects.
"""

from __future__ import annotations

import enum
import itertools
import sys
import types
import zlib
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

import numpy as np

from levada import _core, _library
from levada._history import Policy
from levada._reader.context import Reader
from levada._reader.numbers import is_huge
from levada._reader.parameters import Parameters, objection_to
from levada._reader.registry import primitive_for
from levada._reader.source import is_readable
from levada._reader.values import (
    NUMBER_DTYPES,
    Array,
    Dict,
    Fixed,
    Foreign,
    Instance,
    List,
    Range,
    Scalar,
    from_index,
    is_known,
    is_plain_enum,
)
from levada._sources import UNBOUND, fetch

ABSENT = UNBOUND
MAX_ITEMS = 256
MAX_NESTING = 16
MAX_STEPS = 4096
_FROM_OUTSIDE = (
    "compiled code cannot change a list or dict that comes from outside it; use an array"
)
_LITERALS = (bool, str, bytes, types.NoneType, types.EllipsisType)
_UNCHANGING = (
    type,
    types.ModuleType,
    types.NotImplementedType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    np.dtype,
    np.vectorize,
    np.ufunc,
    np.finfo,
    np.iinfo,
    type(np.sum),
)
_INDEX_TRICKS = (np.r_, np.c_, np.s_, np.index_exp, np.mgrid, np.ogrid)
# The reader knows these types, and would take a subclass for its base.
_BUILT_IN = (int, float, complex, str, bytes, tuple, list, dict, slice, frozenset, np.generic)

Adopter = TypeVar("Adopter", bound=Callable[[Reader, Instance], Any])
_ADOPTERS: dict[type, Callable[[Reader, Instance], Any]] = {}


def input_type(*kinds: type) -> Callable[[Adopter], Adopter]:
    """Registers how inputs of exactly these types become values of the reader.

    The function gets the reader of the entry function and the input as an `Instance`, once for each
    distinct object, and returns the value that stands for it. It reads the object through
    `r.inputs.attribute(instance, "a", "b")`, which gives the value of `instance.a.b` as an input of
    its own: fetched again at each call, by `getattr`. `instance.sample` is the object of the call
    at hand, and nothing may be concluded from it that the steps do not check. Returning the value
    from compiled code returns the caller's object. The function must write no code, since a global
    may first be met within a branch.

    The function may also return the instance itself. Methods that are registered with `implements`
    or `primitive` are found through its type, with or without a registration here.
    """

    def register(adopter: Adopter) -> Adopter:
        _ADOPTERS.update(dict.fromkeys(kinds, adopter))
        return adopter

    return register


class Inputs:
    def __init__(self, r: Reader, policy: Policy, arguments: tuple[Any, ...]) -> None:
        self.steps: list[tuple[_core.Source, _core.Pattern]] = []
        self.samples: list[Any] = []  # what each step finds in the call at hand
        self.fixed: dict[str, int] = {}
        self.has_effects = False  # whether a run may act on anything outside but its arrays
        # Arrays that the code may not write, each with the cause for a refusal if it does.
        self.unchanging: list[tuple[Array, str]] = []
        self._r = r
        self._policy = policy
        self._arguments = arguments
        self._parameters = Parameters(r.builder, policy, self.fixed)
        self.arrays = self._parameters.arrays
        self.integers = self._parameters.integers
        self._by_source: dict[Hashable, Any] = {}
        # These are keyed by `id`. `samples` and the entries keep the objects alive.
        self._holders: dict[int, int] = {}
        self._distinct: dict[int, tuple[int, Any]] = {}
        self._origins: dict[int, tuple[int, Any]] = {}
        self._peers: dict[Hashable, list[int]] = {}  # the steps with one type, or with equal code

    def entry(self, function: types.FunctionType) -> None:
        self._function(("constant", function), function)

    def argument(self, position: int, name: str) -> Any:
        return self._adopt(("argument", position), name)

    def hidden(self, source: _core.Source, name: str, *, may_fold: bool = True) -> Any:
        """Something that is looked up again at each call. `source` has an object as its holder."""
        kind, holder, *key = source
        if type(holder) is types.FunctionType and key == ["__code__"]:
            if id(holder) in self._distinct:
                return holder.__code__  # its own step checks that
        located = kind, self._step_of_holder(holder), *key
        if located not in self._by_source:
            self._by_source[located] = self._adopt(located, name, may_fold=may_fold)
        return self._by_source[located]

    def attribute(self, instance: Instance, *names: str) -> Any:
        value: Any = instance
        for name in names:
            if isinstance(value, Instance):
                value = self.hidden(("attribute", value, name), f"{value.name}.{name}")
            else:
                value = getattr(value, name)  # a field of a named tuple
        return value

    def lock(self, instance: Instance, find: Callable[[Any], Any]) -> None:
        """Makes each run hold the lock that `find` gives for the object."""
        self.has_effects = True
        self._step(("through", instance.step, find), find(instance.sample), "lock")

    def namespace(self, instance: Instance) -> dict[str, Any]:
        """An instance's `__dict__`, as a holder."""
        own: dict[str, Any] = vars(instance.sample)
        self._hold(("attribute", instance.step, "__dict__"), own)
        return own

    def origin(self, value: Any) -> int | None:
        """The step that found the object for which a value stands, if one did."""
        return self._origins.get(id(value), (None,))[0]

    def strides_of(self, array: Array) -> list[_core.Expr]:
        """As Python sees them: an input keeps the caller's, on axes of extent 1 too."""
        passed = (given.strides for given in self.arrays if given.array is array)
        return next(passed, None) or self._r.builder.strides(array.view)

    def overlapping_pairs(self) -> Iterator[tuple[int, int, bool]]:
        for (i, first), (j, second) in itertools.combinations(enumerate(self.arrays), 2):
            yield i, j, np.may_share_memory(first.sample, second.sample)

    def _step(self, source: _core.Source, sample: Any, *pattern: Any) -> int:
        if source[0] == "attribute":  # Python's cache of attributes needs interned names
            source = *source[:2], sys.intern(source[2])
        self.steps.append((source, pattern))
        self.samples.append(sample)
        return len(self.steps) - 1

    def _step_of_holder(self, holder: Any) -> int:
        if isinstance(holder, Instance):
            return holder.step
        if id(holder) not in self._holders:
            self._holders[id(holder)] = self._step(("constant", holder), holder, "any")
        return self._holders[id(holder)]

    def _hold(self, source: _core.Source, sample: Any) -> None:
        """Makes an object a holder, so that what is read from it comes from its counterpart."""
        if id(sample) in self._holders:
            self._step(source, sample, "again", self._holders[id(sample)])
        else:
            self._holders[id(sample)] = self._step(source, sample, "object", type(sample), ())

    def _stands_for(self, step: int, value: Any) -> Any:
        self._origins[id(value)] = step, value
        return value

    def _adopt(
        self, source: _core.Source, name: str, depth: int = 0, *, may_fold: bool = False
    ) -> Any:
        sample = fetch(source, self._arguments, self.samples)
        kind = type(sample)
        if sample is ABSENT:
            self._step(source, sample, "absent")
            return ABSENT
        if id(sample) in self._distinct:
            step, value = self._distinct[id(sample)]
            self._step(source, sample, "again", step)
            return value
        if _stands_for_itself(sample) or (may_fold and self._folds(sample, name)):
            self._holders.setdefault(id(sample), self._step(source, sample, "same", sample))
            return Range(sample.start, sample.stop, sample.step) if kind is range else sample
        if objection := self._objection_to(sample, name, depth):
            step = self._step(source, sample, "object", kind, ())
            return self._stands_for(step, Foreign(objection))
        if kind is np.ndarray:
            dtype, is_writable = sample.dtype.name, sample.flags.writeable
            self._step(source, sample, "array", dtype, sample.ndim, is_writable)
            array = self._parameters.array(sample, name)
            if not sample.flags.aligned:  # the code gets a copy
                cause = f"`{name}` is unaligned, and may be written; pass `{name}.copy()`"
                self.unchanging.append((array, cause))
            return array
        if kind in NUMBER_DTYPES:
            self._step(source, sample, "scalar", kind)
            return self._number(sample, name)
        if issubclass(kind, (tuple, list, dict)):
            return self._container(source, sample, name, depth)
        if kind is types.FunctionType:
            return self._function(source, sample)
        step = self._distinguish(source, sample, "object", kind)
        value = self._stands_for(step, Instance(kind, name, step, sample))
        self._distinct[id(sample)] = step, value
        if kind in _ADOPTERS:
            value = _ADOPTERS[kind](self._r, value)
            self._distinct[id(sample)] = step, value
        return value if is_known(value) else self._stands_for(step, value)

    def _folds(self, sample: Any, name: str) -> bool:
        """A tuple of constants is folded into the code until it is seen to change."""
        if type(sample) is int:
            return is_huge(sample)
        if type(sample) is not tuple or not _is_constant(sample):
            return False
        if len(sample) > MAX_ITEMS:
            return True
        checksum = zlib.crc32(ascii([_summary(item) for item in sample]).encode())
        self.fixed[name] = checksum
        return self._policy.folds(name, checksum)

    def _objection_to(self, sample: Any, name: str, depth: int) -> str | None:
        kind = type(sample)
        if issubclass(kind, np.ndarray):
            return objection_to(sample, name)
        if is_huge(sample):
            return f"`{name}` does not fit in 64 bits, the limit in compiled code"
        if kind in (tuple, list, dict) or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
            if len(sample) > MAX_ITEMS or depth > MAX_NESTING or len(self.steps) > MAX_STEPS:
                return (
                    f"`{name}` passes the limits for a {kind.__name__}: {MAX_ITEMS} items, "
                    f"{MAX_NESTING} levels, and {MAX_STEPS} inputs in all; use an array"
                )
            if kind is dict and not all(map(_is_constant, sample)):
                return f"the keys of `{name}` must be strings, numbers, enums or tuples of those"
        elif kind not in NUMBER_DTYPES:
            if issubclass(kind, _BUILT_IN) or hasattr(kind, "__index__"):
                return f"`{name}` is a '{kind.__name__}', which compiled code does not take here"
        return None

    def _number(self, sample: Any, name: str) -> Any:
        kind = type(sample)
        if (dtype := NUMBER_DTYPES[kind]) != "int64":
            real = float(sample) if dtype == "float64" else None
            return Scalar(self._r.builder.scalar_parameter(name, dtype, real), kind)
        index = self._parameters.index(name, int(sample))
        return from_index(index) if kind is int else Scalar(_core.index(index), kind)

    def _container(self, source: _core.Source, sample: Any, name: str, depth: int) -> Any:
        kind = type(sample)
        if kind is dict:
            keys = tuple(sample)
            step = self._step(source, sample, "keys", keys)
            pairs = [
                (key, self._adopt(("item", step, key), f"{name}[{_summary(key)!r}]", depth + 1))
                for key in keys
            ]
            return self._stands_for(step, Dict(-1, _FROM_OUTSIDE, tuple(pairs)))
        step = self._step(source, sample, "sized", kind, len(sample))
        items = [
            self._adopt(("index", step, k), f"{name}[{k}]", depth + 1) for k in range(len(sample))
        ]
        if kind is list:
            return self._stands_for(step, List(-1, _FROM_OUTSIDE, Fixed(items)))
        return tuple.__new__(kind, items)

    def _function(self, source: _core.Source, sample: types.FunctionType) -> types.FunctionType:
        """The sample stands for any function with its code, since all else in it is an input."""
        step = self._distinguish(source, sample, "function", sample.__code__)
        self._distinct[id(sample)] = step, sample
        self._holders[id(sample)] = step
        self._hold(("globals", step), sample.__globals__)
        for position, cell in enumerate(sample.__closure__ or ()):
            self._hold(("closure", step, position), cell)
        defaults = "attribute", step, "__kwdefaults__"
        if sample.__kwdefaults__:
            self._hold(defaults, sample.__kwdefaults__)
        elif sample.__code__.co_kwonlyargcount:
            self._step(defaults, sample.__kwdefaults__, "same", sample.__kwdefaults__)
        self._stands_for(step, sample)
        return sample

    def _distinguish(self, source: _core.Source, sample: Any, tag: str, common: Any) -> int:
        """A step whose object is none of those that look like it, so that `is` can be decided."""
        peers = self._peers.setdefault(common if tag == "function" else id(common), [])
        peers.append(self._step(source, sample, tag, common, tuple(peers)))
        return peers[-1]


def _stands_for_itself(value: Any) -> bool:
    kind = type(value)
    if kind in (*_LITERALS, range) or issubclass(kind, _UNCHANGING):
        return True
    if issubclass(kind, enum.Enum):
        return is_plain_enum(value) or not issubclass(kind, _BUILT_IN)
    if kind is slice:
        return _is_constant((value.start, value.stop, value.step))
    if kind is frozenset:
        return all(map(_is_constant, value))
    if primitive_for(value) or _library.implementation_of(value) is not None:
        return True
    if kind is types.BuiltinFunctionType:
        return isinstance(value.__self__, (types.ModuleType, types.NoneType))
    if kind is types.FunctionType:
        return not is_readable(value)
    return any(value is trick for trick in _INDEX_TRICKS)


def _is_constant(value: Any, depth: int = 0) -> bool:
    kind = type(value)
    if kind is tuple:
        return depth <= MAX_NESTING and all(_is_constant(item, depth + 1) for item in value)
    is_plain = kind in _LITERALS or kind in NUMBER_DTYPES or issubclass(kind, (type, np.dtype))
    return is_plain or is_plain_enum(value)


def _summary(constant: Any) -> Any:
    """Something that can be printed, which an int of thousands of digits cannot."""
    if type(constant) is tuple:
        return tuple(map(_summary, constant))
    return hash(constant) if type(constant) is int and constant.bit_length() > 64 else constant
