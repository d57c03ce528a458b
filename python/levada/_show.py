"""`levada show`."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

from levada import _core, _graphviz
from levada._escaping import cause_of
from levada._program import Program


def add_commands(commands: Any) -> None:
    show = commands.add_parser(
        "show",
        help="print or draw a saved program",
        description="Prints the text form of a program that Program.save wrote, or draws its "
        "dataflow graph.",
    )
    show.add_argument(
        "program", metavar="PROGRAM.json", help="from f.program(...).save(path), or from a capture"
    )
    form = show.add_mutually_exclusive_group()
    form.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="draw it into a .svg file, which needs Graphviz, or a .dot file",
    )
    form.add_argument("--json", action="store_true", help="print the stored form, indented")
    show.set_defaults(run=_show)


def _show(options: argparse.Namespace) -> int:
    try:
        program = Program.load(options.program)._program
        if options.output is not None:
            _draw(program, Path(options.output), options.program)
        elif options.json:
            print(json.dumps(json.loads(program.to_json()), indent=1))
        else:
            print(program, end="")
    except (OSError, ValueError, _graphviz.LayoutError) as error:
        raise _core.Refusal(cause_of(error)) from None
    except RecursionError:
        raise _core.Refusal(f"{options.program} is nested too deeply to indent") from None
    return 0


def _draw(program: _core.Program, output: Path, source: str) -> None:
    suffix = output.suffix.lower()
    if suffix not in (".svg", ".dot"):
        raise ValueError(f"{output} must end in .svg or .dot")
    if output.exists() and os.path.samefile(output, source):
        raise ValueError(f"the picture would replace the program {source}")
    dot = _core.to_dot(program, [])
    output.write_text(_graphviz.to_svg(dot) if suffix == ".svg" else dot, encoding="utf-8")
