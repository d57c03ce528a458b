"""What a stored program returns and raises."""

import contextlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from levada import _core
from levada._escaping import escape
from levada._outcomes import KNOWN_ERRORS

# A program is not to end the process by raising SystemExit.
_ERRORS: dict[str, type[Exception]] = {
    name: kind for name, kind in KNOWN_ERRORS.items() if issubclass(kind, Exception)
} | {"LinAlgError": np.linalg.LinAlgError}


def forms_of(program: _core.Program) -> "list[_core.Form]":
    return [_form(*each) for each in _core.forms_of(program)]


def _form(kind: str, dtype: str, rank: int, items: list[Any], literal: str) -> "_core.Form":
    match kind:
        case "scalar":
            return kind, np.dtype(dtype).type
        case "array":
            return kind, dtype, rank, True, True
        case "arrays":
            return kind, dtype, rank, True
        case "literal":
            return "same", _constant(literal)
        case "object":
            raise _core.Refusal(
                "it returns an object that only its own function can make; return arrays, numbers, "
                "strings and None, or tuples and lists of those"
            )
    return kind, [_form(*item) for item in items]


def _constant(literal: str) -> Any:
    if not literal.lstrip().startswith(("[", "{")):
        with contextlib.suppress(ValueError):
            return json.loads(literal)
    raise _core.Refusal(f"it returns {literal[:40]!r}, which is no JSON literal")


def error_name(kind: str) -> str:
    """The reader numbers the exceptions that a function raises itself."""
    return kind.partition("#")[0]


def make_error(
    kind: str, message: str, values: tuple[Any, ...], file: str, line: int, _found: Sequence[Any]
) -> Exception:
    """The place goes into a note, since a traceback would open the file that the program names."""
    name, text = error_name(kind), escape(message)
    for value in values:
        text = text.replace("{}", str(value), 1)
    if not message:  # only its own function knows the wording
        text = "raised by the program" + (f" with {', '.join(map(str, values))}" if values else "")
    error: Exception = RuntimeError(f"{escape(name)}: {text}")
    with contextlib.suppress(KeyError, TypeError):  # not a known one, or it takes more than a text
        error = _ERRORS[name](text)
    error.add_note(f"at {escape(file)}:{line}")
    return error
