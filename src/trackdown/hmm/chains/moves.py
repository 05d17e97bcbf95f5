"""Transitions whose probabilities change at every step, while the possible moves stay the same."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from trackdown.core.arrays import CSR, Floats, Ints, Matrix, frozen
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
from trackdown.core.numerics.sampling import scan
from trackdown.core.reading import checks
from trackdown.hmm.chains.chain import Chain
from trackdown.hmm.chains.layout import NO_PADDING, Layout, Transitions
from trackdown.hmm.inference.packed import has_tiny
from trackdown.hmm.reading.indices import are_states


class Moves:
    """The moves that are possible, from which `chain` makes a transition in microseconds.

    Building a sparse matrix takes longer than filtering with it, which matters for a target that reacts to its hunter.

    Parameters
    ----------
    successors : (states, moves) array of int
        The state to which each move leads.

    Examples
    --------
    >>> Moves([[0, 1], [1, 0]]).chain([[0.9, 0.1], [1, 0]]).matrix().toarray()
    array([[0.9, 0.1],
           [0. , 1. ]])
    """

    def __init__(self, successors: ArrayLike) -> None:
        try:
            given = np.array(successors, order="C")
        except ValueError:
            given = np.empty(0)
        if given.ndim != 2 or not are_states(given, len(given)):
            raise InputError("successors must be a (states, moves) array of states")
        n_states, n_moves = given.shape
        self._successors: Ints = given.astype(np.intp)
        # The kernels want the moves by the state that they lead into.
        self._order = np.argsort(self._successors, axis=None, kind="stable")
        targets = self._successors.ravel()[self._order]
        self._indptr = np.searchsorted(targets, np.arange(n_states + 1)).astype(np.uint64)
        self._sources = (self._order // n_moves).astype(np.uint32)

    def chain(self, probabilities: ArrayLike) -> Chain:
        """Give each move a probability.

        Parameters
        ----------
        probabilities : (states, moves)
            Each row sums to 1.

        Returns
        -------
        Chain
            For a filter's `predict`, or a model. Moves that lead to one state add up.
        """
        table = checks.numbers(probabilities, "probabilities")
        if table.shape != self._successors.shape:
            raise InputError(f"probabilities must have shape {self._successors.shape}, not {table.shape}")
        checks.normalise_rows(table, "probabilities, row {},".format)
        return Chain._of(_MovesLayout(self, table))

    def __repr__(self) -> str:
        return "Moves({} states, {} moves)".format(*self._successors.shape)


class _MovesLayout(Layout):
    """Predicts and draws without ever building the matrix."""

    def __init__(self, moves: Moves, probabilities: Floats) -> None:
        self._moves, self._probabilities = moves, probabilities
        self.varying = False
        self.n_states = len(probabilities)
        self.n_matrices = 1

    @cached_property
    def stacked(self) -> Matrix:  # type: ignore[override]
        states, moves = np.nonzero(self._probabilities)
        places = states, self._moves._successors[states, moves]
        return frozen(sparse.csr_array((self._probabilities[states, moves], places), (self.n_states, self.n_states)))

    @cached_property
    def for_predicting(self) -> Transitions:
        moves = self._moves
        data = self._probabilities.take(moves._order)
        return Transitions(CSR(moves._indptr, moves._sources, data), NO_PADDING, False, False, has_tiny(data))

    def draw(self, states: Ints, step: int, rng: np.random.Generator) -> Ints:
        drawn = np.empty(states.size, np.intp)
        _draw_each(self._moves._successors, self._probabilities, states.ravel(), rng.random(states.size), drawn)
        return drawn.reshape(states.shape)


@kernel(work=lambda successors, probabilities, states, *_: len(states) * successors.shape[1])
def _draw_each(successors: Ints, probabilities: Floats, states: Ints, uniforms: Floats, drawn: Ints) -> None:
    for k in range(len(states)):
        move = scan(probabilities[states[k]], uniforms[k])
        drawn[k] = successors[states[k], move]
