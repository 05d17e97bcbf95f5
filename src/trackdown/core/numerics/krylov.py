"""Large chains that mix quickly, which would fill a factorisation, and which BiCGSTAB finishes in a few steps.

If such a chain is left rarely, its system is all but singular. Cut into cycles at each return to one state, it is not:

    x = (the rewards until the first return) + (the probability of a return) (a cycle's rewards) / (its chance to exit)

This is the formula of Sherman and Morrison, with a denominator that is a sum, and so keeps its digits.
"""

from collections.abc import Callable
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
    """The solution, to rounding, or `TooSlowError`. The method is van der Vorst's (1992)."""
    size = float(np.abs(right).max()) or 1.0
    right = right / size
    if not right.any():
        return right
    # A start with every component set keeps BiCGSTAB from breaking down on a sparse right side.
    alone = abs(matrix) @ np.ones(len(right)) == 1
    answer = np.where(alone, right, np.random.default_rng(0).random(len(right)))

    def error() -> float:
        return float(np.abs(matrix @ answer - right).max())

    residual = shadow = direction = right - matrix @ answer
    first_error, target, rho = error(), 1e-30 * _dot(right, right), _dot(residual, residual)
    for iteration in range(1, _ITERATIONS + 1):
        checkpoint()
        of_direction = matrix @ direction
        if not (rho and (overlap := _dot(shadow, of_direction))):
            break
        alpha = rho / overlap
        residual = residual - alpha * of_direction
        of_residual = matrix @ residual
        omega = _dot(of_residual, residual) / (_dot(of_residual, of_residual) or 1.0)
        answer += alpha * direction + omega * residual
        residual -= omega * of_residual
        if not (omega and _dot(residual, residual) > target):
            break
        digits, between_checks = divmod(iteration, _PATIENCE)
        if not between_checks and error() > max(first_error / 10**digits, 1e-11):
            raise TooSlowError
        previous, rho = rho, _dot(shadow, residual)
        direction = residual + rho / previous * alpha / omega * (direction - omega * of_direction)
    if not error() <= 1e-13 * max(np.abs(answer).max(), 1) < np.inf:
        raise TooSlowError
    return np.asarray(answer * size)


def _dot(left: Floats, right: Floats) -> float:
    """Without BLAS, whose threads wait for each other on a busy machine. That is what slows SciPy's BiCGSTAB."""
    return float(np.einsum("i,i->", left, right))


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
