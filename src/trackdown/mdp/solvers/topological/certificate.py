"""A true bound on the error of any values V in a component, whatever found them.

Let A be each pair's advantage over V, with its rounding added; for the chosen pair, take its size. If W satisfies

    W(s)  >  A(s, a) + sum over s' of p(s' | s, a) W(s')        for every pair,

then no policy earns more than V + W, and the chosen one earns at least V - W. Because the inequality is strict, the
chosen policy is sure to leave the component, and any that does not loses without limit. So a check that passes also
shows that there is no loop to rest in. W is found roughly, as the value of the model that pays a little more than A.

Source: Hartmanns and Kaminski, "Optimistic value iteration" (2020), which also guesses a bound and then checks it.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.jit import part
from trackdown.core.jit.loops import larger
from trackdown.mdp.model.backups import sparse_mean, unsigned
from trackdown.mdp.solvers.topological.component import Component

# Keeps the inequality strict where all values are 0.
_TINY = 1e-200


class Advantages(NamedTuple):
    """A for each pair, and the `noise` that rounding has put into it."""

    limits: Floats
    noise: Floats


@part(inline=False, allocates=True)
def advantages_over(component: Component, values: Floats, choice: Ints) -> Advantages:
    """Also sets `choice` to each state's first pair that rounding cannot tell from its best."""
    rows = component.rows
    indptr, indices, probabilities = rows.transitions
    limits, noise = np.empty(len(rows.rewards)), np.empty(len(rows.rewards))
    for state in range(len(values)):
        first, end = unsigned(rows.firsts[state]), unsigned(rows.firsts[state + 1])
        best = -np.inf
        for pair in range(first, end):
            value, size = rows.rewards[pair], abs(rows.rewards[pair]) + abs(values[state])
            for entry in range(indptr[pair], indptr[pair + unsigned(1)]):
                term = probabilities[entry] * values[indices[entry]]
                value += term
                size += abs(term)
            limits[pair], noise[pair] = value - values[state], component.rounding * size + _TINY
            best = larger(limits[pair], best)
        chosen = first
        while limits[chosen] + noise[chosen] < best:
            chosen += unsigned(1)
        choice[state], limits[chosen] = chosen, abs(limits[chosen])
        for pair in range(first, end):
            limits[pair] += noise[pair] + component.doubts[pair] * (1 + component.rounding)
    return Advantages(limits, noise)


@part(inline=False)
def holds(component: Component, advantages: Advantages, errors: Floats) -> bool:
    """Whether `errors` is a W for which the inequality holds, beyond the rounding of this check."""
    rows = component.rows
    faults = 0
    for state in range(len(errors)):
        faults += not 0 < errors[state] < np.inf
        for pair in range(rows.firsts[state], rows.firsts[state + 1]):
            ahead = sparse_mean(rows.transitions, pair, errors) * (1 + component.rounding)
            faults += not advantages.limits[unsigned(pair)] + ahead < errors[state] * (1 - component.rounding)
    return faults == 0
