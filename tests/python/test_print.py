import io
import sys

import numpy as np
import pytest

import levada


def chatty(a, n):
    best = 0
    for i in range(n):
        best = max(best, a[i])
        print(f"step {i:2d}: {best:.3f}", best, a[i] > 0, sep=" | ")
        a[i] = -a[i]
    print(a[::2], (n, 1j * n), [a.sum()], None, end="!\n")
    print("n = %d" % n, file=sys.stderr)  # noqa: UP031


def test_print_writes_what_python_writes(capsys):
    chatty(np.linspace(-1, 2, 7, dtype=np.float32), 5)
    want = capsys.readouterr()
    levada.jit(chatty)(np.linspace(-1, 2, 7, dtype=np.float32), 5)
    assert capsys.readouterr() == want


def count_aloud(out):
    for i in range(len(out)):
        out[i] = np.sin(i)
        print(i)


def test_a_loop_that_prints_keeps_its_order(capsys):
    levada.jit(count_aloud)(np.zeros(5000))
    assert capsys.readouterr().out.split() == [str(i) for i in range(5000)]


def test_an_error_in_print_is_the_callers(monkeypatch):
    compiled, out = levada.jit(count_aloud), np.ones(9)
    closed = io.StringIO()
    closed.close()
    monkeypatch.setattr(sys, "stdout", closed)
    with pytest.raises(ValueError, match="closed file"):
        compiled(out)
    assert out.tolist() == [0] + [1] * 8


def descend(a, depth, total):
    print("down", depth, total)
    if depth > 0:
        total = descend_again(a[1:], depth - 1, total + a[0])
    print("up", total)
    return total


def descend_again(a, depth, total):
    for item in a[:2]:
        print(item)
    return descend(a, depth, total) if depth % 2 else descend(a, depth, 1)


def test_functions_that_recurse_can_print(capsys):
    result = descend(np.arange(7.0), 5, 0)
    want = capsys.readouterr()
    assert levada.jit(descend, fallback="none")(np.arange(7.0), 5, 0) == result
    assert capsys.readouterr() == want
