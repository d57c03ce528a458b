"""Running a user's function over the elements or the lines of arrays."""

from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.layouts import memory_order, vectorized_parts
from levada._library.parts import axis_of, empty_in_order, inverse


@implements(np.apply_along_axis)
def apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    axis = axis_of(axis, np.ndim(arr))
    lines = np.moveaxis(arr, axis, -1)
    outer = lines.shape[:-1]
    if 0 in outer:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    origin: Any = (0,) * len(outer)
    first = np.asarray(func1d(lines[origin], *args, **kwargs))
    results: Any = np.empty_like(first, shape=outer + first.shape)
    results[(*origin, ...)] = first
    for index in np.ndindex(outer):
        if sum(index) > 0:
            results[(*index, ...)] = np.asarray(func1d(lines[index], *args, **kwargs))
    own = tuple(range(first.ndim))
    return np.moveaxis(results, [len(outer) + k for k in own], [axis + k for k in own])


@implements(np.vectorize)
def vectorize(
    pyfunc: Any,
    otypes: Any = None,
    doc: Any = None,
    excluded: Any = None,
    cache: bool = False,
    signature: Any = None,
) -> Any:
    if cache or signature is not None:
        raise Refusal("np.vectorize is not supported with `cache` or `signature`")
    fixed = () if excluded is None else tuple(excluded)

    def vectorized(*args: Any, **kwargs: Any) -> Any:
        given = dict([*enumerate(args), *kwargs.items()])
        keys = tuple([key for key in given if key not in fixed])

        def function(*values: Any) -> Any:
            actual = {key: values[keys.index(key)] if key in keys else given[key] for key in given}
            named = {key: actual[key] for key in kwargs}
            return pyfunc(*[actual[k] for k in range(len(args))], **named)

        if not keys:
            return function()
        return _mapped(function, [np.asarray(given[key]) for key in keys], otypes)

    return vectorized


@implements(np.vectorize.__call__)
def _call_vectorized(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    return vectorize(*vectorized_parts(self))(*args, **kwargs)


def _mapped(function: Any, arrays: Any, otypes: Any) -> Any:
    """The dtypes come from a trial on NumPy's scalars. The real calls get Python's."""
    if otypes is not None:
        return _mapped_as(function, arrays, tuple(otypes))
    for a in arrays:
        if a.size == 0:
            raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
    trial = function(*[a[(0,) * a.ndim] for a in arrays])
    samples = trial if isinstance(trial, tuple) else (trial,)
    return _mapped_as(function, arrays, tuple([np.asarray(sample).dtype for sample in samples]))


def _mapped_as(function: Any, arrays: Any, dtypes: Any) -> Any:
    shape, order = np.broadcast_shapes(*[a.shape for a in arrays]), memory_order(*arrays)
    stretched = [np.broadcast_to(a, shape) for a in arrays]
    results = [empty_in_order(shape, dtype, order) for dtype in dtypes]
    for position in np.ndindex(tuple([shape[axis] for axis in order])):
        index = tuple([position[k] for k in inverse(order)])
        values = function(*[a[index].item() for a in stretched])
        for result, value in zip(results, values if len(results) > 1 else (values,), strict=True):
            result[index] = value
    return tuple(results) if len(results) > 1 else results[0]
