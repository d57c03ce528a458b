"""`levada tune`. It imports what it needs when it runs."""

import argparse
import functools
import math
import re
import sys
import time
from typing import Any

from levada import _core, _options

_FAILED, _INTERRUPTED = 2, 130
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_DEFAULT_BUDGET, _LONGEST_BUDGET = 60.0, 7 * 24 * 3600


def add_commands(commands: Any) -> None:
    tune = commands.add_parser(
        "tune",
        usage="%(prog)s FOLDER [--budget TIME] [--target T] [--only NAME...] [--json]\n"
        "       %(prog)s (--list | --export FILE | --merge FILE...) [--only NAME...] [--json]\n"
        "       %(prog)s --forget NAME... [--json]",
        help="search for faster ways to compile the regions of a capture",
        description="Tries other recipes for each region of a capture, on its recorded data, and "
        "stores those that are clearly faster. Later compilations use them. Ctrl-C confirms and "
        "keeps the best so far. LEVADA_TUNING_DB names the database.",
        epilog="A NAME is a function, a pattern such as 'step_*', either with :LINE, or a region's "
        "id as --list shows it. The exit status is 1 if a region could not be replayed, and 2 if "
        "the capture or a database cannot be used.",
    )
    action = tune.add_mutually_exclusive_group(required=True)
    action.add_argument(
        "folder", nargs="?", metavar="FOLDER", help="a capture, as LEVADA_CAPTURE=FOLDER makes"
    )
    action.add_argument("--list", action="store_true", help="show the stored winners")
    action.add_argument("--export", metavar="FILE", help="add the winners to a new or shared file")
    action.add_argument("--merge", nargs="+", metavar="FILE", help="take in the winners of files")
    action.add_argument("--forget", nargs="+", metavar="NAME", help="remove winners; '*' is all")
    tune.add_argument(
        "--budget",
        type=_seconds,
        metavar="TIME",
        help="for the whole command, such as 90s, 5m or 1.5h (default 60s)",
    )
    tune.add_argument("--target", metavar="T", help="tune for this target, not the recorded one")
    tune.add_argument(
        "--only", nargs="+", action="extend", metavar="NAME", help="take only these regions"
    )
    tune.add_argument("--json", action="store_true", help="print the result as JSON")
    tune.set_defaults(run=functools.partial(_run, tune))


def _seconds(text: str) -> float:
    found = re.fullmatch(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*([a-z]*)\s*", text.lower())
    seconds = float(found[1]) * _SECONDS_IN.get(found[2], math.nan) if found else math.nan
    if not 0 < seconds <= _LONGEST_BUDGET:
        raise argparse.ArgumentTypeError(
            f"{text!r:.40} is not a time above zero and up to a week, such as 90s, 5m or 1.5h"
        )
    return seconds


def _run(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    began = time.monotonic()
    if options.folder is None and (options.budget or options.target is not None):
        parser.error("--budget and --target are for tuning a capture")
    if options.forget and options.only:
        parser.error("--forget takes the names itself, with no --only")
    if options.target is not None:
        try:
            _options.resolve_one("target", options.target)
        except ValueError as error:
            parser.error(str(error))
    from levada._errors import DeviceError
    from levada._tuning import upkeep
    from levada._tuning.wording import visible

    database, only = _core.TuningDatabase(), options.only
    try:
        if options.list:
            upkeep.show(database, only, options.json)
        elif options.export is not None:
            upkeep.export(database, options.export, only, options.json)
        elif options.merge:
            upkeep.merge(database, options.merge, only, options.json)
        elif options.forget:
            upkeep.forget(database, options.forget, options.json)
        else:
            from levada._tuning.running import tune_folder

            deadline = began + (options.budget or _DEFAULT_BUDGET)
            return tune_folder(
                options.folder, database, deadline, options.target, only, options.json
            )
    except (_core.Refusal, DeviceError) as error:
        print(f"levada: {visible(str(error))}", file=sys.stderr)
        return _FAILED
    except KeyboardInterrupt:
        print("levada: interrupted", file=sys.stderr)
        return _INTERRUPTED
    return 0
