"""Monte Carlo methods, which learn from whole returns.

    G_t = r_t + discount * G_(t+1)

Prediction takes the mean of the returns after each state. Control acts epsilon-greedily, and after each episode moves
Q(s_t, a_t) towards G_t for every step t.

Source: Sutton and Barto, "Reinforcement Learning: An Introduction" (2018), chapter 5.
"""

from math import log, prod

import numpy as np

from trackdown.core.arrays import Bools, Floats, Ints, Seed
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel, part
from trackdown.core.numerics.sampling import pick
from trackdown.core.running.interrupts import stoppable
from trackdown.mdp.learning.acting import (
    Learner,
    Slice,
    World,
    acting_kernel,
    brief_steps,
    epsilon_greedy_pair,
    learn_by_acting,
    update,
    value_ahead,
)
from trackdown.mdp.learning.episodes import Episodes
from trackdown.mdp.learning.estimates import Estimates, Learned, discount_for, estimates, slots_of
from trackdown.mdp.model.process import MDP
from trackdown.mdp.model.tables import StartLike
from trackdown.mdp.solvers import howard

# Beyond so many steps, a return takes its rest from the values so far.
_LONGEST_RETURN = 2**23
# A visit counts if the unseen rest of a cut episode weighs at most this.
_NEGLIGIBLE_WEIGHT = 1e-6


def monte_carlo(
    episodes: Episodes, *, discount: float | None = None, first_visit: bool = True, by_action: bool = False
) -> Estimates:
    """Monte Carlo prediction: the mean return after each state.

    If episodes were cut short, only visits early enough for the cut not to matter (by a factor of 1e-6) are used.

    Parameters
    ----------
    episodes
        Played with the policy whose values are wanted.
    discount
        By default that of the episodes.
    first_visit
        Count only each episode's first visit to a state, and not every visit.
    by_action
        Estimate the value of each state and action.

    Returns
    -------
    Estimates
        Their standard errors treat each episode as one sample, since its visits are not independent.

    References
    ----------
    Sutton and Barto, "Reinforcement Learning: An Introduction" (2018), section 5.1.

    Examples
    --------
    >>> monte_carlo(Episodes.from_lists([["a", "go", 1, "end"], ["a", "go", 3, "end"]])).value("a")
    2.0
    """
    rate = discount_for(episodes, discount)
    brief = len(episodes.rewards) <= brief_steps()
    return stoppable(lambda: _mean_returns(episodes, rate, first_visit, by_action), brief=brief)


def _mean_returns(episodes: Episodes, discount: float, first_visit: bool, by_action: bool) -> Estimates:
    lengths = np.diff(episodes.bounds)
    owners = np.repeat(np.arange(len(episodes)), lengths)
    finals = episodes.final_values.copy()
    if discount < 1 and episodes.cut.any():
        # Taking the unseen rest as 0 would let a large reward that all steps share bias the estimates.
        usual = np.bincount(owners, episodes.rewards, len(lengths)) / np.maximum(lengths, 1)
        finals[episodes.cut] = usual[episodes.cut] / (1 - discount)
    returns = howard.representable(_returns(episodes.rewards, episodes.bounds, finals, discount))
    slots, shape = slots_of(episodes, by_action)
    if episodes.cut.any():
        early = _early_steps(episodes, owners, discount)
        slots, owners, returns = slots[early], owners[early], returns[early]

    # A sample is all that one episode says about one slot.
    size = prod(shape)
    keys, first_steps, samples = np.unique(owners * size + slots, return_index=True, return_inverse=True)
    if first_visit:
        totals, visits = returns[first_steps], np.ones(len(keys))
    else:
        totals, visits = np.bincount(samples, returns).astype(np.float64), np.bincount(samples).astype(np.float64)
    slots = keys % size
    counts = np.bincount(slots, visits, size)
    n_samples = np.bincount(slots, minlength=size)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = np.bincount(slots, totals, size) / counts
        squares = np.bincount(slots, (totals - visits * means[slots]) ** 2, size)
        errors = np.where(n_samples > 1, np.sqrt(squares * n_samples / (n_samples - 1)) / counts, np.nan)
    return estimates(episodes, means.reshape(shape), counts.reshape(shape), errors.reshape(shape))


def _early_steps(episodes: Episodes, owners: Ints, discount: float) -> Bools:
    """The steps that come long enough before the earliest cut."""
    needed = np.inf if discount == 1 else log(_NEGLIGIBLE_WEIGHT) / log(max(discount, 1e-300))
    times = np.arange(len(owners)) - episodes.bounds[owners]
    early: Bools = times + needed <= np.diff(episodes.bounds)[episodes.cut].min()
    if not early.any():
        remedy = "raise max_steps, or use a discount" if discount == 1 else f"set max_steps above {int(needed)}"
        raise InputError(f"the returns of {counted(episodes.cut.sum(), 'episode')} cut short are unknown; {remedy}")
    return early


@kernel(allocates=True)
def _returns(rewards: Floats, bounds: Ints, finals: Floats, discount: float) -> Floats:
    """The discounted sum from each step to the end of its episode."""
    returns = np.empty(len(rewards))
    for episode in range(len(finals)):
        total = finals[episode]
        for t in range(bounds[episode + 1] - 1, bounds[episode] - 1, -1):
            total = rewards[t] + discount * total
            returns[t] = total
    return returns


def monte_carlo_control(
    mdp: MDP,
    episodes: int = 10_000,
    *,
    epsilon: float = 0.2,
    step_size: float | None = None,
    max_steps: int = 200,
    start: StartLike = None,
    rng: Seed = None,
) -> Learned:
    """Every-visit Monte Carlo control. It learns the values of the best epsilon-greedy policy, not the optimum's.

    Parameters
    ----------
    mdp
        The world to act in. The learner sees only what is drawn from it.
    episodes, epsilon, step_size, start, rng
        As for `q_learning`.
    max_steps
        An episode that reaches this takes the rest of its return from the values so far.

    Returns
    -------
    Learned
        Action values of shape (states, actions), and their greedy policy. Their error has no bound.

    References
    ----------
    Sutton and Barto, "Reinforcement Learning: An Introduction" (2018), section 5.4.
    """
    return learn_by_acting(
        _control, mdp, episodes, epsilon=epsilon, step_size=step_size, max_steps=max_steps, start=start, rng=rng
    )


@acting_kernel
def _control(world: World, episodes: Slice, learner: Learner, rng: np.random.Generator) -> int:
    room = min(episodes.max_steps, _LONGEST_RETURN)
    return _update_after_each_episode(world, episodes, learner, rng, np.empty(room, np.intp), np.empty(room))


@part(inline=False)
def _update_after_each_episode(
    world: World, episodes: Slice, learner: Learner, rng: np.random.Generator, pairs: Ints, rewards: Floats
) -> int:
    """`pairs` and `rewards` are room for one episode. Returns the number of episodes played."""
    played = steps = 0
    while played < len(episodes.starts) and steps < episodes.budget:
        state = episodes.starts[played]
        ended = world.terminal[state]
        left = episodes.max_steps
        while not ended and left > 0 and not episodes.stop[0]:
            # Play to the end, without learning.
            length = 0
            while not ended and length < min(left, len(pairs)) and not episodes.stop[0]:
                pair = epsilon_greedy_pair(world, learner, state, rng)
                outcome = pick(*world.sampler, pair, rng.random())
                state = world.successors[outcome]
                ended = world.ends[outcome] or world.terminal[state]
                pairs[length] = pair
                rewards[length] = world.rewards[outcome]
                length += 1
            # Then go back, and learn from each step's return.
            total = value_ahead(world, learner.table.q, state, ended)
            for t in range(length - 1, -1, -1):
                total = rewards[t] + learner.discount * total
                update(learner.table, pairs[t], total)
            left -= length
            steps += length
        played += 1
    return played
