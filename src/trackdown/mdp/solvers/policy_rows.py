"""What the iterative kernels share: when to stop, and a copy of the rows that the current policy takes.

Side by side in memory, a policy's rows sweep several times faster than in their places in the model.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import CSR, Bools, Floats, Ints
from trackdown.core.jit import part
from trackdown.mdp.model.backups import Rows, unsigned


class Limits(NamedTuple):
    """A kernel returns once a sweep's change is within `target`, after so many `rounds`, or when `stop[0]` is set."""

    target: float
    rounds: int
    stop: Bools


class PolicyRows(NamedTuple):
    """For each state, the pair that a policy takes (at first -1), its reward, and its row unless that is dense."""

    pairs: Ints
    rewards: Floats
    transitions: CSR


@part(inline=False, allocates=True)
def room_for_policy(rows: Rows) -> PolicyRows:
    """No policy yet, but space for each state's longest row."""
    n = len(rows.firsts) - 1
    model = rows.transitions
    indptr = np.zeros(n + 1, np.uint64)
    if not rows.dense:
        for state in range(n):
            longest = unsigned(0)
            for pair in range(rows.firsts[state], rows.firsts[state + 1]):
                longest = max(longest, model.indptr[unsigned(pair + 1)] - model.indptr[unsigned(pair)])
            indptr[state + 1] = indptr[state] + longest
    transitions = CSR(indptr, np.empty(indptr[n], np.uint32), np.empty(indptr[n]))
    return PolicyRows(np.full(n, -1), np.empty(n), transitions)


@part(inline=False)
def adopt(rows: Rows, choice: Ints, policy: PolicyRows) -> None:
    """Copy the pairs in `choice` into `policy`, where they differ from those that it holds."""
    model, own = rows.transitions, policy.transitions
    for state in range(len(choice)):
        pair = choice[state]
        if pair == policy.pairs[state]:
            continue
        policy.pairs[state] = pair
        policy.rewards[state] = rows.rewards[pair]
        if rows.dense:
            continue
        source, end = model.indptr[pair], model.indptr[pair + 1]
        entry = own.indptr[state]
        while entry < own.indptr[state + 1]:  # A short row is filled up with zeros.
            own.indices[entry] = model.indices[source] if source < end else np.uint32(0)
            own.data[entry] = model.data[source] if source < end else 0.0
            source += unsigned(1)
            entry += unsigned(1)


@part(inline=False)
def copy(source: Floats, target: Floats) -> None:
    """`target[:] = source`, which takes Numba seconds to compile."""
    for k in range(len(source)):
        target[k] = source[k]
