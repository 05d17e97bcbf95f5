"""File value vectors so that a belief searches only those that were made near it."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Sparse
from trackdown.pomdp.stopping._backups import REGRET_SHIFT, Shelves

_COPIES = 3
_LANES = 16
_SPARE_SHELF_SIZE = 64
# At a coarseness of 1. No round number, so that beliefs of simple fractions do not sit on it.
_NEGLIGIBLE = 0.0101321
# The powers of two that a coded regret can have. Those below would be denormal, which is slow.
_LEAST_REGRET, _GREATEST_REGRET = 2.0**-126, 2.0**-64


def filing(beliefs: Floats) -> Sparse:
    """Which shelves get the vector made at each belief: those of its likeliest states. (beliefs, states)."""
    copies = min(_COPIES, beliefs.shape[1])
    likeliest = np.argpartition(beliefs, -copies, axis=1)[:, -copies:]
    chances = np.take_along_axis(beliefs, likeliest, axis=1)
    rows, ranks = np.nonzero(chances >= 0.4 * chances.max(axis=1, keepdims=True))
    return sparse.csr_array((np.ones(len(rows)), (rows, likeliest[rows, ranks])), shape=beliefs.shape)


def shelve(vectors: Array, filed: Sparse, offset: float, coarseness: float) -> Shelves:
    """Lay out float32 `vectors` by their `filing`. States with no vector of their own share a spare shelf."""
    by_state = sparse.csr_array(filed.T)
    stocked = np.flatnonzero(np.diff(by_state.indptr))
    lists: list[Array] = [np.arange(min(len(vectors), _SPARE_SHELF_SIZE))]
    lists += [by_state.indices[by_state.indptr[state] : by_state.indptr[state + 1]] for state in stocked]
    # Long shelves are padded to whole SIMD registers; padding short ones would multiply their memory.
    lists = [np.resize(each, len(each) + (-len(each) % _LANES if len(each) > _LANES else 0)) for each in lists]
    homes = np.zeros(vectors.shape[1], dtype=np.intp)
    homes[stocked] = np.arange(1, len(lists))
    starts = np.cumsum([0, *map(len, lists)])
    # Sixteen bits are plenty for choosing a vector, and halve the memory that a search reads.
    codes, scales = _coded_regrets(vectors)
    blocks = np.empty(starts[-1] * vectors.shape[1], dtype=np.uint16)
    for members, start in zip(lists, starts * vectors.shape[1], strict=False):
        blocks[start : start + len(members) * vectors.shape[1]].reshape(-1, len(members))[:] = codes[members].T
    negligible = _NEGLIGIBLE * max(coarseness, 1e-30)
    return Shelves(vectors, homes, np.concatenate(lists).astype(np.uint32), starts, blocks, scales, offset, negligible)


def _coded_regrets(vectors: Array) -> tuple[Array, Array]:
    """Each entry's distance below its state's best, as a 16-bit float, and each state's scale.

    A float keeps small regrets apart even where some plan is ruinous in the same state.
    """
    tops = vectors.max(axis=0)
    spreads = np.maximum(tops - vectors.min(axis=0), np.float32(1e-18))
    regrets = tops - vectors
    regrets /= spreads
    np.maximum(regrets, _LEAST_REGRET / _GREATEST_REGRET, out=regrets)
    regrets *= _GREATEST_REGRET
    bits = regrets.view(np.uint32)
    bits += 1 << (REGRET_SHIFT - 1)
    bits >>= REGRET_SHIFT
    return bits.astype(np.uint16), (spreads * (2.0**120 / np.float64(spreads.max()))).astype(np.float32)


@lru_cache(maxsize=8)
def no_shelves(n_states: int, coarseness: float) -> Shelves:
    """What stands for the value of waiting at the last chance, where it is never read."""
    return shelve(np.zeros((1, n_states), dtype=np.float32), sparse.csr_array((1, n_states)), 0.0, coarseness)
