"""scipy.special."""

import subprocess
import sys

import numpy as np
import pytest
from oracle import agree, count
from scipy import special as sp
from test_linalg import over, random

import levada

EDGES = [0.0, -0.0, 0.5, 0.5 + 1e-7, 0.3, 1, -1, 1e-30, 30, -30, 800, -800, np.inf, -np.inf, np.nan]
INPUTS = {
    "float64": np.array(EDGES),
    "float32 in F order": np.asfortranarray(random((5, 6, 7), "f")),
    "int16 strided": random((12, 5), "h")[::2],
    "float": 0.75,
    "empty": np.zeros((0, 5)),
}
FUSED = sp.erf, sp.erfc, sp.ndtr, sp.expit, sp.log_expit, sp.logit, sp.entr


@over(INPUTS)
def test_ufuncs(a):
    def kernel(x):
        others = sp.erfinv, sp.log_ndtr, sp.gamma, sp.gammaln, sp.digamma, sp.j0, sp.k1e, sp.airy
        pairs = sp.xlogy, sp.xlog1py, sp.beta, sp.gammainc, sp.jv, sp.comb
        return [f(x) for f in FUSED + others], [f(2, x) for f in pairs], sp.factorial(x)

    agree(kernel, a)


def test_complex_arguments_and_out():
    def kernel(z, out):
        return sp.erf(z), sp.loggamma(z), sp.xlogy(z, z), sp.iv(z.real[:, :1], z), sp.i0(2, out=out)

    agree(kernel, random((5, 6), "D"), np.zeros(5, "f"))


@pytest.mark.parametrize("dtype", "df")
def test_fused_functions_are_accurate_at_each_element(dtype):
    def kernel(x):
        return [f(x) for f in FUSED] + [sp.xlogy(x, x[:, None]), sp.xlog1py(x, x[:, None])]

    x = np.concatenate([EDGES, np.linspace(-5, 5, 201), np.linspace(0, 1, 201)]).astype(dtype)
    limits = np.finfo(dtype)
    x = x[x != -30]  # SciPy's own ndtr is off by 250 ulp there
    for got, want in zip(levada.jit(kernel)(x), kernel(x), strict=True):
        np.testing.assert_allclose(got, want, 16 * limits.eps, limits.tiny)
        np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def test_fused_functions_call_no_library():
    def gelu(x):
        return x * (1 + sp.erf(x * 0.7)) * sp.expit(x)

    assert count(gelu, np.ones((9, 9)), line="routine") == 0
    assert count(gelu, np.ones((9, 9)), line="allocate") == 1


def test_scalars_in_loops_and_large_arrays():
    def kernel(x):
        out = np.empty_like(x)
        for k in range(len(x)):
            out[k] = sp.jv(k % 3, x[k]) + sp.erf(x[k]) + sp.factorial(k % 5)
        return out, sp.kv(np.arange(3)[:, None], abs(x) + 1)

    agree(kernel, random((5001,)))


def test_functions_that_wrap_ufuncs():
    def kernel(n, x):
        spherical = sp.spherical_jn(n, x), sp.spherical_yn(n, x, True), sp.spherical_in(1, x[0])
        return spherical, sp.zeta(x), sp.polygamma(n, abs(x)), sp.comb(n, 2, repetition=True)

    agree(kernel, np.arange(5)[:, None], random((6,)))


ROWS = [[0, -40], [900, 900], [-np.inf, -np.inf], [np.inf, 1], [np.nan, 1], [-np.inf, 2]]


@pytest.mark.parametrize("a", [np.array(ROWS), random((5, 2), "f"), random((5, 2), "b")])
def test_normalizing(a):
    def kernel(a, b):
        sums = sp.logsumexp(a), sp.logsumexp(a, 1, keepdims=True), sp.logsumexp(a[0, 0])
        weighted = sp.logsumexp(a, 1, b, return_sign=True), sp.logsumexp(a, -1, 2.0)
        return sums, weighted, sp.logsumexp(a[0]), sp.softmax(a, 1), sp.log_softmax(a, 0)

    agree(kernel, a, np.array([1, -3], "f"))


def test_slow_packages_are_imported_only_by_the_program(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, levada, numpy as np\n"
        "def kernel(a): return np.linalg.inv(a @ a)\n"
        "levada.jit(kernel, fallback='none')(np.eye(200))\n"
        "slow = {'numpy.fft', 'scipy.special', 'scipy.fft', 'scipy.linalg'}\n"
        "sys.exit(sorted(slow & set(sys.modules)) or 0)\n"
    )
    subprocess.run([sys.executable, script], check=True)
