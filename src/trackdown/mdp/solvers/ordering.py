"""The order in which Gauss-Seidel visits the states: breadth first and backwards, from the best places to end up."""

import numpy as np

from trackdown.core.arrays import CSR, Array, Bools, Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.mdp.model.backups import Rows, sweep_steps, unsigned

# The search starts from each of these in turn.
_GOOD_SINK, _POOR_SINK, _NO_SINK = range(3)


@part(inline=False, allocates=True)
def outward(rows: Rows, hints: Floats) -> Ints:
    """The states of sparse rows by their distance from the sinks, of which `hints` tells the good ones."""
    n = len(hints)
    kinds = _kinds(_sinks(rows), hints)
    bounds, predecessors = _predecessors(rows)
    queue = np.empty(n + 1, np.intp)
    seen = np.zeros(n, np.bool_)
    head = tail = 0
    for kind in range(_NO_SINK + 1):
        for state in range(n):
            if kinds[state] == kind and not seen[state]:
                queue[tail] = state
                seen[state] = True
                tail += 1
        while head < tail:
            for entry in range(bounds[queue[head]], bounds[queue[head] + 1]):
                # Without a branch: a state that was seen is written, and then overwritten.
                before = predecessors[unsigned(entry)]
                queue[unsigned(tail)] = before
                tail += not seen[before]
                seen[before] = True
            head += 1
    return queue[:n]


outward_order = kernel(allocates=True, fixed_types=True, work=lambda rows, _: 4 * sweep_steps(rows))(outward)


@part(allocates=True)
def _sinks(rows: Rows) -> Bools:
    """The states where the process can end, or must stay."""
    indptr, indices, probabilities = rows.transitions
    sinks = np.zeros(len(rows.firsts) - 1, np.bool_)
    for state in range(len(sinks)):
        stays = True
        for pair in range(rows.firsts[state], rows.firsts[state + 1]):
            total = 0.0
            for entry in range(indptr[pair], indptr[pair + 1]):
                total += probabilities[entry]
                stays &= indices[entry] == state
            sinks[state] |= total < 1 - 1e-9
        sinks[state] |= stays
    return sinks


@part(allocates=True)
def _kinds(sinks: Bools, hints: Floats) -> Ints:
    """A sink is good if it is in the upper half of the sinks' range. Without any, the best state serves as one."""
    low, high = np.inf, -np.inf
    best = 0
    for state in range(len(hints)):
        if hints[state] > hints[best]:
            best = state
        if sinks[state]:
            low, high = min(low, hints[state]), max(high, hints[state])
    kinds = np.empty(len(hints), np.intp)
    for state in range(len(hints)):
        if not sinks[state]:
            kinds[state] = _NO_SINK
        else:
            kinds[state] = _POOR_SINK if 2 * hints[state] < low + high else _GOOD_SINK
    if high == -np.inf:
        kinds[best] = _GOOD_SINK
    return kinds


@part(allocates=True)
def _predecessors(rows: Rows) -> tuple[Ints, Array]:
    """A counting sort: the states that can lead to s are `predecessors[bounds[s]:bounds[s + 1]]`."""
    n = len(rows.firsts) - 1
    indptr, indices, _ = rows.transitions
    bounds = np.zeros(n + 1, np.intp)
    for entry in range(indptr[-1]):
        bounds[indices[entry]] += 1
    for state in range(n):
        bounds[state + 1] += bounds[state]
    predecessors = np.empty(len(indices), np.uint32)
    for state in range(n):
        for entry in range(indptr[rows.firsts[state]], indptr[rows.firsts[state + 1]]):
            bounds[indices[entry]] -= 1
            predecessors[unsigned(bounds[indices[entry]])] = state
    return bounds, predecessors


@kernel(allocates=True, fixed_types=True, work=lambda rows, *_: 3 * sweep_steps(rows))
def rearranged(rows: Rows, discount: float, order: Ints) -> Rows:
    """Sparse rows with the same fixed point at discount 1: states in `order`, and each pair's self-loop solved away.

    If a pair stays with probability p, then V = r + discount (p V + rest) gives V = (r + discount rest) / (1 -
    discount p).
    """
    indptr, indices, probabilities = rows.transitions
    n, n_pairs = len(order), len(rows.rewards)
    rank = np.empty(n, np.uint32)
    for k in range(n):
        rank[order[k]] = k
    firsts = np.zeros(n + 1, np.intp)
    rewards = np.empty(n_pairs)
    new = CSR(np.zeros(n_pairs + 1, np.uint64), np.empty(len(indices) + 1, np.uint32), np.empty(len(indices) + 1))
    count = 0
    filled = unsigned(0)
    for k in range(n):
        state = order[k]
        for pair in range(rows.firsts[state], rows.firsts[state + 1]):
            stay = 0.0
            for entry in range(indptr[pair], indptr[pair + 1]):
                stay += probabilities[entry] * (indices[entry] == state)
            factor = 1 / max(1 - discount * stay, 1e-16)
            for entry in range(indptr[pair], indptr[pair + 1]):
                new.indices[filled] = rank[indices[entry]]
                new.data[filled] = discount * factor * probabilities[entry]
                filled += unsigned(indices[entry] != state)
            rewards[count] = rows.rewards[pair] * factor
            count += 1
            new.indptr[count] = filled
        firsts[k + 1] = count
    return Rows(firsts, rewards, new, False)
