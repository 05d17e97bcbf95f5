r"""DESPOT's trials and backups: heuristic search in the tree that a fixed sample of scenarios can reach.

Each node has a lower and an upper bound. With $r(b, a)$ the reward that the scenarios of $b$ earn, both follow

$$V(b) = \max \left[ V_{default}(b), \; \max_a \left( r(b, a) + \sum_o V(b_{a,o}) \right) \right]$$

A trial takes the action with the best upper bound, and the observation whose gap most exceeds its share of the root's.
It goes on through the leaves that it expands, until no gap does. Here many trials are under way at once. Each waits at
its leaf, so that one call of the model expands them all.

Source: Ye, Somani, Hsu and Lee, "DESPOT: Online POMDP planning with regularization" (2017).
"""

import numpy as np

from trackdown.core.arrays import Array, Ints
from trackdown.core.jit import kernel, part
from trackdown.pomdp.online.tree import Tree, Trials

# A trial ends where the gap, for each scenario, is below this share of the root's. The source calls it xi.
_TARGET_SHARE = 0.95
_ENDED = OFF_THE_TREE = -1


def worth_compiling(*_: object) -> float:
    """A search fills whatever budget it gets, so it never has too little work."""
    return np.inf


@kernel(work=worth_compiling, fixed_types=True)
def advance(tree: Tree, trials: Trials, may_start: int, most_particles: int) -> tuple[int, int, int]:
    """Lead each trial to its next leaf, and start new ones while the leaves have under `most_particles`.

    Returns the numbers of leaves, of their particles, and of trials started.
    """
    for trial in range(len(trials.lengths)):
        _back_up_path(tree, trials, trial)
    root = tree.nodes[0]
    target = _TARGET_SHARE * (root["upper"] - root["lower"]) / root["particles"]

    leaves = particles = started = 0
    for starting in (False, True):
        for trial in range(len(trials.lengths)):
            if starting:
                if started == may_start or particles >= most_particles:
                    break
                if trials.lengths[trial]:
                    continue
                trials.paths[trial, 0], trials.lengths[trial] = 0, 1
                started += 1
            elif trials.lengths[trial] == 0:
                continue
            leaf = _descend(tree, trials, trial, target)
            if leaf != _ENDED:
                trials.leaves[leaves] = leaf
                leaves += 1
                particles += tree.nodes[leaf]["particles"] * tree.nodes[leaf]["copies"]
                # Until it is expanded the leaf looks settled, which sends the other trials elsewhere.
                tree.nodes[leaf]["upper"] = tree.nodes[leaf]["lower"]
            _back_up_path(tree, trials, trial)
            if leaf == _ENDED:
                trials.lengths[trial] = 0
    return leaves, particles, started


@part(inline=False)
def _descend(tree: Tree, trials: Trials, trial: int, target: float) -> int:
    """Extend a trial's path to a leaf, and return that; unless the trial ends first."""
    here = trials.paths[trial, trials.lengths[trial] - 1]
    while tree.nodes[here]["edges"]:
        edge = tree.edges[_back_up(tree, here)]
        most, here = 0.0, _ENDED
        for branch in range(edge["first_branch"], edge["first_branch"] + edge["branches"]):
            child = tree.nodes[tree.branches[branch]["child"]]
            excess = child["upper"] - child["lower"] - max(target, 0) * child["particles"]
            if excess > most:
                most, here = excess, tree.branches[branch]["child"]
        if here == _ENDED:
            return _ENDED
        trials.paths[trial, trials.lengths[trial]] = here
        trials.lengths[trial] += 1
    return int(here)


@part(inline=False)
def _back_up_path(tree: Tree, trials: Trials, trial: int) -> None:
    for place in range(trials.lengths[trial] - 1, -1, -1):
        _back_up(tree, trials.paths[trial, place])


@part(inline=False, in_order=True)
def _back_up(tree: Tree, index: int) -> int:
    """Bellman's backup of both bounds. Returns the edge with the best upper bound."""
    node = tree.nodes[index]
    best = node["first_edge"]
    if node["edges"] == 0:
        return int(best)
    node["lower"], share = node["default"], 1 / node["copies"]
    for each in range(node["first_edge"], node["first_edge"] + node["edges"]):
        edge = tree.edges[each]
        lower = upper = edge["reward"]
        for branch in range(edge["first_branch"], edge["first_branch"] + edge["branches"]):
            child = tree.nodes[tree.branches[branch]["child"]]
            lower += child["lower"]
            upper += child["upper"]
        edge["lower"], edge["upper"] = lower * share, upper * share
        node["lower"] = max(node["lower"], edge["lower"])
        if edge["upper"] > tree.edges[best]["upper"]:
            best = each
    node["upper"] = max(node["lower"], tree.edges[best]["upper"])
    return int(best)


@kernel(work=worth_compiling, allocates=True, fixed_types=True)
def back_up_all(tree: Tree) -> None:
    """Bring every node up to date. A trial backs up only its own path, and a shared node lies on several."""
    latest_at = np.full(len(tree.discounts), -1)
    before = np.empty(tree.used[0]["nodes"], np.int32)
    for index in range(len(before)):
        if tree.nodes[index]["edges"]:
            depth = tree.nodes[index]["depth"]
            before[index], latest_at[depth] = latest_at[depth], index
    for depth in range(len(latest_at) - 1, -1, -1):
        index = latest_at[depth]
        while index >= 0:
            _back_up(tree, index)
            index = before[index]


@kernel(work=worth_compiling)
def take_branches(tree: Tree, observations: Array, edges: Ints, policies: Ints) -> None:
    """Move each run to the best edge after its observation, and note the default policy of the node that it met."""
    for run in range(len(edges)):
        edge = tree.edges[edges[run]]
        edges[run] = OFF_THE_TREE
        for branch in range(edge["first_branch"], edge["first_branch"] + edge["branches"]):
            if tree.branches[branch]["key"] == observations[run]:
                node = tree.nodes[tree.branches[branch]["child"]]
                policies[run], most = node["policy"], node["default"]
                for each in range(node["first_edge"], node["first_edge"] + node["edges"]):
                    if tree.edges[each]["lower"] > most:
                        edges[run], most = each, tree.edges[each]["lower"]
                break
