"""Writes random NumPy functions, out of expressions that can be compared exactly."""

import contextlib
import dataclasses
from random import Random

from random_expressions import (
    COMPLEX,
    MAX_DEGREE,
    PRELUDE,
    WHOLE,
    ExpressionWriter,
    Family,
    Index,
    Variable,
)


@dataclasses.dataclass(frozen=True)
class Program:
    source: str
    family: Family
    reorder: bool
    has_matrices: bool
    large_size: int  # enough for threads, yet quick in Python

    def __repr__(self):
        return self.source


def write_program(random: Random) -> Program:
    return _Writer(random).program()


class _Writer(ExpressionWriter):
    def __init__(self, random):
        super().__init__(random)
        self.lines = []
        self.helpers = []
        self.indent = 1
        self.loops = 0
        self.deepest = 0
        self.budget = random.randint(2, 9)
        self.wide = f"np.{self.family.dtypes[0]}"
        self.lists = [name for name in ("numbers", "rows") if self.chance(0.25)]

    def program(self):
        self.emit(f"s, t = {self.pick(self.family.zeros)}, {self.pick(self.family.zeros)}")
        for name in self.lists:
            first = f"{self.wide}(1)" if name == "numbers" else f"a.astype({self.wide})"
            self.emit(f"{name} = [{first}]")
        while self.budget > 0:
            self.statement()
        arrays = [v.name for v in self.variables if v.rank and self.chance(0.25)]
        joined = {"numbers": "np.array(numbers)", "rows": "np.concatenate(rows)"}
        lists = [joined[name] for name in self.lists]
        self.emit(f"return {', '.join(['s', 't', *arrays, *lists])}")
        matrices = ", A, B" if self.has_matrices else ""
        kernel = "\n".join([f"def kernel(n, k, p, a, b, c{matrices}):", *self.lines, ""])
        source = "\n\n".join([PRELUDE, *self.helpers, kernel])
        sizes = (200, 200, 100, 24) if self.has_matrices else (30_000, 12_000, 100, 24)
        reorder = not self.family.rounds and self.chance(0.85)
        return Program(source, self.family, reorder, self.has_matrices, sizes[self.deepest])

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
    def looping(self, index, head):
        self.loops += 1
        self.indices.append(index)
        self.deepest = max(self.deepest, len(self.indices))
        with self.nested(head):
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
            (3 if arrays else 0, self.store_selected),
            (1, self.store_few),
            (5 if "numbers" in self.lists else 0, self.use_numbers),
            (4 if "rows" in self.lists and arrays else 0, self.use_rows),
            (1, self.name_view),
            (3 if self.loops > len(self.indices) else 1, self.swap),
            (7 if nests and len(self.indices) < MAX_DEGREE else 0, self.counted_loop),
            (2 if nests and not self.loops else 0, self.time_loop),
            (2 if nests and len(self.indices) < MAX_DEGREE else 0, self.while_loop),
            (2 if nests else 0, self.call_helper),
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
        whole = (WHOLE,) * len(self.shape())
        target, operator = self.view(whole, written=True), self.assignment()
        if self.chance(0.4):
            places = "p" if len(whole) == 1 else self.pick(["p", ":, p", "p[:, None], p"])
            if places == "p" and self.chance(0.25):
                self.emit(f"np.add.at({target}, p, {self.small(whole, 1)})")
            else:
                self.emit(f"{target}[{places}] {operator} {self.small(whole, 1)}")
        elif self.chance(0.5):
            self.emit(f"{target}[{self.mask(whole)}] {operator} {self.small((), 0)}")
        else:
            mask = self.fresh("m")
            self.emit(f"{mask} = {self.mask(whole)}")
            if self.chance(0.3):
                self.store_element()
            self.emit(f"{target}[{mask}] {operator} {self.small(whole, 1)}[{mask}]")

    def store_few(self):
        """Cheap enough for any loop."""
        i = self.subscript()
        places = self.pick([f"p[{i}:][:2]", f"[{i}, {self.subscript()}]"])
        value = self.small((), 1)
        if self.chance(0.4):
            value = self.family.small.format(f"{self.variable(1)}[{places}][::-1]")
        self.emit(f"{self.variable(1, written=True)}[{places}] {self.assignment()} {value}")

    def use_numbers(self):
        value, place = f"{self.wide}({self.small((), 1)})", f"{self.subscript()}"
        item = f"numbers[({place}) % len(numbers)]"
        scalar, small = self.variable(0, written=True), self.family.small.format
        forms = [f"numbers.append({value})"] * 5 + [
            f"{item} = {value}",
            f"{scalar} += {item}",
            f"{self.element(written=True)} = numbers[-1]",
            f"if len(numbers) > 1: {scalar} -= numbers.pop()",
        ]
        if not self.indices:
            forms += [f"{scalar} += {small('sum(numbers)')}", "numbers.reverse()"]
            forms += [f"for item in numbers[1:]: {scalar} = item - {scalar}"]
        self.emit(self.pick(forms))

    def use_rows(self):
        """The list shares its arrays with names and with itself."""
        name, row = self.fresh("u"), f"rows[({self.subscript()}) % len(rows)]"
        if self.chance(0.5):
            self.emit(f"{name} = {self.small((WHOLE,), 1)}.astype({self.wide})")
        else:
            self.emit(f"{name} = {self.pick([row, 'rows[-1]'])}")
        self.variables.append(Variable(name, 1))
        forms = [f"rows.append({name})"] * 3 + [f"{row} = {name}", "if len(rows) > 1: rows.pop()"]
        self.emit(self.pick(forms))

    def call_helper(self):
        """Moves a block into a function, which gets views and aliases, and may call itself."""
        name, is_recursive = self.fresh("helper"), self.chance(0.4)
        fixed = ["n", "k", "p", *self.lists, *(index.name for index in self.indices)]

        def call(depth):
            passed = [self.argument(variable) for variable in self.variables]
            self.emit(f"s, t = {name}({', '.join([depth, *fixed, *passed])})")

        call(self.pick(["k", "2"]))
        caller = self.lines, self.indent, self.loops
        self.lines, self.indent, self.loops = [], 0, 0
        parameters = ["depth", *fixed, *(variable.name for variable in self.variables)]
        with self.nested(f"def {name}({', '.join(parameters)}):"):
            self.block()
            if is_recursive:
                with self.nested("if depth > 0:"):
                    known = self.variables
                    self.variables = [v for v in known if v.name in parameters]
                    call("depth - 1")
                    self.variables = known
                if self.chance(0.5):
                    self.statement()
            self.emit("return s, t")
        self.helpers.append("\n".join([*self.lines, ""]))
        self.lines, self.indent, self.loops = caller

    def argument(self, parameter):
        if not parameter.rank or self.chance(0.7):
            return parameter.name
        if self.chance(0.5):
            return self.variable(parameter.rank, written=True)
        return self.view((WHOLE,) * parameter.rank, written=True)

    def update_scalar(self):
        name, value = self.variable(0, written=True), self.small(())
        forms = ["{0} += {1}"] * 4 + [
            "{0} -= {1}",
            "{0} = {1} + {0}",
            "{0} = {1} - {0}",
            "{0} = {1}",
        ]
        forms += ["{0} = np.minimum({0}, {1})"]
        if self.family is not COMPLEX:
            forms += ["{0} = max({0}, {1})"]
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
        name, is_small = self.fresh("uU"[rank - 1]), self.family.small == "{}" or self.chance(0.5)
        if self.chance(0.15):
            value = f"np.zeros_like({self.variable(rank)})"
        else:
            value = (self.small(shape) if is_small else self.expression(shape)) + " - 1"
        self.emit(f"{name} = {value}")
        self.variables.append(Variable(name, rank, is_small))

    def fill_array(self):
        name, i = self.fresh("u"), self.fresh("i")
        self.emit(f"{name} = np.empty_like({self.variable(1)})")
        with self.looping(Index(i, False), f"for {i} in range(len({name})):"):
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
        limits = self.pick(early if stops_early else whole)
        with self.looping(Index(i, stops_early), f"for {i} in range({limits}):"):
            self.block()

    def while_loop(self):
        i, is_endless = self.fresh("i"), self.chance(0.5)
        self.emit(f"{i} = -1")
        also = f" and {self.condition()}" if self.chance(0.3) else ""
        head = "while True:" if is_endless else f"while {i} + 1 < n{also}:"
        with self.looping(Index(i, False), head):
            self.emit(f"{i} += {self.pick('1112')}" if is_endless else f"{i} += 1")
            if is_endless:
                with self.nested(f"if {i} >= n:"):
                    self.emit("break")
            self.block()
            if self.chance(0.6):
                with self.nested(f"if {self.condition()}:"):
                    self.emit("break")
        if not is_endless and self.chance(0.3):
            with self.nested("else:"):
                self.update_scalar()
        if self.chance(0.5):
            self.emit(f"t += {i} % 7")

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
