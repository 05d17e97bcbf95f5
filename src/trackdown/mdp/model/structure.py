"""Which states can reach which, and where a policy could stay for ever."""

import numpy as np
from scipy import sparse

from trackdown.core.arrays import CSR, Bools, Ints
from trackdown.core.jit import kernel, part
from trackdown.mdp.model.backups import Rows
from trackdown.mdp.model.pairs import Pairs

# Most models need no more rounds than this, and the methods that are sure to be quick would cost them more.
_PLAIN_ROUNDS = 3


def distances(pairs: Pairs, usable: Bools, goals: Bools) -> Ints:
    """The fewest steps by `usable` pairs from each state to `goals`; -1 where there is no way."""
    steps = np.where(goals, 0, -1)
    _search_backwards(pairs.incoming, pairs.owners, usable, steps)
    return steps


def steps_to_end(pairs: Pairs, usable: Bools) -> Ints:
    """The `distances` to the states in which a `usable` pair can end the process."""
    return distances(pairs, usable, owning(pairs, usable & (pairs.leaks > 0)))


def safe_pairs(pairs: Pairs, usable: Bools) -> Bools:
    """The most `usable` pairs such that each leads only to states that have one of them."""
    safe = usable.copy()
    _drop_dead_ends(pairs.incoming, pairs.owners, np.bincount(pairs.owners[usable], minlength=pairs.n_states), safe)
    return safe


def surely_ending(pairs: Pairs, usable: Bools) -> Bools:
    """The `usable` pairs after which the process can still be ended with probability 1, by such pairs alone."""
    for _ in range(_PLAIN_ROUNDS):
        usable = safe_pairs(pairs, usable)
        can_end = steps_to_end(pairs, usable) >= 0
        if can_end[pairs.owners[usable]].all():
            return usable
        usable &= can_end[pairs.owners]

    # Each round may uncover just one more trap. With each end component as one state, all traps are dead ends.
    groups, inside = end_components(pairs, usable)
    owners, leaving = groups[pairs.owners], usable & ~inside
    edges = pairs.entries.tocoo()
    incoming = CSR.of(sparse.csr_array((edges.data, (groups[edges.col], edges.row)), pairs.entries.shape[::-1]))
    ways_out = np.bincount(owners[leaving], minlength=pairs.n_states)
    _drop_dead_ends(incoming, owners, ways_out, leaving)
    return np.asarray(leaving | (inside & (ways_out[owners] > 0)))


def owning(pairs: Pairs, some: Bools) -> Bools:
    """The states that have `some` of the pairs."""
    return np.bincount(pairs.owners[some], minlength=pairs.n_states) > 0


def can_be_paid_for_ever(pairs: Pairs) -> bool:
    """Whether some policy can circle without end among states from which a reward is still within reach."""
    everything = np.ones(len(pairs.rewards), np.bool_)
    circling = pairs.owners[end_components(pairs, everything)[1]]
    paying = owning(pairs, pairs.rewards != 0)
    return bool((distances(pairs, everything, paying)[circling] >= 0).any())


def marked(pairs: Pairs, choice: Ints) -> Bools:
    """Whether each pair is in `choice`."""
    taken = np.zeros(len(pairs.rewards), np.bool_)
    taken[choice] = True
    return taken


def homing(pairs: Pairs, usable: Bools, steps: Ints) -> Ints:
    """For each state that is some `steps` away, the usable pair that is likeliest to come closer."""
    edges = pairs.entries.tocoo()
    closer = (steps[edges.col] >= 0) & (steps[edges.col] < steps[pairs.owners[edges.row]])
    return pairs.best(np.where(usable, np.bincount(edges.row, edges.data * closer, len(usable)), -1))


def end_components(pairs: Pairs, usable: Bools) -> tuple[Ints, Bools]:
    """The largest sets of states that can pass each other round for ever by `usable` pairs.

    Returns a label for each state, shared within a set, and the pairs that stay within theirs.
    """
    from scipy.sparse import csgraph

    inside = usable & (pairs.leaks == 0)
    edges = pairs.entries.tocoo()
    rows, targets = edges.row, edges.col
    rounds = 0
    while True:
        if not (inside := safe_pairs(pairs, inside)).any():
            return np.arange(pairs.n_states), inside
        rows, targets = rows[inside[rows]], targets[inside[rows]]
        graph = sparse.csr_array((np.ones(len(rows)), (pairs.owners[rows], targets)), (pairs.n_states,) * 2)
        labels: Ints = csgraph.connected_components(graph, connection="strong")[1].astype(np.intp)
        leaving = rows[labels[targets] != labels[pairs.owners[rows]]]
        if not len(leaving):
            return labels, inside
        inside[leaving] = False
        rounds += 1
        if rounds >= _PLAIN_ROUNDS:
            # A round may split off just one small set. Short searches find a whole row of those.
            changed = np.unique(pairs.owners[leaving])
            _seal_closed_sets(pairs.sparse_rows, pairs.incoming, pairs.owners, changed, rounds**2 * pairs.terms, inside)


@kernel(allocates=True)
def _seal_closed_sets(rows: Rows, incoming: CSR, owners: Ints, changed: Ints, effort: int, inside: Bools) -> None:
    """Search from each state that has lost a pair. A pair that enters a set with no way out is in no end component.

    Source: Chatterjee and Henzinger, "Faster and dynamic algorithms for maximal end-component decomposition" (2011).
    """
    n = len(rows.firsts) - 1
    stack, waits = np.empty(n, np.intp), np.zeros(n, np.bool_)
    found, is_found = np.empty(n, np.intp), np.zeros(n, np.bool_)
    waiting = 0
    for state in changed:
        stack[waiting], waits[state] = state, True
        waiting += 1
    while waiting:
        waiting -= 1
        waits[stack[waiting]] = False
        count, closed = _search_forwards(rows, inside, stack[waiting], effort, found, is_found)
        for state in found[: count if closed else 0]:
            for entry in range(incoming.indptr[state], incoming.indptr[state + 1]):
                pair = incoming.indices[entry]
                if inside[pair] and not is_found[owners[pair]]:
                    inside[pair] = False
                    if not waits[owners[pair]]:
                        stack[waiting], waits[owners[pair]] = owners[pair], True
                        waiting += 1
        for state in found[:count]:
            is_found[state] = False


@part
def _search_forwards(
    rows: Rows, usable: Bools, start: int, effort: int, found: Ints, is_found: Bools
) -> tuple[int, bool]:
    """List what `start` leads to, until `effort` links are read. Returns how many states, and whether that is all."""
    indptr, indices, _ = rows.transitions
    found[0], is_found[start] = start, True
    head, tail = 0, 1
    while head < tail and effort > 0:
        for pair in range(rows.firsts[found[head]], rows.firsts[found[head] + 1]):
            if usable[pair]:
                for entry in range(indptr[pair], indptr[pair + 1]):
                    effort -= 1
                    if not is_found[indices[entry]]:
                        found[tail], is_found[indices[entry]] = indices[entry], True
                        tail += 1
        head += 1
    return tail, head == tail


@kernel(allocates=True)
def _search_backwards(incoming: CSR, owners: Ints, usable: Bools, steps: Ints) -> None:
    """Breadth first, from the states whose `steps` are 0."""
    queue = np.empty(len(steps), np.intp)
    head = tail = 0
    for state in range(len(steps)):
        if steps[state] == 0:
            queue[tail] = state
            tail += 1
    while head < tail:
        state = queue[head]
        head += 1
        for entry in range(incoming.indptr[state], incoming.indptr[state + 1]):
            pair = incoming.indices[entry]
            if usable[pair] and steps[owners[pair]] < 0:
                steps[owners[pair]], queue[tail] = steps[state] + 1, owners[pair]
                tail += 1


@kernel(allocates=True)
def _drop_dead_ends(incoming: CSR, owners: Ints, counts: Ints, safe: Bools) -> None:
    """A dead end is a state whose `counts` of `safe` pairs is 0. Dropping the pairs that lead there can make more."""
    dead_ends = np.empty(len(counts), np.intp)
    waiting = 0
    for state in range(len(counts)):
        if counts[state] == 0:
            dead_ends[waiting] = state
            waiting += 1
    while waiting:
        waiting -= 1
        state = dead_ends[waiting]
        for entry in range(incoming.indptr[state], incoming.indptr[state + 1]):
            pair = incoming.indices[entry]
            if safe[pair]:
                safe[pair] = False
                counts[owners[pair]] -= 1
                if counts[owners[pair]] == 0:
                    dead_ends[waiting] = owners[pair]
                    waiting += 1
