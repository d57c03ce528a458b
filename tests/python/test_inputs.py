"""Objects, dicts and functions as inputs: they match by structure, and are read at each call."""

import collections
import dataclasses
import enum
import functools
import gc
import types
import weakref

import numpy as np
import pytest
from oracle import assert_same

import levada

X = np.linspace(0.0, 1.0, 7)


def variants_for(function, *calls):
    """Asserts that each call agrees with Python, and counts the variants that they took."""
    compiled = levada.jit(function)
    for arguments in calls:
        assert_same(compiled(*arguments), function(*arguments))
    return compiled._specializer.count


@dataclasses.dataclass(frozen=True, slots=True)
class Material:
    density: float
    layers: int


@dataclasses.dataclass
class Rod:
    heat: np.ndarray
    material: Material
    notes: object = None
    offset = 0.5

    @property
    def mass(self):
        return self.material.density * self.heat.size

    @functools.cached_property
    def total(self):
        return self.heat.sum()

    @staticmethod
    def twice(x):
        return 2 * x

    @classmethod
    def shifted(cls, x):
        return x + cls.offset

    def scaled(self, by=3):
        return self.heat * by

    def __call__(self, x):
        return x * self.material.layers

    @levada.jit
    def warm(self, amount):
        self.heat[:] += amount * self.material.density
        return self


def rod(k, notes=None):
    return Rod(X * k, Material(k + 0.5, k + 2), notes)


def test_instances_of_one_structure_share_a_variant():
    def f(a):
        return a.mass, a.twice(a.offset), a.shifted(1), a.scaled(), a(2), Rod.shifted(a.heat)

    assert variants_for(f, (rod(1),), (rod(2, "unused"),), (rod(3, {1, 2}),)) == 1


def test_a_jitted_method_changes_and_returns_its_own_instance():
    for k in range(3):
        a = rod(k)
        assert a.warm(2.0) is a
        np.testing.assert_array_equal(a.heat, X * k + 2 * (k + 0.5))
    assert Rod.warm._specializer.count == 1


def test_changes_to_an_instance_or_its_class_are_seen(monkeypatch):
    def f(a):
        return a.scaled(), a.mass, a.offset

    compiled, a = levada.jit(f), rod(1)
    for change in [
        lambda: None,
        lambda: setattr(a, "offset", 4.0),
        lambda: setattr(a, "scaled", lambda: 7),
        lambda: monkeypatch.setattr(Rod, "mass", property(lambda self: -self.offset)),
    ]:
        change()
        assert_same(compiled(a), f(a))


def test_a_missing_attribute_raises_until_it_is_there():
    compiled, a = levada.jit(lambda a: a.late), rod(1)
    with pytest.raises(AttributeError, match="late"):
        compiled(a)
    a.late = 3
    assert compiled(a) == 3


def test_a_cached_property_is_read_but_never_computed():
    compiled, a, b = levada.jit(lambda a: a.total), rod(1), rod(2)
    assert a.total == compiled(a)
    with pytest.raises(levada.CompileError, match="total"):
        compiled(b)
    assert "total" not in vars(b)


def test_an_input_that_is_new_at_each_read_is_refused_at_once():
    module = types.ModuleType("shifting")
    module.__getattr__ = lambda name: type(name, (), {})
    with pytest.raises(levada.CompileError, match="changed while"):
        levada.jit(lambda m: m.kind)(module)


def test_objects_cannot_come_back_in_a_list_that_grows():
    with pytest.raises(levada.CompileError, match="'Rod' cannot be handed to Python"):
        levada.jit(lambda a, n: [a for _ in range(n)])(rod(1), 300)


def test_identity_is_part_of_the_structure():
    def f(a, b):
        return a is b, a.material is b.material, a is None

    a, b = rod(1), rod(2)
    twin = Rod(X, a.material)
    assert variants_for(f, (a, b), (a, a), (a, twin), (b, b), (b, a)) == 3


def test_objects_may_form_a_cycle_and_share_arrays():
    def f(a):
        a.next.values[1:] = a.values[:-1]
        return a.next.next.values.sum()

    compiled = levada.jit(f)
    for is_shared in (False, True):
        results = []
        for run in (f, compiled):
            a = types.SimpleNamespace(values=np.arange(9.0))
            a.next = types.SimpleNamespace(values=a.values if is_shared else np.zeros(9), next=a)
            results.append((run(a), a.next.values))
        assert_same(*results)


SETTINGS = {"gain": 2.0, "inner": {"weights": X, 3: 4}, "unused": {1, 2}}


def test_dicts_are_read_at_each_call(monkeypatch):
    def f(p, **named):
        extra = sum(named.values())
        named["own"] = 1
        return (
            p["a"] * SETTINGS["gain"] * SETTINGS["inner"]["weights"] + extra,
            "b" in p,
            len(named),
        )

    compiled = levada.jit(f)
    for k in range(3):
        monkeypatch.setitem(SETTINGS, "gain", k / 2)
        assert_same(compiled({"a": k}, u=k, v=0.5), f({"a": k}, u=k, v=0.5))
    assert compiled._specializer.count == 1
    assert_same(compiled({"b": 1, "a": 2}), f({"b": 1, "a": 2}))
    with pytest.raises(KeyError):
        compiled({"c": 1})


def test_a_dict_from_outside_is_not_changed_in_secret():
    def f(p):
        p["a"] = 2

    with pytest.raises(levada.CompileError, match="cannot change"):
        levada.jit(f)({"a": 1})


class Mode(enum.Enum):
    FAST = 1.5
    SLOW = 2.5

    def doubled(self):
        return 2 * self.value


class Axis(enum.IntEnum):
    ROWS = 0
    COLUMNS = 1


def test_enums_are_constants():
    def f(mode, axis):
        tests = mode is Mode.FAST, mode == Mode.SLOW, mode in (Mode.SLOW,), axis == 1, not axis
        return tests, mode.value, mode.name, mode.doubled(), X[axis], mode

    assert variants_for(f, (Mode.FAST, Axis.ROWS), (Mode.SLOW, Axis.COLUMNS)) == 2


def apply(function, x):
    return function(x)


def closure(k):
    weights = X * k

    def inner(x, shift=k, *, scale=k / 2):
        return x * weights * scale + shift + k

    return inner


def weighted(a, x, *, b):
    return a * x + b


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda k: lambda x: x + k, 1),
        (lambda k: rod(k).scaled, 1),
        (lambda k: levada.jit(lambda x: x - k), 1),
        (lambda k: functools.partial(weighted, X * k, b=k), 1),
        (lambda k: (X * k).dot, 1),
        # A tuple of constants, here the defaults, is folded until it changes.
        (closure, 2),
    ],
)
def test_functions_made_anew_share_a_variant(make, expected):
    assert variants_for(apply, *((make(k), X) for k in range(1, 7))) == expected


def test_one_code_with_other_globals_reads_those():
    def f(x):
        return x * SETTINGS["gain"]

    twin = types.FunctionType(f.__code__, globals() | {"SETTINGS": {"gain": 9.0}})
    variants_for(apply, (f, X), (twin, X), (f, X))


def test_hidden_ints_do_not_cost_a_variant_each():
    def f(p):
        return np.ones(p.shape).sum() + np.arange(p.count).sum()

    calls = [(types.SimpleNamespace(shape=(k, k + 1), count=k),) for k in range(5, 30)]
    assert variants_for(f, *calls) <= 2


def test_a_variant_keeps_no_input_alive():
    def f(a, function, table, other):
        if a.mass < 0:
            raise ValueError(f"bad {a}")
        return function(a.heat) + table["w"], a, function, table, other

    compiled = levada.jit(f)
    arguments = rod(1), closure(2), {"w": X + 1}, np.ma.array(X)
    assert all(a is b for a, b in zip(compiled(*arguments)[1:], arguments))
    watched = [arguments[0], arguments[0].heat, arguments[1], arguments[2]["w"], arguments[3]]
    watched = [weakref.ref(item) for item in watched]
    del arguments
    gc.collect()
    assert [reference() for reference in watched] == [None] * 5


class Real(float):
    pass


FOREIGN = [
    np.ma.array([1.0, 2.0], mask=[True, False]),
    np.ones((2, 2)).view(np.matrix),
    np.array(["a"]),
    np.ones(2, ">f8"),
    np.longdouble(1),
    2**64,
    Real(1),
    collections.OrderedDict(a=1),
    list(range(1000)),
    {object(): 1},
]


def test_an_unused_argument_may_be_anything():
    assert variants_for(lambda x, unused: x + 1, *((1, other) for other in [*FOREIGN, X, "a"])) == 1


def test_an_argument_that_is_only_handed_on_may_be_anything():
    compiled = levada.jit(lambda item: (apply(lambda same: same, item), item is None))
    cyclic = []
    cyclic += [cyclic, cyclic]
    for item in [*FOREIGN, {1}, object(), [1, 2], cyclic]:
        same, is_none = compiled(item)
        assert same is item
        assert not is_none


class Quantity:
    def __array__(self, dtype=None, copy=None):
        return X

    def __array_ufunc__(self, *args, **kwargs):
        return "mine"


@pytest.mark.parametrize(
    "use", [lambda a: X[:2] * a, lambda a: np.sum(a), lambda a: np.asarray(a), lambda a: X == a]
)
def test_no_foreign_object_is_taken_for_an_array_or_a_number(use):
    compiled = levada.jit(use)
    for item in [*FOREIGN, Quantity()]:
        with pytest.raises(levada.CompileError):
            compiled(item)


def test_an_int_past_64_bits_is_refused():
    compiled = levada.jit(lambda n: n + 1)
    assert compiled(2**62) == 2**62 + 1
    with pytest.raises(levada.CompileError, match="`n` does not fit in 64 bits"):
        compiled(2**63)


def test_keywords_and_defaults_bind_as_in_python(monkeypatch):
    def f(a, /, b, c=3, *, d, e=5):
        return a, b, c, d, e

    compiled = levada.jit(f)
    for args, kwargs in [((1,), {"c": 1}), ((), {"a": 1, "b": 2}), ((1, 2), {"b": 2})]:
        with pytest.raises(TypeError):
            compiled(*args, **kwargs, d=4)
    with pytest.raises(TypeError):
        compiled(1, 2, 3, 4)
    monkeypatch.setattr(compiled, "_bind", None)  # the slow way
    assert compiled(1, d=4, b=2) == (1, 2, 3, 4, 5)
    f.__defaults__, f.__kwdefaults__ = (7, 8), {"d": 9, "e": 10}
    assert compiled(1, e=0) == (1, 7, 8, 9, 0)
