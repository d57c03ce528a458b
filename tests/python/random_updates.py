"""Random nests around updates by products. They are of integers, and any other order shows."""

RANGES = {
    "i": ["1, n", "1, n", "2, n - 1", "n - 1, 0, -1"],
    "j": ["1, n", "1, n", "1, i", "1, i + 1", "i, n", "i + 1, n", "n - i, n", "n - 1, i, -1"],
    "k": ["1, n", "1, n", "1, i", "1, j", "i + 1, n", "j, n", "1, min(i, j)", "j, i + 1"],
}


def _element(random, arrays, first, second):
    if random.random() < 0.25:
        first, second = second, first
    if random.random() < 0.08:
        first += random.choice([" - 1", " + 1"])
    return f"{random.choice(arrays)}[{first}, {second}]"


def _neighbor(random, arrays, indices):
    target = _element(random, arrays, indices[0], indices[-1])
    other = _element(random, "abc", random.choice(indices), random.choice(indices))
    return random.choice([f"{target} = 5 * {target} + {other}", f"{target} = {other} + 1"])


def _update(random, arrays):
    row, column, depth = random.choice(["ijk", "ijk", "ijk", "jki", "kji", "ikj"])
    target = _element(random, arrays, row, column)
    factors = random.choice(["ab", "abc", "abc", arrays])
    term = f"{_element(random, factors, row, depth)} * {_element(random, factors, depth, column)}"
    if depth == "k" and random.random() < 0.3:
        start = random.choice([target, "np.int64(1)"])
        return (
            [f"w = {start}"],
            f"w = 3 * w + {term}",
            [f"{target} = w + {random.choice(['1', target])}"],
        )
    return [], f"{target} = 3 * {target} + {term}", []


def write_updates(random):
    """The source of `kernel(a, b, c)`, for square matrices."""
    arrays = random.choice(["c", "c", "bc"])
    lines = ["n = len(a) - 1", f"for i in range({random.choice(RANGES['i'])}):"]

    def add(level, statements):
        lines.extend("    " * level + statement for statement in statements)

    def perhaps(level, indices):
        add(level, [_neighbor(random, arrays, indices)] if random.random() < 0.3 else [])

    for _ in range(random.choice([1, 1, 2])):
        perhaps(1, "i")
        add(1, [f"for j in range({random.choice(RANGES['j'])}):"])
        level = 2
        if random.random() < 0.15:
            add(level, [f"if {random.choice(['i != j', 'j > 3', 'i + j < n', 'j % 2'])}:"])
            level += 1
        before, update, after = _update(random, arrays)
        perhaps(level, "ij")
        add(
            level,
            [*before, f"for k in range({random.choice(RANGES['k'])}):", f"    {update}", *after],
        )
        perhaps(level, "ij")
    return "import numpy as np\n\ndef kernel(a, b, c):\n" + "".join(
        f"    {line}\n" for line in lines
    )


def write_column_updates(random):
    """The same, for a sum down each column and then an update of it, as in Gram-Schmidt."""

    def rarely(usual, *others):
        return random.choice(others) if random.random() < 0.15 else usual

    def element(array, row, column):
        row, column = rarely(row, f"{row} - 1", "k"), rarely(column, column, column, "k", "j - 1")
        return f"{array}[{column}, {row}]" if is_turned else f"{array}[{row}, {column}]"

    def down():
        return (
            f"for i in range({rarely('1, n', '2, n', '1, n - 1', 'k, n', 'n - 1, 0, -1', '1, j')}):"
        )

    is_turned, vectors = random.random() < 0.3, random.choice("aac")
    total = random.choice(["w", "b[k, j]", "b[0, j]"])
    outer, inner = random.choice(
        [("k in range(1, n)", f"j in range({first}, n)") for first in ("1", "k + 1", "k + 1", "k")]
        + [("j in range(1, n)", "k in range(1, j)"), ("j in range(1, n)", "k in range(1, n)")]
    )
    shift = rarely("1", "j")
    lines = [
        f"{total} = np.int64(1)" if total == "w" or random.random() < 0.5 else "pass",
        down(),
        f"    {total} = 3 * {total} + {element(vectors, 'i', 'k')} * {element('c', 'i', 'j')}",
        down(),
        f"    {element('c', 'i', 'j')} -= {element(vectors, 'i', 'k')} * {total} + {shift}",
    ]
    head = f"import numpy as np\n\ndef kernel(a, b, c):\n    n = len(a) - 1\n    for {outer}:\n"
    return f"{head}        for {inner}:\n" + "".join(f"            {line}\n" for line in lines)
