"""Numbers and tables, as people read them."""

import math
from collections.abc import Iterator, Sequence

_PREFIXES = dict(zip(range(-3, 7), ["n", "µ", "m", "", "k", "M", "G", "T", "P", "E"], strict=True))


def digits(number: float) -> str:
    """Three significant ones, or all of a whole part."""
    return f"{number:.0f}" if 999 <= abs(number) < 1e9 else f"{number:.3g}"


def amount(number: float, unit: str) -> str:
    rounded = float(f"{number:.3g}")
    power = math.floor(math.log10(abs(rounded)) / 3) if rounded and math.isfinite(rounded) else 0
    power = max(-3, min(power, 0 if unit == "s" else 6))
    return f"{digits(number / 1000.0**power)} {_PREFIXES[power]}{unit}".rstrip()


def seconds(time: float) -> str:
    return amount(time, "s")


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:,.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def binary_size(size: int) -> str:
    for power, unit in [(4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")]:
        if size >= 1024**power:
            return f"{size / 1024**power:.1f} {unit}"
    return f"{size} B"


def aligned(rows: Sequence[Sequence[str]], sides: str) -> Iterator[str]:
    """`sides` has "<" or ">" for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[-1] = 0
    for row in rows:
        cells = zip(row, sides, widths, strict=True)
        yield "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip()
