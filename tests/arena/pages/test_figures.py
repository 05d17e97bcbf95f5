"""The pages' figures, against values that are worked out here from the rules alone."""

from functools import cache

import httpx
import numpy as np
import pytest
from scipy import stats

from trackdown import wumpus
from trackdown.arena import standings
from trackdown.arena.explanations import explain

COST, CHANCES = 0.04, 4  # Of the cave "toll".
OPEN = {(x, y) for x in range(4) for y in range(3)} - {(1, 1)}


def moves(square, last):
    """The probability of each next square and move."""
    (x, y), (dx, dy) = square, last
    sides = [(a, b) for a, b in [(0, 1), (1, 0), (0, -1), (-1, 0)] if (x + a, y + b) in OPEN]
    turns = {(dx, dy): 0.45, (dy, -dx): 0.2, (-dy, dx): 0.05, (-dx, -dy): 0.125}
    going = {((x + a, y + b), (a, b)): turns[a, b] if dx or dy else 0.7 / len(sides) for a, b in sides}
    return going | {(square, (0, 0)): 1 - sum(going.values())}


@cache
def values(square, last, left):
    """Of the best portal, and of waiting."""
    ahead = moves(square, last)
    later = sum(p * max(values(*state, left - 1)) for state, p in ahead.items()) if left > 1 else 0
    return max(ahead.values()), later - COST


@pytest.mark.parametrize("name", ["hasty", "sleeper", "leaver"])
def test_costs_and_standings_in_a_cave_with_every_rule_changed(site, name):
    losses, expected = [], []
    with httpx.Client(base_url=site.url, timeout=60, trust_env=False) as client:
        for run in site.runs_of(name, "toll"):
            ending = client.get(f"/api/run/toll/{run['id']}").json()["ending"]
            losses.append(0)
            for chance, decision in enumerate(ending["decisions"]):
                before, square = ending["path"][decision["step"] - 2 : decision["step"]]
                state = tuple(square), (square[0] - before[0], square[1] - before[1])
                now, waiting = values(*state, CHANCES - chance)
                worth = {"hasty": moves(*state)[state[0], (0, 0)], "sleeper": waiting, "leaver": -COST}[name]
                assert float(decision["cost"] or 0) == pytest.approx(max(now, waiting) - worth, abs=0.00051)
                losses[-1] += max(now, waiting) - worth
            expected.append(worth - COST * chance)
            assert ending["expected"] == pytest.approx(expected[-1], abs=1e-6)

    standing = standings.public_standing(site.db, site.agent_id(name, "toll"))
    optimum = wumpus.solve(site.path.with_name("toll.toml")).bound.value
    assert standing.expected_score == pytest.approx(np.mean(expected))
    assert standing.expected_rate is None
    assert standing.shortfall == pytest.approx(min(np.mean(losses), optimum + COST * CHANCES))
    if len(losses) >= 30:
        assert standing.shortfall_margin == pytest.approx(stats.t.ppf(0.975, len(losses) - 1) * stats.sem(losses))
        error = standing.shortfall_margin + standing.expected_margin
        assert standing.shortfall == pytest.approx(optimum - standing.expected_score, abs=error)


def test_the_charts_stretches_cover_every_run_once(site):
    runs = site.runs_of("optimal")
    history = standings.history(site.db, standings.public_standing(site.db, site.agent_id("optimal")))
    assert [number for each in history for number in range(each.first, each.last + 1)] == list(range(1, 1002))
    for each in history:
        means = np.mean([(run["outcome"], run["chance"]) for run in runs[each.first - 1 : each.last]], axis=0)
        assert (each.achieved, each.expected) == pytest.approx(means)


@pytest.mark.parametrize("rate", [0.1, 0.45, 0.9])
def test_how_far_a_rating_overshoots(rate):
    totals = (np.random.default_rng(1).random((400, standings.LONG_PLAY)) < rate).cumsum(axis=1)
    ratings = (totals[:, 1000:] - totals[:, :-1000]).max(axis=1) / 1000
    assert standings.rating_after_long_play(rate) == pytest.approx(ratings.mean(), abs=0.002)


def test_what_is_said_of_a_noise_is_true():
    cave = wumpus.Cave(sensors=["noise"], noise={"stay": (2, 5), "move": (0.5, 3)})
    runs = wumpus.simulate(cave, 20, rng=0)
    said = {
        (explain(cave, readings[step], secret=False)[0]["meaning"].split(" make")[0], cells[step] != cells[step - 1])
        for cells, readings in zip(runs.cells, runs.readings, strict=True)
        for step in range(1, cave.steps)
    }
    both = "Both a move and a stay can"
    assert said == {("Only a move", True), ("Only a stay", False), (both, True), (both, False)}
