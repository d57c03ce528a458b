"""Running a graph, which is compiled when it is first called."""

from __future__ import annotations

import functools
import threading
import warnings
from collections.abc import Callable
from typing import Any

import torch

from levada import _core
from levada._errors import CompileError, FallbackWarning
from levada._options import Options
from levada._torch.building import DECLINED
from levada._torch.eager import as_argument, as_tensor, run_node, with_strides
from levada._torch.graph import Graph, Node, Place, Scalar, Value, mapped
from levada._torch.planning import Call, Plan, plan
from levada._torch.sizes import LARGEST_SYMBOL, Sizes

_NO_SIZES = Sizes(())
_warned: dict[Any, Any] = {}  # Python's record, by which it shows a warning once


class CompiledGraph:
    def __init__(self, graph: Graph, options: Options) -> None:
        self._boxed_call = True  # AOTAutograd passes a list, to be emptied so that tensors go early
        self._graph, self._options = graph, options
        self._runners: dict[Any, _Runner] = {}
        self._told: set[str] = set()
        self._lock = threading.Lock()
        self._input_symbols = _symbols_of(graph.inputs, set())

    def __call__(self, arguments: list[Any]) -> list[Any]:
        torch.get_num_threads()  # on a new thread, this gives OpenMP the count that PyTorch has
        values = dict(zip(self._graph.inputs, arguments, strict=True)) | self._graph.attributes
        arguments.clear()
        known = _values_of(self._input_symbols, values)
        is_huge = any(type(n) is int and s.is_Symbol and abs(n) > LARGEST_SYMBOL for s, n in known)
        key = _core.is_profiling(), is_huge
        sizes = _NO_SIZES.knowing(known) if known else _NO_SIZES
        return (self._runners.get(key) or self._compile(*key, sizes)).run(values, sizes)

    def _compile(self, is_for_profile: bool, is_huge: bool, sizes: Sizes) -> _Runner:
        with self._lock:
            if (is_for_profile, is_huge) not in self._runners:
                made = self._eager_plan() if is_huge else self._plan(is_for_profile, sizes)
                for node, cause in made.causes.items():
                    self._tell(cause, node.place)
                runner = _Runner(self._graph, made, {symbol for symbol, *_ in self._input_symbols})
                self._runners[is_for_profile, is_huge] = runner
            return self._runners[is_for_profile, is_huge]

    def _plan(self, is_for_profile: bool, sizes: Sizes) -> Plan:
        action = functools.partial(plan, self._graph, self._options, is_for_profile, sizes)
        if not is_for_profile or not self._graph.nodes:
            return action()
        from levada._measure.descriptions import Subject, as_compilation

        place = self._graph.nodes[0].place
        return as_compilation(Subject(place.module, place[:2], self._options.target), action)

    def _eager_plan(self) -> Plan:
        cause = f"a graph with a dynamic size or integer above {LARGEST_SYMBOL}"
        return Plan([], list(self._graph.nodes), dict.fromkeys(self._graph.nodes, cause), [])

    def _tell(self, cause: str, place: Place) -> None:
        if not cause or cause in self._told:
            return
        if self._options.fallback == "none":
            text = f"{cause} is not compiled, and LEVADA_FALLBACK=none forbids eager PyTorch"
            raise CompileError(text, place.file, place.line)
        text = f"{cause} runs in eager PyTorch, first in {place.module}"
        warnings.warn_explicit(text, FallbackWarning, place.file, place.line, "levada", _warned)
        self._told.add(cause)


_Symbol = tuple[Any, Value, str, int]  # an expression, and where its value is found


def _symbols_of(values: Any, known: set[Any]) -> list[_Symbol]:
    found: list[_Symbol] = []
    for value in values:
        places = [(value.expr, "", 0)]
        if value.spec:
            places += [(size, "size", axis) for axis, size in enumerate(value.spec.shape)]
            steps = enumerate(value.spec.strides)
            places += [(n, "stride", axis) for axis, n in steps if getattr(n, "is_Symbol", False)]
        for expr, method, axis in places:
            if getattr(expr, "free_symbols", None) and expr not in known:
                known.add(expr)
                found.append((expr, value, method, axis))
    return found


def _values_of(symbols: list[_Symbol], values: dict[Value, Any]) -> tuple[tuple[Any, Any], ...]:
    return tuple(
        (expr, getattr(values[value], method)(axis) if method else values[value])
        for expr, value, method, axis in symbols
    )


class _Runner:
    def __init__(self, graph: Graph, made: Plan, known: set[Any]) -> None:
        self._outputs, self.plan = graph.outputs, made
        self._steps: list[tuple[Any, list[_Symbol], list[Value]]] = []
        last_uses: dict[Value, list[Value]] = {}
        for step in made.steps:
            dead: list[Value] = []
            if isinstance(step, Call):
                self._steps.append((_caller(step), [], dead))
                last_uses |= dict.fromkeys(step.stage.inputs + step.stage.outputs, dead)
            else:
                run = functools.partial(_in_pytorch, step, made)
                self._steps.append((run, _symbols_of(step.results, known), dead))
                last_uses |= dict.fromkeys([*step.operands, *step.results], dead)
        for value, dead in last_uses.items():
            if value not in graph.returned:
                dead.append(value)

    def run(self, values: dict[Value, Any], sizes: Sizes) -> list[Any]:
        for constant in self.plan.constants:
            values[constant.value] = constant.find(values)
        for step, symbols, dead in self._steps:
            step(values, sizes)
            if symbols:
                sizes = sizes.knowing(_values_of(symbols, values))
            for value in dead:
                values.pop(value, None)

        def tensor(value: Value) -> Any:
            values[value] = as_tensor(values[value], value)
            return values[value]

        return list(mapped(self._outputs, tensor, lambda scalar: sizes[scalar.expr]))


def _in_pytorch(node: Node, made: Plan, values: dict[Value, Any], sizes: Sizes) -> None:
    run = functools.partial(run_node, node, values, sizes)
    results = _in_profile(node, made, run) if _core.is_profiling() else run()
    values.update(zip(node.results, results, strict=True))


def _in_profile(node: Node, made: Plan, run: Callable[[], list[Any]]) -> list[Any]:
    from levada._measure.descriptions import Subject, as_fallback, as_library_call

    file, line, module = node.place
    subject = Subject(module, (file, line), "cpu")
    if node in made.library_calls:
        return as_library_call(subject, "oneDNN or MKL", run)
    cause = made.causes.get(node)
    return as_fallback(subject, ((file, line, cause),), run) if cause else run()


def _caller(call: Call) -> Any:
    stage, code, layouts, with_gaps = call
    is_on_device = stage.device.type != "cpu"
    sources = [it if isinstance(it, Scalar) else stage.inputs[it] for it in code.lowered.parameters]

    def attempt(values: dict[Value, Any], sizes: Sizes) -> Any:
        arguments = tuple(
            [as_argument(values[it]) if type(it) is Value else sizes[it.expr] for it in sources]
        )
        if is_on_device and (lent := [it for it in arguments if isinstance(it, torch.Tensor)]):
            from levada._device_arrays import Loan

            return Loan(code.target, lent).run(code.run, arguments)
        return code.run(arguments)

    def run(values: dict[Value, Any], sizes: Sizes) -> None:
        def restrided(value: Value, strides: Any) -> torch.Tensor:
            return with_strides(as_tensor(values[value], value), [sizes[n] for n in strides])

        if (results := attempt(values, sizes)) is DECLINED:
            # An operator of PyTorch's has chosen other strides than it did while tracing.
            copies = {
                value: restrided(value, strides)
                for value, strides in zip(stage.inputs, layouts, strict=True)
            }
            if (results := attempt(copies, sizes)) is DECLINED:
                raise RuntimeError(f"{stage.name} got other shapes than it was traced with")
        values.update(zip(stage.outputs, results, strict=True))
        for value in with_gaps:
            values[value] = restrided(value, value.tensor.strides)

    return run
