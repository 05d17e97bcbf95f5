"""A decision process as its solvers see it: one row for each pair of a state and an action."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Ints, Sparse, kernel_array
from trackdown.mdp import _sweeps

EPSILON = float(np.finfo(np.float64).eps)
_Size = TypeVar("_Size", float, Floats)


@dataclass(frozen=True, eq=False)
class Pairs:
    """Rows as `_sweeps` describes them, with rewards to maximise. `leaky` says that some row sums to less than 1.

    A terminal state has one pair, with an empty row and its value as the reward.
    """

    rows: _sweeps.Rows
    leaky: bool

    @classmethod
    def of(cls, firsts: Ints, rewards: Floats, matrix: Sparse, *, leaky: bool = True) -> "Pairs":
        """From a (pairs, states) matrix that nothing else will change."""
        columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        parts = matrix.indptr.astype(np.uint64), kernel_array(columns, np.uint32), kernel_array(matrix.data)
        return cls((kernel_array(firsts, np.intp), kernel_array(rewards), *parts, False), leaky)

    @property
    def firsts(self) -> Ints:
        """State s owns the pairs ``firsts[s]:firsts[s + 1]``."""
        return self.rows[0]

    @property
    def rewards(self) -> Floats:
        """The expected reward of each pair."""
        return self.rows[1]

    @property
    def n_states(self) -> int:
        """How many states there are."""
        return len(self.firsts) - 1

    @cached_property
    def owners(self) -> Ints:
        """The state of each pair."""
        return np.repeat(np.arange(self.n_states), np.diff(self.firsts))

    @cached_property
    def matrix(self) -> Sparse:
        """The rows as a SciPy (pairs, states) matrix."""
        _, _, starts, columns, chances, dense = self.rows
        if dense:
            return sparse.csr_array(chances.reshape(-1, self.n_states))[starts.astype(np.intp) // self.n_states]
        kind = np.int32 if len(columns) < 2**31 else np.int64
        return sparse.csr_array(
            (chances, columns.view(np.int32), starts.astype(kind)), (len(self.rewards), self.n_states)
        )

    @cached_property
    def sparse_rows(self) -> _sweeps.Rows:
        """`rows`, in CSR form even if they were given dense."""
        return Pairs.of(self.firsts, self.rewards, self.matrix).rows if self.rows[5] else self.rows

    @cached_property
    def leaks(self) -> Floats:
        """The chance that the process ends after each pair."""
        lost = 1 - self.expect(np.ones(self.n_states))
        return np.where(lost > 1e-12, lost, 0.0)

    @cached_property
    def _scale(self) -> tuple[int, float]:
        longest = self.n_states if self.rows[5] else int(np.diff(self.rows[2]).max())
        return longest, float(max(self.rewards.max(), -self.rewards.min()))

    def rounding(self, size: _Size) -> _Size:
        """The most that rounding can change one backup of values up to `size`."""
        longest, reward = self._scale
        return EPSILON * ((longest + 2) * size + reward)

    def paying(self, rewards: Floats) -> "Pairs":
        """The same process with other rewards."""
        return Pairs((self.firsts, kernel_array(rewards), *self.rows[2:]), self.leaky)

    def never_ending(self) -> "Pairs":
        """The same process, in which the end is one more state that pays nothing for ever."""
        if not self.leaky:
            return self
        blocks = [[self.matrix, sparse.csr_array(self.leaks[:, None])], [None, sparse.csr_array([[1.0]])]]
        firsts = np.append(self.firsts, self.firsts[-1] + 1)
        return Pairs.of(firsts, np.append(self.rewards, 0.0), sparse.block_array(blocks, format="csr"), leaky=False)

    def expect(self, values: Floats) -> Floats:
        """The mean of `values` after each pair."""
        means = np.empty(len(self.rewards))
        _sweeps.expectations(self.rows, kernel_array(values), means)
        return means

    def backup(self, discount: float, values: Floats) -> tuple[Floats, Ints, float, float]:
        """One simultaneous sweep: the new values, the pairs chosen, and the least and greatest change."""
        new = np.empty(self.n_states)
        choice = np.empty(self.n_states, np.intp)
        return new, choice, *_sweeps.backup(self.rows, discount, kernel_array(values), new, choice)

    def best(self, scores: Floats) -> Ints:
        """Each state's first pair with the highest score."""
        choice = np.empty(self.n_states, np.intp)
        _sweeps.choose(self.firsts, kernel_array(scores), choice)
        return choice

    def least(self, values: Floats) -> Floats:
        """The least of `values` among each pair's successors; 0 where it has none."""
        results = np.empty(len(self.rewards))
        _sweeps.least(self.sparse_rows, kernel_array(values), results)
        return results

    def under(self, weights: Floats) -> "Pairs":
        """The chain of a policy that takes each pair with its weight: one pair a state."""
        mixer = sparse.csr_array(
            (weights, np.arange(len(weights)), self.firsts), (self.n_states, len(weights)), copy=True
        )
        mixer.eliminate_zeros()
        return Pairs.of(np.arange(self.n_states + 1), mixer @ self.rewards, mixer @ self.matrix, leaky=self.leaky)
