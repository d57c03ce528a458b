"""A worker whose regions are formulas, on a machine whose clock is a number."""

import json
import math
import random
from collections import Counter
from types import SimpleNamespace

from levada import _core
from levada._replay.worker import Prepared, TimeLimit, WorkerFailure
from levada._tuning.regions import Region
from levada._tuning.session import Session

WRONG, HANGS, CRASHES = "wrong", "hangs", "crashes"
NO_YES = (0, 1)
SIZES = (0, 8, 16, 32, 64, 128, 256, 512)


def recipe_of(*steps):
    return json.dumps({"format": "levada-recipe", "version": 1, "steps": list(steps)})


def step(transformation, loop=0, applies=None, **parameters):
    fields = {"transformation": transformation, "loop": loop, "applies": applies}
    return {k: v for k, v in fields.items() if v is not None} | {"parameters": parameters}


def entry(recipe, speedup=1.5, **fields):
    usual = {
        "region": "a" * 32,
        "machine": _core.machine_key("cpu"),
        "size_class": 20,
        "default_seconds": 0.02,
        "features": "",
        "function": "smooth",
        "file": "/home/me/heat.py",
        "first_line": 14,
        "last_line": 17,
        "date": 1_700_000_000,
    }
    return _core.TuningEntry(recipe=recipe, speedup=speedup, **usual | fields)


def region(model, fingerprint="a" * 32, size_class=20, raises=None):
    """`model(ask)` gives seconds, or how it fails. `ask` is the optimizer asking a question."""
    facts = SimpleNamespace(
        number=model,  # which is all that a worker needs of an entry
        function=model.__name__,
        file="heat.py",
        lines=(14, 17),
        bytes=2**size_class,
        raises=raises,
        processor=None,
        program=_core.Program(),
    )
    return Region(facts, "cpu", fingerprint, size_class)


def play(model, recipe):
    """The model's result, its questions, and the objections to the recipe."""
    wishes, questions = [], []
    for each in json.loads(recipe)["steps"] if recipe else ():
        verdict = {"": int(each["applies"])} if "applies" in each else {}
        for name, value in (verdict | each.get("parameters", {})).items():
            wishes.append((each["transformation"], name, each.get("loop"), value))

    def ask(transformation, parameter="", loop=0, usual=0, values=NO_YES):
        fitting = [
            w for w in wishes if w[:2] == (transformation, parameter) and w[2] in (loop, None)
        ]
        answer = fitting[-1][3] if fitting else usual
        questions.append((transformation, parameter, loop, 1, usual, answer, list(values)))
        return answer

    result = model(ask)
    asked = {(t, p, place) for t, p, loop, *_ in questions for place in (loop, None)}
    return result, questions, [f"{w} is not legal there" for w in wishes if w[:3] not in asked]


class Machine:
    """Its speed wanders over a factor of two, and now and then a run is disturbed."""

    def __init__(self, database, seed=0, noise=0.03):
        self.database, self.noise, self.random = database, noise, random.Random(seed)
        self.now, self.interrupt_at, self.crowded_at = 0.0, math.inf, math.inf
        self.compiled, self.runs, self.busy, self.workers = [], Counter(), Counter(), []

    def tune(self, *regions, budget=60):
        Session(
            self.database,
            self.now + budget,
            lambda region: Worker(self, region.entry.number),
            clock=lambda: self.now,
            is_crowded=lambda target: self.now >= self.crowded_at,
            is_interrupted=lambda: self.now >= self.interrupt_at,
        ).tune(regions)
        assert not any(worker.is_open for worker in self.workers)
        return regions[0]

    def disturbance(self):
        burst = self.random.uniform(1, 3) if self.random.random() < self.noise else 1
        drift = 1.5 + 0.5 * math.sin(self.now / 7)
        return drift * burst * self.random.lognormvariate(0, self.noise)


class Worker:
    def __init__(self, machine, model):
        self.machine, self.model, self.results, self.checked = machine, model, [], set()
        self.is_open, self.recipes = False, []
        machine.workers.append(self)

    def __enter__(self):
        self.is_open = True
        self.spend(0.3, math.inf)
        return self

    def __exit__(self, *_):
        self.is_open = False

    def spend(self, seconds, limit):
        self.machine.now += min(seconds, limit)
        self.machine.busy[self.model] += min(seconds, limit)
        if seconds > limit:
            raise TimeLimit(f"it took more than {limit:.1f} s")

    def prepare(self, recipe, *, limit):
        self.spend(0.4, limit)
        result, questions, objections = play(self.model, recipe)
        self.machine.compiled.append(recipe)
        self.recipes.append(recipe)
        # A question whose name says so changes no code.
        code = [q[:3] + q[5:6] for q in questions if q[0] != "idle"]
        self.results.append((result, repr(code)))
        return Prepared(len(self.results) - 1, recipe, objections, questions, repr(code))

    def check(self, key, *, limit):
        result, _ = self.results[key]
        if result == CRASHES:
            raise WorkerFailure("it ended with SIGSEGV")
        self.spend({HANGS: math.inf, WRONG: 0.001}.get(result, result), limit)
        self.checked.add(key)
        return ["u differs at [3, 4]"] if result == WRONG else []

    def time(self, keys, *, rounds, limit):
        assert self.checked.issuperset(keys)
        times, end = [[] for _ in keys], self.machine.now + limit
        for _ in range(rounds):
            for key, found in zip(keys, times):
                result, code = self.results[key]
                found.append((1e-6 if result == WRONG else result) * self.machine.disturbance())
                self.spend(found[-1], end - self.machine.now)
                self.machine.runs[code] += 1
        return times

    def turn_to(self, model):
        self.model = model

    def stop(self):
        self.spend(0.3, math.inf)

    def forget(self, key):
        self.results[key] = None
