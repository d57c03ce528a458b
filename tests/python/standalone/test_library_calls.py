"""C programs that call what `levada compile` has made."""

import runpy
import subprocess

import numpy as np
import pytest
from libraries import levada_compile, library_of, lines_of_caller

import levada

SCRIPT = """\
import numpy as np

WEIGHTS = np.array([0.25, 0.5, 0.25])


def diffuse(u, steps, rate):
    for _ in range(steps):
        u[1:-1, 1:-1] += rate * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] - 3 * u[1:-1, 1:-1])
    return u.max()


def smooth(x):
    return WEIGHTS[0] * x[:-2] + WEIGHTS[1] * x[1:-1] + WEIGHTS[2] * x[2:]


def pick(x, at, out):
    out[0] = 7.0
    if at == 99:
        raise ValueError(f"no luck at {at}")
    return x[at]


def tail(x):
    return x[1:], len(x)


def product(a, b):
    return a @ b


def turn(a, b):
    return a @ b


def find(x, mode):
    for i in range(len(x)):
        if x[i] > 0 if mode == "positive" else x[i] < 0:
            return i
    return None


def add(a, b):
    return a + b
"""
EXAMPLES = [
    "diffuse(np.zeros((8, 8)), 3, 0.5)",
    "smooth(np.zeros(9))",
    "smooth(np.zeros(18)[::2])",
    "pick(np.zeros(9), 2, np.zeros(9))",
    "tail(np.zeros(9))",
    "product(np.zeros((8, 9)), np.zeros((9, 7)))",
    "turn(np.zeros((8, 9), complex), np.zeros((9, 7), complex))",
    "find(np.zeros(9, np.int32), 'positive')",
    "find(np.zeros(9, np.int32), 'negative')",
    "add(np.zeros((8, 9), np.float32), np.zeros(9, np.float32))",
]
FILL = "for (int k = 0; k < {1}; ++k) {0}[k] = (double)(k * 7 % 13) - 5;"


def filled(*shape):
    return (np.arange(np.prod(shape)) * 7 % 13 - 5.0).reshape(shape)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("library")
    library_of(made, SCRIPT, *EXAMPLES)
    return made


@pytest.fixture(scope="module")
def plain(folder):
    return runpy.run_path(str(folder / "demo.py"))


def numbers(lines):
    return np.array([float.fromhex(line) for line in lines])


def test_it_needs_only_the_c_library_and_shows_only_its_functions(folder):
    def output(*command):
        return subprocess.check_output([*command, folder / "libdemo.so"], text=True).splitlines()

    needed = {line.split()[-1] for line in output("objdump", "-p") if "NEEDED" in line}
    assert needed <= {"libc.so.6", "libm.so.6", "libmvec.so.1", "ld-linux-x86-64.so.2"}
    shown = {line.split()[-1] for line in output("nm", "-D", "--defined-only")}
    assert shown == {f"demo_{each.partition('(')[0]}" for each in EXAMPLES} | {"demo_free"}


@pytest.mark.parametrize("language", ["c", "cpp"])
@pytest.mark.parametrize(("rows", "columns"), [(300, 257), (3, 3), (1, 5)])
def test_any_size_gives_numpy_s_answer(folder, plain, language, rows, columns):
    body = f"""static double u[{rows * columns}];
    double top;
    {FILL.format("u", rows * columns)}
    tell(demo_diffuse(levada_float64_2d_at(u, {rows}, {columns}), 20, 0.1, &top, &error));
    printf("%a\\n", top);
    for (int k = 0; k < {rows * columns}; ++k) printf("%a\\n", u[k]);"""
    status, *lines = lines_of_caller(folder, body, language=language)
    u = filled(rows, columns)
    top = plain["diffuse"](u, 20, 0.1)
    assert status == "ok"
    np.testing.assert_array_equal(numbers(lines), [top, *u.ravel()])


def test_a_new_array_outlives_the_call_and_its_views_share_it(folder, plain):
    body = f"""double x[40];
    levada_float64_1d every_other = {{x, {{20}}, {{2}}, NULL}}, made, view;
    int64_t length;
    {FILL.format("x", 40)}
    tell(demo_smooth(every_other, &made, &error));
    tell(demo_tail(made, &view, &length, &error));
    printf("%d %d %d\\n", view.data == made.data + 1, view.memory == made.memory, (int)length);
    demo_free(made.memory);
    memset(x, 0, sizeof x);
    tell(demo_smooth(every_other, &made, NULL)); /* it would take the memory if that were free */
    for (int k = 0; k < view.shape[0]; ++k) printf("%a\\n", view.data[k * view.strides[0]]);
    demo_free(view.memory);
    demo_free(made.memory);
    tell(demo_tail(levada_float64_1d_at(x, 40), &view, NULL, NULL));
    printf("%d\\n", view.memory == NULL);"""
    lines = lines_of_caller(folder, body)
    assert lines[:4] + lines[-2:] == ["ok", "ok", "1 1 18", "ok", "ok", "1"]
    np.testing.assert_array_equal(numbers(lines[4:-2]), plain["smooth"](filled(40)[::2])[1:])


def test_exceptions_have_their_type_line_and_words(folder):
    body = """double x[5] = {1, 2, 3, 4, 5}, out[5] = {0}, got = -1;
    levada_float64_1d in = levada_float64_1d_at(x, 5), to = levada_float64_1d_at(out, 5);
    tell(demo_pick(in, 5, to, &got, &error));
    tell(demo_pick(in, 99, to, &got, &error));
    printf("%g %g\\n", got, out[0]);
    tell(demo_pick(in, -2, to, &got, &error));
    printf("%g\\n", got);
    tell(demo_diffuse(levada_float64_2d_at(NULL, 0, 4), 1, 0.5, &got, &error));"""
    assert lines_of_caller(folder, body) == [
        "1 IndexError demo.py:20 index 5 is out of bounds for axis 0 with size 5",
        "1 ValueError demo.py:19 no luck at 99",
        "-1 7",
        "ok",
        "4",
        "1 ValueError demo.py:9 zero-size array to reduction operation maximum which has no "
        "identity",
    ]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("to.data = x + 4", "`x` and `out` overlap"),
        ("to.strides[0] = 0", "assumes out.strides[0] == 1, but out.strides[0] is 0"),
        ("in.data = x + 9, in.strides[0] = -1", "but x.strides[0] is -1"),
        ("in.shape[0] = -3", "`x` has a negative extent"),
        ("in.data = NULL", "`x` has elements, but its `data` is null"),
        ("in.data = (double*)((uintptr_t)x + 1)", "`x` is not aligned"),
        ("in.strides[0] = INT64_MAX", "`x` has extents and strides that no memory can have"),
        ("at = INT64_MAX", "but at is 9223372036854775807"),
    ],
)
def test_what_the_code_is_not_made_for_is_refused_before_any_effect(folder, change, words):
    body = f"""double x[10] = {{0}}, out[5] = {{0}}, got = -1;
    levada_float64_1d in = levada_float64_1d_at(x, 5), to = levada_float64_1d_at(out, 5);
    int64_t at = 1;
    {change};
    tell(demo_pick(in, at, to, &got, &error));
    printf("%g %g %g\\n", got, out[0], x[4]);"""
    refusal, state = lines_of_caller(folder, body)
    assert refusal.startswith("2 ValueError :0 ") and words in refusal
    assert state == "-1 0 0"


@pytest.mark.parametrize("threads", [1, 3])
def test_products_need_no_blas(folder, threads):
    body = f"""static double a[2 * 150 * 90], b[2 * 90 * 70];
    levada_float64_2d real;
    levada_complex128_2d made;
    {FILL.format("a", 2 * 150 * 90)}
    {FILL.format("b", 2 * 90 * 70)}
    tell(demo_product(levada_float64_2d_at(a, 150, 90), levada_float64_2d_at(b, 90, 70), &real, 0));
    tell(demo_turn(levada_complex128_2d_at((levada_complex128*)a, 150, 90),
                   levada_complex128_2d_at((levada_complex128*)b, 90, 70), &made, 0));
    for (int k = 0; k < 150 * 70; ++k)
      printf("%a\\n%a\\n%a\\n", real.data[k], made.data[k].real, made.data[k].imag);"""
    lines = lines_of_caller(folder, body, threads=threads)
    a, b = filled(2 * 150 * 90), filled(2 * 90 * 70)
    real = a[: 150 * 90].reshape(150, 90) @ b[: 90 * 70].reshape(90, 70)
    turned = a.view(complex).reshape(150, 90) @ b.view(complex).reshape(90, 70)
    assert lines[:2] == ["ok", "ok"]
    np.testing.assert_array_equal(
        numbers(lines[2:]), np.stack([real, turned.real, turned.imag], -1).ravel()
    )


def test_strings_choose_among_the_examples_and_none_is_a_flag(folder):
    body = """int32_t x[4] = {0, 0, 3, 4};
    const char* modes[] = {"positive", "negative", "even", NULL};
    for (int k = 0; k < 4; ++k) {
      bool is_none = 0;
      int64_t at = -1;
      tell(demo_find(levada_int32_1d_at(x, 4), modes[k], &is_none, &at, &error));
      printf("%d %d\\n", is_none, (int)at);
    }"""
    lines = lines_of_caller(folder, body)
    assert lines[:4] == ["ok", "0 2", "ok", "1 0"]
    assert "mode is 'positive', or mode is 'negative'" in lines[4]
    assert lines[4:6] == lines[6:]


def test_an_extent_of_one_broadcasts_and_a_mismatch_raises(folder):
    body = """float a[6] = {1, 2, 3, 4, 5, 6}, b[3] = {10, 20, 30};
    const int64_t shapes[][3] = {{2, 3, 3}, {2, 3, 1}, {2, 1, 3}, {2, 3, 2}};
    for (int k = 0; k < 4; ++k) {
      levada_float32_2d sum = levada_float32_2d_at(NULL, 0, 0);
      tell(demo_add(levada_float32_2d_at(a, shapes[k][0], shapes[k][1]),
                    levada_float32_1d_at(b, shapes[k][2]), &sum, &error));
      for (int i = 0; i < sum.shape[0]; ++i)
        for (int j = 0; j < sum.shape[1]; ++j)
          printf("%g ", sum.data[i * sum.strides[0] + j * sum.strides[1]]);
      puts("");
      demo_free(sum.memory);
    }"""
    lines = lines_of_caller(folder, body)
    assert lines[1:6:2] == ["11 22 33 14 25 36 ", "11 12 13 14 15 16 ", "11 21 31 12 22 32 "]
    assert lines[6].startswith("1 ValueError demo.py:43 operands could not be broadcast")


def scaled_sum(x, factor):
    x *= factor
    return x.sum()


def test_a_saved_program_serves_every_usual_processor(tmp_path):
    levada.jit(scaled_sum).program(np.zeros(100), 2.0).save(tmp_path / "saved.json")
    done = levada_compile(tmp_path, "saved.json", "-o", "libsums.so", "--prefix", "my")
    assert "for x86-64, x86-64-v3, x86-64-v4" in done.stdout, done.stderr
    body = f"""double x[1000], sum;
    {FILL.format("x", 1000)}
    tell(my_scaled_sum(levada_float64_1d_at(x, 1000), 0.5, &sum, &error));
    printf("%g %g\\n", sum, x[1]);"""
    assert lines_of_caller(tmp_path, body, name="sums") == ["ok", f"{filled(1000).sum() / 2:g} 1"]


def test_march_decides_the_instructions(tmp_path):
    def registers(march):
        library_of(tmp_path, SCRIPT, "smooth(np.zeros(9))", options=["--march", march])
        listing = subprocess.check_output(["objdump", "-d", tmp_path / "libdemo.so"], text=True)
        return listing.count("%ymm")

    assert registers("x86-64") < registers("x86-64-v3")


def test_a_processor_that_lacks_the_instructions_gets_an_error(tmp_path):
    # No processor has both AVX-512ER and AMD's extensions.
    march = "bdver2" if "avx512er" in open("/proc/cpuinfo").read() else "knl"
    library_of(tmp_path, SCRIPT, "tail(np.zeros(9))", options=["--march", march])
    body = "double x[3]; tell(demo_tail(levada_float64_1d_at(x, 3), NULL, NULL, &error));"
    (refusal,) = lines_of_caller(tmp_path, body)
    assert refusal.startswith(f"4 RuntimeError :0 this library is built for {march}, and this proc")


def test_no_reorder_gives_numpy_s_own_sum(tmp_path):
    script = "def total(x):\n    return x.sum()\n"
    options = ["--march=native", "--no-reorder"]
    library_of(tmp_path, script, "total(np.zeros(9, np.float32))", options=options)
    body = """static float x[5000];
    float sum;
    for (int k = 0; k < 5000; ++k) x[k] = 1 / (float)(k + 1);
    demo_total(levada_float32_1d_at(x, 5000), &sum, NULL);
    printf("%a\\n", sum);"""
    expected = (1 / np.arange(1, 5001, dtype=np.float32)).sum()
    assert numbers(lines_of_caller(tmp_path, body)) == [expected]
