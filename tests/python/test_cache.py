"""Variants on disk: they spare the reader, and are never used when anything has changed."""

import itertools
import linecache
import os
import shutil
import signal
import sys
import traceback
import types

import numpy as np
import pytest
from oracle import assert_same
from processes import finish, run_script, start, write_script

import levada
from levada import _core
from levada._cache import variants
from levada._reader import entry

X = np.arange(8.0)
SOURCE = """\
import collections, enum, functools
import numpy as np
from numpy import sin as wave

AXES = (0, 1.5)
GAIN = 2.0
Pair = collections.namedtuple("Pair", "first second", defaults=[7])

class Mode(enum.IntEnum):
    ON = 1

class Base:
    pass

class Model(Base):
    weights = np.ones(8)

    @property
    def bias(self):
        return 0.25

class Negative(ValueError):
    pass

def helper(x, shift=3, *, scale=4):
    if x[0] < 0:
        raise Negative(f"{x[0]:.1f} is negative")
    return wave(x) * scale + shift + x[5]

def f(x, model):
    y = helper(x) * GAIN * AXES[1] * model.weights + model.bias
    return y, Pair(abs(-2)), Mode.ON + 1, Mode.ON, isinstance(model, Base), model, y.dtype
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LEVADA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def readings(monkeypatch):
    """Has an item for each time that the reader ran."""
    calls, read = [], entry.read
    monkeypatch.setattr(entry, "read", lambda *args: calls.append(None) or read(*args))
    return calls


@pytest.fixture
def load(tmp_path):
    """Runs source as a new module, in a file of its own."""
    serial = itertools.count()

    def load(source=SOURCE):
        path = tmp_path / f"model{next(serial)}.py"
        path.write_text(source)
        module = types.ModuleType("model")
        module.__file__ = str(path)
        exec(compile(source, path, "exec"), vars(module))
        return module

    yield load
    linecache.clearcache()


def check(module, **options):
    model = module.Model()
    result = levada.jit(module.f, **options)(X, model)
    assert_same(result, module.f(X, model))
    assert result[-1] is result[0].dtype


def test_a_new_process_imports_no_reader(tmp_path):
    script = f"""\n{SOURCE}
compiled = levada.jit(f)
print(compiled(np.arange(8.0), Model())[:5])
try:
    compiled(-np.ones(8), Model())
except Negative as error:
    print(error)
print(any(name.startswith(("levada._reader", "levada._library")) for name in sys.modules))
"""
    first, second = (run_script(tmp_path, script).splitlines() for _ in range(2))
    assert (first.pop(), second.pop()) == ("True", "False")
    assert first == second
    assert first[-1] == "-1.0 is negative"


def test_an_edit_to_anything_folded_is_noticed(load, readings):
    check(load())
    for count, (old, new) in enumerate(
        [
            ("+ x[5]", "- x[5]"),
            ("(0, 1.5)", "(0, 2.5)"),
            ("shift=3", "shift=4"),
            ("sin as wave", "cos as wave"),
            ("return 0.25", "return 0.75"),
            ("defaults=[7]", "defaults=[8]"),
            ("ON = 1", "ON = 2"),
            ("Model(Base)", "Model"),
            ("GAIN = 2.0", "GAIN = 2j"),
            ("GAIN = 2.0", "GAIN = 2.0\ndef abs(x): return 9"),
        ],
        start=2,
    ):
        check(load(SOURCE.replace(old, new)))
        assert len(readings) == count, new
    check(load())
    assert len(readings) == count


def test_what_is_read_at_each_call_may_change_freely(load, readings):
    check(load())
    for old, new in [("GAIN = 2.0", "GAIN = 3.0"), ("np.ones(8)", "np.arange(8.0)"), ("=4", "=5")]:
        check(load(SOURCE.replace(old, new)))
    assert len(readings) == 1


def test_errors_name_the_lines_where_the_code_now_is(load, readings):
    check(load())
    moved = load("\n\n" + SOURCE.replace("def f(", "\n\n\ndef f("))
    compiled = levada.jit(moved.f)
    with pytest.raises(moved.Negative) as caught:
        compiled(X - 1, moved.Model())
    frame = traceback.extract_tb(caught.tb)[-1]
    assert frame.filename == moved.__file__
    assert frame.line.startswith("raise Negative")
    assert len(readings) == 1


def test_classes_that_look_alike_are_not_confused(load):
    source = """
def make():
    class Local: pass
    return Local
def f(a, kind): return isinstance(a, kind)
"""
    module = load(source)
    one, other = module.make(), module.make()
    assert levada.jit(module.f)(one(), one) is True
    assert levada.jit(module.f)(one(), other) is False


def test_options_and_the_setting_are_part_of_the_key(load, readings, monkeypatch, tmp_path):
    wrapper = tmp_path / "wrapped-cc"
    wrapper.write_text(f'#!/bin/sh\nexec {_core.HostCompiler.find().path} "$@"\n')
    wrapper.chmod(0o700)
    module = load("def f(x): return x + 1")
    changes = [
        lambda: None,
        lambda: monkeypatch.setattr(np, "__version__", "2.99"),
        lambda: monkeypatch.setattr(sys, "version", sys.version + " "),
        lambda: monkeypatch.setattr(variants, "_own_files", lambda: "edited"),
        lambda: monkeypatch.setenv("LEVADA_CC", str(wrapper)),
    ]
    for count, change in enumerate(changes, start=1):
        change()
        assert levada.jit(module.f)(1) == levada.jit(module.f)(1) == 2
        assert len(readings) == count
    levada.jit(module.f, reorder=False)(1)
    assert len(readings) == count + 1


def test_an_edit_to_levada_itself_is_noticed(monkeypatch, tmp_path):
    copy = shutil.copytree(os.path.dirname(levada.__file__), tmp_path / "levada", symlinks=True)
    monkeypatch.setattr(variants, "__file__", str(copy / "_cache" / "variants.py"))
    before = variants._own_files.__wrapped__()
    with open(copy / "_reader" / "calls.py", "a") as file:
        file.write("\n")
    assert variants._own_files.__wrapped__() != before


def test_generalizing_goes_on_as_if_there_were_no_cache(load, readings):
    module = load("def f(x): return x.sum()")

    def variants_for(*sizes):
        compiled = levada.jit(module.f)
        assert [compiled(np.ones(size)) for size in sizes] == list(sizes)
        return compiled._specializer.count

    assert variants_for(2, 3, 4, 50) == variants_for(2, 3, 4, 50) == len(readings) == 2
    assert variants_for(3) == 1
    assert len(readings) == 3  # a first call still gets code for its own small extent


@pytest.mark.filterwarnings("error")
def test_what_cannot_be_described_is_not_stored(load, readings):
    module = load("def f(x): return x, 'a'.upper")
    assert [levada.jit(module.f)(1)[0] for _ in range(2)] == [1, 1]
    assert len(readings) == 2


def test_a_function_that_prints_is_stored(load, readings, capsys):
    module = load(
        "import sys\nUNIT = 'm'\n"
        "def down(n):\n    print(n, end=' ', file=sys.stderr)\n    return n and down(n - 1)\n"
        "def f(x, n):\n    print(f'{x.sum():.1f} {UNIT}', x[:2])\n    return down(n)"
    )
    for n in (1, 2):
        levada.jit(module.f)(X * n, n)
    assert capsys.readouterr() == ("28.0 m [0. 1.]\n56.0 m [0. 2.]\n", "1 0 2 1 0 ")
    assert len(readings) == 1
    module.UNIT = "km"
    levada.jit(module.f)(X, 0)
    assert capsys.readouterr().out == "28.0 km [0. 1.]\n"


def test_cache_false_leaves_the_disk_alone(load, folder):
    assert levada.jit(load("def f(x): return -x").f, cache=False)(1) == -1
    assert not folder.exists()


def test_a_damaged_or_missing_entry_is_a_miss(load, readings, folder):
    module = load("def f(x): return x * 3")
    levada.jit(module.f)(1)
    entries = sorted(folder.iterdir())
    assert len(entries) == 2
    damages = [
        lambda path: path.write_bytes(path.read_bytes()[:50]),
        lambda path: path.write_bytes(path.read_bytes()[:-1] + b"?"),
        lambda path: path.rename(f"{path}.draft"),  # as a kill before the rename leaves it
        lambda path: path.chmod(0o666),
    ]
    for count, (path, damage) in enumerate(itertools.product(entries, damages), start=2):
        damage(path)
        assert levada.jit(module.f)(2) == levada.jit(module.f)(2) == 6
        assert len(readings) == count


def test_it_is_private_and_bounded(load, folder, monkeypatch):
    monkeypatch.setenv("LEVADA_CACHE_SIZE", "40K")
    for k in range(5):
        assert levada.jit(load(f"def f(x): return x + {k}").f)(1) == k + 1
    files = [path.stat() for path in folder.iterdir()]
    assert 0 < sum(file.st_size for file in files) <= 40 * 1024
    assert not any(file.st_mode & 0o077 for file in [folder.stat(), *files])


def test_a_folder_that_cannot_be_made_costs_only_the_caching(load, folder):
    folder.write_text("a file")
    assert levada.jit(load("def f(x): return x + 1").f)(1) == 2


# Compiles first, so that the cache's files are the only ones left to write.
WRITER = """
    import resource, signal
    def f(x): return x + 1
    loaded = levada.jit(f, cache=False)
    loaded(1)
    {prepare}
    print(levada.jit(f)(1))
"""


def test_a_write_that_fails_leaves_nothing(tmp_path, folder):
    # Code that is loaded already needs no memory file, which the limit would cover too.
    script = WRITER.format(prepare="resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))")
    assert run_script(tmp_path, script) == "2"
    assert list(folder.iterdir()) == []


def test_a_writer_that_is_killed_leaves_no_broken_entry(tmp_path, folder):
    # The kernel ends the process in the middle of the write, with no chance to tidy up.
    prepare = (
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL); "
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    )
    writer = start(write_script(tmp_path, WRITER.format(prepare=prepare)))
    writer.communicate(timeout=120)
    assert writer.returncode == -signal.SIGXFSZ
    (draft,) = set(folder.iterdir()) - set(folder.glob("*.claim"))
    assert draft.suffix != ".levada"
    assert draft.stat().st_size == 100
    assert run_script(tmp_path, WRITER.format(prepare="")) == "2"
    assert len(list(folder.glob("*.levada"))) == 2
    assert not list(folder.glob("*.claim"))


def test_a_read_only_folder_serves_what_it_has_and_takes_no_more(tmp_path, folder):
    script = """
        from levada._reader import entry
        def old(x): return x + 1
        def new(x): return x + 2
        levada.jit(old)(1)
        loaded = levada.jit(new, cache=False)
        loaded(1)
        os.chdir(os.environ["LEVADA_CACHE_DIR"])  # another user may not pass through its parents
        os.environ["LEVADA_CACHE_DIR"] = "."
        before = sorted(os.listdir())
        os.chmod(".", 0o500)
        if os.geteuid() == 0:  # whom permissions do not bind
            for name in [".", *before]:
                os.chown(name, 65534, -1)
            os.seteuid(65534)
        assert not os.access(".", os.W_OK, effective_ids=True)
        print(levada.jit(new)(1))
        entry.read = None
        print(levada.jit(old)(1), sorted(os.listdir()) == before)
    """
    assert run_script(tmp_path, script).split() == ["3", "2", "True"]
    folder.chmod(0o700)


def test_processes_may_write_at_once(tmp_path):
    script = """
        f = levada.jit(lambda x: x.sum())
        print(f(np.ones(int(os.environ["SIZE"]))))
    """
    path, sizes = write_script(tmp_path, script), [2, 3, 9]
    for _ in range(2):
        running = [start(path, SIZE=str(size)) for size in sizes]
        assert [float(finish(process)) for process in running] == sizes
