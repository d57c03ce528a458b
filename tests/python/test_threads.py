"""What OpenMP's settings and the interpreter's exit do to threads."""

import pytest
from processes import run_script


def test_the_thread_limit_caps_the_count(tmp_path):
    script = """
        x = np.arange(1e6)
        print(levada._core.thread_count(), levada.jit(lambda x: (2 * x).sum())(x) == 2 * x.sum())
    """
    assert run_script(tmp_path, script, OMP_NUM_THREADS="6", OMP_THREAD_LIMIT="3") == "3 True"


@pytest.mark.parametrize(
    "call",
    [
        "product @ x",
        "levada.jit(lambda x: x + 1, cache=False).explain(x)",
        "in_python(x=x)",
    ],
)
def test_a_daemon_thread_may_be_in_levada_at_exit(tmp_path, call):
    script = f"""
        import threading, time, warnings
        import scipy.sparse

        @levada.jit
        def in_python(x):
            time.sleep(0.001)

        warnings.simplefilter("ignore")
        product, x = levada.sparse.plan(scipy.sparse.eye(500).tocsr()), np.ones(500)

        def repeat():
            while True:
                {call}
                has_called.set()

        has_called = threading.Event()
        threading.Thread(target=repeat, daemon=True).start()
        print(has_called.wait(60))
    """
    assert run_script(tmp_path, script, LEVADA_FALLBACK="python") == "True"
