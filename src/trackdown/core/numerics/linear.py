"""Linear systems of Markov chains, solved without making a sparse one dense, and without losing rare moves.

    totals:  x = rewards + P x          visits:  y = start + y P

LU factors or BiCGSTAB serve while the exit is near. Where it is far, 1 - P loses the digits that matter, and states
are eliminated by sums and products of probabilities alone.

Source: Grassmann, Taksar and Heyman, "Regenerative analysis and steady state distributions for Markov chains" (1985).
"""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Bools, Floats, Ints, Matrix, Sparse, dense
from trackdown.core.errors import InputError
from trackdown.core.running.interrupts import checkpoint

_SMALL = 200
_ITERATIONS = 300
_PATIENCE = 50  # Iterations for each digit gained.
# Ordinary methods lose a digit for each tenfold in the number of moves before the exit. A small system can afford
# elimination sooner than a large one.
_MOST_MOVES_IF_SMALL, _MOST_MOVES = 1e3, 1e8
_MOST_DENSE, _MOST_FILL = 4000, 20_000_000
_NARROW = 200  # Where so few links pass over the average state, the factors are thin.
_THIN: dict[str, Any] = {"panel_size": 1, "relax": 1}  # Such factors have no dense panels to gain from.

# From a right side, and whether to transpose the system, to the solution.
_Solver: TypeAlias = Callable[[Floats, bool], Floats]


class _TooSlowError(Exception):
    """This method would not finish."""


class Absorbing:
    """A chain that is sure to be left: it has the probabilities `moves`, and leaves each state with `exits`.

    The diagonal of `moves` is not read. It is whatever the rest leaves over, so an exit of 1e-17 keeps its digits.

    Attributes
    ----------
    exact
        Whether the exit is so far away that elimination is used, which needs no refinement.
    """

    def __init__(self, moves: Matrix, exits: Floats) -> None:
        moves = _off_diagonal(dense(moves) if len(exits) <= _SMALL else moves)
        self._outflow = moves.sum(axis=1) + exits
        jumps = _divided(moves, self._outflow)
        exits = exits / self._outflow
        self._solver = _ordinary(jumps)
        self.exact = False
        limit = _MOST_MOVES_IF_SMALL if len(exits) <= _SMALL else _MOST_MOVES
        if exits.min(initial=1) * limit >= 1:
            return
        lengths = self._solver(np.ones(len(exits)), False)
        if lengths.min() > 0 and lengths.max() <= limit:
            return
        try:
            self._solver, self.exact = _eliminated(jumps, exits), True
        except _TooSlowError:
            if not (lengths.min() > 0 and lengths.max() < 1e14):
                raise InputError(
                    f"a chain of {len(exits):,} closely linked states is left too rarely to be solved in floating "
                    "point; merge states, or take the rarest moves as impossible"
                ) from None

    def totals(self, rewards: Floats) -> Floats:
        """The expected sum of `rewards` until the exit, from each state."""
        return self._solver(rewards / self._outflow, False) if rewards.any() else np.zeros(len(rewards))

    def visits(self, start: Floats) -> Floats:
        """The expected number of steps spent in each state."""
        return np.maximum(self._solver(start, True), 0) / self._outflow if start.any() else np.zeros(len(start))


def _off_diagonal(moves: Matrix) -> Any:
    if isinstance(moves, np.ndarray):
        return moves - np.diag(moves.diagonal())
    others = moves.copy()
    others.data[others.indices == np.repeat(np.arange(moves.shape[0]), np.diff(moves.indptr))] = 0
    others.eliminate_zeros()
    return others


def _divided(moves: Matrix, divisors: Floats) -> Any:
    if isinstance(moves, np.ndarray):
        return moves / divisors[:, None]
    entries = moves.data / np.repeat(divisors, np.diff(moves.indptr))
    return sparse.csr_array((entries, moves.indices, moves.indptr), moves.shape)


def _ordinary(jumps: Matrix) -> _Solver:
    """Solves with ``I - jumps``. A matrix that rounding has made singular gives NaN or infinities.

    Chains that mix quickly would fill a factorisation, and BiCGSTAB finishes them in a few steps.
    The slow ones, such as grids, are those that factorise cheaply. So the one is tried before the other.
    A chain with few loops is nearly triangular in the right order, and factorises at once.
    """
    from scipy.linalg import lapack

    n = jumps.shape[0]
    if isinstance(jumps, np.ndarray):
        # The transpose needs no exchange of rows, which would spread large values' rounding to unrelated states.
        return _substitution(*lapack.dgetrf((np.eye(n) - jumps).T)[:2])
    matrix = sparse.eye_array(n, format="csr") - jumps
    factors: _Solver | None = None
    narrow = np.abs(jumps.indices - np.repeat(np.arange(n), np.diff(jumps.indptr))).sum() <= _NARROW * n
    if not narrow and (order := _block_triangular_order(jumps)) is not None:
        return _permuted(_factorised(matrix[order][:, order], permc_spec="NATURAL", **_THIN), order)

    def solve(right: Floats, transposed: bool) -> Floats:
        nonlocal factors
        if factors is None:
            if not narrow:
                with np.errstate(all="ignore"), suppress(_TooSlowError):
                    return _krylov(matrix.T if transposed else matrix, right)
            factors = _factorised(matrix, **(_THIN if narrow else {}))
        return factors(right, transposed)

    return solve


def _block_triangular_order(jumps: Sparse) -> Ints | None:
    """The states by their strongly connected components, first to last, if those are small enough for thin factors."""
    from scipy.sparse import csgraph

    labels = csgraph.connected_components(jumps, connection="strong")[1]
    leads_down = (labels[jumps.indices] <= np.repeat(labels, np.diff(jumps.indptr))).all()
    if not leads_down or (np.bincount(labels) ** 2).sum() > _NARROW * len(labels):
        return None
    return np.argsort(-labels, kind="stable")


def _factorised(matrix: Sparse, **options: Any) -> _Solver:
    from scipy.sparse import linalg

    try:
        factors: Any = linalg.splu(sparse.csc_array(matrix), diag_pivot_thresh=0, **options)
    except RuntimeError:
        return lambda right, _: np.full(len(right), np.nan)
    return lambda right, transposed: np.asarray(factors.solve(right, "T" if transposed else "N"))


def _permuted(solver: _Solver, order: Ints) -> _Solver:
    """From the solver of the system whose states are in `order`."""
    back = np.argsort(order)
    return lambda right, transposed: solver(right[order], transposed)[back]


def _substitution(factors: Floats, pivots: Array) -> _Solver:
    """From the LU factors of the transposed matrix."""
    from scipy.linalg import lapack

    return lambda right, transposed: np.asarray(lapack.dgetrs(factors, pivots, right, trans=not transposed)[0])


def _krylov(matrix: Sparse | sparse.csc_array, right: Floats) -> Floats:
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
            raise _TooSlowError

    answer, _ = linalg.bicgstab(matrix, right, x0=start, rtol=1e-15, maxiter=_ITERATIONS, callback=keep_pace)
    if not residual(answer) <= 1e-13 * max(np.abs(answer).max(), 1) < np.inf:
        raise _TooSlowError
    return np.asarray(answer * size)


def _eliminated(moves: Any, exits: Floats) -> _Solver:
    """The elimination of Grassmann, Taksar and Heyman, which never subtracts, and so keeps every digit.

    While the chain is sparse, many states that are not neighbours go in one round.
    """
    rounds = []
    work = 0
    while (
        (n := len(exits)) > _SMALL
        and isinstance(moves, sparse.csr_array)
        and (n > _MOST_DENSE or moves.nnz < n * n / 50)
    ):
        checkpoint()
        work += moves.nnz
        if moves.nnz > _MOST_FILL or work > 20 * _MOST_FILL:
            raise _TooSlowError
        gone, kept = _far_apart(moves)
        outflow = moves[gone].sum(axis=1) + exits[gone]
        into, onward = moves[kept][:, gone], _divided(moves[gone][:, kept], outflow)
        rounds.append((gone, kept, outflow, into, onward))
        exits = exits[kept] + into @ (exits[gone] / outflow)
        moves = _off_diagonal(moves[kept][:, kept] + into @ onward)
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


def _eliminated_in_turn(moves: Floats, exits: Floats) -> _Solver:
    """Crout's order, with the exits as a last column and each pivot as the sum of its row."""
    n, table = len(exits), np.column_stack([moves, exits])
    for k in range(n):
        checkpoint()
        table[k + 1 :, k] += table[k + 1 :, :k] @ table[:k, k]
        table[k, k + 1 :] += table[k, :k] @ table[:k, k + 1 :]
        pivot = table[k, k + 1 :].sum()
        table[k, k + 1 :] /= pivot
        table[k, k] = -pivot
    return _substitution(-table[:, :n].T, np.arange(n, dtype=np.int32))


def among(chain: Sparse, states: Ints) -> Absorbing:
    """The chain for as long as it stays in `states`."""
    outside = np.ones(chain.shape[0])
    outside[states] = 0
    rows = chain[states]
    return Absorbing(rows[:, states], rows @ outside)


def recurrent_classes(chain: Sparse) -> Ints:
    """Number the closed classes from 0; a transient state gets -1."""
    from scipy.sparse import csgraph

    count, components = csgraph.connected_components(chain, connection="strong")
    edges = chain.tocoo()
    closed: Bools = np.ones(count, dtype=np.bool_)
    closed[components[edges.row[components[edges.row] != components[edges.col]]]] = False
    return np.where(closed[components], np.cumsum(closed)[components] - 1, -1)


def class_distributions(chain: Sparse, classes: Ints) -> tuple[Floats, Ints]:
    """The stationary distribution of every closed class, in one vector, and the likeliest state of each."""
    recurrent = np.flatnonzero(classes >= 0)

    def likeliest(weights: Floats) -> Ints:
        ranked = recurrent[np.lexsort((-weights[recurrent], classes[recurrent]))]
        return np.asarray(ranked[np.unique(classes[ranked], return_index=True)[1]])

    # Visits are counted between returns to an anchor. A rare anchor would overflow the counts.
    rough = (classes >= 0).astype(np.float64)
    backwards = dense(chain).T if len(classes) <= _SMALL else chain.T
    for _ in range(min(200, 2 * np.bincount(classes[recurrent]).max())):
        rough = (rough + backwards @ rough) / 2
    anchors = likeliest(rough)
    visits = np.zeros(len(classes))
    visits[anchors] = 1
    others = recurrent[visits[recurrent] == 0]
    if len(others):
        visits[others] = among(chain, others).visits((backwards @ visits)[others])
    visits[recurrent] /= np.bincount(classes[recurrent], visits[recurrent])[classes[recurrent]]
    return visits, likeliest(visits)


def long_run(chain: Matrix, start: Floats) -> Floats:
    """The share of time spent in each state in the long run, from `start`."""
    rows = sparse.csr_array(chain)
    classes = recurrent_classes(rows)
    shares = class_distributions(rows, classes)[0]
    if classes.max() == 0:
        return shares
    transient = np.flatnonzero(classes < 0)
    recurrent = classes >= 0
    arrivals = start + among(rows, transient).visits(start[transient]) @ rows[transient] if len(transient) else start
    shares[recurrent] *= np.bincount(classes[recurrent], arrivals[recurrent])[classes[recurrent]]
    return shares
