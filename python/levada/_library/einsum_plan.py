"""The part of np.einsum that needs no operand. The reader runs these as they stand."""

import itertools
import string
from typing import Any

import numpy as np

Labels = tuple[int, ...]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def spelled(sublists: tuple[tuple[Any, ...], ...], has_output: bool) -> str:
    """The subscripts that lists of numbers stand for."""
    if not all(each is ... or 0 <= each < len(_LETTERS) for term in sublists for each in term):
        raise ValueError("subscript is not within the valid range [0, 52)")
    terms = ["".join("..." if k is ... else _LETTERS[k] for k in term) for term in sublists]
    return ",".join(terms[:-1]) + "->" + terms[-1] if has_output else ",".join(terms)


def parse(subscripts: str, ranks: tuple[int, ...]) -> tuple[tuple[Labels, ...], int, int]:
    """Each operand's labels, the output's rank and the number of labels.

    The output's axes are labelled from 0, and the summed ones follow in the order of the alphabet.
    """
    inputs, arrow, output = subscripts.partition("->")
    texts = inputs.split(",")
    if len(texts) != len(ranks):
        raise ValueError(f"einsum has subscripts for {len(texts)} operands, but got {len(ranks)}")
    terms = [_names(text, rank) for text, rank in zip(texts, ranks, strict=True)]
    used = [name for term in terms for name in term]
    spread = sorted({name for name in used if name < 0})
    if arrow:
        letters = sum(each in _LETTERS for each in output)
        if spread and "..." not in output:
            raise ValueError("output has more dimensions than subscripts given in einstein sum")
        kept = _names(output, letters + len(spread))
    else:
        kept = spread + sorted(name for name in used if name >= 0 and used.count(name) == 1)
    if len(set(kept)) != len(kept) or not set(kept) <= set(used):
        raise ValueError("an output subscript of einsum is repeated, or appears in no input")
    order = kept + sorted(set(used) - set(kept))
    return tuple(tuple(map(order.index, term)) for term in terms), len(kept), len(order)


def _names(text: str, rank: int) -> list[int]:
    """A letter's position in the alphabet, or for an axis of the ellipsis, from its end."""
    head, dots, tail = (part.replace(" ", "") for part in text.partition("..."))
    if not set(head + tail) <= set(_LETTERS):
        raise ValueError(f"invalid subscript in {text!r}: subscripts must be letters or one '...'")
    spare = rank - len(head + tail)
    if spare < 0 or (spare and not dots):
        raise ValueError(f"the subscripts {text!r} do not fit an operand of {rank} dimensions")
    return [*map(_LETTERS.index, head), *range(-spare, 0), *map(_LETTERS.index, tail)]


def next_pair(terms: tuple[Labels, ...], rank: int) -> tuple[int, int, Labels] | None:
    """Two operands worth contracting by themselves, and the labels that would be left of them."""
    candidates = []
    for i, j in itertools.combinations(range(len(terms)), 2):
        first, second = set(terms[i]), set(terms[j])
        needed = set(range(rank)).union(*(t for k, t in enumerate(terms) if k not in (i, j)))
        is_product = (first - second) & needed and (second - first) & needed
        if (first & second) - needed and (is_product or needed - first - second):
            left = tuple(sorted((first | second) & needed))
            candidates.append((len(left), (i, j, left)))
    return min(candidates)[1] if candidates else None


def optimized_order(
    terms: tuple[Labels, ...], rank: int, shapes: tuple[Labels, ...], orders: tuple[Labels, ...]
) -> Labels | None:
    """The result's axes, from the slowest, when NumPy contracts two small operands with `optimize`.

    That differs between its versions, so NumPy is asked. None if they have no axis to contract.
    """
    long = [
        {k for k, n in zip(*pair, strict=True) if n > 1} for pair in zip(terms, shapes, strict=True)
    ]
    if max(long[0] & long[1], default=-1) < rank:
        return None
    samples = [
        np.zeros([shape[axis] for axis in order]).transpose(np.argsort(order))
        for shape, order in zip(shapes, orders, strict=True)
    ]
    subscripts = spelled((*terms, tuple(range(rank))), has_output=True)
    strides = np.einsum(subscripts, *samples, optimize=True).strides
    return tuple(sorted(range(rank), key=lambda axis: -strides[axis]))
