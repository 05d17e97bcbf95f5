"""File alpha vectors in buckets, so that a belief searches only those that were made near it."""

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Sparse
from trackdown.core.jit import kernel
from trackdown.core.jit.loops import larger, smaller
from trackdown.pomdp.stopping.planning.search import REGRET_ROUNDING, REGRET_SHIFT, Buckets

_COPIES = 8
# A state must be at least this likely, beside the likeliest, to get a copy.
_LEAST_SHARE = 0.1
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
    kept = probabilities >= _LEAST_SHARE * probabilities.max(axis=1, keepdims=True)
    indptr = np.append(0, np.cumsum(kept.sum(axis=1))).astype(np.int32)
    return sparse.csr_array(
        (np.ones(indptr[-1], np.bool_), likeliest[kept].astype(np.int32), indptr), shape=beliefs.shape
    )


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

    tops, bottoms = alpha_vectors[0].copy(), alpha_vectors[0].copy()
    _widen_ranges(alpha_vectors, tops, bottoms)
    spreads = np.maximum(tops - bottoms, np.float32(1e-18))
    scale = _GREATEST_SCALE / float(spreads.max())
    filled = Buckets(
        alpha_vectors=alpha_vectors,
        offset=offset,
        homes=homes,
        members=np.concatenate(buckets).astype(np.uint32),
        starts=starts,
        widest=max(map(len, buckets)),
        regrets=np.empty(starts[-1] * n_states, dtype=np.uint16),
        scales=(spreads.astype(np.float64) * scale).astype(np.float32),
        blurred=resolution / REGRET_ROUNDING * _GREATEST_CODE * scale,
    )
    _code_regrets(filled, tops, spreads, np.empty(n_states, np.uint16))
    return filled


def _padded(members: Array) -> Array:
    """Repeat members to fill whole SIMD registers. Padding a short bucket would multiply its memory."""
    return np.resize(members, len(members) + -len(members) % _LANES) if len(members) > _LANES else members


@kernel
def _widen_ranges(alpha_vectors: Array, tops: Array, bottoms: Array) -> None:
    """Each state's largest and least entry, in one pass."""
    for row in range(len(alpha_vectors)):
        for state in range(len(tops)):
            tops[state] = larger(tops[state], alpha_vectors[row, state])
            bottoms[state] = smaller(bottoms[state], alpha_vectors[row, state])


@kernel(work=lambda buckets, *_: 5 * len(buckets.regrets))
def _code_regrets(buckets: Buckets, tops: Array, spreads: Array, codes: Array) -> None:
    """Write each entry's distance below its state's top, over its state's spread, as a 16-bit float.

    Sixteen bits halve the memory that a search reads. A float keeps small regrets apart even where some plan is
    ruinous in the same state. `codes` is room for one alpha vector's.
    """
    n_states = len(tops)
    least_share, half_digit = np.float32(_LEAST_CODE / _GREATEST_CODE), np.uint32(1 << (REGRET_SHIFT - 1))
    for bucket in range(len(buckets.starts) - 1):
        first, end = buckets.starts[bucket], buckets.starts[bucket + 1]
        width = end - first
        block = buckets.regrets[first * n_states : end * n_states]
        for member in range(width):
            alpha_vector = buckets.alpha_vectors[buckets.members[first + member]]
            # Two loops, because the first one vectorises only if it writes in order.
            for state in range(n_states):
                share = larger((tops[state] - alpha_vector[state]) / spreads[state], least_share)  # type: ignore[arg-type]
                bits = np.float32(share * np.float32(_GREATEST_CODE)).view(np.uint32)
                codes[state] = (bits + half_digit) >> np.uint32(REGRET_SHIFT)
            for state in range(n_states):
                block[np.uint64(state * width + member)] = codes[state]
