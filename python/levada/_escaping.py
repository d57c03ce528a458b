"""Other people's text on a terminal."""


def escape(text: str) -> str:
    """Spells out what would steer a terminal, break a line or reorder the text around it."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
