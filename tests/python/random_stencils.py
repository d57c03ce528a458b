"""Writes random time loops over a grid, in the ways that people write them."""

import textwrap


class _Writer:
    def __init__(self, random):
        self.random = random
        self.rank = random.choice([1, 2, 2, 2, 3])
        self.fields = ["u", "v", "w"][: random.choice([1, 2, 2, 3])]

    def field(self):
        return self.random.choice(self.fields)

    def shifted(self, reach, offsets):
        return ", ".join(f"{reach + o}:{o - reach or ''}" for o in offsets)

    def offsets(self, reach):
        return [self.random.randint(-reach, reach) for _ in range(self.rank)]

    def mixed(self, term):
        terms = [term() for _ in range(self.random.randint(1, 4))]
        return f"({' + '.join(terms)}) * {0.9 / len(terms):.2f} + 0.25"

    def stencil(self, reach, source=None):
        def term():
            return f"{source or self.field()}[{self.shifted(reach, self.offsets(reach))}]"

        return self.shifted(reach, [0] * self.rank), self.mixed(term)

    def slices(self):
        inside, value = self.stencil(self.random.choice([1, 1, 2]))
        return f"{self.field()}[{inside}] {self.random.choice(['=', '=', '-='])} {value}"

    def saved(self):
        target = self.field()
        inside, value = self.stencil(1, "old")
        saving = self.random.choice([f"old = {target}.copy()", f"old[...] = {target}"])
        return f"{saving}\n{target}[{inside}] = {value}"

    def copied_back(self):
        inside, value = self.stencil(1)
        part = self.random.choice([inside, "..."])
        return f"new[{inside}] = {value}\n{self.field()}[{part}] = new[{part}]"

    def renewed(self):
        target = self.field()
        inside, value = self.stencil(1)
        start = self.random.choice([f"{target}.copy()", f"np.zeros_like({target})"])
        return f"made = {start}\nmade[{inside}] = {value}\n{target} = made"

    def rolled(self):
        def term():
            shift, axis = self.random.choice([-2, -1, 1]), self.random.randrange(self.rank)
            return f"np.roll({self.field()}, {shift}, {axis})"

        return f"{self.field()}{self.random.choice(['', '[...]'])} = {self.mixed(term)}"

    def loops(self):
        indices = "ijk"[: self.rank]

        def term():
            near = [
                f"({i} + {o}) % u.shape[{axis}]" if o > 0 else f"{i} - {-o}"
                for axis, (i, o) in enumerate(zip(indices, self.offsets(1)))
            ]
            return f"{self.field()}[{', '.join(near)}]"

        text = f"new[{', '.join(indices)}] = {self.mixed(term)}"
        for axis in reversed(range(self.rank)):
            text = f"for {indices[axis]} in range(u.shape[{axis}]):\n" + textwrap.indent(
                text, "    "
            )
        target = self.field()
        return text + self.random.choice(
            [f"\n{target}[...] = new", f"\n{target}, new = new, {target}"]
        )

    def boundary(self):
        before = ":, " * self.random.randrange(self.rank)
        edge, near, far = self.random.choice([(0, 1, -2), (-1, -2, 1)])
        source = f"{self.field()}[{before}{self.random.choice([near, far])}]"
        return f"{self.field()}[{before}{edge}] = {self.random.choice([source, 'clock', 't'])}"

    def red_black(self):
        target = self.field()
        return f"{target}[1:-1:2] = 0.5 * {target}[:-2:2] + 0.25 * {self.field()}[2::2]"

    def point(self):
        place = ", ".join(
            self.random.choice(["2", "-1", "u.shape[{}] // 2"]).format(a) for a in range(self.rank)
        )
        return self.random.choice(
            [f"{self.field()}[{place}] += clock", f"probe[t] = {self.field()}[{place}]"]
        )

    def swapped(self):
        names = self.random.sample(self.fields, len(self.fields))
        return f"{', '.join(names)} = {', '.join(names[1:] + names[:1])}"

    def sometimes(self):
        statement = self.random.choice([self.slices, self.boundary, self.point])()
        return f"if t % 3 == 1:\n    {statement}"

    def leaving(self):
        return self.random.choice(
            [
                "if t == 5:\n    break",
                "if clock > 1.2:\n    return u, v, w, probe, -clock, old, new",
                "if t == 7:\n    return u + v, v, w, probe, clock, old, new",
                "clock += math.sqrt(6 - t) * 0",
                f"{self.field()}[2] += 1 / (t - 4)",
                "assert t < 66, f'step {t}'",
            ]
        )

    def program(self):
        updates = [self.slices, self.saved, self.copied_back, self.renewed, self.rolled, self.loops]
        others = [self.boundary] * 3 + [self.point, self.swapped, self.sometimes, self.red_black]
        parts = self.random.choices(updates, k=self.random.choice([1, 1, 2]))
        parts += self.random.choices(others, k=self.random.randint(0, 3))
        parts += [self.leaving] * self.random.choice([0, 0, 1, 2])
        self.random.shuffle(parts)
        step = "\n".join(["clock += 0.125", *(part() for part in parts)])
        loop = self.random.choice(
            [*["for t in range(steps):"] * 3, "t = -1\n    while (t := t + 1) < steps:"]
        )
        kept = self.random.choice(["", ", old, new"])
        return (
            "import math\nimport numpy as np\n\n"
            "def kernel(u, v, w, steps):\n"
            "    old, new, probe, clock = u * 2, u * 3, np.zeros(steps), 0.5\n"
            f"    {loop}\n"
            f"{textwrap.indent(step, ' ' * 8)}\n"
            f"    return u, v, w, probe, clock{kept}\n"
        )


def write_stencil(random):
    """The source of `kernel(u, v, w, steps)`, and the rank of its arrays."""
    writer = _Writer(random)
    return writer.program(), writer.rank
