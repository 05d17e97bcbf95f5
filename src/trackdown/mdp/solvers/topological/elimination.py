"""Evaluate a policy exactly, by taking its states out of the chain one after another.

Whatever led to the state j then leads to j's successors, and collects j's reward on the way:

    p(k | i) += p(j | i) p(k | j)          r(i) += p(j | i) r(j)

Each round takes out states that have few links and are not neighbours. The values follow in the reverse order.
Nothing is subtracted, so small values keep their digits. In a grid the links multiply, and the method gives up.

Source: Grassmann, Taksar and Heyman, "Regenerative analysis and steady state distributions for Markov chains" (1985).
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.jit import part
from trackdown.mdp.model.backups import signed, unsigned
from trackdown.mdp.solvers.topological.component import Component

_FREE, _STAYING, _GONE = range(3)
# What may be stored and what may be read, as multiples of the policy's own size; and what any small chain may.
_MOST_FILL, _MOST_WORK = 4, 100
_FREE_FILL, _FREE_WORK = 50_000, 2_000_000


class Chain(NamedTuple):
    """State s moves as `indices` and `data` say from `begins[s]` to `ends[s]`. Rows that grow move to the end.

    `marks` tells which states go in this round, and `links` counts the ways into each. While a row is written,
    `places` holds where each successor stands in it. `order` lists the states that are gone, and then the others.
    """

    begins: Array
    ends: Array
    indices: Array
    data: Floats
    rewards: Floats
    exits: Floats
    marks: Array
    links: Array
    places: Array
    order: Array
    spare: Array


@part(inline=False, allocates=True)
def room_for_chain(component: Component) -> Chain:
    """Space in which any of a component's policies can be eliminated."""
    firsts, indptr = component.rows.firsts, component.rows.transitions.indptr
    n, size = len(firsts) - 1, 0
    for state in range(n):
        longest = 0
        for pair in range(firsts[state], firsts[state + 1]):
            longest = max(longest, signed(indptr[pair + 1] - indptr[pair]))
        size += longest
    room = _MOST_FILL * size + 2 * n + min(_FREE_FILL, n**3 if n < 100 else _FREE_FILL)
    return Chain(
        begins=np.empty(n, np.uint64),
        ends=np.empty(n, np.uint64),
        indices=np.empty(room, np.uint32),
        data=np.empty(room),
        rewards=np.empty(n),
        exits=np.empty(n),
        marks=np.empty(n, np.uint32),
        links=np.empty(n, np.uint32),
        places=np.zeros(n, np.uint64),
        order=np.empty(n, np.uint32),
        spare=np.empty(n, np.uint32),
    )


@part(inline=False)
def eliminate(component: Component, choice: Ints, chain: Chain, values: Floats) -> bool:
    """Set `values` to those of the pairs in `choice`, unless that takes too long. Returns whether it was done.

    A policy that never leaves the component gets values that are not finite.
    """
    n = len(values)
    filled = _load(component, choice, chain)
    allowance = _MOST_WORK * signed(filled) + _FREE_WORK
    gone = 0
    while gone < n:
        gone, work = _pick(chain, gone)
        allowance -= work
        for k in range(gone, n):
            if allowance < 0 or signed(filled) + n - gone > len(chain.data):
                return False
            filled = _bypass(chain, chain.order[unsigned(k)], filled)

    for k in range(n - 1, -1, -1):
        state = chain.order[unsigned(k)]
        value = chain.rewards[state]
        for entry in range(chain.begins[state], chain.ends[state]):
            value += chain.data[entry] * values[chain.indices[entry]]
        values[state] = value
    return True


@part
def _load(component: Component, choice: Ints, chain: Chain) -> np.uint64:
    """Copy the policy's rows. Returns where the free space begins."""
    indptr, indices, probabilities = component.rows.transitions
    filled = unsigned(1)  # So that the place 0 means none.
    for state in range(len(choice)):
        pair = unsigned(choice[state])
        chain.begins[state] = filled
        for entry in range(indptr[pair], indptr[pair + unsigned(1)]):
            chain.indices[filled], chain.data[filled] = indices[entry], probabilities[entry]
            filled += unsigned(1)
        chain.ends[state] = filled
        chain.rewards[state], chain.exits[state] = component.rows.rewards[pair], component.exits[pair]
        chain.order[state] = state
    return filled


@part
def _pick(chain: Chain, gone: int) -> tuple[int, int]:
    """Move this round's states to the front of those that remain. Returns how many are then gone, and the work."""
    remaining = chain.order[gone:]
    for state in remaining:
        chain.links[state], chain.marks[state] = 0, _FREE
    for state in remaining:
        for entry in range(chain.begins[state], chain.ends[state]):
            chain.links[chain.indices[entry]] += 1
    total = work = 0
    for state in remaining:
        total += _new_links(chain, state)
        work += signed(chain.ends[state] - chain.begins[state]) + 1

    # At least a third of the states stay within one and a half times the mean.
    n_staying, usual = 0, 1.5 * total / len(remaining)
    for state in remaining:
        goes = chain.marks[state] == _FREE and _new_links(chain, state) <= usual and not _leads_to_gone(chain, state)
        if goes:
            chain.marks[state], chain.order[unsigned(gone)] = _GONE, state
            gone += 1
            work += _new_links(chain, state)
            for entry in range(chain.begins[state], chain.ends[state]):
                chain.marks[chain.indices[entry]] = _STAYING
        else:
            chain.spare[unsigned(n_staying)] = state
            n_staying += 1
    for k in range(n_staying):
        chain.order[unsigned(gone + k)] = chain.spare[k]
    return gone, work


@part
def _new_links(chain: Chain, state: int) -> int:
    """Markowitz's count: the most links that taking a state out can make."""
    return signed(chain.links[state]) * signed(chain.ends[state] - chain.begins[state])


@part
def _leads_to_gone(chain: Chain, state: int) -> bool:
    found = False
    for entry in range(chain.begins[state], chain.ends[state]):
        found |= chain.marks[chain.indices[entry]] == _GONE
    return found


@part(in_order=True)
def _bypass(chain: Chain, state: int, free: np.uint64) -> np.uint64:
    """Write a state's row anew, without the states that are gone. Returns where the free space then begins."""
    if not _leads_to_gone(chain, state):
        return free
    begin, end, filled = chain.begins[state], chain.ends[state], free
    for entry in range(begin, end):
        successor, probability = chain.indices[entry], chain.data[entry]
        if chain.marks[successor] != _GONE:
            filled = _add(chain, successor, probability, filled)
            continue
        chain.rewards[state] += probability * chain.rewards[successor]
        chain.exits[state] += probability * chain.exits[successor]
        for onward in range(chain.begins[successor], chain.ends[successor]):
            if chain.indices[onward] != state:
                filled = _add(chain, chain.indices[onward], probability * chain.data[onward], filled)

    # What came back to the state itself was left out, so the rest is scaled up to 1.
    moving = chain.exits[state]
    for entry in range(free, filled):
        moving += chain.data[entry]
    chain.rewards[state] /= moving
    chain.exits[state] /= moving
    fits = filled - free <= end - begin
    slot = chain.begins[state] = begin if fits else free
    for entry in range(free, filled):
        chain.places[chain.indices[entry]] = 0
        chain.indices[slot], chain.data[slot] = chain.indices[entry], chain.data[entry] / moving
        slot += unsigned(1)
    chain.ends[state] = slot
    return free if fits else filled


@part
def _add(chain: Chain, successor: int, probability: float, filled: np.uint64) -> np.uint64:
    """Add to the row that is being written, and return its new end."""
    if chain.places[successor]:
        chain.data[chain.places[successor]] += probability
        return filled
    chain.places[successor] = filled
    chain.indices[filled], chain.data[filled] = successor, probability
    return filled + unsigned(1)
