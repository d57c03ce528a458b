"""Other people's text, on a terminal and in the core."""

import re


def escape(text: str) -> str:
    """Spells out what would steer a terminal, break a line or reorder the text around it."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def as_text(name: str) -> str:
    """A path or an argument may hold bytes that are no text, and the core takes only UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def as_path(text: str) -> str:
    """The inverse of `as_text`."""
    return re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda found: chr(int(found[1], 16)), text)


def cause_of(error: Exception) -> str:
    """As other commands word it: "run.json: No such file or directory"."""
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    return str(error)
