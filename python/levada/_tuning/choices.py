"""A recipe as the search sees it: answers to the optimizer's questions."""

import json
from collections.abc import Container, Iterable, Mapping
from typing import Any, NamedTuple


class Topic(NamedTuple):
    transformation: str
    parameter: str  # "" for whether to apply it
    loop: int | None  # None for every loop that has no answer of its own

    @property
    def everywhere(self) -> "Topic":
        return self._replace(loop=None)


class Question(NamedTuple):
    usual: int
    answer: int
    values: tuple[int, ...]


Questions = Mapping[Topic, Question]
Change = tuple[Topic, int]
Choices = tuple[Change, ...]  # in the order of a recipe's steps, so equal ones compare equal


def questions_in(asked: Iterable[Any]) -> dict[Topic, Question]:
    return {
        Topic(transformation, parameter, loop): Question(usual, answer, tuple(values))
        for transformation, parameter, loop, _, usual, answer, values in asked
    }


def ordered(answers: Mapping[Topic, int]) -> Choices:
    def place(change: Change) -> tuple[int, str, str]:
        transformation, parameter, loop = change[0]
        return -1 if loop is None else loop, transformation, parameter

    return tuple(sorted(answers.items(), key=place))


def changed(choices: Choices, changes: Iterable[Change], questions: Questions) -> Choices:
    """A change to the usual answer takes a choice away."""
    answers = dict(choices)
    for topic, value in changes:
        if topic.loop is None:
            answers = {old: answers[old] for old in answers if old.everywhere != topic}
        asked = [q for each, q in questions.items() if topic in (each, each.everywhere)]
        answers[topic] = value
        overrides = topic.loop is not None and topic.everywhere in answers
        if asked and not overrides and all(question.usual == value for question in asked):
            del answers[topic]
    return ordered(answers)


def heeded(choices: Choices, questions: Questions) -> Choices:
    """Without those that answer nothing, which the compiler would object to."""
    ranges = {topic: question.values for topic, question in questions.items()}
    ranges |= {topic.everywhere: values for topic, values in ranges.items()}
    return tuple(
        (topic, value)
        for topic, value in choices
        if topic in ranges and ranges[topic][0] <= value <= ranges[topic][-1]
    )


def without(choices: Choices, transformations: Container[str]) -> Choices:
    return tuple(change for change in choices if change[0].transformation not in transformations)


def as_recipe(choices: Choices) -> str:
    steps: dict[tuple[str, int | None], dict[str, Any]] = {}
    for (transformation, parameter, loop), value in choices:
        place = {} if loop is None else {"loop": loop}
        step = steps.setdefault((transformation, loop), {"transformation": transformation, **place})
        if parameter:
            step.setdefault("parameters", {})[parameter] = value
        else:
            step["applies"] = bool(value)
    return json.dumps({"format": "levada-recipe", "version": 1, "steps": list(steps.values())})


def parsed(recipe: str) -> dict[str, Any]:
    """A recipe that the compiler has read, without what the compiler passed over."""
    document = json.loads(recipe.removeprefix("\ufeff"))
    return {key: document[key] for key in ("format", "version", "steps")}


def choices_in(recipe: str) -> Choices:
    """The tuned steps of a recipe that the compiler has read."""
    changes: list[Change] = []
    for step in parsed(recipe)["steps"]:
        if step.get("tuned", True):
            verdict = {"": int(step["applies"])} if "applies" in step else {}
            changes += (
                (Topic(step["transformation"], parameter, step.get("loop")), value)
                for parameter, value in (verdict | step.get("parameters", {})).items()
            )
    return changed((), changes, {})
