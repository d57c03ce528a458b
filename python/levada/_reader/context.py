"""The reader's state, and its ways to stop."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from levada import _core
from levada._callbacks import Callback
from levada._core import PathEnded, Refusal, Value
from levada._errors import CompileError
from levada._escaping import as_text
from levada._reader.scopes import Frame
from levada._reader.values import CLOCK, SHARED, TRUE, UNBOUND, List, Mutable, Reread

if TYPE_CHECKING:
    from levada._reader.boxes import Boxes
    from levada._reader.flow import Exit
    from levada._reader.inputs import Inputs
    from levada._reader.results import Outcomes
    from levada._reader.slots import Slots
    from levada._reader.subroutines import Subroutines

MAX_STEPS = 400_000

Key = tuple[Frame, str] | Mutable
State = dict[Key, Any]


class TooLarge(Refusal):
    """No other way of reading the same code would help."""


class Held:
    """A variable's value, together with the slots that hold it too."""

    def __init__(self, slots: Slots, value: Any) -> None:
        self.slots = slots
        self.value = value


def plain(entry: Any) -> Any:
    return entry.value if isinstance(entry, Held) else entry


class Reader:
    """Writes one function of the IR."""

    boxes: Boxes
    inputs: Inputs
    outcomes: Outcomes
    subroutines: Subroutines

    def __init__(self, program: _core.Program, name: str) -> None:
        self.program = program
        self.builder = _core.Builder(program, name)
        self.arrays = _core.Arrays(self.builder)
        self.state: State = {}
        self.stack: list[Frame] = []
        self.exits: list[Exit] = []
        self.homes: dict[Key, Slots] = {}  # of the variables that the enclosing loops carry
        self.reorder = True  # whether sums may be taken in another order than NumPy's
        self.loop_depth = 0
        self.loop_start = -1  # the serial at which the innermost loop's body began
        self.branches = 0  # how often control has split so far
        self.rejoins = 0  # how often it has come together again
        self.predicate = TRUE  # what the operation being read is conditional on
        self.path: tuple[Value, ...] = ()  # the conditions of the branches that lead here
        self.place = ("", 0)
        self.labels: dict[int, str] = {}  # the variable that each container or symbol was given to
        self.find_input: Callable[[_core.Source, str], Any] = lambda *s: self.inputs.hidden(*s)
        self.new_holder: Callable[[], Callback] = Callback
        self.serial = CLOCK.__next__
        self._frames: list[Frame] = []
        self._steps = 0

    @property
    def frame(self) -> Frame:
        return self._frames[-1]

    def visit(self, line: int) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise TooLarge(
                f"the function takes more than {MAX_STEPS:,} steps to read once its helpers are "
                "inlined and its loops over tuples unrolled, which is the limit"
            )
        if not self.frame.is_library:
            self.move_to((self.frame.function.__code__.co_filename, line))

    def move_to(self, place: tuple[str, int]) -> None:
        if place != self.place:
            self.place = place
            self.builder.set_location(as_text(place[0]), place[1])

    def decide(self, condition: Value) -> bool | None:
        """The builder's facts are about integers. The path also knows flags."""
        if condition in self.path:
            return True
        return False if ~condition in self.path else self.builder.decide(condition)

    def get(self, key: Key) -> Any:
        return plain(self.state.get(key, key.initial if isinstance(key, Mutable) else UNBOUND))

    def change(self, target: Mutable, content: Any) -> None:
        self.require_changeable(target)
        self.state[target] = content

    def require_changeable(self, target: Mutable) -> None:
        if isinstance(target, List) and target.frozen == SHARED and not self.boxes.is_enabled:
            self.boxes.is_enabled = True
            raise Reread
        if target.frozen:
            raise Refusal(target.frozen)

    @contextlib.contextmanager
    def inside(self, frame: Frame) -> Iterator[None]:
        self._frames.append(frame)
        try:
            yield
        finally:
            self._frames.pop()

    @contextlib.contextmanager
    def only_where(self, condition: Value) -> Iterator[None]:
        """Code read within runs whatever `condition` is, but its checks count only if it holds."""
        outer, self.predicate = self.predicate, self.predicate & condition
        try:
            yield
        finally:
            self.predicate = outer

    def check(
        self, condition: Value, error: type[BaseException], message: str, *values: Value
    ) -> None:
        self.builder.check(~self.predicate | condition, error.__name__, message, values)

    def give_up_unless(self, condition: Value, cause: str) -> None:
        """For rare values on which compiled code cannot do as Python does.

        A function that changes nothing outside itself then starts again in Python. Any other
        raises CompileError.
        """
        self.check(condition, CompileError, cause)

    def fail(self, error: type[BaseException], message: str) -> NoReturn:
        """The program raises here."""
        self.check(~TRUE, error, message)
        raise PathEnded

    def evaluate(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Runs a pure function now. What it raises, the program raises."""
        try:
            return function(*args, **kwargs)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            kind = next(k for k in type(error).__mro__ if k.__name__ in self.outcomes.KNOWN_ERRORS)
            self.fail(kind, str(error))
