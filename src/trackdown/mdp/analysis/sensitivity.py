"""Where the optimal policy changes, as any parameter of a model does.

A policy is optimal for as long as no action has a positive advantage over it. The end of each stretch is found by
bisection. For the discount, `discounts` does better.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from trackdown.core.arrays import Ints, frozen
from trackdown.core.errors import InputError, UnboundedError
from trackdown.core.reading import checks
from trackdown.mdp.model.pairs import EPSILON
from trackdown.mdp.model.policies import pair_weights
from trackdown.mdp.model.process import MDP, checked
from trackdown.mdp.solvers import howard
from trackdown.mdp.solvers.infinite import evaluate, policy_iteration

_LOOSE = 1e300


@dataclass(frozen=True, eq=False)
class Regime:
    """A stretch of a parameter's range with one optimal policy.

    Attributes
    ----------
    low, high
        Its ends.
    policy : (states,)
        Action indices; -1 in terminal states. `evaluate` and `simulate` take the regime itself as a policy too.
    """

    low: float
    high: float
    policy: Ints

    def __post_init__(self) -> None:
        frozen(self.policy)

    def __repr__(self) -> str:
        return f"Regime({self.low:.10g} to {self.high:.10g})"


def regimes(build: Callable[[float], MDP], low: float, high: float, *, samples: int = 50) -> list[Regime]:
    """Cut the range of a parameter into stretches that each have one optimal policy.

    Parameters
    ----------
    build
        Makes the model for a value of the parameter, always with the same states and actions.
    low, high
        The range.
    samples
        How many evenly spaced values to look at. If the rewards are linear in the parameter, no change is missed.
        Otherwise a policy that goes and comes back between two samples can be.

    Returns
    -------
    list of Regime
        In order. Their ends are found by bisection, to about ten digits.
    """
    if not -np.inf < low < high < np.inf:
        raise InputError(f"the range must run from a number to a larger one, not from {low} to {high}")
    points = np.linspace(low, high, checks.whole_number(samples, "samples", least=2)).tolist()
    first = checked(build(low))

    def model_at(point: float) -> MDP:
        mdp = checked(build(point))
        if list(mdp.states) != list(first.states) or list(mdp.actions) != list(first.actions):
            raise InputError(
                f"the models at {low:g} and {point:g} differ in their states or actions, or in their order; "
                "give `states` and one list of actions"
            )
        return mdp

    def best_at(point: float) -> Ints:
        return policy_iteration(model_at(point), tolerance=_LOOSE).policy

    def optimal(policy: Ints, point: float) -> bool:
        return _is_optimal(model_at(point), policy)

    found = [Regime(points[0], points[0], best_at(points[0]))]
    for point in points[1:]:
        while not optimal((last := found[-1]).policy, point):
            inside, outside = last.high, point
            while outside - inside > (resolution := _resolution(inside, outside, high - low)):
                middle = (inside + outside) / 2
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


def _resolution(inside: float, outside: float, width: float) -> float:
    """Twelve digits of the parameter itself, so that a wide range does not hide the changes near 0."""
    size = max(abs(inside), abs(outside))
    return max(1e-12 * min(size, width), 2 * EPSILON * size, 1e-24 * width)


def _is_optimal(mdp: MDP, policy: Ints) -> bool:
    pairs = mdp._pairs
    choice = np.flatnonzero(pair_weights(mdp, policy))
    try:
        if mdp.discount < 1:
            evaluation = howard.evaluate(pairs, mdp.discount, choice)
            return bool((evaluation.advantages <= evaluation.ties).all())
        own, best = evaluate(mdp, policy, tolerance=_LOOSE), policy_iteration(mdp, tolerance=_LOOSE)
    except UnboundedError:
        return False
    # Without a discount, a policy that no single switch improves need not be the best: circling for free may beat it.
    sizes = np.abs(own.values) + np.abs(pairs.rewards[choice]) + pairs.expect(np.abs(own.values))[choice]
    return bool((mdp._sign * (best.values - own.values) <= 4 * pairs.rounding(sizes)).all())
