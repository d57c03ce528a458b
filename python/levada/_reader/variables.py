"""Looking names up, and binding them."""

from __future__ import annotations

import builtins
from typing import Any

from levada._core import Refusal
from levada._reader import numbers
from levada._reader.context import Reader
from levada._reader.inputs import ABSENT
from levada._reader.scopes import Frame
from levada._reader.values import UNBOUND, Array, Scalar, Union, Unusable, one_of, options_of


def owner(frame: Frame, name: str) -> Frame | None:
    """The frame that has `name` as a variable, unless it comes from outside the compiled code."""
    found: Frame | None = frame
    while found and name not in found.locals:
        found = None if name in found.scope.globals else found.parent
    return found


def usable(value: Any) -> Any:
    for _, option in options_of(value):
        if isinstance(option, Unusable):
            raise Refusal(option.cause)
    return value


def look_up(r: Reader, name: str) -> Any:
    if name.startswith("__") and not name.endswith("__"):
        raise Refusal(f"the private name `{name}` is not supported")
    frame, value = owner(r.frame, name), usable(peek(r, name))
    if frame is None:
        if value is ABSENT:
            r.fail(NameError, f"name '{name}' is not defined")
        return value
    options = options_of(value)
    bound = tuple(option for option in options if option[1] is not UNBOUND)
    if len(bound) == len(options):
        return value
    error = UnboundLocalError if frame.scope is r.frame.scope else NameError
    message = f"cannot access variable '{name}' where it is not associated with a value"
    if not bound:
        r.fail(error, message)
    r.check(~next(flag for flag, option in options if option is UNBOUND), error, message)
    return one_of(bound)


def narrowed(r: Reader, value: Any) -> Any:
    """Without the options that the branches taken so far rule out, as after `x is not None`."""
    if not isinstance(value, Union) or numbers.all_numbers(value):
        return value
    verdicts = [(r.decide(option[0]), option) for option in value.options]
    sure = tuple(option for verdict, option in verdicts if verdict)
    left = sure[:1] or tuple(option for verdict, option in verdicts if verdict is None)
    if len(left) in (0, len(value.options)):
        return value
    return one_of(left)


def peek(r: Reader, name: str) -> Any:
    """What a name holds, which may be `UNBOUND`. Nothing is checked."""
    frame = owner(r.frame, name)
    return narrowed(r, r.get((frame, name))) if frame else _outside(r, name)


def _outside(r: Reader, name: str) -> Any:
    function = r.frame.function
    if r.frame.is_library:
        return function.__globals__[name] if name in function.__globals__ else vars(builtins)[name]
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if name in cells and name not in r.frame.scope.globals:
        value = r.find_input(("cell", cells[name]), name)
    elif (value := r.find_input(("item", function.__globals__, name), name)) is ABSENT:
        value = r.find_input(("item", vars(builtins), name), name)
    return value


def bind(r: Reader, name: str, value: Any) -> None:
    frame = owner(r.frame, name)
    if frame is None:
        raise Refusal(
            f"assigning to `{name}`, which lives outside the compiled function, is not supported; "
            "return the value instead"
        )
    value = r.state[frame, name] = numbers.settle(r, value)
    if not frame.is_library:
        _label(r, name, value, replaces=frame is r.stack[0])


def _label(r: Reader, name: str, value: Any, *, replaces: bool) -> None:
    """For captures. The jitted function's own names count for more than its helpers'."""
    if isinstance(value, Array) and not value.is_view:
        number = value.view.container
    elif isinstance(value, Scalar) and not value.value.expr:
        number = value.value.newest_name
    else:
        return
    if replaces or number not in r.labels:
        r.labels[number] = name
