"""np.fft and scipy.fft."""

import numpy as np
import pytest
import scipy.fft
from oracle import agree
from test_linalg import over, random, reversed_view

import levada

INPUTS = {
    "float64": random((6, 9)),
    "float32 in F order": np.asfortranarray(random((5, 6, 8), "f")),
    "complex128 reversed": reversed_view(random((7, 10), "D")),
    "complex64 transposed": random((5, 6, 7), "F").transpose(1, 0, 2),
    "int8": random((5, 8), "b"),
    "float16": random((5, 8), "e"),
}
both = pytest.mark.parametrize("fft", [np.fft, scipy.fft], ids=["numpy", "scipy"])


@both
@over(INPUTS)
def test_transforms(fft, a):
    def kernel(a, n):
        plain = fft.fft(a), fft.ifft(a, n, 0, "ortho"), fft.fft2(a, norm="forward"), fft.ifftn(a)
        to_real = fft.irfft(a), fft.hfft(a, n), fft.irfftn(a, (4, n), (1, 0)), fft.irfft2(a)
        x = a.real
        return plain, to_real, fft.rfft(x, n), fft.ihfft(x, axis=0), fft.rfftn(x)

    agree(kernel, a, 12 if a.ndim == 2 else 3)


def test_hermitian_transforms_over_several_axes():
    def kernel(a):
        return scipy.fft.hfftn(a), scipy.fft.ihfft2(a.real, norm="ortho", workers=-1)

    agree(kernel, random((5, 6, 7), "D"))


def test_large_transforms_are_shared_out():
    def kernel(a, out):
        return np.fft.ifft(np.fft.rfftn(a), axis=1, out=out)

    agree(kernel, random((31, 45, 64)), np.empty((31, 45, 33), complex))


@both
def test_frequencies(fft):
    def kernel(n):
        return fft.fftfreq(n), fft.fftfreq(n + 1, 0.1), fft.rfftfreq(n, d=2)

    compiled = agree(kernel, 8)
    agree(kernel, 0, compiled=compiled)


@both
def test_shifts(fft):
    def kernel(a):
        return fft.fftshift(a), fft.ifftshift(a), fft.ifftshift(a, 1), fft.fftshift(a, axes=(0,))

    agree(kernel, random((7, 10)), exact=True)


@both
def test_empty_and_bad_input(fft):
    def kernel(a, n, axis, norm):
        return fft.rfft(a, n, axis, norm)

    compiled = levada.jit(kernel)
    a = random((5, 6))
    for arguments in [
        (a[:0], None, 1, None),
        (a[:0], 4, 0, None),
        (a[:0], None, 0, None),
        (a, -1, 0, None),
        (a, None, 2, None),
        (a, None, 0, "unit"),
        (a + 1j, None, 0, None),
    ]:
        agree(kernel, *arguments, compiled=compiled)
