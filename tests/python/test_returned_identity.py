"""A list or dict that a result holds in two places is one object there, as in Python."""

import pytest

import levada


def returned_twice(n):
    row = [n]
    return row, row


def repeated_rows(n):
    return [[0] * n] * n


def table_and_row(n):
    table = [[0] * n for _ in range(n)]
    return table, table[0]


def appended_on_each_pass(n):
    rows, row = [], []
    for i in range(n):
        row.append(i)
        rows.append(row)
    return rows


def last_row_too(n):
    rows = []
    for i in range(n):
        row = [i]
        rows.append(row)
    return rows, row


def joined_by_a_loop(n):
    first, second = [0], [1]
    for i in range(n):
        first = second = [i]
    return {"first": first, "second": second}


def row_assigned_to_row(n):
    table = [[0] * n for _ in range(n)]
    table[1] = table[0]
    return table


def shared_by_dicts(n):
    row = [1]
    return [{"row": row} for _ in range(n)]


def separate_tables(n):
    first, second = [[] for _ in range(n)], [[] for _ in range(n)]
    for i in range(n):
        first[i].append(i)
        second[i].append(1)
    return first, second


def separate_records(n):
    return [{"row": [i]} for i in range(n)]


def identities(value, seen):
    """`value`, with each list and dict numbered in the order that it is first met."""
    if not isinstance(value, (tuple, list, dict)):
        return value
    number = None if isinstance(value, tuple) else seen.setdefault(id(value), len(seen))
    items = value.values() if isinstance(value, dict) else value
    return number, [identities(item, seen) for item in items]


@pytest.mark.filterwarnings("ignore::levada.FallbackWarning")
@pytest.mark.parametrize(
    "function",
    [
        returned_twice,
        repeated_rows,
        table_and_row,
        appended_on_each_pass,
        last_row_too,
        joined_by_a_loop,
        row_assigned_to_row,
        shared_by_dicts,
    ],
)
def test_one_object_stays_one(function):
    compiled = levada.jit(function, fallback="python")
    assert identities(compiled(3), {}) == identities(function(3), {})


@pytest.mark.parametrize("function", [separate_tables, separate_records])
def test_separate_objects_compile(function):
    compiled = levada.jit(function, fallback="none")
    assert identities(compiled(3), {}) == identities(function(3), {})
