"""Linear systems of Markov chains, solved without making a sparse one dense, and without losing rare moves.

    totals:  x = rewards + P x          visits:  y = start + y P

LU factors or BiCGSTAB serve while the exit is near. Where it is far, 1 - P loses the digits that matter, and states
are eliminated by sums and products of probabilities alone. A large chain that mixes quickly has too many links for
that, and is cut at its returns to one state.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Floats, Ints, Matrix, Sparse, dense
from trackdown.core.errors import InputError
from trackdown.core.numerics.elimination import MOST_DENSE, SMALL, divided, eliminated, off_diagonal, substitution
from trackdown.core.numerics.krylov import Solver, TooSlowError, bicgstab, regenerative

# Ordinary methods lose a digit for each tenfold in the number of moves before the exit. A small system can afford
# elimination sooner than a large one.
_MOST_MOVES_IF_SMALL, _MOST_MOVES = 1e3, 1e8
_MOST_MOVES_TO_REFINE = 1e18
_MIXING_STEPS = 30
_NARROW = 200  # Where so few links pass over the average state, the factors are thin.
_THIN: dict[str, Any] = {"panel_size": 1, "relax": 1}  # Such factors have no dense panels to gain from.


class Absorbing:
    """A chain that is sure to be left: it has the probabilities `moves`, and leaves each state with `exits`.

    The diagonal of `moves` is not read. It is whatever the rest leaves over, so an exit of 1e-17 keeps its digits.

    Attributes
    ----------
    exact
        Whether the exit is so far away that a method without subtraction is used, which refinement would spoil.
    """

    def __init__(self, moves: Matrix, exits: Floats) -> None:
        moves = off_diagonal(dense(moves) if len(exits) <= SMALL else moves)
        self._outflow = moves.sum(axis=1) + exits
        jumps = divided(moves, self._outflow)
        exits = exits / self._outflow
        self._solver = _ordinary(jumps, exits)
        self.exact = False
        limit = _MOST_MOVES_IF_SMALL if len(exits) <= SMALL else _MOST_MOVES
        if exits.min(initial=1) * limit >= 1:
            return
        lengths = self._solver(np.ones(len(exits)), False)
        if lengths.min() > 0 and lengths.max() <= limit:
            return
        if cut := _cut(jumps, exits):
            self._solver, self.exact = cut, bool(cut(np.ones(len(exits)), False).max() > _MOST_MOVES_TO_REFINE)
            return
        try:
            self._solver, self.exact = eliminated(jumps, exits), True
        except TooSlowError:
            if not (lengths.min() > 0 and lengths.max() < 1e14):
                raise InputError(
                    f"a chain of {len(exits):,} closely linked states is left too rarely to be solved in floating "
                    "point, where the limit is about 1e14 steps; merge states, or take the rarest moves as impossible"
                ) from None

    def totals(self, rewards: Floats) -> Floats:
        """The expected sum of `rewards` until the exit, from each state."""
        return self._solver(rewards / self._outflow, False) if rewards.any() else np.zeros(len(rewards))

    def visits(self, start: Floats) -> Floats:
        """The expected number of steps spent in each state."""
        return np.maximum(self._solver(start, True), 0) / self._outflow if start.any() else np.zeros(len(start))


def _ordinary(jumps: Matrix, exits: Floats) -> Solver:
    """Solves with ``I - jumps``. A matrix that rounding has made singular gives NaN or infinities.

    Chains that mix quickly would fill a factorisation, and BiCGSTAB finishes them in a few steps.
    The slow ones, such as grids, are those that factorise cheaply. So the one is tried before the other.
    A chain with few loops is nearly triangular in the right order, and factorises at once.
    """
    from scipy.linalg import lapack

    n = jumps.shape[0]
    if isinstance(jumps, np.ndarray):
        # The transpose needs no exchange of rows, which would spread large values' rounding to unrelated states.
        return substitution(*lapack.dgetrf((np.eye(n) - jumps).T)[:2])
    matrix = sparse.eye_array(n, format="csr") - jumps
    factors: Solver | None = None
    narrow = _is_narrow(jumps)
    if not narrow and (order := _block_triangular_order(jumps)) is not None:
        return _permuted(_factorised(matrix[order][:, order], permc_spec="NATURAL", **_THIN), order)

    def solve(right: Floats, transposed: bool) -> Floats:
        nonlocal factors
        if factors is None:
            if not narrow:
                with np.errstate(all="ignore"), suppress(TooSlowError):
                    return bicgstab(matrix.T if transposed else matrix, right)
            factors = _factorised(matrix, **_THIN) if narrow else _cut(jumps, exits) or _factorised(matrix)
        return factors(right, transposed)

    return solve


def _is_narrow(jumps: Sparse) -> bool:
    n = jumps.shape[0]
    return bool(np.abs(jumps.indices - np.repeat(np.arange(n), np.diff(jumps.indptr))).sum() <= _NARROW * n)


def _cut(jumps: Matrix, exits: Floats) -> Solver | None:
    """For a large chain that mixes quickly and is left rarely, a solver that cuts it at its likeliest state.

    The states that never lead back there are a chain of their own, so that their tiny visits keep their digits.
    """
    from scipy.sparse import csgraph

    if isinstance(jumps, np.ndarray) or len(exits) <= MOST_DENSE or _is_narrow(jumps):
        return None
    shares: Floats = np.ones(len(exits))
    for _ in range(_MIXING_STEPS):
        shares = shares @ jumps
    if not shares @ exits * _MOST_MOVES < 100 * shares.sum():
        return None
    before = np.zeros(len(exits), np.bool_)
    before[csgraph.breadth_first_order(jumps.T, int(shares.argmax()), return_predecessors=False)] = True
    after = ~before
    onward = jumps[before][:, after]
    try:
        first = regenerative(jumps[before][:, before], exits[before] + onward.sum(axis=1), int(shares[before].argmax()))
    except TooSlowError:
        return None
    if before.all():
        return first
    rest = Absorbing(jumps[after][:, after], exits[after])

    def solve(right: Floats, transposed: bool) -> Floats:
        answer = np.empty(len(right))
        if transposed:
            answer[before] = first(right[before], True)
            answer[after] = rest.visits(right[after] + answer[before] @ onward)
        else:
            answer[after] = rest.totals(right[after])
            answer[before] = first(right[before] + onward @ answer[after], False)
        return answer

    return solve


def _block_triangular_order(jumps: Sparse) -> Ints | None:
    """The states by their strongly connected components, first to last, if those are small enough for thin factors."""
    from scipy.sparse import csgraph

    labels = csgraph.connected_components(jumps, connection="strong")[1]
    leads_down = (labels[jumps.indices] <= np.repeat(labels, np.diff(jumps.indptr))).all()
    if not leads_down or (np.bincount(labels) ** 2).sum() > _NARROW * len(labels):
        return None
    return np.argsort(-labels, kind="stable")


def _factorised(matrix: Sparse, **options: Any) -> Solver:
    from scipy.sparse import linalg

    try:
        factors: Any = linalg.splu(sparse.csc_array(matrix), diag_pivot_thresh=0, **options)
    except RuntimeError:
        return lambda right, _: np.full(len(right), np.nan)
    return lambda right, transposed: np.asarray(factors.solve(right, "T" if transposed else "N"))


def _permuted(solver: Solver, order: Ints) -> Solver:
    """From the solver of the system whose states are in `order`."""
    back = np.argsort(order)
    return lambda right, transposed: solver(right[order], transposed)[back]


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
    backwards = dense(chain).T if len(classes) <= SMALL else chain.T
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
