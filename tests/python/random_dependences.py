"""Nests whose statements read and write neighbors, so that only some orders of them are legal."""

INDICES = "ijk"


def write_dependent_nest(random):
    """A function of three cubes of integers and their side, which may be 0."""
    lines = ["def kernel(a, b, c, n):", "    total = a.sum()"]

    def element(depth, arrays, reach):
        subscripts = []
        for axis, own in enumerate(INDICES):
            index = own if axis < depth and random.random() < 0.85 else None
            index = index or random.choice([*INDICES[:depth], "1"])
            offset = random.choice([-1, 1]) if random.random() < reach else 0
            subscripts.append(f"{index} + {offset}")
        return f"{random.choice(arrays)}[{', '.join(subscripts)}]"

    def statement(depth, variables):
        term = f"{element(depth, 'abcc', 0.3)} * 3 + {element(depth, 'bcc', 0.3)}"
        term += f" + {random.choice([*variables, *INDICES[:depth]])}"
        kind = random.random()
        if kind < 0.2:
            variables.append(f"t{len(lines)}")
            return f"{variables[-1]} = {random.choice([term, element(depth, 'abc', 0.3)])}"
        if kind < 0.35:
            return f"{random.choice([*variables, 'total'])} += {term}"
        guard = f"if {element(depth, 'c', 0)} > 4: " if kind < 0.45 else ""
        return f"{guard}{element(depth, 'aab', 0.1)} {random.choice(['=', '+='])} {term}"

    def loop(depth, variables):
        outer = random.choice(INDICES[:depth]) if depth else None
        slanted = [f"1, {outer}", f"{outer}, n - 1"] if outer else []
        bounds = random.choice(["1, n - 1"] * 5 + ["2, n - 2", "n - 2, 0, -1", *slanted])
        indent = "    " * (depth + 1)
        lines.append(f"{indent}for {INDICES[depth]} in range({bounds}):")
        variables = list(variables)
        for _ in range(random.choice([1, 1, 2, 3])):
            if depth < 2 and random.random() < (0.8 if depth == 0 else 0.5):
                loop(depth + 1, variables)
            else:
                lines.append(f"{indent}    {statement(depth + 1, variables)}")

    loop(0, [])
    return "\n".join([*lines, "    return total", ""])
