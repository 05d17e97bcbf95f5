"""Where the optimal policy changes, as any parameter of a model does.

A policy is optimal for as long as no action has a positive advantage over it. The end of each stretch is found by
false position on the advantages, and by bisection where that fails. For the discount, `discounts` does better.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats, Ints, frozen
from trackdown.core.errors import InputError, UnboundedError
from trackdown.core.reading import checks
from trackdown.mdp.model.pairs import EPSILON
from trackdown.mdp.model.policies import pair_weights
from trackdown.mdp.model.process import MDP, checked
from trackdown.mdp.solvers import howard, total
from trackdown.mdp.solvers.infinite import policy_iteration

_LOOSE = 1e300
_MOST_GUESSES = 6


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


class _Trial(NamedTuple):
    """A policy at one value of the parameter. Its `advantages` are by state and action, and NaN if unknown."""

    point: float
    optimal: bool
    advantages: Floats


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
        In order. Their ends are found to about ten digits.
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

    def trial(policy: Ints, point: float) -> _Trial:
        return _Trial(point, *_assess(model_at(point), policy))

    found = [Regime(points[0], points[0], best_at(points[0]))]
    for point in points[1:]:
        while not (failed := trial(found[-1].policy, point)).optimal:
            last = found[-1]
            inside, outside = _narrow(partial(trial, last.policy), trial(last.policy, last.high), failed, high - low)
            beyond = min(outside + 100 * _resolution(inside, outside, high - low), point)
            policy = best_at(beyond)
            if trial(policy, last.low).optimal and trial(policy, (last.low + inside) / 2).optimal:
                # The old policy was only ever tied with this one.
                found[-1] = Regime(last.low, beyond, policy)
            else:
                found[-1:] = replace(last, high=inside), Regime(inside, beyond, policy)
            if beyond == point:
                break
        found[-1] = replace(found[-1], high=point)
    return found


def _narrow(trial: Callable[[float], _Trial], inside: _Trial, outside: _Trial, width: float) -> tuple[float, float]:
    """Two points next to each other, between which a policy stops being optimal."""
    for attempt in count():
        low, high = inside.point, outside.point
        resolution = _resolution(low, high, width)
        if high - low <= resolution:
            break
        share = _first_crossing(inside.advantages, outside.advantages) if attempt < _MOST_GUESSES else 0.5
        # A guess keeps clear of both ends, so that a good one is soon confirmed from the other side.
        margin = min(0.9 * resolution, (high - low) / 2)
        middle = trial(min(max(low + share * (high - low), low + margin), high - margin))
        inside, outside = (middle, outside) if middle.optimal else (inside, middle)
    return low, high


def _first_crossing(before: Floats, after: Floats) -> float:
    """How far along the first of the advantages that turn clearly positive does so, if they change linearly."""
    rising = after > np.maximum(before, 1e-6 * np.nanmax(after, initial=0))
    return float((before[rising] / (before - after)[rising]).min()) if rising.any() else 0.5


def _resolution(inside: float, outside: float, width: float) -> float:
    """Twelve digits of the parameter itself, so that a wide range does not hide the changes near 0."""
    size = max(abs(inside), abs(outside))
    return max(1e-12 * min(size, width), 2 * EPSILON * size, 1e-24 * width)


def _assess(mdp: MDP, policy: Ints) -> tuple[bool, Floats]:
    """Whether a policy is optimal, and each action's advantage over it."""
    pairs = mdp._pairs
    choice = np.flatnonzero(pair_weights(mdp, policy))
    try:
        if mdp.discount < 1:
            _, advantages, _, ties = howard.evaluate(pairs, mdp.discount, choice)
            return bool((advantages <= ties).all()), mdp._by_action(advantages, np.nan)
        own, best = (total.policy_iteration(each, _LOOSE, 1000, str).values for each in (pairs.only(choice), pairs))
    except UnboundedError:
        return False, np.full((mdp.n_states, mdp.n_actions), np.nan)
    # Without a discount, a policy that no single switch improves need not be the best: circling for free may beat it.
    sizes = np.abs(own) + np.abs(pairs.rewards[choice]) + pairs.expect(np.abs(own))[choice]
    advantages = pairs.rewards + pairs.drift(1.0, own)[0]
    return bool((best - own <= 4 * pairs.rounding(sizes)).all()), mdp._by_action(advantages, np.nan)
