"""A progress bar on stderr, if that is a terminal."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def with_bar(items: Sequence[Item], title: str, unit: str) -> Iterable[Item]:
    if sys.stderr is None or not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, repr(title)[1:-1], unit=unit, leave=False, file=sys.stderr, miniters=1)
