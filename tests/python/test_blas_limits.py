"""What SciPy's and NumPy's builds of BLAS can take."""

from processes import run_script


def test_more_threads_than_openblas_has_buffers_for(tmp_path):
    """It would warn on stderr, and may then crash."""
    script = """
        def spectra(a):
            return np.linalg.eigvalsh(a)

        a = np.broadcast_to(np.random.default_rng(0).random((250, 250)) + 1j, (300, 250, 250))
        print(np.allclose(levada.jit(spectra)(a), spectra(a[0])))
    """
    settings = {"OMP_NUM_THREADS": "300", "OPENBLAS_NUM_THREADS": "1"}
    assert run_script(tmp_path, script, **settings) == "True"


def test_a_blas_with_64_bit_sizes_is_refused(tmp_path):
    script = """
        import ctypes
        from scipy.linalg import cython_blas

        signature = b"void (char *, char *, int64_t *, int64_t *)"
        capsule = ctypes.py_object(cython_blas.__pyx_capi__["zgemm"])
        ctypes.pythonapi.PyCapsule_SetName(capsule, signature)
        try:
            levada.jit(lambda a: a @ a)(np.ones((99, 99), complex))
        except RuntimeError as error:
            print(error)
    """
    assert "with 32-bit sizes" in run_script(tmp_path, script)
