"""Laying out pictures with Graphviz."""

import subprocess

_SECONDS = 20


class LayoutError(Exception):
    def __init__(self, cause: str, remedy: str | None = None) -> None:
        super().__init__(f"{cause}. {remedy}" if remedy else cause)
        self.cause, self.remedy = cause, remedy


def to_svg(dot: str) -> str:
    """An `<svg>` element, which is also a whole file."""
    try:
        done = subprocess.run(
            ["dot", "-Tsvg"], input=dot.encode(), capture_output=True, timeout=_SECONDS
        )
    except OSError as error:
        raise LayoutError(
            f"Graphviz's dot cannot be run ({error.strerror})",
            "Install Graphviz (on Debian and Ubuntu: apt install graphviz).",
        ) from None
    except subprocess.TimeoutExpired:
        raise LayoutError(f"Graphviz's dot took more than {_SECONDS} seconds") from None
    _, start, rest = done.stdout.decode(errors="replace").partition("<svg")
    if done.returncode != 0 or not start:
        complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise LayoutError(f"Graphviz's dot failed: {complaint or f'status {done.returncode}'}")
    return start + rest
