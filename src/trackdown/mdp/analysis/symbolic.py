"""Values as rational functions of the discount: the polynomials of `parametric`, as SymPy expressions."""

from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from trackdown.core.errors import InputError
from trackdown.core.extras import needs_extra
from trackdown.mdp.analysis import parametric
from trackdown.mdp.analysis.exact import Row, exact_rows, links, policy_rows
from trackdown.mdp.model.policies import PolicyLike, pair_weights
from trackdown.mdp.model.process import MDP, State

if TYPE_CHECKING:
    from sympy import Expr

# So many states that all lead to each other take about half a minute: for one policy, and for all optimal ones.
_MOST_LINKED, _MOST_LINKED_IF_OPTIMAL = 200, 81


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
        pieces = [(each.values, each.high) for each in parametric.optimal_pieces(rows, mdp._pairs.firsts)]
    else:
        _check_degrees(chain, _MOST_LINKED, "use `solve_exact` at single discounts")
        pieces = [(parametric.policy_values(chain), 1.0)]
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
