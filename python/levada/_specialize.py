"""From a function and one call's arguments to a compiled variant."""

import contextlib
import functools
import types
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from levada import _core
from levada._blueprint import Blueprint, Made
from levada._cache.variants import Shelf
from levada._errors import CompileError
from levada._history import History, Policy
from levada._options import Options

if TYPE_CHECKING:
    from levada._reader.entry import Reading

MAX_VARIANTS = 256


class Specializer:
    """Makes the variants of one function, each more general than the last of its kind."""

    def __init__(self, function: types.FunctionType, options: Options) -> None:
        self.count = 0
        self._function = function
        self._options = options
        self._history = History()
        self._origins: set[str] = set()
        self._made: list[tuple[_core.Variant, Policy]] = []
        self._latest: tuple[_core.Program, list[int]] | None = None

    def optimized(self, arguments: tuple[Any, ...], *, tests_sizes: bool = True) -> _core.Program:
        with self._blamed_on_the_function():
            return self._optimize(self._read(arguments), tests_sizes=tests_sizes)[0]

    def remarks(self, arguments: tuple[Any, ...]) -> list[tuple[str, int, str]]:
        with self._blamed_on_the_function():
            reading = self._read(arguments)
            return self._explain(reading.program, reading.integers)[0]

    def latest_remarks(self) -> list[tuple[str, int, str]]:
        return self._explain(*self._latest)[0] if self._latest else []

    def policy_in_use(self, arguments: tuple[Any, ...]) -> Policy | None:
        """That of the variant which serves a call, if there is one yet."""
        return next((policy for made, policy in self._made if made.accepts(arguments)), None)

    def variant(self, arguments: tuple[Any, ...]) -> _core.Variant:
        return self._next(arguments).variant

    def _next(self, arguments: tuple[Any, ...]) -> Made:
        with self._blamed_on_the_function():
            if self.count >= MAX_VARIANTS:
                raise _core.Refusal(
                    f"this function has been compiled for {MAX_VARIANTS} kinds of arguments, which "
                    "is the limit; pass arrays in place of tuples or lists whose length varies, "
                    "and numbers in place of strings that vary"
                )
            variant, blueprint, _ = made = self._find_or_compile(arguments)
        self._made.append((variant, self._policy(arguments)))
        # That a size has left its tuned class is no reason to make later variants more general.
        if not blueprint.origin or blueprint.origin not in self._origins:
            self._history.record(arguments, blueprint.fixed)
        self._origins.add(blueprint.origin)
        self.count += 1
        return made

    def _find_or_compile(self, arguments: tuple[Any, ...]) -> Made:
        if not (disk := self._disk()):
            return self._compile(arguments)[0]
        shelf = Shelf(disk, self._function, self._options, arguments)
        generation = self._policy(arguments).generation
        with shelf.found_or_claimed(generation) as stored:
            if stored:
                return stored
            made, samples = self._compile(arguments)
            shelf.store(generation, made.blueprint, samples, made.executable)
            return made

    def _compile(self, arguments: tuple[Any, ...]) -> tuple[Made, list[Any]]:
        """Also gives what each step found."""
        reading = self._read(arguments)
        self._latest = reading.program, reading.integers
        blueprint, executable = self._build(reading)
        variant = blueprint.variant(executable, self._options.target)
        if not variant.accepts(arguments):  # nor would the next one
            raise _core.Refusal("something that this function reads changed while it was compiled")
        return Made(variant, blueprint, executable), reading.samples

    def _policy(self, arguments: tuple[Any, ...]) -> Policy:
        return self._history.policy(arguments)

    def _disk(self) -> _core.DiskCache | None:
        return _core.DiskCache.from_environment() if self._options.cache else None

    def _build(self, reading: "Reading") -> tuple[Blueprint, _core.Executable]:
        optimized, blueprint = self._optimize(reading)
        return blueprint, optimized.load(self._options.cache, self._options.target)

    def _optimize(
        self, reading: "Reading", *, tests_sizes: bool = True
    ) -> tuple[_core.Program, Blueprint]:
        optimized, regions, stamp, origin = reading.program.tuned(
            self._options.reorder, self._options.target, reading.integers, tests_sizes
        )
        return optimized, reading.blueprint._replace(
            regions=tuple(regions), stamp=stamp, origin=origin
        )

    def _explain(self, program: _core.Program, integers: list[int]) -> "_core.Explained":
        return program.explain(self._options.reorder, self._options.target, integers)

    def _read(self, arguments: tuple[Any, ...]) -> "Reading":
        from levada._reader.entry import read  # slow to import, and the cache does without it

        return read(self._function, arguments, self._policy(arguments), self._options.reorder)

    @contextlib.contextmanager
    def _blamed_on_the_function(self) -> Iterator[None]:
        try:
            yield
        except _core.Refusal as refusal:
            code = self._function.__code__
            raise CompileError(str(refusal), code.co_filename, code.co_firstlineno) from None
        except CompileError as error:
            raise error.with_traceback(None) from None  # the reader's frames are noise


class ProfilingSpecializer(Specializer):
    """Makes variants that time and count their regions."""

    def variant(self, arguments: tuple[Any, ...]) -> _core.Variant:
        from levada._measure.descriptions import Subject, as_compilation

        action = functools.partial(super().variant, arguments)
        return as_compilation(Subject.of(self._function, self._options.target), action)

    def _disk(self) -> None:
        """A stored variant lacks the program and the remarks. The machine code is cached anyway."""

    def _build(self, reading: "Reading") -> tuple[Blueprint, _core.Executable]:
        from levada._measure.descriptions import Subject, of_program

        (optimized, blueprint), options = self._optimize(reading), self._options
        explained = self._explain(reading.program, reading.integers)
        description = of_program(Subject.of(self._function, options.target), explained, optimized)
        return blueprint, optimized.load_for_profile(options.cache, options.target, description)
