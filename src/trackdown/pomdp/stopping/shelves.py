"""File value vectors so that a belief searches only those that were made near it."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Sparse
from trackdown.pomdp.stopping._backups import Shelves

_COPIES = 3
_LANES = 16
_SPARE_SHELF_SIZE = 64


def filing(beliefs: Floats) -> Sparse:
    """Which shelves get the vector made at each belief: those of its likeliest states. (beliefs, states)."""
    copies = min(_COPIES, beliefs.shape[1])
    likeliest = np.argpartition(beliefs, -copies, axis=1)[:, -copies:]
    chances = np.take_along_axis(beliefs, likeliest, axis=1)
    rows, ranks = np.nonzero(chances >= 0.4 * chances.max(axis=1, keepdims=True))
    return sparse.csr_array((np.ones(len(rows)), (rows, likeliest[rows, ranks])), shape=beliefs.shape)


def shelve(vectors: Array, filed: Sparse, offset: float = 0.0) -> Shelves:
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
    blocks = np.empty(starts[-1] * vectors.shape[1], dtype=np.uint16)
    floor = vectors.min()
    scale = np.float32(65535 / max(float(vectors.max() - floor), 1e-30))
    for members, start in zip(lists, starts * vectors.shape[1], strict=False):
        block = blocks[start : start + len(members) * vectors.shape[1]].reshape(-1, len(members))
        np.multiply((vectors[members] - floor).T, scale, out=block, casting="unsafe")
    return Shelves(vectors, homes, np.concatenate(lists).astype(np.uint32), starts, blocks, offset)


@lru_cache(maxsize=8)
def no_shelves(n_states: int) -> Shelves:
    """What stands for the value of waiting at the last chance, where it is never read."""
    return shelve(np.zeros((1, n_states), dtype=np.float32), sparse.csr_array((1, n_states)))
