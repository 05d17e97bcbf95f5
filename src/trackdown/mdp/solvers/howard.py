"""The two steps of Howard's policy iteration, with each pair's rounding known.

    evaluate:  solve V = r_policy + discount P_policy V
    improve:   switch to an action whose advantage, r + discount P V - V, is positive

One tolerance for a whole model would hide a small advantage wherever another state is worth far more, or wherever
the advantage is collected over very many steps. So values are refined to twice the precision of a float.

The loops round these steps are in `total` and `average`. With a discount, plain floats suffice, and the whole method
is `discounted.policy_iteration`.

Source: Howard, "Dynamic Programming and Markov Processes" (1960).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Ints
from trackdown.core.errors import UnboundedError
from trackdown.core.numerics import linear
from trackdown.core.running.interrupts import stoppable
from trackdown.mdp.model.pairs import EPSILON, Pairs

_REFINEMENTS = 4


class Evaluation(NamedTuple):
    """A policy's `values`, and how much more than that each pair is worth.

    Attributes
    ----------
    advantages, noise : (pairs,)
        The true advantages over `values`, before these were rounded, lie within `noise` of the stated ones.
    ties : (pairs,)
        An advantage below this may come from the evaluation's own error.
    """

    values: Floats
    advantages: Floats
    noise: Floats
    ties: Floats


def system(pairs: Pairs, discount: float, choice: Ints, anchors: Ints | None = None) -> linear.Absorbing:
    """The chain of always taking the pairs in `choice`. It ends by the discount too, and at the states `anchors`."""
    moves = pairs.matrix if len(choice) == len(pairs.rewards) else pairs.matrix[choice]
    exits = 1 - discount + discount * pairs.leaks[choice]
    going_on = np.full(len(choice), discount)
    if anchors is not None:
        going_on[anchors], exits[anchors] = 0, 1
    entries = moves.data * np.repeat(going_on, np.diff(moves.indptr))
    return linear.Absorbing(sparse.csr_array((entries, moves.indices, moves.indptr), moves.shape), exits)


def evaluate(
    pairs: Pairs,
    discount: float,
    choice: Ints,
    anchors: Ints | None = None,
    levels: Callable[[Floats], Floats] | None = None,
) -> Evaluation:
    """Evaluate the pairs in `choice`. The states `anchors` are held at 0, or at the `levels` of those values."""

    def run() -> Evaluation:
        rewards, free = pairs.rewards[choice], np.ones(len(choice))
        chain = system(pairs, discount, choice, anchors)
        if anchors is not None:
            rewards[anchors] = free[anchors] = 0
        if levels is not None:
            rewards[anchors] = levels(chain.totals(rewards))
        return _refined(pairs, discount, choice, chain, rewards, free)

    with np.errstate(all="ignore"):
        return stoppable(run, brief=pairs.quick_to_factorise)


def _refined(
    pairs: Pairs, discount: float, choice: Ints, chain: linear.Absorbing, rewards: Floats, free: Floats
) -> Evaluation:
    """Iterative refinement, in which each correction changes the advantages before it is rounded into the values."""
    values = representable(chain.totals(rewards))
    drift, noise = pairs.drift(discount, values)
    advantages = pairs.rewards + drift
    noise += pairs.reward_noise
    residuals = advantages[choice] * free
    corrections = np.zeros(len(values))
    blur: Floats | float = 0.0
    for _ in range(_REFINEMENTS):
        correction = chain.totals(residuals)
        if chain.exact and not (np.abs(correction) <= 1e-12 * chain.totals(np.abs(rewards))).all():
            # Beyond about 1e20 steps, a correction is less accurate than what it corrects.
            blur = pairs.rounding(pairs.expect(np.abs(values)) + np.abs(values)[pairs.owners])
            break
        drift, more = pairs.drift(discount, correction)
        noise = noise + more + EPSILON * np.abs(advantages)
        advantages = advantages + drift
        corrections += correction
        residuals = advantages[choice] * free * (np.abs(advantages[choice]) > noise[choice])
        if not residuals.any():
            break
    else:
        blur = 1000 * float(np.abs(residuals).max())
    ties = noise + np.abs(advantages[choice])[pairs.owners] + blur
    return Evaluation(representable(values + corrections), advantages, noise, ties)


def improve(pairs: Pairs, choice: Ints, evaluation: Evaluation, slack: Floats | float = 0.0) -> Ints:
    """Switch only where the advantage is beyond `slack` and beyond doubt, so that ties cannot cycle."""
    clear = evaluation.advantages > evaluation.ties + slack
    best = pairs.best(np.where(clear, evaluation.advantages, -np.inf))
    return np.where(clear[best], best, choice)


class Progress:
    """Tells when to stop: a policy has come back, or several in a row were no better than rounding."""

    def __init__(self, tolerance: float) -> None:
        self._negligible = tolerance / 1000
        self._seen: set[int] = set()
        self._values: Floats | float = np.inf
        self._idle = 0

    def ends(self, choice: Ints, values: Floats, better: Ints) -> bool:
        """Take note of a policy with its values, and say whether the `better` one is not worth evaluating."""
        self._seen.add(hash(choice.tobytes()))
        sizes = np.abs(values)
        blur = 100 * EPSILON * sizes + min(EPSILON * sizes.max(), self._negligible)
        self._idle = self._idle + 1 if (np.abs(values - self._values) <= blur).all() else 0
        self._values = values
        return self._idle > 6 or hash(better.tobytes()) in self._seen


def representable(values: Floats) -> Floats:
    """`values`, unless they have overflowed."""
    if not np.isfinite(values).all():
        raise overflow()
    return values


def overflow() -> UnboundedError:
    """The error for values that no float holds."""
    return UnboundedError("the values are too large for floating point, which ends at 1.8e308; scale the rewards down")
