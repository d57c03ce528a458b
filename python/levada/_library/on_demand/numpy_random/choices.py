"""Shuffling, and sampling from a population."""

import math
from typing import Any

import numpy as np

from levada._core import Refusal
from levada._library import implements
from levada._library.on_demand.numpy_random.generator import leading_shape
from levada._library.on_demand.numpy_random.streams import (
    bounded,
    draw,
    is_legacy,
    require,
    unit,
    up_to,
)

Generator, RandomState = np.random.Generator, np.random.RandomState


@implements(Generator.shuffle, RandomState.shuffle)
def shuffle(rng: Any, x: Any, axis: int = 0) -> None:
    if not isinstance(x, (np.ndarray, list)):
        raise Refusal("only an array or a list can be shuffled")
    items = x.swapaxes(0, axis) if isinstance(x, np.ndarray) else x
    if isinstance(x, np.ndarray):
        require(not x.flags.writeable, "array is read-only")
        if x.size == 0:
            return
    for last in range(len(items) - 1, 0, -1):
        other = draw(rng, "interval", np.int64, last)
        moved = items[other].copy() if isinstance(x, np.ndarray) else items[other]
        items[other], items[last] = items[last], moved


@implements(Generator.permutation, RandomState.permutation)
def permutation(rng: Any, x: Any, axis: int = 0) -> Any:
    if np.ndim(x) > 1:
        return np.asarray(x)[
            (slice(None),) * (axis % np.ndim(x)) + (permutation(rng, np.shape(x)[axis]),)
        ]
    result = np.arange(x) if isinstance(x, (int, np.integer)) else np.array(x)
    shuffle(rng, result)
    return result


@implements(RandomState.choice)
def legacy_choice(state: Any, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
    require(np.ndim(a) > 1, "a must be 1-dimensional")
    return choice(state, a, size, replace, p)


@implements(Generator.choice)
def choice(
    rng: Any,
    a: Any,
    size: Any = None,
    replace: bool = True,
    p: Any = None,
    axis: int = 0,
    shuffle: bool = True,
) -> Any:
    items = np.asarray(a)
    population = items.shape[axis] if items.ndim else len(range(items[()]))
    count = math.prod(leading_shape(size))
    require(population == 0 and count != 0, "a cannot be empty unless no samples are taken")
    weights = None if p is None else _checked_weights(p, population)
    require(not replace and count > population, "Cannot take a larger sample than population")
    if weights is not None:
        picks = _by_weight(rng, weights, count, replace)
    elif replace:
        picks = bounded(rng, 0, population, count, np.int64, False)
    elif is_legacy(rng):
        picks = permutation(rng, population)[:count]
    else:
        picks = _distinct(rng, population, count, shuffle)
    chosen = int(picks[0]) if size is None else picks.reshape(size)
    return items.take(chosen, axis) if items.ndim else chosen


def _checked_weights(p: Any, population: int) -> Any:
    given = np.asarray(p)
    precision = np.finfo(given.dtype if given.dtype.kind == "f" else float).eps
    weights = given.astype(float)
    require(weights.shape != (population,), "a and p must have same size")
    require(weights < 0, "Probabilities are not non-negative")
    require(not abs(weights.sum() - 1) <= np.sqrt(precision), "Probabilities do not sum to 1")
    return weights


def _by_weight(rng: Any, weights: Any, count: int, replace: bool) -> Any:
    if not replace:
        require(np.count_nonzero(weights) < count, "Fewer non-zero entries in p than size")
    picks, found = np.empty(count, np.int64), 0
    while found < count:  # without replacement, each round draws again for the repeats
        edges = np.cumsum(weights)
        edges /= edges[-1]
        for _ in range(count - found):
            pick = np.searchsorted(edges, unit(rng), "right")
            if replace or weights[pick]:
                picks[found], found = pick, found + 1
            if not replace:
                weights[pick] = 0
    return picks


def _distinct(rng: Any, population: int, count: int, shuffled: bool) -> Any:
    if population > 10_000 and count > population // (50 if shuffled else 20):
        everyone = np.arange(population)
        _shuffle_tail(rng, everyone, max(population - count, 1))
        return everyone[population - count :].copy()
    # Floyd's algorithm, with an open hash table of the picks so far.
    picks, table = np.empty(count, np.int64), np.full(2 * count + 1, -1)

    def slot_of(pick: Any) -> Any:
        slot = pick % len(table)
        while table[slot] != -1 and table[slot] != pick:
            slot = (slot + 1) % len(table)
        return slot

    for k in range(count):
        highest = np.int64(population - count + k)
        pick = up_to(rng, highest)
        picks[k] = pick if table[slot_of(pick)] == -1 else highest
        table[slot_of(picks[k])] = picks[k]
    if shuffled:
        _shuffle_tail(rng, picks, 1)
    return picks


def _shuffle_tail(rng: Any, items: Any, first: int) -> None:
    for last in range(len(items) - 1, first - 1, -1):
        other = up_to(rng, last)
        items[other], items[last] = items[last], items[other]
