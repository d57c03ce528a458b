"""Writes random C programs of loop nests that have no undefined behavior.

Each kernel is called on arrays that are apart and on arrays that overlap, with sizes that include
zero and negative ones. Every pointer has a wide margin on both sides, which is printed too.
"""

import random

LARGEST = 19
MARGIN = 6000

PRELUDE = f"""
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#define PLAIN __attribute__((noinline, optnone))
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))
enum {{ MARGIN = {MARGIN}, SIZE = 2 * MARGIN }};
typedef struct {{ int rows, columns; double scale; }} Shape;
static double doubles[4 * SIZE];
static float floats[SIZE];
static unsigned words[SIZE];
static int picks[SIZE];
static double *table[SIZE / 20], sums[3];
static uint64_t hash;

PLAIN static void refill(int has_even_rows) {{
  unsigned state = 7;
  for (int i = 0; i < 4 * SIZE; i++) {{
    state = state * 1664525u + 1013904223u;
    doubles[i] = (state >> 12) / 1048576.0 - 0.4;
    if (i < SIZE) floats[i] = doubles[i] * 2, words[i] = state >> 7, picks[i] = (state >> 9) % 23;
  }}
  for (int i = 0; i < SIZE / 20; i++) {{
    const int row = (i - SIZE / 40 + 500) % 100;
    table[i] = doubles + 3 * SIZE + 500 + (has_even_rows ? row : row * 37 % 100) * 80;
  }}
}}

PLAIN static void mix(double number) {{
  uint64_t bits = 1;
  if (number == number) memcpy(&bits, &number, sizeof bits);
  hash = (hash ^ bits ^ hash >> 29) * 1099511628211u;
}}

PLAIN static void report(int kernel, int call, long result) {{
  hash = result;
  for (int i = 0; i < 4 * SIZE; i++) mix(doubles[i]);
  for (int i = 0; i < SIZE; i++) mix(floats[i]), mix(words[i]);
  for (int i = 0; i < 3; i++) mix(sums[i]);
  printf("kernel %d, call %d: %016llx\\n", kernel, call, (unsigned long long)hash);
}}
"""

PARAMETERS = (
    "double* a, double* b, double* c, float* f, unsigned* w, const int* picks, double** rows,"
    " const Shape* shape, int n, int m, long pitch, int shift"
)


class Kernel:
    def __init__(self, rng):
        self.rng = rng
        # A tame kernel is one that the optimizer is likely to reshape.
        self.wildness = rng.choice([0.0, 0.05, 0.15, 0.4])
        self.indices = []
        self.names = iter(f"{letter}{n}" for n in range(99) for letter in "ijkl")
        self.temporaries = []
        self.loops_left = rng.randint(2, 6)
        self.ranks = {name: rng.choice([1, 2, 2, 2]) for name in "abcfw"}
        self.pitch = rng.choice(["m", "pitch", "pitch", "24", "(m + 2)"])
        self.arrays = rng.choice(["ab", "abc", "abc", "abcf", "abw", "abr", "arfw"])

    def is_wild(self):
        return self.rng.random() < self.wildness

    def index(self):
        return f"(int){self.rng.choice(self.indices)}" if self.indices else "0"

    def size(self):
        sizes = ["n", "m", "n", "m", "n - 1", "m - 1"]
        if self.is_wild():
            sizes = ["shape->rows", "shape->columns", "MIN(n, m)", "n / 2", "3", "17", "m + shift"]
        return self.rng.choice(sizes)

    def subscript(self, index):
        rng = self.rng
        if not self.is_wild():
            return index + rng.choice(["", "", "", "", " + 1", " - 1"])
        return rng.choice(
            [
                f"n - 1 - {index}",
                f"2 * {index}",
                f"{index} + shift",
                f"{index} + {self.index()}",
                f"{index} - {self.index()}",
                f"{index} / 2",
                f"({index} - 3) / 2",
                f"({index} + 1) % (m > 0 ? m : 1)",
                f"({index} - 2) % 5",
                f"MAX(0, MIN({index} - 2, m - 1))",
                f"({index} == 0 ? n - 1 : {index} - 1)",
                f"({index} & 3)",
                f"({index} ^ 1)",
                f"(uint8_t)({index} + 250) / 16",
                f"picks[{index}]",
                "shift",
                "0",
            ]
        )

    def element(self, name=None):
        rng = self.rng
        name = name or rng.choice(self.arrays)
        known = [f"(int){index}" for index in self.indices] or ["0"]
        if len(known) > 1 and rng.random() < 0.6:
            row, column = known[-2:]
        else:
            row, column = rng.sample(known, 2) if len(known) > 1 else (rng.choice("01"), known[0])
        if name == "r":
            return f"rows[{self.subscript(row)}][{self.subscript(column)}]"
        if self.is_wild() and rng.random() < 0.3:
            return f"{name}[at % 4000]"
        if self.ranks[name] == 1:
            return f"{name}[{self.subscript(rng.choice([row, column, column]))}]"
        return f"{name}[({self.subscript(row)}) * {self.pitch} + {self.subscript(column)}]"

    def number(self, depth=2):
        rng = self.rng
        if depth == 0 or rng.random() < 0.15:
            name = rng.choice(self.arrays)
            leaves = [self.element(name) + (" % 9" if name == "w" else "")] * 6 + self.temporaries
            leaves += [rng.choice(["0.375", "-0.7", "shape->scale", f"{self.index()} * 0.01"])]
            return f"(double)({rng.choice([*leaves, 'x', 'y'] if self.is_wild() else leaves)})"
        first, second = self.number(depth - 1), self.number(depth - 1)
        if self.is_wild():
            return rng.choice(
                [
                    f"fmax({first}, {second} + 3e-9)",
                    f"sqrt(fabs({first}))",
                    f"sin({first})",
                    f"({self.condition()} ? {first} : {second})",
                    f"({first} / (2 + fabs({second})))",
                    f"(float){first}",
                ]
            )
        return f"({first} {rng.choice('++-**')} {second})"

    def condition(self):
        rng = self.rng
        tests = [
            f"{self.index()} {rng.choice(['<', '==', '!=', '>='])} {self.index()} + shift",
            f"{self.index()} > {rng.choice(['0', '4', 'n / 2'])}",
            f"({self.index()} + {self.index()}) % 2 == 0",
            f"(unsigned)({self.index()} - 2) < (unsigned)m",
            "shift > 0",
            f"{self.number(0)} > {rng.choice(['0.0', '0.55', self.number(0)])}",
        ]
        if rng.random() < 0.2:
            return f"({rng.choice(tests)} {rng.choice(['&&', '||'])} {rng.choice(tests)})"
        return rng.choice(tests)

    def assignment(self):
        rng = self.rng
        name = rng.choice(self.arrays)
        target = self.element(name)
        if name == "w":
            operator = rng.choice(["+=", "^=", "="])
            return f"{target} {operator} {self.element('w')} * 3 + {self.index()};"
        value = self.number(rng.randint(1, 2))
        if rng.random() < 0.8:
            return f"{target} {rng.choice(['=', '=', '+=', '-='])} {value};"
        return rng.choice(
            [
                f"x += {value};",
                f"y = {value};",
                f"x = x * 0.5 + {value};",
                f"if ({value} > y) y = {value}, last = {self.index()};",
                f"y = fmax(y, fabs({value}));",
                f"count += {self.condition()};",
                f"{rng.choice('abc')}[at] = {value}; at = (at + 1) % 4000;",
                f"{rng.choice('abc')}[at % 4000] = {value}; at++;",
            ]
        )

    def oddity(self):
        rng = self.rng
        if rng.random() < 0.55:
            otherwise = f" else {{ {self.block(1)} }}" if rng.random() < 0.4 else ""
            return f"if ({self.condition()}) {{ {self.block(rng.choice([1, 1, 2]))} }}{otherwise}"
        row = f"({self.subscript(self.index())}) * {self.pitch}"
        length = f"MAX({self.size()}, 0) * sizeof(double)"
        kinds = [
            f"memmove({rng.choice('ab')} + {row}, {rng.choice('abc')} + {row} + shift, {length});",
            f"memset({rng.choice('abc')} + {row}, 0, {length});",
        ]
        if self.indices:
            kinds += [
                f"if ({self.condition()}) {rng.choice(['break', 'continue'])};",
                f"if ({self.number(0)} > 0.59) {{ last = {self.index()}; goto done; }}",
            ]
        return rng.choice(kinds)

    def header(self, index):
        rng = self.rng
        low, high = rng.choice("001"), self.size()
        if self.indices and rng.random() < 0.25:
            outer = self.index()
            low, high = rng.choice([(low, outer), (f"{outer} + 1", high), (low, f"{outer} + 1")])
        if not self.is_wild():
            kind = rng.choice(["int", "int", "long"])
            return f"for ({kind} {index} = {low}; {index} < {high}; {index}++)"
        natural = f"MAX({high}, 0)"
        return rng.choice(
            [
                f"for (int {index} = {high}; {index} >= {low}; {index}--)",
                f"for (int {index} = {low} - 2; {index} <= {high}; {index} += {rng.choice('23')})",
                f"for (int {index} = {low}; {index} < {high}; {index} += shift * shift + 1)",
                f"for (size_t {index} = {natural}; {index}-- > 0;)",
                f"for (unsigned {index} = 0; {index} != (unsigned){natural}; ++{index})",
                f"for (size_t {index} = 1; {index} <= (size_t){natural}; ++{index})",
                f"for (short {index} = {low}; {index} < {high}; ++{index})",
                f"for (int {index} = 1; {index} < {high}; {index} *= 2)",
                f"for (int {index} = picks[{self.index()}] / 2; {index} < picks[n]; {index}++)",
                f"for (int {index} = {low}; {index} < {high} && x < 3; {index}++)",
            ]
        )

    def loop(self):
        self.loops_left -= 1
        index = next(self.names)
        header = self.header(index)
        self.indices.append(index)
        body = self.block(self.rng.choice([1, 1, 2, 3]))
        self.indices.pop()
        return f"{header} {{\n{body}\n}}"

    def sum_over_loop(self):
        name = f"s_{next(self.names)}"
        self.loops_left -= 1
        index = next(self.names)
        start, header = self.rng.choice(["0", self.number(0)]), self.header(index)
        self.indices.append(index)
        term = f"{self.number(0)} * {self.number(0)}"
        self.indices.pop()
        self.temporaries += [name] * 4
        return f"double {name} = {start};\n{header} {name} += {term};\n{self.assignment()}"

    def block(self, count):
        known = len(self.temporaries)
        statements = []
        for _ in range(count):
            depth = len(self.indices)
            if self.loops_left > 0 and depth < 3 and self.rng.random() < (0.95, 0.8, 0.35)[depth]:
                is_sum = depth > 0 and self.rng.random() < 0.25
                statements.append(self.sum_over_loop() if is_sum else self.loop())
            else:
                statements.append(self.oddity() if self.is_wild() else self.assignment())
        del self.temporaries[known:]
        return "\n".join(statements)

    def text(self, name):
        body = self.block(self.rng.choice([1, 2]))
        if self.rng.random() < 0.3:
            swap = self.rng.choice(["", "double* old = a; a = b; b = old;"])
            body = f"for (int step = 0; step < 3 + shift; step++) {{\n{body}\n{swap}\n}}"
        return (
            f"__attribute__((noinline)) long {name}({PARAMETERS}) {{\n"
            "double x = 0.25, y = -1;\nint last = -1, count = 0, at = 0;\n"
            f"{body}\n"
            "done:\nsums[0] = x, sums[1] = y, sums[2] = a < b;\n"
            "return last + 100L * count + at;\n}\n"
        )


def _calls(rng, kernel):
    for call in range(7):
        is_plain = call < 3
        sizes = [LARGEST, LARGEST - 2, 16, 9] + ([] if is_plain else [2, 1, 0, -3])
        n, m = rng.choice(sizes), rng.choice(sizes)
        pitch = rng.choice([m + 3, 26] if is_plain else [m + 3, m, m - 1, 0, -m - 3])
        starts = [f"{place} * SIZE" for place in range(3)]
        if call >= 5:
            starts[rng.randrange(3)] = (
                rng.choice(starts) + f" + {rng.choice([0, 1, -1, m, 40, 700])}"
            )
        pointers = ", ".join(f"doubles + MARGIN + {start}" for start in starts)
        yield (
            f"refill({call % 2});\n"
            f"report({kernel}, {call}, kernel_{kernel}({pointers}, floats + MARGIN, words + MARGIN,"
            f" picks + MARGIN, table + SIZE / 40, &(Shape){{{n}, {m}, 0.8}}, {n}, {m}, {pitch},"
            f" {rng.choice([0, 1, 2, -1])}));"
        )


def program(seed, kernels=6):
    rng = random.Random(seed)
    texts = [Kernel(rng).text(f"kernel_{number}") for number in range(kernels)]
    calls = [line for number in range(kernels) for line in _calls(rng, number)]
    return "\n".join([PRELUDE, *texts, "PLAIN int main(void) {", *calls, "}"])


def flags(seed):
    rng = random.Random(seed)
    return [
        "-w",
        rng.choice(["-O2", "-O3", "-O3"]),
        *rng.choice([["-march=native"], ["-march=native"], []]),
        *rng.choice([[], [], [], ["-fno-strict-aliasing"], ["-fwrapv"], ["-fno-math-errno"]]),
    ]
