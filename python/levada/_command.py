"""The `levada` command."""

import argparse
import io
import json
import os
import sys
from collections.abc import Sequence

from levada import _core, _doctor, _show
from levada._capture import whole_process as whole_capture
from levada._measure import events_command, whole_process
from levada._measure.bench import commands as bench_commands
from levada._measure.report import command as report_command
from levada._replay import command as replay_command
from levada._standalone import command as compile_command
from levada._tuning import command as tune_command

_FIRST_STEPS = """\
to find a hot loop and tune it:
  levada profile script.py               where the time goes
  levada report                          the same by line, and as a page
  LEVADA_CAPTURE=hot python script.py    saves the loops with their data
  levada tune hot                        later runs use what it finds

Python code needs @levada.jit, and C and C++ need levada-cc or levada-c++.
Each command has its own --help."""


def main(argv: Sequence[str] | None = None) -> int:
    whole_process.ignore_the_variable()
    whole_capture.ignore_the_variable()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the locale cannot spell
    parser = _parser()
    options = parser.parse_args(argv)
    if "run" not in options:
        parser.exit(2, parser.format_help())
    try:
        status: int = options.run(options)
    except _core.Refusal as refusal:
        print(f"levada: {refusal}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        # A reader such as `head` has seen enough. Python would fail again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="levada",
        description="Tools of Levada, an optimizing compiler for NumPy, C, C++ and PyTorch code.",
        epilog=_FIRST_STEPS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"levada {_core.VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="command")
    cache = commands.add_parser(
        "cache",
        help="show or clear the cache of compiled code",
        description="Shows the cache's folder, entries, size and limit. LEVADA_CACHE_DIR and "
        "LEVADA_CACHE_SIZE set the folder and the limit.",
    )
    cache.add_argument("action", nargs="?", choices=["clear"], help="remove every entry first")
    cache.set_defaults(run=_cache)
    doctor = commands.add_parser(
        "doctor",
        help="check what Levada needs on this machine",
        description="Checks what Levada needs, and says how to get what is missing. The exit "
        "status is 1 if functions cannot be compiled.",
    )
    doctor.set_defaults(run=_examine)
    for command in (cache, doctor):
        command.add_argument("--json", action="store_true", help="print the result as JSON")
    whole_process.add_commands(commands)
    report_command.add_commands(commands)
    events_command.add_commands(commands)
    replay_command.add_commands(commands)
    tune_command.add_commands(commands)
    bench_commands.add_commands(commands)
    _show.add_commands(commands)
    compile_command.add_commands(commands)
    return parser


def _cache(options: argparse.Namespace) -> int:
    folder, disk = _core.DiskCache.configured_folder(), _core.DiskCache.from_environment()
    if disk is None:
        raise _core.Refusal(_doctor.why_no_cache())
    if options.action == "clear":
        disk.clear()
    sizes, limit = disk.entry_sizes(), _core.DiskCache.configured_capacity()
    if options.json:
        facts = {"folder": folder, "entries": len(sizes), "bytes": sum(sizes), "limit_bytes": limit}
        print(json.dumps(facts, indent=2))
    else:
        print(f"folder   {folder}\nentries  {len(sizes)}")
        print(f"size     {_doctor.in_units(sum(sizes))}\nlimit    {_doctor.in_units(limit)}")
    if options.action == "clear" and sizes:
        raise _core.Refusal(f"{len(sizes)} entries could not be removed from {folder}")
    return 0


def _examine(options: argparse.Namespace) -> int:
    findings = _doctor.examine()
    works = all(finding.status != "error" for finding in findings.values())
    if options.json:
        checks = {name: finding._asdict() for name, finding in findings.items()}
        print(json.dumps({"works": works, "checks": checks}, indent=2))
    else:
        for name, finding in findings.items():
            print(f"{name:<12} {finding.status:<8} {finding.detail}")
            if finding.remedy:
                print(f"{'':<21} {finding.remedy}")
    return 0 if works else 1
