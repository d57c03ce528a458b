"""The C that turns a call of a library's function into a run of one of its programs."""

import importlib.resources
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from levada import _core
from levada._compiled.outcomes import error_name
from levada._standalone import messages, results
from levada._standalone.c_text import string
from levada._standalone.cases import LINKED_ROUTINES
from levada._standalone.instructions import FEATURES, InstructionSet
from levada._standalone.model import TEXT, Case, Function, Input, Type, Variant


class Unit(NamedTuple):
    """A program in C, whose entry is to be called `symbol`."""

    symbol: str
    text: str
    instructions: InstructionSet


class Glue:
    """`text` needs the objects of `units`, and `files` in the folder that it is built in."""

    def __init__(
        self, functions: list[Function], header: str, prefix: str, sets: list[InstructionSet]
    ) -> None:
        self.units: list[Unit] = []
        self.files: dict[str, bytes] = {}
        self._sets = sets
        self._definitions: list[str] = []
        self._defined: dict[tuple[str, str], str] = {}
        self._embedded: dict[bytes, str] = {}
        features = [self._define("levada_feature", _features_of(each)) for each in sets]
        self._definitions.append(
            f"static const levada_feature* const levada_sets[] = {_braced(features)};"
        )
        bodies = ["\n".join(self._function(function)) for function in functions]
        self.text = "\n".join(
            [
                _core.ABI_TEXT,
                header,
                importlib.resources.files(__package__).joinpath("calls.c").read_text(),
                *(f"void {symbol}();" for symbol in LINKED_ROUTINES.values()),
                *(f"levada_function {unit.symbol};" for unit in self.units),
                *self._definitions,
                *bodies,
                f"void {prefix}_free(levada_memory* memory) {{ levada_let_go(memory); }}\n",
            ]
        )

    def _define(self, element: str, items: Sequence[object]) -> str:
        """The name of a constant array."""
        key = element, _braced(items or [0])
        if key not in self._defined:
            self._defined[key] = name = f"levada_table{len(self._defined)}"
            self._definitions.append(f"static const __typeof__({element}) {name}[] = {key[1]};")
        return self._defined[key]

    def _function(self, function: Function) -> Iterator[str]:
        names = {name: f"p{n}" for n, name in enumerate(function.parameters)}
        declared = [f"{kind.in_c} {names[name]}" for name, kind in function.parameters.items()]
        declared += [f"{kind.in_c}* r{n}" for n, kind in enumerate(function.results.values())]
        yield f"levada_status {function.symbol}({', '.join([*declared, 'levada_error* error'])}) {{"
        yield f"const int set = levada_choose(levada_sets, {len(self._sets)});"
        yield (
            'if (set < 0) return levada_fail(error, LEVADA_WRONG_CPU, "RuntimeError", "this '
            f'library is built for %s, and this processor lacks %s", {string(self._sets[0].name)}, '
            "levada_lacking(levada_sets[0]));"
        )
        yield "const char* fault;"
        for name, kind in function.parameters.items():
            if kind.rank is not None:
                described = self._input(Input(name, kind), names)
                yield f"if ((fault = levada_fault_of(&(levada_input){described})))"
                yield f'return levada_object(error, "`%s` %s", {string(name)}, fault);'
        yield "levada_status status = LEVADA_OK;"
        # Made ahead, so that nothing can fail once the program has had its effects.
        arrays = [n for n, kind in enumerate(function.results.values()) if kind.rank is not None]
        yield f"levada_memory* spare[{len(function.results) + 1}] = {{0}};"
        for n in arrays:
            yield f"if (!(spare[{n}] = malloc(sizeof(levada_memory)))) status = LEVADA_NO_MEMORY;"
        yield "if (status) { levada_no_memory(error); goto done; }"
        for case in function.cases:
            for variant in case.variants:
                yield f"if ({_is_for(case, names)}) {{"
                yield from self._call(variant, names)
                yield from self._attempt(variant, function)
                yield "}"
        for case in function.cases:
            yield f"if ({_is_for(case, names)}) {{"
            yield from self._call(case.variants[-1], names)
            yield f"status = levada_explain(error, &call, {self._finder(case.variants[-1])});"
            yield "goto done;\n}"
        yield f'status = levada_object(error, "%s", {string(_literals_served(function))}, 0);'
        yield "done:"
        yield from (f"free(spare[{n}]);" for n in arrays)
        yield "return status;\n}"

    def _call(self, variant: Variant, names: dict[str, str]) -> Iterator[str]:
        inputs = [self._input(each, names) for each in variant.inputs]
        arrays = [n for n, each in enumerate(variant.inputs) if each.type.rank is not None]
        pairs = [(arrays[i], arrays[j]) for i, j in _core.arrays_apart(variant.program)]
        apart = self._define("int[2]", [_braced(pair) for pair in (*pairs, (-1, -1))])
        yield f"const levada_input inputs[] = {_braced(inputs or ['{0}'])};"
        yield f"levada_cell cells[{len(_cell_types(variant)) + 1}];"
        yield f"const levada_call call = {{inputs, {len(inputs)}, {apart}, cells}};"

    def _input(self, given: Input, names: dict[str, str]) -> str:
        dtype, rank = np.dtype(given.type.dtype), given.type.rank
        rest: list[object] = []
        if given.is_routine:
            data = f"&(void*){{{LINKED_ROUTINES.get(given.name, 0)}}}"
        elif given.constant is not None:
            data, strides = self._embed(given.constant)
            rest = [self._define("int64_t", each) for each in (given.constant.shape, strides)]
        elif rank is None:
            data = f"&{names[given.name]}"
        else:
            name = names[given.name]
            data = f"{name}.data"
            rest = [*([f"{name}.shape", f"{name}.strides"] if rank else [0, 0]), f"{name}.memory"]
        facts = dtype.itemsize, dtype.alignment, -1 if rank is None else rank
        return _braced([string(given.name), data, *facts, *rest])

    def _embed(self, array: "np.ndarray[Any, Any]") -> tuple[str, list[int]]:
        """Keeps its strides, which the program counts on, but not what lies in their gaps."""
        low, high = np.lib.array_utils.byte_bounds(array) if array.size else (0, 0)
        offset = array.ctypes.data - low if array.size else 0
        image = bytearray(high - low)
        if array.size:
            np.ndarray(array.shape, array.dtype, image, offset, array.strides)[...] = array
        data = bytes(image)
        if data not in self._embedded:
            self._embedded[data] = name = f"levada_constant{len(self._embedded)}"
            self.files[name] = data
            # It is not read-only, since a result may be a view of it.
            assembly = f'.pushsection .data\n.balign 64\n{name}:\n.incbin "{name}"\n.popsection'
            self._definitions.append(
                f"__asm__({string(assembly)});\n"
                f'extern char {name}[] __attribute__((visibility("hidden")));'
            )
        strides = [stride // array.itemsize for stride in array.strides]
        return f"{self._embedded[data]} + {offset}", strides

    def _attempt(self, variant: Variant, function: Function) -> Iterator[str]:
        codes, room = [], 0
        for instructions in self._sets if variant.is_for_speed else self._sets[:1]:
            text, sites, cells = instructions.generate(variant.program, variant.reorder)
            failures = [self._failure(site, variant) for site in sites]
            codes.append(self._code(text, instructions, failures))
            room = max(room, cells)
        table = self._define("levada_code", codes)
        yield f"const levada_code* code = &{table}[{'set' if variant.is_for_speed else 0}];"
        yield f"levada_cell results[{room}];"
        yield "const int form = levada_attempt(&call, code->entry, results);"
        for number, form in enumerate(variant.forms):
            returned = results.take_apart(form)
            yield f"if (form == {number}) {{"
            for outcome in returned.outcomes:
                picks = [f"results[{cell}].integer == {pick}" for cell, pick in outcome.choices]
                yield f"if ({' && '.join(picks) or 1}) {{"
                for n, (name, kind) in enumerate(function.results.items()):
                    value = _result(results.leaf_for(name, outcome), kind, n)
                    yield f"if (r{n}) *r{n} = {value};"
                yield "}"
            for cell in returned.references:
                yield f"levada_standalone_release(results[{cell}].reference.owner);"
            yield "goto done;\n}"
        yield "if (form != LEVADA_DECLINED) {"
        yield "status = levada_report_status(error, form, code, results);\ngoto done;\n}"

    def _code(self, text: str, instructions: InstructionSet, failures: list[str]) -> str:
        self.units.append(Unit(f"levada_entry{len(self.units)}", text, instructions))
        return _braced([self.units[-1].symbol, self._define("levada_failure", failures)])

    def _failure(self, site: "_core.Failure", variant: Variant) -> str:
        kind, template, dtypes, file, line = site
        message = messages.message_of(template, len(dtypes), variant.raised.get(kind))
        status = "LEVADA_UNSUPPORTED" if kind == "CompileError" else "LEVADA_RAISED"
        texts = map(string, (error_name(kind), os.path.basename(file)))
        return _braced([status, *texts, line, self._message(message, dtypes)])

    def _finder(self, variant: Variant) -> str:
        failures, dtypes = [], _cell_types(variant)
        for words, values in _core.preconditions_of(variant.program):
            message: messages.Message = [f"the code assumes {words}"]
            for n, (name, cell) in enumerate(values):
                message += [f"{' and' if n else ', but'} {name} is ", cell]
            message = [*message, "; compile it with an example like this call too"]
            pieces = self._message(message, dtypes)
            failures.append(_braced(["LEVADA_BAD_ARGUMENT", '"ValueError"', '""', 0, pieces]))
        text, _, _ = self._sets[0].generate(_core.precondition_finder(variant.program), False)
        return self._define("levada_code", [self._code(text, self._sets[0], failures)])

    def _message(self, message: messages.Message, dtypes: Sequence[str]) -> str:
        pieces, text = [], ""
        for part in message:
            if isinstance(part, str):
                text += part
                continue
            dtype = np.dtype(dtypes[part])
            pieces.append(_braced([string(text), f"'{dtype.kind}'", dtype.itemsize, part]))
            text = ""
        return self._define("levada_piece", [*pieces, _braced([string(text)])])


def _braced(items: Sequence[object]) -> str:
    return f"{{{', '.join(map(str, items))}}}"


def _features_of(instructions: InstructionSet) -> list[str]:
    return [*(_braced([string(name), *FEATURES[name]]) for name in instructions.features), "{0}"]


def _cell_types(variant: Variant) -> list[str]:
    return [
        dtype
        for each in variant.inputs
        for dtype in (each.type.dtype, *["int64"] * (2 * (each.type.rank or 0)))
    ]


def _is_for(case: Case, names: dict[str, str]) -> str:
    tests = [
        f"{names[name]} && !strcmp({names[name]}, {string(value)})"
        if isinstance(value, str)
        else f"{names[name]} == {int(value)}"
        for name, value in case.literals.items()
    ]
    return " && ".join(tests) or "1"


def _literals_served(function: Function) -> str:
    served = dict.fromkeys(
        " and ".join(f"{name} is {value!r}" for name, value in case.literals.items())
        for case in function.cases
    )
    return f"the code serves only calls where, as in the examples, {', or '.join(served)}"


def _result(leaf: results.Leaf | None, kind: Type, number: int) -> str:
    if leaf is None:
        return f"({kind.in_c}){{0}}"
    if leaf.cell is None:
        if kind.dtype == TEXT:
            return string(leaf.literal)
        data = "".join(f"\\{byte:o}" for byte in np.array(leaf.literal, kind.dtype).tobytes())
        return f'(union {{ char bytes[17]; {kind.in_c} value; }}){{"{data}"}}.value'
    cell = f"results[{leaf.cell}]"
    if kind.rank is not None:
        layout = [f"results[{leaf.cell + 1 + n}].integer" for n in range(2 * kind.rank)]
        if leaf.length_cell is not None:
            layout[0] = f"results[{leaf.length_cell}].integer"
        parts = [_braced(layout[: kind.rank]), _braced(layout[kind.rank :])] if layout else []
        memory = f"levada_hold(&call, &{cell}, &spare[{number}])"
        return f"({kind.in_c}){_braced([f'{cell}.reference.address', *parts, memory])}"
    value = f"(*({leaf.type.in_c}*)&{cell})"
    if leaf.type.dtype.startswith("complex"):
        value = f"{value}.real, {value}.imag"
    return f"({kind.in_c}){{{value}}}"
