"""Small models in fractions. Needs SymPy, from the extra ``exact``."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from math import lcm

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Sparse
from trackdown.core.errors import InputError
from trackdown.core.extras import needs_extra
from trackdown.mdp.model.policies import PolicyLike, pair_weights
from trackdown.mdp.model.process import MDP, checked
from trackdown.mdp.solvers import total
from trackdown.mdp.solvers.infinite import evaluate, policy_iteration

MAX_STATES = 500
_MOST_WORK = 5e13  # A minute or two.

# A pair's reward to maximise, and the chance of each state after it.
Row = tuple[Fraction, dict[int, Fraction]]


@dataclass(frozen=True)
class ExactSolution:
    """Fractions by name: ``values[state]``, ``q[state][action]``, and the best actions as ``best[state]``."""

    values: dict[Hashable, Fraction]
    q: dict[Hashable, dict[Hashable, Fraction]]
    best: dict[Hashable, list[Hashable]]

    def __repr__(self) -> str:
        shown = ", ".join(f"{state!r}: {value}" for state, value in list(self.values.items())[:6])
        return f"ExactSolution({shown}{', ...' * (len(self.values) > 6)})"


def solve_exact(mdp: MDP, policy: PolicyLike | None = None) -> ExactSolution:
    """The optimal values, or those of a policy, with no rounding. Each float is read as its simplest fraction."""
    rows = exact_rows(mdp)
    discount = rational(mdp.discount)
    if discount == 1:  # One that is nearly 1 is not meant as 1.
        discount = Fraction(mdp.discount)
    firsts = mdp._pairs.firsts.tolist()
    # Floats find the policy, or nearly, and refuse what is unbounded. Fractions have the last word.
    rough = policy_iteration(mdp, tolerance=1e300) if policy is None else evaluate(mdp, policy, tolerance=1e300)
    weights = pair_weights(mdp, rough if policy is None else policy)
    own = [range(first, end) for first, end in pairwise(firsts)]
    improved = True
    while improved:
        values = _evaluate(mdp, rows, weights, discount)
        q = [reward + discount * sum(chance * values[to] for to, chance in row.items()) for reward, row in rows]
        improved = False
        for state, options in enumerate(own if policy is None else []):
            if q[best := max(options, key=q.__getitem__)] > values[state]:
                weights[options], weights[best], improved = 0, 1, True
    sign = int(mdp._sign)
    by_name = [
        {mdp.actions[mdp._pair_actions[k]]: q[k] for k in options if mdp._pair_actions[k] >= 0} for options in own
    ]
    return ExactSolution(
        {state: sign * value for state, value in zip(mdp.states, values, strict=True)},
        {state: {a: sign * v for a, v in scores.items()} for state, scores in zip(mdp.states, by_name, strict=True)},
        {
            state: [a for a, v in scores.items() if v == max(scores.values())]
            for state, scores in zip(mdp.states, by_name, strict=True)
        },
    )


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


def exact_rows(mdp: MDP) -> list[Row]:
    """The model's pairs in fractions."""
    if checked(mdp).n_states > MAX_STATES:
        raise InputError(f"exact answers are for up to {MAX_STATES} states, and this model has {mdp.n_states}")
    outcomes, rows = mdp._outcomes, []
    for pair, (first, end) in enumerate(pairwise(outcomes.starts)):
        reward = Fraction(0) if first < end else rational(float(mdp._pairs.rewards[pair]))
        row: dict[int, Fraction] = defaultdict(Fraction)
        for entry, probability in _distribution(outcomes.chances, first, end).items():
            reward += probability * rational(mdp._sign * float(outcomes.rewards[entry]))
            if not outcomes.ends[entry]:
                row[int(outcomes.successors[entry])] += probability
        rows.append((reward, row))
    return rows


def policy_rows(mdp: MDP, rows: list[Row], weights: Floats) -> list[Row]:
    """One row a state, for the policy that takes each pair with its weight."""
    mixed = []
    for first, end in pairwise(mdp._pairs.firsts):
        reward = Fraction(0)
        row: dict[int, Fraction] = defaultdict(Fraction)
        for pair, share in _distribution(weights, first, end).items():
            reward += share * rows[pair][0]
            for to, probability in rows[pair][1].items():
                row[to] += share * probability
        mixed.append((reward, row))
    return mixed


def links(rows: list[Row]) -> Sparse:
    """Which states follow which, given one row a state."""
    starts = np.cumsum([0, *(len(row) for _, row in rows)], dtype=np.int32)
    columns = np.array([to for _, row in rows for to in row], np.int32)
    return sparse.csr_array((np.ones(len(columns)), columns, starts), (len(rows),) * 2)


def check_digits(rows: list[Row]) -> None:
    """Refuse a chain whose fractions grow too long. Among states that lead to each other, their digits add up."""
    from scipy.sparse import csgraph

    groups = csgraph.connected_components(links(rows), connection="strong")[1]
    bits = np.bincount(groups, [lcm(*(p.denominator for p in row.values())).bit_length() for _, row in rows])
    entries = np.bincount(groups, [len(row) for _, row in rows])
    if (np.bincount(groups) * entries * bits**2).sum() > _MOST_WORK:
        raise InputError(
            f"the exact values would have about {0.3 * bits.max():,.0f} digits, and take too long; "
            "round the probabilities to fewer digits, or use `solve`"
        )


def _distribution(probabilities: Floats, first: int, end: int) -> dict[int, Fraction]:
    """Those in a range that are not 0, by index. The largest is what the others leave, since it is rounded most."""
    exact = {index: rational(each) for index, each in enumerate(probabilities[first:end].tolist(), first) if each}
    if exact:
        exact[max(exact, key=exact.__getitem__)] += 1 - sum(exact.values())
    return exact


def _evaluate(mdp: MDP, rows: list[Row], weights: Floats, discount: Fraction) -> list[Fraction]:
    with needs_extra("exact"):
        from sympy import QQ
        from sympy.polys.matrices import DomainMatrix
    n = mdp.n_states
    resting = np.zeros(n, np.bool_)
    if discount == 1:
        # A class that never ends pays nothing, or the floats would have refused it; its value is 0.
        resting = total.closed_loops(mdp._pairs.under(weights), np.arange(n)) >= 0
    check_digits(chain := policy_rows(mdp, rows, weights))
    system = {}
    for state, (reward, row) in enumerate(chain):
        entries = {} if resting[state] else {to: -discount * p for to, p in row.items()} | {n: reward}
        entries[state] = entries.get(state, Fraction(0)) + 1
        system[state] = {column: QQ(*entry.as_integer_ratio()) for column, entry in entries.items() if entry}
    solved = DomainMatrix(system, (n, n + 1), QQ).rref()[0][:, n].to_list_flat()
    return [Fraction(int(each.numerator), int(each.denominator)) for each in solved]
