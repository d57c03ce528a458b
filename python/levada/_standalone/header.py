"""The C header of a library. What it declares is public for good."""

import os
from typing import Any

from levada import _core
from levada._standalone.c_text import remark
from levada._standalone.model import Case, Function, Type

FIRST_WORDS = "/* Made by `levada compile`"
_COMMON = """\
#ifndef LEVADA_HAS_INTERFACE_1
#define LEVADA_HAS_INTERFACE_1

typedef enum {
  LEVADA_OK = 0,
  LEVADA_RAISED = 1,       /* an exception; what was written before it stays written */
  LEVADA_BAD_ARGUMENT = 2, /* nothing has run */
  LEVADA_NO_MEMORY = 3,
  LEVADA_WRONG_CPU = 4,    /* nothing has run */
  LEVADA_UNSUPPORTED = 5   /* the run has met a case that only Python can handle */
} levada_status;

/* Filled in unless the status is LEVADA_OK. The strings last as long as the process. */
typedef struct {
  const char* type; /* such as "IndexError" */
  const char* file; /* "" if no line is to blame */
  int line;
  char message[492];
} levada_error;

/* A hold on the memory of a result. */
typedef struct levada_memory levada_memory;

typedef uint16_t levada_float16; /* its bits */
typedef struct { float real, imag; } levada_complex64;
typedef struct { double real, imag; } levada_complex128;

/* Or gcc would warn of an array that is yet to be filled. */
#if defined __GNUC__ && __GNUC__ >= 11 && !defined __clang__
#define LEVADA_READS_NO_ELEMENT __attribute__((access(none, 1)))
#else
#define LEVADA_READS_NO_ELEMENT
#endif

#endif
"""

_MOST_QUOTED = 70
# Every integer has these bounds, which the header gives once.
_RANGES = ("2147483647", "0 <= ")


def text_of(functions: list[Function], prefix: str, marches: list[str]) -> str:
    kinds = {k for f in functions for k in (*f.parameters.values(), *f.results.values())}
    arrays = sorted(kind for kind in kinds if kind.rank is not None)
    guard = f"LEVADA_LIBRARY_{prefix}_H"
    return "\n".join(
        [
            f"{FIRST_WORDS} {_core.VERSION}, for {remark(', '.join(marches))}.",
            "",
            "   Strides count elements. An array that is written must not overlap another, unless",
            "   it did in the example. Integers, extents and strides lie within +-2147483647,",
            "   unless they did not in the example. Results are set only with LEVADA_OK. Any",
            "   pointer to a result, and that to the error, may be null. Any thread may call. */",
            f"#ifndef {guard}\n#define {guard}\n",
            "#include <stdbool.h>\n#include <stdint.h>\n",
            '#ifdef __cplusplus\nextern "C" {\n#endif\n',
            _COMMON,
            *map(_array_type, arrays),
            *map(_declaration, functions),
            "/* Gives up the `memory` of an array that a function has returned. It may be null. */",
            f"void {prefix}_free(levada_memory*);\n",
            "#ifdef __cplusplus\n}\n#endif\n\n#endif\n",
        ]
    )


def _array_type(kind: Type) -> str:
    name, element, axes = kind.in_c, kind.element.in_c, range(kind.rank or 0)
    layout = f"  int64_t shape[{kind.rank}];\n  int64_t strides[{kind.rank}];\n" if axes else ""
    extents = "".join(f", int64_t extent{axis}" for axis in axes)
    assignments = "".join(
        f"  array.shape[{axis}] = extent{axis};\n  array.strides[{axis}] = "
        f"{' * '.join(f'extent{later}' for later in axes[axis + 1 :]) or 1};\n"
        for axis in axes
    )
    return f"""\
#ifndef LEVADA_HAS_{name}
#define LEVADA_HAS_{name}
typedef struct {{
  {element}* data;
{layout}  levada_memory* memory; /* null unless a function has returned the array */
}} {name};

/* The caller's own array, with its rows one after another. */
LEVADA_READS_NO_ELEMENT
static inline {name} {name}_at(const {element}* data{extents}) {{
  {name} array = {{{"0, {0}, {0}, 0" if axes else "0, 0"}}};
  array.data = ({element}*)(uintptr_t)data;
{assignments}  return array;
}}
#endif
"""


def _declaration(function: Function) -> str:
    file = os.path.basename(_core.file_of(function.cases[0].variants[0].program))
    lines = [f"`{function.name}`" + (f" of {file}." if file else ".")]
    if function.constants:
        lines.append(f"Built in: {', '.join(function.constants)}.")
    for case in function.cases:
        if conditions := conditions_of(case):
            lines += ["", f"Like {_shortened(case.label)}, it serves calls where:"]
            lines += [f"  {condition}" for condition in conditions]
        lines += [f"  (fixed: {name} is {_described(one)})" for name, one in case.fixed.items()]
    comment = "\n   ".join(map(remark, lines)).replace("\n   \n", "\n\n")

    rows = [
        (f"{kind.in_c},", name + (" (written)" if name in function.written else ""))
        for name, kind in function.parameters.items()
    ]
    rows += [(f"{kind.in_c}*,", name) for name, kind in function.results.items()]
    width = max((len(kind) for kind, _ in rows), default=0)
    listed = "".join(f"    {kind:<{width}} /* {remark(name)} */\n" for kind, name in rows)
    # The names are comments, since any macro of the user's could be one of them.
    return f"/* {comment} */\nlevada_status {function.symbol}(\n{listed}    levada_error*);\n"


def conditions_of(case: Case) -> list[str]:
    """Those of its most general variant."""
    words = [text for text, _ in _core.preconditions_of(case.variants[-1].program)]
    built_in = [each.name for each in case.variants[-1].inputs if each.constant is not None]
    about_constants = tuple(f"{name}." for name in built_in)
    return [f"{name} is {value!r}" for name, value in case.literals.items()] + [
        text
        for text in words
        if _RANGES[0] not in text
        and not (text.startswith(_RANGES[1]) and text.endswith("]") and text.count(" ") == 2)
        and not all(word.startswith(about_constants) for word in text.split() if "." in word)
    ]


def _described(value: Any) -> str:
    return _shortened(getattr(value, "__qualname__", None) or repr(value))


def _shortened(text: str) -> str:
    return text if len(text) <= _MOST_QUOTED else text[:_MOST_QUOTED] + "..."
