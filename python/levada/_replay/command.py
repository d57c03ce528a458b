"""`levada replay`."""

import argparse
import dataclasses
import json
import math
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any, Literal

from levada import _core, _figures
from levada._escaping import cause_of, escape
from levada._options import resolve_one
from levada._replay.entries import Entry, read_capture
from levada._replay.worker import Refused, Worker, WorkerFailure
from levada._saved_text import read_as_utf8

Verdict = Literal["agrees", "differs", "fails", "refused"]

_STATUSES: dict[Verdict, int] = {"agrees": 0, "differs": 1, "fails": 1, "refused": 2}
_INTERRUPTED = 130
_TIMING_SECONDS = 0.1
_MOST_ROUNDS = 9
_MOST_RECIPE_BYTES = 4 << 20


@dataclasses.dataclass
class _Result:
    entry: Entry
    target: str
    verdict: Verdict = "fails"
    seconds: float | None = None
    differences: list[str] = dataclasses.field(default_factory=list)
    objections: list[str] = dataclasses.field(default_factory=list)
    error: str | None = None
    recipe: str | None = None


def add_commands(commands: Any) -> None:
    replay = commands.add_parser(
        "replay",
        help="run the regions of a capture again, and compare their outputs",
        description="Compiles each entry of a capture, runs it on the recorded inputs, compares it "
        "with the recorded outputs and prints its time. A capture is a program: it runs as native "
        "code with your rights. The exit status is 0 if all agree, 1 if one differs or crashes, "
        "and 2 if the capture cannot be read or run.",
    )
    replay.add_argument(
        "folder", metavar="FOLDER", help="a capture, as LEVADA_CAPTURE=FOLDER makes"
    )
    replay.add_argument(
        "--target",
        metavar="T",
        help="cpu, cuda, hip or opencl (default: LEVADA_TARGET, or else the recorded one)",
    )
    replay.add_argument("--recipe", metavar="FILE", help="compile by this recipe")
    replay.add_argument(
        "--save-recipe", metavar="FILE", help="write the steps that were taken, for one region"
    )
    replay.add_argument(
        "--only",
        nargs="+",
        action="extend",
        metavar="ENTRY",
        help="only these entries, by number or by the function's name",
    )
    replay.add_argument(
        "--timeout",
        type=float,
        default=600.0,
        metavar="SECONDS",
        help="stop a compilation or a run after this long (default: 600)",
    )
    replay.add_argument("--json", action="store_true", help="print the results as JSON")
    replay.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    try:
        return _replay_all(options)
    except BrokenPipeError:
        raise
    except (ValueError, OSError) as error:
        print(f"levada: {escape(cause_of(error))}", file=sys.stderr)
        return _STATUSES["refused"]
    except KeyboardInterrupt:
        return _INTERRUPTED


def _replay_all(options: argparse.Namespace) -> int:
    if not 0 < options.timeout < math.inf:
        raise ValueError(f"--timeout must be a number of seconds above 0, not {options.timeout}")
    is_chosen = options.target is not None or os.environ.get("LEVADA_TARGET")
    target = str(resolve_one("target", options.target)) if is_chosen else None
    recipe = None if options.recipe is None else _read_recipe(options.recipe)
    entries = _select(read_capture(options.folder), options.only)
    if not entries:
        raise ValueError(f"{options.folder}: the capture has no entries")
    results = [_Result(entry, target or entry.target) for entry in entries]
    if options.save_recipe is not None:
        _require_one_region(results)
        _require_outside(options.save_recipe, options.folder)
    width = max(len(entry.label) for entry in entries)
    for each_target in dict.fromkeys(result.target for result in results):
        with Worker(options.folder, 0, each_target, keeps_code=True) as worker:
            for result in (result for result in results if result.target == each_target):
                _replay(worker, result, recipe, options.timeout)
                if not options.json:
                    print(_describe(result, width), flush=True)
    print(json.dumps(_in_json(results), indent=2) if options.json else _summary(results))
    if options.save_recipe is not None and results[0].recipe is not None:
        Path(options.save_recipe).write_text(results[0].recipe.rstrip() + "\n", encoding="utf-8")
    return max(_STATUSES[result.verdict] for result in results)


def _read_recipe(path: str) -> str:
    data = read_as_utf8(path, _MOST_RECIPE_BYTES)
    try:
        recipe = data.decode("utf-8-sig")
        _core.describe_recipe(recipe)
    except UnicodeDecodeError:
        raise ValueError(f"{path}: a recipe must be text in UTF-8 or UTF-16") from None
    except _core.Refusal as refusal:
        raise ValueError(f"{path}: {refusal}") from None
    return recipe


def _select(entries: list[Entry], wanted: list[str] | None) -> list[Entry]:
    if wanted is None:
        return entries
    known = {name for entry in entries for name in (str(entry.number), entry.function)}
    for name in wanted:
        if name not in known:
            functions = ", ".join(dict.fromkeys(entry.function for entry in entries))
            raise ValueError(
                f"--only {name} names no entry: the capture has {len(entries)}, numbered from 0"
                + (f", of {functions}" if entries else "")
            )
    return [e for e in entries if not {str(e.number), e.function}.isdisjoint(wanted)]


def _require_one_region(results: list[_Result]) -> None:
    regions = {(each.entry.program_digest, each.entry.reorder, each.target) for each in results}
    if len(regions) != 1:
        raise ValueError(
            f"a recipe is for one region, and there are {len(regions)}; choose one with --only "
            f"and its number, such as {results[0].entry.number} for {results[0].entry.label}"
        )


def _require_outside(path: str, folder: str) -> None:
    """A new file may go into the capture, but none of the capture's own may be lost."""
    place = Path(path).resolve()
    if not place.parent.is_dir() or place.is_dir():
        raise ValueError(f"--save-recipe must name a file in a folder that exists, not {path}")
    if place.exists() and place.is_relative_to(Path(folder).resolve()):
        try:
            _read_recipe(path)
        except ValueError:
            raise ValueError(f"the recipe would replace {path}, a part of the capture") from None


def _replay(worker: Worker, result: _Result, recipe: str | None, limit: float) -> None:
    worker.turn_to(result.entry.number)
    try:
        prepared = worker.prepare(recipe, limit=limit)
        result.recipe, result.objections = prepared.recorded, prepared.objections
        start = time.perf_counter()
        result.differences = worker.check(prepared.key, limit=limit)
        rounds = min(math.ceil(_TIMING_SECONDS / (time.perf_counter() - start)), _MOST_ROUNDS)
        [samples] = worker.time([prepared.key], rounds=rounds, limit=limit * rounds)
        result.seconds = statistics.median(samples)
        result.verdict = "differs" if result.differences else "agrees"
    except WorkerFailure as failure:
        result.verdict = "refused" if isinstance(failure, Refused) else "fails"
        result.error = str(failure)
    if result.verdict in ("differs", "fails"):
        worker.stop()


def _describe(result: _Result, width: int) -> str:
    seconds = "" if result.seconds is None else _figures.seconds(result.seconds)
    head = f"{result.entry.number:>3}  {result.entry.label:<{width}}  {result.target}  "
    notes = [*result.differences, *filter(None, [result.error])]
    notes += [f"not followed: {escape(objection)}" for objection in result.objections]
    return "\n     ".join([f"{head}{result.verdict:<7}  {seconds:>8}".rstrip(), *notes])


def _summary(results: list[_Result]) -> str:
    agreeing = sum(result.verdict == "agrees" for result in results)
    return f"{agreeing} of {len(results)} agree with the capture."


def _in_json(results: list[_Result]) -> dict[str, Any]:
    shown = "number", "function", "scope", "node", "call", "file", "lines"
    found = "target", "verdict", "seconds", "differences", "objections", "error"
    entries = [
        {name: getattr(result.entry, name) for name in shown}
        | {name: getattr(result, name) for name in found}
        for result in results
    ]
    return {"agrees": all(result.verdict == "agrees" for result in results), "entries": entries}
