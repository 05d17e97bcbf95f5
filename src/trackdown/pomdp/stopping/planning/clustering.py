"""Choose the beliefs to back up, by k-means (Lloyd 1982) with distant first centres (Arthur and Vassilvitskii 2007).

A value is linear in the belief, so the plan that is best at a cluster's mean is the one that serves the whole cluster
best. That makes a mean worth about three beliefs drawn at random.
"""

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Ints

_LARGEST_GROUP = 3000
_SEEDING_ROUNDS = 4
_ITERATIONS = 2
# A group's share of the centres grows as this power of its squared error. In d dimensions, d / (d + 2) is best.
_SHARE_POWER = 0.6


def centres(beliefs: Array, count: int, rng: np.random.Generator) -> Array:
    """About `count` means of clusters of (n, states) `beliefs`."""
    groups = _by_likeliest_state(beliefs)
    shares = np.array([len(group) * beliefs[group].var(axis=0).sum() for group in groups], np.float64) ** _SHARE_POWER
    counts = np.rint(count * shares / (shares.sum() or 1)).astype(np.intp)
    # One group after the other, since the matrix products have threads of their own.
    jobs = zip(groups, counts, rng.spawn(len(groups)), strict=True)
    return np.concatenate([_k_means(beliefs[group], max(count, 1), stream) for group, count, stream in jobs])


def _by_likeliest_state(beliefs: Array) -> list[Ints]:
    """A belief will only search the alpha vectors of its likeliest state, so no cluster should span two."""
    likeliest = beliefs.argmax(axis=1)
    order = np.argsort(likeliest, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(likeliest[order])) + 1)
    return [part for group in groups for part in np.array_split(group, -(-len(group) // _LARGEST_GROUP))]


def _k_means(beliefs: Array, count: int, rng: np.random.Generator) -> Array:
    lengths = np.vecdot(beliefs, beliefs)

    def squared_distances(means: Array) -> Array:
        distances: Array = lengths[:, None] - 2 * beliefs @ means.T + np.vecdot(means, means)
        return distances

    means, nearest = beliefs[:0], np.ones(len(beliefs))
    for total in np.unique(-(-count * np.arange(1, _SEEDING_ROUNDS + 1) // _SEEDING_ROUNDS)):
        # The first to arrive in a race of exponential times are a sample in proportion to `nearest`.
        arrivals = rng.exponential(size=len(beliefs)) / np.maximum(nearest, 1e-12)
        means = np.vstack([means, beliefs[np.argsort(arrivals)[: total - len(means)]]])
        nearest = squared_distances(means).min(axis=1)
    for _ in range(_ITERATIONS):
        _, clusters, sizes = np.unique(squared_distances(means).argmin(axis=1), return_inverse=True, return_counts=True)
        weights = (1 / sizes[clusters]).astype(beliefs.dtype)
        means = sparse.csc_array((weights, clusters, np.arange(len(beliefs) + 1))) @ beliefs
    return means
