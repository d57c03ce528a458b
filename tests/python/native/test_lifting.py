"""The programs in nests/ print what clang's do, and their loops fare as their comments say."""

import re
from pathlib import Path

import pytest
from native_builds import build_both, needs_drivers

pytestmark = needs_drivers

NESTS = Path(__file__).with_name("nests")
HARNESS = ("-include", NESTS / "harness.inc")
PROGRAMS = sorted(path.name for path in NESTS.iterdir() if path.suffix in (".c", ".cc"))


def build(folder, name, *flags):
    source = (NESTS / name).read_text()
    suffix = ".c" if name.endswith(".c") else ".cpp"
    return source, build_both(folder, source, *HARNESS, *flags, suffix=suffix)


def unmet_claims(source, pair, run):
    for line, text in enumerate(source.splitlines(), 1):
        claim = re.search(r"// (runs.*|left: .*)$", text)
        if not claim:
            continue
        if claim[1].startswith("left: "):
            is_met = pair.said(claim[1].removeprefix("left: "), line) and not run.count("ran", line)
        else:
            declined = sum(run.tallies[at]["overlap"] for at in run.tallies if f":{line}" in at)
            is_met = run.count("ran", line) and bool(declined) == ("overlap" in claim[1])
        if not is_met:
            yield f"{line}: {text.strip()}: {pair.said('loop left', line)}"


@pytest.mark.parametrize("name", PROGRAMS)
def test_loops_are_lifted_and_agree(tmp_path, name):
    source, pair = build(tmp_path, name, "-O3", "-march=native")
    assert list(unmet_claims(source, pair, pair.agree())) == []


@pytest.mark.parametrize("level", ["-O1", "-O2", "-O3"])
def test_a_stencil_becomes_counted_loops_over_rows(tmp_path, level):
    source = """
    void smooth(int n, int steps, double* u, double* v) {
      for (int t = 0; t < steps; t++) {
        for (int i = 1; i < n - 1; i++)
          for (int j = 0; j < n; j++) v[i * n + j] = u[(i - 1) * n + j] + u[(i + 1) * n + j];
        int at = 0;
        for (int i = 0; i < n; i++)
          for (int j = 0; j < n; j++) u[at++] = v[i * n + j];
      }
    }
    int main(void) {}
    """
    pair = build_both(tmp_path, source, level)
    assert not pair.said("found at run time")
    lifted = max((path.read_text() for path in pair.kept.glob("*.lifted")), key=len)
    assert lifted.count(" for ") == 5
    assert not re.search(r" (if|while|register) ", lifted)
    assert len(re.findall(r"float64\[[^,\]]+, [^,\]]+\] strides", lifted)) == 2


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("loops.c", ["-O1", "-g"]),
        ("memory.c", ["-fno-strict-aliasing", "-fwrapv"]),
        ("arithmetic.c", ["-fno-math-errno"]),
        ("containers.cc", ["-D_GLIBCXX_ASSERTIONS", "-fno-strict-aliasing"]),
    ],
)
def test_other_flags_agree(tmp_path, name, flags):
    _, pair = build(tmp_path, name, *flags)
    assert pair.agree().ran >= 9


def test_scattered_rows_are_used_where_they_lie(tmp_path):
    # So little work for each element would never pay for packing them.
    source = """
    KERNEL void add(double** to, double** from, int n, int m) {
      for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++) to[i][j] += i > 0 ? from[i - 1][j] : 1;
    }
    PLAIN int main(void) {
      double *to[300], *from[300];
      for (int i = 0; i < 300; i++) to[i] = numbers(900 + draw() % 9), from[i] = numbers(900);
      add(to, from, 300, 900);
      for (int i = 0; i < 300; i++) SHOW(to[i], 900);
    }
    """
    assert build_both(tmp_path, source, *HARNESS, miniature=False).agree().ran == 1


def test_a_survey_that_keeps_failing_is_seldom_tried(tmp_path):
    source = """
    KERNEL void gather(double* to, const double* from, const int* where, int n) {
      for (int i = 0; i < n; i++) to[i] = from[where[i]] / 2;
    }
    PLAIN int main(void) {
      double *a = numbers(50), *b = numbers(50);
      int* where = integers(50, 50);
      for (int call = 0; call < 160; call++) gather(a, a, where, 50);
      for (int call = 0; call < 10; call++) gather(b, a, where, 50);
      SHOW(b, 50);
    }
    """
    run = build_both(tmp_path, source, *HARNESS).agree()
    assert (run.count("overlap"), run.ran) == (16 + 9, 10)


def test_a_loop_is_counted_though_its_first_trip_is_set_apart(tmp_path):
    source = """
    void factor(int n, double* a, double* d) {
      for (int j = 0; j < n; j++) {
        double s = a[j * n + j];
        for (int k = 0; k < j; k++) s -= a[j * n + k] * a[j * n + k] * d[k];
        d[j] = s;
        for (int i = j + 1; i < n; i++) {
          double t = a[i * n + j];
          for (int k = 0; k < j; k++) t -= a[i * n + k] * a[j * n + k] * d[k];
          a[i * n + j] = t / s;
        }
      }
    }
    int main(void) {}
    """
    assert build_both(tmp_path, source, "-O3").said("nest optimized", 3) == ["loop nest optimized"]


def test_values_that_are_only_handed_on_are_no_recurrence(tmp_path):
    source = """
    float levels[2][40][40];
    void by_parity(int steps) {
      for (int t = 0; t < steps; t++)
        for (int i = 1; i < 39; i++)
          for (int j = 1; j < 39; j++)
            levels[1 - (t & 1)][i][j] = levels[t & 1][i][j] + levels[t & 1][i][j + 1];
    }
    void by_fluxes(double* to, const double* from, int n, int m) {
      for (int i = 0; i < n; i++) {
        double left = 0;
        for (int j = 0; j < m; j++) {
          const double right = from[i * m + j] * from[i * m + j];
          to[i * m + j] = right - left;
          left = right;
        }
      }
    }
    int main(void) {}
    """
    pair = build_both(tmp_path, source, "-O3")
    assert len(pair.said("nest optimized")) == 2
    assert pair.said("vectorized", 6)
    assert not pair.said("in step")


def test_the_users_openmp_is_left_alone(tmp_path):
    source = """
    KERNEL void scale(double* a, int n) {
      for (int i = 0; i < n; i++) a[i] *= 3;
    }
    int main(void) {
      double* a = numbers(4000);
    #pragma omp parallel for num_threads(2)
      for (int row = 0; row < 40; row++) scale(a + 100 * row, 90 + row % 9);
    #pragma omp simd
      for (int i = 0; i < 4000; i++) a[i] += i;
      SHOW(a, 4000);
    }
    """
    pair = build_both(tmp_path, source, *HARNESS, "-fopenmp")
    assert pair.said("parallel region of OpenMP")
    assert pair.said("a pragma says how to vectorize it")
    run = pair.agree()
    assert run.count("ran", 3) == run.ran == 40


@pytest.mark.parametrize(
    ("flags", "reorders"),
    [
        ([], False),
        (["--levada-reorder"], True),
        (["-fassociative-math", "-fno-signed-zeros"], True),
        (["-ffast-math"], True),
    ],
)
def test_a_sum_is_reordered_only_if_a_flag_allows(tmp_path, flags, reorders):
    source = """
    KERNEL double total(const double* a, int n) {
      double sum = 0;
      for (int i = 0; i < n; i++) sum += a[i] * a[i];
      return sum;
    }
    PLAIN int main(void) { printf("%.6f\\n", total(numbers(999), 999)); }
    """
    pair = build_both(tmp_path, source, *HARNESS, *flags)
    assert bool(pair.said("keeps the order of its sum")) != reorders
    assert bool(pair.said("reduction vectorized")) == reorders
    assert pair.agree().ran == 1


@pytest.mark.parametrize(
    ("loops", "remark", "runs"),
    [
        (
            "for (long i = 0; i < n / 64; i++) for (long j = 0; j < 64; j++)"
            " y[i * 64 + j] = 2 * x[i * 64 + j];",
            "loops collapsed",
            0,
        ),
        (
            "for (long i = 0; i < n; i++) y[i] = x[i] + x[i + 1 < n ? i + 1 : n - 1];",
            "range split",
            1,
        ),
    ],
    ids=["what clang does too", "a gain"],
)
def test_on_one_thread_a_nest_runs_only_if_a_rewrite_gains(tmp_path, loops, remark, runs):
    source = f"""
    KERNEL void fill(long n, const double* x, double* y) {{ {loops} }}
    PLAIN int main(void) {{
      long n = 1 << 20;
      double* y = numbers(n);
      fill(n, numbers(n), y);
      SHOW(y, n);
    }}
    """
    pair = build_both(tmp_path, source, *HARNESS, miniature=False)
    assert pair.said(remark)
    assert pair.agree(threads=1).ran == runs
