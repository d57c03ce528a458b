"""From the forms of a program's returns to the outputs of one C function."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from levada import _core, _rebuilding
from levada._reader.values import INT64_MAX, NUMBER_DTYPES
from levada._standalone.model import TEXT, Type

ROOT = "result"
_MOST_OUTCOMES = 1024
_IS_NONE = " is None"
_ADVICE = "return arrays, numbers, strings and None, or tuples and dicts of those"


class Leaf(NamedTuple):
    """An output's value on one path: a literal, or the operands from `cell` on."""

    type: Type
    cell: int | None = None
    literal: Any = None
    length_cell: int | None = None  # of a list, whose array may have more room


class Outcome(NamedTuple):
    """One way for a form to turn out."""

    choices: tuple[tuple[int, int], ...]  # a cell, and the option that it has picked
    leaves: dict[str, Leaf | None]  # None stands for None


class Returned(NamedTuple):
    outcomes: list[Outcome]
    references: list[int]  # the cells that hold one, whichever options are picked


def take_apart(form: "_core.Form") -> Returned:
    references: list[int] = []
    return Returned(_outcomes(form, ROOT, itertools.count(), references), references)


def _outcomes(form: Any, name: str, cells: Iterator[int], references: list[int]) -> list[Outcome]:
    def only(leaf: Leaf | None) -> list[Outcome]:
        return [Outcome((), {name: leaf})]

    def array(dtype: str, rank: int) -> Leaf:
        first, *_ = itertools.islice(cells, 1 + 2 * rank)
        references.append(first)
        return Leaf(Type(dtype, rank), first)

    match form:
        case ("scalar", kind):
            return only(Leaf(Type(NUMBER_DTYPES[kind]), next(cells)))
        case ("array", dtype, rank, *_):
            return only(array(dtype, rank))
        case ("same", tuple() as items):
            return _outcomes(("tuple", [("same", item) for item in items]), name, cells, references)
        case ("same", value):
            return only(None if value is None else _literal(value, name))
        case ("choice", options):
            cell = next(cells)
            return [
                Outcome(((cell, number), *outcome.choices), outcome.leaves)
                for number, option in enumerate(options)
                for outcome in _outcomes(option, name, cells, references)
            ]
        case ("call", maker, [("scalar", _), ("array", dtype, 1, *_)]) if _makes_numbers(maker):
            length = next(cells)
            return only(array(dtype, 1)._replace(length_cell=length))
    found = [Outcome((), {})]
    for suffix, item in _fields(form, name):
        later = _outcomes(item, name + suffix, cells, references)
        if len(found) * len(later) > _MOST_OUTCOMES:
            raise _core.Refusal(f"its results can have more than {_MOST_OUTCOMES} sets of types")
        found = [Outcome(a.choices + b.choices, a.leaves | b.leaves) for a in found for b in later]
    return found


def _makes_numbers(maker: Any) -> bool:
    """Whether it makes a list of the first elements of its one column."""
    if not isinstance(maker, functools.partial) or maker.func is not _rebuilding.from_columns:
        return False
    _, items = maker.args[0]
    return len(items) == 1 and items[0][0] == "number"


def _fields(form: Any, name: str) -> list[tuple[str, Any]]:
    match form:
        case ("tuple" | "list", items):
            return [(f"[{position}]", item) for position, item in enumerate(items)]
        case ("call", functools.partial(args=[kind]), [("tuple", items)]) if hasattr(
            kind, "_fields"
        ):
            return [(f".{field}", item) for field, item in zip(kind._fields, items, strict=True)]
        case ("call", maker, [("tuple", pairs)]) if _makes_record(maker):
            if all(key[0] == "same" for _, (key, _) in pairs):
                spelling = "[{!r}]" if maker is dict else ".{}"
                return [(spelling.format(key[1]), item) for _, (key, item) in pairs]
    raise _core.Refusal(f"`{name}` is an object that only Python can make; {_ADVICE}")


def _makes_record(maker: Any) -> bool:
    return maker is dict or getattr(maker, "func", None) is _rebuilding.instance


def _literal(value: Any, name: str) -> Leaf:
    if type(value) is str and "\0" not in value:
        return Leaf(Type(TEXT), literal=value)
    if type(value) not in NUMBER_DTYPES or (type(value) is int and abs(value) > INT64_MAX):
        raise _core.Refusal(f"`{name}` is a constant that C has no type for; {_ADVICE}")
    return Leaf(Type(NUMBER_DTYPES[type(value)]), literal=value)


def outputs_for(outcomes: Iterable[Outcome]) -> dict[str, Type]:
    """Numbers take their common type. What is None on some paths gets a flag."""
    paths = [outcome.leaves for outcome in outcomes]
    leaves: dict[str, list[Leaf]] = {}
    for path in paths:
        for name, leaf in path.items():
            leaves.setdefault(name, []).extend([leaf] if leaf else [])
    outputs: dict[str, Type] = {}
    for name, found in leaves.items():
        if found or any(_is_within(other, name) and leaves[other] for other in leaves):
            if any(name in path and path[name] is None for path in paths):
                outputs[name + _IS_NONE] = Type("bool")
        if not found:
            continue
        if not all(name in path or _is_none(path, name) for path in paths):
            raise _core.Refusal(f"only some of its returns have a `{name}`; give them one shape")
        outputs[name] = _common_type(found, name)
    return outputs


def leaf_for(output: str, outcome: Outcome) -> Leaf | None:
    if output.endswith(_IS_NONE):
        return Leaf(Type("bool"), literal=_is_none(outcome.leaves, output.removesuffix(_IS_NONE)))
    return outcome.leaves.get(output)


def _is_within(inner: str, outer: str) -> bool:
    return inner.startswith((outer + "[", outer + "."))


def _is_none(path: dict[str, Leaf | None], name: str) -> bool:
    return any(
        leaf is None and (name == outer or _is_within(name, outer)) for outer, leaf in path.items()
    )


def _common_type(leaves: list[Leaf], name: str) -> Type:
    types = sorted({leaf.type for leaf in leaves}, key=str)
    if len(types) == 1:
        return types[0]
    if all(each.rank is None and each.dtype not in (TEXT, "float16") for each in types):
        # As in NumPy, a Python constant adapts to the others, if it fits them.
        common = np.result_type(*(each.dtype for each in types))
        computed = [leaf.type.dtype for leaf in leaves if leaf.cell is not None]
        narrow = np.result_type(*computed) if computed else common
        constants = (leaf.literal for leaf in leaves if leaf.cell is None)
        return Type((narrow if all(_fits(each, narrow) for each in constants) else common).name)
    raise _core.Refusal(
        f"`{name}` may be {' or '.join(map(str, types))}, and C needs one type for it"
    )


def _fits(constant: Any, dtype: np.dtype[Any]) -> bool:
    if np.result_type(constant, dtype) != dtype:
        return False
    try:
        with np.errstate(over="ignore"):
            kept = dtype.type(constant).item()
    except OverflowError:
        return False
    return bool(kept == constant) or (isinstance(constant, float) and math.isnan(constant))
