"""Where the optimal policy changes, as the discount or another parameter does."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from trackdown.core import checks
from trackdown.core.arrays import Ints
from trackdown.core.errors import InputError, UnboundedError
from trackdown.mdp.discounted import follow
from trackdown.mdp.model import MDP
from trackdown.mdp.policies import pair_weights
from trackdown.mdp.solvers import evaluate, policy_iteration

_LOOSE = 1e300


@dataclass(frozen=True, eq=False)
class Regime:
    """`policy`, as action indices, is optimal for parameters from `low` to `high`."""

    low: float
    high: float
    policy: Ints

    def __repr__(self) -> str:
        return f"Regime({self.low:.10g} to {self.high:.10g})"


def regimes(build: Callable[[float], MDP], low: float, high: float, *, samples: int = 50) -> list[Regime]:
    """Cut the range of a parameter into stretches that each have one optimal policy.

    `build` makes the model for a value of the parameter, always with the same states and actions. The ends
    are found by bisection, to about ten digits. If the rewards are linear in the parameter, no change is
    missed. Otherwise a policy that goes and comes back between two of the `samples` can be.
    """
    if not -np.inf < low < high < np.inf:
        raise InputError(f"the range must run from a number to a larger one, not from {low} to {high}")
    return _regimes(build, np.linspace(low, high, checks.whole_number(samples, "samples", least=2)).tolist())


def discount_regimes(mdp: MDP, *, samples: int = 200) -> list[Regime]:
    """`regimes` of the discount from 0 to 0.999999. The samples crowd towards 1, as the changes do."""
    checks.whole_number(samples, "samples", least=4)
    even = np.linspace(0, 1, samples // 2, endpoint=False)
    crowded = 1 - np.geomspace(1, 1e-6, samples // 2)
    return _regimes(mdp.with_discount, np.union1d(even, crowded).tolist())


def _regimes(build: Callable[[float], MDP], points: list[float]) -> list[Regime]:
    def best_at(point: float) -> Ints:
        return policy_iteration(build(point), tolerance=_LOOSE).policy

    def optimal(policy: Ints, point: float) -> bool:
        return _is_optimal(build(point), policy)

    found = [Regime(points[0], points[0], best_at(points[0]))]
    resolution = 1e-12 * (points[-1] - points[0])
    for point in points[1:]:
        while not optimal((last := found[-1]).policy, point):
            inside, outside = last.high, point
            while outside - inside > resolution and inside < (middle := (inside + outside) / 2) < outside:
                inside, outside = (middle, outside) if optimal(last.policy, middle) else (inside, middle)
            beyond = min(outside + 100 * resolution, point)
            policy = best_at(beyond)
            if optimal(policy, last.low) and optimal(policy, (last.low + inside) / 2):
                # The old policy was only ever tied with this one.
                found[-1] = Regime(last.low, beyond, policy)
            else:
                found[-1:] = replace(last, high=inside), Regime(inside, beyond, policy)
            if beyond == point:
                break
        found[-1] = replace(found[-1], high=point)
    return found


def _is_optimal(mdp: MDP, policy: Ints) -> bool:
    pairs = mdp.pairs
    choice = np.flatnonzero(pair_weights(mdp, policy))
    try:
        values = (
            follow(pairs, mdp.discount, choice)
            if mdp.discount < 1
            else mdp.sign * evaluate(mdp, policy, tolerance=_LOOSE).values
        )
    except UnboundedError:
        return False
    scores = pairs.rewards + mdp.discount * pairs.expect(values)
    taken = scores[choice]
    noise = np.abs(taken - values).max() + pairs.rounding(np.abs(values).max())
    return bool((scores - taken[pairs.owners]).max() <= 16 * noise)
