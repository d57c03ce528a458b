"""What cannot be compiled is refused at its line, with a cause that says what to write instead."""

import inspect
import os

import numpy as np
import pytest

import levada

COUNT = 0


def catches(n):
    try:  # refused: test for the condition with `if`
        return 1 // n
    except ZeroDivisionError:
        return 0


def traps(n):
    with np.errstate(divide="raise"):  # refused: np.isfinite
        return np.ones(n) / 0


def assigns_a_global(n):
    global COUNT
    COUNT = n  # refused: return the value instead


def makes_a_set(n):
    return {n, 1}  # refused: use a list


def computes_keys(n):
    counts = {}
    for i in range(n):
        counts[i] = 1  # refused: index an array or a list
    return counts


def adds_a_key_on_one_path(n):
    options = {"a": 1}
    if np.sin(n) > 0:
        options["b"] = 2
    return options["a"]  # refused: give it all of them where it is made


def changes_a_stored_dict(n):
    records = [{"x": 0} for _ in range(n)]
    records[0]["x"] = 1  # refused: finish building it before storing it


def reuses_an_iterator(n):
    squares = (i * i for i in range(n))
    return sum(squares), max(squares)  # refused: make a list of it


def grows_under_reversed(n):
    xs = list(range(n))
    for x in reversed(xs):  # refused: iterate a copy
        xs.append(x)


def adds_a_key_while_iterating(n):
    options = {"a": 1}
    for key in options:  # refused: iterate a copy
        options[key + "x"] = n


def holds_itself(n):
    xs = [[] for _ in range(n)]
    xs[0].append(xs[0])  # refused: use arrays


def walk(n):
    if np.sin(n) < 0:
        yield n
        yield from walk(n - 1)  # refused: append to a list


def recurses_in_a_generator(n):
    return sum(walk(n))


def reshapes_an_alias(n):
    a = np.zeros(4)
    kept = [a]
    a.shape = 2, 2  # refused: write `a = a.reshape(...)`
    return kept


def calls_the_system(n):
    return os.getpid()  # refused: getpid() is not supported


@pytest.mark.parametrize(
    "function",
    [
        catches,
        traps,
        assigns_a_global,
        makes_a_set,
        computes_keys,
        adds_a_key_on_one_path,
        changes_a_stored_dict,
        reuses_an_iterator,
        grows_under_reversed,
        adds_a_key_while_iterating,
        holds_itself,
        recurses_in_a_generator,
        reshapes_an_alias,
        calls_the_system,
    ],
)
def test_refusal(function):
    with pytest.raises(levada.CompileError) as caught:
        levada.jit(function, fallback="none")(5)
    error = caught.value
    code, _, advice = error.source.partition("  # refused: ")
    assert advice and advice in error.cause, str(error)
    assert error.file == __file__
    assert code in inspect.getsource(walk if function is recurses_in_a_generator else function)
    assert f"{__file__}:{error.line}: " in str(error)
