"""Times PyTorch models in eager mode, under Inductor and under Levada, and checks the answers."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

import torch

from torch_models import MODELS
from torch_timing import medians, require_same

BATCHES = (1, 8)
ROW = "{:<14}{:>6}" + "{:>10}" * 8
HEADING = f"""\
{"":20}{"first call (s)":>20}{"median (ms)":>30}{"Levada's speed-up":>20}
{
    ROW.format(
        "model",
        "batch",
        "Inductor",
        "Levada",
        "eager",
        "Inductor",
        "Levada",
        "on eager",
        "Inductor",
        "error",
    )
}"""


def measure(name: str, batch: int, first: str, freezes: bool) -> dict[str, float]:
    """The first call of one compiler. After Inductor's, also the medians of all three."""
    model, make_input = MODELS[name]()
    torch._inductor.config.freezing = freezes
    runners = {
        "eager": model.eval(),
        "inductor": torch.compile(model),
        "levada": torch.compile(model, backend="levada", options={"freeze": freezes}),
    }
    x = make_input(batch)
    wanted = model(x)
    start = time.perf_counter()
    runners[first](x)
    figures = {f"first {first}": time.perf_counter() - start}
    if first == "inductor":
        require_same(runners["inductor"](x), wanted)
        figures["error"] = require_same(runners["levada"](x), wanted)
        figures |= medians(runners, x, seconds=6)
    return figures


def in_a_fresh_process(*arguments: Any) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        caches = {
            "LEVADA_CACHE_DIR": f"{folder}/levada",
            "TORCHINDUCTOR_CACHE_DIR": f"{folder}/torch",
        }
        environment = os.environ | caches | {"LEVADA_FALLBACK": "none", "TMPDIR": folder}
        command = [sys.executable, __file__, "--measure", json.dumps(arguments)]
        done = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE)
    figures: dict[str, float] = json.loads(done.stdout.splitlines()[-1])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODELS), metavar="MODEL")
    parser.add_argument("--no-freeze", action="store_true", help="for both compilers")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        with torch.no_grad():
            return print(json.dumps(measure(*json.loads(options.measure))))
    print(HEADING)
    published = []
    for name in options.names:
        for batch in BATCHES:
            found: dict[str, float] = {}
            for first in ("levada", "inductor"):
                found |= in_a_fresh_process(name, batch, first, not options.no_freeze)
            gains = [found[peer] / found["levada"] for peer in ("eager", "inductor")]
            published += [gains] if name != "memory_bound" else []
            cells = [f"{found[f'first {each}']:.1f}" for each in ("inductor", "levada")]
            cells += [f"{1000 * found[each]:.1f}" for each in ("eager", "inductor", "levada")]
            cells += [*(f"{gain:.2f}" for gain in gains), f"{found['error']:.0e}"]
            print(ROW.format(name, batch, *cells), flush=True)
    if published:
        on_eager, on_inductor = map(statistics.geometric_mean, zip(*published, strict=True))
        print(f"\nThe published models: {on_eager:.2f}x eager mode, {on_inductor:.2f}x Inductor")


if __name__ == "__main__":
    main()
