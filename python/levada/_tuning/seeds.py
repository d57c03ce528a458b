"""Where a search starts: the winners of this region, and of those that are most like it."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence

from levada import _core
from levada._tuning.choices import Change, Choices, Questions, changed, choices_in

_MOST_OWN, _MOST_SIMILAR = 4, 4
_LEAST_LIKENESS = 0.5
_MOST_FEATURES = 400
_LONGEST_RECIPE = 50_000  # characters, which is far more than any search makes


def features_of(program: _core.Program, questions: Questions) -> str:
    """Its operations, types and kinds of node, and what the optimizer asks about it.

    A word stands for "at least 2^n of these", so that counts which are close share most words.
    """
    counts = Counter(f"{topic.transformation}.{topic.parameter}" for topic in questions)

    def tally(part: dict[str, object]) -> None:
        counts.update(f"{key}={part[key]}" for key in ("kind", "op", "dtype") if key in part)

    json.loads(program.to_json(), object_hook=tally)
    words = [
        f"{word.replace(' ', '_')}:{power}"
        for word, count in counts.items()
        for power in range(count.bit_length())
    ]
    return " ".join(sorted(words[:_MOST_FEATURES]))


def seeds_for(
    key: tuple[str, str, int],
    features: str,
    questions: Questions,
    entries: Sequence[_core.TuningEntry],
) -> list[Choices]:
    """The key is a region, a machine and a size class."""
    region, machine, size_class = key
    words = set(features.split())

    def distance(entry: _core.TuningEntry) -> tuple[bool, int]:
        return entry.machine != machine, abs(entry.size_class - size_class)

    def likeness(entry: _core.TuningEntry) -> float:
        theirs = set(entry.features.split())
        return len(words & theirs) / max(len(words | theirs), 1)

    usable = [e for e in entries if not e.fault and len(e.recipe) <= _LONGEST_RECIPE]
    usable.sort(key=distance)
    own = (choices_in(entry.recipe) for entry in usable if entry.region == region)
    others = [e for e in usable if e.region != region and likeness(e) >= _LEAST_LIKENESS]
    others.sort(key=lambda entry: -likeness(entry))
    similar = (_carried_over(choices_in(entry.recipe), questions) for entry in others)
    return _first(own, _MOST_OWN) + _first(similar, _MOST_SIMILAR)


def _first(seeds: Iterable[Choices], count: int) -> list[Choices]:
    found: list[Choices] = []
    for seed in seeds:
        if seed and seed not in found:
            found.append(seed)
        if len(found) == count:
            break
    return found


def _carried_over(choices: Choices, questions: Questions) -> Choices:
    """Another region numbers its loops otherwise, so a choice that fits none here is for all."""
    places = {(topic.transformation, topic.loop) for topic in questions}
    changes: list[Change] = [
        (topic if (topic.transformation, topic.loop) in places else topic.everywhere, value)
        for topic, value in choices
    ]
    changes.sort(key=lambda change: change[0].loop is not None)
    return changed((), changes, questions)
