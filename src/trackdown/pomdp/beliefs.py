"""The belief update, for many beliefs at a time. Everything in this package that runs in NumPy uses this one.

After the action a and the observation o, Bayes' rule turns the belief b into

    b'(s') = O(o | a, s') * sum over s of T(s' | s, a) b(s) / P(o | b, a)

(Kaelbling, Littman and Cassandra 1998). `update` follows one observation for each belief, and `branch` follows all.
"""

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Ints, Matrix, Sparse
from trackdown.core.errors import ImpossibleEvidenceError
from trackdown.pomdp.rows import row_entries

# The division takes this factor out again, exactly. Until then it keeps products of tiny probabilities from underflow.
_HEADROOM = 2.0**1000


def update(beliefs: Floats, arrivals: Matrix, likelihoods: Floats) -> Floats:
    """The next (n, states) beliefs. `arrivals` is the transition matrix, transposed; `likelihoods` is overwritten."""
    predicted = np.asarray(arrivals @ (_HEADROOM * beliefs.T)).T
    return condition(predicted, likelihoods)


def condition(predicted: Floats, likelihoods: Floats) -> Floats:
    """The second half of `update`, along the last axis. The result takes the place of `likelihoods`."""
    joint = np.multiply(likelihoods, predicted, out=likelihoods)
    totals = joint.sum(axis=-1, keepdims=True)
    if not totals.all():
        raise ImpossibleEvidenceError(0)
    joint /= totals
    return joint


def branch(
    parents: Array, states: Array, predicted: Floats, emissions: Sparse, n_states: int
) -> tuple[Ints, Ints, Sparse]:
    """For every observation that can follow: the parent, the observation, and the next belief times its probability.

    Parent ``parents[k]`` predicts the state ``states[k]`` with the probability ``predicted[k]``. States are given as
    rows of `emissions`, which can hold one (states, observations) table above another.
    """
    owners, entries = row_entries(emissions.indptr, states)
    joint = predicted[owners] * emissions.data[entries]
    possible = joint > 0
    owners, entries, joint = owners[possible], entries[possible], joint[possible]

    n_observations = emissions.shape[1]
    keys = parents[owners].astype(np.int64) * n_observations + emissions.indices[entries]
    distinct, rows = np.unique(keys, return_inverse=True)
    children = sparse.csr_array((joint, (rows, states[owners] % n_states)), (len(distinct), n_states))
    return distinct // n_observations, distinct % n_observations, children
