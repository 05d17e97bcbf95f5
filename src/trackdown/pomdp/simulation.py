"""Measure a POMDP policy on simulated runs."""

from math import ceil, log

import numpy as np

from trackdown.core import checks
from trackdown.core.arrays import Seed
from trackdown.core.errors import InputError
from trackdown.core.estimates import Estimate
from trackdown.core.sampling import RowSampler
from trackdown.core.seeding import in_batches
from trackdown.pomdp.policy import Policy
from trackdown.pomdp.rows import normalised

_MOST_STEPS = 2_000_000


def simulate(policy: Policy, runs: int = 10_000, *, by_belief: bool = False, rng: Seed = None) -> Estimate:
    """The discounted return from the start, or the cost, with its interval.

    A run ends at the horizon, in a state that nothing leaves or pays in, or when the discount is down to 1e-6.
    It follows the policy's controller; or with `by_belief`, which is much slower, its best vector at each belief.
    """
    model, mdp = policy.model, policy.model.mdp
    n, width, by_belief = mdp.n_states, mdp.n_actions, by_belief or policy.successors is None
    steps = policy.horizon or (ceil(log(1e-6) / log(max(mdp.discount, 1e-9))) if mdp.discount < 1 else _MOST_STEPS)
    movers, emitters, rewards = RowSampler(model.moves), RowSampler(model.emissions), mdp.pairs.rewards
    idle = (model.moves[np.arange(n * width), mdp.pairs.owners] == 1) & (rewards == 0)
    final = idle.reshape(n, width).all(axis=1)
    transitions, likelihoods = (mdp.transitions, model.emissions.T.tocsr()) if by_belief else ([], None)

    def play(count: int, rng: np.random.Generator) -> Estimate:
        states, plans, totals = rng.choice(n, count, p=mdp.start), np.zeros(count, np.intp), np.zeros(count)
        beliefs = np.tile(mdp.start, (count * by_belief, 1))
        for step in range(min(steps, _MOST_STEPS)):
            actions = policy.actions[policy.best_plans(beliefs, step) if by_belief else plans]
            totals += mdp.discount**step * rewards[states * width + actions]
            states = movers.draw(states * width + actions, rng)
            if step + 1 == steps < _MOST_STEPS or final[states].all():
                return Estimate.of(mdp.sign * totals)
            seen = emitters.draw(actions * n + states, rng)
            for action in np.unique(actions) if likelihoods is not None else ():
                own = actions == action
                emitted = likelihoods[seen[own]][:, action * n : (action + 1) * n]  # type: ignore[index]
                beliefs[own] = normalised(beliefs[own] @ transitions[action] * emitted.toarray())
            if policy.successors is not None and not by_belief:
                plans = policy.successors[plans, seen] - 1
        raise InputError(f"the runs have not ended after {_MOST_STEPS:,} steps")

    size = max(1, min(5000, 2**21 // max(n, len(policy.actions)))) if by_belief else 5000
    return sum(in_batches(play, checks.whole_number(runs, "runs"), size, rng), Estimate())
