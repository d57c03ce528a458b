"""SciPy's sparse matrices in compiled functions, against SciPy."""

import re
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import sparse_solvers as cases
from oracle import agree, assert_same, count, miniature_machine
from processes import run_script
from sparse_solvers import adjoint_times, from_left, generated, numbers, times

import levada

KINDS = [sp.csr_array, sp.csc_array, sp.bsr_array, sp.csr_matrix, sp.csc_matrix, sp.bsr_matrix]


def text_of(function, *arguments, **options):
    return str(levada.jit(function, **options).program(*arguments))


def of_kind(kind, **options):
    return generated(kind, (2, 3) if "bsr" in kind.__name__ else (1, 1), **options)


@pytest.mark.parametrize("kind", KINDS)
def test_every_way_to_multiply(kind):
    def products(a, x, y):
        return a @ x, a.dot(x[:, 0]), y.T @ a, a.T @ y[:, 0], x[:, 1] @ a.transpose()

    a = of_kind(kind)
    agree(products, a, numbers((a.shape[1], 5)), numbers((a.shape[0], 6)))


def test_a_star_multiplies_the_matrix_classes():
    a = generated(sp.csr_matrix)
    agree(lambda a, x, y: (a * x, y * a), a, numbers((9, 5)), numbers(13))


@pytest.mark.parametrize(
    ("block", "columns", "dtype", "index"),
    [
        ((1, 1), 1, "f", np.int64),
        ((3, 3), 7, "d", np.int32),
        ((1, 5), 2, "F", np.int32),
        ((7, 2), 19, "D", np.int64),
        ((33, 17), 3, "f", np.int32),
    ],
)
def test_block_shapes_and_types(block, columns, dtype, index):
    a = generated(sp.bsr_array, block, dtype=dtype, index=index)
    x, y = (numbers((rows, columns), dtype) for rows in a.shape[::-1])
    agree(lambda a, x, y: (a @ x, a.conj() @ x, a.conj().T @ y), a, x, y)


@pytest.mark.parametrize("types", ["??", "bB", "qq", "be", "fd", "df", "dF", "Fd", "?f"])
def test_the_type_of_the_result(types):
    a = generated(sp.bsr_array, (2, 2), dtype=types[0])
    agree(lambda a, x, y: (a @ x, y @ a), a, numbers((18, 5), types[1]), numbers(26, types[1]))


def test_dense_operands_of_any_layout():
    def products(a, x):
        tall = x[:18]
        return a @ x.T[::2], a @ tall[::-1, ::3], a @ tall[:, :1], a @ tall[:, 3], x[:1, :26] @ a

    agree(products, generated(sp.bsr_array, (2, 2)), numbers((20, 36)))


def test_a_list_counts_as_an_array():
    agree(lambda a, s: a @ [1, s, 3], generated(grid=(6, 3)), 2.5)


def test_arrays_with_gaps_room_to_spare_and_mixed_indices():
    a = generated()
    a.data = np.append(a.data, [np.nan] * 3).repeat(2)[::2]
    a.indices = np.append(a.indices, [-7] * 3).astype(np.int64)
    compiled = levada.jit(times)
    assert_same(compiled(a, numbers(9)), generated() @ numbers(9))


@pytest.mark.parametrize(("grid", "columns"), [((0, 6), 5), ((6, 0), 5), ((6, 6), 0)])
def test_empty_matrices(grid, columns):
    a = generated(sp.bsr_array, (2, 2), grid)
    x, y = (numbers((rows, columns)) for rows in a.shape[::-1])
    agree(lambda a, x, y: (a @ x, a.T @ y, a.diagonal()), a, x, y)


@pytest.mark.parametrize("reorder", [True, False])
def test_a_nan_reaches_only_the_rows_that_use_it(reorder):
    a, x = generated(sp.bsr_array, (3, 3)), numbers((27, 5))
    a.data[4, 1, 2], x[0, 0], x[26, 4] = np.nan, np.inf, np.nan
    assert 0 < np.isnan(a @ x).sum() < 39 * 5 / 2
    agree(times, a, x, compiled=levada.jit(times, reorder=reorder))


@pytest.mark.parametrize("kind", KINDS[:3])
def test_without_reordering_the_bits_are_scipys(kind):
    def products(a, x, y):
        return a @ x, a @ x[:, 0], a.T @ y, a.T @ y[:, 0]

    a = of_kind(kind, dtype="f")
    x, y = (numbers((rows, 9), "f") for rows in a.shape[::-1])
    agree(products, a, x, y, exact=True, compiled=levada.jit(products, reorder=False))


def test_on_threads():
    def products(a, x, y):
        return a @ x, a.T @ y, a @ x.astype(np.int64)

    a = generated(sp.bsr_array, (2, 3), (400, 30), "q")
    with miniature_machine():
        agree(products, a, numbers((90, 5)), numbers(800))


@pytest.mark.parametrize("kind", KINDS[:3])
def test_attributes_and_diagonals(kind):
    def facts(a, k):
        b = a.conj().T
        return a.shape, b.shape, a.nnz, b.size, a.dtype, a.ndim, a.diagonal(), b.diagonal(k)

    a = of_kind(kind, dtype="D")
    compiled = levada.jit(facts)
    for k in (2, -3, 100):
        agree(facts, a, k, compiled=compiled)


@pytest.mark.parametrize("x", [numbers(8), numbers((13, 9)), numbers((9, 2, 2)), 2.0, np.array(2)])
def test_operands_that_do_not_fit(x):
    with pytest.raises(ValueError):
        generated() @ x
    agree(times, generated(), x)
    agree(from_left, generated(grid=(13, 7)), x)


def repeated(a, x):
    total = 0.0
    for step in range(len(x)):
        total += (a @ (x + step)).sum()
    return total


USES = {
    "repeated": levada.jit(repeated, reorder=False),
    "kernel": levada.jit(times),
    "loops": levada.jit(times, reorder=False),
    "transposed": levada.jit(lambda a, x: a.T @ np.ones(a.shape[0])),
    "diagonal": levada.jit(lambda a, x: a.diagonal()),
}


@pytest.mark.parametrize("use", USES)
def test_a_malformed_matrix_raises(use):
    for damage in cases.DAMAGES.values():
        a = generated(sp.bsr_array, (2, 2))
        damage(a)
        with pytest.raises(ValueError, match="malformed"):
            USES[use](a, numbers((18, 5)))


@pytest.mark.parametrize("transposes", [False, True])
def test_a_check_ahead_of_a_loop_stays_within_a_short_indptr(transposes):
    def repeat(a, x, steps):
        for _ in range(steps):
            x = (a.T if transposes else a) @ x
        return x

    a, rows = sp.eye_array(6, format="csr"), 2 * 10**7
    a._shape = rows, rows
    assert len(levada.jit(repeat)(a, np.zeros(rows), 0)) == rows
    with pytest.raises(ValueError, match="malformed"):
        levada.jit(repeat)(a, np.zeros(rows), 2)


def test_a_malformed_matrix_raises_with_no_columns_too():
    a = generated(sp.bsr_array, (2, 2))
    a.indices[0] = -1
    with pytest.raises(ValueError, match="malformed"):
        levada.jit(lambda a, x: a @ x)(a, numbers((18, 0)))


@pytest.mark.parametrize("reorder", [True, False])
def test_a_pattern_that_a_loop_spoils_is_noticed_in_time(reorder):
    def spoil(a, x, done):
        for step in range(5):
            done[step] = (a @ x).sum()
            a.indices[0] += 4

    a, done = generated(), np.zeros(5)
    a.indices[0] = 0
    with pytest.raises(ValueError, match="malformed"):
        levada.jit(spoil, reorder=reorder)(a, numbers(9), done)
    assert list(done != 0) == [True, True, True, False, False]


def test_a_loop_that_never_runs_does_not_mind_a_malformed_matrix():
    def repeat(a, x, steps):
        for _ in range(steps):
            x = a.T @ x
        return x

    a = generated(grid=(9, 9))
    a.indices[0] = -1
    agree(repeat, a, numbers(9), 0)


GLOBAL = generated()


class Model:
    def __init__(self, matrix):
        self.matrix = matrix

    @levada.jit
    def apply(self, x):
        return self.matrix @ x + GLOBAL @ x


def test_globals_and_attributes_are_read_at_each_call(monkeypatch):
    model = Model(None)
    for seed, grid in enumerate([(13, 9), (20, 11), (7, 30)]):
        model.matrix, x = generated(grid=grid, seed=seed), numbers(grid[1])
        monkeypatch.setitem(globals(), "GLOBAL", generated(grid=grid, seed=seed + 5))
        assert_same(model.apply(x), model.matrix @ x + GLOBAL @ x)


def test_a_transpose_lasts_through_a_loop():
    def power(a, x):
        transpose = a.T
        for _ in range(6):
            x = transpose @ (a @ x)
            x /= np.linalg.norm(x)
        return x

    agree(power, generated(), numbers(9))


def test_a_transpose_may_depend_on_the_path():
    def alternate(a, x, steps):
        for _ in range(steps):
            a = a.T
            x = a @ x
        return (a.conj() if x[0].real > 0 else a) @ x

    a, compiled = generated(grid=(9, 9), dtype="D"), levada.jit(alternate)
    for steps, sign in [(2, 1), (3, 1), (3, -1)]:
        agree(alternate, a, sign * numbers(9, "D"), steps, compiled=compiled)


def test_recursion():
    def power(a, x, n):
        return x if n == 0 else power(a, a @ x, n - 1)

    agree(power, generated(sp.bsr_array, (2, 3), (9, 6)), numbers(18), 3)


def test_each_column_by_a_product_of_its_own():
    def by_columns(a, x):
        result = np.empty((a.shape[0], x.shape[1]))
        for k in range(x.shape[1]):
            result[:, k] = a @ x[:, k]
        return result

    with miniature_machine():
        agree(by_columns, generated(sp.bsr_array, (2, 3)), numbers((27, 40)))


def test_values_that_change_between_products():
    def damp(a, x):
        for _ in range(len(x)):
            a.data *= 0.5
            x[:] = a @ x
        return x

    assert_same(*(f(generated(grid=(9, 9)), numbers(9)) for f in (levada.jit(damp), damp)))


class Doubled(sp.csr_array):
    def _matmul_vector(self, other):
        return 2 * super()._matmul_vector(other)


def stale_conjugate(a, x):
    copy = a.conj()
    a.data[:] = 0
    return copy @ x


@pytest.mark.parametrize(
    ("function", "make"),
    [
        (times, lambda: generated().tocoo()),
        (times, lambda: Doubled(generated())),
        (times, lambda: generated()[0]),
        (stale_conjugate, generated),
        (lambda a, x: (a * x).toarray(), generated),
        (lambda a, x: (x * a).toarray(), generated),
        (lambda a, x: (a * 2) @ x, lambda: generated(sp.csr_matrix)),
        (lambda a, x: a.dot(2) @ x, generated),
        (lambda a, x: (a.T @ a) @ x, generated),
        (lambda a, x: a.T.indptr, generated),
        (lambda a, x: a.T.toarray(), generated),
        (lambda a, x: np.asarray(a.T).shape, generated),
        (lambda a, x: a.transpose(copy=True).shape, generated),
    ],
)
def test_anything_else_is_refused_and_runs_in_python(function, make):
    with pytest.raises(levada.CompileError):
        levada.jit(function)(make(), numbers(9))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", levada.FallbackWarning)
        got = levada.jit(function, fallback="python")(make(), numbers(9))
    assert_same(got, function(make(), numbers(9)))


@pytest.mark.parametrize("block", [1, 3])
def test_conjugate_gradients(block):
    a = cases.positive_definite(block)
    b = numbers(a.shape[0])
    x = levada.jit(cases.conjugate_gradients, verify=True)(a, b, 500)
    np.testing.assert_allclose(a @ x, b, atol=1e-11)


def test_block_conjugate_gradients():
    a = cases.positive_definite(3)
    agree(cases.block_conjugate_gradients, a, numbers((120, 5)), 6)


def test_lobpcg():
    a = cases.positive_definite()
    lowest = levada.jit(cases.lobpcg)(a, numbers((40, 3)), 60)
    np.testing.assert_allclose(lowest, np.linalg.eigvalsh(a.toarray())[:3], rtol=1e-9)


def test_which_products_go_to_the_kernels():
    a, x = generated(sp.bsr_array, (3, 3)), numbers((27, 5))
    assert count(times, a, x, line="sparse product") == 1
    assert count(adjoint_times, a, numbers(39), line="sparse product") == 0
    assert count(times, generated(dtype="q"), numbers(9, "q"), line="sparse product") == 0
    assert "sparse product" not in text_of(times, a, x, reorder=False)
    assert "stored by columns" in str(levada.jit(adjoint_times).explain(a, numbers(39)))


def test_the_matrix_is_not_copied():
    a = generated(sp.bsr_array, (3, 3), dtype="D")
    x = numbers(39, "D")
    assert count(lambda a, x: a.conj() @ x[:27], a, x, line="allocate") == 1
    # The second has the threads' partial results.
    assert count(adjoint_times, a, x, line="allocate") == 2


def test_short_rows_in_a_solver_fuse_with_the_dot_product():
    solve = levada.jit(cases.conjugate_gradients)
    short, long = cases.positive_definite(), sp.csr_array(cases.positive_definite(8, 5))
    text = str(solve.program(short, numbers(40), 9))
    assert text.count("sparse product") == 1  # the one before the loop
    assert re.search(r"(c\d+\[s\d+\]) = c\d+\n +c\d+ \+= c\d+\[s\d+\] \* \1", text)
    assert str(solve.program(long, numbers(40), 9)).count("sparse product") == 2


def test_a_loop_does_not_check_each_entry():
    text = text_of(repeated, generated(), numbers((9, 5)), reorder=False)
    (check,) = [line for line in text.splitlines() if "malformed" in line]
    assert re.match(r" +check s\d+ == 0 ", check)
    assert text.rindex("|=") < text.index("for ")


@pytest.mark.parametrize(("dtype", "flops"), [("f", 2), ("D", 8)])
def test_a_profile_has_the_true_flops_and_bytes(dtype, flops):
    a, x = generated(sp.bsr_array, (2, 3), dtype=dtype), numbers((27, 5), dtype)
    stored, matrix_bytes = a.data.size, a.data.nbytes + a.indices.nbytes + a.indptr.nbytes
    a.data, a.indices = np.concatenate([a.data] * 2), np.concatenate([a.indices] * 2)  # unused
    with levada.profile() as p:
        y = levada.jit(times)(a, x)
    (region,) = p.regions
    assert region.name == "sparse product"
    assert (region.flops, region.bytes) == (flops * stored * 5, matrix_bytes + x.nbytes + y.nbytes)


def test_a_profile_counts_no_more_of_x_than_the_entries_reach():
    a = generated(grid=(13, 5000))
    with levada.profile() as p:
        levada.jit(times)(a, numbers((5000, 2)))
    assert p.regions[0].bytes == a.nnz * (12 + 2 * 8) + a.indptr.nbytes + 13 * 2 * 8


SCRIPT = """
    import scipy.sparse as sp

    @levada.jit(cache={})
    def normal(a, x):
        return a.T @ (a @ x)

    a = sp.bsr_array(np.arange(120.0).reshape(12, 10), blocksize=(2, 2))
    x = np.ones((10, 5))
    print(np.array_equal(normal(a, x), a.T @ (a @ x)), "levada._reader.entry" in sys.modules)
"""


def test_a_new_process_needs_no_reader(tmp_path):
    place = {"LEVADA_CACHE_DIR": str(tmp_path / "cache")}
    assert run_script(tmp_path, SCRIPT.format(True), **place) == "True True"
    assert run_script(tmp_path, SCRIPT.format(True), **place) == "True False"


def test_without_the_cache_no_kernel_is_stored(tmp_path):
    folder = tmp_path / "cache"
    assert run_script(tmp_path, SCRIPT.format(False), LEVADA_CACHE_DIR=str(folder)) == "True True"
    assert not [path for path in folder.rglob("*") if path.is_file()]
