"""The variables that a run of statements hands back to the Python code around it."""

from __future__ import annotations

import collections
from typing import Any

from levada._core import Refusal
from levada._reader import expressions, kinds, source
from levada._reader.context import Reader
from levada._reader.slots import mutables_in
from levada._reader.values import UNBOUND, Boxed, Dict, Growable, List, one_of, options_of


def evaluate(r: Reader, node: source.Outputs) -> tuple[Any, ...]:
    values = tuple(
        _variable(r, item.id) if isinstance(item, source.Output) else expressions.evaluate(r, item)
        for item in node.elts
    )
    # Each list or dict is built anew on the way out, so nothing else may refer to it.
    for made, count in collections.Counter(mutables_in(r, values)).items():
        content = r.get(made)
        is_nested = isinstance(content, Growable) and _has_containers(content.element)
        if count > 1 or made.frozen or isinstance(content, Boxed) or is_nested:
            raise Refusal("a list or dict that has several names cannot leave compiled code")
    return values


def _variable(r: Reader, name: str) -> Any:
    found = options_of(r.get((r.frame, name)))
    options = tuple((flag, source.NoValue if v is UNBOUND else v) for flag, v in found)
    return one_of(options)


def _has_containers(kind: kinds.Kind) -> bool:
    for alternative in kind:
        match alternative:
            case kinds.Record(record_type, fields):
                if record_type in (List, Dict) or any(map(_has_containers, fields)):
                    return True
            case kinds.Same(value) if not isinstance(value, (List, Dict, tuple)):
                pass
            case kinds.Same() | kinds.Box() | kinds.Columns():
                return True
    return False
