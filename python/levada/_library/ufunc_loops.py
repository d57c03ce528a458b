"""Running the inner loops of NumPy's and SciPy's own ufuncs, on Levada's threads.

A ufunc is named as `module/attribute`. The reader supplies the functions here that have no body.
"""

import importlib
from typing import Any

import numpy as np

from levada import _core
from levada._core import Refusal
from levada._library import native
from levada._library.parts import scalar_or_array

LINALG = "numpy.linalg._umath_linalg/"
FAILED, OUT_OF_MEMORY = -1, -2
_ELEMENT_WORK = 50.0


def ufunc_named(name: str) -> np.ufunc:
    module, _, attribute = name.partition("/")
    ufunc = getattr(importlib.import_module(module), attribute, None)
    if not isinstance(ufunc, np.ufunc):
        raise Refusal(f"this version of {module} lacks the ufunc {attribute}, which Levada needs")
    return ufunc


@native.family("loop")
def _find_loop(member: str) -> int:
    """`module/attribute/types`, with the types as `ufunc.types` spells them."""
    name, _, types = member.rpartition("/")
    ufunc = ufunc_named(name)
    index = ufunc.types.index(types) if types in ufunc.types else -1
    found = _core.find_loop(ufunc, index, name.startswith(LINALG))
    if not found:
        raise Refusal(f"{ufunc.__name__} has no loop for '{types}' that compiled code can call")
    return found


def run_loop(name: str, operands: Any, work: Any, overwrites: bool = False) -> Any:
    """Fills the outputs among `operands`, whose dtypes pick the loop, and returns a status.

    Core axes come last, and the inputs' other axes are broadcast. `work` is a guess at the
    nanoseconds for one item. A loop that `overwrites` changes its first input.
    """
    raise NotImplementedError("only compiled code can call this")


def empty_result(inputs: Any, core_ranks: Any, core_shape: Any, dtype: Any) -> Any:
    """An output with the shape and memory order that a ufunc would give it."""
    raise NotImplementedError("only compiled code can call this")


def loop_dtypes(name: str, *inputs: Any) -> Any:
    """The dtypes of the inputs and then the outputs, in the loop that NumPy would pick."""
    raise NotImplementedError("only compiled code can call this")


def run(name: str, operands: Any, work: Any, overwrites: bool = False) -> Any:
    """As `run_loop`, but says whether every item succeeded."""
    status = run_loop(name, operands, work, overwrites)
    if status == OUT_OF_MEMORY:
        raise MemoryError
    return status != FAILED


def elementwise(name: str, *inputs: Any) -> Any:
    """Calls an ordinary ufunc."""
    dtypes = loop_dtypes(name, *inputs)
    converted = tuple(np.asarray(x, dtypes[k]) for k, x in enumerate(inputs))
    ranks = (0,) * len(inputs)
    outputs = tuple(empty_result(converted, ranks, (), dtype) for dtype in dtypes[len(inputs) :])
    run_loop(name, converted + outputs, _ELEMENT_WORK)
    results = tuple(scalar_or_array(output) for output in outputs)
    return results[0] if len(results) == 1 else results
