"""Solve a Markov chain by taking its states out, with sums and products of probabilities alone.

Source: Grassmann, Taksar and Heyman, "Regenerative analysis and steady state distributions for Markov chains" (1985).
"""

from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Ints, Matrix, Sparse, dense
from trackdown.core.numerics.krylov import Solver, TooSlowError
from trackdown.core.running.interrupts import checkpoint

SMALL = 200
MOST_DENSE, _MOST_FILL = 4000, 20_000_000


def off_diagonal(moves: Matrix) -> Any:
    """The moves to other states."""
    if isinstance(moves, np.ndarray):
        return moves - np.diag(moves.diagonal())
    others = moves.copy()
    others.data[others.indices == np.repeat(np.arange(moves.shape[0]), np.diff(moves.indptr))] = 0
    others.eliminate_zeros()
    return others


def divided(moves: Matrix, divisors: Floats) -> Any:
    """Each row over its divisor."""
    if isinstance(moves, np.ndarray):
        return moves / divisors[:, None]
    entries = moves.data / np.repeat(divisors, np.diff(moves.indptr))
    return sparse.csr_array((entries, moves.indices, moves.indptr), moves.shape)


def substitution(factors: Floats, pivots: Array) -> Solver:
    """From the LU factors of the transposed matrix."""
    from scipy.linalg import lapack

    return lambda right, transposed: np.asarray(lapack.dgetrs(factors, pivots, right, trans=not transposed)[0])


def eliminated(moves: Any, exits: Floats) -> Solver:
    """The elimination of Grassmann, Taksar and Heyman, which never subtracts, and so keeps every digit.

    While the chain is sparse, many states that are not neighbours go in one round.
    """
    rounds = []
    work = 0
    while (
        (n := len(exits)) > SMALL and isinstance(moves, sparse.csr_array) and (n > MOST_DENSE or moves.nnz < n * n / 50)
    ):
        checkpoint()
        work += moves.nnz
        if moves.nnz > _MOST_FILL or work > 20 * _MOST_FILL:
            raise TooSlowError
        gone, kept = _far_apart(moves)
        outflow = moves[gone].sum(axis=1) + exits[gone]
        into, onward = moves[kept][:, gone], divided(moves[gone][:, kept], outflow)
        rounds.append((gone, kept, outflow, into, onward))
        exits = exits[kept] + into @ (exits[gone] / outflow)
        moves = off_diagonal(moves[kept][:, kept] + into @ onward)
    last = _eliminated_in_turn(dense(moves), exits)

    def solve(right: Floats, transposed: bool) -> Floats:
        aside = []
        for gone, kept, outflow, into, onward in rounds:
            aside.append(right[gone] / outflow)
            right = right[kept] + (right[gone] @ onward if transposed else into @ aside[-1])
        answer = last(right, transposed) if len(right) else right
        for gone, kept, outflow, into, onward in reversed(rounds):
            whole = np.empty(len(gone) + len(kept))
            whole[gone] = aside.pop() + (answer @ into / outflow if transposed else onward @ answer)
            whole[kept] = answer
            answer = whole
        return answer

    return solve


def _far_apart(moves: Sparse) -> tuple[Ints, Ints]:
    """The states that would add fewer links than any of their neighbours; and the others."""
    n, edges = moves.shape[0], moves.tocoo()
    fill = np.bincount(edges.row, minlength=n) * np.bincount(edges.col, minlength=n)
    rank = fill + np.random.default_rng(0).permutation(n) / n
    kept = np.zeros(n, np.bool_)
    kept[np.where(rank[edges.row] > rank[edges.col], edges.row, edges.col)] = True
    return np.flatnonzero(~kept), np.flatnonzero(kept)


def _eliminated_in_turn(moves: Floats, exits: Floats) -> Solver:
    """Crout's order, with the exits as a last column and each pivot as the sum of its row."""
    n, table = len(exits), np.column_stack([moves, exits])
    for k in range(n):
        checkpoint()
        table[k + 1 :, k] += table[k + 1 :, :k] @ table[:k, k]
        table[k, k + 1 :] += table[k, :k] @ table[:k, k + 1 :]
        pivot = table[k, k + 1 :].sum()
        table[k, k + 1 :] /= pivot
        table[k, k] = -pivot
    return substitution(-table[:, :n].T, np.arange(n, dtype=np.int32))
