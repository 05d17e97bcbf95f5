"""Heuristic search value iteration, HSVI (Smith and Simmons 2004, 2005).

It keeps two bounds on the value of every belief: `alpha_vectors` below, and the `sawtooth` and the
`fast_informed_bound` above. The Bellman backup of a bound is again a bound, and no looser:

    Q(b, a) = b . R(a) + discount * sum over o of P(o | b, a) V(b after a and o)        V(b) = max over a of Q(b, a)

A trial walks down from the start. It takes the action with the best upper bound, and the observation whose belief has
the most *excess* gap between its bounds, weighted by its probability. The gap that is allowed grows by 1 / discount
a step, so the walk ends. Both bounds are then backed up along the path, from its end to the start.

While the upper bound is loose, such trials seldom meet the beliefs that the best policy so far leads to, and those are
where the lower bound can gain. So every second trial first follows that policy, for a random number of steps and with
random observations, and also goes deeper.

A *node* is a belief that a trial has visited. An *edge* is an observation that can follow an action, and a node's
*link* for it holds P(o | b, a) and the child's two bounds, already multiplied by that probability. So Q is a plain sum
over links. A *layer* is a set of states that beliefs stay within; without a horizon, a small model may have just one.
`store` lays these out, and `search.Search` runs the trials.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Ints
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import first_largest
from trackdown.pomdp.pointbased.alpha_vectors import add_alpha_vector, best_alpha_vector, newest_alpha_vector
from trackdown.pomdp.pointbased.belief_graph import (
    child_of,
    condition,
    edges_of,
    find_node,
    link_offset,
    load,
    next_layer,
    predict,
)
from trackdown.pomdp.pointbased.fast_informed_bound import fast_informed_value
from trackdown.pomdp.pointbased.sawtooth import add_point, has_new_points, sawtooth
from trackdown.pomdp.pointbased.store import (
    ALPHA_VECTORS,
    CHANGES,
    DRAW,
    FOLLOWS_POLICY,
    PENDING,
    POOLS,
    ROUNDING,
    SERIAL,
    WORK,
    Problem,
    Scratch,
    Store,
    steps_or_whole_search,
)

# A trial goes on while a belief's gap, discounted, is above this share of the start's.
_FOCUS, _POLICY_FOCUS = 0.5, 0.25
_MODULUS = 2**31 - 1
# A deep trial can take seconds. After so much work it pauses, so that limits and Ctrl-C are heard.
_MOST_WORK_A_CALL = 50_000_000


class Limits(NamedTuple):
    """When `run_trials` returns, and how deep its trials go."""

    gap: float
    work: int
    depth: int
    root: int
    pools: Ints  # A pool that is fuller may have no room for another trial.


@kernel(work=lambda problem, store, scratch, limits: steps_or_whole_search(problem, limits.work), fixed_types=True)
def run_trials(problem: Problem, store: Store, scratch: Scratch, limits: Limits) -> int:
    """Run trials from the start until one of the `limits` is reached. Returns the depth of the deepest.

    If it pauses with backups PENDING, the next call goes on there.
    """
    start, counts, deepest = store.graph.nodes[limits.root], store.counts, 0
    scratch.path[0] = limits.root
    pause = counts[WORK] + _MOST_WORK_A_CALL
    while True:
        while counts[PENDING] > 0:
            if counts[WORK] > pause:
                return deepest
            counts[PENDING] -= 1
            _back_up(problem, store, scratch, scratch.path[counts[PENDING]])

        # Trials come in pairs: only HSVI's own is sure to change a bound, if any can be changed.
        follows_policy, gap = counts[FOLLOWS_POLICY], start["upper"] - start["lower"]
        if (counts[WORK] >= limits.work and not follows_policy) or not gap > limits.gap:
            return deepest
        for pool in range(POOLS):
            if counts[pool] > limits.pools[pool]:
                return deepest
        allowed_gap = max(0.9 * limits.gap, (_POLICY_FOCUS if follows_policy else _FOCUS) * gap)
        policy_steps = 1 + int(_uniform(store) * limits.depth / 2) if follows_policy else 0
        depth = _explore(problem, store, scratch, allowed_gap, limits.depth, policy_steps)
        deepest = max(deepest, depth)
        counts[PENDING], counts[FOLLOWS_POLICY] = depth, 1 - follows_policy


@part
def _explore(
    problem: Problem, store: Store, scratch: Scratch, allowed_gap: float, most_depth: int, policy_steps: int
) -> int:
    """Walk down from `scratch.path[0]`, noting the nodes in that path. Returns how many there are."""
    depth, best = 0, int(store.graph.nodes[scratch.path[0]]["best"])
    while True:
        node = scratch.path[depth]
        on_policy = depth < policy_steps
        depth += 1
        allowed_gap /= problem.discount
        if on_policy:
            action = store.lower.alpha_vectors[best]["action"]
            _upper_q(problem, store, scratch, node, action)
        else:
            action = _back_up_upper(problem, store, scratch, node)
        _lower_q(problem, store, scratch, node, action)  # For the children's gaps.
        edge = _choose_edge(problem, store, node, action, allowed_gap, on_policy)
        if edge < 0 or depth == most_depth:
            return int(depth)
        best = store.graph.links[link_offset(problem, store, node) + edge]["best"]
        scratch.path[depth] = child_of(problem, store, scratch, node, action, edge)


@part
def _choose_edge(problem: Problem, store: Store, node: int, action: int, allowed_gap: float, at_random: bool) -> int:
    """The edge whose child has the most weighted excess gap, or one drawn in proportion to that; -1 if none has any."""
    first_edge, end_edge = edges_of(problem, store.graph.nodes[node]["layer"], action)
    offset = link_offset(problem, store, node)
    chosen, most, total = -1, 0.0, 0.0
    for edge in range(first_edge, end_edge):
        link = store.graph.links[offset + edge]
        excess = link["upper"] - link["lower"] - link["probability"] * allowed_gap
        if excess > 0:
            total += excess
            if _uniform(store) * total < excess if at_random else excess > most:
                chosen, most = edge, excess
    return chosen


@part
def _uniform(store: Store) -> float:
    """A number between 0 and 1, by Lehmer's generator. Every search draws the same ones."""
    store.counts[DRAW] = (48271 * store.counts[DRAW] + 1) % _MODULUS
    return float(store.counts[DRAW] / _MODULUS)


@kernel(work=lambda problem, *_: steps_or_whole_search(problem, 1000), fixed_types=True)
def back_up_belief(problem: Problem, store: Store, scratch: Scratch, layer: int, size: int) -> int:
    """Back up both bounds at the belief in hand, outside any trial. Returns its node."""
    node = find_node(problem, store, scratch, layer, size)
    _back_up(problem, store, scratch, node)
    return node


@part
def _back_up(problem: Problem, store: Store, scratch: Scratch, node: int) -> None:
    favourite = _back_up_upper(problem, store, scratch, node)
    _back_up_lower(problem, store, scratch, node, favourite)


@part(inline=False)
def _back_up_upper(problem: Problem, store: Store, scratch: Scratch, node: int) -> int:
    """Lower a node's upper bound to its best Q, as a new sawtooth point. Returns the action of that Q."""
    own, upper_q = store.graph.nodes[node], store.graph.upper_q[node]
    # Old bounds are still bounds, so only an action that comes out on top needs a fresh one.
    fresh = -1
    while True:
        favourite = first_largest(upper_q, len(upper_q))
        if favourite == fresh:
            break
        upper_q[favourite] = min(upper_q[favourite], _upper_q(problem, store, scratch, node, favourite))
        fresh = favourite
    if upper_q[favourite] < own["upper"] - own["noise"]:
        own["upper"] = upper_q[favourite]
        add_point(problem, store, scratch, node, store.counts[SERIAL])
        store.counts[SERIAL] += 1
        store.counts[CHANGES] += 1
    return favourite


@part(inline=False)
def _back_up_lower(problem: Problem, store: Store, scratch: Scratch, node: int, favourite: int) -> None:
    """Raise a node's lower bound to its best Q, as a new alpha vector, unless an old one does as well."""
    own, upper_q = store.graph.nodes[node], store.graph.upper_q[node]
    size = load(problem, store, scratch, node)
    own["best"], own["lower"] = best_alpha_vector(
        store, scratch, own["layer"], size, own["alpha_vectors_seen"], own["best"], own["lower"]
    )
    best_action, best_q = favourite, _lower_q(problem, store, scratch, node, favourite)
    for action in range(len(upper_q)):
        if action != favourite and upper_q[action] > max(best_q, own["lower"]):
            q = _lower_q(problem, store, scratch, node, action)
            if q > best_q:
                best_action, best_q = action, q
    if best_q > own["lower"] + own["noise"] + ROUNDING * abs(best_q):
        own["best"] = add_alpha_vector(problem, store, scratch, node, best_action)
        own["lower"] = best_q
    own["alpha_vectors_seen"] = store.counts[ALPHA_VECTORS]


@part
def _upper_q(problem: Problem, store: Store, scratch: Scratch, node: int, action: int) -> float:
    return _q(problem, store, scratch, node, action, np.bool_(True))


@part
def _lower_q(problem: Problem, store: Store, scratch: Scratch, node: int, action: int) -> float:
    return _q(problem, store, scratch, node, action, np.bool_(False))


@part(inline=False)
def _q(problem: Problem, store: Store, scratch: Scratch, node: int, action: int, of_upper: np.bool_) -> float:
    """Q(b, a) by one of the bounds. Each link remembers its child's bound, and reads only what is new since."""
    own = store.graph.nodes[node]
    first_edge, end_edge = edges_of(problem, own["layer"], action)
    offset = link_offset(problem, store, node)
    later, predicted = 0.0, False
    for edge in range(first_edge, end_edge):
        link = store.graph.links[offset + edge]
        layer = next_layer(problem, own["layer"], edge)
        # A link is stale if the bound has gained sawtooth points, or alpha vectors, since it was last read.
        if of_upper:
            stale = has_new_points(store, layer, link["points_seen"])
        else:
            stale = newest_alpha_vector(store, layer) >= link["alpha_vectors_seen"]
        unvisited = link["upper"] == np.inf
        if stale and (unvisited or link["probability"] > 0):
            if not predicted:
                predict(problem, store, scratch, node, action, wipe=False)
                predicted = True
            size, link["probability"] = condition(problem, scratch, edge)
            if size == 0:  # This observation cannot follow at this belief.
                link["upper"] = link["lower"] = 0.0
            elif of_upper:
                upper = fast_informed_value(problem, scratch, layer, size) if unvisited else link["upper"]
                link["upper"] = sawtooth(problem, store, scratch, layer, size, link["points_seen"], upper)
                link["points_seen"] = store.counts[SERIAL]
            else:
                link["best"], link["lower"] = best_alpha_vector(
                    store, scratch, layer, size, link["alpha_vectors_seen"], link["best"], link["lower"]
                )
                link["alpha_vectors_seen"] = store.counts[ALPHA_VECTORS]
        later += link["upper"] if of_upper else link["lower"]
    if predicted:
        predict(problem, store, scratch, node, action, wipe=True)
    store.counts[WORK] += 20 * (end_edge - first_edge) + 20 * own["size"]
    return float(store.graph.rewards[node, action] + problem.discount * later)
