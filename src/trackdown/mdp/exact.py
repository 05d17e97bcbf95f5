"""Small models in fractions, and in a symbolic discount. Needs SymPy, from the extra ``exact``."""

from collections.abc import Hashable
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from trackdown.core import linear
from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.extras import needs_extra
from trackdown.mdp.model import MDP
from trackdown.mdp.policies import pair_weights
from trackdown.mdp.sensitivity import discount_regimes
from trackdown.mdp.solvers import evaluate, policy_iteration

MAX_STATES = 500

# A pair's reward to maximise, and the chance of each state after it.
_Row = tuple[Fraction, dict[int, Fraction]]


@dataclass(frozen=True)
class ExactSolution:
    """Fractions by name: ``values[state]``, ``q[state][action]``, and the best actions as ``best[state]``."""

    values: dict[Hashable, Fraction]
    q: dict[Hashable, dict[Hashable, Fraction]]
    best: dict[Hashable, list[Hashable]]

    def __repr__(self) -> str:
        shown = ", ".join(f"{state!r}: {value}" for state, value in list(self.values.items())[:6])
        return f"ExactSolution({shown}{', ...' * (len(self.values) > 6)})"


def solve_exact(mdp: MDP, policy: Any = None) -> ExactSolution:
    """The optimal values, or those of a policy, with no rounding. Each float is read as its simplest fraction."""
    rows = _rows(mdp)
    discount = rational(mdp.discount)
    firsts = mdp.pairs.firsts.tolist()
    # Floats find the policy, or nearly, and refuse what is unbounded. Fractions have the last word.
    rough = policy_iteration(mdp, tolerance=1e300) if policy is None else evaluate(mdp, policy, tolerance=1e300)
    weights = pair_weights(mdp, rough if policy is None else policy)
    own = [range(first, end) for first, end in pairwise(firsts)]
    improved = True
    while improved:
        values = [Fraction(int(each.p), int(each.q)) for each in _evaluate(mdp, rows, weights, discount)]
        q = [reward + discount * sum(chance * values[to] for to, chance in row.items()) for reward, row in rows]
        improved = False
        for state, options in enumerate(own if policy is None else []):
            if q[best := max(options, key=q.__getitem__)] > values[state]:
                weights[options], weights[best], improved = 0, 1, True
    sign = int(mdp.sign)
    by_name = [{mdp.actions[mdp.pair_actions[k]]: q[k] for k in options if mdp.pair_actions[k] >= 0} for options in own]
    return ExactSolution(
        {state: sign * value for state, value in zip(mdp.states, values, strict=True)},
        {state: {a: sign * v for a, v in scores.items()} for state, scores in zip(mdp.states, by_name, strict=True)},
        {
            state: [a for a, v in scores.items() if v == max(scores.values())]
            for state, scores in zip(mdp.states, by_name, strict=True)
        },
    )


def symbolic_values(mdp: MDP, policy: Any = None) -> dict[Hashable, Any]:
    """Each state's value as a SymPy expression in ``Symbol("gamma")``, for discounts below 1.

    Without a policy they are the optimal values, in pieces where the optimal policy changes.
    """
    with needs_extra("exact"):
        import sympy
    gamma = sympy.Symbol("gamma")
    rows = _rows(mdp)
    sign = int(mdp.sign)
    pieces = (
        [(policy, True)]
        if policy is not None
        else [(each.policy, gamma <= each.high) for each in discount_regimes(mdp)]
    )
    conditions = [condition for _, condition in pieces[:-1]] + [True]
    solved = [_evaluate(mdp, rows, pair_weights(mdp, each), gamma) for each, _ in pieces]
    return {
        state: sympy.Piecewise(
            *((sign * values[index], holds) for values, holds in zip(solved, conditions, strict=True))
        )
        for index, state in enumerate(mdp.states)
    }


def rational(number: float) -> Fraction:
    """The simple fraction that a float stands for, or the float's own value if there is none.

    >>> rational(1 - 0.9), rational(1 / 3)
    (Fraction(1, 10), Fraction(1, 3))
    """
    exact = Fraction(number)
    for simple in exact.limit_denominator(10**6), Fraction(f"{number:.13g}"):
        if abs(simple - exact) <= 1e-14 * abs(exact):
            return simple
    return exact


def _rows(mdp: MDP) -> list[_Row]:
    if mdp.n_states > MAX_STATES:
        raise InputError(f"exact answers are for up to {MAX_STATES} states, and this model has {mdp.n_states}")
    outcomes, rows = mdp.outcomes, []
    for pair, (first, end) in enumerate(pairwise(outcomes.starts)):
        chances = [rational(chance) for chance in outcomes.chances[first:end].tolist()]
        reward = Fraction(0) if chances else rational(float(mdp.pairs.rewards[pair]))
        total = sum(chances)
        row: dict[int, Fraction] = {}
        for entry, chance in enumerate(chances, first):
            reward += chance / total * rational(mdp.sign * float(outcomes.rewards[entry]))
            if not outcomes.ends[entry]:
                to = int(outcomes.successors[entry])
                row[to] = row.get(to, Fraction(0)) + chance / total
        rows.append((reward, row))
    return rows


def _evaluate(mdp: MDP, rows: list[_Row], weights: Floats, discount: Any) -> list[Any]:
    with needs_extra("exact"):
        import sympy
        from sympy.polys.matrices import DomainMatrix
    n, firsts = mdp.n_states, mdp.pairs.firsts
    system = sympy.SparseMatrix(n, n + 1, {(state, state): 1 for state in range(n)})
    resting = np.zeros(n, np.bool_)
    if discount == 1:
        # A class that never ends pays nothing, or the floats would have refused it; its value is 0.
        chain = mdp.pairs.under(weights)
        classes = linear.recurrent_classes(chain.matrix)
        resting = (classes >= 0) & ~np.isin(classes, classes[chain.leaks > 0])
    for state in np.flatnonzero(~resting).tolist():
        shares = {
            pair: rational(float(weights[pair])) for pair in range(firsts[state], firsts[state + 1]) if weights[pair]
        }
        for pair, share in shares.items():
            reward, row = rows[pair]
            system[state, n] += share / sum(shares.values()) * reward
            for to, chance in row.items():
                system[state, to] -= share / sum(shares.values()) * chance * discount
    return list(DomainMatrix.from_Matrix(system).to_field().rref()[0][:, n].to_Matrix())
