"""Draws docs/npbench.svg from docs/npbench.csv."""

import csv
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
TICKS = [1, 3, 10, 30, 100, 300, 1000]


def main() -> None:
    with (DOCS / "npbench.csv").open(newline="") as file:
        speedups = sorted(
            (float(row["numpy_ms"]) / float(row["levada_ms"]), row["kernel"])
            for row in csv.DictReader(file)
        )
    ratios, kernels = zip(*speedups, strict=True)

    # Text stays text, and the same figures give the same file.
    mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "levada", "font.size": 8})
    figure = Figure(figsize=(7, 0.16 * len(kernels) + 0.6), layout="constrained")
    axes = figure.subplots()
    colors = ["#2b7a9b" if ratio >= 1 else "#c8553d" for ratio in ratios]
    bars = axes.barh(kernels, [ratio - 1 for ratio in ratios], left=1, color=colors)
    labels = [f"{ratio:.0f}" if ratio >= 100 else f"{ratio:.3g}" for ratio in ratios]
    axes.bar_label(bars, labels, padding=2)
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick}x" for tick in TICKS])
    axes.set(xlim=(0.6, 2 * ratios[-1]), ylim=(-1, len(kernels)), xlabel="Speed-up over NumPy")
    axes.axvline(1, color="black", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "npbench.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
