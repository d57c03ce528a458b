"""Lists, dicts and objects are built anew when they leave compiled code, so none may leave twice.

One that has been stored in memory comes back as a twin, and the reader cannot tell whose. So it
notes whether any may have been put in two places, and is strict only from then on.
"""

from __future__ import annotations

import collections
from typing import Any

from levada._core import Refusal
from levada._reader import kinds, wrappers
from levada._reader.context import Reader
from levada._reader.slots import mutables_in
from levada._reader.values import SHARED, Boxed, Growable, LongTuple, Mutable, options_of


def note_stored(r: Reader, item: Any) -> None:
    """`item` is about to be put in a list, dict or object."""
    for _, option in options_of(item):
        if _is_plain_tuple(r, option):
            continue
        if isinstance(option, Mutable):
            if option.is_stored or _is_twin(r, option) or option.serial < r.loop_start:
                r.outcomes.may_repeat_items |= r.inputs.origin(option) is None
            option.is_stored = True
        else:
            for field in kinds.fields_of(r, option) or ():
                note_stored(r, field)


def require_distinct(r: Reader, result: Any) -> None:
    counts = _occurrences(r, result)
    shared = [made for made in counts if _is_shared(r, made)]
    has_twin = any(made.is_loaded for made in shared)
    holders = [made for made in counts if _hides_mutables(r.get(made))]
    inner = [made for made in shared if made.is_stored or made.is_loaded]  # may be in a holder
    if (
        any(count > 1 for count in counts.values())
        or (r.outcomes.may_repeat_items and (holders or (has_twin and len(shared) > 1)))
        or any(item is not holder for holder in holders for item in inner)
        or (has_twin and _has_look_alikes(r, result))
    ):
        raise Refusal(
            "the result may hold one list, dict or object in two places, which compiled code "
            "would return as two; copy it, or use an array"
        )


def _has_look_alikes(r: Reader, result: Any) -> bool:
    """Whether several parts of a tuple lead to something shared."""
    if not isinstance(result, tuple):
        return False
    parts = [any(_is_shared(r, made) for made in mutables_in(r, part)) for part in result]
    return sum(parts) > 1 or any(_has_look_alikes(r, part) for part in result)


def _occurrences(r: Reader, value: Any, depth: int = 0) -> collections.Counter[Mutable]:
    """Of what this function made. Options exclude one another, so they do not add up."""
    if depth > kinds.MAX_NESTING:
        return collections.Counter(mutables_in(r, value))
    counts = collections.Counter[Mutable]()
    for _, option in options_of(value):
        if r.inputs.origin(option) is None and not _is_plain_tuple(r, option):
            own = collections.Counter([option] if isinstance(option, Mutable) else [])
            for field in kinds.fields_of(r, option) or ():
                own += _occurrences(r, field, depth + 1)
            counts |= own
    return counts


def _is_plain_tuple(r: Reader, value: Any) -> bool:
    """Whether it is a tuple of varying length with nothing in it that can change."""
    if not isinstance(value, LongTuple):
        return False
    items = r.get(wrappers.inner(r, value))
    return not _hides_mutables(items) and not any(mutables_in(r, items))


def _is_shared(r: Reader, made: Mutable) -> bool:
    return made.frozen == SHARED or isinstance(r.get(made), Boxed)


def _is_twin(r: Reader, made: Mutable) -> bool:
    return made.is_loaded and _is_shared(r, made)


def _hides_mutables(content: Any) -> bool:
    if isinstance(content, Boxed):
        return _has_mutables(content.group.root.element)
    return isinstance(content, Growable) and _has_mutables(content.element)


def _has_mutables(kind: kinds.Kind) -> bool:
    return any(
        isinstance(each, kinds.Record)
        and (issubclass(each.type, Mutable) or any(map(_has_mutables, each.fields)))
        for each in kind
    )
