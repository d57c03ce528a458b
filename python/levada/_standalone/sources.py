"""From the files and examples on the command line to the functions of a library."""

import ast
import contextlib
import os
import traceback
import types
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from levada import _core, _scripts
from levada._errors import CompileError
from levada._jit import JitFunction, jit
from levada._program import Program
from levada._standalone import c_text, cases, results
from levada._standalone.model import Case, Function, Type

_MODULE = "__levada_compile__"


def from_programs(paths: Sequence[str], prefix: str) -> list[Function]:
    found: dict[str, list[Case]] = {}
    for path in paths:
        try:
            program = Program.load(path)._program
        except ValueError as error:
            raise _core.Refusal(str(error)) from None
        with _blamed_on(path):
            case = cases.of_program(program, os.path.basename(path))
        found.setdefault(_core.name_of(program), []).append(case)
    return _functions(found, prefix)


def from_script(path: str, examples: Sequence[str], reorder: bool, prefix: str) -> list[Function]:
    calls = list(map(_call_in, examples))
    found: dict[str, list[Case]] = {}
    with _scripts.printing_to_stderr():
        scope = {"np": np} | vars(_load(path))
        for example, (name, call) in zip(examples, calls, strict=True):
            with _running(f"the example {example!r}", path):
                function, arguments = _evaluate(call, scope)
            code = function.py_func.__code__
            try:
                may_reorder = reorder and function._options.reorder
                case = cases.of_example(function.py_func, arguments, may_reorder, example)
            except (_core.Refusal, OverflowError) as refusal:
                raise CompileError(str(refusal), code.co_filename, code.co_firstlineno) from None
            found.setdefault(name, []).append(case)
    return _functions(found, prefix)


def _call_in(example: str) -> tuple[str, ast.Call]:
    with contextlib.suppress(SyntaxError, ValueError):
        match ast.parse(example.strip(), mode="eval").body:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) as call:
                return name, call
    raise _core.Refusal(
        f"an example must be a call, such as 'smooth(np.zeros((8, 8)), 0.5)', not {example!r}"
    )


def _load(path: str) -> types.ModuleType:
    """As an import would, so that what stands under `if __name__ == "__main__"` does not run."""
    try:
        source = _scripts.source_of(path)
    except ValueError as error:
        raise _core.Refusal(str(error)) from None
    module, folder = _scripts.module_for(_MODULE, path), os.getcwd()
    with _running(path, path):
        _scripts.run_in(module, source)
    os.chdir(folder)
    return module


def _evaluate(call: ast.Call, scope: dict[str, Any]) -> tuple[JitFunction, tuple[Any, ...]]:
    def value_of(node: ast.expr, names: dict[str, Any]) -> Any:
        tree = ast.fix_missing_locations(ast.Expression(node))
        return eval(compile(tree, "<example>", "eval"), scope | names)

    callee, bound = value_of(call.func, {}), tuple[Any, ...]()
    if isinstance(callee, types.MethodType):
        bound = (callee.__self__,)
        callee = callee.__func__
    function = callee if isinstance(callee, JitFunction) else jit(callee, target="cpu")
    binding = ast.Call(ast.Name(_MODULE, ast.Load()), call.args, call.keywords)
    return function, value_of(binding, {_MODULE: lambda *a, **k: function._bind(*bound, *a, **k)})


@contextlib.contextmanager
def _running(what: str, script: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == os.path.abspath(script)]
        place = f" at {script}:{lines[-1]}" if lines else ""
        raise _core.Refusal(f"{what} raises {type(error).__name__}{place}: {error}") from None


@contextlib.contextmanager
def _blamed_on(subject: str) -> Iterator[None]:
    try:
        yield
    except _core.Refusal as refusal:
        raise _core.Refusal(f"{subject} cannot go into a library: {refusal}") from None


def _functions(found: dict[str, list[Case]], prefix: str) -> list[Function]:
    functions, taken = [], {f"{prefix}_free"}
    for name, its_cases in found.items():
        symbol = f"{prefix}_{c_text.identifier(name.strip('<>'))}"
        while symbol in taken:
            symbol += "_"
        taken.add(symbol)
        forms = [form for case in its_cases for each in case.variants for form in each.forms]
        with _blamed_on(f"`{name}`"):
            outcomes = (each for form in forms for each in results.take_apart(form).outcomes)
            parameters, outputs = _common_parameters(its_cases), results.outputs_for(outcomes)
        functions.append(Function(name, symbol, parameters, outputs, its_cases))
    return functions


def _common_parameters(its_cases: list[Case]) -> dict[str, Type]:
    """Only layouts, sizes, bools and strings tell cases apart when C calls."""
    parameters: dict[str, Type] = {}
    fixed: dict[str, Any] = {}
    for case in its_cases:
        differing = [
            *(n for n, kind in case.parameters.items() if parameters.setdefault(n, kind) != kind),
            *(n for n, one in case.fixed.items() if not _is_same(fixed.setdefault(n, one), one)),
            *(name for name in fixed if name in parameters),
        ]
        if differing:
            raise _core.Refusal(
                f"{case.label} differs from those before it in `{differing[0]}`, and one C "
                "function cannot serve both; give one of them a function of its own"
            )
    return parameters


def _is_same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and bool(one == other))
