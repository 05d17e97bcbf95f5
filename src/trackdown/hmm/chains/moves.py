"""Transitions whose chances change at every step, while the possible moves stay the same."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Ints, Matrix
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
from trackdown.core.numerics.sampling import scan
from trackdown.core.reading import checks
from trackdown.hmm.chains.chain import Chain, Layout
from trackdown.hmm.emissions.evidence import any_faint
from trackdown.hmm.reading.indices import checked_indices


class Moves:
    """The states that each state can go to: `successors` is (states, moves).

    Building a sparse matrix takes longer than filtering with it. `chain` takes microseconds, which suits a
    target that reacts to its hunter.

    >>> Moves([[0, 1], [1, 0]]).chain([[0.9, 0.1], [1, 0]]).matrix().toarray()
    array([[0.9, 0.1],
           [0. , 1. ]])
    """

    def __init__(self, successors: ArrayLike) -> None:
        try:
            given = np.array(successors, order="C")
        except ValueError:
            given = np.empty(0)
        if (
            given.ndim != 2
            or given.dtype.kind not in "iu"
            or not given.size
            or given.min() < 0
            or given.max() >= len(given)
        ):
            raise InputError("successors must be a (states, moves) array of states")
        self.successors: Ints = given.astype(np.intp)
        self.order = np.argsort(self.successors, axis=None, kind="stable")
        self.starts = np.searchsorted(self.successors.ravel()[self.order], np.arange(len(given) + 1)).astype(np.uint64)
        self.sources = (self.order // given.shape[1]).astype(np.uint32)

    def chain(self, chances: ArrayLike) -> Chain:
        """The transition in which each move has its entry of `chances`, for a filter's `predict`."""
        return _Weighted(self, checks.numbers(chances, "chances"))


class _Weighted(Chain):
    def __init__(self, moves: Moves, chances: Floats) -> None:
        if chances.shape != moves.successors.shape:
            raise InputError(f"chances must have shape {moves.successors.shape}, not {chances.shape}")
        checks.normalise_rows(chances, "chances, row {},".format)
        self._moves, self._chances = moves, chances
        self.n_states = len(chances)
        self.n_matrices = 1
        self.varying = False
        self.states = None

    @cached_property
    def stacked(self) -> Matrix:
        rows, slots = np.nonzero(self._chances)
        return sparse.csr_array(
            (self._chances[rows, slots], (rows, self._moves.successors[rows, slots])), (self.n_states,) * 2
        )

    @cached_property
    def onward(self) -> Layout:
        weights = self._chances.take(self._moves.order)
        return Layout(weights, self._moves.starts, self._moves.sources, any_faint(weights))

    def draw(self, states: Array, step: int, rng: np.random.Generator) -> Ints:
        flat = checked_indices(states, self.n_states, "states").ravel()
        drawn = np.empty(flat.size, np.intp)
        _draw_each(self._moves.successors, self._chances, flat, rng.random(flat.size), drawn)
        return drawn.reshape(np.shape(states))


@kernel
def _draw_each(successors: Ints, chances: Floats, states: Ints, uniforms: Floats, drawn: Ints) -> None:
    for k in range(len(states)):
        drawn[k] = successors[states[k], scan(chances[states[k]], uniforms[k])]
