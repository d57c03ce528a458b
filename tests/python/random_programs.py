"""Writes random NumPy functions whose results do not depend on the order of any sum.

Integers wrap, so they need no care. In a program over floats every value is whole, and whatever is
stored or summed is first made small, so every sum is exact.
"""

import contextlib
import dataclasses
from random import Random

# Slices of equal length. In a loop, those that depend on its index join them.
WHOLE = (":", ":", ":", ":", "::-1")
WINDOWS = (WHOLE,) * 5 + (("1:", ":-1"), ("2:", "1:-1", ":-2"), ("::2", "::-2"), (":n", "-n:"))
MAX_DEGREE = 3  # of the polynomial in the size that bounds the work


@dataclasses.dataclass(frozen=True)
class Variable:
    name: str
    rank: int
    is_small: bool = True  # only these are written, since a sum onto a large float may round


@dataclasses.dataclass(frozen=True)
class Index:
    name: str
    stops_early: bool  # so that one more is in range too


@dataclasses.dataclass(frozen=True)
class Program:
    source: str
    is_float: bool
    has_matrices: bool
    large_size: int  # enough for threads, yet quick in Python

    def __repr__(self):
        return self.source


def write_program(random: Random) -> Program:
    return _Writer(random).program()


class _Writer:
    def __init__(self, random):
        self.random = random
        self.is_float = self.chance(0.4)
        self.has_matrices = self.chance(0.65)
        self.variables = [Variable(name, 1) for name in "abc"] + [
            Variable("s", 0),
            Variable("t", 0),
        ]
        if self.has_matrices:
            self.variables += [Variable("A", 2), Variable("B", 2)]
        self.indices = []
        self.lines = []
        self.indent = 1
        self.loops = 0
        self.deepest = 0
        self.names = 0
        self.budget = random.randint(2, 9)

    def program(self):
        zeros = ("0.0", "np.float64(1)") if self.is_float else ("0", "np.int64(1)", "np.int64(0)")
        self.emit(f"s, t = {self.pick(zeros)}, {self.pick(zeros)}")
        while self.budget > 0:
            self.statement()
        arrays = [v.name for v in self.variables if v.rank and self.chance(0.25)]
        self.emit(f"return {', '.join(['s', 't', *arrays])}")
        matrices = ", A, B" if self.has_matrices else ""
        head = f"import numpy as np\n\n\ndef kernel(n, k, p, a, b, c{matrices}):\n"
        sizes = (200, 200, 100, 24) if self.has_matrices else (30_000, 12_000, 100, 24)
        source = head + "\n".join(self.lines) + "\n"
        return Program(source, self.is_float, self.has_matrices, sizes[self.deepest])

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
            whole = self.pick([f"{self.variable(1)}[p]", "np.arange(len(a))"])
            return f"{whole}[{self.pick(shape[0])}]"
        return self.view(shape)

    def expression(self, shape, depth=2):
        """A NumPy value, so never a Python int that might pass 64 bits."""
        if depth == 0 or self.chance(0.25):
            return self.leaf(shape)
        if self.chance(0.18) and (reduced := self.reduction(shape)):
            return reduced
        left = self.expression(shape, depth - 1)
        right = self.number() if self.chance(0.35) else self.expression(shape, depth - 1)
        if self.chance(0.85):
            return f"({left} {self.pick('++-*')} {right})"
        if shape and self.chance(0.5):
            return f"np.where({self.leaf(shape)} > 1, {left}, {right})"
        return f"np.{self.pick(['minimum', 'maximum'])}({left}, {right})"

    def number(self):
        names = [index.name for index in self.indices]
        return self.weighted(
            (4, self.pick(["1", "2", "3", "k"])),
            (2, self.variable(0)),
            (1, self.element()),
            (1, self.pick(names or ["2"])),
        )

    def small(self, shape, depth=2):
        value = self.expression(shape, depth)
        return f"({value} % 7)" if self.is_float else value

    def reduction(self, shape):
        if not self.affords(len(shape) + 1) or (len(shape) == 2 and self.indices):
            return None
        inner = self.window()
        if len(shape) == 2 or self.chance(0.35):
            left, right = (*shape[:1], inner), (inner, *shape[1:])
            return f"({self.small(left, 1)} @ {self.small(right, 0)})"
        if shape and self.chance(0.15):
            return f"np.cumsum({self.small(shape, 1)})"
        method = self.pick(["sum", "sum", "sum", "max", "min"])
        if not shape:
            return f"{self.small(self.shape(), 1)}.{method}()"
        axis = self.pick([0, 1])
        return (
            f"{self.small((*shape, inner) if axis else (inner, *shape), 1)}.{method}(axis={axis})"
        )

    def condition(self):
        options = [f"{self.element()} > {self.pick('0123')}"] * 3 + [
            "k > 1",
            f"s < {self.element()}",
        ]
        if self.indices:
            i, j = self.pick(self.indices).name, self.pick(self.indices).name
            options += [f"{i} % 2 == 0", f"{i} > k", f"{i} + 1 < n", f"{i} != n - 1 - {j}"]
        return self.pick(options)

    # Statements.

    def emit(self, line):
        self.lines.append("    " * self.indent + line)

    @contextlib.contextmanager
    def nested(self, head):
        self.emit(head)
        known = len(self.variables)
        self.indent += 1
        yield
        self.indent -= 1
        del self.variables[known:]

    @contextlib.contextmanager
    def looping(self, index, limits):
        self.loops += 1
        self.indices.append(index)
        self.deepest = max(self.deepest, len(self.indices))
        with self.nested(f"for {index.name} in range({limits}):"):
            yield
        self.indices.pop()
        self.loops -= 1

    def block(self):
        for _ in range(self.weighted((5, 1), (3, 2), (1, 3))):
            self.statement()

    def statement(self):
        self.budget -= 1
        in_loop = bool(self.indices)
        arrays = (2 if in_loop else 6) if self.affords(1) else 0
        nests = self.budget >= 0 and self.indent < 5
        self.weighted(
            (8 if in_loop else 1, self.store_element),
            (4 if in_loop else 1, self.update_scalar),
            (1, self.name_scalar),
            (arrays, self.store_slice),
            (arrays, self.name_array),
            (arrays // 3, self.fill_array),
            (arrays // 2, self.store_selected),
            (1, self.name_view),
            (3 if self.loops > len(self.indices) else 1, self.swap),
            (7 if nests and len(self.indices) < MAX_DEGREE else 0, self.counted_loop),
            (2 if nests and not self.loops else 0, self.time_loop),
            (2 if nests else 0, self.branch),
            (1 if self.loops else 0, self.jump),
        )()

    def assignment(self):
        return self.pick(["=", "=", "=", "+=", "+=", "-="])

    def store_element(self):
        self.emit(f"{self.element(written=True)} {self.assignment()} {self.small(())}")

    def store_slice(self):
        shape = self.shape()
        value = self.small(()) if self.chance(0.1) else self.small(shape)
        if self.chance(0.1):
            self.emit(f"{self.view(shape, written=True)} = {self.view(shape, written=True)}")
        else:
            self.emit(f"{self.view(shape, written=True)} {self.assignment()} {value}")

    def store_selected(self):
        target, whole = self.variable(1, written=True), (WHOLE,)
        if self.chance(0.5):
            self.emit(f"{target}[p] {self.assignment()} {self.small(whole, 1)}")
        else:
            self.emit(f"{target}[{self.leaf(whole)} > 1] {self.assignment()} {self.small((), 0)}")

    def update_scalar(self):
        name, value = self.variable(0, written=True), self.small(())
        forms = ["{0} += {1}"] * 4 + [
            "{0} -= {1}",
            "{0} = {1} + {0}",
            "{0} = {1} - {0}",
            "{0} = {1}",
        ]
        forms += ["{0} = max({0}, {1})", "{0} = np.minimum({0}, {1})"]
        self.emit(self.pick(forms).format(name, value))

    def name_scalar(self):
        name = self.fresh("x")
        self.emit(f"{name} = {self.small(())}")
        self.variables.append(Variable(name, 0))

    def name_array(self):
        shape = (WHOLE,) * len(self.shape())
        rank = len(shape)
        if self.chance(0.15):
            self.emit(f"{self.variable(rank, written=True)} = {self.small(shape)} + 1")
            return
        name, is_small = self.fresh("uU"[rank - 1]), not self.is_float or self.chance(0.5)
        if self.chance(0.15):
            value = f"np.zeros_like({self.variable(rank)})"
        else:
            value = (self.small(shape) if is_small else self.expression(shape)) + " - 1"
        self.emit(f"{name} = {value}")
        self.variables.append(Variable(name, rank, is_small))

    def fill_array(self):
        name, i = self.fresh("u"), self.fresh("i")
        self.emit(f"{name} = np.empty_like({self.variable(1)})")
        with self.looping(Index(i, False), f"len({name})"):
            self.emit(f"{name}[{i}] = {self.small(())}")
        self.variables.append(Variable(name, 1))

    def name_view(self):
        shape = (WHOLE,) * len(self.shape())
        name, view = self.fresh("vV"[len(shape) - 1]), self.view(shape, written=True)
        if len(shape) == 2 and self.chance(0.3):
            view += ".reshape(-1).reshape(len(A), len(A))"
        self.emit(f"{name} = {view}")
        self.variables.append(Variable(name, len(shape)))

    def swap(self):
        rank = len(self.shape())
        first, second = (self.variable(rank, written=True) for _ in range(2))
        self.emit(f"{first}, {second} = {second}, {first}")

    def counted_loop(self):
        i, n = self.fresh("i"), self.pick(["n", "n", "len(a)"])
        whole = [n, n, n, f"1, {n}", f"{n} - 1, -1, -1", f"0, {n}, 2", f"k, {n}"]
        early = [f"{n} - 1", f"1, {n} - 1", f"{n} // 2", f"{n} - 2, 0, -1", "2", "p[1]"]
        for outer in self.indices:
            whole += [f"{outer.name} + 1", f"{outer.name} + 1, {n}"]
            early += [outer.name]
        stops_early = self.chance(0.35)
        with self.looping(Index(i, stops_early), self.pick(early if stops_early else whole)):
            self.block()

    def time_loop(self):
        self.loops += 1
        if self.chance(0.7):
            with self.nested(f"for _ in range({self.pick(['k', 'k + 1', '3'])}):"):
                self.statement()
                self.block()
        else:
            steps = self.fresh("steps")
            self.emit(f"{steps} = 0")
            with self.nested(f"while {steps} <= k:"):
                self.emit(f"{steps} += 1")
                self.block()
        self.loops -= 1

    def branch(self):
        with self.nested(f"if {self.condition()}:"):
            self.block()
        if self.chance(0.4):
            with self.nested("else:"):
                self.block()

    def jump(self):
        with self.nested(f"if {self.condition()}:"):
            self.emit(self.pick(["break", "break", "continue", "continue", "return s, t"]))
