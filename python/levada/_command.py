"""The `levada` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from levada import _core, _doctor, _show
from levada._cache import command as cache_command
from levada._capture import whole_process as whole_capture
from levada._measure import events_command, profile_command, whole_process
from levada._measure.bench import commands as bench_commands
from levada._measure.report import command as report_command
from levada._replay import command as replay_command
from levada._standalone import command as compile_command
from levada._tuning import command as tune_command

_COMMANDS = (
    cache_command,
    _doctor,
    profile_command,
    report_command,
    events_command,
    replay_command,
    tune_command,
    bench_commands,
    _show,
    compile_command,
)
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
    for module in _COMMANDS:
        module.add_commands(commands)
    return parser
