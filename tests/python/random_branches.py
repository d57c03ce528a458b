"""Random innermost loops with branches, jumps, records, counters and checks."""

from random import Random


class LoopWriter:
    def __init__(self, random: Random) -> None:
        self.random = random
        # A few kinds of statement for each loop, so that each rewrite gets its turn.
        self.kinds = random.choice(
            [
                ["store", "local"],
                ["store", "sum", "count", "local"],
                ["extreme", "count", "store"],
                ["extreme"],
                ["record"],
                ["append"],
                ["scatter", "store"],
                ["raising", "sum"],
                ["raising", "store"],
            ]
        )
        self.sense = random.choice(["<", ">", "<", ">", "<=", ">="])

    def exact(self):
        """Comparisons use these alone, since they round in one way only."""
        return self.random.choice(
            ["a[i]", "b[i]", "-a[i]", "abs(b[i])", "a[i] * b[i]", "a[i] - b[n - 1 - i]", "b[k[i]]"]
        )

    def value(self):
        form = self.random.choice(["{}", "{} + y", "np.sin({})", "np.exp({}) * y", "{} % 1.5"])
        return form.format(self.exact())

    def condition(self):
        simple = f"{self.exact()} {self.random.choice(['<', '>', '==', '!='])} "
        simple += self.random.choice(["0", "1", "b[i]", "-2.5"])
        return self.random.choice(
            [
                simple,
                simple,
                f"i > 0 and a[i - 1] < 1 and {simple}",
                f"k[i] % 3 == 0 or {simple}",
                f"flag and {simple}",
                f"i + 9 < len(short) and short[i + 9] > 0 or {simple}",
            ]
        )

    def statement(self):
        x, value = self.exact(), self.value()
        lines = {
            "store": [f"out[i] = {value}"],
            "local": [f"y = {value}"],
            "sum": [f"total += min(2.0, abs({x}))"],
            "count": [f"count {self.random.choice('+-')}= 1"],
            "extreme": self.random.choice(
                [
                    [f"best = {'min' if '<' in self.sense else 'max'}(best, {x})"],
                    [f"if {x} {self.sense} best:", f"    best = {x}"],
                ]
            ),
            "record": [f"if {x} {self.sense} best:", f"    best = {x}", "    count = i"],
            "append": [f"out[count % n] = {x}", "count += 1"],
            "scatter": [f"out[abs(k[i])] += {value}"],
            "raising": [f"total += math.log(3.0 + min(2.0, {x})) + math.sqrt(3 - {x})"],
        }
        return lines[self.random.choice(self.kinds)]

    def block(self, depth, length):
        lines = []
        for _ in range(length):
            choice = self.random.random()
            if depth == 0 or choice < 0.25:
                lines += self.statement()
                continue
            lines.append(f"if {self.condition()}:")
            if choice < 0.45:
                lines += ["    continue", *self.statement()]
                continue
            lines += ["    " + line for line in self.block(depth - 1, 1)]
            if choice > 0.7 and length > 1:
                lines += ["else:", *("    " + line for line in self.block(depth - 1, 1))]
        return lines


def write_loop(random: Random) -> str:
    writer = LoopWriter(random)
    body = writer.block(2, random.randint(1, 3) if len(writer.kinds) > 1 else 1)
    return "\n".join(
        [
            "import math",
            "import numpy as np",
            "def kernel(a, b, k, short, out, best, limit):",
            "    n, total, count, flag = len(a), 0.0, 0, limit > 0",
            "    for i in range(n):",
            "        y = 1.5",
            *("        " + line for line in body),
            "    return total, count, best, math.copysign(1, best) if best == 0 else 0.0",
        ]
    )
