"""Particle beliefs against Bayes' rule, and their recovery."""

import numpy as np
import pytest
from generative_models import from_tables, secret, tiger
from oracles.pomdps import random_tables

from trackdown import POMDP, InputError, pomdp


@pytest.mark.parametrize("weighs", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_update_follows_bayes_rule(seed, weighs):
    tables, rng = random_tables(seed), np.random.default_rng(seed)
    likelihood = (lambda states, action, seen: tables[1][action, states, seen]) if weighs else None
    model, exact = from_tables(tables, 0.9, likelihood=likelihood), POMDP(*tables[:3], start=tables[3])
    state, truth, belief = model.start(rng), exact.start, pomdp.ParticleBelief(model, count=20_000, rng=rng)
    for action in rng.integers(3, size=15):
        state, seen, _, _ = model.step(state, action, rng)
        truth, belief = exact.update(truth, action, seen), belief.update(action, seen, rng)
        np.testing.assert_allclose(np.bincount(belief.states, belief.weights, 4), truth, atol=0.03)


def read_all(belief, number, bits):
    rng = np.random.default_rng(0)
    for bit in range(bits):
        belief = belief.update(bit, number >> bit & 1, rng)
    return belief


def test_a_replay_recovers_from_depletion():
    belief = read_all(pomdp.ParticleBelief(secret(12), count=500, rng=0), 2741, 12)
    assert belief.recoveries > 0
    assert (belief.ignored, set(belief.states)) == (0, {2741})


def test_a_replay_starts_from_the_belief_that_was_given():
    given = pomdp.ParticleBelief(secret(1), [6, 7], [1 - 5e-4, 5e-4], count=400)
    assert set(given.update(0, 1, rng=0).states) == {7}


def test_redraw_recovers_where_no_replay_could():
    def redraw(history, count, rng):
        known = sum(int(seen) << bit for bit, seen in history)
        return rng.integers(2**40, size=count) >> len(history) << len(history) | known

    belief = read_all(pomdp.ParticleBelief(secret(40, redraw=redraw), count=100, rng=0), 987_654_321_012, 40)
    assert set(belief.states) == {987_654_321_012}


def test_a_belief_that_leaves_observations_out_says_so():
    model = secret(40)
    with pytest.warns(pomdp.DepletionWarning, match="redraw"):
        belief = read_all(pomdp.ParticleBelief(model, count=100, rng=0), 987_654_321_012, 40)
    assert belief.ignored > 0
    assert pomdp.OnlinePlanner(model, simulations=1, depth=2, rng=0)(belief) in range(40)


def test_an_episode_that_goes_on_rules_out_its_end():
    def step(states, actions, rng):
        return states, 0 * states, 0, states == 0

    assert set(pomdp.ParticleBelief(tiger(step), rng=0).update("listen", 0, rng=0).states) == {1}


def test_recovery_outlives_particles_that_all_end():
    def step(numbers, actions, rng):
        return numbers, numbers * (actions == 0), 0, (actions == 2) | ((actions == 1) & (numbers == 1))

    model = pomdp.GenerativeModel(lambda count, rng: rng.integers(2, size=count), step, 3)
    belief = pomdp.ParticleBelief(model, count=50, rng=0).update(0, 1, rng=0)
    with pytest.warns(pomdp.DepletionWarning):
        assert set(belief.update(1, 0, rng=0).states) == {0}
    with pytest.raises(InputError, match="ended"):
        belief.update(2, 0, rng=0)


def test_a_belief_does_not_change():
    states = np.array([0, 1])
    belief = pomdp.ParticleBelief(tiger(observations=["left", "right"]), states)
    states[:] = 0
    after = belief.update("listen", "left", rng=0)
    assert (list(belief.states), belief.history, after.history) == ([0, 1], (), ((0, 0),))
    assert after.weights @ after.states == pytest.approx(0.15, abs=0.02)
    with pytest.raises(InputError, match="unknown observation"):
        belief.update("listen", "roar")
