"""No input makes the online search read outside an array. `make test-bounds` has Numba check that."""

import numpy as np
import pytest
from generative_models import behind_a_door, from_tables, tiger, tiger_step
from oracles.pomdps import random_tables

from trackdown import POMDP, InputError, pomdp


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 40, 1), (3, 2, 200), (50, 3, 3)])
@pytest.mark.parametrize("scenarios", [1, 64])
def test_the_search_stays_inside_its_tree(shape, scenarios):
    tables = random_tables(0, *shape)
    for model in POMDP(*tables[:3], 0.6), from_tables(tables, 0.6), from_tables(tables, 0, draws=2):
        for depth in None, 1:
            plan = pomdp.OnlinePlanner(model, simulations=100, scenarios=scenarios, depth=depth, rng=0).plan()
            assert len(plan.intervals) == shape[1]


@pytest.mark.parametrize(
    ("place", "spoil", "message"),
    [
        (0, lambda states: states[1:], "one for each particle"),
        (0, lambda states: states[:, None], "a start has shape"),
        (0, lambda states: states + 0.5, "cannot hold"),
        (0, lambda states: states.astype(object), "Python objects"),
        (1, lambda seen: seen + 0.25, "bins"),
        (1, lambda seen: seen.astype(str), "by name"),
        (1, lambda seen: seen[:1], "one for each particle"),
        (2, lambda rewards: rewards * np.nan, "finite"),
        (2, lambda rewards: rewards[:, None], "one for each particle"),
        (3, lambda ended: ended[:1], "one for each particle"),
        (3, lambda ended: ended + 2, "booleans"),
    ],
)
def test_a_wrong_step_is_refused(place, spoil, message):
    def step(*arguments):
        return [spoil(each) if k == place else each for k, each in enumerate(tiger_step(*arguments))]

    with pytest.raises(InputError, match=message):
        pomdp.OnlinePlanner(tiger(step))


@pytest.mark.parametrize(
    "options",
    [
        {"seconds": 0},
        {"simulations": 1.5},
        {"scenarios": 10**10},
        {"depth": 10**9},
        {"horizon": 0},
        {"heuristic": 10},
        {"heuristic": lambda states: np.ones(3)},
        {"heuristic": lambda states: np.inf},
        {"default_value": lambda states: np.ones((len(states), 0))},
        {"default_policy": "run"},
        {"default_policy": lambda states: 3},
        {"default_policy": lambda states: "listen"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_wrong_options_are_refused(options):
    with pytest.raises(InputError):
        pomdp.OnlinePlanner(tiger(), **options)


@pytest.mark.parametrize("legal", [np.ones(2, bool), np.ones(3), np.zeros(3, bool)], ids=str)
def test_wrong_legal_actions_are_refused(legal):
    with pytest.raises(InputError, match="legal"):
        pomdp.OnlinePlanner(tiger(legal=lambda states: np.tile(legal, (len(states), 1))))


@pytest.mark.parametrize("belief", [[], [0.5, 0.5], [[0, 1]], "left", {0: 1}, pomdp.ParticleBelief(tiger())], ids=str)
def test_what_is_no_belief_is_refused(belief):
    with pytest.raises(InputError):
        pomdp.OnlinePlanner(tiger(), simulations=1)(belief)


def test_an_episode_without_an_end_needs_a_limit():
    endless = pomdp.GenerativeModel(behind_a_door, lambda states, actions, rng: (states, states, 1), 2, 1)
    with pytest.raises(InputError, match="horizon"):
        pomdp.OnlinePlanner(endless)
