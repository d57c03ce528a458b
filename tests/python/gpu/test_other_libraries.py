"""CuPy's and PyTorch's own arrays. These need an NVIDIA GPU; doubled.py checks the protocols."""

import numpy as np
import pytest
from devices import TARGET, traffic

import levada

pytestmark = pytest.mark.skipif(TARGET != "cuda", reason="LEVADA_TEST_TARGET is not cuda")


def step(u, v):
    u += 2 * v[::-1].copy()
    return u * v, u[1::2]


@pytest.fixture(params=["cupy", "torch"])
def library(request):
    """The module, what puts an array on the GPU, and a stream that is not the default one."""
    module = pytest.importorskip(request.param)
    if request.param == "cupy":
        return module, module.asarray, module.cuda.Stream(non_blocking=True)
    return (
        module,
        lambda a: module.as_tensor(a, device="cuda"),
        module.cuda.stream(module.cuda.Stream()),
    )


def test_arrays_go_in_and_out_without_a_copy_on_any_stream(library):
    module, put, stream = library
    u, v = np.random.default_rng(0).random((2, 1 << 22))
    compiled = levada.jit(step, target=TARGET)
    compiled(put(u), put(v))
    with stream, traffic() as counts:
        on_gpu, other = put(u), put(v)
        for _ in range(200):  # still queued when the call is made
            other += 1
        product, odd = compiled(on_gpu, other)
        got = [(array + 0).tolist() for array in (on_gpu, product, odd)]
    assert (counts["bytes_to_device"], counts["bytes_to_host"]) == (0, 0)
    assert type(product) is type(odd) is type(on_gpu)
    for mine, numpys in zip(got, (u, *step(u, v + 200))):
        np.testing.assert_allclose(mine, numpys)
