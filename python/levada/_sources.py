"""Where the inputs of a call are found. The dispatcher does the same in C++, at each call."""

from collections.abc import Sequence
from typing import Any

from levada import _core


class Unbound:
    """The value of a variable that has none, and what a source finds where nothing is."""


UNBOUND = Unbound()


def fetch(source: "_core.Source", arguments: Sequence[Any], found: Sequence[Any]) -> Any:
    """`found` has what the earlier steps found."""
    match source:
        case ("argument", position):
            return arguments[position]
        case ("constant", value):
            return value
        case ("index", holder, position):
            return found[holder][position]
        case ("item", holder, key):
            return dict.get(found[holder], key, UNBOUND)
        case ("attribute", holder, name):
            return getattr(found[holder], name, UNBOUND)
        case ("through", holder, function):
            return function(found[holder])
        case ("globals", holder):
            return found[holder].__globals__
        case ("closure", holder, position):
            return found[holder].__closure__[position]
    try:
        return found[source[1]].cell_contents
    except ValueError:
        return UNBOUND
