"""Compares many lines of NumPy with their compiled form, at the price of one compilation."""

import itertools
import linecache
import warnings

import numpy as np
from oracle import agree, clone

import levada

DTYPES = [np.dtype(code).name for code in "?bBhHiIlLefdFD"]
_serial = itertools.count()


def lines(text):
    return [line.strip() for line in text.splitlines() if line.strip()]


def function_of(cases, names):
    """A function whose first argument picks a case: statements parted by `;`, then a result."""
    source = f"def table(case, {', '.join(names)}):\n"
    for position, case in enumerate(cases):
        *statements, result = case.split("; ")
        source += f"    if case == {position}: {'; '.join([*statements, f'return {result}'])}\n"
    file = f"<table {next(_serial)}>"
    linecache.cache[file] = len(source), None, source.splitlines(True), file
    scope = {"np": np, "__name__": "table"}
    exec(compile(source, file, "exec"), scope)
    return scope["table"]


def _leaves(value):
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in _leaves(item)]
    return [np.asarray(value)] if isinstance(value, (np.ndarray, np.generic, float)) else []


def _assert_elements(got, want, ulps):
    """Each element on its own scale, and the sign of each real zero."""
    if want.dtype.kind not in "fc":
        return
    finite = np.isfinite(want)
    got, want = got[finite], want[finite]
    info = np.finfo(want.dtype)
    size = np.maximum(abs(want.real), abs(want.imag))
    allowed = ulps * np.maximum(size * info.eps, info.smallest_subnormal)
    wrong = np.maximum(abs(got.real - want.real), abs(got.imag - want.imag)) > allowed
    if want.dtype.kind == "f":
        wrong |= (want == 0) & (np.signbit(got) != np.signbit(want))
    assert not wrong.any(), f"{got[wrong]}, expected {want[wrong]}"


def _check(function, compiled, arguments, ulps):
    agree(function, *arguments, compiled=compiled, exact=ulps == 0)
    if ulps is None:
        return
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        try:
            want = function(*clone(arguments, {}))
        except Exception:
            return  # `agree` has compared the exceptions
        for pair in zip(_leaves(compiled(*clone(arguments, {}))), _leaves(want)):
            _assert_elements(*pair, ulps)


def check(cases, *calls, ulps=0):
    """Asserts that each case agrees with NumPy on each dict of arguments.

    `ulps=None` leaves floats to the rule for reordered sums.
    """
    cases = lines(cases) if isinstance(cases, str) else list(cases)
    function = function_of(cases, list(calls[0]))
    compiled = levada.jit(function)
    faults = []
    for number, call in enumerate(calls):
        for position, case in enumerate(cases):
            try:
                _check(function, compiled, (np.int32(position), *call.values()), ulps)
            except AssertionError as fault:
                faults.append(f"{case} (call {number}): {' '.join(str(fault).split())[:400]}")
    assert not faults, "\n".join(faults)


def special_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True, True, False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        numbers = [0, 1, 2, 3, 7, 12, info.bits - 1, info.bits, info.max, info.min, -1, -2, -7]
        return np.array([n for n in numbers if n >= info.min], dtype)
    info = np.finfo(dtype)
    if dtype.kind == "f":
        sizes = [0, 0.3, 0.5, 1, 1.5, 2, 2.5, 7, 100.25, info.smallest_subnormal, info.max, np.inf]
        return np.array([np.nan, *sizes, *(-float(size) for size in sizes)], dtype)
    parts = [0, 1, -0.75, 2.5, np.inf, np.nan]
    return np.array([complex(x, y) for x in parts for y in parts], dtype)


def sample(shape, dtype="float64", seed=0):
    """Small numbers, on which sums and products are exact in any order."""
    generator = np.random.default_rng(seed)
    numbers = generator.integers(0 if np.dtype(dtype).kind in "ub" else -4, 5, shape)
    if np.dtype(dtype).kind == "c":
        numbers = numbers + 1j * generator.integers(-4, 5, shape)
    return np.array(numbers, dtype)


def in_layout(layout, shape, dtype="float64", seed=0):
    rank = len(shape)
    match layout:
        case "C":
            return sample(shape, dtype, seed)
        case "F":
            return np.asfortranarray(sample(shape, dtype, seed))
        case "permuted":
            return np.moveaxis(sample(shape[1:] + shape[:1], dtype, seed), -1, 0)
        case "strided":
            return sample([2 * n + 1 for n in shape], dtype, seed)[(slice(1, None, 2),) * rank]
        case "reversed":
            return sample(shape, dtype, seed)[(slice(None, None, -1),) * rank]
        case "broadcast":
            return np.broadcast_to(sample(shape[1:], dtype, seed), shape)
