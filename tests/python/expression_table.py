"""Compiles a table of expressions as one function, and compares each with NumPy's result."""

import linecache

import numpy as np
from oracle import agree

import levada

LAYOUTS = {
    "C": lambda a: a,
    "F": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, -1)[..., ::-2],
}


def sample(*shape, dtype=float, layout="C"):
    rng = np.random.default_rng(shape)
    values = rng.uniform(0, 9, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.uniform(-1, 1, shape)
    return LAYOUTS[layout]((values > 4 if dtype is bool else values).astype(dtype))


def function_of(rows, names):
    """`f(row, *names)`, which evaluates one row."""
    lines = [f"def table(row, {', '.join(names)}):\n"]
    lines += [f"    if row == {k}: return {row}\n" for k, row in enumerate(rows)]
    source = "".join(lines)
    file = f"table{hash(source)}.py"
    linecache.cache[file] = len(source), None, lines, file
    scope = {"np": np, "windows": np.lib.stride_tricks.sliding_window_view, "__name__": __name__}
    exec(compile(source, file, "exec"), scope)
    return scope["table"]


def agree_on(table, *variations, **arguments):
    """A row that starts with `!` must raise. Each variation replaces some of the arguments."""
    rows = [row.strip() for row in table.strip().splitlines()]
    function = function_of([row.removeprefix("!") for row in rows], arguments)
    compiled, failures = levada.jit(function), []
    for k, row in enumerate(rows):
        assert raises(function, k, arguments) == row.startswith("!"), row
        for variation in ({}, *variations):
            try:
                agree(function, k, *(arguments | variation).values(), compiled=compiled)
            except AssertionError as error:
                failures.append(f"{row} {list(variation)}: {str(error)[:300]}")
    assert not failures, "\n".join(failures)


def raises(function, row, arguments):
    copies = [np.copy(a) if isinstance(a, np.ndarray) else a for a in arguments.values()]
    try:
        with np.errstate(all="ignore"):
            function(row, *copies)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return True
    return False
