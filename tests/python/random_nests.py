"""Writes random loop nests over `a`, `b` (n by m), `t` (m by n), `x` (n) and `y` (m)."""


def _neighbor(random, index, extent):
    return random.choice(
        [
            index,
            index,
            f"{index} - 1",
            f"({index} + {random.choice([1, 2, -1, 'k'])}) % {extent}",
            f"(k - {index}) % {extent}",
            f"min({index} + {random.randint(1, 3)}, {extent} - 1)",
            f"max({index} - 2, 0)",
            f"({index} - 1 if {index} > 0 else {extent} - 1)",
            f"(0 if {index} == {extent} - 1 else {index} + 1)",
            f"{extent} - 1 - {index}",
        ]
    )


def _term(random):
    i, j = _neighbor(random, "i", "n"), _neighbor(random, "j", "m")
    return random.choice(
        ["a[i, j]", "a[i, j]", f"a[{i}, {j}]", f"a[{i}, {j}]", "t[j, i]", f"x[{i}]", f"y[{j}]"]
    )


def _value(random):
    return " + ".join(_term(random) for _ in range(random.randint(1, 3)))


def _inner_loop(random, outer, inner):
    own, extent = ("x[i]", "m") if outer == "i" else ("y[j]", "n")
    bounds = random.choice(
        [extent] * 3
        + [f"1, {extent}", f"{outer}, {extent}", f"min({outer}, {extent})", f"{extent} - 1, -1, -1"]
    )
    test = random.choice([f"{inner} > 0", f"{inner} == 0", "i < j", f"{inner} < k", "a[i, j] > 4"])
    statements = [
        f"b[i, j] = {_value(random)}",
        f"b[i, j] += s - {_value(random)}",
        f"b[i, j] = ({_value(random)}) if {test} else w",
        f"if {test}: b[i, j] = {_value(random)}",
        f"s += {_value(random)}",
        f"s = 0.5 * s + {_term(random)}; b[i, j] = s",
        f"s = max(s, {_term(random)})",
        f"total += {_value(random)}",
        f"b[i, j] = 0.5 * b[{random.choice(['i - 1, j', 'i, j - 1'])}] + a[i, j]",
        f"b[i, j] = b[{_neighbor(random, 'i', 'n')}, {_neighbor(random, 'j', 'm')}] + 1",
        f"if {test}: {own} += a[i, j]",
        f"for q in range({random.choice(['-2, 3', 'k % 7'])}): b[i, j] += a[i, (j + q) % m]",
        f"row[{inner}] = {_term(random)}",
        f"b[i, j] -= row[{inner} - 1]",
        f"b[i, j] += np.sin({random.choice(['s', 'a[i, j]'])})",
        f"{random.choice([own, own, 'x[i]', 'y[j]'])} += a[i, j]",
    ]
    chosen = random.sample(statements, random.choice([1, 1, 2, 3]))
    return [f"for {inner} in range({bounds}):", *(f"    {line}" for line in chosen)]


def _nest(random):
    outer, inner = random.choice(["ij", "ji"])
    own, extent, other = ("x[i]", "n", "m") if outer == "i" else ("y[j]", "m", "n")
    body = [f"w = {own} + 1", f"s = {random.choice(['w', own, 'a[0, 0]'])}"]
    for _ in range(random.choice([1, 1, 2])):
        body += _inner_loop(random, outer, inner)
        body += random.choice([[], [], [f"{own} = s"], ["s = s / 4"]])
    if random.random() < 0.4:  # a perfect nest, unless it needs the variables
        body = [line for line in body if not line.startswith(("w =", "s ="))]
    if any("row" in line for line in body):
        body.insert(0, f"row = np.zeros({other})")
    return [f"for {outer} in range({extent}):", *(f"    {line}" for line in body)]


def write_nests(random):
    start = ["n, m = a.shape", "total = s = w = a[0, 0]"]
    lines = [*start, *_nest(random), *_nest(random), "return total"]
    body = "".join(f"    {line}\n" for line in lines)
    return f"import numpy as np\n\n\ndef kernel(a, b, t, x, y, k):\n{body}"
