"""Lists, tuples, dicts and objects."""

import collections
import dataclasses
import operator
import types
import typing

import numpy as np
from language import agrees
from oracle import agree

SIZES = (6, 0, 1, 2, 23)
VECTORS = [np.round(np.cos(np.arange(n) * 1.7), 1) for n in (9, 0, 1, 6, 40)]


@agrees(*SIZES)
def test_list_methods(n):
    xs = [i * i % 7 for i in range(n)]
    xs.extend(xs)
    xs += (3, 2.5)
    xs.insert(-3, None)
    xs.insert(99, n)
    xs.reverse()
    xs.remove(3)
    taken = xs.pop(), xs.pop(n // 2)
    copy = xs.copy()
    copy *= 2
    emptied = xs + [1]
    emptied.clear()
    return xs, taken, copy, emptied, xs.count(1), 4 in xs, xs.index(0, 1)


@agrees(
    *[(n, *bounds) for n in (9, 0) for bounds in [(1, 5, 2), (-2, -20, -3), (4, 2, 1), (0, 0, 0)]]
)
def test_list_slices(n, start, stop, step):
    xs, ys, zs = list(range(n)), list(range(n)), list(range(n))
    part = xs[start:stop:step]
    xs[start:stop:step] = [-x for x in part]
    ys[start:stop] = ys
    del zs[start:stop:step], ys[:2]
    first, *middle, last = [0.5, *(1, 2)] + zs
    del middle[-1]
    return part, xs, ys, zs, first, middle, last, range(2, n, 2)[start:stop:step]


@agrees(*VECTORS)
def test_sorting_is_stable(a):
    pairs = [(abs(x), i) for i, x in enumerate(a)]
    by_size = sorted(pairs, key=operator.itemgetter(0), reverse=True)
    pairs.sort()
    low, middle, high = sorted((len(a), 7, 2))
    return pairs, by_size, (low, middle, high), min(pairs, key=lambda p: -p[0]), max(a)


@agrees(*SIZES)
def test_lists_compare(n):
    xs, ys = list(range(n)), [0, 1]
    return xs == ys, xs != ys, xs < ys, xs >= ys, xs == (0, 1), (n, 1) > (2, 0), n in {1, 6}


@agrees(*SIZES)
def test_a_list_that_grows_under_its_loop(n):
    queue = [n]
    for k, x in enumerate(queue):
        if x > 1:
            queue += [x // 2, k % x]
    stack, seen = [(0, n)], 0
    while stack:
        low, high = stack.pop()
        seen += 1
        if high - low > 1:
            stack.append((low, (low + high) // 2))
            stack.append(((low + high) // 2, high))
    return queue, seen


@agrees(*SIZES)
def test_a_list_keeps_its_identity(n):
    old, other = [1], [2]
    chosen = [] if n > 3 else old
    chosen.append(n)
    if n % 2:
        a = b = [0]
    else:
        a, b = [0], other
    a.append(1)
    b[0] = 5.5
    for _ in range(n):
        old, other = other, old
        old.append(len(other))
    return old[:], other[:], chosen[:], a[:], b[:]


@agrees(*SIZES)
def test_a_table_of_lists(n):
    table = [[0] * (n + 1) for _ in range(n + 1)]
    for i in range(1, n + 1):
        for j in range(1, n + 1):
            table[i][j] = max(table[i - 1][j], table[i][j - 1]) + (i % j == 0) / 2
    return table, np.array(table)


@agrees(*SIZES)
def test_repeated_rows_are_one_list(n):
    same = [[0] * 2] * n
    if same:
        same[-1][0] = 7
    return [item for row in same for item in row]


@agrees(*SIZES)
def test_rows_that_are_replaced_and_swapped(n):
    above = [0] * (n + 1)
    for i in range(n):
        row = [i] + [0] * n
        for j in range(1, n + 1):
            row[j] = min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (i != j))
        above = row
    for _ in range(n):
        above, row = row, above
        row[0] += 1
    return above


@agrees(*SIZES)
def test_an_older_list_is_stored_and_then_changed(n):
    row, rows = [1], []
    for i in range(n):
        rows.append(row)
        rows[0].append(i / 2)
    row.append(3)
    return [item for each in rows for item in each], row[:]


@agrees(*SIZES)
def test_adjacency_lists(n):
    neighbors, rows = [[] for _ in range(n)], []
    total = sum(x for each in neighbors for x in each)
    for i in range(n):
        row = []
        rows.append(row)
        for j in range(i):
            if (i + j) % 3 == 0:
                neighbors[j].append(i)
                row.append((j, [0.5] * j))
    for each in neighbors:
        for k, j in enumerate(each):
            total += k * j
        each.reverse()
    return neighbors, rows, total


def subsets(n, chosen, found):
    if n <= 0:
        found.append(chosen[:])
        return
    subsets(n - 2, chosen, found)
    chosen.append(n)
    subsets(n - 3, chosen, found)
    chosen.pop()


def merge_sort(xs):
    if len(xs) < 2:
        return xs
    left, right, merged = merge_sort(xs[::2]), merge_sort(xs[1::2]), []
    while left and right:
        merged.append((left if left[0] < right[0] else right).pop(0))
    return merged + left + right


@agrees(*SIZES)
def test_recursion_changes_its_lists(n):
    found = []
    subsets(n, [], found)
    return found, merge_sort([i * 5 % 7 for i in range(n)])


@agrees(*VECTORS)
def test_a_list_of_arrays_is_returned(a):
    history, state = [], np.zeros(3)
    for i, x in enumerate(a):
        state = state + x
        history.append((i, state, a[:i:2] if i % 3 else None))
    views = [a[i:] for i in range(len(a))]
    return history, views if len(a) > 1 else None, [np.ones((i, 2)).T for i in range(len(a))]


@agrees(*VECTORS)
def test_a_list_of_arrays_is_joined(a):
    rows = [a * i for i in range(len(a) // 2 + 1)]
    pieces = [a[:i] for i in range(len(a))]
    blocks = [np.full((2, i), i) for i in range(len(a))]
    stacked = np.array(rows), np.stack(rows, axis=1), np.vstack(rows)
    return stacked, np.concatenate(pieces), np.hstack(blocks), np.array([(x, 1) for x in a])


@agrees(*SIZES)
def test_dicts(n):
    state = {"count": 0, "total": 0, 3: np.zeros(2)}
    for i in range(n):
        state["count"] += 1
        state["total"] += i / 2
        state[3] += i
    state.update(extra=n)
    state.setdefault("log", []).append(state.pop("extra"))
    for key, value in state.items():
        if key == "count":
            state["total"] += value
        last = value if key == "total" else None
    doubled = {key: state[key] * 2 for key in ("count", "total")}
    del doubled["count"]
    records = [{"i": i, "half": i / 2} for i in range(n)]
    return state, last, doubled, records, {0: "a", 6: "b", 1: None}[n]


class Point(typing.NamedTuple):
    x: float
    y: float = 1.5

    def __add__(self, other):
        return Point(self.x + other.x, self.y + other.y)

    @property
    def size(self):
        return abs(self.x) + abs(self.y)


Step = collections.namedtuple("Step", "point cost")


@agrees(*SIZES)
def test_named_tuples(n):
    point, path = Point(0), []
    for i in range(n):
        point += Point(y=i, x=0.5)
        path.append(Step(point._replace(y=-i), point.size))
    return point, path, point._asdict(), getattr(point, "z", n), hasattr(point, "x")


@dataclasses.dataclass
class Tally:
    start: int
    total: float = 0
    seen: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        self.total += self.start

    def add(self, x):
        self.total += x
        self.seen.append(x)


@dataclasses.dataclass(frozen=True, slots=True)
class Dual:
    value: float
    slope: float = 0.0

    def __mul__(self, other):
        if not isinstance(other, Dual):
            return NotImplemented
        return Dual(self.value * other.value, self.value * other.slope + self.slope * other.value)

    def __rmul__(self, factor):
        return Dual(factor) * self


class Ring:
    SIZE = 4

    def __init__(self):
        self.items, self.count = np.zeros(self.SIZE), 0

    def __len__(self):
        return min(self.count, self.SIZE)

    def __iter__(self):
        yield from self.items[: len(self)]

    def push(self, x):
        self.items[self.count % self.SIZE] = x
        self.count += 1


@agrees(*SIZES)
def test_objects(n):
    tally, ring, power, box = Tally(n), Ring(), Dual(1.0), types.SimpleNamespace(hits=0)
    alias, powers = tally, []
    for i in range(n):
        alias.add(i / 2)
        if i % 2:
            ring.push(i)
            box.hits += 1
        power = 2 * power * Dual(0.5, 1.0)
        powers.append(power)
    return tally, sum(ring), bool(ring), powers, dataclasses.replace(power, slope=n), box


@agrees(*SIZES)
def test_assigning_a_shape(n):
    a = b = np.arange(2.0 * n)
    before = a[:]
    a.shape = 2, n
    b[1] = 0
    return a, b, before


@agrees(*SIZES)
def test_text_shows_values_as_they_were(n):
    xs, a = [n], np.zeros(2)
    text = f"{xs} {a} {n / 3:.2f} {n!r:>4}", "%d of %s" % (n, xs), "{0}{x}".format(n, x=1.5)  # noqa: UP030, UP031, UP032
    xs.append(1)
    a[0] = 1
    if n == 2:
        unused = f"{n / 2:d}"  # noqa: F841
    return text


def of_rows_that_may_be_none(x):
    table = np.array([(v, v * v, 1.0) for v in x if v > 0])  # 1-D if it is empty, else 2-D
    padded = np.pad(table, ((1, 1), (0, 0)), mode="edge")
    total = sum(k * padded for k in range(len(x)))  # an int if there is no term
    return np.hstack((padded, total)), np.einsum("ni,ni->n", table, table), np.corrcoef(table)


def test_numpy_functions_take_an_array_whose_rank_depends_on_the_data():
    compiled = agree(of_rows_that_may_be_none, np.linspace(-1, 2, 9))
    agree(of_rows_that_may_be_none, -np.ones(9), compiled=compiled)


def smallest_of_rows_that_may_be_none(x):
    rows = [x * v for v in x if v > 0]
    return np.sum(rows, axis=0), np.min(rows, axis=0)


def test_numpy_functions_take_a_list_of_arrays_that_may_be_empty():
    compiled = agree(smallest_of_rows_that_may_be_none, np.linspace(-1, 2, 9))
    agree(smallest_of_rows_that_may_be_none, -np.ones(9), compiled=compiled)
