"""Which states can reach which, and where a policy could stay for ever."""

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Ints
from trackdown.mdp.model.pairs import Pairs


def distances(pairs: Pairs, usable: Bools, goals: Bools) -> Ints:
    """The fewest steps by `usable` pairs from each state to `goals`; -1 where there is no way."""
    from scipy.sparse import csgraph

    if not goals.any():
        return np.full(pairs.n_states, -1)
    edges = pairs.matrix.tocoo()
    kept = usable[edges.row]
    ends = edges.col[kept], pairs.owners[edges.row[kept]].astype(edges.col.dtype)
    backwards = sparse.csr_array((np.ones(len(ends[0])), ends), (pairs.n_states,) * 2)
    steps = csgraph.dijkstra(backwards, indices=np.flatnonzero(goals), unweighted=True, min_only=True)
    return np.where(steps < np.inf, steps, -1).astype(np.intp)


def can_be_paid_for_ever(pairs: Pairs) -> bool:
    """Whether some policy can circle without end among states from which a reward is still within reach."""
    everything = np.ones(len(pairs.rewards), np.bool_)
    circling = pairs.owners[end_components(pairs, everything)[1]]
    paying = np.bincount(pairs.owners, pairs.rewards != 0) > 0
    return bool((distances(pairs, everything, paying)[circling] >= 0).any())


def marked(pairs: Pairs, choice: Ints) -> Bools:
    """Whether each pair is in `choice`."""
    taken = np.zeros(len(pairs.rewards), np.bool_)
    taken[choice] = True
    return taken


def homing(pairs: Pairs, usable: Bools, steps: Ints) -> Ints:
    """For each state that is some `steps` away, the usable pair that is likeliest to come closer."""
    edges = pairs.matrix.tocoo()
    closer = (steps[edges.col] >= 0) & (steps[edges.col] < steps[pairs.owners[edges.row]])
    return pairs.best(np.where(usable, np.bincount(edges.row, edges.data * closer, len(usable)), -1))


def end_components(pairs: Pairs, usable: Bools) -> tuple[Ints, Bools]:
    """The largest sets of states that can pass each other round for ever by `usable` pairs.

    Returns a label for each state, shared within a set, and the pairs that stay within theirs.
    """
    from scipy.sparse import csgraph

    edges = pairs.matrix.tocoo()
    inside = usable & (pairs.leaks == 0)
    rows, targets = edges.row, edges.col
    while True:
        rows, targets = rows[inside[rows]], targets[inside[rows]]
        graph = sparse.csr_array((np.ones(len(rows)), (pairs.owners[rows], targets)), (pairs.n_states,) * 2)
        labels: Ints = csgraph.connected_components(graph, connection="strong")[1].astype(np.intp)
        leaving = rows[labels[targets] != labels[pairs.owners[rows]]]
        if not len(leaving):
            return labels, inside
        inside[leaving] = False
