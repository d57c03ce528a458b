"""Writes random NumPy expressions whose values the promises fix to the last bit.

Integers wrap, so they need no care. Over whole floats, whatever is stored or summed is first made
small, so every sum is exact in any order. Floats that round are compiled with `reorder=False`.
"""

import dataclasses

# Slices of equal length. In a loop, those that depend on its index join them.
WHOLE = (":", ":", ":", ":", "::-1")
WINDOWS = (WHOLE,) * 5 + (("1:", ":-1"), ("2:", "1:-1", ":-2"), ("::2", "::-2"), (":n", "-n:"))
MAX_DEGREE = 3  # of the polynomial in the size that bounds the work
# At 0 to 7, four times each of these is far from a half, so `rint` hides an error of a few ulp.
TRANSCENDENTALS = ("sin({})", "cos({})", "tanh({})", "log1p({})", "exp(-{})")


@dataclasses.dataclass(frozen=True)
class Family:
    """Types that a program may mix. The first holds the values of all the others."""

    dtypes: tuple
    zeros: tuple
    small: str = "{}"
    rounds: bool = False  # so the order of a sum shows
    has_fractions: bool = False  # so the order inside BLAS would show too


SIGNED = Family(("int64", "int32", "int16"), ("0", "np.int64(1)", "np.int64(0)"))
UNSIGNED = Family(("uint64", "uint32", "uint16", "uint8"), ("0", "np.uint64(1)", "np.uint32(0)"))
WHOLE_FLOATS = Family(("float64", "float32"), ("0.0", "np.float64(1)"), "({} % 7)")
HALVES = Family(("float16",), ("0.0", "np.float16(1)"), "({} % 7)", rounds=True)
FRACTIONS = Family(
    ("float64", "float32", "float16"), ("0.1", "np.float64(1)"), rounds=True, has_fractions=True
)
COMPLEX = Family(("complex128", "complex64"), ("0j", "np.complex128(1)"), "fold({})")
FAMILIES = (SIGNED, WHOLE_FLOATS, FRACTIONS) * 2 + (UNSIGNED, COMPLEX, HALVES)

PRELUDE = """import math

import numpy as np


def fold(z):
    return z.real % 7 + 1j * (z.imag % 5)
"""


@dataclasses.dataclass(frozen=True)
class Variable:
    name: str
    rank: int
    is_small: bool = True  # only these are written, since a sum onto a large float may round


@dataclasses.dataclass(frozen=True)
class Index:
    name: str
    stops_early: bool  # so that one more is in range too


class ExpressionWriter:
    def __init__(self, random):
        self.random = random
        self.family = self.pick(FAMILIES)
        self.has_matrices = self.chance(0.65)
        self.variables = [Variable(name, 1) for name in "abc"]
        self.variables += [Variable(name, 0) for name in "st"]
        if self.has_matrices:
            self.variables += [Variable(name, 2) for name in "AB"]
        self.indices = []
        self.names = 0

    # Choices.

    def chance(self, probability):
        return self.random.randrange(100) >= 100 * (1 - probability)

    def pick(self, options):
        return options[self.random.randrange(len(options))]

    def weighted(self, *options):
        return self.pick([option for weight, option in options for _ in range(weight)])

    def variable(self, rank, *, written=False):
        found = [v for v in self.variables if v.rank == rank and (v.is_small or not written)]
        return (found[-1] if self.chance(0.35) else self.pick(found)).name

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def affords(self, rank):
        """Whether an operation on `rank` whole axes is cheap enough here."""
        if not self.has_matrices:
            return rank <= 1 and (rank == 0 or not self.indices)
        return rank + len(self.indices) <= MAX_DEGREE

    def window(self):
        if not self.indices or self.chance(0.7):
            return self.pick(WINDOWS)
        i = self.pick(self.indices).name
        return self.pick(
            [(f":{i}",), (f"{i}:", f":len(a) - {i}"), (f"{i} + 1:",), (f"{i}:{i} + 2",)]
        )

    def shape(self):
        rank = 2 if self.has_matrices and self.affords(2) and self.chance(0.45) else 1
        return tuple(self.window() for _ in range(rank))

    # Expressions. A shape is a window for each axis.

    def subscript(self, preferred=None):
        if not self.indices or self.chance(0.06):
            return self.pick(["0", "-1", "1", "k", "n - 1", "n // 2", "p[0]"])
        index = preferred if preferred and self.chance(0.8) else self.pick(self.indices)
        i, j = index.name, self.pick(self.indices).name
        if self.chance(0.03):
            return self.pick([f"{i} + 1", f"2 * {i}", f"{i} + {j}", f"{i} + k", f"{i} * k"])
        if self.chance(0.7):
            return i
        shifted = [f"{i} - 1", f"{i} + 1" if index.stops_early else f"{i} - k"]
        mirrored = [f"n - 1 - {i}", f"-{i}", f"{i} - {j}"]
        folded = [f"{i} // 2", f"({i} + k) % n", f"min({i} + 1, n - 1)", f"p[{i}]"]
        return self.pick(shifted * 3 + mirrored + folded)

    def element(self, *, written=False):
        if self.has_matrices and self.chance(0.7 if len(self.indices) > 1 else 0.25):
            first, second = ([None, None, *self.indices])[-2:]
            row, column = self.subscript(first), self.subscript(second)
            return f"{self.variable(2, written=written)}[{row}, {column}]"
        innermost = self.indices[-1] if self.indices and self.chance(0.5) else None
        return f"{self.variable(1, written=written)}[{self.subscript(innermost)}]"

    def view(self, shape, *, written=False):
        slices = [self.pick(window) for window in shape]
        if len(shape) == 2:
            transposed = ".T" if self.chance(0.15) else ""
            return f"{self.variable(2, written=written)}{transposed}[{', '.join(slices)}]"
        if self.has_matrices and self.chance(0.5 if self.indices else 0.1):
            slices.insert(self.weighted((2, 0), (1, 1)), self.subscript())
        return f"{self.variable(len(slices), written=written)}[{', '.join(slices)}]"

    def leaf(self, shape):
        if not shape:
            return self.element()
        if len(shape) == 2 and self.chance(0.2):
            return f"({self.view(shape[:1])}[:, None] - {self.view(shape[1:])})"
        if len(shape) == 1 and self.chance(0.1):
            ramp = "np.arange(len(a))" + ".astype(a.dtype)" * (self.family in (UNSIGNED, HALVES))
            whole = self.pick([f"{self.variable(1)}[p]", ramp])
            return f"{whole}[{self.pick(shape[0])}]"
        return self.view(shape)

    def expression(self, shape, depth=2):
        """A NumPy value, so never a Python int that might pass 64 bits."""
        if depth == 0 or self.chance(0.25):
            return self.leaf(shape)
        if self.chance(0.18) and (reduced := self.reduction(shape)):
            return reduced
        left = self.expression(shape, depth - 1)
        if self.chance(0.15):
            return self.function(left, shape)
        right = self.number() if self.chance(0.35) else self.expression(shape, depth - 1)
        if self.chance(0.85):
            return self.arithmetic(left, right)
        if shape and self.chance(0.5):
            return f"np.where({self.mask(shape)}, {left}, {right})"
        return f"np.{self.pick(['minimum', 'maximum'])}({left}, {right})"

    def arithmetic(self, left, right):
        operator = self.pick("++-*")
        if self.family is COMPLEX and operator == "*":  # NumPy may fuse it, so keep it exact
            return f"(fold({left}) * fold({right}))"
        if self.family is FRACTIONS and self.chance(0.15):
            return f"({left} / (abs({right}) + 1))"
        if self.family in (SIGNED, UNSIGNED) and self.chance(0.15):
            operator = self.pick(["^", "&", "|", "//", "%"])
        return f"({left} {operator} {right})"

    def function(self, value, shape):
        if self.family is COMPLEX:
            return self.pick(["np.conj({})", "({} * 1j)", "({}.imag + 1j)"]).format(value)
        if self.family in (SIGNED, UNSIGNED):
            forms = ["abs({})", "(~{})", "(-{})", "({} >> 1)", "({} << 3)", "np.sign({})"]
            return self.pick(forms).format(value)
        if self.family is FRACTIONS and self.chance(0.5):
            return self.pick(["np.sqrt(abs({}))", "({} * 0.3)", "np.floor({})"]).format(value)
        module = "math" if not shape and self.chance(0.3) else "np"
        call = self.pick(TRANSCENDENTALS).format(f"np.floor({value} % 7)")
        return f"np.rint(4 * {module}.{call})"

    def ordered(self, value):
        return f"{value}.real" if self.family is COMPLEX else value

    def mask(self, shape):
        mask = f"{self.ordered(self.leaf(shape))} > 1"
        if self.chance(0.2):
            return f"({mask}) {self.pick('&|')} ~({self.leaf(shape)} == 3)"
        return mask

    def number(self):
        names = [index.name for index in self.indices]
        return self.weighted(
            (4, self.pick(["1", "2", "3", "k"])),
            (2, self.variable(0)),
            (1, self.element()),
            (1, self.pick(names or ["2"])),
        )

    def small(self, shape, depth=2):
        return self.family.small.format(self.expression(shape, depth))

    def reduction(self, shape):
        if not self.affords(len(shape) + 1) or (len(shape) == 2 and self.indices):
            return None
        inner = self.window()
        if len(shape) == 2 and self.family.has_fractions:
            return None
        if len(shape) == 2 or (self.chance(0.35) and not self.family.has_fractions):
            left, right = (*shape[:1], inner), (inner, *shape[1:])
            return f"({self.small(left, 1)} @ {self.small(right, 0)})"
        if shape and self.chance(0.15):
            return f"np.cumsum({self.small(shape, 1)})"
        method = self.pick(["sum", "sum", "sum", "max", "min"])
        if not shape:
            whole = self.shape()
            selection = f"[{self.mask(whole)}]" if method == "sum" and self.chance(0.25) else ""
            return f"{self.small(whole, 1)}{selection}.{method}()"
        axis = self.pick([0, 1])
        return (
            f"{self.small((*shape, inner) if axis else (inner, *shape), 1)}.{method}(axis={axis})"
        )

    def condition(self):
        options = [f"{self.ordered(self.element())} > {self.pick('0123')}"] * 3 + [
            "k > 1",
            f"{self.ordered('s')} < {self.ordered(self.element())}",
        ]
        if self.indices:
            i, j = self.pick(self.indices).name, self.pick(self.indices).name
            options += [f"{i} % 2 == 0", f"{i} > k", f"{i} + 1 < n", f"{i} != n - 1 - {j}"]
        return self.pick(options)
