"""`levada report`."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from levada import _core
from levada._escaping import cause_of
from levada._measure.whole_process import DEFAULT_TRACE


def add_commands(commands: Any) -> None:
    report = commands.add_parser(
        "report",
        help="show a trace by source line, and write it as a page",
        description="Prints a trace's time by source line, and writes one self-contained HTML page "
        "with the source, a roofline plot, a timeline, the optimizer's remarks and the dataflow "
        "graph.",
    )
    report.add_argument(
        "trace",
        nargs="?",
        default=DEFAULT_TRACE,
        metavar="TRACE",
        help="a file that a profile saved (default: %(default)s)",
    )
    page = report.add_mutually_exclusive_group()
    page.add_argument(
        "-o",
        "--output",
        metavar="PAGE",
        help="where the page goes (default: beside the trace, ending in .html)",
    )
    page.add_argument("--no-page", action="store_true", help="only print the table")
    form = report.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the table and the regions as JSON")
    form.add_argument("--csv", action="store_true", help="print the table as CSV")
    report.set_defaults(run=_report)


def _report(options: argparse.Namespace) -> int:
    from levada._measure import trace_file
    from levada._measure.report import page, tables

    try:
        trace = trace_file.load(options.trace)
    except (OSError, ValueError) as error:
        raise _core.Refusal(cause_of(error)) from None
    table = tables.as_json if options.json else tables.as_csv if options.csv else tables.as_text
    print(table(trace), end="", flush=True)
    if options.no_page:
        return 0
    output = Path(options.output or Path(options.trace).with_suffix(".html"))
    try:
        if output.exists() and os.path.samefile(output, options.trace):
            raise _core.Refusal(f"the page would replace the trace {output}; pick another --output")
        if options.output is None and output.exists() and not _starts_with(output, page.OPENING):
            raise _core.Refusal(f"{output} is not a report; name it with --output to replace it")
        output.write_text(page.render(trace), encoding="utf-8")
    except OSError as error:
        raise _core.Refusal(f"the page cannot be written: {cause_of(error)}") from None
    print(f"The page is in {output}", file=sys.stderr)
    return 0


def _starts_with(path: Path, text: str) -> bool:
    with open(path, "rb") as file:
        return file.read(len(text)) == text.encode()
