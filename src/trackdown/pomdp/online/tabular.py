"""A `POMDP` as a generative model, with the bounds that its tables give."""

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints, kernel_array
from trackdown.core.jit import kernel
from trackdown.core.numerics.sampling import RowSampler, pick
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.online.bounds import Bound
from trackdown.pomdp.online.despot import worth_compiling
from trackdown.pomdp.online.model import GenerativeModel
from trackdown.pomdp.policies.endings import unpaid_states


def as_generative(model: POMDP) -> GenerativeModel:
    """The simulator, whose states are indices. It pays expected rewards, which vary less than drawn ones.

    Its starts must be those of one belief, so they are of the likeliest opening.
    """
    mdp = model.mdp
    moves, emissions = RowSampler(model._transitions).tables, model._emitter.tables
    available = mdp.available
    rewards = mdp._sign * model._rewards
    has_ended = unpaid_states(model)
    first_belief = model.openings._beliefs(model.openings.probabilities.argmax(axis=0, keepdims=True))[0]

    def start(count: int, rng: np.random.Generator) -> Ints:
        return rng.choice(model.n_states, count, p=first_belief)

    def step(states: Ints, actions: Ints, uniforms: Floats) -> tuple[Array, ...]:
        pairs = states * model.n_actions + actions
        arrived = _pick_each(*moves, pairs, uniforms, 0)
        seen = _pick_each(*emissions, actions * model.n_states + arrived, uniforms, 1)
        return arrived, seen, rewards.take(pairs), has_ended[arrived]

    legal = None if available.all() else available.__getitem__
    return GenerativeModel(
        start,
        step,
        model.actions,
        model.discount,
        draws=2,
        legal=legal,
        observations=model.observations,
        costs=mdp.costs,
    )


def from_table(values: Floats) -> Bound:
    """A bound from (steps, states, columns) values. With a horizon there is a layer for each step, and a last one."""
    if len(values) == 1:
        return lambda states, steps: kernel_array(values[0].take(states, axis=0))
    return lambda states, steps: kernel_array(values[len(values) - 1 - steps, states])


@kernel(work=worth_compiling, allocates=True)
def _pick_each(starts: Array, thresholds: Floats, outcomes: Array, rows: Ints, uniforms: Floats, draw: int) -> Ints:
    drawn = np.empty(len(rows), np.intp)
    for each in range(len(rows)):
        drawn[each] = pick(starts, thresholds, outcomes, rows[each], uniforms[each, draw])
    return drawn
