"""A Markov chain: checked transition matrices, laid out for the kernels."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from trackdown.core.arrays import CSR, Array, Floats, Ints, Matrix, Sparse, frozen
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.numerics.sampling import RowSampler
from trackdown.core.reading import checks, inputs
from trackdown.core.reading.inputs import TableLike
from trackdown.hmm.emissions.evidence import any_faint, unpacked_logs
from trackdown.hmm.reading.indices import checked_indices
from trackdown.hmm.reading.labelling import axis_labels, depth, is_plain, reordering

# Below this share of nonzeros, a dense matrix runs faster as a sparse one.
_SPARSE_SHARE = 0.08
# Products in one call of a kernel, which cannot hear Ctrl-C: milliseconds, or under a second if all need logarithms.
WINDOW_WORK = 2**25


class Layout(NamedTuple):
    """A chain as `_recursions` describes it."""

    weights: Floats
    starts: Array
    sources: Array
    fragile: bool


class Chain:
    """Transition probabilities [from, to]: one dense or sparse matrix, or one for each step.

    Build one to reuse a matrix in many calls of `Filter.predict`, which then skip the checks.
    Labelled matrices are read by `states`, or else by their own labels.
    """

    def __init__(self, transition: TableLike | Sequence[TableLike], *, states: Labels | None = None) -> None:
        given: Any = transition
        given = list(given) if hasattr(given, "__next__") else given
        self.varying = depth(given) == 3 and len(given) > 0
        if not is_plain(given) and not sparse.issparse(given):
            given, states = _arranged(given, states, varying=self.varying)
        self.states = states

        def row_name(row: int) -> str:
            return f"row {row}" if states is None or row >= len(states) else f"from {states.describe(row)}"

        if self.varying and (isinstance(given, np.ndarray) or not any(map(sparse.issparse, given))):
            stack = checks.numbers(given, "transition")
            count, size = stack.shape[:2]
            shape = stack.shape[1:]
            self._stacked: Matrix = stack.reshape(count * size, -1)
        elif self.varying:
            count, shape = len(given), np.shape(given[0])
            if any(np.shape(each) != shape for each in given):
                raise InputError("the transition matrices must all have the same shape")
            self._stacked = checks.matrix(sparse.vstack([sparse.csr_array(m) for m in given]), "transition")
        else:
            self._stacked = checks.matrix(given, "transition")
            count, shape = 1, self._stacked.shape
        self.n_states: int = shape[0] if states is None else len(states)
        self.n_matrices: int = count
        if shape != (self.n_states, self.n_states):
            raise InputError(f"transition must have shape {(self.n_states,) * 2} for its states, not {shape}")

        def describe(row: int) -> str:
            matrix, state = divmod(row, self.n_states)
            return f"transition{f' {matrix}' if self.varying else ''}, {row_name(state)},"

        checks.normalise_rows(self._stacked, describe)
        frozen(self._stacked)

    @cached_property
    def stacked(self) -> Matrix:
        """All the matrices, one above the other."""
        return self._stacked

    def matrix(self, step: int = 0) -> Matrix:
        """The matrix that leads from `step` to the next."""
        if not self.varying:
            return self.stacked
        first = self._first_row(step)
        return self._stacked[first : first + self.n_states]

    def during(self, steps: slice) -> "Chain":
        """The matrices between the given steps of a time-varying chain."""
        first = min(steps.start, self.n_matrices - 1)
        return Chain([self.matrix(step) for step in range(first, max(steps.stop - 1, first + 1))])

    def over(self, states: Labels) -> "Chain":
        """This chain for a model with these `states`: in their order, if its own have names."""
        if states is self.states:
            return self
        if self.n_states != len(states):
            raise InputError(f"the transition has {self.n_states} states, and the model {len(states)}")
        named = self.states is not None and self.states.named and states.named
        order = reordering(self.states, states, "the transition") if named else None
        if order is None:
            return self
        matrices = [self.matrix(step)[order][:, order] for step in range(self.n_matrices)]
        return Chain(matrices if self.varying else matrices[0], states=states)

    def check_reaches(self, step: int) -> None:
        """Refuse to go past the last matrix of a time-varying chain."""
        if self.varying and step > self.n_matrices:
            raise InputError(f"reaching step {step} takes {step} transition matrices, but there are {self.n_matrices}")

    @cached_property
    def onward(self) -> Layout:
        """The layout that moves a belief forward in time."""
        return self._layout(transposed=False)

    @cached_property
    def back(self) -> Layout:
        """The layout of the transposed matrices, which moves evidence back in time."""
        return self._layout(transposed=True)

    @cached_property
    def log_onward(self) -> tuple[Floats, Array, Array]:
        """`onward` with the logarithms of its weights."""
        weights, starts, sources, _ = self.onward
        return _aligned(unpacked_logs(weights)), starts, sources

    @cached_property
    def window(self) -> int:
        """How many steps to hold at a time: enough to hide Python's overhead, few enough for the cache and Ctrl-C."""
        entries = len(self.onward.weights) // self.n_matrices
        return max(1, min(2**19 // max(self.n_states, 4), WINDOW_WORK // entries))

    @cached_property
    def ones(self) -> Floats:
        """The likelihood of what follows the last step."""
        return np.ones(self.n_states)

    def transposed(self) -> "Chain":
        """For the recursions only: the chain whose `onward` is our `back`, and the other way round."""
        other = copy(self)
        other.onward, other.back = self.back, self.onward
        return other

    def onward_to_back(self, values: Floats) -> Floats:
        """A value for each weight of `onward`, in the order of `back`."""
        _, starts, sources, _ = self.onward
        return (
            values[np.argsort(sources, kind="stable")] if len(starts) else values.reshape(self.n_states, -1).T.ravel()
        )

    def from_back(self, values: Floats) -> Matrix:
        """The matrix, dense or sparse as ours is, whose entries are `values` in the order of `back`."""
        _, starts, sources, _ = self.back
        if not len(starts):
            return values.reshape(self.n_states, -1).T
        matrix: Sparse = sparse.csr_array((values, sources.astype(np.intp), starts.astype(np.intp)), self.stacked.shape)
        return matrix.toarray() if isinstance(self.stacked, np.ndarray) else matrix

    @cached_property
    def sampler(self) -> RowSampler:
        """Draws successors from the rows of `stacked`."""
        return RowSampler(self.stacked)

    def draw(self, states: Array, step: int, rng: np.random.Generator) -> Ints:
        """A successor for each of `states`, which are those at `step`."""
        rows = checked_indices(states, self.n_states, "states")
        return self.sampler.draw(rows + self._first_row(step) if self.varying else rows, rng)

    def walk(self, firsts: Ints, bounds: Ints, rng: np.random.Generator) -> Ints:
        """A path from each of `firsts`, end to end; path k fills ``bounds[k]:bounds[k + 1]``."""
        firsts, lengths = checked_indices(firsts, self.n_states, "states"), bounds[1:] - bounds[:-1]
        if firsts.shape != lengths.shape or bounds[0] != 0 or lengths[lengths.argmin()] < 1:
            raise InputError("bounds must rise from 0, and hold one stretch for each first state")
        self.check_reaches(lengths[lengths.argmax()] - 1)
        return self.sampler.walk(firsts, bounds, rng, stride=self.n_states * self.varying)

    def _first_row(self, step: int) -> int:
        self.check_reaches(checks.whole_number(step, "step", least=0) + 1)
        return step * self.n_states

    def _layout(self, *, transposed: bool) -> Layout:
        n, stacked = self.n_states, self.stacked
        if isinstance(stacked, np.ndarray) and np.count_nonzero(stacked) > _SPARSE_SHARE * stacked.size:
            cube = stacked.reshape(-1, n, n)
            weights = _aligned(cube.transpose(0, 2, 1) if transposed else cube)
            starts, sources = np.empty(0, np.uint64), np.empty(0, np.uint32)
        else:
            if not transposed:
                entries = sparse.coo_array(stacked)
                source = entries.row % n
                stacked = sparse.csr_array((entries.data, (entries.row - source + entries.col, source)), stacked.shape)
            starts, sources, weights = CSR.of(stacked)
        return Layout(weights, starts, sources, any_faint(weights))


def _arranged(given: Any, states: Labels | None, *, varying: bool) -> tuple[Any, Labels | None]:
    """The matrices in the order of `states`, and those states, which may come from the first labelled matrix."""
    if varying and isinstance(given, Mapping):
        raise InputError("time-varying transitions must be a list with one matrix a step")
    matrices = list(given) if varying else [given]
    for matrix in matrices:
        states = states or axis_labels("state", None, inputs.names_on(matrix), inputs.names_on(matrix, 1))
    matrices = [inputs.arranged(matrix, [states, states], "transition", fill=0.0) for matrix in matrices]
    return matrices if varying else matrices[0], states


def _aligned(values: Floats) -> Floats:
    """A flat copy that starts on a cache line, so that no vector load straddles two."""
    room = np.empty(values.size + 8)
    skip = -room.ctypes.data % 64 // 8
    flat = room[skip : skip + values.size]
    flat.reshape(values.shape)[...] = values
    return flat
