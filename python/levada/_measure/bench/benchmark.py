"""`levada.bench`."""

import contextlib
import dataclasses
import functools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from levada._measure.bench.axes import cross_product, declared, describe, label_of
from levada._measure.bench.caches import HostFlusher
from levada._measure.bench.inputs import Inputs
from levada._measure.bench.progress import with_bar
from levada._measure.bench.records import Run, State
from levada._measure.bench.results import Results
from levada._measure.bench.sampling import Sampler, Subject, jitted
from levada._measure.bench.session import Request, Session, this_machine, this_process
from levada._measure.bench.stopping import Settings

Function = Callable[..., Any]

_FUNCTION_AXIS = "function"
_OVER_THE_CEILING = (
    "A utilization is over 100%: the ceiling was measured while the machine was slower, or the "
    "data was in a nearer cache."
)


def bench(
    f: Function | Mapping[str, Function],
    setup: Function | None = None,
    axes: Mapping[str, Iterable[Any]] | None = None,
    *,
    name: str | None = None,
    elements: Callable[..., int] | None = None,
    mode: str = "both",
    min_samples: int = 10,
    min_time: float = 0.5,
    max_noise: float = 0.005,
    timeout: float = 15.0,
    profile: bool = True,
) -> Results:
    """Times `f` in each state, which is a choice of one value from each axis.

    f: any callable, or a dict of them by name, which take turns on the same arguments.
    setup: gets a state's values as keywords, and gives the arguments: a tuple, a dict of keywords,
        or a single one. To skip the state, it returns None or raises `unittest.SkipTest`.
    axes: a list of values for each name.
    name: the benchmark's. That of `f`.
    elements: gets what `setup` gets, and counts the elements of a call. Those of the largest array.
    mode: "cold" for single calls after flushing the caches, "batch" for calls back to back, or
        "both".
    min_samples, min_time: each mode takes at least so many samples, over so many seconds.
    max_noise: cold runs then go on until the standard deviation over the mean is below this, or
        has stopped changing.
    timeout: the seconds after which a mode stops in any case.
    profile: whether more calls run under a profile, for the bytes and the device's time.
    """
    session = Session.current or Session(Request())
    settings = Settings(mode, min_samples, min_time, max_noise, timeout, profile)
    settings = dataclasses.replace(settings, **session.request.settings)
    functions = dict(f) if isinstance(f, Mapping) else {"": f}
    given = declared({} if axes is None else axes)
    if given and setup is None:
        raise TypeError("axes need a setup, which takes their values and gives the arguments")
    for function in (*functions.values(), *(x for x in (setup, elements) if x is not None)):
        if not callable(function):
            raise TypeError(f"f, setup and elements must be callable, unlike {function!r:.60}")
    if isinstance(f, Mapping):
        if _FUNCTION_AXIS in given:
            raise ValueError(f"with a dict of functions, no axis may be named {_FUNCTION_AXIS!r}")
        given |= declared({_FUNCTION_AXIS: functions})

    name, chosen = session.enroll(_name_of(f) if name is None else str(name), given)
    cross_product(chosen)  # for its limit, in which each function counts
    if not session.wants(name) or session.request.only_lists:
        return Results(this_machine(), ())
    keys = chosen[_FUNCTION_AXIS] if isinstance(f, Mapping) else ("",)
    if unknown := [key for key in keys if key not in functions]:
        raise ValueError(f"{name} has no function {unknown[0]!r}, only {list(functions)}")
    extras = [{_FUNCTION_AXIS: label_of(key)} if isinstance(f, Mapping) else {} for key in keys]
    points = cross_product({axis: chosen[axis] for axis in axes or ()})

    first = len(session.states)
    with _host_flusher() as flush:
        measure = functools.partial(_measure, name, setup or tuple, elements, settings, flush)
        for values in with_bar(points, name, "state") if session.request.shows_progress else points:
            labels = {axis: label_of(value) for axis, value in values.items()}
            try:
                states = measure([functions[key] for key in keys], values)
            except Exception as error:
                error.add_note(
                    f"in the benchmark {name}" + f", at {describe(labels)}" * bool(labels)
                )
                raise
            for state, extra in zip(states, extras, strict=True):
                session.states.append(dataclasses.replace(state, axes=labels | extra))
    return Results(this_machine(), tuple(s for s in session.states[first:] if s.benchmark == name))


def _measure(
    name: str,
    setup: Function,
    elements: Callable[..., int] | None,
    settings: Settings,
    flush: Callable[[], None],
    functions: list[Function],
    values: dict[str, Any],
) -> list[State]:
    make = functools.partial(setup, **values)
    try:
        given, reason = make(), "setup returned None."
    except Exception as error:
        if not isinstance(error, getattr(sys.modules.get("unittest"), "SkipTest", ())):
            raise
        given, reason = None, str(error)
    if given is None:
        return [State(name, {}, skipped=reason)] * len(functions)
    inputs = Inputs(given, make, _usual_device(functions))
    count = operator.index(elements(**values)) if elements else inputs.elements
    subjects = [Subject(function) for function in functions]
    Sampler(inputs, settings, flush).measure(subjects)
    return [_state_of(name, count, subject) for subject in subjects]


def _state_of(name: str, elements: int | None, subject: Subject) -> State:
    run = Run(this_process(), **subject.timings)
    state = State(name, {}, None, elements, subject.traffic, tuple(subject.notes), (run,))
    if any(f and (f.utilization or 0) > 1 for f in (state.cold, state.batch, state.device)):
        return dataclasses.replace(state, notes=(*state.notes, _OVER_THE_CEILING))
    return state


@contextlib.contextmanager
def _host_flusher() -> Iterator[Callable[[], None]]:
    """It is made at the first flush, when the function's own threads exist."""
    with contextlib.ExitStack() as stack:
        flusher = functools.cache(lambda: stack.enter_context(contextlib.closing(HostFlusher())))
        yield lambda: flusher().flush()


def _usual_device(functions: list[Function]) -> str:
    targets = (compiled._options.target for compiled in map(jitted, functions) if compiled)
    return next((target for target in targets if target.startswith(("cuda", "hip"))), "cuda")


def _name_of(f: Function | Mapping[str, Function]) -> str:
    if isinstance(f, Mapping):
        return ", ".join(map(str, f))
    named = f.func if isinstance(f, functools.partial) else f
    return str(getattr(named, "__name__", type(named).__name__))
