"""Where the optimal policy changes, as the discount does.

A policy is optimal for as long as no action has a positive advantage over it. The advantages are power series in the
discount, and their first root is found in floats. Where rounding hides the sign of one, a small model goes to
`parametric`, which works in integers.
"""

from functools import partial

import numpy as np
from numpy.polynomial import Polynomial

from trackdown.core.arrays import Floats, Ints
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import checkpoint, stoppable
from trackdown.mdp.analysis import parametric
from trackdown.mdp.analysis.exact import exact_rows
from trackdown.mdp.analysis.polynomials import first_rise
from trackdown.mdp.analysis.sensitivity import Regime
from trackdown.mdp.model.pairs import BRIEF, EPSILON, Pairs
from trackdown.mdp.model.process import MDP, checked
from trackdown.mdp.solvers import howard

_HIGHEST_DISCOUNT = 0.999999
_NARROWEST = 1e-12
_MOST_TERMS = 200
# An advantage passes through the noise wherever it changes sign. It may take this share of a step to do so.
_CROSSING = 2.0**-24
_MOST_EXACT_STATES = 81
_MOST_EXACT_WORK = 1e11  # A few seconds.


def discount_regimes(mdp: MDP, *, samples: int = 20) -> list[Regime]:
    """Cut the discounts from 0 to 0.999999 into stretches that each have one optimal policy.

    The changes are found as the roots of each action's advantage, and not by sampling. Where floats cannot tell two
    actions apart, exact arithmetic does, as in `symbolic_values`. That takes up to a few seconds, for a grid of 81
    states or for 40 states with probabilities of 16 digits. In a model beyond that, such actions count as tied.

    Parameters
    ----------
    mdp
        Its own discount plays no part.
    samples
        The least number of points at which the advantages are expanded. It affects only the time.

    Returns
    -------
    list of Regime
        In order. In a model of any size, each policy is optimal throughout its stretch to within the rounding of its
        values.
    """
    reach = min(1 - (1 - _HIGHEST_DISCOUNT) ** (1 / checks.whole_number(samples, "samples", least=4)), 0.5)
    small = checked(mdp).n_states <= _MOST_EXACT_STATES
    found, tied = _in_floats(mdp, reach, watch_ties=small)
    return (_in_integers(mdp) or found) if tied else found


def _in_integers(mdp: MDP) -> list[Regime] | None:
    """The exact regimes, unless they would take too long."""
    # Each of about n policies has a polynomial for each pair, with n coefficients that are added n times.
    additions = len(mdp._pairs.rewards) * mdp.n_states**3 + len(mdp._outcomes.rewards) * mdp.n_states**2
    if 100 * additions > _MOST_EXACT_WORK:
        return None
    rows = exact_rows(mdp)
    bits = mdp.n_states * parametric.common_denominator(rows).bit_length()
    if additions * bits * (1 + bits / 10_000) > _MOST_EXACT_WORK:
        return None
    found: list[Regime] = []
    low = 0.0
    for choice, _, high in parametric.optimal_pieces(rows, mdp._pairs.firsts):
        found.append(Regime(low, min(high, _HIGHEST_DISCOUNT), mdp._pair_actions[choice]))
        if high >= _HIGHEST_DISCOUNT:
            break
        low = high
    return found


def _in_floats(mdp: MDP, reach: float, *, watch_ties: bool) -> tuple[list[Regime], bool]:
    """The regimes, in steps of `reach` times the distance from 1; and whether rounding may have hidden one."""
    pairs = _without_offset(mdp._pairs)
    choice = pairs.best(pairs.rewards)
    found: list[Regime] = []
    low = discount = 0.0
    behind = np.zeros(len(pairs.rewards), np.bool_)
    tried: list[bytes] = []
    tied = False
    brief = pairs.quick_to_factorise and _MOST_TERMS * pairs.sweep_cost <= BRIEF
    while discount < _HIGHEST_DISCOUNT:
        # Follow the policy for one step, or until an action is surely better.
        step = min(reach * (1 - discount), _HIGHEST_DISCOUNT - discount + EPSILON)
        with np.errstate(all="ignore"):
            advantages, noise = stoppable(partial(_advantage_series, pairs, choice, discount, step), brief=brief)
        # A policy that comes back has shown that the noise was underrated.
        noise *= 4.0 ** tried.count(choice.tobytes())
        least, most = advantages - noise, advantages + noise
        least[choice] = most[choice] = 0
        rise = 0.0 if (least[:, 0] > 0).any() else first_rise(least, resolution=2.0**-44)
        covered = 1.0 if rise is None else rise
        powers = np.linspace(0, covered, 9) ** np.arange(least.shape[1])[:, None]
        behind |= (most @ powers < 0).any(axis=1)
        tied = tied or (watch_ties and _may_rise(most, covered))
        discount += covered * step
        if rise is None:
            tried.clear()
            continue

        # Improve it there.
        tried.append(choice.tobytes())
        scores = (advantages - noise / 2) @ powers[:, -1]
        scores[choice] = 0
        best = pairs.best(scores)
        better = np.where(scores[best] > 0, best, choice)
        # If the new actions were never behind, they serve for the whole of this regime too.
        overtaking = better[(better != choice) & behind[better]]
        if len(overtaking) and discount > low + _NARROWEST:
            high = discount - step * _overshoot(Polynomial(advantages[overtaking[0]]), rise)
            found.append(Regime(low, high if low < high < discount else discount, mdp._pair_actions[choice]))
            low = found[-1].high
            behind[:] = False
        choice = better
    return [*found, Regime(low, _HIGHEST_DISCOUNT, mdp._pair_actions[choice])], tied


def _may_rise(most: Floats, covered: float) -> bool:
    """Whether the upper limit of an advantage is positive anywhere from 0 to `covered`, but at the very ends."""
    rise = first_rise(most, _CROSSING, _CROSSING)
    return rise is not None and rise < covered - _CROSSING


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
