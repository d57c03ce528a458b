import json

import numpy as np
import pytest
from oracle import agree

import levada


def remarks(function, *arguments, **options):
    """The remarks under each line, by the line's text."""
    found, line = {}, None
    for row in levada.jit(function, **options).explain(*arguments).splitlines()[1:]:
        if row.strip().startswith("^"):
            found[line] += row.strip()
        else:
            line = row[8:].strip()
            found[line] = ""
    return found


def halve(x):
    return x / 2


def mixed(a, m, index):
    t = np.exp(a)
    b = halve(t) + a
    for i in range(1, len(a)):
        a[i] += a[i - 1]
    total = 0.0
    for k in index:
        total += b[k]
    a[1:] = a[:-1] * total
    return m @ m


def test_each_line_says_what_became_of_it():
    said = remarks(mixed, np.ones(100), np.ones((50, 50)), np.arange(9))
    assert "fused into line" in said["t = np.exp(a)"]
    assert "fused into line" in said["return x / 2"]
    assert "vectorized" in said["b = halve(t) + a"]
    assert "threads" in said["b = halve(t) + a"]
    assert "in order: an iteration may touch" in said["for i in range(1, len(a)):"]
    assert "not vectorized: it can raise" in said["for k in index:"]
    assert "checked for IndexError" in said["total += b[k]"]
    assert "changes before it is read" in said["a[1:] = a[:-1] * total"]
    assert "BLAS" in said["return m @ m"]
    assert said["total = 0.0"] == ""


def test_explaining_runs_nothing():
    a = np.ones(100)
    explanation = levada.jit(mixed).explain(a, np.ones((5, 5)), np.arange(9))
    assert (a == 1).all()
    assert repr(explanation) == str(explanation)


def running_sum(a):
    total = 0.0
    for x in a:
        total += x * x
    return total


def test_reorder_false_is_given_as_the_reason():
    assert "vectorized" in remarks(running_sum, np.ones(9))["for x in a:"]
    assert "reorder=False" in remarks(running_sum, np.ones(9), reorder=False)["for x in a:"]


def sums(a, m):
    by_axis = m.sum(), m.T.sum(), m.sum(0), m.sum(1), m[:, ::2].sum(), m.std(axis=1, keepdims=True)
    return running_sum(a), a.sum(), a[::-3].mean(), np.cumsum(a), (m * 1j).sum(), by_axis


def test_reorder_false_gives_numpys_bits():
    rng = np.random.default_rng(0)
    for dtype in (np.float32, np.float64):
        a, m = rng.standard_normal(70_001, dtype), rng.standard_normal((301, 517), dtype)
        agree(sums, a, m, exact=True, compiled=levada.jit(sums, reorder=False))


def partly_python(a):
    b = np.exp(a) + 1
    for i in range(len(b)):
        b[i] *= i
    text = json.dumps(b[1])
    return text


def test_lines_left_to_python_are_shown_with_their_cause():
    compiled = levada.jit(partly_python, fallback="python", cache=False)
    assert "runs in Python: json.dumps()" in compiled.explain(np.ones(99))
    with pytest.warns(levada.FallbackWarning):
        compiled(np.ones(99))
    assert "vectorized" in compiled.explain(np.ones(99))
