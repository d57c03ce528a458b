"""np.einsum. Operands are given one axis for each label, of extent 1 where they lack it."""

import math
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.einsum_plan import Labels, next_pair, optimized_order, parse, spelled
from levada._library.intrinsics import constant, has_order
from levada._library.layouts import diagonal_of, memory_order, settled
from levada._library.parts import empty_in_order, inverse, require_cast


@implements(np.einsum)
def einsum(
    *operands: Any,
    out: Any = None,
    optimize: Any = False,
    dtype: Any = None,
    order: Any = "K",
    casting: Any = "safe",
) -> Any:
    subscripts, arrays = _subscripts_and_arrays(operands)
    terms, rank, count = parse(subscripts, tuple(a.ndim for a in arrays))
    aligned = tuple(_aligned(a, term, count) for a, term in zip(arrays, terms, strict=True))
    if len(arrays) == 1 and rank == count and out is None:
        return aligned[0] if rank else aligned[0][()]
    is_optimized = optimize is not False and len(arrays) > 1
    if is_optimized:
        _require_one_outcome(arrays, rank, out, dtype)
    kind = np.result_type(*arrays, *(() if out is None else (out,))) if dtype is None else dtype
    for a in arrays:
        require_cast(a.dtype, kind, casting)
    shape = np.broadcast_shapes(*[a.shape for a in aligned])
    axes = _result_order(order, arrays, aligned)
    if is_optimized and out is None and rank > 1 and order not in ("C", "F", "c", "f"):
        axes = _order_of_last_step(arrays, terms, rank, order) + tuple(k for k in axes if k >= rank)
    # Sums of float16 are kept in float32 from one contraction to the next.
    working = np.float32 if np.dtype(kind) == np.float16 else kind
    factors = tuple(a.astype(kind, copy=False).astype(working, copy=False) for a in aligned)
    total = _contracted(factors, terms, rank, shape, axes)
    total = total[(..., *[0 for _ in range(count - rank)])]
    if out is not None:
        require_cast(kind, out.dtype, casting)
        if out.ndim != rank:
            raise ValueError("out parameter does not have the correct number of dimensions")
        out[...] = total.astype(kind, copy=False)
        return out
    wanted = tuple(axis for axis in axes if axis < rank)
    if total.dtype != kind or memory_order(total) != wanted:
        result = empty_in_order(total.shape, kind, wanted)
        result[...] = total
        total = result
    return total if rank else total[()]


def _require_one_outcome(arrays: Any, rank: int, out: Any, dtype: Any) -> None:
    """With `optimize`, NumPy's result takes its form from the last step of a path that it picks."""
    if any(a.dtype != (arrays[0].dtype if dtype is None else dtype) for a in arrays) or (
        out is not None and out.dtype != arrays[0].dtype
    ):
        raise Refusal(
            "with `optimize`, np.einsum sums in dtypes that depend on its path; convert the "
            "operands to one dtype, or leave `optimize` out"
        )
    if out is None and rank == 0:
        raise Refusal(
            "with `optimize`, np.einsum gives a scalar or an array depending on its path; leave "
            "`optimize` out, since compiled code picks a path anyway"
        )


def _order_of_last_step(arrays: Any, terms: Any, rank: int, order: Any) -> Labels:
    """Two operands leave NumPy one path, so sizes matter only where they are 1."""
    axes = None
    if len(arrays) == 2 and order in (None, "K", "k"):
        shapes = tuple(
            tuple(constant(1 if settled(n == 1) else 2) for n in a.shape) for a in arrays
        )
        axes = optimized_order(terms, rank, shapes, tuple(memory_order(a) for a in arrays))
    if axes is None:
        raise Refusal(
            "with `optimize`, the memory order of np.einsum depends on its path; pass order='C', "
            "or leave `optimize` out, since compiled code picks a path anyway"
        )
    return axes


def _subscripts_and_arrays(operands: Any) -> Any:
    if len(operands) < 2:
        raise ValueError("einsum needs subscripts and at least one operand")
    if isinstance(operands[0], str):
        return operands[0], tuple(np.asarray(a) for a in operands[1:])
    has_output = len(operands) % 2 == 1
    given = operands[1::2] + (operands[-1:] if has_output else ())
    sublists = tuple(tuple(k if k is ... else constant(k) for k in term) for term in given)
    return spelled(sublists, has_output), tuple(np.asarray(a) for a in operands[:-1:2])


def _aligned(a: Any, labels: Labels, count: int) -> Any:
    repeats = [k for k, label in enumerate(labels) if label in labels[:k]]
    if repeats:
        first, second = labels.index(labels[repeats[0]]), repeats[0]
        if a.shape[first] != a.shape[second]:
            raise ValueError("dimensions in operand for collapsing index don't match")
        rest = [label for k, label in enumerate(labels) if k not in (first, second)]
        return _aligned(diagonal_of(a, 0, first, second), (*rest, labels[first]), count)
    a = np.transpose(a, [labels.index(label) for label in range(count) if label in labels])
    return a[(*[slice(None) if label in labels else None for label in range(count)], ...)]


def _result_order(order: Any, arrays: Any, aligned: Any) -> Labels:
    if order is None or order.upper() == "K":
        return memory_order(*aligned)
    if order.upper() not in ("C", "F", "A"):
        raise ValueError("order must be one of 'C', 'F', 'A', or 'K'")
    is_fortran = order.upper() == "F" or (
        order.upper() == "A" and all(settled(has_order(a, "F")) for a in arrays)
    )
    return tuple(range(aligned[0].ndim))[:: constant(-1 if is_fortran else 1)]


def _contracted(factors: Any, terms: Any, rank: int, shape: Any, axes: Labels) -> Any:
    """The product, summed over all labels from `rank` on. Those keep an axis of extent 1."""
    pair = next_pair(terms, rank)
    if pair is None:
        return _summed_product(factors, tuple(range(rank)))
    i, j, left = pair
    joined = _pair_product(factors[i], terms[i], factors[j], terms[j], left, shape, axes)
    others = [k for k in range(len(terms)) if k not in (i, j)]
    if not others:
        return joined
    factors, terms = (joined, *[factors[k] for k in others]), (left, *[terms[k] for k in others])
    return _contracted(factors, terms, rank, shape, axes)


def _summed_product(factors: Any, kept: Labels) -> Any:
    product = factors[0]
    for factor in factors[1:]:
        product = product * factor
    summed = tuple(axis for axis in range(product.ndim) if axis not in kept)
    if summed:
        return np.add.reduce(product, summed, product.dtype, keepdims=True)
    return np.asarray(product + product.dtype.type(0))  # a sum starts at zero, so -0.0 is lost


def _pair_product(
    a: Any, of_a: Labels, b: Any, of_b: Labels, kept: Labels, shape: Any, axes: Labels
) -> Any:
    rows = tuple(k for k in axes if k in kept and k not in of_b)
    columns = tuple(k for k in axes if k in kept and k not in of_a)
    if not rows or not columns:
        return _summed_product((a, b), kept)
    if axes.index(rows[-1]) > axes.index(columns[-1]):  # the result's fastest axis comes from `a`
        a, of_a, rows, b, of_b, columns = b, of_b, columns, a, of_a, rows
    stack = tuple(k for k in axes if k in kept and k in of_a and k in of_b)
    inner = tuple(k for k in axes if k not in kept and k in of_a and k in of_b)
    left = _matrices(a, of_a, stack, rows, inner, shape)
    product = left @ _matrices(b, of_b, stack, inner, columns, shape)
    labels = stack + rows + columns
    absent = tuple(k for k in axes if k not in labels)
    product = product.reshape([shape[k] for k in labels])[(..., *[None for _ in absent])]
    return np.transpose(product, inverse(labels + absent))


def _matrices(a: Any, own: Labels, stack: Labels, rows: Labels, columns: Labels, shape: Any) -> Any:
    labels = stack + rows + columns
    absent = tuple(k for k in range(a.ndim) if k not in labels)
    a = np.broadcast_to(a, [shape[k] if k in own else 1 for k in range(a.ndim)])
    if any(k in own for k in absent):
        a = _summed_product((a,), labels)
    a = np.squeeze(np.transpose(a, labels + absent), tuple(range(len(labels), a.ndim)))
    height, width = math.prod(shape[k] for k in rows), math.prod(shape[k] for k in columns)
    return a.reshape(*a.shape[: len(stack)], height, width)
