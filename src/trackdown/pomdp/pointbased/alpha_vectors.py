"""HSVI's lower bound: the best product of a belief with a set of alpha vectors.

An alpha vector holds what one way of acting earns from each state. The point-based backup (Pineau, Gordon and Thrun
2003) makes a new one from an action a and, for each observation o, the alpha vector that is best at the next belief:

    alpha(s) = R(s, a) + discount * sum over s' of T(s' | s, a) * sum over o of O(o | a, s') alpha_o(s')

The alpha_o are kept as its *successors*, so the alpha vectors form a policy graph that earns what they say.
"""

import numpy as np

from trackdown.core.arrays import Ints
from trackdown.core.jit import kernel, part
from trackdown.pomdp.pointbased.belief_graph import edges_of, link_offset, members_of, next_layer, step_of
from trackdown.pomdp.pointbased.store import (
    ALPHA_VECTORS,
    CELLS,
    CHANGES,
    PAGE,
    PAGES,
    SUCCESSORS,
    VALUES,
    WORK,
    LowerBound,
    Problem,
    Scratch,
    Store,
    steps_or_whole_search,
)

_index = np.uint64
# Old alpha vectors are mostly beaten by new ones, and a full search for a better one would take the longest.
_PAGES_SEARCHED_FOR_A_BETTER = 8
_FEW_COLUMNS, _LONG_PAGE = 2, 200


@part
def best_alpha_vector(
    store: Store, scratch: Scratch, layer: int, size: int, seen: int, best: int, value: float
) -> tuple[int, float]:
    """Improve on `best` and its `value` for the belief in hand, among the alpha vectors from number `seen` on."""
    lower = store.lower
    for k in range(size, size + 3):  # `_score_page` reads four states at a time.
        scratch.slots[k] = 0
        scratch.weights[k] = 0.0
    page = lower.last_pages[layer]
    while page >= 0 and _newest_on(lower, page) >= seen:
        first, end = 0, lower.pages[page]["size"]
        while lower.page_members[page, first] < seen:
            first += 1
        if _quicker_one_by_one(lower, page, first, size):
            _score_columns(lower, scratch, page, first, size)
        else:
            _score_page(lower, scratch, page, size)
        for column in range(first, end):
            if scratch.scores[column] > value:
                best, value = lower.page_members[page, column], scratch.scores[column]
        store.counts[WORK] += 4 * size + 40
        page = lower.pages[page]["previous"]
    return best, value


@part
def _quicker_one_by_one(lower: LowerBound, page: int, first: int, size: int) -> bool:
    """Whether to score a page from its column `first` on by `_score_columns`. A long page is slow to fetch."""
    head = lower.pages[page]
    most = _FEW_COLUMNS if head["length"] < _LONG_PAGE else max(_FEW_COLUMNS, PAGE * size // head["length"] // 2)
    return bool(head["size"] - first <= most and not head["is_padded"])


@part
def _score_columns(lower: LowerBound, scratch: Scratch, page: int, first: int, size: int) -> None:
    """As `_score_page`, from the column `first` on, reading each alpha vector's own values."""
    for column in range(first, lower.pages[page]["size"]):
        values, score = lower.values[_span(lower, lower.page_members[page, column])], 0.0
        for k in range(size):
            score += scratch.weights[k] * values[scratch.slots[k]]
        scratch.scores[column] = score


@part
def _score_page(lower: LowerBound, scratch: Scratch, page: int, size: int) -> None:
    """Set `scratch.scores` to the products of the belief in hand with a page's alpha vectors."""
    scores, cells, slots, weights = scratch.scores, lower.cells, scratch.slots, scratch.weights
    first = _index(lower.pages[page]["first"])
    for column in range(PAGE):
        scores[column] = 0.0
    for k in range(0, size, 4):
        row0, weight0 = first + slots[k] * _index(PAGE), weights[k]
        row1, weight1 = first + slots[k + 1] * _index(PAGE), weights[k + 1]
        row2, weight2 = first + slots[k + 2] * _index(PAGE), weights[k + 2]
        row3, weight3 = first + slots[k + 3] * _index(PAGE), weights[k + 3]
        for column in range(len(scores)):
            at = _index(column)
            scores[at] += (
                weight0 * cells[row0 + at]
                + weight1 * cells[row1 + at]
                + weight2 * cells[row2 + at]
                + weight3 * cells[row3 + at]
            )


@part
def _newest_on(lower: LowerBound, page: int) -> int:
    return int(lower.page_members[page, lower.pages[page]["size"] - 1])


@part
def newest_alpha_vector(store: Store, layer: int) -> int:
    """The number of a layer's newest alpha vector. No layer is ever without one."""
    return _newest_on(store.lower, store.lower.last_pages[layer])


@part
def add_alpha_vector(problem: Problem, store: Store, scratch: Scratch, node: int, action: int) -> int:
    """The point-based backup at a node whose links under `action` are up to date. Returns the new one's number."""
    blocks, transitions, lower, counts = problem.blocks, problem.transitions, store.lower, store.counts
    layer, number = store.graph.nodes[node]["layer"], counts[ALPHA_VECTORS]
    alpha_vector = lower.alpha_vectors[number]
    alpha_vector["layer"] = layer
    alpha_vector["action"] = action
    alpha_vector["first"] = counts[VALUES]
    alpha_vector["first_successor"] = counts[SUCCESSORS]

    # The sum over observations: what is earned from each next state.
    first_edge, end_edge = edges_of(problem, layer, action)
    offset = link_offset(problem, store, node)
    for edge in range(first_edge, end_edge):
        successor = store.graph.links[offset + edge]["best"]
        if successor < 0:  # This belief cannot see the observation, so any alpha vector will do.
            successor = newest_alpha_vector(store, next_layer(problem, layer, edge))
        lower.successors[counts[SUCCESSORS] + edge - first_edge] = successor
        values = lower.values[_span(lower, successor)]
        for entry in range(_index(blocks.entry_firsts[edge]), _index(problem.window.entry_ends[edge])):
            state, slot = blocks.states[entry], blocks.slots[entry]
            value = values[slot] if slot < len(values) else problem.floor[state]
            scratch.earnings[state] += blocks.likelihoods[entry] * value

    # The sum over next states.
    first_member, size = members_of(problem, layer)
    alpha_vector["size"] = size
    members = blocks.members[first_member : first_member + size]
    for place in range(len(members)):
        row = _index(action * len(problem.rewards) + members[place])
        later = 0.0
        for entry in range(transitions.indptr[row], transitions.indptr[row + _index(1)]):
            later += transitions.data[entry] * scratch.earnings[transitions.indices[entry]]
        lower.values[alpha_vector["first"] + place] = problem.rewards[members[place], action] + problem.discount * later
    for edge in range(first_edge, end_edge):
        for entry in range(_index(blocks.entry_firsts[edge]), _index(problem.window.entry_ends[edge])):
            scratch.earnings[blocks.states[entry]] = 0.0

    _put_on_page(problem, store, number)
    counts[ALPHA_VECTORS] += 1
    counts[VALUES] += size
    counts[SUCCESSORS] += end_edge - first_edge
    counts[CHANGES] += 1
    return int(number)


@part
def _span(lower: LowerBound, number: int) -> slice:
    """Where an alpha vector lies in `lower.values`."""
    alpha_vector = lower.alpha_vectors[number]
    return slice(alpha_vector["first"], alpha_vector["first"] + alpha_vector["size"])


@part
def _put_on_page(problem: Problem, store: Store, number: int) -> None:
    lower, counts = store.lower, store.counts
    layer, values = lower.alpha_vectors[number]["layer"], lower.values[_span(lower, number)]
    first_member, size = members_of(problem, layer)
    page = lower.last_pages[layer]
    if page < 0 or lower.pages[page]["size"] == PAGE:
        head = lower.pages[counts[PAGES]]
        head["first"] = counts[CELLS]
        head["previous"] = page
        head["size"] = 0
        head["length"] = size
        head["is_padded"] = False
        for k in range(counts[CELLS], counts[CELLS] + size * PAGE):
            lower.cells[k] = 0.0
        page = lower.last_pages[layer] = counts[PAGES]
        counts[PAGES] += 1
        counts[CELLS] += size * PAGE
    head = lower.pages[page]
    for slot in range(size):
        value = values[slot] if slot < len(values) else problem.floor[problem.blocks.members[first_member + slot]]
        lower.cells[head["first"] + slot * PAGE + head["size"]] = value
    lower.page_members[page, head["size"]] = number
    head["size"] += 1
    if len(values) < size:
        head["is_padded"] = True


@kernel(work=lambda problem, store, kept: steps_or_whole_search(problem, 10 * len(kept)), fixed_types=True)
def keep_alpha_vectors(problem: Problem, store: Store, kept: Ints) -> None:
    """Rebuild the pages from the alpha vectors that are `kept`, in rising order."""
    store.counts[PAGES] = 0
    store.counts[CELLS] = 0
    for layer in range(len(store.lower.last_pages)):
        store.lower.last_pages[layer] = -1
    for number in kept:
        _put_on_page(problem, store, number)


@kernel(work=lambda problem, store, *_: 20 * (store.counts[VALUES] + store.counts[SUCCESSORS]), fixed_types=True)
def close_policy_graph(problem: Problem, store: Store, order: Ints, count: int, stand_ins: Ints) -> int:
    """Extend `order` by all that its first `count` alpha vectors lead to, and return how many that makes.

    `stand_ins` starts as -1. It gets, for each alpha vector met, itself or one in use that is nowhere worse.
    """
    for k in range(count):
        stand_ins[order[k]] = order[k]
    last_step = len(problem.fast_informed) - 2
    done = 0
    while done < count:
        alpha_vector = store.lower.alpha_vectors[order[done]]
        done += 1
        if problem.has_horizon and step_of(problem, alpha_vector["layer"]) == last_step:
            continue
        first_edge, end_edge = edges_of(problem, alpha_vector["layer"], alpha_vector["action"])
        for k in range(end_edge - first_edge):
            successor = store.lower.successors[alpha_vector["first_successor"] + k]
            if stand_ins[successor] < 0:
                better = _dominating(store.lower, successor)
                if stand_ins[better] < 0:
                    stand_ins[better] = better
                    order[count] = better
                    count += 1
                stand_ins[successor] = stand_ins[better]
    return count


@part
def _dominating(lower: LowerBound, number: int) -> int:
    """A recent alpha vector that is at least as good in every state, or else this one itself."""
    values = lower.values[_span(lower, number)]
    page = lower.last_pages[lower.alpha_vectors[number]["layer"]]
    for _ in range(_PAGES_SEARCHED_FOR_A_BETTER):
        for column in range(lower.pages[page]["size"] - 1, -1, -1):
            other = lower.page_members[page, column]
            others = lower.values[_span(lower, other)]
            slot = 0
            while slot < len(values) <= len(others) and others[slot] >= values[slot]:
                slot += 1
            if slot == len(values):
                return int(other)
        page = lower.pages[page]["previous"]
        if page < 0:
            break
    return number
