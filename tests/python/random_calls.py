"""Loads a random program, and makes arguments for it."""

import contextlib
import re
import runpy
from pathlib import Path

import numpy as np
from random_expressions import COMPLEX

import levada


class Caller:
    """Makes arguments of any size for a program, always with the same types and overlap."""

    def __init__(self, program, random):
        self.random = random
        self.ranks = (1, 1, 1, 2, 2) if program.has_matrices else (1, 1, 1)
        self.family, family = program.family, program.family.dtypes
        choices = family if random.random() < 0.3 else [random.choice((family[0], *family))]
        self.dtypes = [random.choice(choices) for _ in self.ranks]
        layouts = ["plain"] * 2 + ["reversed", "gaps", "transposed", "same", "shifted"]
        is_odd = random.random() < 0.4
        self.layouts = [random.choice(layouts) if is_odd else "plain" for _ in self.ranks]

    def numbers(self, values, shape):
        whole = values.integers(-2, 5, shape)
        if self.family is COMPLEX:
            return whole + 1j * values.integers(-2, 5, shape)
        if not self.family.has_fractions:
            return whole
        fractions = whole + values.random(shape)
        if self.random.random() < 0.1:
            special = values.choice([np.nan, np.inf, -np.inf, 0.0], shape)
            return np.where(values.random(shape) < 0.15, special, fractions)
        return fractions

    def arguments(self, size, *, is_faulty=False):
        values = np.random.default_rng(self.random.randrange(2**32))
        arrays, buffers = [], {}
        for rank, dtype, layout in zip(self.ranks, self.dtypes, self.layouts):
            extent = size + (self.random.choice([0, 0, 0, 1]) if is_faulty else 0)
            if layout not in ("same", "shifted") or rank not in buffers:
                side = 2 * extent if layout == "gaps" else extent
                shape = (side + 2, side)[:rank]
                buffers[rank] = self.numbers(values, shape).astype(dtype)
            buffer = buffers[rank]
            if layout == "gaps":
                buffer = buffer[(slice(None, None, 2),) * rank]
            array = buffer[int(layout == "shifted") :][(slice(extent),) * rank]
            arrays.append({"reversed": array[::-1], "transposed": array.T}.get(layout, array))
        places = values.integers(-(size // 4), max(size, 1) + is_faulty, size)
        n = size + (self.random.choice([-1, 0, 1]) if is_faulty else 0)
        return n, self.random.choice([0, 1, 2, 2, 3]), places, *arrays


def load(source, folder):
    path = Path(folder) / "generated.py"
    path.write_text(source)
    return runpy.run_path(str(path))["kernel"]


@contextlib.contextmanager
def unless_a_size_decides_the_order():
    """The one refusal that these programs may meet, when they mix C and Fortran order."""
    try:
        yield
    except levada.CompileError as error:
        if not re.search("memory order.* depends on a size", str(error)):
            raise
