"""`levada compile`. It imports what it needs when it runs."""

from __future__ import annotations

import argparse
import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from levada import _core
from levada._errors import CompileError
from levada._escaping import cause_of, escape

if TYPE_CHECKING:
    from levada._standalone.model import Function, Type


def add_commands(commands: Any) -> None:
    command = commands.add_parser(
        "compile",
        usage="%(prog)s [options] SCRIPT.py -e CALL [-e CALL ...]\n"
        "       %(prog)s [options] PROGRAM.json [PROGRAM.json ...]",
        help="make a shared library and a C header that need no Python",
        description="Compiles functions of a Python file, or programs that Program.save wrote, "
        "into a shared library and a C header. They run without Python, Levada or a compiler.",
    )
    command.add_argument(
        "sources", nargs="+", metavar="FILE", help="a Python file, or saved programs"
    )
    command.add_argument(
        "-e",
        "--example",
        action="append",
        default=[],
        metavar="CALL",
        help="a call that the library is to serve, such as 'smooth(np.zeros((8, 8)), 0.5)'. It "
        "gives types and layouts, and is not run. May be repeated",
    )
    command.add_argument(
        "-o",
        "--output",
        metavar="libNAME.so",
        help="the header is NAME.h beside it. Default: named after the first file",
    )
    command.add_argument("--prefix", help="what the C functions' names start with. Default: NAME")
    command.add_argument(
        "--march",
        metavar="NAMES",
        help="processors as the C compiler names them, between commas, or native. The library "
        "runs the most demanding that it can. Default: x86-64,x86-64-v3,x86-64-v4",
    )
    command.add_argument(
        "--no-reorder",
        dest="reorder",
        action="store_false",
        help="keep the order of sums, as jit(reorder=False) does",
    )
    command.add_argument("--json", action="store_true", help="print the interface as JSON")
    command.set_defaults(run=_compile)


def _compile(options: argparse.Namespace) -> int:
    from levada._standalone import building, header, instructions
    from levada._standalone.compiler import Compiler

    library = Path(options.output or f"lib{Path(options.sources[0]).stem}.so")
    name = re.sub(r"^lib(?=.)|\.so(\.[0-9]+)*$", "", library.name)
    prefix = _prefix(options.prefix, name)
    header_path = library.parent / f"{name}.h"
    try:
        for path in (library, header_path):
            _require_room_for(path, options.sources, header.FIRST_WORDS if path != library else "")
        compiler = Compiler()
        sets = instructions.sets_named(options.march or instructions.DEFAULT, compiler)
        functions = _functions(options, prefix)
        marches = [each.name for each in sets]
        text = header.text_of(functions, prefix, marches)
        building.build(functions, text, prefix, sets, compiler, library)
        header_path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise _core.Refusal(cause_of(error)) from None
    except CompileError as error:
        raise _core.Refusal("\n".join(map(escape, str(error).splitlines()))) from None

    if options.json:
        facts = {"library": str(library), "header": str(header_path), "march": marches}
        listed = [_described(function) for function in functions]
        print(json.dumps(facts | {"free": f"{prefix}_free", "functions": listed}, indent=2))
        return 0
    print(escape(f"{library} and {header_path}, for {', '.join(marches)}:"))
    for function in functions:
        given = ", ".join(f"{name}: {kind}" for name, kind in function.parameters.items())
        returned = ", ".join(map(str, function.results.values())) or "nothing"
        print(escape(f"  {function.symbol}({given}) gives {returned}"))
        if function.constants:
            print(escape(f"    built in, as they are now: {', '.join(function.constants)}"))
    return 0


def _prefix(given: str | None, name: str) -> str:
    prefix = re.sub(r"\W", "_", name, flags=re.ASCII) if given is None else given
    if not re.fullmatch(r"(?!(?i:levada)(_|$))[A-Za-z]\w*", prefix, re.ASCII):
        raise _core.Refusal(
            f"the names of C functions cannot start with {prefix!r}; give --prefix a letter and "
            "then letters, digits and underscores, other than levada"
        )
    return prefix


def _require_room_for(path: Path, sources: list[str], first_words: str) -> None:
    """A file that is there already must be one that this command could have made."""
    if path.is_dir():
        raise _core.Refusal(f"{path} is a folder")
    if not path.parent.is_dir():
        raise _core.Refusal(f"there is no folder {path.parent}")
    if not path.exists():
        return
    if any(os.path.samefile(path, source) for source in sources):
        raise _core.Refusal(f"{path} would replace its own source")
    if not path.is_file():
        raise _core.Refusal(f"{path} is no regular file")
    with open(path, "rb") as file:
        start = file.read(100).removeprefix(b"\xef\xbb\xbf")
    if start and not start.startswith(first_words.encode() or b"\x7fELF"):
        kind = "a header from `levada compile`" if first_words else "a library"
        raise _core.Refusal(f"{path} is not {kind}, and is left as it is; give -o another name")


def _functions(options: argparse.Namespace, prefix: str) -> list[Function]:
    from levada._standalone import sources

    first, *others = options.sources
    if not options.example:
        if script := next((each for each in options.sources if each.lower().endswith(".py")), None):
            raise _core.Refusal(
                f"say which function of {script} is wanted, with an example such as "
                "-e 'smooth(np.zeros((8, 8)), 0.5)'"
            )
        return sources.from_programs(options.sources, prefix)
    if others or first.lower().endswith(".json"):
        raise _core.Refusal("examples go with one Python file, which may import others")
    return sources.from_script(first, options.example, options.reorder, prefix)


def _described(function: Function) -> dict[str, Any]:
    from levada._standalone.header import conditions_of

    def facts(name: str, kind: Type) -> dict[str, Any]:
        return {"name": name, "type": kind.in_c, "dtype": kind.dtype, "rank": kind.rank}

    return {
        "name": function.name,
        "symbol": function.symbol,
        "parameters": [
            facts(name, kind) | {"written": name in function.written}
            for name, kind in function.parameters.items()
        ],
        "results": [facts(name, kind) for name, kind in function.results.items()],
        "built_in": function.constants,
        "conditions": [conditions_of(case) for case in function.cases],
    }
