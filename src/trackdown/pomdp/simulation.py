"""Measure a POMDP policy on simulated runs."""

import numpy as np

from trackdown.core.arrays import Floats, Ints, Seed
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.sampling import RowSampler
from trackdown.core.numerics.seeding import in_batches
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.pointbased.solver import Solution
from trackdown.pomdp.policy import Policy
from trackdown.pomdp.rows import normalised

_MOST_STEPS = 10_000_000
_BATCH = 5000


def simulate(
    policy: Policy | Solution,
    runs: int = 10_000,
    *,
    by_belief: bool = False,
    rng: Seed = None,
    progress: Progress = silent,
) -> Estimate:
    """The discounted return from the start, or the cost, with its interval.

    A run ends at the horizon, in a state that nothing leaves or pays in, or when all that it could still earn is
    under a ten-thousandth of the returns' spread. It follows the policy's controller; or with `by_belief`, which is
    much slower, its best vector at each belief.
    """
    policy = policy.policy if isinstance(policy, Solution) else policy
    if not isinstance(policy, Policy):
        raise InputError("simulate takes what pomdp.solve or pomdp.qmdp returns; gym.POMDPEnv runs any other policy")
    model, mdp = policy.model, policy.model.mdp
    n = mdp.n_states
    width = mdp.n_actions
    rewards = mdp._pairs.rewards
    successors = None if by_belief else policy.successors
    paid = rewards.reshape(n, width)[:, np.unique(policy.actions)]
    middle, radius = (paid.max() + paid.min()) / 2, np.ptp(paid) / 2
    mover = RowSampler(model.moves)
    idle = (model.moves[np.arange(n * width), mdp._pairs.owners] == 1) & (rewards == 0)
    final = idle.reshape(n, width).all(axis=1)

    def play(count: int, rng: np.random.Generator) -> Estimate:
        states = rng.choice(n, count, p=mdp.start)
        plans, totals = np.zeros(count, np.intp), np.zeros(count)
        beliefs = np.tile(mdp.start, (count if successors is None else 0, 1))
        for step in range(_MOST_STEPS):
            actions = policy.actions[policy.best_plans(beliefs, step) if successors is None else plans]
            pairs = states * width + actions
            totals += mdp.discount**step * rewards[pairs]
            states = mover.draw(pairs, rng)
            if step + 1 == policy.horizon or final[states].all():
                return Estimate.of(mdp._sign * totals)
            if policy.horizon is None and mdp.discount < 1 and step % 8 == 0:
                tail = mdp.discount ** (step + 1) / (1 - mdp.discount)
                if tail * radius <= max(1e-4 * totals.std(), 1e-12 * abs(totals.mean()), 1e-40 * radius):
                    return Estimate.of(mdp._sign * (totals + tail * middle))
            seen = model.emitter.draw(actions * n + states, rng)
            if successors is None:
                _update(model, beliefs, actions, seen)
            else:
                plans = successors[plans, seen] - 1
        raise InputError(f"the runs have not ended after {_MOST_STEPS:,} steps")

    size = max(1, min(_BATCH, 2**21 // max(n, len(policy.actions)))) if successors is None else _BATCH
    earned = Estimate()
    for part in in_batches(play, checks.whole_number(runs, "runs"), size, rng):
        earned += part
        progress("Simulating", earned.count, runs)
    return earned


def _update(model: POMDP, beliefs: Floats, actions: Ints, seen: Ints) -> None:
    """`POMDP.update`, in place, for many beliefs at once."""
    for action in np.unique(actions).tolist():
        own, hmm = actions == action, model.hmm(action)
        beliefs[own] = normalised(beliefs[own] @ hmm.transition * hmm.emission.evidence(seen[own]).relative())
