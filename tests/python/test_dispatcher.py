"""Calls into small programs that are written straight into the builder."""

import gc
import signal
import weakref

import numpy as np
import pytest

from levada import _core

INT = ("scalar", int)
VECTOR = ("array", "float64", 1, True)
MATRIX = ("array", "float64", 2, True)
NONE = ("same", None)
MISS = object()


class Function(_core.Dispatcher):
    def _bind(self, *args, **kwargs):
        return (*args, *kwargs.values())

    def _miss(self, arguments):
        return MISS


class Code:
    def __init__(self):
        self.program = _core.Program()
        self.builder = _core.Builder(self.program, "f")
        self.arrays = _core.Arrays(self.builder)

    def array(self, rank=1):
        shape = [self.builder.index_parameter("n", 0, 2**40, None) for _ in range(rank)]
        strides = [self.builder.index_parameter("s", -(2**20), 2**20, None) for _ in range(rank)]
        return self.builder.array_parameter("a", "float64", shape, strides, 2 * rank)

    def operands(self, view):
        return [view, *map(_core.index, [*view.shape, *self.builder.strides(view)])]

    def returning(self, operands, patterns, form=NONE, hidden=(), apart=()):
        self.builder.emit_return(0, operands)
        self.builder.finish()
        executable = self.program.optimized().load(False)
        function = Function(len(patterns))
        steps = [*((("argument", k), pattern) for k, pattern in enumerate(patterns)), *hidden]
        function._add(_core.Variant(executable, steps, apart, [form], ValueError))
        return function


@pytest.fixture(autouse=True)
def _no_buffer_leaks():
    gc.collect()
    before = _core.live_buffers()
    yield
    gc.collect()
    assert _core.live_buffers() == before


@pytest.mark.parametrize(
    "value", [True, -(2**63), 1.5, 1 + 2j, np.int8(-3), np.longlong(7), np.complex64(1j)]
)
def test_a_scalar_keeps_its_value_and_matches_only_its_own_type(value):
    code = Code()
    pattern = ("scalar", type(value))
    parameter = code.builder.scalar_parameter("x", np.asarray(value).dtype.name)
    echo = code.returning([parameter], [pattern], pattern)
    assert repr(echo(value)) == repr(echo(x=value)) == repr(value)
    assert type(echo(value)) is type(value)
    for other in [2**63, np.int64(1), np.float64(1), np.True_, "1"]:
        assert echo(other) is MISS


def test_an_input_comes_back_as_itself_or_as_a_view():
    code = Code()
    forms = [(*VECTOR, True), ("array", "float64", 1, False, False)]
    echo = code.returning(2 * code.operands(code.array()), [VECTOR], ("tuple", forms))
    x = np.arange(6.0)
    same, view = echo(x)
    assert same is x
    assert view.base is x
    assert not view.flags.writeable
    assert echo(x[::-2])[1].tolist() == [5, 3, 1]
    unaligned = np.zeros(17, np.uint8)[1:].view(np.float64)
    for other in [view, unaligned, x.astype(">f8"), x.astype(int), x[None], np.ma.array(x)]:
        assert echo(other) is MISS


def test_a_new_buffer_is_owned_by_the_array_that_fills_it():
    code = Code()
    whole = code.arrays.copy(code.array(), "float64")
    tail = code.arrays.subscript(whole, [_core.Slice(1, None, None)])
    forms = [(*VECTOR, False), (*VECTOR, True), (*VECTOR, True)]
    copy = code.returning(code.operands(tail) + 2 * code.operands(whole), [VECTOR], ("list", forms))
    view, owner, again = copy(np.arange(3.0))
    assert owner.flags.owndata
    assert view.base is owner is again
    assert view.tolist() == [1, 2]
    del view, again
    owner.resize(50_000, refcheck=False)
    assert owner[:4].tolist() == [0, 1, 2, 0]


def test_a_choice_releases_what_it_does_not_pick():
    code = Code()
    pick = code.builder.scalar_parameter("pick", "int64")
    copy = code.operands(code.arrays.copy(code.array(), "float64"))
    forms = [(*VECTOR, True), INT, ("call", divmod, [("same", 1), ("same", 0)])]
    choose = code.returning([pick, *copy, pick], [INT, VECTOR], ("choice", forms))
    assert choose(0, np.ones(2)).tolist() == [1, 1]
    assert choose(1, np.ones(2)) == 1
    with pytest.raises(ZeroDivisionError):
        choose(2, np.ones(2))


def test_arrays_that_must_be_apart_are_told_by_their_bounds():
    code = Code()
    code.array()
    code.array()
    items = [(("index", 0, k), VECTOR) for k in range(2)]
    function = code.returning([], [("sized", list, 2)], hidden=items, apart=[(0, 1)])
    x = np.zeros(9)
    assert function([x[:4], x[:3:-1]]) is None
    assert function([x, x[3:][:0]]) is None
    assert function([x[:5], x[:3:-1]]) is MISS
    assert function((x[:4], x[4:])) is MISS


def test_hidden_inputs_are_read_at_each_call():
    code = Code()
    names = {"x": 1}
    hidden = [
        (("constant", names), ("any",)),
        (("item", 1, "x"), INT),
        (("item", 1, "y"), ("absent",)),
    ]
    parameter = code.builder.scalar_parameter("x", "int64")
    read = code.returning([parameter], [("same", range(0))], INT, hidden)
    names["x"] = 2
    assert read(range(0)) == 2
    assert read(range(5, 5)) is MISS
    names["y"] = 0
    assert read(range(0)) is MISS


def test_a_failure_carries_its_values_and_a_false_precondition_declines():
    code = Code()
    x = code.builder.scalar_parameter("x", "float32")
    code.builder.require(code.builder.scalar_parameter("accept", "bool"))
    code.builder.set_location("f.py", 3)
    code.builder.check(code.builder.scalar_parameter("fine", "bool"), "Kind", "bad {}", [x])
    function = code.returning([], [("scalar", np.float32), ("scalar", bool), ("scalar", bool)])
    assert function(np.float32(1.5), False, False) is MISS
    with pytest.raises(ValueError, match="bad") as caught:
        function(np.float32(1.5), True, False)
    assert caught.value.args == ("Kind", "bad {}", (1.5,), "f.py", 3, [1.5, True, False])


def test_a_product_reaches_scipys_blas():
    code = Code()
    a = code.array(2)
    result = code.arrays.matmul(a, code.arrays.transpose(a, [1, 0]))
    gram = code.returning(code.operands(result), [MATRIX], (*MATRIX, True))
    x = np.random.default_rng(0).integers(-3, 4, (300, 200)).astype(float)
    for operand in [x, x.T, x[::-1, ::2], x[:1], x[:, :0]]:
        np.testing.assert_array_equal(gram(operand), operand @ operand.T)


def test_a_signal_stops_a_loop_only_if_its_handler_raises():
    code = Code()
    outside = code.builder.current()
    code.builder.resume(code.builder.open_while()[0])
    code.builder.resume(outside)
    spin = code.returning([], [])
    signals = []

    def handler(number, _frame):
        signals.append(number)
        if len(signals) == 2:
            raise KeyboardInterrupt
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)

    before = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
    with pytest.raises(KeyboardInterrupt):
        spin()
    signal.signal(signal.SIGVTALRM, before)
    assert len(signals) == 2


def test_a_cycle_through_a_variant_is_collected():
    cycle = []
    cycle.append(Code().returning([], [("same", cycle)]))
    function = weakref.ref(cycle[0])
    del cycle
    gc.collect()
    assert function() is None


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (INT, "fill 1 parameters"),
        (("scalar", np.longdouble), "number type"),
        (("array", "object", 1, True), "dtype"),
        (("same",), "number of fields"),
        (("again", 0), "out of range"),
        (("other",), "not a pattern"),
    ],
)
def test_a_malformed_variant_is_refused(pattern, message):
    with pytest.raises(ValueError, match=message):
        Code().returning([], [pattern])
