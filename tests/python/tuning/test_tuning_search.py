"""The search, on simulated regions and a simulated clock."""

import math
import sqlite3

import pytest
from simulation import CRASHES, HANGS, SIZES, WRONG, Machine, entry, play, recipe_of, region, step

from levada import _core
from levada._tuning import crowding
from levada._tuning.choices import Topic, choices_in


@pytest.fixture
def database(tmp_path):
    return _core.TuningDatabase(str(tmp_path / "tuning.db"))


@pytest.fixture
def machine(database):
    return Machine(database)


def distractions(ask, loops=4):
    """Most of what can be changed does a little harm, or nothing."""
    factor = 1.0
    for loop in range(loops):
        factor *= 1.0 if ask("vectorize", "", loop, 1) else 1.1
        factor *= 1.02 if ask("distribute", "", loop) else 1.0
        ask("unroll", "factor", loop, 4, (2, 4, 8))
        ask("idle", "size", loop, 0, SIZES)
    return factor


def planted(ask):
    """At best 0.3 of the default's time. The tiles lose until their size is right."""
    depth = ask("tile time", "depth", 0, 4, (2, 4, 8, 16, 32, 64))
    seconds = 0.02 * (0.6 + 0.4 * abs(math.log2(depth / 16)) / 2) * distractions(ask)
    jams = [ask("jam dots", "", loop) for loop in range(3)]
    seconds *= (1.1 if jams[0] else 1) * (5 / 7 if jams[2] else 1)
    if ask("tile loops", "", 1):
        size = ask("tile loops", "first", 1, 16, SIZES)
        seconds *= {64: 0.85, 128: 0.7, 256: 0.85}.get(size, 1.1)
    return seconds


def one_gain(ask):
    return 0.02 * distractions(ask) * {16: 0.7, 32: 0.5}.get(ask("tile", "size", 1, 8, SIZES), 1)


def flat(ask):
    for loop in range(6):
        ask("tile", "size", loop, 0, SIZES)
    return 0.02


def speedup_of(model, recipe):
    seconds, _, objections = play(model, recipe)
    assert not objections
    return play(model, None)[0] / seconds


@pytest.mark.parametrize("seed", range(4))
def test_it_finds_a_planted_optimum_within_the_budget(database, seed):
    machine = Machine(database, seed)
    result = machine.tune(region(planted))
    [winner] = database.entries()
    assert speedup_of(planted, winner.recipe) == pytest.approx(1 / 0.3)
    assert winner.speedup == pytest.approx(1 / 0.3, rel=0.05)
    assert (result.outcome, result.recipe) == ("tuned", winner.recipe)
    assert (winner.function, winner.first_line, winner.size_class) == ("planted", 14, 20)
    assert machine.now <= 60
    # It was confirmed by a worker that had no part in the search.
    assert machine.workers[-1].recipes == [None, winner.recipe]


@pytest.mark.parametrize("noise", [0.02, 0.1, 0.3])
def test_noise_is_no_winner(database, noise):
    for seed in range(4):
        result = Machine(database, seed, noise).tune(region(flat), budget=30)
        assert result.outcome == "default"
        assert result.candidates["timed"] > 10
    assert not database.entries()


def test_a_sure_but_tiny_gain_is_no_winner(database):
    def tiny(ask):
        return 0.02 * (0.98 if ask("unroll") else 1)

    result = Machine(database, noise=0.001).tune(region(tiny))
    assert "1.02x, was not clearly ahead" in result.notes[0]
    assert not database.entries()


def test_gains_too_small_to_show_are_combined(database):
    def crumbs(ask):
        return 0.002 * 0.99 ** sum(ask(f"pass {number}") for number in range(8))

    Machine(database, noise=0.002).tune(region(crumbs))
    assert speedup_of(crumbs, database.entries()[0].recipe) > 1.05


def test_two_changes_that_gain_only_together_are_found(machine):
    def ridge(ask):
        return 0.02 * {0: 1, 1: 1.05, 2: 0.6}[ask("interchange") + ask("distribute")]

    assert speedup_of(ridge, machine.tune(region(ridge)).recipe) == pytest.approx(1 / 0.6)


def test_wrong_hanging_and_crashing_candidates_are_passed_over(machine):
    def treacherous(ask):
        size = ask("tile", "size", 0, 8, (8, 16, 32, 64, 128))
        failure = [kind for kind in (WRONG, HANGS, CRASHES) if ask(kind)]
        return failure[0] if failure else 0.01 if size == 32 else 0.02

    result = machine.tune(region(treacherous))
    assert choices_in(result.recipe) == ((Topic("tile", "size", 0), 32),)
    assert min(result.candidates[kind] for kind in ("wrong", "too slow", "failed")) >= 1
    assert "was wrong: u differs at [3, 4]" in result.notes[0]
    assert machine.now < 30


def test_equal_code_is_not_run_and_a_clear_loser_is_run_once(machine):
    def lopsided(ask):
        ask("idle", "size", 0, 0, SIZES)
        return 0.2 if ask("vectorize", "", 0, 1) else 0.5

    result = machine.tune(region(lopsided))
    assert result.candidates["timed"] == 1 < result.candidates["same code"]
    assert machine.runs["[('vectorize', '', 0, 0)]"] == 1


def test_steps_that_add_nothing_are_pruned(database):
    baggage = step("unroll", 2, factor=8), step("idle", 0, size=8), step("tile", 1, size=32)
    database.store(entry(recipe_of(*baggage), size_class=24), None)
    result = Machine(database, noise=0.005).tune(region(one_gain), budget=20)
    assert choices_in(result.recipe) == ((Topic("tile", "size", 1), 32),)


def test_an_interrupt_confirms_and_keeps_the_best_so_far(machine, database):
    machine.interrupt_at = 25
    first, second = region(planted), region(one_gain, "b" * 32)
    machine.tune(first, second, budget=3000)
    tuned, waiting = sorted([first, second], key=lambda each: each.outcome, reverse=True)
    assert (tuned.outcome, waiting.outcome, waiting.notes) == ("tuned", "skipped", ["interrupted"])
    assert [each.recipe for each in database.entries()] == [tuned.recipe]
    assert machine.now < 32


@pytest.mark.parametrize(("since", "steps"), [(0, 1), (5, 1), (math.inf, 2)])
def test_threads_are_not_given_up_for_the_sake_of_other_work(machine, database, since, steps):
    def hindered(ask):
        return one_gain(ask) * (1 if ask("use threads", "", 0, 1) else 0.5)

    database.store(entry(recipe_of(step("use threads", 0, False)), size_class=3), None)
    machine.crowded_at = since
    result = machine.tune(region(hindered))
    assert speedup_of(hindered, result.recipe) == pytest.approx(2 * steps)
    assert any("busy" in note for note in result.notes) == (steps == 1)


def test_threads_are_not_forced_on_short_loops(machine, database):
    def lucky(ask):
        forced = ask("use threads", "always", 0, 0, (0, 1)), ask("use threads", "", 1, 0)
        return one_gain(ask) * (0.5 if any(forced) else 1)

    database.store(entry(recipe_of(step("use threads", 0, always=1)), size_class=3), None)
    result = machine.tune(region(lucky))
    assert choices_in(result.recipe) == ((Topic("tile", "size", 1), 32),)


@pytest.mark.parametrize(
    ("threads", "busy", "expected"),
    [(4, [3, 3, 3], True), (4, [3, 3, 1], False), (3, [3, 3, 3], False), (1, [10] * 3, False)],
)
def test_what_counts_as_crowded(monkeypatch, threads, busy, expected):
    ticks = iter([pair for tenths in busy for pair in ((0, 0), (tenths, 10))])
    monkeypatch.setattr(crowding, "_ticks", lambda processors: next(ticks))
    monkeypatch.setattr(crowding, "_LOOK_SECONDS", 0)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: {0, 1, 2, 3})
    monkeypatch.setattr(_core, "thread_count", lambda: threads)
    assert crowding.is_crowded("cpu") == expected


def test_seeds_come_first_and_the_nearest_of_them_first(machine, database):
    machine.tune(region(one_gain, "c" * 32))
    [similar] = database.entries()
    database.forget(lambda _: True)
    sizes = [recipe_of(step("tile", 1, size=size)) for size in (64, 128, 256, 512)]
    database.merge(
        [
            entry(sizes[2], machine="another"),
            entry(sizes[1], size_class=23),
            entry(sizes[0]),
            entry(sizes[3], region="b" * 32, features="of another kind"),
            entry(recipe_of(step("tile", 9, size=32)), region="c" * 32, features=similar.features),
        ]
    )
    later = Machine(database)
    result = later.tune(region(one_gain), budget=15)
    tried = [choices_in(recipe) for recipe in later.compiled if recipe]
    carried_over = ((Topic("tile", "size", None), 32),)
    assert tried[:4] == [*map(choices_in, sizes[:3]), carried_over]
    assert tried[4] != choices_in(sizes[3])
    assert speedup_of(one_gain, result.recipe) == pytest.approx(2)


def test_a_stored_winner_stays_unless_it_is_beaten(machine, database):
    best = recipe_of(step("tile", 1, size=32), step("unroll", 0, factor=2))
    database.store(entry(best, speedup=1.1), None)
    result = machine.tune(region(one_gain))
    assert (result.outcome, result.speedup) == ("kept", pytest.approx(2, rel=0.05))
    assert [each.recipe for each in database.entries()] == [best]


@pytest.mark.parametrize("old", [step("tile", 1, size=16), step("skew sweeps", 0, True)])
def test_a_stored_winner_that_is_beaten_or_stale_goes_whatever_it_claims(machine, database, old):
    database.store(entry(recipe_of(old), speedup=50), None)
    assert machine.tune(region(one_gain)).outcome == "tuned"
    assert speedup_of(one_gain, database.entries()[0].recipe) == pytest.approx(2)


@pytest.mark.parametrize("fate", [0.025, WRONG, HANGS])
def test_a_stored_winner_that_is_now_worse_than_the_default_is_dropped(machine, database, fate):
    def turned(ask):
        return fate if ask("unroll") else 0.02

    recipe = recipe_of(step("unroll", 0, True))
    database.merge([entry(recipe), entry(recipe, size_class=21)])
    assert machine.tune(region(turned)).outcome == "dropped"
    assert [each.size_class for each in database.entries()] == [21]


def test_an_entry_from_a_newer_version_is_not_overwritten(machine, database):
    database.store(entry(recipe_of()), None)
    with sqlite3.connect(database.path) as file:
        file.execute("UPDATE winners SET recipe = replace(recipe, ': 1', ': 2')")
    file.close()
    result = machine.tune(region(one_gain))
    assert result.outcome == "skipped"
    assert "version 2" in result.notes[0]
    assert "version 2" in database.entries()[0].fault


def test_the_budget_is_shared_by_time_among_the_regions_worth_it(database):
    def scaled(scale):
        return lambda ask: scale * distractions(ask, 40)

    def fixed(ask):
        return 1.0

    models = [scaled(0.01), scaled(0.03), scaled(1e-5), lambda ask: WRONG, fixed, planted]
    regions = [region(model, f"{number:032}") for number, model in enumerate(models[:-1])]
    regions.append(region(planted, raises="IndexError"))
    machine = Machine(database)
    machine.tune(*regions, budget=100)
    assert 90 < machine.now <= 100
    assert 2 < machine.busy[models[1]] / machine.busy[models[0]] < 4
    assert [each.outcome for each in regions] == ["default"] * 2 + ["skipped"] * 4
    causes = ["of the time", "does not give the recorded outputs", "no choice", "an exception"]
    for each, cause in zip(regions[2:], causes):
        assert cause in each.notes[0]
        assert each.has_failed == ("outputs" in cause)


@pytest.mark.parametrize(("seconds", "cause"), [(3, "budget is too short"), (100, "does not fit")])
def test_a_region_too_long_for_the_budget_is_told_so(machine, seconds, cause):
    result = machine.tune(region(lambda ask: seconds * distractions(ask)))
    assert (result.outcome, result.has_failed) == ("skipped", False)
    assert cause in result.notes[0]
    assert machine.now < 60.1
