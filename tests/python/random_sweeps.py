"""Writes random sweeps, tables and windows. Each defines `kernel(u, f, r)`, on square integers."""

HEAD = "def kernel(u, f, r):\n    n = len(u)\n"


def _range(random, low, high):
    return f"range({low}, {high})" if random.random() < 0.7 else f"range({high} - 1, {low} - 1, -1)"


def write_repeated_sweep(random):
    def near():
        return f"u[i + {random.randint(-2, 2)}, j + {random.randint(-2, 2)}]"

    terms = " + ".join(near() for _ in range(random.randint(1, 5)))
    beside = random.choice(["", "", f"{near()} = x + 1", f"if x > 40: {near()} += 1"])
    return f"""{HEAD}
    for _ in range(r):
        for i in {_range(random, 2, "(n - 2)")}:
            for j in {_range(random, 2, "(n - 2)")}:
                x = (u[i, j - 1] + 3 * u[i, j + 1] + {terms}) % 97
                u[i, j] = x
                {beside}
"""


def write_table(random):
    low, high = random.randint(0, 2), random.randint(-2, 0)
    term = f"u[i, k + {random.randint(-1, 1)}] + u[k + {random.randint(0, 1)}, j] - f[k, 0]"
    update = random.choice(["max(x, {})", "min(x, {})", "x + {}"]).format(term)
    return f"""{HEAD}
    for i in range(n - 2, 0, -1):
        for j in range(i + {random.choice(["1", "2", "r + 1"])}, n - 1):
            x = u[i, j - 1]
            for k in range(i + {low}, j + {high}):
                x = {update}
            u[i, j] = x % 97
"""


def write_pivot(random):
    row, column = (random.choice(["k", "k", "k + 1", "r"]) for _ in range(2))
    return f"""{HEAD}
    for k in range(n - 1):
        for i in {_range(random, random.choice(["0", "k", "3"]), "n")}:
            for j in {_range(random, random.choice(["0", "k"]), "n")}:
                u[i, j] = (u[i, j] + u[i, {column}] * u[{row}, j] + f[i, j]) % 97
"""


def write_window(random):
    column = random.choice(["min(max({0}, 0), n - 1)", "({0}) % n", "abs({0}) % n"])
    term = f"x += f[min(max(i + a, 0), n - 1), {column.format('j + b')}] * (a + 2 * b)"
    if random.random() < 0.3:
        term = "if 0 <= j + b < n: x += f[i, j + b] * (a - b)"
    return f"""{HEAD}
    for i in range(n):
        for j in range({random.randint(0, 2)}, n):
            x = 0
            for a in range(-1, 2):
                for b in range({random.choice(["-r", "0", "-2 * r"])}, r + {random.randint(0, 2)}):
                    {term}
            u[i, j] = x
"""


WRITERS = [write_repeated_sweep, write_table, write_pivot, write_window]
