"""Idioms that cut across the families of the other files."""

import ast
from unittest import mock

import numpy as np
from language import agrees

from levada._reader import source

GRID = np.arange(12.0).reshape(3, 4) - 4


@agrees(GRID, np.asfortranarray(GRID))
def test_flat_and_index_expressions(a):
    a.flat[::5] = -1
    a.flat[3] += 1
    return a.flat[5], a[np.s_[1:, ::2]], a[np.s_[len(a) - 1]], np.index_exp[1]


@agrees(GRID + 2j * GRID[::-1], GRID)
def test_assigning_to_complex_parts(a):
    a.real = a.real[::-1]
    a.imag = a.real[0]


def test_parsing_outlasts_another_threads_parse():
    clash = SystemError("AST constructor recursion depth mismatch (before=63, after=56)")
    tree = ast.parse("x")
    with mock.patch.object(ast, "parse", side_effect=[clash, tree]):
        assert source.parse("x") is tree
