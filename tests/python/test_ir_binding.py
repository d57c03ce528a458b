"""The IR as Python sees it, with NumPy as the judge of what folding gives."""

import itertools

import numpy as np
import pytest

from levada import _core

INTEGERS = ["int8", "int32", "int64", "uint8", "uint16", "uint64"]
UFUNCS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "floor_divide": np.floor_divide,
    "remainder": np.remainder,
    "fmod": np.fmod,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
    "xor": np.bitwise_xor,
    "minimum": np.minimum,
    "less": np.less,
}


def edge_values(dtype):
    limits = np.iinfo(dtype)
    wanted = {limits.min, limits.min + 1, -7, -1, 0, 1, 3, 7, 8, 64, limits.max - 1, limits.max}
    return [np.dtype(dtype).type(number) for number in sorted(wanted) if number >= limits.min]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_fold_as_in_numpy(dtype):
    for (op, ufunc), a, b in itertools.product(UFUNCS.items(), *[edge_values(dtype)] * 2):
        folded = _core.apply(op, _core.literal(int(a), dtype), _core.literal(int(b), dtype))
        with np.errstate(all="ignore"):
            assert folded.literal == ufunc(a, b).item(), (op, a, b)


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64"])
def test_literals_round_as_in_numpy(dtype):
    random = np.random.default_rng(0)
    ties = [2049.0, 2051.0, 65519.9, 65520.0, 2.0**-25, 3 * 2.0**-25]
    for number in [*ties, *(random.normal(size=500) * 2.0 ** random.integers(-30, 20, 500))]:
        with np.errstate(all="ignore"):
            assert _core.literal(number, dtype).literal == np.float64(number).astype(dtype).item()


def test_expressions_mix_with_ints():
    n = _core.Builder(_core.Program(), "f").index_parameter("n", 0, 100, None)
    assert (5 - n) + n == 5
    assert hash(n - n - 1) == hash(-1)
    assert n not in (None, 0, 2**70, "s0")
    assert str(2 * n // 2) == "s0"
    for too_large in (
        lambda: n + 2**63,
        lambda: n * 2**62 * 2,
        lambda: _core.literal(2**64, "uint64"),
    ):
        with pytest.raises(OverflowError):
            too_large()


def test_a_built_program_verifies():
    program = _core.Program()
    builder = _core.Builder(program, "f")
    n = builder.index_parameter("n", 0, 100, 7)
    array = builder.array_parameter("a", "float64", [n, 3], [3, 1], 1)
    assert array.at([2]).shape == [3]
    assert builder.strides(array.at([2])) == [1]
    reference = builder.variable("reference")
    builder.point(reference, array)
    outer = builder.current()
    body, _, i = builder.open_for(0, n)
    builder.resume(body)
    element = builder.open("float64", [n], [3], reference).at([i])
    builder.store(element, _core.literal(True, "float64"))
    assert element.newest_name == program.next_name - 1
    with pytest.raises(_core.PathEnded):
        builder.check(_core.apply("less", _core.index(n), _core.index(i)), "ValueError", "no")
    builder.resume(outer)
    builder.emit_return(0, [array, _core.index(n)])
    builder.finish()
    assert str(_core.Program.from_json(program.to_json().encode())) == str(program)
    assert "c4[s3] = 1.0" in str(program)
