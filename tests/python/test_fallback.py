"""What cannot be compiled runs in Python, once, and the code around it stays compiled."""

import asyncio
import concurrent.futures
import contextlib
import inspect
import logging
import sys
import threading
import traceback
import types
import warnings

import numpy as np
import pytest
from oracle import agree, assert_same

import levada
from levada._specialize import Specializer

pytestmark = pytest.mark.filterwarnings("ignore::levada.FallbackWarning")
log = logging.getLogger(__name__)
opaque = threading.get_ident  # no compiler will take this


def jit(function):
    return levada.jit(function, fallback="python")


def lines(function, mark):
    text, first = inspect.getsourcelines(function)
    return [first + k for k, line in enumerate(text) if line.rstrip().endswith(f"# {mark}")]


def assert_split(compiled, arguments, *functions):
    """The lines marked `compiled` have run as compiled code, and those marked `python` have not."""
    runs = [run for run in compiled._split(*arguments).runs if run.has_run]
    covered = {line for run in runs for line in range(run.first, run.last + 1)}
    for function in (compiled.py_func, *functions):
        assert set(lines(function, "compiled")) <= covered
        assert not set(lines(function, "python")) & covered


def check(function, *arguments, helpers=()):
    compiled = agree(function, *arguments, compiled=jit(function))
    assert_split(compiled, arguments, *helpers)
    return compiled


@contextlib.contextmanager
def fallback_warnings():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", levada.FallbackWarning)
        yield caught


@pytest.fixture
def readings(monkeypatch):
    made, variant = [], Specializer.variant
    monkeypatch.setattr(Specializer, "variant", lambda *a: made.append(1) or variant(*a))
    return made


def calibrate(a):
    from scipy.optimize import brentq

    total = 0.0
    for x in a:  # compiled
        total += x * x
    root = brentq(lambda x: x * x - total, 0, 100)  # python
    for i in range(len(a)):  # compiled
        a[i] /= root
    return a, root


def test_a_scipy_call_between_loops():
    with fallback_warnings() as caught:
        compiled = jit(calibrate)
        compiled(np.arange(9.0))
        compiled(np.arange(19.0))
    (warning,) = caught
    (line,) = lines(calibrate, "python")
    assert (warning.category, warning.filename) == (levada.FallbackWarning, __file__)
    assert warning.lineno == line
    assert f"{__file__}:{line}" in str(warning.message) and "brentq" in str(warning.message)
    check(calibrate, np.arange(9.0))
    with pytest.raises(levada.CompileError, match="brentq"):
        levada.jit(calibrate, fallback="none")(np.arange(9.0))


def energy(u):
    total = 0.0
    for x in u:  # compiled
        total += x * x
    return total


def smooth(u, step):
    for i in range(1, len(u) - 1):  # compiled
        u[i] = (u[i - 1] + u[i + 1]) / 2
    log.warning("step %d: %.3f", step, energy(u))  # python
    return u


def march(u, steps, history):
    for step in range(steps):  # python
        v = u * 0.5 + np.sin(u) / 3  # compiled
        u = smooth(v, step)  # python
        history.append(step)  # python
    return u


def test_a_log_message_in_a_helper_in_a_time_loop(caplog, readings):
    march(np.arange(9.0), 3, [])
    expected = caplog.messages
    caplog.clear()
    compiled = jit(march)
    with fallback_warnings() as caught:
        compiled(np.arange(9.0), 3, [])
    assert caplog.messages == expected
    assert {(record.funcName, record.lineno) for record in caplog.records} == {
        ("smooth", *lines(smooth, "python"))
    }
    assert [warning.lineno for warning in caught] == lines(smooth, "python")
    readings.clear()
    agree(march, np.arange(9.0), 20, [], compiled=compiled)
    assert not readings
    assert_split(compiled, (np.arange(9.0), 3, []), smooth, energy)


def jumps(a, limit):
    seen = 0
    for t in range(6):
        opaque()  # python
        for x in a:  # compiled
            seen += 1
        if t == 1:  # compiled
            continue
        last = t
        if seen > limit:  # compiled
            extra = seen * 2
            break
        if limit == 100 and t == 3:
            return "early", last
        seen += 1
    else:
        extra = -1
    return seen, last, extra


def test_jumps_out_of_a_run():
    compiled = check(jumps, np.ones(5), 12)
    for limit in (0, 100, 1000):
        agree(jumps, np.ones(5), limit, compiled=compiled)


def maybe_unbound(a, start):
    if start:
        kept = previous = 7
    gone = 1
    opaque()
    for x in a:  # compiled
        if x > 2:
            kept = x - previous
        previous = x
        if x == 9:
            del gone
    opaque()
    return kept, previous, gone


def test_variables_that_may_be_unbound():
    compiled = check(maybe_unbound, np.arange(5.0), False)
    for a in (np.zeros(5), np.arange(5.0), np.full(5, 3.0), np.arange(10.0)):
        for start in (False, True):
            agree(maybe_unbound, a, start, compiled=compiled)


def identities(a, given):
    opaque()
    for _ in range(2):  # compiled
        a += 1
    made = a * 2
    twin, same = made, a
    opaque()
    for _ in range(2):
        alias = given
    opaque()
    first = [k for k in range(3)]
    second = first
    opaque()
    rows = [first for _ in a]
    opaque()
    alias.append(1)
    first.append(2)
    return twin is made, same is a, alias is given, second, rows


def test_objects_keep_their_identity():
    check(identities, np.ones(5), [3, 4])


def passes_on(a, thing):
    opaque()
    for i in range(len(a)):
        a[i] += 1
        alias = thing
    opaque()
    return alias is thing


def test_objects_that_pass_through_a_run_are_not_copied():
    compiled = jit(passes_on)
    for make in (
        lambda: {"k": 1.0},
        lambda: types.SimpleNamespace(k=1.0),
        lambda: lambda: compiled,
        lambda: Base().advance,
        lambda: np.ones(5)[::2],
    ):
        assert compiled(np.ones(5), make()) and compiled(np.ones(5), make())


def query(expression):
    return eval(expression, sys._getframe(1).f_locals)


def names_in_strings(a):
    for x in a:  # compiled
        doubled = 2 * x  # noqa: F841
    return query("doubled + 1")


def test_names_that_a_string_reads_from_the_frame():
    check(names_in_strings, np.arange(5.0))


def test_threads_share_a_first_call():
    compiled, inputs = jit(jumps), [(np.ones(5), limit) for limit in (0, 12, 100, 1000) * 4]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda arguments: compiled(*arguments), inputs))
    assert results == [jumps(*arguments) for arguments in inputs]


counter = 0


def make_scopes(scale):
    def scopes(a, *rest, shift=1, **more):
        global counter
        nonlocal scale
        offset = 1.0

        def shifted(x):
            opaque() if x < 0 else None
            return x + offset

        def plain(x):
            return x + offset

        counter += 1
        scale += 1
        total = 0.0
        for x in a:  # compiled
            total += x * scale + counter
        opaque()
        for x in a:
            offset = offset + 1
            total += plain(x)
        return total, shifted(1), shifted.__qualname__, rest, shift, more

    return scopes


def test_cells_globals_and_signatures():
    global counter
    results = []
    for function in (make_scopes(2), compiled := jit(make_scopes(2))):
        counter = 0
        results.append([function(np.ones(5), 1, 2, shift=3, z=4), function(np.ones(5)), counter])
    assert_same(*results)
    assert_split(compiled, (np.ones(5),))


@contextlib.contextmanager
def timed():
    try:
        yield
    finally:
        opaque()


def handlers(a, n):
    done = cleaned = kept = 0
    try:
        for i in range(n):  # python
            done = i
            a[i] += 1
    except IndexError as error:
        caught = type(error), done
    try:
        for i in range(len(a)):  # compiled
            a[i] *= 2
    finally:
        cleaned += 1
    with contextlib.suppress(IndexError):
        for i in range(n):  # python
            kept += a[i]
    with timed(), threading.Lock():
        total = 0.0
        for x in a:  # compiled
            total += x
    return caught, cleaned, kept, total


def test_assignments_before_an_exception_are_kept():
    check(handlers, np.ones(5), 8)


def frames(u, steps):
    for _ in range(steps):
        for i in range(len(u)):  # compiled
            u[i] += i
        u = u * (yield u.sum())
    return u


async def waits(u):
    await asyncio.sleep(0)
    for i in range(len(u)):  # compiled
        u[i] += i
    return u


def test_generators_and_coroutines():
    def drain(generator):
        return [next(generator), generator.send(2), generator.send(3)]

    compiled = jit(frames)
    assert drain(compiled(np.ones(5), 3)) == drain(frames(np.ones(5), 3))
    assert_split(compiled, (np.ones(5), 3))
    compiled = jit(waits)
    assert_same(asyncio.run(compiled(np.ones(5))), asyncio.run(waits(np.ones(5))))
    assert_split(compiled, (np.ones(5),))


def fails(a, n, divisor):
    a[0] += 1
    opaque() // divisor  # divides
    for i in range(n):
        a[i] += 1  # indexes


def test_tracebacks_end_at_the_users_line():
    compiled = jit(fails)
    for divisor, kind, mark in ((0, ZeroDivisionError, "divides"), (1, IndexError, "indexes")):
        with pytest.raises(kind) as raised:
            compiled(np.ones(5), 9, divisor)
        last = traceback.extract_tb(raised.tb)[-1]
        assert (last.filename, last.lineno) == (__file__, *lines(fails, mark))
        assert raised.value.__context__ is None
        agree(fails, np.ones(5), 9, divisor, compiled=compiled)


class Base:
    def advance(self, u):
        return u + 1


class Solver(Base):
    def __init__(self):
        self.__steps = 0

    @levada.jit(fallback="python")
    def advance(self, u):
        self.__steps += 1
        u = super().advance(u)
        for i in range(len(u)):  # compiled
            u[i] *= i
        return u, self.__steps


def test_methods_with_super_and_private_names():
    solver = Solver()
    assert_same(solver.advance(np.ones(5)), (2 * np.arange(5.0), 1))
    assert_split(Solver.advance, (solver, np.ones(5)))


def looks_around(a):
    for x in a:
        y = x
    return sorted(locals())


def test_a_function_that_reads_its_frame_runs_as_it_is():
    assert jit(looks_around)(np.ones(5)) == ["a", "x", "y"]


def scaled(a, k):
    return a * k + a


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_refusals_that_depend_on_the_arguments(readings):
    compiled = jit(scaled)
    odd = [
        (np.ma.masked_less(np.arange(5.0), 2), 2),
        (np.matrix([[1, 2], [3, 4]]), np.matrix([[0, 1], [1, 0]])),
        (np.arange(5).astype(object), 2),
        (np.arange(5).astype("m8[s]"), 2),
        (3, 2**70),
    ]
    for arguments in odd:
        with fallback_warnings() as caught:
            assert repr(jit(scaled)(*arguments)) == repr(scaled(*arguments))
        assert len(caught) == 1
        compiled(*arguments)
    readings.clear()
    with fallback_warnings() as caught:
        for arguments in odd:
            compiled(*arguments)
        assert not readings
        assert compiled(3, 2) == 9
        agree(scaled, np.arange(5.0), 2, compiled=compiled)
    assert len(readings) == 2 and not caught
    assert compiled._split(np.arange(5.0), 2) is None


def labelled(a, names):
    for name in names:
        opaque()
        for i in range(len(a)):
            a[i] += name == "3"


def test_a_value_that_keeps_changing_stops_being_compiled(readings):
    agree(labelled, np.ones(5), tuple(map(str, range(40))), compiled=jit(labelled))
    assert len(readings) < 12


def scalars(n):
    x = 0.0
    for i in range(n):
        opaque()
        x = abs(x * 0.5 + i) - 1
    return x


def test_runs_that_would_only_add_overhead_stay_in_python(readings):
    check(scalars, 5)
    assert len(readings) == 1


def test_no_compiler_and_no_source(monkeypatch):
    namespace = {}
    exec("def typed_in(a): return a + 1", namespace)
    with pytest.warns(levada.FallbackWarning, match="source of typed_in"):
        assert jit(namespace["typed_in"])(1) == 2
    monkeypatch.setenv("LEVADA_CC", "no-such-compiler")
    with pytest.warns(levada.FallbackWarning, match="LEVADA_CC"):
        assert levada.jit(scaled, fallback="python", cache=False)(1, 2) == 3


def inverse(a):
    return 1 / a + 1


def strict_inverse(a):
    with np.errstate(divide="raise"):
        return 1 / a + 1


def test_floating_point_traps_run_in_python():
    compiled, only_compiled, calls = jit(inverse), levada.jit(inverse, fallback="none"), []
    assert np.isinf(compiled(np.zeros(5))).all()
    with np.errstate(divide="raise"):
        with pytest.warns(levada.FallbackWarning, match="errstate"):
            with pytest.raises(FloatingPointError):
                compiled(np.zeros(5))
        with pytest.raises(levada.CompileError, match="errstate"):
            only_compiled(np.zeros(5))
    with np.errstate(divide="call", call=lambda *what: calls.append(what)):
        compiled(np.zeros(5))
    assert len(calls) == 1
    with np.errstate(all="ignore"):
        assert np.isinf(only_compiled(np.zeros(5))).all()
    with pytest.raises(FloatingPointError):
        jit(strict_inverse)(np.zeros(5))


def test_the_split_is_foreseen_without_running():
    a = np.arange(9.0)
    with fallback_warnings() as caught:
        split = jit(calibrate)._split(a)
    (line,) = lines(calibrate, "python")
    assert [left.line for left in split.left_to_python] == [line]
    assert [(run.last, run.has_run) for run in split.runs] == [(line - 1, False), (line + 3, False)]
    assert not caught and a[1] == 1


def test_a_warning_made_an_error_is_raised_by_every_call():
    compiled = jit(scalars)
    for _ in range(2):
        with warnings.catch_warnings(action="error"), pytest.raises(levada.FallbackWarning):
            compiled(3)
