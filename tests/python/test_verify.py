"""`verify=True` finds a difference, and otherwise leaves the effects of one run."""

import logging
import random
import types

import numpy as np
import pytest
from oracle import agree, assert_same

import levada
from levada._jit import JitFunction
from levada._verify import call_and_verify

pytestmark = pytest.mark.filterwarnings("ignore::levada.FallbackWarning")
TOTALS = np.zeros(6)
calls = 0


def verified(function):
    return levada.jit(function, verify=True, fallback="python")


def tally(x):
    TOTALS[1:] += x


def shift(target, source):
    for i in range(len(source)):
        target[i] += source[i] + TOTALS[i]
    tally(source[0])
    return target, source.sum()


def test_overlap_and_global_arrays():
    outcomes = []
    for function in (shift, levada.jit(shift, verify=True, fallback="none")):
        TOTALS[:] = 1
        a = np.arange(12.0)
        result = function(a[2::2], a[:-2:2])
        assert result[0].base is a
        outcomes.append((result, a, TOTALS.copy()))
    assert_same(*outcomes)


def test_an_exception_that_both_raise_is_passed_on():
    TOTALS[:] = 0
    agree(shift, np.ones(3), np.ones(5), compiled=verified(shift))


class Walker:
    __slots__ = ("position", "trail")
    made = 0


def wander(walker, rng, notes):
    global calls
    calls += 1
    Walker.made += 1
    walker.position = rng.normal() + np.random.rand() + random.random()
    walker.trail.append(walker.position)
    notes.steps["count"] += 1
    print("moved")
    logging.getLogger(__name__).warning("moved")
    return walker.position


def test_the_caller_sees_one_run(capsys, caplog):
    global calls
    outcomes = []
    for function in (wander, verified(wander)):
        np.random.seed(1)
        random.seed(2)
        calls = Walker.made = 0
        walker, rng = Walker(), np.random.default_rng(3)
        walker.trail, notes = [], types.SimpleNamespace(steps={"count": 0})
        caplog.clear()
        result = function(walker, rng, notes)
        draws = rng.random(), np.random.rand(), random.random()
        shown = capsys.readouterr().out, caplog.messages
        outcomes.append((result, walker.trail, notes.steps, draws, calls, Walker.made, shown))
    assert outcomes[0] == outcomes[1]


def cancels(a):
    return a.sum()


def test_a_real_difference_is_found():
    # Python's ints grow, and compiled ones do not.
    def square(n):
        return n * n

    with pytest.raises(levada.VerificationError, match="raised OverflowError.*plain one returned"):
        verified(square)(2**40)


def test_helpers_are_plain_in_the_reference_run(monkeypatch):
    helper = levada.jit(cancels)
    monkeypatch.setattr(JitFunction, "_miss", lambda *_: pytest.fail("compiled"))
    assert call_and_verify(lambda a: helper(a), np.sum, (np.ones(5),)) == 5


def doubled(a):
    a *= 2
    return {"sum": a.sum(), "items": [1, a]}


def off_by(error):
    def wrong(a):
        result = doubled(a)
        a[3] += error
        return result

    return wrong


@pytest.mark.parametrize(
    ("wrong", "dtype", "message"),
    [
        (off_by(1e-6), "f8", r"`a` differs in 1 of 5 elements; \[3\] .* off by 1e-06 where 8e-09"),
        (off_by(1e-2), "f4", r"off by 0.01 where 0.0008"),
        (off_by(np.nan), "f8", r"\[3\] is nan after the compiled run and 6.0"),
        (off_by(1), "i8", r"\[3\] is 7 after the compiled run and 6"),
        (lambda a: doubled(a) | {"sum": 20.0}, "f8", r"`result\['sum'\]` is 20.0 .* np.float64"),
        (lambda a: doubled(a) | {"items": [1]}, "f8", r"\[1\]` exists only after the plain run"),
        (lambda a: doubled(a) | {"items": [1, a[1:]]}, "f8", r"shape \(4,\)"),
        (lambda a: (doubled(a), np.random.rand())[0], "f8", "np.random"),
        (lambda a: a[9], "f8", "raised IndexError"),
    ],
)
def test_differences_are_located(wrong, dtype, message):
    with pytest.raises(levada.VerificationError, match=message):
        call_and_verify(doubled, wrong, (np.arange(5).astype(dtype),))


def test_what_the_rule_allows():
    call_and_verify(doubled, off_by(1e-9), (np.array([0, np.nan, np.inf, 3, 4]),))
    call_and_verify(doubled, off_by(1e-4), (np.arange(5, dtype="f4"),))


def test_an_iterator_cannot_be_used_twice():
    items = iter([1, 2])
    with pytest.raises(levada.VerificationError, match="`a` is an iterator"):
        verified(cancels)(items)
    assert list(items) == [1, 2]
