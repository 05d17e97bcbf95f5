"""Where the optimal policy changes, as the discount or another parameter does.

A policy is optimal for as long as no action has a positive advantage over it. For the discount, the advantages are
power series, whose first root is found. For any other parameter the end of a stretch is found by bisection.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.polynomial import Polynomial

from trackdown.core.arrays import Floats, Ints, frozen
from trackdown.core.errors import InputError, UnboundedError
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import checkpoint, stoppable
from trackdown.mdp.analysis.polynomials import first_rise
from trackdown.mdp.model.pairs import BRIEF, EPSILON, Pairs
from trackdown.mdp.model.policies import pair_weights
from trackdown.mdp.model.process import MDP, checked
from trackdown.mdp.solvers import howard
from trackdown.mdp.solvers.infinite import evaluate, policy_iteration

_LOOSE = 1e300
_HIGHEST_DISCOUNT = 0.999999
_NARROWEST = 1e-12
_MOST_TERMS = 200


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


def discount_regimes(mdp: MDP, *, samples: int = 20) -> list[Regime]:
    """Cut the discounts from 0 to 0.999999 into stretches that each have one optimal policy.

    Every action's advantage is expanded as a power series in the discount, and the series are searched for their
    first root. So no change is missed, unless the two actions differ by less than rounding on one side of it.

    Parameters
    ----------
    mdp
        Its own discount plays no part.
    samples
        The least number of points at which the series are expanded. It affects only the time.

    Returns
    -------
    list of Regime
        In order. Each policy is optimal throughout its stretch, to within the rounding of its values.
    """
    reach = min(1 - (1 - _HIGHEST_DISCOUNT) ** (1 / checks.whole_number(samples, "samples", least=4)), 0.5)
    pairs = _without_offset(checked(mdp)._pairs)
    choice = pairs.best(pairs.rewards)
    found: list[Regime] = []
    low = discount = 0.0
    behind = np.zeros(len(pairs.rewards), np.bool_)
    tried: list[bytes] = []
    while discount < _HIGHEST_DISCOUNT:
        step = min(reach * (1 - discount), _HIGHEST_DISCOUNT - discount + EPSILON)
        with np.errstate(all="ignore"):
            expand = partial(_advantage_series, pairs, choice, discount, step)
            advantages, noise = stoppable(
                expand, brief=pairs.quick_to_factorise and _MOST_TERMS * pairs.sweep_cost <= BRIEF
            )
        # A policy that comes back has shown that the noise was underrated.
        noise *= 4.0 ** tried.count(choice.tobytes())
        excess = advantages - noise
        excess[choice] = 0
        rise = 0.0 if (excess[:, 0] > 0).any() else first_rise(excess, resolution=2.0**-44)
        passed = np.linspace(0, 1 if rise is None else rise, 9) ** np.arange(excess.shape[1])[:, None]
        behind |= ((advantages + noise) @ passed < 0).any(axis=1)
        if rise is None:
            discount += step
            tried.clear()
            continue
        tried.append(choice.tobytes())
        discount += rise * step
        scores = (advantages - noise / 2) @ passed[:, -1]
        scores[choice] = 0
        best = pairs.best(scores)
        better = np.where(scores[best] > 0, best, choice)
        # If the new actions were never behind, they serve for the whole of this regime too.
        overtaking = better[(better != choice) & behind[better]]
        if len(overtaking) and discount > low + _NARROWEST:
            high = discount - step * _overshoot(Polynomial(advantages[overtaking[0]]), rise)
            found.append(Regime(low, high if low < high < discount else discount, mdp._pair_actions[choice]))
            low, behind[:] = found[-1].high, False
        choice = better
    return [*found, Regime(low, _HIGHEST_DISCOUNT, mdp._pair_actions[choice])]


def _overshoot(advantage: Polynomial, rise: float) -> float:
    """An advantage passes 0 a little before it passes the noise. A step of Newton's method says how long before."""
    return float(advantage(rise) / (advantage.deriv()(rise) or np.inf))


def _without_offset(pairs: Pairs) -> Pairs:
    """Where the process never ends, what all states earn anyway changes no policy, and only costs digits."""
    best = pairs.rewards[pairs.best(pairs.rewards)]
    offset = 0.0 if pairs.can_end else np.clip(0, best.min(), best.max())
    return pairs.paying(pairs.rewards - offset, pairs.doubts)


def _advantage_series(pairs: Pairs, choice: Ints, discount: float, step: float) -> tuple[Floats, Floats]:
    """Each pair's advantage over a policy at `discount + u * step`, in powers of u; and the rounding in that.

    All is multiplied by 1 minus the discount. That takes away the pole at 1, so that few terms are needed near it.
    Each term of the values is at most half the one before, in the maximum norm.
    """
    chain = howard.system(pairs, discount, choice)
    own, rewards = pairs.only(choice), np.outer(pairs.rewards, [1 - discount, -step])
    terms = [chain.totals(rewards[choice, 0])]
    terms.append(chain.totals(rewards[choice, 1] + step * own.expect(terms[0])))
    first_size = chain.totals(np.abs(rewards[choice, 0]))
    size = first_size + np.abs(terms[1])
    while len(terms) < _MOST_TERMS and (np.abs(terms[-1]) > EPSILON * size).any():
        checkpoint()
        terms.append(chain.totals(step * own.expect(terms[-1])))
        size += np.abs(terms[-1])
    values = howard.representable(np.column_stack([*terms, np.zeros(len(choice))]))
    sizes = np.abs(values)
    sizes[:, 0] = first_size

    def ahead(series: Floats) -> Floats:
        means = pairs.matrix @ series
        return np.asarray(discount * means + step * np.roll(means, 1, axis=1))

    advantages = ahead(values) - values[pairs.owners]
    advantages[:, :2] += rewards
    noise = 4 * pairs.rounding(ahead(sizes) + sizes[pairs.owners])
    noise[:, 0] += 2 * (1 - discount) * (pairs.reward_noise + pairs.reward_noise[choice][pairs.owners])
    # What one step of iterative refinement would change shows the solver's own error.
    correction = chain.totals(rewards[choice, 0] + own.drift(discount, terms[0])[0])
    noise[:, 0] += 16 * np.abs(pairs.drift(discount, correction)[0])
    return advantages, noise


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
