"""A decision process as its solvers see it: one row for each pair of a state and an action."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from trackdown.core.arrays import CSR, Array, Bools, Floats, Ints, Matrix, Sparse, frozen, kernel_array
from trackdown.mdp.model import backups
from trackdown.mdp.model.backups import Rows

EPSILON = float(np.finfo(np.float64).eps)
# A row whose sum is further from 1 is divided by it. `Pairs.rounding` allows for the rest.
ROW_EXCESS = 2 * EPSILON
# So many numbers are read in a few tenths of a second, for which Ctrl-C can wait.
BRIEF = 200_000_000
_Size = TypeVar("_Size", float, Floats)


@dataclass(frozen=True, eq=False)
class Pairs:
    """The `rows`, which are read-only, with what is known of their rounding. Rewards are to be maximised.

    A terminal state has one pair, with an empty row and its value as the reward.

    Attributes
    ----------
    endings : (pairs,), or None if the process never ends
        The probability of ending. It is kept apart, because 1 minus a row's sum would lose a small one.
    doubts : (pairs,), or None
        How far rounding can have moved each reward, where that is a sum.
    merged
        The most numbers that were added up into one probability.
    """

    rows: Rows
    endings: Floats | None
    doubts: Floats | None = None
    merged: int = 0

    @classmethod
    def of(
        cls,
        firsts: Ints,
        rewards: Floats,
        matrix: Matrix | CSR,
        endings: Floats | None,
        doubts: Floats | None = None,
        merged: int = 0,
    ) -> "Pairs":
        """From a dense or sparse (pairs, states) matrix that nothing else will change."""
        if isinstance(matrix, np.ndarray):
            indptr: Array = np.arange(0, matrix.size + 1, matrix.shape[1], dtype=np.uint64)
            indices: Array = np.empty(0, np.uint32)
            data = matrix.reshape(-1)
        else:
            indptr, data = matrix.indptr, matrix.data
            indices = matrix.indices.view(np.uint32) if matrix.indices.itemsize == 4 else matrix.indices
        transitions = CSR(read_only(indptr, np.uint64), read_only(indices, np.uint32), read_only(data))
        rows = Rows(read_only(firsts, np.intp), read_only(rewards), transitions, isinstance(matrix, np.ndarray))
        return cls(rows, endings, doubts, merged)

    @property
    def can_end(self) -> bool:
        """Whether the process can end."""
        return self.endings is not None

    @property
    def firsts(self) -> Ints:
        """State s owns the pairs `firsts[s]:firsts[s + 1]`."""
        return self.rows.firsts

    @property
    def rewards(self) -> Floats:
        """The expected reward of each pair."""
        return self.rows.rewards

    @property
    def n_states(self) -> int:
        """How many states there are."""
        return len(self.firsts) - 1

    @cached_property
    def owners(self) -> Ints:
        """The state of each pair."""
        return np.repeat(np.arange(self.n_states), np.diff(self.firsts))

    @cached_property
    def entries(self) -> Sparse:
        """The rows as a SciPy (pairs, states) matrix. A row may list a state twice, and `terms` counts both."""
        indptr, indices, probabilities = self.rows.transitions
        if self.rows.dense:
            return sparse.csr_array(probabilities.reshape(-1, self.n_states))
        kind = np.int32 if len(indices) < 2**31 else np.int64
        shape = len(self.rewards), self.n_states
        return sparse.csr_array((probabilities, indices.view(np.int32), indptr.astype(kind)), shape)

    @cached_property
    def matrix(self) -> Sparse:
        """`entries`, with each state once in a row. SciPy's search for strong components goes wrong on repeats."""
        if self.entries.has_canonical_format:
            return self.entries
        summed = self.entries.copy()
        summed.sum_duplicates()
        return frozen(summed)

    @cached_property
    def sparse_rows(self) -> Rows:
        """`rows`, in CSR form even if they were given dense."""
        return Pairs.of(self.firsts, self.rewards, self.entries, None).rows if self.rows.dense else self.rows

    @cached_property
    def incoming(self) -> CSR:
        """For each state, the pairs that can lead to it."""
        return CSR.of(self.entries.T.tocsr())

    @cached_property
    def leaks(self) -> Floats:
        """The probability that the process ends after each pair."""
        return np.zeros(len(self.rewards)) if self.endings is None else self.endings

    @cached_property
    def terms(self) -> int:
        """The most additions behind one pair's mean."""
        return self.merged + (self.n_states if self.rows.dense else int(np.diff(self.rows.transitions.indptr).max()))

    @property
    def sweep_cost(self) -> int:
        """About how many numbers a sweep reads. Dense ones come four at a time."""
        return len(self.rows.transitions.data) // (4 if self.rows.dense else 1) + len(self.rewards)

    @cached_property
    def quick_to_sweep(self) -> bool:
        """Whether Ctrl-C can wait for a kernel that makes some sweeps over all pairs, and many over one policy's."""
        return self.sweep_cost * (30 + 500 * self.n_states / len(self.rewards)) <= BRIEF

    @property
    def quick_to_factorise(self) -> bool:
        """Whether Ctrl-C can wait for the factors of any policy's chain."""
        return self.n_states**3 <= 100 * BRIEF

    @cached_property
    def reward_noise(self) -> Floats:
        """How far each reward can be from the one that was meant."""
        return EPSILON * np.abs(self.rewards) + (0.0 if self.doubts is None else self.doubts)

    def rounding(self, size: _Size) -> _Size:
        """The most that rounding can change a backup that reads and makes values up to `size`.

        That counts the probabilities' own rounding. Rewards play no part: one far beyond `size` is not chosen.
        """
        return EPSILON * (self.terms + 5) * size

    def doubt(self, size: float) -> float:
        """The largest of `doubts` among the pairs that can be best while values are up to `size`."""
        if self.doubts is None:
            return 0.0
        if (largest := float(self.doubts.max())) <= 2 * self.rounding(size):
            return largest
        return float(self.doubts[self.rewards + self.doubts >= -3 * size].max(initial=0))

    def paying(self, rewards: Floats, doubts: Floats | None = None) -> "Pairs":
        """The same process with other rewards."""
        rows = Rows(self.firsts, read_only(rewards), self.rows.transitions, self.rows.dense)
        other = Pairs(rows, self.endings, doubts, self.merged)
        for name in vars(self).keys() & {"owners", "entries", "matrix", "terms", "incoming"}:
            vars(other)[name] = vars(self)[name]
        return other

    def only(self, kept: Ints) -> "Pairs":
        """With just the pairs `kept`, which are in order and include one of each state."""
        endings, doubts = (None if each is None else each[kept] for each in (self.endings, self.doubts))
        firsts = np.searchsorted(kept, self.firsts)
        return Pairs.of(firsts, self.rewards[kept], self.entries[kept], endings, doubts, self.merged)

    def ending_in(self, ended: Bools, values: Floats, usable: Bools) -> tuple["Pairs", Ints]:
        """With the states `ended` terminal and worth `values`, and the others' `usable` pairs; and those kept."""
        keep = usable & ~ended[self.owners]
        keep[self.firsts[:-1][ended]] = True
        kept = np.flatnonzero(keep)
        some = self.only(kept)
        going_on = ~ended[some.owners]
        matrix = sparse.diags_array(going_on.astype(np.float64)) @ some.entries
        matrix.eliminate_zeros()
        rewards = np.where(going_on, some.rewards, values[some.owners])
        doubts = None if some.doubts is None else some.doubts * going_on
        return Pairs.of(some.firsts, rewards, matrix, np.where(going_on, some.leaks, 1.0), doubts, self.merged), kept

    def never_ending(self) -> "Pairs":
        """The same process, in which the end is one more state that pays nothing for ever."""
        if not self.can_end:
            return self
        blocks: list[list[Sparse | None]] = [
            [self.entries, sparse.csr_array(self.leaks[:, None])],
            [None, sparse.csr_array([[1.0]])],
        ]
        matrix = sparse.block_array(blocks, format="csr")
        firsts = np.append(self.firsts, self.firsts[-1] + 1)
        doubts = None if self.doubts is None else np.append(self.doubts, 0.0)
        return Pairs.of(firsts, np.append(self.rewards, 0.0), matrix, None, doubts, self.merged)

    def drift(self, discount: float, values: Floats) -> tuple[Floats, Floats]:
        """The discounted mean of `values` after each pair, less its own state's value; and the rounding in that.

        It is summed as differences, so staying put adds no rounding, and neither does what all values share.
        """
        means, sizes = np.empty((2, len(self.rewards)))
        backups.differences(self.sparse_rows, kernel_array(values), means, sizes)
        lost = (1 - discount + discount * self.leaks) * values[self.owners]
        return discount * means - lost, self.rounding(discount * sizes + np.abs(lost))

    def expect(self, values: Floats) -> Floats:
        """The mean of `values` after each pair."""
        means = np.empty(len(self.rewards))
        backups.expectations(self.rows, kernel_array(values), means)
        return means

    def backup(self, discount: float, values: Floats) -> tuple[Floats, Ints, float, float]:
        """One simultaneous sweep: the new values, the pairs chosen, and the least and greatest change."""
        new = np.empty(self.n_states)
        choice = np.empty(self.n_states, np.intp)
        return new, choice, *backups.backup(self.rows, float(discount), kernel_array(values), new, choice)

    def best(self, scores: Floats) -> Ints:
        """Each state's first pair with the highest score."""
        choice = np.empty(self.n_states, np.intp)
        backups.choose(self.firsts, kernel_array(scores), choice)
        return choice

    def least(self, values: Floats) -> Floats:
        """The least of `values` among each pair's successors; 0 where it has none."""
        results = np.empty(len(self.rewards))
        backups.least(self.sparse_rows.transitions, kernel_array(values), results)
        return results

    def under(self, weights: Floats) -> "Pairs":
        """The chain of a policy that takes each pair with its weight: one pair a state."""
        taken = np.flatnonzero(weights)
        if len(taken) == self.n_states:
            return self.only(taken)
        starts = self.firsts if len(taken) == len(weights) else np.searchsorted(taken, self.firsts)
        mixer = sparse.csr_array((weights[taken], taken, starts), (self.n_states, len(weights)))
        rewards, doubts = mean_rewards(mixer, self.rewards, self.doubts)
        endings = None if self.endings is None else np.asarray(mixer @ self.endings)
        merged = self.merged + int(np.diff(starts).max())
        mixed = backups.mix_rows(self.sparse_rows, read_only(weights))
        return Pairs.of(np.arange(self.n_states + 1), rewards, mixed, endings, doubts, merged)


def read_only(array: Array, dtype: DTypeLike = np.float64) -> Array:
    """A view that cannot be written to, of the type and order that kernels with fixed types rely on."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


def mean_rewards(mixer: Sparse, rewards: Floats, noise: Floats | None = None) -> tuple[Floats, Floats]:
    """The mean of `rewards` under each row of probabilities, and how far rounding can have moved it.

    A mean that rounding cannot tell from 0 is 0, or else rounding would decide whether a fair bet is worth repeating.
    """
    means = mixer @ rewards
    doubts = EPSILON * (np.diff(mixer.indptr) + 3) * (mixer @ np.abs(rewards))
    if noise is not None:
        doubts += mixer @ noise
    fair = np.flatnonzero((np.abs(means) <= doubts) & np.isfinite(means))
    doubts[fair] += np.abs(means[fair])
    means[fair] = 0
    return means, doubts
