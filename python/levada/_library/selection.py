"""Taking elements by position or by mask, and putting them back."""

from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.conversion import as_index_array
from levada._library.flat import as_positions, confined
from levada._library.intrinsics import iota
from levada._library.parts import along, axis_of, into, lying_along


def _in_c_order(result: Any) -> Any:
    return np.asarray(result, order="C") if np.ndim(result) else result[()]


@implements(np.take, np.ndarray.take)
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
    source = np.ravel(a) if axis is None else np.atleast_1d(a)
    k = axis_of(axis or 0, source.ndim)
    result = source[along(k, confined(np.asarray(as_positions(indices)), source.shape[k], mode))]
    if out is not None and not np.can_cast(out.dtype, source.dtype):
        raise TypeError("Cannot cast the output of take according to the rule 'safe'")
    return into(out, result.copy() if np.ndim(result) else result)


def _along_axis(a: Any, indices: Any, axis: Any) -> Any:
    """The subscript that pairs `indices` with the positions on the other axes."""
    k = axis_of(axis, a.ndim)
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if indices.ndim != a.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return tuple(
        indices if other == k else lying_along(iota(a.shape[other]), other, a.ndim)
        for other in range(a.ndim)
    )


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    source = np.ravel(arr) if axis is None else np.asarray(arr)
    return source[_along_axis(source, np.asarray(indices), axis or 0)]


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    if axis is None:
        raise Refusal("np.put_along_axis is not supported with axis=None; use np.put")
    arr[_along_axis(arr, indices, axis)] = values


@implements(np.compress)
def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    return take(a, np.flatnonzero(condition), axis, out)


@implements(np.ndarray.compress)
def _compress_method(a: Any, /, condition: Any, axis: Any = None, out: Any = None) -> Any:
    return compress(condition, a, axis, out)


@implements(np.extract)
def extract(condition: Any, arr: Any) -> Any:
    return take(arr, np.flatnonzero(condition))


def _mask_and_values(a: Any, mask: Any, values: Any) -> Any:
    if not isinstance(a, np.ndarray):
        raise TypeError("the first argument must be a numpy.ndarray")
    if np.size(mask) != a.size:
        raise ValueError("mask and data must be the same size")
    if isinstance(values, np.ndarray):
        values = values.astype(a.dtype, casting="safe", copy=False)
    return np.asarray(mask, bool).reshape(a.shape), np.asarray(values, a.dtype).ravel()


@implements(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    chosen, values = _mask_and_values(arr, mask, vals)
    if len(values):
        arr[chosen] = values[iota(len(arr[chosen])) % len(values)]
    elif chosen.any():
        raise ValueError("Cannot insert from an empty array!")


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    chosen, source = _mask_and_values(a, mask, values)
    if len(source) == a.size:
        a[...] = np.where(chosen, source.reshape(a.shape), a)
    elif len(source):
        a[...] = np.where(chosen, source[iota(a.size) % len(source)].reshape(a.shape), a)


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, np.ndarray):
        raise TypeError("copyto() argument 1 must be a numpy.ndarray")
    if type(src) in (int, float, complex) and np.result_type(dst, src) == dst.dtype:
        if casting in ("no", "equiv"):
            raise Refusal("np.copyto is not supported on a Python number with so strict a rule")
        source = np.asarray(src, dst.dtype)
    else:
        source = np.asarray(src).astype(dst.dtype, casting=casting, copy=False)
    if where is True:
        dst[...] = source
        return
    if isinstance(where, np.ndarray) and where.dtype != bool:
        raise TypeError("Cannot cast the mask to dtype('bool') according to the rule 'safe'")
    filled = np.empty_like(dst)
    filled[...] = source
    dst[...] = np.where(np.broadcast_to(np.asarray(where, bool), dst.shape), filled, dst)


def _as_choices(choices: Any) -> Any:
    """Arrays of the common dtype, to which Python's numbers adapt."""
    given = [c if type(c) in (int, float, complex) else np.asarray(c) for c in choices]
    kind = np.result_type(*given)
    return [np.asarray(choice).astype(kind, copy=False) for choice in given]


@implements(np.choose)
def choose(a: Any, choices: Any, out: Any = None, mode: Any = "raise") -> Any:
    if len(choices) == 0:
        raise ValueError("0-length sequence.")
    picks = confined(np.asarray(a).astype(np.intp, casting="safe"), len(choices), mode)
    if np.any((picks < 0) | (picks >= len(choices))):
        raise ValueError("invalid entry in choice array")
    if isinstance(choices, np.ndarray):
        picks = picks + np.zeros(choices.shape[1:], np.intp)
        rank = choices.ndim - 1
        grid = [lying_along(iota(choices.shape[1 + axis]), axis, rank) for axis in range(rank)]
        return into(out, _in_c_order(choices[(picks, *grid)]))
    options = _as_choices(choices)
    result = options[0]
    for position, option in enumerate(options):
        result = np.where(picks == position, option, result)
    return into(out, _in_c_order(result))


@implements(np.ndarray.choose)
def _choose_method(a: Any, /, *choices: Any, out: Any = None, mode: Any = "raise") -> Any:
    return choose(a, choices[0] if len(choices) == 1 else choices, out, mode)


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError("there must be one choice for each condition, and at least one")
    *options, result = _as_choices([*choicelist, default])
    for condition in condlist:
        if np.asarray(condition).dtype != bool:
            raise TypeError("invalid entry in condlist: should be boolean ndarray")
    for condition, option in zip(tuple(condlist)[::-1], options[::-1]):
        result = np.where(condition, option, result)
    return np.asarray(result, order="C")


@implements(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    x = np.asarray(x)
    is_single = np.ndim(condlist) == 0 or (np.ndim(condlist) == 1 and x.ndim != 0)
    conditions = [np.asarray(each, bool) for each in ((condlist,) if is_single else condlist)]
    if len(funclist) == len(conditions) + 1:
        covered = conditions[0]
        for condition in conditions[1:]:
            covered = covered | condition
        conditions.append(np.asarray(~covered))
    if len(funclist) != len(conditions):
        raise ValueError("there must be one function for each condition, or one more")
    result = np.zeros_like(x)
    for condition, piece in zip(conditions, funclist):
        if not callable(piece):
            result[condition] = piece
        elif condition.any():
            result[condition] = piece(x[condition], *args, **kw)
    return result


@implements(np.argwhere)
def argwhere(a: Any) -> Any:
    if np.ndim(a) == 0:
        return argwhere(np.atleast_1d(a))[:, :0]
    return np.array(np.nonzero(a)).T


@implements(np.ix_)
def ix_(*args: Any) -> Any:
    grid: Any = ()
    for axis, given in enumerate(args):
        vector = as_index_array(given)
        if vector.ndim != 1:
            raise ValueError("Cross index must be 1 dimensional")
        grid += (
            lying_along(vector.nonzero()[0] if vector.dtype == bool else vector, axis, len(args)),
        )
    return grid


@implements(np.ndarray.tolist)
def tolist(a: Any, /) -> Any:
    return [tolist(item) for item in a] if a.ndim else a.item()
