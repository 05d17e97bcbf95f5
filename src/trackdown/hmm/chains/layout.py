"""A chain's checked matrices, in the forms that the kernels take. Each form is made when it is first needed."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from trackdown.core.arrays import CSR, Floats, Ints, Matrix, Sparse
from trackdown.core.errors import InputError
from trackdown.core.numerics.sampling import RowSampler
from trackdown.core.reading import checks
from trackdown.hmm.inference.lanes import LANES
from trackdown.hmm.inference.packed import has_tiny, unpacked_logs

# Below this share of nonzeros, a dense matrix runs faster as a sparse one.
_SPARSE_SHARE = 0.08
# Products in one call of a kernel, which cannot hear Ctrl-C: milliseconds, or under a second if all need logarithms.
WINDOW_WORK = 2**25

_NO_INDEX = np.empty(0, np.uint64), np.empty(0, np.uint32)
NO_PADDING = np.empty(0)


class Transitions(NamedTuple):
    """The matrices of a chain with n states, end to end.

    Row ``matrix * n + j`` of `entries` lists the states that lead *into* j, and their probabilities.
    If `is_dense`, there is only ``entries.data``, which is indexed [matrix, from, to], and `padded` is that with
    `LANES` zeros after it.
    """

    entries: CSR
    padded: Floats
    is_dense: bool
    varying: bool
    has_tiny: bool


class Layout:
    """The private side of a `Chain`. `stacked` has all its matrices, one above the other."""

    def __init__(self, stacked: Matrix, *, varying: bool) -> None:
        self.stacked = stacked
        self.varying = varying
        self.n_states: int = stacked.shape[1]
        self.n_matrices: int = stacked.shape[0] // self.n_states

    def check_reaches(self, step: int) -> None:
        """Refuse to go past the last matrix of a time-varying chain."""
        if self.varying and step > self.n_matrices:
            raise InputError(f"reaching step {step} takes {step} transition matrices, but there are {self.n_matrices}")

    def matrix_after(self, step: int) -> int:
        """Which matrix leads from `step` to the next."""
        if not self.varying:
            return 0
        step = checks.whole_number(step, "step", least=0)
        self.check_reaches(step + 1)
        return step

    def during(self, steps: slice) -> "Layout":
        """The matrices between the given steps of a time-varying chain."""
        first = min(steps.start, self.n_matrices - 1)
        stop = max(steps.stop - 1, first + 1)
        return Layout(self.stacked[first * self.n_states : stop * self.n_states], varying=True)

    @cached_property
    def forward(self) -> Transitions:
        """What moves a belief forward in time."""
        return self._transitions(transposed=False)

    @property
    def for_predicting(self) -> Transitions:
        """`forward`, or anything with the same product: a transition may be split over several entries."""
        return self.forward

    @cached_property
    def backward(self) -> Transitions:
        """The transposed matrices, which move evidence back in time."""
        return self._transitions(transposed=True)

    @cached_property
    def log_forward(self) -> Transitions:
        """`forward` with the logarithms of its probabilities."""
        logs = unpacked_logs(self.forward.entries.data)
        data, padded = _with_padding(logs)
        return self.forward._replace(entries=self.forward.entries._replace(data=data), padded=padded)

    @cached_property
    def window(self) -> int:
        """How many steps to hold at a time: enough to hide Python's overhead, few enough for the cache and Ctrl-C."""
        entries = len(self.forward.entries.data) // self.n_matrices
        return max(1, min(2**19 // max(self.n_states, 4), WINDOW_WORK // entries))

    @cached_property
    def ones(self) -> Floats:
        """The likelihood of what follows the last step."""
        return np.ones(self.n_states)

    def transposed(self) -> "Layout":
        """For the recursions only: the layout whose `forward` is our `backward`, and the other way round."""
        other = Layout(self.stacked, varying=self.varying)
        other.forward, other.backward = self.backward, self.forward
        return other

    def in_backward_order(self, values: Floats) -> Floats:
        """A value for each entry of `forward`, in the order of `backward`."""
        if self.forward.is_dense:
            return values.reshape(self.n_states, -1).T.ravel()
        return values[np.argsort(self.forward.entries.indices, kind="stable")]

    def as_matrix(self, values: Floats) -> Matrix:
        """The matrix, dense or sparse as ours is, with a value for each entry of `backward`."""
        if self.backward.is_dense:
            return values.reshape(self.n_states, -1).T
        indptr, indices, _ = self.backward.entries
        matrix: Sparse = sparse.csr_array((values, indices.astype(np.intp), indptr.astype(np.intp)), self.stacked.shape)
        return matrix.toarray() if isinstance(self.stacked, np.ndarray) else matrix

    @cached_property
    def _sampler(self) -> RowSampler:
        return RowSampler(self.stacked)

    def draw(self, states: Ints, step: int, rng: np.random.Generator) -> Ints:
        """A successor for each of the checked `states`, which are those at `step`."""
        rows = states + self.matrix_after(step) * self.n_states if self.varying else states
        return self._sampler.draw(rows, rng)

    def walk(self, firsts: Ints, bounds: Ints, rng: np.random.Generator) -> Ints:
        """A path from each of `firsts`, end to end. Path k fills ``bounds[k]:bounds[k + 1]``."""
        if self.varying:
            self.check_reaches(np.diff(bounds).max() - 1)
        return self._sampler.walk(firsts, bounds, rng, stride=self.n_states if self.varying else 0)

    def _transitions(self, *, transposed: bool) -> Transitions:
        n, stacked = self.n_states, self.stacked
        if isinstance(stacked, np.ndarray) and np.count_nonzero(stacked) > _SPARSE_SHARE * stacked.size:
            matrices = stacked.reshape(-1, n, n)
            data, padded = _with_padding(matrices.transpose(0, 2, 1) if transposed else matrices)
            return Transitions(CSR(*_NO_INDEX, data), padded, True, self.varying, has_tiny(data))
        # A row of `stacked` lists where a state leads, which is what leads into it in the transposed chain.
        entries = CSR.of(stacked if transposed else _each_transposed(stacked, n))
        return Transitions(entries, NO_PADDING, False, self.varying, has_tiny(entries.data))


def _each_transposed(stacked: Matrix, n: int) -> Sparse:
    entries = sparse.coo_array(stacked)
    source = entries.row % n
    first_row = entries.row - source
    return sparse.csr_array((entries.data, (first_row + entries.col, source)), stacked.shape)


def aligned_empty(size: int, boundary: int) -> Floats:
    """`np.empty`, at an address that is a multiple of `boundary` bytes."""
    room = np.empty(size + boundary // 8)
    skip = -room.ctypes.data % boundary // 8
    return room[skip : skip + size]


def _with_padding(values: Floats) -> tuple[Floats, Floats]:
    """A flat copy that starts on a cache line, and the same memory with `LANES` zeros more."""
    padded = aligned_empty(values.size + LANES, 64)
    padded[values.size :] = 0.0
    flat = padded[: values.size]
    flat.reshape(values.shape)[...] = values
    return flat, padded
