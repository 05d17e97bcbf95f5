"""The strongly connected components of a model's graph, each listed after all that it leads to.

Source: Pearce, "A space-efficient algorithm for finding strongly connected components" (2016), which is Tarjan's
depth-first search with one number a state. SciPy has it too, but does not tell the order in which it finished the
states, and that is the order in which a sweep carries value furthest.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Bools
from trackdown.core.jit import kernel
from trackdown.mdp.model.backups import Rows, signed, unsigned

_UNSEEN, _LISTED = 0, 2**32 - 1


class Decomposition(NamedTuple):
    """Component c has the states `order[starts[c]:starts[c + 1]]`."""

    order: Array
    starts: Array


@kernel(allocates=True, fixed_types=True)
def decompose(rows: Rows, left_out: Bools) -> Decomposition:
    """The components of sparse rows, without the states `left_out`."""
    firsts, indptr, indices = rows.firsts, rows.transitions.indptr, rows.transitions.indices
    n = len(left_out)
    order, starts = np.empty(n, np.uint32), np.empty(n + 1, np.uint32)
    # The earliest visit, among states that are not yet listed, to which each state is known to lead.
    low = np.empty(n, np.uint32)
    for state in range(n):
        low[state] = _LISTED if left_out[state] else _UNSEEN
    # The search's path: each state, its own visit and its next edge. Then the finished states of open components.
    path, visits, cursors = np.empty(n, np.uint32), np.empty(n, np.uint32), np.empty(n, np.uint64)
    waiting = np.empty(n, np.uint32)
    starts[0] = depth = n_waiting = listed = count = clock = 0

    # Builders number states as they find them, so going backwards meets successors first and reads memory in order.
    for root in range(n - 1, -1, -1):
        if low[unsigned(root)] != _UNSEEN:
            continue
        clock += 1
        state, entry = root, indptr[unsigned(firsts[unsigned(root)])]
        low[unsigned(root)] = visit = least = clock
        while True:
            end = indptr[unsigned(firsts[unsigned(state + 1)])]
            while entry < end and low[indices[entry]] != _UNSEEN:
                least = min(least, signed(low[indices[entry]]))
                entry += unsigned(1)
            low[unsigned(state)] = least
            if entry < end:
                path[depth], visits[depth], cursors[depth] = state, visit, entry
                depth += 1
                clock += 1
                state = signed(indices[entry])
                entry = indptr[unsigned(firsts[unsigned(state)])]
                low[unsigned(state)] = visit = least = clock
                continue

            if least < visit:
                waiting[unsigned(n_waiting)] = state
                n_waiting += 1
            else:
                first = n_waiting
                while first > 0 and low[waiting[unsigned(first - 1)]] >= visit:
                    first -= 1
                for k in range(first, n_waiting):
                    order[unsigned(listed)], low[waiting[k]] = waiting[k], _LISTED
                    listed += 1
                order[unsigned(listed)], low[unsigned(state)] = state, _LISTED
                listed += 1
                count += 1
                starts[unsigned(count)], n_waiting = listed, first
            if depth == 0:
                break
            depth -= 1
            state, visit, entry = signed(path[depth]), signed(visits[depth]), cursors[depth]
            least = signed(low[unsigned(state)])
    return Decomposition(order[:listed], starts[: count + 1])
