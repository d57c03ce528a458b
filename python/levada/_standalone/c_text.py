"""Users' text in C, where it must stay text."""

import re

from levada._escaping import escape


def identifier(name: str) -> str:
    """The part of a C name that stands for `name`."""
    return re.sub(r"[^A-Za-z0-9_]", lambda found: f"u{ord(found[0]):04x}", name)


def string(text: str) -> str:
    """A literal with the text in UTF-8. A question mark could start a trigraph."""
    spelled = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="backslashreplace")
    )
    return f'"{"".join(spelled)}"'


def remark(text: str) -> str:
    """For the inside of a comment, on one line."""
    spaced = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", escape(text))
    return spaced + "." if spaced.rstrip().endswith("\\") else spaced
