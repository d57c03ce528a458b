"""Random streams, and the draws that all distributions are built from."""

from typing import Any, NamedTuple

import numpy as np

from levada._core import Refusal
from levada._library import implements, native

_PCG64_WORDS, _MERSENNE_TWISTER_WORDS = 12, 632  # src/runtime/bit_generators.hpp


class Stream(NamedTuple):
    """What compiled code has of a `Generator`. `bits` starts with NumPy's `bitgen_t`."""

    bits: Any


class LegacyStream(NamedTuple):
    """What it has of a `RandomState`, which keeps the second of each pair of normal deviates."""

    bits: Any
    has_spare: Any
    spare: Any
    twister: Any = None  # the key and position, if it is a Mersenne Twister from outside


class Bits(NamedTuple):
    bits: Any


Stream.stands_for = np.random.Generator  # type: ignore[attr-defined]
LegacyStream.stands_for = np.random.RandomState  # type: ignore[attr-defined]
Bits.stands_for = np.random.PCG64  # type: ignore[attr-defined]


def is_legacy(stream: Any) -> bool:
    return isinstance(stream, np.random.RandomState)


def draw(stream: Any, name: str, returns: Any, *arguments: Any, writes: Any = ()) -> Any:
    """Calls one of the C functions that NumPy exports for extensions."""
    routine = "symbol:numpy.random._generator/random_" + name
    return native.call(routine, stream[0], *arguments, writes=(0, *writes), returns=returns)


def unit(stream: Any) -> Any:
    return draw(stream, "standard_uniform", np.float64)


def up_to(stream: Any, highest: Any) -> Any:
    """An int from 0 to `highest`, by Lemire's method."""
    zero = np.uint64(0)
    return draw(stream, "bounded_uint64", np.int64, zero, np.int64(highest), zero, False)


@implements(np.random.PCG64)
def pcg64(seed: Any = None) -> Any:
    if not (seed is None or isinstance(seed, (int, np.integer, tuple, list))):
        raise Refusal("a seed must be an int, a tuple or list of ints, or None")
    seeds = () if seed is None else seed if isinstance(seed, (tuple, list)) else (seed,)
    words, count = np.zeros(2 * len(seeds) + 1, np.uint32), 0
    for item in seeds:
        if item < 0:
            raise ValueError("expected non-negative integer")
        whole = np.uint64(item)
        words[count], words[count + 1] = np.uint32(whole), np.uint32(whole >> 32)
        count += 2 if whole >> 32 else 1
    bits = np.empty(_PCG64_WORDS, np.uint64)
    used = 0 if seed is None else max(count, 1)
    native.call("levada:make_pcg64", bits, words, used, writes=(0,))
    return Bits(bits)


@implements(np.random.Generator)
def generator(bit_generator: Any) -> Any:
    if type(bit_generator) is not np.random.PCG64:
        raise Refusal("a Generator made in compiled code must use PCG64; pass others in")
    return Stream(bit_generator[0])  # type: ignore[index]


@implements(np.random.default_rng)
def default_rng(seed: Any = None) -> Any:
    if isinstance(seed, np.random.Generator):
        return seed
    return generator(seed if isinstance(seed, np.random.PCG64) else pcg64(seed))


@implements(np.random.RandomState)
def random_state(seed: Any = None) -> Any:
    if not (seed is None or isinstance(seed, (int, np.integer))):
        raise Refusal("the seed of a RandomState must be an int or None")
    if seed is not None and not 0 <= seed < 2**32:
        raise ValueError("Seed must be between 0 and 2**32 - 1")
    bits = np.empty(_MERSENNE_TWISTER_WORDS, np.uint64)
    native.call(
        "levada:make_mersenne_twister", bits, -1 if seed is None else int(seed), writes=(0,)
    )
    return LegacyStream(bits, np.zeros(1, np.intc), np.zeros(1))


def require(is_bad: Any, message: str) -> None:
    if np.any(is_bad):
        raise ValueError(message)


def not_negative(value: Any, name: str) -> Any:
    value = np.asarray(value, float)
    require(np.signbit(value) & ~np.isnan(value), name + " < 0")
    return value


def positive(value: Any, name: str) -> Any:
    value = np.asarray(value, float)
    require(value <= 0, name + " <= 0")
    return value


def probability(value: Any) -> Any:
    value = np.asarray(value, float)
    require(~((value >= 0) & (value <= 1)), "p < 0, p > 1 or p is NaN")
    return value


def sampled(one: Any, size: Any, *parameters: Any, dtype: Any = float) -> Any:
    """`one(*parameters)` for each element in C order, or once as a Python number."""
    arrays = [np.asarray(parameter) for parameter in parameters]
    if size is None and all(array.ndim == 0 for array in arrays):
        return np.dtype(dtype).type(one(*[array[()] for array in arrays])).item()
    shape = np.broadcast_shapes(*[array.shape for array in arrays]) if size is None else size
    result = np.empty(shape, dtype)
    flat = result.ravel()
    columns = [np.broadcast_to(a, result.shape).ravel() if a.ndim else a for a in arrays]
    for k in range(len(flat)):
        flat[k] = one(*[column[k] if column.ndim else column[()] for column in columns])
    return result


def from_numpy(stream: Any, name: str, size: Any, *parameters: Any, dtype: Any = float) -> Any:
    """A distribution that is one of NumPy's C functions on doubles."""
    doubles = [np.asarray(parameter, float) for parameter in parameters]
    return sampled(lambda *values: draw(stream, name, dtype, *values), size, *doubles, dtype=dtype)


def filled(stream: Any, name: str, size: Any, dtype: Any, out: Any) -> Any:
    """A distribution with no parameters, for which NumPy has a function that fills an array."""
    if np.dtype(dtype) not in (np.dtype(np.float32), np.dtype(np.float64)):
        raise TypeError("Unsupported dtype for this distribution")
    if out is not None and out.dtype != dtype:
        raise TypeError("Supplied output array has the wrong type")
    if out is not None and size is not None:
        raise Refusal("give either `size` or `out`")
    shape = out.shape if out is not None else () if size is None else size
    result = np.empty(shape, dtype)
    suffix = "_fill_f" if result.dtype == np.float32 else "_fill"
    draw(stream, name + suffix, None, result.size, result, writes=(2,))
    if out is None:
        return result.item() if size is None else result
    if not (out.flags.c_contiguous or out.flags.f_contiguous):
        raise ValueError("Supplied output array must be contiguous")
    out.ravel("K")[...] = result.ravel()
    return out


def bounded(stream: Any, low: Any, high: Any, size: Any, dtype: Any, endpoint: bool) -> Any:
    """Integers as NumPy draws them: by masking in a RandomState, else by Lemire's method."""
    if high is None:
        low, high = 0, low
    kind = np.dtype(dtype)
    if kind.kind not in "biu":
        raise TypeError("Unsupported dtype for integers")
    if np.ndim(low) or np.ndim(high):
        if kind.itemsize < 4:
            raise Refusal("arrays of bounds are supported for 32- and 64-bit integers alone")
        require(np.asarray(low) > np.asarray(high) - (not endpoint), "low >= high")
        return sampled(
            lambda a, b: bounded(stream, a, b, None, kind, endpoint), size, low, high, dtype=kind
        )
    result = np.empty(() if size is None else size, kind)
    if result.size:
        first, last = int(low), int(high) - (not endpoint)
        smallest, largest = (0, 1) if kind.kind == "b" else (np.iinfo(kind).min, np.iinfo(kind).max)
        if first < smallest or last > largest or first > last:
            raise ValueError("low >= high, or a bound is out of range for the dtype")
        name = "bool" if kind.kind == "b" else f"uint{8 * kind.itemsize}"
        start = np.int64(first).astype(name)
        span = (np.int64(last) - np.int64(first)).astype(name)
        arguments = start, span, result.size, is_legacy(stream), result
        draw(stream, f"bounded_{name}_fill", None, *arguments, writes=(5,))
    return result[()] if size is None else result
