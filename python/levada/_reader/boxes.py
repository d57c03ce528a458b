"""Lists that change while they are reached in several ways, such as the rows of a list of lists.

Where the reader cannot follow a list's identity it copies the list, and freezes both. If the
program then changes one, the function is read again, and such lists are boxed instead: their length
and columns move to memory, where every holder sees them. Lists that may meet in one place form a
group with one kind of element, and each widening of that kind takes another reading.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from levada._core import Refusal
from levada._reader import kinds, slots
from levada._reader.values import SHARED, Boxed, Fixed, Growable, List, Mutable, Reread

if TYPE_CHECKING:
    from levada._reader.context import Reader


@dataclasses.dataclass(eq=False)
class Group:
    element: kinds.Kind
    merged_into: Group | None = None
    resizes: int = 0  # how often the reader has seen a list of the group change its length

    @property
    def root(self) -> Group:
        return self.merged_into.root if self.merged_into else self


class Boxes:
    """What one reading of a function passes on to the next."""

    def __init__(self) -> None:
        self.is_enabled = False
        self.groups: dict[Hashable, Group] = {}

    def share(self, r: Reader, target: Mutable, role: Hashable) -> None:
        """Makes it safe for `target` to have copies. `role` tells apart the lists on one line."""
        content = r.get(target)
        if target.frozen or isinstance(content, Boxed):
            return
        if isinstance(target, List) and self.is_enabled:
            element = _widener(r).element_of((), content)
            group = self.groups.setdefault((r.place, role, element), Group(element))
            self.admit(r, group, content)
            r.state[target] = new_box(r, group, content)
        else:
            target.frozen = SHARED

    def admit(self, r: Reader, group: Group, content: Fixed | Growable | Boxed) -> None:
        """Makes sure that the group's lists can hold these items."""
        if isinstance(content, Boxed):
            self.merge(r, group, content.group)
        else:
            _set_element(group.root, _widener(r).element_of(group.root.element, content))

    def admit_kind(self, r: Reader, group: Group, element: kinds.Kind) -> None:
        _set_element(group.root, _widener(r).cover(group.root.element, element))

    def merge(self, r: Reader, first: Group, second: Group) -> None:
        first, second = first.root, second.root
        if first is not second:
            self.admit_kind(r, first, second.element)
            self.admit_kind(r, second, first.element)
            second.merged_into = first
            _require_finite(first, first.element)
            raise Reread


def _widener(r: Reader) -> kinds.Widener:
    return kinds.Widener(r, kinds.NOTHING_VISIBLE, keep_same=False, tracks_signs=False)


def _set_element(group: Group, element: kinds.Kind) -> None:
    if element != group.element:
        _require_finite(group, element)
        group.element = element
        raise Reread


def _require_finite(group: Group, kind: kinds.Kind) -> None:
    """A list that held itself would never be freed."""
    for alternative in kind:
        match alternative:
            case kinds.Box(inner) if inner.root is group:
                raise Refusal("lists whose depth of nesting varies are not supported; use arrays")
            case kinds.Box(inner):
                _require_finite(group, inner.root.element)
            case kinds.Record() | kinds.Columns():
                _require_finite(group, sum(kinds.parts_of(alternative), ()))


def width(group: Group) -> int:
    return len(slots.leaf_dtypes(group.root.element))


def new_box(r: Reader, group: Group, content: Any) -> Boxed:
    box = Boxed(
        group, r.builder.allocate("int64", 2), r.builder.allocate("reference", width(group))
    )
    header(box).store(r, content)
    return box


def header(box: Boxed) -> slots.Slots:
    leaves = [box.sizes.at([0]), box.sizes.at([1])]
    leaves += [box.columns.at([k]) for k in range(width(box.group))]
    return slots.Slots((kinds.Columns(box.group.root.element),), leaves)
