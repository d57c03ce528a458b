"""Writes loops that are linked by a work array, a scatter or an exit, or just fail to be."""

from textwrap import indent

FILLS = [
    "t[:] = a[i]",
    "t[1:-1] = a[i, 2:]",
    "t[1:] = a[i, 1:]",
    "t[0] = a[i, 1]",
    "t[m - 1] = i",
    "t[:] = 0\nt[index[i]] += 1",
    "for j in range(m):\n    t[m - 1 - j] = a[i, j]",
    "for j in range(0, m, 2):\n    t[j] = a[i, j]",
    "for j in range(i % m):\n    t[j] = a[i, j]",
    "t[0] = i\nfor j in range(1, m):\n    t[j] = t[j - 1] + a[i, j]",
    "for j in range(m - 1):\n    t[j] = a[i, j]\n    t[j] += t[j + 1]",
    "for j in range(m):\n    if j == 0:\n        t[j] = 1\n    else:\n        t[j] = a[i, j]",
    "if a[i, 0] > 500:\n    t[:] = a[i]",
    "if a[i, 0] > 500:\n    t[:] = a[i]\nelse:\n    t[1:] = 2",
    "if a[i, 0] > 800:\n    continue\nt[:] = a[i]",
]
USES = ["t.sum()", "t[0]", "t[1]", "t[-1]", "t[index[i]]", "t[1:-1].max()", "(t * a[i]).sum()"]
UPDATES = [
    "h[index[i]] += a[i, 0]",
    "h[index[i]] = h[index[i]] - a[i, 1]",
    "h[i % m] += 1",
    "h[int(a[i, 2]) % m] += 2",
    "if a[i, 3] > 300:\n    h[index[i] // 2] += a[i, 3]",
    "for j in range(i % m):\n    h[j] -= a[i, j]",
    "for j in range(1, m):\n    h[0] += a[i, j]\n    h[j] -= a[i, j]",
    "total += a[i, 4]",
    "out[i] += a[i, 5]",
    "if a[i, 6] > 900:\n    continue",
]
SPOILERS = ["h[index[i]] = 1", "out[i] = h[0]", "h[index[i]] = h[0] + 1", "total = h[1] - total"]
TESTS = [
    "a[i, 0] > 994",
    "a[i, index[i]] < 4",
    "a[i].sum() > 6200",
    "a[i, 1] > 900 and a[i, 2] < 60",
]
EXITS = [
    "if {}:\n    total += i\n    break",
    "if {}:\n    out[i] = -1\n    return out, total",
    "if not ({}):\n    continue\ntotal -= i\nbreak",
    "if a[i, 3] > 500:\n    if {}:\n        raise ValueError('found')",
    "if {}:\n    total += 1",
    "for j in range(m):\n    if a[i, j] == 7:\n        return out, total + i * j",
    "for j in range(m):\n    if a[i, j] < 450:\n        break\nelse:\n    total += i\n    break",
]


def loop(statements):
    return "for i in range(n):\n" + indent("\n".join(statements), "    ")


def write_program(random):
    """The source of `kernel(a, index, t, h)`, for an n by m `a`, n indices and two rows."""
    lines = ["n, m = a.shape", "out, total = np.zeros(n), 0.0"]
    lines += [f"{name} = {name}.copy()" for name in "th" if random.random() < 0.6]
    fills = random.sample(FILLS, random.randint(1, 2))
    work = loop([*fills, f"out[i] += {random.choice(USES)}"])
    if random.random() < 0.3:
        work = "for _ in range(m):\n" + indent(
            "total += t[2]\n" * random.randint(0, 1) + work, "    "
        )
    updates = random.sample(UPDATES, 3) + random.sample(SPOILERS, random.random() < 0.2)
    exits = [one.format(random.choice(TESTS)) for one in random.sample(EXITS, random.randint(1, 2))]
    lines += [work, "total += t.sum()" * random.randint(0, 1)]
    lines += [loop(random.sample(updates, len(updates))), "out[0] += (h * a[0]).sum()"]
    lines += [loop(exits), "return out, total"]
    body = indent("\n".join(lines), "    ")
    return f"import numpy as np\n\n\ndef kernel(a, index, t, h):\n{body}\n"
