"""LEVADA_CAPTURE."""

import atexit
import os
import re
from typing import Any

from levada._capture.session import Capture, capture

_DEFAULT_FOLDER = "levada-capture"

_whole: list[Capture] = []  # the one that the variable has started, if any


def capture_until_exit(setting: str) -> None:
    """The processes that this one starts add to the same folder."""
    if setting == "0":
        return
    folder, *given = re.split(r",\s*(?=\w+=)", setting)
    folder = os.path.abspath(_DEFAULT_FOLDER if folder == "1" else os.path.expanduser(folder))
    try:
        _whole.append(capture(folder, **dict(map(_option, given))).__enter__())
    except ValueError as error:
        raise ValueError(f"LEVADA_CAPTURE: {error}") from None
    os.environ["LEVADA_CAPTURE"] = ",".join([folder, *given])  # they may start somewhere else
    atexit.register(_stop)


def _option(text: str) -> tuple[str, Any]:
    name, _, value = text.strip().partition("=")
    if name == "scope" or (name == "calls" and value in ("first", "all")):
        return name, value
    if name == "calls" and re.fullmatch(r"[0-9]+(,\s*[0-9]+)*", value):
        return name, list(map(int, value.split(",")))
    if name == "max_bytes" and re.fullmatch("[0-9]+", value):
        return name, int(value)
    raise ValueError(f"{text!r} is no option like scope=function, calls=0,9 or max_bytes=1000000")


def ignore_the_variable() -> None:
    """For Levada's own command, which may be about to read the very capture that it names."""
    _stop()
    os.environ.pop("LEVADA_CAPTURE", None)


def _stop() -> None:
    if _whole:
        _whole.pop()._stop()
