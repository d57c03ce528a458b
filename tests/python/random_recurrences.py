"""Writes random sweeps and random loops around recurrences. Each defines `kernel(u, f, steps)`."""

HEAD = ["import math", "import numpy as np", "", "def kernel(u, f, steps):", "    n, m = u.shape"]


def _indented(lines, levels=1):
    return ["    " * levels + line for line in lines]


def _range(random, low, high):
    return f"range({low}, {high})" if random.random() < 0.6 else f"range({high} - 1, {low} - 1, -1)"


def write_sweep(random):
    has_edges = random.random() < 0.4
    reach = random.choice([1, 1, 2])

    def neighbor(down, right):
        element = f"u[i + {down}, j + {right}]"
        inside = f"0 <= i + {down} < n and 0 <= j + {right} < m"
        return f"({element} if {inside} else f[i, j])" if has_edges else element

    value = f"0.3 * ({neighbor(0, -1)} + {neighbor(0, 1)})"
    for _ in range(random.randint(1, 3)):
        other = neighbor(random.randint(-reach, reach), random.randint(-reach, reach))
        value = random.choice(["min({}, {})", "max({}, {})", "({} + {})"]).format(value, other)
    cell = [f"new = {value} / (1.5 + f[i, j])"]
    is_private = random.random() < 0.6
    if is_private and random.random() < 0.5:
        cell.append("new = math.sqrt(new + f[i, j] - 0.1)")
    if random.random() < 0.3:
        cell.insert(0, "if f[i, j] > 0.9: continue")
    cell += random.choice(
        [
            [],
            ["best = max(best, abs(new - u[i, j]))"],
            ["if new > best:", "    best, place = new, np.int64(j)"],
            ["if f[i, j] < 0.7 and new < best:", "    best, place = new, i"],
            ["if new >= best:", "    best, place = new, j"],
            ["if new > best:", "    best = new", "    place += 1"],
            ["best = np.maximum(best, new)", "if new > 0.4: place += 1"],
            ["best = 0.5 * best + new"],
        ]
    )
    cell += random.choice([["u[i, j] = new"], ["if new < u[i, j]:", "    u[i, j] = new"]])
    edge = 0 if has_edges else reach
    low, high = edge, f"(m - {edge})"
    if random.random() < 0.3:
        low, high = f"max({low}, i - 20)", f"min({high}, i + 23)"
    row = random.choice([[], [], ["u[i, 0] = f[i, 1]"], ["u[i, 1] = u[i - 1, 2]"]])
    row += [f"for j in {_range(random, low, high)}:", *_indented(cell)]
    rows = [f"for i in {_range(random, edge, f'(n - {edge})')}:", *_indented(row)]
    body = ["u = u.copy()"] if is_private else []
    body += ["best, place = f[0, 0], np.int64(0)", "for _ in range(steps):", *_indented(rows)]
    return "\n".join([*HEAD, *_indented([*body, "return u, best, place"]), ""])


def _steps(random, depth):
    """The body of a sequential loop. It changes `x` and `y`, and may jump."""
    lines = []
    for _ in range(random.randint(2, 4)):
        test = random.choice(["x > 0.8", "y < 0.3", "x < y", "k > 3", "f[0, j] > 0.7"])
        choices = [
            ["x = 0.6 * x + y * y - 0.2"],
            ["y = abs(y - x) / (1.0 + x * x)"],
            ["x, y = min(y, 2.0), 0.5 * x + f[1, j]"],
            ["y = math.sqrt(x + 0.1)"],
            [f"if {test}:", "    y = 0.9 * y", "else:", "    x = 0.25 - 0.5 * x"],
            [f"if {test}:", f"    {random.choice(['break', 'continue'])}"],
            [f"if {test}:", "    out[j] = x", "    break"],
        ]
        if depth < 2 and random.random() < 0.3:
            loop = _loop(random, depth + 1)
            choices = [loop, [f"if {test}:", *_indented(loop)]]
        lines += random.choice(choices)
    return lines


def _loop(random, depth):
    if random.random() < 0.6:
        lines = ["for k in range(steps):", *_indented(_steps(random, depth))]
    else:
        count = f"count{depth}"
        body = [f"{count} += 1", *_steps(random, depth)]
        lines = [f"{count} = 0", f"while {count} < steps and x < 1.5:", *_indented(body)]
    return lines + random.choice([[], [], ["else:", "    y = -y"]])


def write_iteration(random):
    each = ["x, y, k = u[0, j], u[1, j], 0", *_loop(random, 1), "out[j] += x + y + k"]
    each += random.choice([[], ["hits += int(x < y)"]])
    body = ["out, hits = np.zeros(m), np.int64(0)", "for j in range(m):", *_indented(each)]
    return "\n".join([*HEAD, *_indented([*body, "return out, hits"]), ""])
