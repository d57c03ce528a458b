"""Measures how often `levada compare` is right, on a loop that is bound by arithmetic.

A script is compared with itself, and with one that does 20% more work. Each try runs the command
with its defaults, so on at least five interleaved processes a side.
"""

import argparse
import contextlib
import io
import json
import sys
import tempfile
import time
from pathlib import Path

from levada._command import main as levada_command

STEPS = 100_000
SLOWDOWN = 1.2
GOAL = 19 / 20
SCRIPT = """\
import levada

@levada.jit(fallback="none")
def logistic_map(x, steps):
    for _ in range(steps):
        x = 3.9 * x * (1.0 - x)
    return x

levada.bench(logistic_map, lambda: (0.3, {steps}), mode="batch", min_time=0.1, profile=False)
"""


def share_right(old: Path, new: Path, expected: str, tries: int) -> float:
    right = 0
    for _ in range(tries):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            if levada_command(["compare", str(old), str(new), "--json"]) > 1:
                raise SystemExit("the comparison failed")
        [row] = json.loads(output.getvalue())["rows"]
        right += row["verdict"] == expected
        ratio, low, high = (f"{row[key] - 1:+.1%}" for key in ("ratio", "low", "high"))
        sides = f"{len(row['old'])} processes a side"
        print(f"  {row['verdict']:<8}{ratio:>7} ({low} to {high}), {sides}", flush=True)
    print(f"{old.name} against {new.name}: {expected} in {right} of {tries} tries", flush=True)
    return right / tries


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tries", type=int, default=20, help="of the script against itself")
    parser.add_argument("--slow-tries", type=int, default=5, help="against the slower script")
    options = parser.parse_args()
    if min(options.tries, options.slow_tries) < 1:
        parser.error("there must be at least one try of each kind")
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        base, slow = Path(folder, "base.py"), Path(folder, "slow.py")
        base.write_text(SCRIPT.format(steps=STEPS))
        slow.write_text(SCRIPT.format(steps=round(SLOWDOWN * STEPS)))
        same = share_right(base, base, "same", options.tries)
        caught = share_right(base, slow, "slower", options.slow_tries)
    print(f"That took {time.monotonic() - start:.0f} s.")
    return 0 if min(same, caught) >= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
