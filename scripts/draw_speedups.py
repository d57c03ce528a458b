"""Draws the docs' two charts, each from the .csv file of its name."""

import csv
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
GAIN, LOSS = "#2b7a9b", "#c8553d"


def rows_of(name: str) -> list[dict[str, str]]:
    with (DOCS / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def draw_npbench() -> None:
    speedups = sorted(
        (float(row["numpy_ms"]) / float(row["levada_ms"]), row["kernel"])
        for row in rows_of("npbench")
    )
    ratios, kernels = zip(*speedups, strict=True)
    ticks = [1, 3, 10, 30, 100, 300, 1000]
    figure = Figure(figsize=(7, 0.16 * len(kernels) + 0.6), layout="constrained")
    axes = figure.subplots()
    colors = [GAIN if ratio >= 1 else LOSS for ratio in ratios]
    bars = axes.barh(kernels, [ratio - 1 for ratio in ratios], left=1, color=colors)
    labels = [f"{ratio:.0f}" if ratio >= 100 else f"{ratio:.3g}" for ratio in ratios]
    axes.bar_label(bars, labels, padding=2)
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.set(xlim=(0.6, 2 * ratios[-1]), ylim=(-1, len(kernels)), xlabel="Speed-up over NumPy")
    axes.axvline(1, color="black", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
    save(figure, "npbench")


def draw_headlines() -> None:
    rows = rows_of("headlines")
    ratios = [float(row["speedup"]) for row in rows]
    ticks = [1, 5, 10, 15]
    figure = Figure(figsize=(7, 0.22 * len(rows) + 0.6), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(range(len(rows)), ratios, color=[GAIN if r >= 1 else LOSS for r in ratios])
    axes.bar_label(bars, [f"{row['speedup']}x {row['peer']}" for row in rows], padding=3)
    axes.set_yticks(range(len(rows)), [row["work"] for row in rows])
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.set(xlim=(0, 1.6 * max(ratios)), ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlabel("Speed-up on two cores. For a suite, the geometric mean")
    axes.axvline(1, color="black", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
    save(figure, "headlines")


def save(figure: Figure, name: str) -> None:
    figure.savefig(DOCS / f"{name}.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    # Text stays text, and the same figures give the same file.
    mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "levada", "font.size": 8})
    draw_npbench()
    draw_headlines()
