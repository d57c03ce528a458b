"""Runs a function plain and compiled, and compares everything that a caller can observe."""

import contextlib
import copy
import re
import warnings

import numpy as np

import levada
from levada import _core

TOLERANCE = {2: 2e-3, 4: 1e-4, 8: 1e-9}  # of the largest value, by bytes in a real component


def owner(value):
    """The whole array behind a view, so that a write outside the view is seen."""
    while isinstance(getattr(value, "base", None), np.ndarray):
        value = value.base
    return value


def clone(value, buffers):
    """A copy that keeps strides, flags and the overlap between arrays."""
    if type(value) in (tuple, list):
        return type(value)(clone(item, buffers) for item in value)
    if type(value) is not np.ndarray:
        return copy.deepcopy(value) if isinstance(value, np.random.Generator) else value
    if id(value) not in buffers:
        base = owner(value)
        twin = buffers.setdefault(id(base), base.copy("K"))
        if base is not value:
            offset = value.ctypes.data - base.ctypes.data if value.size else 0
            memory = twin.ravel("K")
            twin = np.ndarray(value.shape, value.dtype, memory, offset, value.strides)
        twin.flags.writeable = value.flags.writeable
        buffers[id(value)] = twin
    return buffers[id(value)]


def arrays_in(value):
    if isinstance(value, (tuple, list)):
        return [array for item in value for array in arrays_in(item)]
    return [value] if isinstance(value, np.ndarray) else []


def assert_same(got, want, where="result", *, exact=False):
    assert type(got) is type(want), f"{where}: {type(got)}, expected {type(want)}"
    if isinstance(want, dict):
        got, want = list(got.items()), list(want.items())
    if isinstance(want, np.random.Generator):
        got, want = repr(got.bit_generator.state), repr(want.bit_generator.state)
    if isinstance(want, (tuple, list)):
        assert len(got) == len(want), f"{where}: {len(got)} items, expected {len(want)}"
        for position, pair in enumerate(zip(got, want)):
            assert_same(*pair, f"{where}[{position}]", exact=exact)
        return
    if not isinstance(want, (np.ndarray, np.generic, float, complex)):
        assert got is want or got == want, f"{where}: {got!r}, expected {want!r}"
        return
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), where
    for flag in ("C_CONTIGUOUS", "F_CONTIGUOUS", "WRITEABLE"):
        assert got.flags[flag] == want.flags[flag], f"{where}: {flag}"
    if exact or want.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, want, err_msg=where)
        return
    finite = np.isfinite(want)
    np.testing.assert_array_equal(got[~finite], want[~finite], err_msg=where)
    allowed = TOLERANCE[want.real.itemsize] * np.abs(want[finite]).max(initial=0)
    assert np.abs(got[finite] - want[finite]).max(initial=0) <= allowed, f"{where}: {got}, {want}"


def _observe(function, arguments):
    result = error = None
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            result = function(*arguments)
        except (levada.CompileError, levada.DeviceError):
            raise
        except Exception as raised:
            error = raised
    inputs = arrays_in(arguments)
    sharing = [[bool(np.shares_memory(a, b)) for b in inputs] for a in arrays_in(result)]
    return error, result, [owner(argument) for argument in arguments], sharing


def _builtin_type(error):
    """NumPy's private exception classes count as the built-in class that they extend."""
    return next(k for k in type(error).__mro__ if not k.__module__.startswith("numpy._"))


def agree(function, *arguments, exact=False, compiled=None):
    """Asserts that the compiled function behaves as the plain one, and returns it."""
    compiled = compiled or levada.jit(function, fallback="none")
    want_error, *want = _observe(function, clone(arguments, {}))
    got_error, *got = _observe(compiled, clone(arguments, {}))
    assert _builtin_type(got_error) is _builtin_type(want_error), f"{got_error!r}, {want_error!r}"
    for name, *pair in zip(("result", "arguments", "sharing"), got, want):
        assert_same(*pair, name, exact=exact)
    return compiled


def count(function, *arguments, line):
    """How many lines of the optimized program start with a match for the pattern `line`."""
    text = str(levada.jit(function, fallback="none").program(*arguments))
    return len(re.findall(rf"^\s*(?:{line})\b", text, re.MULTILINE))


@contextlib.contextmanager
def miniature_machine():
    """Compiles for caches and thresholds so small that tiles and threads matter on small inputs."""
    _core.plan_for_miniature(True)
    try:
        yield
    finally:
        _core.plan_for_miniature(False)
