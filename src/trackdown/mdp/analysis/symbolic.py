"""Values as rational functions of the discount. Needs SymPy, from the extra `exact`.

By Cramer's rule a policy's values are polynomials over det(I - discount P), which is positive below discount 1.
So policy iteration can run on the numerators, in integers, and their roots say where the policy must change.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from itertools import groupby, pairwise
from math import lcm
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Ints
from trackdown.core.errors import InputError
from trackdown.core.extras import needs_extra
from trackdown.mdp.analysis.exact import Row, check_digits, exact_rows, links, policy_rows
from trackdown.mdp.analysis.polynomials import RESOLUTION, first_rise
from trackdown.mdp.model.policies import PolicyLike, pair_weights
from trackdown.mdp.model.process import MDP, State

if TYPE_CHECKING:
    from sympy import Expr

# So many states that all lead to each other take about half a minute: for one policy, and for all optimal ones.
_MOST_LINKED, _MOST_LINKED_IF_OPTIMAL = 200, 81


class _Values(NamedTuple):
    """Integer polynomials from the constant upward: one of `numerators` a state, over one `denominator`."""

    numerators: Array
    denominator: Array


def symbolic_values(mdp: MDP, policy: PolicyLike | None = None) -> dict[State, "Expr"]:
    """Each state's value as a function of the discount, for discounts below 1. Needs the extra `exact`.

    Parameters
    ----------
    mdp
        Its own discount plays no part. Each float in it is read as its simplest fraction.
    policy
        Any form that `evaluate` takes. By default the values are optimal, in pieces where the optimal policy changes.

    Returns
    -------
    dict
        A SymPy expression in `Symbol("gamma")` for each state. The pieces are found in exact arithmetic, and their
        ends are rounded to floats.

    Examples
    --------
    >>> symbolic_values(MDP([[[1]]], rewards=[1]))
    {0: -1/(gamma - 1)}
    """
    with needs_extra("exact"):
        import sympy
    rows = exact_rows(mdp)
    chain = policy_rows(mdp, rows, pair_weights(mdp, "uniform" if policy is None else policy))
    if policy is None and len(rows) > mdp.n_states:
        _check_degrees(chain, _MOST_LINKED_IF_OPTIMAL, "give a policy, such as one from `discount_regimes`")
        pieces = list(_optimal_pieces(rows, mdp._pairs.firsts))
    else:
        _check_degrees(chain, _MOST_LINKED, "use `solve_exact` at single discounts")
        pieces = [(_evaluate(chain), 1.0)]
    gamma = sympy.Symbol("gamma")
    ring = sympy.ring([gamma], sympy.ZZ)[0]
    expression = cache(lambda polynomial: polynomial.as_expr())
    denominators = [ring.from_list(values.denominator[::-1].tolist()) for values, _ in pieces]

    def value(state: int) -> Any:
        ratios = [
            (ring.from_list((int(mdp._sign) * values.numerators[state, ::-1]).tolist()).cancel(denominator), high)
            for (values, high), denominator in zip(pieces, denominators, strict=True)
        ]
        ends = [list(same)[-1] for _, same in groupby(ratios, lambda piece: piece[0])]
        branches = [(expression(top) / expression(bottom), high == 1 or gamma <= high) for (top, bottom), high in ends]
        return sympy.Piecewise(*branches, evaluate=False) if len(branches) > 1 else branches[0][0]

    return {name: value(state) for state, name in enumerate(mdp.states)}


def _check_degrees(chain: list[Row], most: int, remedy: str) -> None:
    """A value's degree is the number of states within reach; and its denominator's, that of those on loops."""
    from scipy.sparse import csgraph

    moves = links(chain)
    reaches = csgraph.shortest_path(moves, unweighted=True) < np.inf
    on_loop = (moves.toarray() * reaches.T).any(axis=1)
    if reaches.sum(axis=1) @ reaches[:, on_loop].sum(axis=1) > most**3:
        raise InputError(f"these expressions are too large beyond {most} states that lead to each other; {remedy}")


def _optimal_pieces(rows: list[Row], firsts: Ints) -> Iterator[tuple[_Values, float]]:
    """The values of each optimal policy in turn, with the highest discount at which they hold."""
    options = [range(first, end) for first, end in pairwise(firsts.tolist())]
    choice = [max(own, key=lambda pair: rows[pair][0]) for own in options]
    discount: float | None = RESOLUTION
    while discount is not None and discount < 1:
        values = _evaluate([rows[pair] for pair in choice])
        advantages = _advantages(rows, options, values)
        if (better := _improved(choice, options, advantages, discount)) == choice:
            discount = first_rise(advantages, discount)
            yield values, 1.0 if discount is None or discount == 1 else discount - RESOLUTION
            better = choice if discount is None else _improved(choice, options, advantages, discount)
        choice = better


def _improved(choice: list[int], options: list[range], advantages: Array, discount: float) -> list[int]:
    top, bottom = discount.as_integer_ratio()
    powers = np.arange(advantages.shape[1]).astype(object)
    scores = advantages @ (top**powers * bottom ** powers[::-1])
    best = [max(own, key=scores.__getitem__) for own in options]
    return [new if scores[new] > 0 else old for new, old in zip(best, choice, strict=True)]


def _scale(rows: list[Row]) -> int:
    """What makes all rewards and probabilities whole."""
    return lcm(*(number.denominator for reward, row in rows for number in (reward, *row.values())))


def _advantages(rows: list[Row], options: list[range], values: _Values) -> Array:
    """For each pair, a polynomial with the sign of its advantage."""
    scale = _scale(rows)
    advantages = np.zeros((len(rows), len(values.denominator) + 1), object)
    for state, own in enumerate(options):
        for pair in own:
            reward, row = rows[pair]
            advantages[pair, :-1] = int(scale * reward) * values.denominator - scale * values.numerators[state]
            for to, probability in row.items():
                advantages[pair, 1:] += int(scale * probability) * values.numerators[to]
    return advantages


def _evaluate(rows: list[Row]) -> _Values:
    """The determinant is the characteristic polynomial backwards. Horner's rule gives the numerators from it."""
    from sympy import ZZ
    from sympy.polys.matrices import DomainMatrix

    check_digits(rows)
    n = len(rows)
    scale = _scale([(Fraction(0), row) for _, row in rows])
    unit = lcm(*(reward.denominator for reward, _ in rows))
    moves = {state: {to: ZZ(int(scale * p)) for to, p in row.items()} for state, (_, row) in enumerate(rows) if row}
    determinant = [int(each) for each in DomainMatrix(moves, (n, n), ZZ).charpoly()]
    rewards = np.array([int(unit * reward) for reward, _ in rows], object)
    numerators = np.zeros((n, n + 1), object)
    term = [0] * n
    for power in range(n):
        ahead = [sum(int(p) * term[to] for to, p in moves.get(state, {}).items()) for state in range(n)]
        numerators[:, power] = term = (determinant[power] * rewards + np.array(ahead, object)).tolist()
    denominator = unit * np.array(determinant, object)
    # So far the variable is the discount over `scale`.
    degree = int(np.flatnonzero((numerators != 0).any(axis=0) | (denominator != 0))[-1])
    rescale = scale ** np.arange(degree, -1, -1).astype(object)
    return _Values(numerators[:, : degree + 1] * rescale, denominator[: degree + 1] * rescale)
