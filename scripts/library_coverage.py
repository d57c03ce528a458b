"""A plugin for pytest that counts a line of Levada's library as covered once the reader reads it.

Those lines are compiled and never interpreted, so coverage.py alone would not see them.
"""

import collections
import os

import coverage

from levada._reader.context import Reader

_lines_read: dict[str, set[int]] = collections.defaultdict(set)
_visit = Reader.visit


def _noting_visit(self: Reader, line: int) -> None:
    if self.frame.is_library:
        _lines_read[self.frame.function.__code__.co_filename].add(line)
    _visit(self, line)


def pytest_configure() -> None:
    Reader.visit = _noting_visit  # type: ignore[method-assign]


def pytest_unconfigure() -> None:
    data = coverage.CoverageData(os.environ["COVERAGE_FILE"], suffix=True)
    data.add_lines({file: lines for file, lines in _lines_read.items() if os.path.exists(file)})
    data.write()
