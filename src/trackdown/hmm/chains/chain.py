"""A Markov chain: transition matrices that have been checked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from trackdown.core.arrays import Ints, Matrix, frozen
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.core.reading.inputs import TableLike
from trackdown.hmm.chains.layout import Layout
from trackdown.hmm.reading.indices import checked_indices
from trackdown.hmm.reading.labelling import axis_labels, depth, is_plain, plain_distributions, reordering


class Chain:
    """Transition probabilities that are checked once, and do not change.

    Build one to share a matrix among several models, or to reuse it in many calls of a filter's `predict`.

    Parameters
    ----------
    transition : (states, states), dense or SciPy sparse
        Indexed [from, to]. For a time-varying chain, a list or array of one matrix or `Chain` a step.
    states : Labels, optional
        A model's `states`. Labelled matrices are read by these, or else by their own labels.

    Examples
    --------
    >>> Chain([[0.9, 0.1], [0.5, 0.5]])
    Chain(2 states)
    """

    def __init__(self, transition: TableLike | Sequence[TableLike], *, states: Labels | None = None) -> None:
        matrix = plain_distributions(transition, 2)
        if matrix is not None and len(matrix) == matrix.shape[1] and (states is None or len(states) == len(matrix)):
            self._layout, self._states = Layout(matrix, varying=False), states
        else:
            self._layout, self._states = _read(transition, states)

    @classmethod
    def _of(cls, layout: Layout) -> "Chain":
        """From matrices that need no checking."""
        chain = cls.__new__(cls)
        chain._layout, chain._states = layout, None
        return chain

    @property
    def states(self) -> Labels | None:
        """The states' names, if it has any."""
        return self._states

    @property
    def n_states(self) -> int:
        """How many states there are."""
        return self._layout.n_states

    @property
    def varying(self) -> bool:
        """Whether each step has a matrix of its own."""
        return self._layout.varying

    @property
    def n_matrices(self) -> int:
        """How many matrices there are. That is 1 unless the chain is `varying`."""
        return self._layout.n_matrices

    def matrix(self, step: int = 0) -> Matrix:
        """The (states, states) matrix that leads from `step` to the next, dense or sparse as it was given.

        Parameters
        ----------
        step : int
            It matters only to a time-varying chain.

        Returns
        -------
        array or sparse array
            Read-only, and indexed [from, to].
        """
        layout = self._layout
        if not layout.varying:
            return layout.stacked
        first = layout.matrix_after(step) * layout.n_states
        return frozen(layout.stacked[first : first + layout.n_states])

    def draw(self, states: ArrayLike, step: int, rng: np.random.Generator) -> Ints:
        """Draw a successor for each of `states`, as the `move` of a joint particle filter might.

        Parameters
        ----------
        states : array of int
            The indices of the states at `step`, in any shape.
        step : int
            It matters only to a time-varying chain.
        rng : numpy.random.Generator

        Returns
        -------
        array of int
            In the shape of `states`.
        """
        return self._layout.draw(checked_indices(states, self._layout.n_states, "states"), step, rng)

    def _over(self, states: Labels) -> "Chain":
        """This chain for a model with these `states`: in their order, if its own have names."""
        own = self._states
        if states is own:
            return self
        if self._layout.n_states != len(states):
            raise InputError(f"the transition has {self.n_states} states, and the model {len(states)}")
        if own is None or not own.named or not states.named:
            return self
        order = reordering(own, states, "the transition")
        if order is None:
            return self
        matrices = [self.matrix(step)[order][:, order] for step in range(self.n_matrices)]
        return Chain(matrices if self.varying else matrices[0], states=states)

    def __repr__(self) -> str:
        return f"Chain({self.n_states} states{f', {self.n_matrices} matrices' if self.varying else ''})"


def _read(transition: Any, states: Labels | None) -> tuple[Layout, Labels | None]:
    """The checked matrices from any container, and their states."""
    given = list(transition) if hasattr(transition, "__next__") else transition
    if isinstance(given, list | tuple) and any(isinstance(each, Chain) for each in given):
        given, states = _matrices_of(given, states)
    varying = depth(given) == 3 and len(given) > 0
    if not is_plain(given) and not sparse.issparse(given):
        given, states = _arranged(given, states, varying=varying)
    if varying:
        stacked, shape = _stacked(given)
    else:
        stacked = checks.matrix(given, "transition")
        shape = stacked.shape
    n = shape[0] if states is None else len(states)
    if shape != (n, n):
        raise InputError(f"transition must have shape {(n, n)} for its states, not {shape}")

    def describe(row: int) -> str:
        matrix, state = divmod(row, n)
        place = f"row {state}" if states is None else f"from {states.describe(state)}"
        return f"transition {matrix}, {place}," if varying else f"transition, {place},"

    checks.normalise_rows(stacked, describe)
    return Layout(frozen(stacked), varying=varying), states


def _matrices_of(steps: Sequence[Any], states: Labels | None) -> tuple[list[Any], Labels | None]:
    """The steps with each `Chain` as its matrices, and their states."""
    matrices = []
    for step in steps:
        if isinstance(step, Chain):
            states = states or step.states
            chain = step if states is None else step._over(states)
            matrices += [chain.matrix(number) for number in range(chain.n_matrices)]
        else:
            matrices.append(step)
    return matrices, states


def _arranged(given: Any, states: Labels | None, *, varying: bool) -> tuple[Any, Labels | None]:
    """The matrices in the order of `states`, and those states, which may come from the first labelled matrix."""
    if varying and isinstance(given, Mapping):
        raise InputError("time-varying transitions must be a list with one matrix a step")
    matrices = list(given) if varying else [given]
    for matrix in matrices:
        states = states or axis_labels("state", None, inputs.names_on(matrix), inputs.names_on(matrix, 1))
    matrices = [inputs.arranged(matrix, [states, states], "transition", fill=0.0) for matrix in matrices]
    return matrices if varying else matrices[0], states


def _stacked(matrices: Any) -> tuple[Matrix, tuple[int, ...]]:
    """A copy of the matrices, one above the other, and the shape of each."""
    if isinstance(matrices, np.ndarray) or not any(map(sparse.issparse, matrices)):
        stack = checks.numbers(matrices, "transition")
        return stack.reshape(stack.shape[0] * stack.shape[1], -1), stack.shape[1:]
    shape = np.shape(matrices[0])
    if any(np.shape(matrix) != shape for matrix in matrices):
        raise InputError("the transition matrices must all have the same shape")
    return checks.matrix(sparse.vstack([sparse.csr_array(matrix) for matrix in matrices]), "transition"), shape
