import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_list_of_supported_functions_is_current():
    script = ROOT / "scripts/list_supported.py"
    page = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert page.stdout == (ROOT / "docs/supported.md").read_text(), "run `make docs`"
