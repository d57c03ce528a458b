"""The entries of a capture, once the core has checked them. See docs/capture-format.md."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from levada import _core
from levada._escaping import escape
from levada._library import native
from levada._options import resolve_one
from levada._planning import Processor

_HOW_TO_CAPTURE = ". To make one, run your program with LEVADA_CAPTURE=FOLDER"


class CaptureError(ValueError):
    """A capture cannot be read. The message is safe to print."""


class Stored(NamedTuple):
    file: str
    shape: list[int]
    header_bytes: int


class Input(NamedTuple):
    kind: Literal["array", "scalar", "routine"]
    name: str
    dtype: str
    shape: list[int]
    strides: list[int]
    buffer: int
    offset: int
    value: int
    stored: Stored | None


class Output(NamedTuple):
    name: str
    dtype: str
    stored: Stored
    is_written: bool = False


@dataclasses.dataclass(frozen=True, eq=False)
class Entry:
    """One run of one region. Its texts are a stranger's, and only `label` is safe to print."""

    folder: Path
    number: int
    function: str
    scope: str
    node: int
    call: int
    file: str
    lines: tuple[int, int]
    target: str
    reorder: bool
    bytes: int
    raises: str | None
    raising_line: int  # 0 if it is not known
    program: _core.Program
    program_digest: str
    inputs: list[Input]
    buffers: list[int]  # the bytes of each
    form: int
    outputs: list[Output]
    processor: Processor | None = None  # that a loop nest of C or C++ was compiled for

    @property
    def label(self) -> str:
        first, last = self.lines
        lines = f"{first}" if first == last else f"{first}-{last}"
        return escape(f"{self.function} {os.path.basename(self.file)}:{lines} call {self.call}")


class Capture:
    """Checks the files of an entry when it is asked for. Raises `CaptureError`."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._name = os.fspath(folder)
        self._folder = Path(folder).absolute()
        is_there = os.path.exists(self._folder / "index.json")
        with self._refusing("" if is_there else _HOW_TO_CAPTURE):
            self._reader = _core.CaptureReader(os.fsencode(self._folder))

    def __len__(self) -> int:
        return len(self._reader)

    def entry(self, number: int) -> Entry:
        with self._refusing():
            if not 0 <= number < len(self):
                raise ValueError(f"the capture has no entry {number}")
            fields = self._reader.entry(number)
            fields["inputs"] = [
                Input._make([*facts, stored and Stored(*stored)])
                for *facts, stored in fields["inputs"]
            ]
            fields["outputs"] = [
                Output(name, dtype, Stored(*stored), is_written)
                for name, dtype, stored, is_written in fields["outputs"]
            ]
            fields["processor"] = fields["processor"] and Processor(*fields["processor"])
            entry = Entry(self._folder, number, **fields)
            resolve_one("target", entry.target)
            for given in entry.inputs:
                if given.kind == "routine":
                    native.home_of(given.name)
            return entry

    @contextlib.contextmanager
    def _refusing(self, advice: str = "") -> Iterator[None]:
        try:
            yield
        except (_core.Refusal, ValueError, OverflowError) as error:
            raise CaptureError(escape(f"{self._name}: {error}{advice}")) from None


def read_capture(folder: str | os.PathLike[str]) -> list[Entry]:
    """Checks all of it but the elements, and runs nothing. Raises `CaptureError`."""
    capture = Capture(folder)
    return [capture.entry(number) for number in range(len(capture))]
