"""Viterbi's recursion in whole numbers, for the rare sequence whose path rounding could change.

Floats cannot compare two paths that differ by 1, once both have paid 1e17. That matters only if they later take the
lead, which `viterbi` notices. Python's integers have no limit of size, and are about a hundred times as slow.
"""

from math import inf

import numpy as np

from trackdown.core.arrays import Array, Ints
from trackdown.core.running.interrupts import checkpoint, paced
from trackdown.hmm.chains.layout import Layout
from trackdown.hmm.inference.arguments import Stretch

_UNIT = 2**64  # A logarithm x is held as the whole part of x times this.
_NEVER = -(2**1200)  # For -inf. No sum of floats comes near half of it.


class ExactViterbi:
    """Stands in for `decoding.WindowedViterbi`, on observations that are known to be possible."""

    def __init__(self, stretch: Stretch) -> None:
        chain, steps = stretch.chain, len(stretch.observations)
        self._psi = np.zeros((steps, chain.n_states), np.int32)
        self._scales = 0
        ways_in = [] if chain.varying else _ways_in(chain, 0)
        delta = list(stretch.prior) if stretch.origin else _whole_numbers(stretch.prior)
        for window in paced(steps, chain.window):
            table, rows, log_scales, _ = stretch.emission._log_table(stretch.observations[window])
            self._scales += 0 if log_scales is None else sum(_whole_numbers(log_scales))
            for t, row in enumerate(rows.tolist(), window.start):
                checkpoint()
                if t > 0:
                    ways_in = _ways_in(chain, stretch.origin + t - 1) if chain.varying else ways_in
                    delta = _best_predecessors(delta, ways_in, self._psi[t])
                if t > 0 or not stretch.origin:
                    delta = [score + log_b for score, log_b in zip(delta, _whole_numbers(table[row]), strict=True)]
        self.last_delta: Array = np.array(delta, object)

    def log_probability(self, state: int) -> float:
        """That of the likeliest path that ends in `state`, for a whole sequence."""
        total: int = self.last_delta[state] + self._scales
        try:
            return total / _UNIT
        except OverflowError:
            return inf if total > 0 else -inf

    def backtrack(self, state: int, path: Ints) -> None:
        """Fill `path` with the likeliest one that ends in `state`."""
        for t in reversed(range(len(path))):
            path[t], state = state, self._psi[t, state]


def _best_predecessors(delta: list[int], ways_in: list[list[tuple[int, int]]], psi: Array) -> list[int]:
    """``max over i of (delta[i] + log A[i, j])`` for each j. Each best i goes into `psi`."""
    best = [_NEVER] * len(delta)
    for j, ways in enumerate(ways_in):
        for i, log_a in ways:
            if delta[i] + log_a > best[j]:
                best[j], psi[j] = delta[i] + log_a, i
    return best


def _ways_in(chain: Layout, matrix: int) -> list[list[tuple[int, int]]]:
    """For each state, the states that lead into it, and the logarithms of their probabilities."""
    n, (indptr, indices, data) = chain.n_states, chain.log_forward.entries
    ways = []
    for j in range(n):
        if chain.log_forward.is_dense:
            sources, logs = list(range(n)), data.reshape(-1, n, n)[matrix, :, j]
        else:
            entries = slice(indptr[matrix * n + j], indptr[matrix * n + j + 1])
            sources, logs = indices[entries].tolist(), data[entries]
        ways.append([way for way in zip(sources, _whole_numbers(logs), strict=True) if way[1] != _NEVER])
    return ways


def _whole_numbers(logs: Array) -> list[int]:
    ratios = (None if log == -inf else log.as_integer_ratio() for log in logs.tolist())
    return [_NEVER if ratio is None else ratio[0] * _UNIT // ratio[1] for ratio in ratios]
