"""Functions that are pickled by value, and loaded where their source is not."""

import gc
import linecache
import pickle
import sys
import traceback
import types
import weakref
import zlib
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from oracle import assert_same
from processes import run_script

import levada
from levada._reader import entry, source
from levada._shipping import family

X = np.arange(8.0)
SCRIPT = """\
import dataclasses, functools, typing
import levada, numpy as np

PASSWORD = "not for the workers"
TABLE = np.arange(8.0)

@dataclasses.dataclass(frozen=True)
class Point:
    x: float
    y: float = 2.0

class Pair(typing.NamedTuple):
    first: float
    second: float

class Base:
    def shifted(self, x):
        return x + self.shift

class Model(Base):
    shift = 4.0

    @levada.jit
    def step(self, x):
        return self.shifted(x) * 2

def power(x, n):
    return x**n
\f
STEPS = {"square": functools.partial(power, n=2), "négate": lambda x: -x}

def pick(x, k):
    return x[k]

@levada.jit
def picking(x, k):
    return pick(x + TABLE, k)

@levada.jit
def assorted(x):
    point, pair = Point(x[1]), Pair(x[2], x[3])
    return STEPS["négate"](STEPS["square"](x)) + point.x * point.y + pair.second

@levada.jit
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)

@levada.jit
def talking(x):
    print(x.sum() * TABLE[1])

@levada.jit(fallback="python")
def partly(x):
    text, y = repr({1}), 0.0
    for i in range(len(x)):
        y += np.sin(x[i])
    return text, y
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    """A `__main__`, whose file `send` takes away."""
    path = tmp_path / "script.py"
    path.write_text(SCRIPT)
    module = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    monkeypatch.setenv("LEVADA_CACHE_DIR", str(tmp_path / "cache"))
    module.__file__ = str(path)
    exec(compile(SCRIPT, path, "exec"), vars(module))
    source._received.clear()
    family._family_of.cache_clear()
    return module


def send(value):
    data = cloudpickle.dumps(value)
    Path(sys.modules["__main__"].__file__).unlink()
    linecache.clearcache()
    return data


def test_helpers_of_every_kind_come_along(script):
    expected = script.assorted.py_func(X), 120, (X + 4) * 2
    assorted, factorial, step = pickle.loads(
        send((script.assorted, script.factorial, script.Model().step))
    )
    assert_same((assorted(X), factorial(5), step(X)), expected)
    assert (factorial.__qualname__, factorial.py_func.__qualname__) == ("factorial", "factorial")


def test_a_scheduler_can_pass_it_on_and_errors_name_the_line(script):
    forwarded = cloudpickle.dumps(pickle.loads(send(script.picking)))
    source._received.clear()
    linecache.clearcache()
    picking = pickle.loads(forwarded)
    assert picking(X, 3) == 6
    with pytest.raises(IndexError) as caught:
        picking(X, 8)
    frame = traceback.extract_tb(caught.tb)[-1]
    assert (frame.filename, frame.line) == (script.__file__, "return x[k]")
    assert "return pick(x + TABLE, k)" in picking.explain(X, 3)


def test_fallback_works_there(script):
    partly = pickle.loads(send(script.partly))
    with pytest.warns(levada.FallbackWarning, match="script.py:"):
        assert partly(X) == ("{1}", pytest.approx(np.sin(X).sum()))
    assert partly._split(X).runs[-1].has_run


def test_only_definitions_travel(script):
    text = zlib.decompress(script.picking.__reduce__()[1][2]).decode()
    assert "def pick(" in text
    assert script.PASSWORD not in text


def test_source_that_does_not_match_the_code_is_refused(script):
    Path(script.__file__).write_text(SCRIPT.replace("return x[k]", "return x[0]"))
    with pytest.raises(levada.CompileError, match=r"pick\(\) was sent .* without its source"):
        pickle.loads(send(script.picking))(X, 3)


def test_copies_share_variants_but_not_globals(script, monkeypatch, capsys):
    readings, read = [], entry.read
    monkeypatch.setattr(entry, "read", lambda *args: readings.append(None) or read(*args))
    tables = []
    for k in range(4):
        script.TABLE = np.full(8, float(k))
        copy = pickle.loads(cloudpickle.dumps(script.talking))
        copy(X)
        tables.append(weakref.ref(copy.py_func.__globals__["TABLE"]))
    assert capsys.readouterr().out.split() == ["0.0", "28.0", "56.0", "84.0"]
    assert len(readings) == 1
    del copy
    gc.collect()
    assert [table() for table in tables] == [None] * 4


def test_a_function_that_arrives_with_each_call_needs_one_variant(script):
    apply, data = levada.jit(lambda f, g, x: (f(x, 2), f is g)), send((script.pick, script.picking))
    for _ in range(3):
        assert apply(pickle.loads(data)[0], pickle.loads(data)[0], X) == (2, False)
    assert apply._specializer.count == 1
    pick = pickle.loads(data)[0]
    assert apply(pick, pick, X) == (2, True)


def test_a_module_that_is_registered_goes_by_value(tmp_path):
    (tmp_path / "mine.py").write_text("import levada\n@levada.jit\ndef f(x): return x + 1\n")
    text = """
        import cloudpickle, linecache, mine
        cloudpickle.register_pickle_by_value(mine)
        data = cloudpickle.dumps(mine.f)
        os.remove(sys.modules.pop("mine").__file__)
        linecache.clearcache()
        print(cloudpickle.loads(data)(1))
    """
    assert run_script(tmp_path, text, LEVADA_CACHE_DIR=str(tmp_path / "cache")) == "2"


def test_tokens_follow_what_decides_the_result_and_nothing_else(tmp_path):
    text = """
        from dask.tokenize import tokenize

        GAIN = np.ones(3)

        @levada.jit
        def inner(x):
            return x * GAIN

        @levada.jit
        def f(x):
            return inner(x) + 1

        def token(function):
            return tokenize(function, ensure_deterministic=True)

        first = token(f)
        f(1.0)
        assert token(f) == first
        assert token(lambda x: f(x))
        others = [token(levada.jit(f, reorder=False)), token(f.py_func), token(inner)]
        GAIN[0] = 2
        assert len({first, token(f), *others}) == 5
        print(first)
    """
    edited = text + "\n        def unrelated(): pass\n"
    tokens = [run_script(tmp_path, t, PYTHONHASHSEED=str(k)) for k, t in enumerate((text, edited))]
    assert tokens[0] == tokens[1]
