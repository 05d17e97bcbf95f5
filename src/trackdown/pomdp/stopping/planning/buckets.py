"""File alpha vectors in buckets, so that a belief searches only those that were made near it."""

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Sparse
from trackdown.pomdp.stopping.planning.search import REGRET_ROUNDING, REGRET_SHIFT, Buckets

_COPIES = 3
_LANES = 16
_SPARE_BUCKET_SIZE = 64
# The powers of two that a coded regret can have. Those below would be denormal, which is slow.
_LEAST_CODE, _GREATEST_CODE = 2.0**-126, 2.0**-64
_GREATEST_SCALE = 2.0**120


def filing(beliefs: Floats) -> Sparse:
    """Which buckets get the vector made at each belief: those of its likeliest states. (beliefs, states)."""
    copies = min(_COPIES, beliefs.shape[1])
    likeliest = np.argpartition(beliefs, -copies, axis=1)[:, -copies:]
    probabilities = np.take_along_axis(beliefs, likeliest, axis=1)
    kept = probabilities >= 0.4 * probabilities.max(axis=1, keepdims=True)
    indptr = np.append(0, np.cumsum(kept.sum(axis=1)))
    return sparse.csr_array((np.ones(indptr[-1]), likeliest[kept], indptr), shape=beliefs.shape)


def fill_buckets(alpha_vectors: Array, filed: Sparse, offset: float, resolution: float) -> Buckets:
    """Lay out float32 `alpha_vectors` by their `filing`, for a search that loses at most `resolution` to its coding."""
    n_vectors, n_states = alpha_vectors.shape
    by_state = sparse.csr_array(filed.T)
    stocked = np.flatnonzero(np.diff(by_state.indptr))
    # States with no vector of their own share the first bucket.
    buckets = [_padded(np.arange(min(n_vectors, _SPARE_BUCKET_SIZE)))]
    buckets += [_padded(by_state.indices[by_state.indptr[state] : by_state.indptr[state + 1]]) for state in stocked]
    homes = np.zeros(n_states, dtype=np.intp)
    homes[stocked] = np.arange(1, len(buckets))
    starts = np.cumsum([0, *map(len, buckets)])

    codes, spreads = _coded_regrets(alpha_vectors)
    regrets = np.empty(starts[-1] * n_states, dtype=np.uint16)
    for members, block in zip(buckets, np.split(regrets, starts[1:-1] * n_states), strict=True):
        block.reshape(n_states, len(members))[:] = codes[members].T
    scale = _GREATEST_SCALE / float(spreads.max())
    return Buckets(
        alpha_vectors=alpha_vectors,
        offset=offset,
        homes=homes,
        members=np.concatenate(buckets).astype(np.uint32),
        starts=starts,
        widest=max(map(len, buckets)),
        regrets=regrets,
        scales=(spreads.astype(np.float64) * scale).astype(np.float32),
        blurred=resolution / REGRET_ROUNDING * _GREATEST_CODE * scale,
    )


def _padded(members: Array) -> Array:
    """Repeat members to fill whole SIMD registers. Padding a short bucket would multiply its memory."""
    return np.resize(members, len(members) + -len(members) % _LANES) if len(members) > _LANES else members


def _coded_regrets(alpha_vectors: Array) -> tuple[Array, Array]:
    """Each entry's distance below its state's best, as a 16-bit float, and the spreads that those are shares of.

    Sixteen bits halve the memory that a search reads. A float keeps small regrets apart even where some plan is
    ruinous in the same state.
    """
    tops = alpha_vectors.max(axis=0)
    spreads = np.maximum(tops - alpha_vectors.min(axis=0), np.float32(1e-18))
    regrets = tops - alpha_vectors
    regrets /= spreads
    np.maximum(regrets, _LEAST_CODE / _GREATEST_CODE, out=regrets)
    regrets *= _GREATEST_CODE
    bits = regrets.view(np.uint32)
    bits += 1 << (REGRET_SHIFT - 1)
    bits >>= REGRET_SHIFT
    return bits.astype(np.uint16), spreads
