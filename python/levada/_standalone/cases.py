"""The variants that serve one example of a function, or one saved program."""

import dataclasses
import types
from typing import Any, NamedTuple

import numpy as np

from levada import _core
from levada._binding import parameter_names
from levada._compiled.outcomes import forms_of
from levada._errors import CompileError
from levada._escaping import escape
from levada._history import ANY_EXTENTS, FITTED, GENERAL
from levada._reader.entry import Reading, read
from levada._reader.parameters import objection_to
from levada._reader.values import NUMBER_DTYPES
from levada._standalone import results
from levada._standalone.model import TEXT, Case, Input, Type, Variant

# The routines that the library's own runtime has, by the names of their parameters.
LINKED_ROUTINES = {
    "levada:pairwise_sum_float32": "levada_standalone_sum_float32",
    "levada:pairwise_sum_float64": "levada_standalone_sum_float64",
}
_MOST_CONSTANT_BYTES = 1 << 30


class _Path(NamedTuple):
    """To a part of an argument."""

    # Parameters are in this order, and not in that of their use, which an edit could swap unseen.
    place: tuple[int, ...]
    spelling: str


def of_program(program: _core.Program, label: str) -> Case:
    if _core.scheduling_of(program) == "device":
        raise _core.Refusal(
            "it is scheduled for a GPU; take the program from a function with target='cpu'"
        )
    _refuse_calls(program)
    inputs = _inputs_of(program)
    given = [each for each in inputs if not each.is_routine]
    if len({each.name for each in given}) < len(given):
        inputs = [
            each if each.is_routine else each._replace(name=f"{each.name} ({position})")
            for position, each in enumerate(inputs)
        ]
    parameters = {each.name: each.type for each in inputs if not each.is_routine}
    # It does not say whether its author allowed reordering.
    return Case(label, parameters, {}, {}, [Variant(program, False, inputs, forms_of(program), {})])


def of_example(
    function: types.FunctionType, arguments: tuple[Any, ...], reorder: bool, label: str
) -> Case:
    """The example's sizes only make a variant that is tried first."""
    names = parameter_names(function.__code__)
    case = Case(label, {}, {}, {}, [])
    places: dict[str, tuple[int, ...]] = {}
    for position, (name, argument) in enumerate(zip(names, arguments, strict=True)):
        if kind := _type_of(argument, name):  # even if the function never reads it
            case.parameters[name], places[name] = kind, (position,)

    for policy in (FITTED, GENERAL, ANY_EXTENTS):
        try:
            reading = read(function, arguments, policy, reorder)
            _refuse_calls(reading.program.normalized(reorder))
            paths = _paths_of(reading, names)
            variant = _variant_of(reading, paths, reorder)
            is_new = _adds_to(case.variants, variant)
        except (CompileError, _core.Refusal):
            if not case.variants:
                raise
            break  # it needs the example's small extents, as to unpack an array
        if is_new:
            case.variants.append(dataclasses.replace(variant, is_for_speed=policy != ANY_EXTENTS))
            _note_parameters(reading, paths, case, places)
    in_order = {
        name: case.parameters[name] for name in sorted(case.parameters, key=places.__getitem__)
    }
    return dataclasses.replace(case, parameters=in_order)


def _adds_to(earlier: list[Variant], variant: Variant) -> bool:
    """Raises `Refusal` if the types of its results do not fit theirs."""
    forms = [form for each in (*earlier, variant) for form in each.forms]
    results.outputs_for(each for form in forms for each in results.take_apart(form).outcomes)
    return all(str(each.program) != str(variant.program) for each in earlier)


def _type_of(value: Any, name: str) -> Type | None:
    if type(value) is np.ndarray:
        return None if objection_to(value, name) else Type(value.dtype.name, value.ndim)
    if type(value) is str and "\0" not in value:
        return Type(TEXT)
    return Type(NUMBER_DTYPES[type(value)]) if type(value) in NUMBER_DTYPES else None


def _refuse_calls(program: _core.Program) -> None:
    for label, file, line in _core.calls_in(program):
        if label not in LINKED_ROUTINES:
            raise CompileError(
                f"this calls into Python, NumPy or SciPy ({escape(label)}), which a library must "
                "do without; do it in the caller, or write it as loops",
                escape(file),
                line,
            )


def _inputs_of(program: _core.Program) -> list[Input]:
    written = iter(_core.arrays_written(program))
    return [
        Input(name, Type(dtype, rank), rank is not None and next(written), None, is_routine)
        for name, dtype, rank, is_routine in _core.arguments_of(program)
    ]


def _paths_of(reading: Reading, names: tuple[str, ...]) -> list[_Path | None]:
    """For each step, if it starts from an argument."""
    paths: list[_Path | None] = []
    for source, _ in reading.blueprint.steps:
        match source:
            case ("argument", position):
                paths.append(_Path((position,), names[position]))
            case ("index" | "item" | "attribute" as how, holder, key) if outer := paths[holder]:
                paths.append(_within(outer, reading.samples[holder], how, key))
            case _:
                paths.append(None)
    return paths


def _within(outer: _Path, holder: Any, how: str, key: Any) -> _Path | None:
    if isinstance(holder, types.FunctionType):
        return None
    if how == "index":
        return _Path((*outer.place, key), f"{outer.spelling}[{key}]")
    if key == "__dict__" and how == "attribute":
        return _Path(outer.place, f"{outer.spelling}.{key}")
    keys = list(holder) if how == "item" else [*getattr(holder, "__dict__", ()), *dir(holder)]
    place = (*outer.place, keys.index(key) if key in keys else len(keys))
    if how == "attribute" or outer.spelling.endswith(".__dict__"):
        return _Path(place, f"{outer.spelling.removesuffix('.__dict__')}.{key}")
    return _Path(place, f"{outer.spelling}[{key!r}]")


def _variant_of(reading: Reading, paths: list[_Path | None], reorder: bool) -> Variant:
    program, blueprint = reading.program, reading.blueprint
    passed = [n for n, (_, (kind, *_)) in enumerate(blueprint.steps) if kind in ("array", "scalar")]
    writes = iter(_core.first_writes(program))
    inputs = []
    for step, given in zip(passed, _inputs_of(program), strict=True):
        place = None if given.type.rank is None else next(writes)
        if path := paths[step]:
            given = given._replace(name=path.spelling)
        elif not given.is_routine:
            given = given._replace(constant=_constant(given, reading.samples[step], place))
        inputs.append(given)
    return Variant(program, reorder, inputs, blueprint.forms, blueprint.raised)


def _constant(given: Input, sample: Any, written_at: tuple[str, int] | None) -> Any:
    if given.is_written:
        cause = (
            f"this changes `{given.name}`, which is not among the arguments, and a library keeps "
            "no state between calls; pass it as an argument"
        )
        raise CompileError(cause, *written_at) if written_at else _core.Refusal(cause)
    constant = np.asarray(sample, given.type.dtype)
    low, high = np.lib.array_utils.byte_bounds(constant)
    if high - low > _MOST_CONSTANT_BYTES:
        raise _core.Refusal(
            f"`{given.name}` would be built into the library, but spans more than the limit of "
            "1 GiB; pass it as an argument"
        )
    return constant


def _note_parameters(
    reading: Reading, paths: list[_Path | None], case: Case, places: dict[str, tuple[int, ...]]
) -> None:
    for path, (_, pattern), sample in zip(
        paths, reading.blueprint.steps, reading.samples, strict=True
    ):
        if path is None:
            continue
        place, name = path
        kind = _type_of(sample, name)
        if kind and pattern[0] in ("array", "scalar", "same"):
            case.parameters.setdefault(name, kind)
            places.setdefault(name, place)
            if pattern[0] == "same":
                case.literals[name] = sample
        elif pattern[0] in ("same", "function"):
            case.fixed[name] = sample
        elif pattern[0] == "sized":
            case.fixed[f"len({name})"] = len(sample)
        elif pattern[0] == "keys":
            case.fixed[f"list({name})"] = list(sample)
        elif pattern[0] == "again" and (first := paths[pattern[1]]):
            if not name.endswith(".__dict__"):
                case.fixed[f"{name} is {first.spelling}"] = True
        elif pattern[0] == "object" and not name.endswith(".__dict__"):
            case.fixed[f"type({name})"] = type(sample)
