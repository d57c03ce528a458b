"""`levada bench` and `levada compare`. They import what they need when they run."""

from __future__ import annotations

import argparse
import dataclasses
import functools
import json
import math
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from levada._escaping import cause_of

if TYPE_CHECKING:
    from levada._measure.bench.results import Results
    from levada._measure.bench.session import Request, Session

_SLOWER, _FAILED = 1, 2
_ROUNDS = 5
_SETTINGS = ("mode", "min_samples", "min_time", "max_noise", "timeout", "profile")


def add_commands(commands: Any) -> None:
    bench = commands.add_parser(
        "bench",
        help="run the benchmarks in a script",
        description="Runs a Python script, and reports each call of levada.bench that it makes, as "
        "Markdown. The options override those of the calls. The script prints to stderr.",
    )
    bench.add_argument("script", help="a Python file that calls levada.bench")
    bench.add_argument("--list", action="store_true", help="only list the benchmarks and axes")
    bench.add_argument("--processes", type=int, metavar="N", help="run it in N fresh processes")
    bench.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="FILE",
        help="also write a .json, .csv or .md file; may be repeated",
    )
    formats = bench.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print the results as JSON")
    formats.add_argument("--csv", action="store_true", help="print the results as CSV")
    bench.set_defaults(run=functools.partial(_guarded, _bench))

    compare = commands.add_parser(
        "compare",
        usage="%(prog)s [options] OLD NEW\n       %(prog)s [options] OLD... --to NEW...",
        help="say whether benchmarks are faster, slower or the same",
        description="Compares JSON files from `levada bench`, or runs two .py scripts in "
        "interleaved processes. Noise is taken across processes. The exit status is 1 if anything "
        "is slower, 2 if the comparison failed, and else 0.",
    )
    compare.add_argument("files", nargs="+", metavar="OLD", help="JSON files, or a script")
    compare.add_argument("--to", nargs="+", metavar="NEW", help="the new side, as several files")
    compare.add_argument(
        "--threshold",
        type=float,
        default=5.0,
        metavar="PERCENT",
        help="a smaller change counts as the same (default 5)",
    )
    compare.add_argument(
        "--processes",
        type=int,
        metavar="N",
        help=f"for each script (default {_ROUNDS}); up to 4N if the noise calls for it",
    )
    compare.add_argument("--any-machine", action="store_true", help="let the machines differ")
    compare.add_argument("--json", action="store_true", help="print the result as JSON")
    compare.set_defaults(run=functools.partial(_guarded, _compare))
    for command in (bench, compare):
        _add_overrides(command.add_argument_group("overrides of the script").add_argument)


def _add_overrides(add: Callable[..., object]) -> None:
    add(
        "-a",
        "--axis",
        action="append",
        default=[],
        metavar="NAME=VALUES",
        help="new values for an axis: N=5, T=[float32,float64], N=[0:10:5] or N[pow2]=[16:28:4]",
    )
    add("-b", "--benchmark", action="append", default=[], metavar="NAME", help="run only these")
    add("--mode", choices=["cold", "batch", "both"], help="which runs to make")
    add("--min-samples", type=int, metavar="N", help="the fewest samples of a mode")
    add("--min-time", type=float, metavar="SECONDS", help="the least time spent on a mode")
    add("--max-noise", type=float, metavar="PERCENT", help="the noise at which cold runs stop")
    add("--timeout", type=float, metavar="SECONDS", help="the most time spent on a mode")
    add("--no-profile", dest="profile", action="store_const", const=False, help="count no bytes")


def _guarded(command: Callable[[argparse.Namespace], int], options: argparse.Namespace) -> int:
    from levada._measure.bench.scripts import ScriptError

    try:
        return command(options)
    except (OSError, ValueError, ScriptError) as error:
        cause = cause_of(error)
    except KeyboardInterrupt:
        cause = "interrupted"
    print(f"levada: {cause}", file=sys.stderr)
    return _FAILED


def _request_in(options: argparse.Namespace) -> Request:
    from levada._measure.bench.axes import Override
    from levada._measure.bench.session import Request
    from levada._measure.bench.stopping import Settings

    overrides: dict[str, Override] = {}
    for text in options.axis:
        try:
            override = Override.parse(text)
        except ValueError as error:
            raise ValueError(f"cannot read the axis {text!r:.80}: {error}") from None
        if overrides.setdefault(override.name, override) is not override:
            raise ValueError(f"the axis {override.name} is given twice; list its values as [1,2]")
    settings = {name: value for name in _SETTINGS if (value := getattr(options, name)) is not None}
    dataclasses.replace(Settings("both", 1, 0, 0, 0, True), **settings)  # for its checks
    if "max_noise" in settings:
        settings["max_noise"] /= 100
    return Request(tuple(overrides.values()), tuple(options.benchmark), settings)


def _bench(options: argparse.Namespace) -> int:
    from levada._measure.bench.progress import with_bar
    from levada._measure.bench.results import merged
    from levada._measure.bench.scripts import ScriptError, run_fresh, run_here
    from levada._measure.bench.session import Session

    request = _request_in(options)
    if options.list:
        session = Session(dataclasses.replace(request, only_lists=True))
        run_here(options.script, session)
        _list(session, options.json)
        return 0
    if options.processes is not None and options.processes < 1:
        raise ValueError("--processes must be 1 or more")
    _check_files([options.script], options.output)
    parts: list[Results] = []
    try:
        if options.processes is None:
            parts.append(run_here(options.script, Session(request)))
        else:
            quiet = dataclasses.replace(request, shows_progress=False)
            for _ in with_bar(range(options.processes), options.script, "process"):
                parts.append(run_fresh(options.script, quiet))
    except ScriptError as error:
        parts.append(error.results)
        raise
    finally:  # what was measured is never lost
        if parts := [part for part in parts if part.states]:
            _report(merged(parts), options)
    return 0


def _check_files(inputs: list[str], outputs: list[str]) -> None:
    """Before the benchmarks take their time."""
    from levada._measure.bench.results import suffix_of

    for path in inputs:
        open(path, "rb").close()
    for path in outputs:
        suffix_of(path)
        place = path if os.path.exists(path) else os.path.dirname(path) or "."
        if os.path.isdir(path) or not os.access(place, os.W_OK):
            raise ValueError(f"{path} cannot be written")


def _report(results: Results, options: argparse.Namespace) -> None:
    try:
        for path in options.output:
            results.save(path)
    finally:
        print(results._as(".json" if options.json else ".csv" if options.csv else ".md"), end="")


def _list(session: Session, as_json: bool) -> None:
    from levada._measure.bench.axes import label_of

    found = {
        name: {axis: list(map(label_of, values)) for axis, values in axes.items()}
        for name, axes in session.benchmarks.items()
        if session.wants(name)
    }
    if as_json:
        print(json.dumps(found, indent=2))
        return
    for name, axes in found.items():
        print(name)
        for axis, labels in axes.items():
            print(f"  {axis}=[{','.join(map(str, labels))}]")


def _compare(options: argparse.Namespace) -> int:
    from levada._measure.bench.comparison import FEWEST_PROCESSES, compare, compare_interleaved
    from levada._measure.bench.results import load, merged
    from levada._measure.bench.scripts import run_fresh
    from levada._measure.bench.session import Request

    if not options.to and len(options.files) != 2:
        raise ValueError("give two files as OLD NEW, or several as OLD... --to NEW...")
    if not 0 <= options.threshold < math.inf:
        raise ValueError("--threshold must be a percentage of 0 or more")
    sides = (options.files, options.to) if options.to else (options.files[:1], options.files[1:])
    paths, request, threshold = sides[0] + sides[1], _request_in(options), options.threshold / 100
    _check_files(paths, [])
    if any(path.lower().endswith(".py") for path in paths):
        if len(paths) != 2 or not all(path.lower().endswith(".py") for path in paths):
            raise ValueError("a script can only be compared with one other script")
        rounds = _ROUNDS if options.processes is None else options.processes
        if rounds < FEWEST_PROCESSES:
            raise ValueError(f"--processes must be {FEWEST_PROCESSES} or more")
        quiet = dataclasses.replace(request, shows_progress=False)
        run_old, run_new = (functools.partial(run_fresh, path, quiet) for path in paths)
        comparison = compare_interleaved(run_old, run_new, rounds, threshold)
    else:
        if request != Request() or options.processes is not None:
            raise ValueError("--processes and the overrides are for scripts, not stored results")
        old, new = (merged([load(path) for path in side]) for side in sides)
        if old.machine != new.machine and not options.any_machine:
            raise ValueError(
                f"the old side ran on {old.machine!r} and the new on {new.machine!r}; "
                "--any-machine compares them all the same"
            )
        comparison = compare(old, new, threshold)
    print(json.dumps(comparison.as_plain(), indent=2) if options.json else comparison)
    return _SLOWER if comparison.verdict == "slower" else 0
