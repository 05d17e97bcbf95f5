"""Policy iteration in fractions, for small models. Needs SymPy, from the extra `exact`.

Floats find the optimal policy, or nearly. Its linear system is then solved exactly, and it is improved until no
action's exact value is greater.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from math import inf, lcm, nextafter
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Ints, Sparse, frozen
from trackdown.core.display.notebook import Tabular
from trackdown.core.errors import InputError
from trackdown.core.extras import needs_extra
from trackdown.mdp.model.policies import PolicyLike, pair_weights
from trackdown.mdp.model.process import MDP, Action, State, checked
from trackdown.mdp.solvers import total
from trackdown.mdp.solvers.infinite import evaluate, policy_iteration
from trackdown.mdp.solvers.solution import policy_frame

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_STATES = 500
_MOST_WORK = 5e13  # A minute or two.

# A pair's reward to maximise, and the probability of each state after it.
Row = tuple[Fraction, dict[int, Fraction]]


@dataclass(frozen=True)
class ExactSolution(Tabular):
    """Values as fractions, by name. Call it with a state to get the action by name, or None if the state is terminal.

    Attributes
    ----------
    values
        `values[state]` is the optimal value, or cost, or that of the policy that was given.
    q
        `q[state][action]` is the value of taking that action first.
    best
        `best[state]` lists the actions that tie for the best `q`.
    mdp
        The model that was solved.
    policy : (states,)
        The indices of optimal actions, or of the given policy's likeliest ones; -1 in terminal states.
    converged
        Always true.
    """

    values: dict[State, Fraction]
    q: dict[State, dict[Action, Fraction]]
    best: dict[State, list[Action]]
    mdp: MDP = field(compare=False)
    policy: Ints = field(compare=False)
    converged: bool = True

    def __call__(self, state: State) -> Action:
        action = self.policy[self.mdp.states.index(state)]
        return None if action < 0 else self.mdp.actions[action]

    def value(self, state: State) -> Fraction:
        """The value of a state, by name."""
        return self.values[self.mdp.states[self.mdp.states.index(state)]]

    @property
    def lower(self) -> float:
        """The value, or cost, of the model's `start`, rounded down to a float."""
        exact = self._start_value()
        return float(exact) if float(exact) <= exact else nextafter(exact, -inf)

    @property
    def upper(self) -> float:
        """The value, or cost, of the model's `start`, rounded up to a float."""
        exact = self._start_value()
        return float(exact) if float(exact) >= exact else nextafter(exact, inf)

    def _start_value(self) -> Fraction:
        start = _distribution(self.mdp.start, 0, self.mdp.n_states)
        return sum((share * self.values[self.mdp.states[state]] for state, share in start.items()), Fraction(0))

    def to_frame(self) -> "DataFrame":
        """A row for each state, with its `value` as a fraction, and its `action`."""
        return policy_frame(self.mdp, self.policy, value=list(self.values.values()))

    def __repr__(self) -> str:
        shown = ", ".join(f"{state!r}: {value}" for state, value in list(self.values.items())[:6])
        return f"ExactSolution({shown}{', ...' * (len(self.values) > 6)})"


def solve_exact(mdp: MDP, policy: PolicyLike | None = None) -> ExactSolution:
    """The optimal values, or those of a policy, with no rounding. Needs the extra `exact`.

    Parameters
    ----------
    mdp
        With up to 500 states. Each float in it is read as its simplest fraction.
    policy
        Any form that `evaluate` takes. By default, the optimal one.

    Returns
    -------
    ExactSolution

    Examples
    --------
    >>> solve_exact(MDP([[[1]]], rewards=[1], discount=0.7)).values
    {0: Fraction(10, 3)}
    """
    rows = exact_rows(mdp)
    discount = rational(mdp.discount)
    if discount == 1:  # One that is nearly 1 is not meant as 1.
        discount = Fraction(mdp.discount)
    firsts = mdp._pairs.firsts.tolist()
    # Floats find the policy, or nearly, and refuse what is unbounded. Fractions have the last word.
    rough = policy_iteration(mdp, tolerance=1e300) if policy is None else evaluate(mdp, policy, tolerance=1e300)
    weights = pair_weights(mdp, rough if policy is None else policy)
    own = [range(first, end) for first, end in pairwise(firsts)]
    while True:
        values = _evaluate(mdp, rows, weights, discount)
        q = [reward + discount * sum(p * values[to] for to, p in row.items()) for reward, row in rows]
        if policy is not None or not _improve(weights, own, q, values):
            return _by_name(mdp, own, values, q, weights)


def _improve(weights: Floats, own: list[range], q: list[Fraction], values: list[Fraction]) -> bool:
    """Switch each state to its best pair, where that is strictly better. Returns whether any switched."""
    improved = False
    for state, options in enumerate(own):
        best = max(options, key=q.__getitem__)
        if q[best] > values[state]:
            weights[options] = 0
            weights[best] = 1
            improved = True
    return improved


def _by_name(mdp: MDP, own: list[range], values: list[Fraction], q: list[Fraction], weights: Floats) -> ExactSolution:
    sign = int(mdp._sign)
    named_values, named_q, best = {}, {}, {}
    for state, value, options in zip(mdp.states, values, own, strict=True):
        scores = {mdp.actions[mdp._pair_actions[pair]]: q[pair] for pair in options if mdp._pair_actions[pair] >= 0}
        highest = max(scores.values(), default=None)
        named_values[state] = sign * value
        named_q[state] = {action: sign * score for action, score in scores.items()}
        best[state] = [action for action, score in scores.items() if score == highest]
    return ExactSolution(named_values, named_q, best, mdp, frozen(mdp._pair_actions[mdp._pairs.best(weights)]))


@lru_cache(1024)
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
        for entry, probability in _distribution(outcomes.probabilities, first, end).items():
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
