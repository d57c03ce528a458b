"""NumPy's ufuncs, their methods, and its products."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import intrinsics, reductions, written_order
from levada._library.parts import into
from levada._reader import calls, numbers, operators, subscripts, ufuncs
from levada._reader.context import Reader
from levada._reader.primitives.numpy_core import (
    as_array,
    constants,
    dtype_of,
    flag,
    optional_dtype,
    order_of,
    output,
)
from levada._reader.registry import primitive
from levada._reader.values import (
    NUMBER_DTYPES,
    NUMPY_TYPES,
    Array,
    is_number,
    is_python_number,
    numpy_result,
    type_of,
)


def _ufunc(
    name: str,
    r: Reader,
    *args: Any,
    out: Any = None,
    dtype: Any = None,
    where: Any = True,
    casting: Any = "same_kind",
    order: Any = "K",
) -> Any:
    ufunc = getattr(np, name)
    operands, given = args[: ufunc.nin], args[ufunc.nin :]
    if len(operands) < ufunc.nin or len(given) > (ufunc.nout if out is None else 0):
        r.fail(TypeError, f"{name}() takes {ufunc.nin} to {ufunc.nargs} positional arguments")
    if out is None or out is ...:
        outs = given + (None,) * (ufunc.nout - len(given))
    elif len(outs := out if isinstance(out, tuple) else (out,)) != ufunc.nout:
        error = ValueError if isinstance(out, tuple) else TypeError
        r.fail(error, "'out' must be a tuple with one entry for each output")
    targets = [output(r, each) for each in outs]
    mask = None if where is True else ufuncs.array_or_number(r, where)
    kind, layout = optional_dtype(r, dtype), order_of(r, order, "K")
    if casting not in ("same_kind", "unsafe"):
        _check_casting(r, ufunc, operands, targets, kind, casting)
    if layout == "A":
        raise Refusal("a ufunc's order='A' is not supported; write 'C' or 'F'")
    options = ufuncs.Options(kind, mask, casting == "unsafe")

    def finished(result: Any, target: Array | None) -> Any:
        is_converted = out is ... or (target is None and layout != "K" and not is_number(result))
        return calls.call(r, np.asarray, [result, None, layout]) if is_converted else result

    if ufunc.nout == 1:
        return finished(ufuncs.apply(r, name, operands, targets[0], options), targets[0])
    # Both are computed before either is written, since an output may be an input too.
    parts = [ufuncs.apply(r, f"{name}[{k}]", operands, None, options) for k in range(ufunc.nout)]
    writing = ufuncs.Options(None, mask, options.unsafe)
    return tuple(
        ufuncs.apply(r, "positive", [part], target, writing) if target else finished(part, None)
        for part, target in zip(parts, targets, strict=True)
    )


def _check_casting(
    r: Reader,
    ufunc: np.ufunc,
    operands: Sequence[Any],
    targets: Sequence[Array | None],
    dtype: str | None,
    casting: Any,
) -> None:
    """NumPy itself says whether a strict rule allows the casts."""
    if not all(isinstance(operand, Array) or is_number(operand) for operand in operands):
        raise Refusal(f"casting={casting!r} is supported on arrays and numbers of one type alone")
    given = [
        type_of(each) if type_of(each) in (int, float, complex) else np.dtype(dtype_of(each))
        for each in operands
    ] + [target and np.dtype(target.dtype) for target in targets]
    wanted = {"signature": (None,) * ufunc.nin + (dtype,) * ufunc.nout} if dtype else {}
    r.evaluate(ufunc.resolve_dtypes, tuple(given), casting=casting, **wanted)


for _name in ufuncs.NAMES - {"where", "clip"}:
    primitive(getattr(np, _name), takes_unions=True)(functools.partial(_ufunc, _name))


def _name_of(r: Reader, ufunc: np.ufunc) -> str:
    """That of a ufunc whose method is called."""
    if ufunc.__name__ not in ufuncs.NAMES or getattr(np, ufunc.__name__) is not ufunc:
        raise Refusal(f"the methods of the ufunc {ufunc.__name__} are not supported")
    if ufunc.nout != 1:
        r.fail(ValueError, "only supported for functions returning a single value")
    return str(ufunc.__name__)


@primitive(np.ufunc.reduce)
def _reduce(
    r: Reader,
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = reductions.OMITTED,
    where: Any = True,
) -> Any:
    if initial is None and ufunc.identity is not None:
        raise Refusal("initial=None is not supported; leave it out")
    if isinstance(initial, Array):
        initial = operators.only_element(r, initial, ValueError, "`initial` must be a scalar")
    is_omitted = initial is None or initial is reductions.OMITTED
    result = r.arrays.reduce(
        _name_of(r, ufunc),
        as_array(r, array).view,
        None if axis is None else constants(r, axis, "`axis`"),
        flag(r, keepdims, "`keepdims`"),
        optional_dtype(r, dtype) or _accumulator_for(r, ufunc, array, out),
        None if is_omitted else ufuncs.to_scalar(r, initial),
        None if where is True else as_array(r, where).view,
    )
    total = numpy_result(result)
    if ufunc is np.add and not r.reorder and numbers.is_inexact(result.dtype):
        # The checks above stay, and the sum that they came with becomes dead code.
        room = calls.call(r, np.empty_like, [total])
        options = axis, keepdims, None if is_omitted else initial, where
        total = calls.call(r, written_order.exact_sum, [room, as_array(r, array), *options])
    return calls.call(r, into, [output(r, out), total])


@primitive(intrinsics.may_reorder)
def _may_reorder(r: Reader) -> bool:
    return r.reorder


def _accumulator_for(r: Reader, ufunc: np.ufunc, array: Any, out: Any) -> str | None:
    target = output(r, out)
    if target is None or ufunc.__name__.startswith("logical"):
        return None
    return np.promote_types(target.dtype, as_array(r, array).dtype).name


@primitive(np.ufunc.accumulate)
def _accumulate(
    r: Reader, ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    position = numbers.to_constant(r, axis, "`axis`")
    kind = optional_dtype(r, dtype) or _accumulator_for(r, ufunc, array, out)
    result = r.arrays.accumulate(_name_of(r, ufunc), as_array(r, array).view, position, kind)
    return calls.call(r, into, [output(r, out), Array(result)])


@primitive(np.ufunc.at)
def _at(r: Reader, ufunc: np.ufunc, a: Any, indices: Any, b: Any = None, /) -> None:
    name = _name_of(r, ufunc)
    if (b is None) != (ufunc.nin == 1):
        r.fail(ValueError, f"{name}.at() takes a second operand just if {name}() does")
    if not isinstance(a, Array):
        r.fail(TypeError, "first operand must be array")
    if a.writable is not True:
        raise Refusal("ufunc.at is not supported on a read-only or broadcast array")
    operand = None if b is None else as_array(r, b).view
    r.arrays.update_at(name, a.view, subscripts.of_array(r, indices), operand)


@primitive(np.where, takes_unions=True)
def _where(r: Reader, condition: Any, /, *choices: Any) -> Any:
    if not choices:
        return calls.call(r, np.nonzero, [condition])
    if len(choices) != 2:
        r.fail(ValueError, "either both or neither of x and y should be given")
    return calls.call(r, np.asarray, [ufuncs.apply(r, "where", [condition, *choices])])


@primitive(np.clip, takes_unions=True)
def _clip(
    r: Reader, a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **named: Any
) -> Any:
    if named.keys() - {"min", "max"}:
        raise Refusal("np.clip supports no keywords but its bounds and `out`")
    if is_python_number(a):
        a = calls.call(r, NUMPY_TYPES[numbers.dtype_of(a)], [a])
    dtype = a.dtype if isinstance(a, Array) else NUMBER_DTYPES.get(type_of(a), "float64")
    bounds = [named.get("min", a_min), named.get("max", a_max)]
    if "int" in dtype:  # a Python int beyond the dtype's range is no bound at all
        limits = np.iinfo(dtype)
        for k, (pick, limit) in enumerate([(max, limits.min), (min, min(limits.max, 2**63 - 1))]):
            if type_of(bounds[k]) is int:
                bounds[k] = calls.call(r, pick, [bounds[k], limit])
    name = ["clip", "minimum", "maximum", "positive"][(bounds[0] is None) + 2 * (bounds[1] is None)]
    return ufuncs.apply(r, name, [a, *(b for b in bounds if b is not None)], output(r, out))


@primitive(np.matmul)
def _matmul(r: Reader, left: Any, right: Any, /, out: Any = None) -> Any:
    result = numpy_result(r.arrays.matmul(as_array(r, left).view, as_array(r, right).view))
    target = output(r, out)
    if target is not None and not np.can_cast(dtype_of(result), target.dtype, "same_kind"):
        r.fail(TypeError, f"Cannot cast ufunc 'matmul' output to dtype('{target.dtype}')")
    return calls.call(r, into, [target, result])


@primitive(np.dot, np.ndarray.dot)
def _dot(r: Reader, a: Any, b: Any, out: Any = None) -> Any:
    result = numpy_result(r.arrays.dot(as_array(r, a).view, as_array(r, b).view))
    if (target := output(r, out)) is not None:
        message = "output array is not acceptable (must have the right datatype and be a C-Array)"
        r.check(r.arrays.is_contiguous(target.view, "C"), ValueError, message)
        if target.dtype != dtype_of(result):
            r.fail(ValueError, message)
    return calls.call(r, into, [target, result])


@primitive(intrinsics.arg_extreme)
def _arg_extreme(r: Reader, largest: bool, array: Any, axis: Any, keepdims: Any) -> Any:
    position = None if axis is None else numbers.to_constant(r, axis, "`axis`")
    keeps = flag(r, keepdims, "`keepdims`")
    return numpy_result(r.arrays.arg_extreme(largest, as_array(r, array).view, position, keeps))
