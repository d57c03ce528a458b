"""Files as Windows editors and PowerShell's `>` save them."""

import codecs
import os


def is_utf16(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def read_as_utf8(path: str | os.PathLike[str], most_bytes: int) -> bytes:
    """Of a longer file it gives one byte too many, which is enough to be refused for its size."""
    with open(path, "rb") as file:
        data = file.read(most_bytes + 1)
    if len(data) > most_bytes or not is_utf16(data):
        return data
    try:
        return data.decode("utf-16").encode()
    except UnicodeDecodeError as error:
        raise ValueError(f"{os.fspath(path)}: its UTF-16 is damaged ({error.reason})") from None
