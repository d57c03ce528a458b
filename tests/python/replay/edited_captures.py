"""Making captures, and editing them as a careless or hostile sender might."""

import contextlib
import json

import levada
from levada import _core


def capture_of(folder, function, *arguments, **options):
    with levada.capture(folder, scope="function"):
        levada.jit(function, **options)(*arguments)
    return folder


@contextlib.contextmanager
def editing(path):
    document = json.loads(path.read_text())
    yield document
    path.write_text(json.dumps(document))


def first_entry(folder):
    return json.loads((folder / "index.json").read_text())["entries"][0]


@contextlib.contextmanager
def editing_entry(folder):
    with editing(folder / "index.json") as index:
        yield index["entries"][0]


@contextlib.contextmanager
def editing_program(folder):
    """The digest is made to match."""
    with editing_entry(folder) as entry:
        with editing(folder / entry["program"]) as program:
            yield program
        entry["program_digest"] = _core.program_digest((folder / entry["program"]).read_bytes())
