"""TD(0) and Q-learning, which learn from each step at once, by trusting their own estimate of the rest.

    V(s)    += step_size * (r + discount * V(s') - V(s))
    Q(s, a) += step_size * (r + discount * max over a' of Q(s', a') - Q(s, a))

Sources: Sutton, "Learning to predict by the methods of temporal differences" (1988); Watkins and Dayan, "Q-learning"
(1992).
"""

from math import prod
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats, Ints, Seed, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel, part
from trackdown.core.numerics.sampling import pick
from trackdown.core.running.interrupts import stoppable
from trackdown.mdp.learning.acting import (
    Learner,
    Slice,
    Table,
    World,
    acting_kernel,
    brief_steps,
    epsilon_greedy_pair,
    learn_by_acting,
    update,
    value_ahead,
)
from trackdown.mdp.learning.episodes import Episodes
from trackdown.mdp.learning.estimates import Estimates, Learned, discount_for, estimates, learned, slots_of
from trackdown.mdp.model.process import MDP
from trackdown.mdp.model.tables import StartLike
from trackdown.mdp.solvers import howard


class _Steps(NamedTuple):
    """For each recorded step, its slot in the table, its reward, and the next state: -1 if the episode ended."""

    slots: Ints
    rewards: Floats
    successors: Ints


def td_zero(episodes: Episodes, *, discount: float | None = None, step_size: float | None = None) -> Estimates:
    """TD(0) prediction, in one pass over the steps, from values of 0.

    Parameters
    ----------
    episodes
        Played with the policy whose values are wanted.
    discount
        By default that of the episodes.
    step_size
        Above 0, and up to 1. By default it is `visits ** -0.7`.

    Returns
    -------
    Estimates
        Values of shape (states,), without standard errors.

    References
    ----------
    Sutton, "Learning to predict by the methods of temporal differences" (1988).
    """
    values, counts = _replay(episodes, discount, step_size, by_action=False)
    return estimates(episodes, values, counts, np.full(values.shape, np.nan))


def q_learning(
    source: MDP | Episodes,
    episodes: int = 10_000,
    *,
    discount: float | None = None,
    epsilon: float = 0.2,
    step_size: float | None = None,
    max_steps: int = 200,
    start: StartLike = None,
    rng: Seed = None,
) -> Learned:
    """Q-learning: the optimal action values, from experience with another policy.

    Parameters
    ----------
    source
        A model to act in, or recorded episodes to pass over once. With those, only `discount` and `step_size` count.
    episodes
        How many to play.
    discount
        By default that of the source.
    epsilon
        The probability of taking any available action, instead of the best so far.
    step_size
        Above 0, and up to 1. By default it is `visits ** -0.7`.
    max_steps
        The longest episode.
    start
        A state, or a distribution. By default the model's.
    rng
        A seed, or a generator.

    Returns
    -------
    Learned
        Action values of shape (states, actions), and their greedy policy. Their error has no bound.

    References
    ----------
    Watkins and Dayan, "Q-learning" (1992).
    """
    if isinstance(source, Episodes):
        return learned(source, *_replay(source, discount, step_size, by_action=True))
    if not isinstance(source, MDP):
        raise InputError("q_learning takes an MDP or Episodes; from_gymnasium makes an MDP of a toy-text environment")
    mdp = source if discount is None else source.with_discount(discount)
    return learn_by_acting(
        _q_learning, mdp, episodes, epsilon=epsilon, step_size=step_size, max_steps=max_steps, start=start, rng=rng
    )


@acting_kernel
def _q_learning(world: World, episodes: Slice, learner: Learner, rng: np.random.Generator) -> int:
    return _update_after_each_step(world, episodes, learner, rng)


@part(inline=False)
def _update_after_each_step(world: World, episodes: Slice, learner: Learner, rng: np.random.Generator) -> int:
    """Returns the number of episodes played."""
    played = steps = 0
    while played < len(episodes.starts) and steps < episodes.budget:
        state = episodes.starts[played]
        ended = world.terminal[state]
        length = 0
        while not ended and length < episodes.max_steps and not episodes.stop[0]:
            pair = epsilon_greedy_pair(world, learner, state, rng)
            outcome = pick(*world.sampler, pair, rng.random())
            state = world.successors[outcome]
            ended = world.ends[outcome] or world.terminal[state]
            ahead = value_ahead(world, learner.table.q, state, ended)
            update(learner.table, pair, world.rewards[outcome] + learner.discount * ahead)
            length += 1
        steps += length
        played += 1
    return played


def _replay(
    episodes: Episodes, discount: float | None, step_size: float | None, *, by_action: bool
) -> tuple[Floats, Floats]:
    """The values after one pass, and the counts of their updates."""
    rate = discount_for(episodes, discount)
    slots, shape = slots_of(episodes, by_action)
    sign = -1.0 if episodes.costs else 1.0
    moved = np.diff(episodes.bounds) > 0
    last_steps = episodes.bounds[1:][moved] - 1
    successors = np.roll(episodes.visited, -1)
    successors[last_steps] = np.where(episodes.cut, episodes.last_states, -1)[moved]
    rewards = sign * episodes.rewards
    rewards[last_steps] += sign * rate * episodes.final_values[moved]
    steps = _Steps(kernel_array(slots, np.intp), rewards, successors)
    # Where a cut episode stopped is not always known, and then its last step teaches nothing.
    unknown = last_steps[(episodes.cut & (episodes.last_states < 0))[moved]]
    if len(unknown):
        steps = _Steps(np.delete(slots, unknown), np.delete(rewards, unknown), np.delete(successors, unknown))

    table = Table.of(prod(shape), step_size)
    width = prod(shape[1:])
    stoppable(lambda: _learn_from_steps(steps, width, float(rate), table), brief=len(slots) <= brief_steps(width))
    values = np.where(table.counts > 0, sign * howard.representable(table.q), np.nan)
    return values.reshape(shape), table.counts.reshape(shape)


@kernel(fixed_types=True, work=lambda steps, width, *_: len(steps.slots) * (width + 2))
def _learn_from_steps(steps: _Steps, width: int, discount: float, table: Table) -> None:
    """The table has `width` slots a state. With one, this is TD(0); with one an action, it is Q-learning."""
    for t in range(len(steps.slots)):
        successor = steps.successors[t]
        best = -np.inf
        if successor >= 0:
            for slot in range(successor * width, (successor + 1) * width):
                if table.counts[slot] > 0:  # An action that was never seen may not exist.
                    best = max(best, table.q[slot])
        ahead = best if best > -np.inf else 0.0
        update(table, steps.slots[t], steps.rewards[t] + discount * ahead)
