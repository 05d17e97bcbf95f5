"""Linear systems of Markov chains, solved without making a sparse one dense."""

from contextlib import suppress
from itertools import count

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Bools, Floats, Ints, Matrix, Sparse, dense

_SMALL = 200
_ITERATIONS = 300
_PATIENCE = 50  # Iterations for each digit gained.


class _TooSlowError(Exception):
    """At this pace the iterations will run out."""


def solve(matrix: Matrix, right: Floats, *, guess: Floats | None = None) -> Floats:
    """``inverse(matrix) @ right`` for a vector, to about the precision that the matrix allows.

    Chains that mix quickly would fill a factorisation, and BiCGSTAB finishes them in a few steps.
    The slow ones, such as grids, are those that factorise cheaply. So the one is tried before the other.
    """
    from scipy.sparse import linalg

    if not right.any():
        return np.zeros(len(right))
    if isinstance(matrix, np.ndarray) or len(right) <= _SMALL:
        return np.asarray(np.linalg.solve(dense(matrix), right), dtype=np.float64)
    size = float(np.abs(right).max())
    # A start with every component set keeps BiCGSTAB from breaking down on a sparse right side.
    start = np.random.default_rng(0).random(len(right)) * size if guess is None else guess
    iterations = count(1)

    def residual(answer: Floats) -> float:
        return float(np.abs(matrix @ answer - right).max())

    def keep_pace(answer: Floats) -> None:
        digits, between_checks = divmod(next(iterations), _PATIENCE)
        if not between_checks and residual(answer) > max(residual(start) / 10**digits, 1e-11 * size):
            raise _TooSlowError

    with np.errstate(all="ignore"), suppress(_TooSlowError):
        answer: Floats
        answer, _ = linalg.bicgstab(matrix, right, x0=start, rtol=1e-15, maxiter=_ITERATIONS, callback=keep_pace)
        if residual(answer) <= 1e-13 * max(np.abs(answer).max(), size) < np.inf:
            return answer
    return np.asarray(linalg.splu(sparse.csc_array(matrix)).solve(right))


def outflow(chain: Sparse, among: Array) -> Sparse:
    """``I - chain`` on the states `among`. Its diagonal is summed, not subtracted, so rare exits keep their digits."""
    moves = sparse.csr_array(chain - sparse.diags_array(chain.diagonal()))
    return sparse.csr_array(sparse.diags_array(moves.sum(axis=1)) - moves)[among][:, among]


def recurrent_classes(chain: Sparse) -> Ints:
    """Number the closed classes from 0; a transient state gets -1."""
    from scipy.sparse import csgraph

    count, components = csgraph.connected_components(chain, connection="strong")
    edges = chain.tocoo()
    closed: Bools = np.ones(count, dtype=np.bool_)
    closed[components[edges.row[components[edges.row] != components[edges.col]]]] = False
    return np.where(closed[components], np.cumsum(closed)[components] - 1, -1)


def class_distributions(chain: Sparse, classes: Ints) -> tuple[Floats, Ints]:
    """The stationary distribution of every closed class, in one vector, and one likely state of each."""
    recurrent = np.flatnonzero(classes >= 0)
    # Visits are counted between returns to an anchor. A rare anchor would overflow the counts.
    rough = (classes >= 0).astype(np.float64)
    for _ in range(200):
        rough = (rough + rough @ chain) / 2
    ranked = recurrent[np.lexsort((-rough[recurrent], classes[recurrent]))]
    anchors = ranked[np.unique(classes[ranked], return_index=True)[1]]
    others = np.setdiff1d(recurrent, anchors)
    visits = np.zeros(len(classes))
    visits[anchors] = 1
    visits[others] = np.maximum(solve(outflow(chain, others).T, (visits @ chain)[others]), 0)
    visits[recurrent] /= np.bincount(classes[recurrent], visits[recurrent])[classes[recurrent]]
    return visits, anchors


def long_run(chain: Matrix, start: Floats) -> Floats:
    """The share of time spent in each state in the long run, from `start`."""
    rows = sparse.csr_array(chain)
    classes = recurrent_classes(rows)
    shares = class_distributions(rows, classes)[0]
    if classes.max() == 0:
        return shares
    transient = np.flatnonzero(classes < 0)
    recurrent = classes >= 0
    arrivals = start + solve(outflow(rows, transient).T, start[transient]) @ rows[transient]
    shares[recurrent] *= np.bincount(classes[recurrent], arrivals[recurrent])[classes[recurrent]]
    return shares
