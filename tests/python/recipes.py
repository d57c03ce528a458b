"""Compiles by recipes, written or drawn at random, with no capture and no database."""

import contextlib
import json
from typing import NamedTuple
from unittest import mock

import levada
from levada._specialize import Specializer


class Question(NamedTuple):
    transformation: str
    parameter: str
    loop: int
    line: int
    usual: int
    answer: int
    values: list[int]


def step(transformation, loop=None, applies=True, **parameters):
    fields = {"transformation": transformation, "loop": loop, "applies": applies}
    named = {name.replace("_", " "): value for name, value in parameters.items()}
    return {key: value for key, value in fields.items() if value is not None} | {
        "parameters": named
    }


def as_text(steps):
    return json.dumps({"format": "levada-recipe", "version": 1, "steps": steps})


def questions_of(normal, steps, reorder=True, target="cpu", integers=None):
    asked = normal.played(as_text(steps), reorder, target, integers)[3]
    return [Question(*fields) for fields in asked]


def answering(question, value):
    if question.parameter:
        return step(question.transformation, question.loop, None, **{question.parameter: value})
    return step(question.transformation, question.loop, bool(value))


def draw_recipe(random, normal, reorder=True, target="cpu", integers=None):
    """Each round answers the questions that the one before has brought up."""
    steps, seen = [], set()
    for _ in range(3):
        for question in questions_of(normal, steps, reorder, target, integers):
            if question[:3] in seen:
                continue
            seen.add(question[:3])
            # To refuse a transformation hides the questions after it, so that is done less often.
            is_refusal = not question.parameter and question.usual
            if random.random() < (0.15 if is_refusal else 0.5):
                values = question.values
                between = random.randint(values[0], random.choice(values))
                value = random.choice([random.choice(values), values[-1], between])
                steps.append(
                    answering(question, value if question.parameter else not question.usual)
                )
    return steps


@contextlib.contextmanager
def following(write):
    """Within this, `write(normal form, reorder, target, integers)` gives each recipe's steps."""

    def optimize(specializer, reading, **_):
        reorder, target = specializer._options.reorder, specializer._options.target
        normal = reading.program.normalized(reorder)
        recipe = as_text(write(normal, reorder, target, reading.integers))
        print(recipe)
        return normal.played(recipe, reorder, target)[0], reading.blueprint

    with mock.patch.object(Specializer, "_optimize", optimize):
        yield


def following_random_recipes(random):
    return following(lambda *compilation: draw_recipe(random, *compilation))


def reading_of(function, *arguments, reorder=True):
    compiled = levada.jit(function, reorder=reorder, cache=False)
    return compiled._specializer._read(compiled._as_read(compiled._bind(*arguments)))


def normal_form(function, *arguments, reorder=True):
    return reading_of(function, *arguments, reorder=reorder).program.normalized(reorder)
