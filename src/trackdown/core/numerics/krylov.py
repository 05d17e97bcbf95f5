"""Large chains that mix quickly, which would fill a factorisation, and which BiCGSTAB finishes in a few steps.

If such a chain is left rarely, its system is all but singular. Cut into cycles at each return to one state, it is not:

    x = (the rewards until the first return) + (the probability of a return) (a cycle's rewards) / (its chance to exit)

This is the formula of Sherman and Morrison, with a denominator that is a sum, and so keeps its digits.
"""

from collections.abc import Callable
from itertools import count
from typing import TypeAlias

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Sparse
from trackdown.core.running.interrupts import checkpoint

_ITERATIONS = 300
_PATIENCE = 50  # Iterations for each digit gained.
# BiCGSTAB's error is a share of the largest entry, so an entry below this share has lost too many digits.
_FAINT = 1e-4
_LONGEST_CYCLE = 1e8

# From a right side, and whether to transpose the system, to the solution.
Solver: TypeAlias = Callable[[Floats, bool], Floats]


class TooSlowError(Exception):
    """This method would not finish."""


def bicgstab(matrix: Sparse | sparse.csc_array, right: Floats) -> Floats:
    """The solution, to rounding, or `TooSlowError`."""
    from scipy.sparse import linalg

    size = float(np.abs(right).max()) or 1.0
    right = right / size  # SciPy's test for a breakdown is absolute.
    # A start with every component set keeps BiCGSTAB from breaking down on a sparse right side.
    alone = abs(matrix) @ np.ones(len(right)) == 1
    start = np.where(alone, right, np.random.default_rng(0).random(len(right)))
    iterations = count(1)

    def residual(answer: Floats) -> float:
        return float(np.abs(matrix @ answer - right).max())

    def keep_pace(answer: Floats) -> None:
        checkpoint()
        digits, between_checks = divmod(next(iterations), _PATIENCE)
        if not between_checks and residual(answer) > max(residual(start) / 10**digits, 1e-11):
            raise TooSlowError

    answer, _ = linalg.bicgstab(matrix, right, x0=start, rtol=1e-15, maxiter=_ITERATIONS, callback=keep_pace)
    if not residual(answer) <= 1e-13 * max(np.abs(answer).max(), 1) < np.inf:
        raise TooSlowError
    return np.asarray(answer * size)


def regenerative(jumps: Sparse, exits: Floats, anchor: int) -> Solver:
    """Solves with ``I - jumps``, by cycles from the state `anchor`. Raises `TooSlowError` if those are no easier."""
    from scipy.sparse import linalg

    n = len(exits)
    at_anchor = (np.arange(n) == anchor).astype(np.float64)
    matrix = sparse.eye_array(n, format="csr") - jumps @ sparse.diags_array(1 - at_anchor, format="csr")
    with np.errstate(all="ignore"):
        lengths = bicgstab(matrix, np.ones(n))
        returns, visits = bicgstab(matrix, jumps @ at_anchor), bicgstab(matrix.T, at_anchor)
    leaving = float(visits @ exits)
    if not 0 < lengths.min() <= lengths.max() <= _LONGEST_CYCLE:
        raise TooSlowError
    if not (returns.min() > _FAINT and leaving > _FAINT * exits.max()):
        raise TooSlowError

    def solve(right: Floats, transposed: bool) -> Floats:
        system, spread, weights = (matrix.T, visits, returns) if transposed else (matrix, returns, visits)
        try:
            with np.errstate(all="ignore"):
                first = bicgstab(system, right)
        except TooSlowError:
            first = linalg.spsolve(system, right)
        return np.asarray(first + spread * (weights @ right / leaving))

    return solve
