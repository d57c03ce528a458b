"""Other people's text, on a terminal and in the core."""


def escape(text: str) -> str:
    """Spells out what would steer a terminal, break a line or reorder the text around it."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def as_text(name: str) -> str:
    """A path or an argument may hold bytes that are no text, and the core takes only UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def cause_of(error: Exception) -> str:
    """As other commands word it: "run.json: No such file or directory"."""
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    return str(error)
