"""Named axes, their cross product, and overrides such as `N[pow2]=[16:28:4]`."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

MAX_STATES = 10_000
_MAX_EXPONENT = 62
_TOO_MANY = f"over the limit of {MAX_STATES:,} states"

# What stands for an axis's value in results. It is the same in every process.
Label = bool | int | float | str
Axes = dict[str, tuple[Any, ...]]


def label_of(value: Any) -> Label:
    if isinstance(value, (np.number, np.bool, np.str_)):
        value = value.item()
    if type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
        label: Label = value
        return label
    if isinstance(value, tuple):
        return f"({', '.join(str(label_of(item)) for item in value)})"
    if hasattr(value, "__name__"):
        return str(value.__name__)
    if isinstance(value, np.ndarray) or " at 0x" in str(value):
        raise TypeError(
            f"an axis cannot hold a {type(value).__name__}, which has no name to show; "
            "put names on the axis, and look them up in setup"
        )
    return str(value)


def describe(labels: Mapping[str, Label]) -> str:
    return ", ".join(f"{name}={label}" for name, label in labels.items())


def declared(axes: Mapping[str, Iterable[Any]]) -> Axes:
    if not isinstance(axes, Mapping) or not all(isinstance(name, str) for name in axes):
        raise TypeError(f"axes must be a dict from names to lists of values, not {axes!r:.60}")
    for name, values in axes.items():
        if isinstance(values, (str, bytes)) or not isinstance(values, Iterable):
            raise TypeError(f"the axis {name} must be a list of values, such as [{values!r}]")
    return {name: _checked(name, values) for name, values in axes.items()}


def cross_product(axes: Axes) -> list[dict[str, Any]]:
    if (count := math.prod(map(len, axes.values()))) > MAX_STATES:
        raise ValueError(f"the axes make {count:,} states, which is {_TOO_MANY}")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


class Override(NamedTuple):
    """New values for an axis, as words. What they mean depends on the values that it had."""

    name: str
    words: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Override":
        form = re.fullmatch(r"([^=\[\]]+)(\[pow2\] *)?=(.*)", text.strip())
        if not form:
            raise ValueError("it must look like N=5, N=[1,2], N=[0:10:5] or N[pow2]=[16:28:4]")
        values = form[3].strip()
        if values.startswith("[") != values.endswith("]"):
            raise ValueError("its brackets do not match")
        inside = values.removeprefix("[").removesuffix("]")
        if re.fullmatch(r"[-+.\deE_ ]*(:[-+.\deE_ ]*)+", inside):
            words = _range_in(inside)
        else:  # a comma within parentheses belongs to a tuple
            words = [word.strip() for word in re.findall(r"(?:\([^()]*\)|[^,])+", inside)]
        if not words or not all(words):
            raise ValueError("a value is missing")
        return cls(form[1].strip(), tuple(map(_power_of_two, words) if form[2] else words))

    def applied_to(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        known = {str(label_of(value)).replace(" ", ""): value for value in values}

        def value_of(word: str) -> Any:
            if (key := word.replace(" ", "")) in known:
                return known[key]
            try:
                return _like(values, word)
            except (ValueError, TypeError, SyntaxError):
                has = ", ".join(str(label_of(value)) for value in values[:8])
                raise ValueError(f"the axis {self.name} ({has}) cannot take {word!r}") from None

        return _checked(self.name, map(value_of, self.words))


def _checked(name: str, given: Iterable[Any]) -> tuple[Any, ...]:
    values = tuple(itertools.islice(given, MAX_STATES + 1))
    if not values:
        raise ValueError(f"the axis {name} has no values")
    if len(values) > MAX_STATES:
        raise ValueError(f"the axis {name} is {_TOO_MANY}")
    seen: set[Label] = set()
    for label in map(label_of, values):
        if label in seen:
            raise ValueError(f"the axis {name} has {label} twice")
        seen.add(label)
    return values


def _like(values: tuple[Any, ...], word: str) -> Any:
    def all_are(*kinds: type) -> bool:
        return all(isinstance(value, kinds) for value in values)

    if all_are(bool, np.bool):
        return bool(("false", "true").index(word.lower()))
    if all_are(int, np.integer):
        return int(word)
    if all_are(int, float, np.integer, np.floating):
        return float(word)
    if all_are(str):
        return word
    if all_are(np.dtype):
        return np.dtype(word)
    if all_are(type) and all(issubclass(value, np.generic) for value in values):
        return np.dtype(word).type
    raise ValueError(word)


def _range_in(text: str) -> list[str]:
    """Both ends count. Decimal arithmetic lets `0:0.3:0.1` reach its end."""
    from decimal import Decimal

    parts = text.split(":")
    try:
        first, last, step = map(Decimal, [*parts, "1"] if len(parts) == 2 else parts)
        steps = (last - first) / step
    except (ValueError, ArithmeticError):
        raise ValueError("a range is FIRST:LAST or FIRST:LAST:STEP, and no step is 0") from None
    if steps < 0:
        raise ValueError("the range is empty")
    if steps >= MAX_STATES:
        raise ValueError(f"the range is {_TOO_MANY}")
    return [str(first + count * step) for count in range(int(steps) + 1)]


def _power_of_two(word: str) -> str:
    if not word.isdecimal() or int(word) > _MAX_EXPONENT:
        raise ValueError(f"an exponent is a whole number from 0 to {_MAX_EXPONENT}, not {word}")
    return str(1 << int(word))
