"""Kernels of the lower bound: vectors, each the value of a plan."""

import numpy as np

from trackdown.core.arrays import Ints
from trackdown.core.jit import kernel, part
from trackdown.pomdp._vectors import add_plan
from trackdown.pomdp.pointbased._beliefs import edges_of, members_of, n_blocks, next_shelf
from trackdown.pomdp.pointbased.blocks import Blocks
from trackdown.pomdp.pointbased.store import (
    CELLS,
    CHANGES,
    PAGE,
    PAGES,
    SUCCESSORS,
    VALUES,
    VECTORS,
    WORK,
    Problem,
    Scratch,
    Store,
)

_index = np.uint64


@part
def best_vector(
    store: Store, scratch: Scratch, shelf: int, size: int, seen: int, best: int, lower: float
) -> tuple[int, float]:
    """Improve on `best` among the vectors from number `seen` on. A page holds its vectors slot by slot."""
    page, scores, cells = store.last_pages[shelf], scratch.scores, store.cells
    while page >= 0 and store.page_members[page, store.pages[page]["size"] - 1] >= seen:
        base = _index(store.pages[page]["first"])
        for j in range(PAGE):
            scores[j] = 0.0
        for k in range(0, size, 4):
            p = base + scratch.slots[k] * _index(PAGE)
            q = base + scratch.slots[k + 1] * _index(PAGE)
            r, s = base + scratch.slots[k + 2] * _index(PAGE), base + scratch.slots[k + 3] * _index(PAGE)
            a = scratch.weights[k]
            b = scratch.weights[k + 1]
            c = scratch.weights[k + 2]
            d = scratch.weights[k + 3]
            for j in range(len(scores)):
                at = _index(j)
                scores[at] += a * cells[p + at] + b * cells[q + at] + c * cells[r + at] + d * cells[s + at]
        for j in range(store.pages[page]["size"]):
            if scores[j] > lower:
                best, lower = store.page_members[page, j], scores[j]
        store.counts[WORK] += 4 * size + 40
        page = store.pages[page]["previous"]
    return best, lower


@part
def _shelve(blocks: Blocks, store: Store, vector: int) -> None:
    shelf, counts = store.vectors[vector]["shelf"], store.counts
    size, page = members_of(blocks, shelf)[1], store.last_pages[shelf]
    if page < 0 or store.pages[page]["size"] == PAGE:
        head = store.pages[counts[PAGES]]
        head["first"], head["previous"], head["size"] = counts[CELLS], page, 0
        for k in range(counts[CELLS], counts[CELLS] + size * PAGE):
            store.cells[k] = 0.0
        store.last_pages[shelf] = page = counts[PAGES]
        counts[PAGES], counts[CELLS] = page + 1, counts[CELLS] + size * PAGE
    head = store.pages[page]
    for slot in range(size):
        store.cells[head["first"] + slot * PAGE + head["size"]] = store.values[store.vectors[vector]["first"] + slot]
    store.page_members[page, head["size"]] = vector
    head["size"] += 1


@part
def add_vector(blocks: Blocks, problem: Problem, store: Store, scratch: Scratch, node: int, action: int) -> None:
    """The plan that takes `action`, and then each child's best plan."""
    own = store.nodes[node]
    counts = store.counts
    starts, columns, chances = problem.moves
    shelf, vector = own["shelf"], store.vectors[counts[VECTORS]]
    vector["shelf"] = shelf
    vector["action"] = action
    vector["first"] = counts[VALUES]
    vector["successor"] = counts[SUCCESSORS]
    first, end, base = edges_of(blocks, problem, shelf, action)
    for edge in range(first, end):
        plan = store.links[own["link"] + edge - base]["best"]
        if plan < 0:  # This belief cannot see the observation, so any plan will do.
            page = store.last_pages[next_shelf(blocks, problem, shelf, edge)]
            plan = store.page_members[page, store.pages[page]["size"] - 1]
        store.successors[vector["successor"] + edge - first] = plan
        low = blocks.entry_firsts[edge]
        high = blocks.entry_firsts[edge + 1]
        later = store.values[store.vectors[plan]["first"] :]
        add_plan(
            blocks.states[low:high], blocks.slots[low:high], blocks.chances[low:high], later, 1.0, 0.0, scratch.earnings
        )
    begin, size = members_of(blocks, shelf)
    members = blocks.members[begin : begin + size]
    for slot in range(len(members)):
        row, total = members[slot] * problem.rewards.shape[1] + action, 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += chances[entry] * scratch.earnings[columns[entry]]
        store.values[vector["first"] + slot] = problem.rewards[members[slot], action] + problem.discount * total
    for entry in range(blocks.entry_firsts[first], blocks.entry_firsts[end]):
        scratch.earnings[blocks.states[entry]] = 0.0
    _shelve(blocks, store, counts[VECTORS])
    own["best"], counts[VECTORS], counts[CHANGES] = counts[VECTORS], counts[VECTORS] + 1, counts[CHANGES] + 1
    counts[VALUES], counts[SUCCESSORS] = counts[VALUES] + len(members), counts[SUCCESSORS] + end - first


@kernel
def shelve_all(blocks: Blocks, store: Store, kept: Ints) -> None:
    """Rebuild the pages from the vectors that are `kept`, in rising order."""
    store.counts[PAGES] = store.counts[CELLS] = 0
    for shelf in range(len(store.last_pages)):
        store.last_pages[shelf] = -1
    for vector in kept:
        _shelve(blocks, store, vector)


@kernel
def needed_vectors(blocks: Blocks, problem: Problem, store: Store, order: Ints, count: int, stand_ins: Ints) -> int:
    """Extend `order` by all that its first `count` vectors depend on, and return how many that makes.

    `stand_ins` starts as -1. It gets, for each vector met, itself or a shelved one that is nowhere worse.
    """
    head = 0
    for k in range(count):
        stand_ins[order[k]] = order[k]
    while head < count:
        vector, head = store.vectors[order[head]], head + 1
        first, end, _ = edges_of(blocks, problem, vector["shelf"], vector["action"])
        last_layer = problem.stride and vector["shelf"] // n_blocks(blocks) == len(problem.informed) - 2
        for k in range(vector["successor"], vector["successor"] + (0 if last_layer else end - first)):
            later = store.successors[k]
            if stand_ins[later] < 0:
                better = _dominating(blocks, store, later)
                if stand_ins[better] < 0:
                    order[count], stand_ins[better], count = better, better, count + 1
                stand_ins[later] = stand_ins[better]
    return count


@part
def _dominating(blocks: Blocks, store: Store, vector: int) -> int:
    shelf, first = store.vectors[vector]["shelf"], store.vectors[vector]["first"]
    size, page = members_of(blocks, shelf)[1], store.last_pages[shelf]
    for _ in range(8):  # Old vectors are mostly beaten by new ones, and a full search would take the longest.
        for j in range(store.pages[page]["size"] - 1, -1, -1):
            slot, other = 0, store.vectors[store.page_members[page, j]]["first"]
            while slot < size and store.values[other + slot] >= store.values[first + slot]:
                slot += 1
            if slot == size:
                return int(store.page_members[page, j])
        page = store.pages[page]["previous"]
        if page < 0:
            break
    return vector
