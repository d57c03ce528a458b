"""What every test of the PyTorch backend can count on."""

import os

import pytest

torch = pytest.importorskip("torch")

# A test that means to compile something must not pass by running it in eager mode.
os.environ["LEVADA_FALLBACK"] = "none"


@pytest.fixture(autouse=True)
def fresh_start(monkeypatch, tmp_path):
    monkeypatch.setenv("LEVADA_TUNING_DB", str(tmp_path / "tuning.db"))
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield
