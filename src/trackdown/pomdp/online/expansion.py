"""Expand many leaves at once: list every particle under every action, and sort what follows by observation.

The model is called between these kernels, on whole arrays, so they are compiled once for all models.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.core.numerics.sampling import random_bits
from trackdown.pomdp.online.despot import worth_compiling
from trackdown.pomdp.online.packing import hash_row
from trackdown.pomdp.online.tree import Tree

_SHARED = -1


class Batch(NamedTuple):
    """What the model is to step: a row for each leaf, legal action, copy and particle, in that order."""

    words: Array
    actions: Ints
    uniforms: Floats
    scenarios: Array


class Stepped(NamedTuple):
    """What followed each row of a batch. The observations are keys."""

    words: Array
    observations: Array
    rewards: Floats
    ended: Bools
    scenarios: Array


@kernel(work=worth_compiling, fixed_types=True)
def add_edges(tree: Tree, leaves: Ints, legal: Bools, luck: int, batch: Batch) -> int:
    """Give each leaf an edge for each of its `legal` actions, and fill the batch. Returns its number of rows."""
    used, row = tree.used[0], 0
    for place in range(len(leaves)):
        node = tree.nodes[leaves[place]]
        node["first_edge"] = used["edges"]
        count, first_row = node["particles"] * node["copies"], row
        _list_particles(tree, node, luck, batch, first_row)
        for action in range(legal.shape[1]):
            if legal[place, action]:
                tree.edges[used["edges"]]["action"] = action
                used["edges"] += 1
                node["edges"] += 1
                _copy_rows(batch.words, first_row, row, count)
                _copy_rows(batch.uniforms, first_row, row, count)
                for each in range(count):
                    batch.actions[np.uint64(row + each)] = action
                    batch.scenarios[np.uint64(row + each)] = batch.scenarios[np.uint64(first_row + each)]
                row += count
    return row


@part
def _list_particles(tree: Tree, node: Array, luck: int, batch: Batch, row: int) -> None:
    draws = batch.uniforms.shape[1]
    for copy in range(node["copies"]):
        for particle in range(node["first_particle"], node["first_particle"] + node["particles"]):
            for column in range(tree.words.shape[1]):
                batch.words[row, column] = tree.words[particle, column]
            scenario = int(tree.scenarios[particle])
            if copy:  # It goes on as a new scenario.
                scenario = random_bits(np.uint64(scenario * len(tree.discounts) + int(node["depth"])), copy) >> 22
            batch.scenarios[row] = scenario
            # A scenario has the same luck at a depth, whatever actions led there.
            counter = (scenario * len(tree.discounts) + int(node["depth"])) * draws
            for draw in range(draws):
                batch.uniforms[row, draw] = random_bits(np.uint64(luck), counter + draw) * 2.0**-53
            row += 1


@part
def _copy_rows(table: Array, start: int, place: int, count: int) -> None:
    if table.shape[1] == 1:  # The usual case, in a loop that vectorises.
        for row in range(count):
            table[np.uint64(place + row), 0] = table[np.uint64(start + row), 0]
        return
    for row in range(count):
        for column in range(table.shape[1]):
            table[np.uint64(place + row), column] = table[np.uint64(start + row), column]


@kernel(work=worth_compiling, fixed_types=True)
def add_children(tree: Tree, leaves: Ints, stepped: Stepped, branch_of: Ints) -> None:
    """Give each new edge its reward, and a child for each observation. `branch_of` is room for a number a row."""
    first_row = 0
    for leaf in leaves:
        parent = tree.nodes[leaf]
        for each in range(parent["first_edge"], parent["first_edge"] + parent["edges"]):
            edge = tree.edges[each]
            _add_branches(tree, parent, edge, stepped, first_row, branch_of)
            is_any_new = False
            for branch in range(edge["first_branch"], edge["first_branch"] + edge["branches"]):
                is_any_new |= _attach_child(tree, tree.branches[branch], parent["depth"] + 1)
            if is_any_new:
                _store_particles(tree, parent, stepped, first_row, branch_of)
            first_row += parent["particles"] * parent["copies"]


@part
def _add_branches(tree: Tree, parent: Array, edge: Array, stepped: Stepped, first_row: int, branch_of: Ints) -> None:
    """Group an edge's rows by observation. A child's key adds up a hash of each particle and its scenario."""
    used, mask = tree.used[0], np.uint64(len(tree.branch_slots) - 1)
    first = edge["first_branch"] = used["branches"]
    reward = 0.0
    for particle in range(parent["particles"] * parent["copies"]):
        row = np.uint64(first_row + particle)
        reward += stepped.rewards[row]
        if stepped.ended[row]:
            continue
        # Open addressing, in which the slots of earlier edges count as empty.
        seen = stepped.observations[row]
        slot = (seen * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
        while tree.branch_slots[slot] >= first and tree.branches[np.uint64(tree.branch_slots[slot])]["key"] != seen:
            slot = (slot + np.uint64(1)) & mask
        if tree.branch_slots[slot] < first:
            tree.branch_slots[slot] = used["branches"]
            new = tree.branches[used["branches"]]
            new["key"], new["particles"], new["child_key"] = seen, 0, np.uint64(parent["depth"])
            used["branches"] += 1
        branch_of[row] = tree.branch_slots[slot]
        branch = tree.branches[np.uint64(branch_of[row])]
        branch["particles"] += 1
        branch["child_key"] += hash_row(stepped.words, int(row), stepped.scenarios[row])
    edge["reward"] = tree.discounts[parent["depth"]] * reward
    edge["branches"] = used["branches"] - first


@part
def _attach_child(tree: Tree, branch: Array, depth: int) -> bool:
    """Lead a branch to the node with its particles, and say whether that is new."""
    used = tree.used[0]
    slot = branch["child_key"] & np.uint64(len(tree.node_slots) - 1)
    known = tree.nodes[tree.node_slots[slot]]
    if known["key"] == branch["child_key"] and known["depth"] == depth:
        branch["child"], branch["place"] = tree.node_slots[slot], _SHARED
        return False
    child = tree.nodes[used["nodes"]]
    child["key"], child["depth"], child["first_edge"], child["edges"] = branch["child_key"], depth, 0, 0
    child["first_particle"], child["particles"] = used["particles"], branch["particles"]
    child["copies"] = 1 + (tree.fewest - 1) // branch["particles"]
    branch["child"] = tree.node_slots[slot] = used["nodes"]
    branch["place"] = used["particles"]
    used["nodes"] += 1
    used["particles"] += branch["particles"]
    return True


@part
def _store_particles(tree: Tree, parent: Array, stepped: Stepped, first_row: int, branch_of: Ints) -> None:
    for particle in range(parent["particles"] * parent["copies"]):
        row = np.uint64(first_row + particle)
        if stepped.ended[row]:
            continue
        branch = tree.branches[np.uint64(branch_of[row])]
        if branch["place"] != _SHARED:
            place = np.uint64(branch["place"])
            for column in range(tree.words.shape[1]):
                tree.words[place, column] = stepped.words[row, column]
            tree.scenarios[place] = stepped.scenarios[row]
            branch["place"] += 1


@kernel(work=worth_compiling, fixed_types=True)
def set_bounds(tree: Tree, first_node: int, lower: Floats, upper: Floats) -> None:
    """Bound the nodes from `first_node` on, given (particles, policies) values for their particles.

    A node takes the column with the best sum. So all its particles follow one policy, as they would have to.
    """
    first_row = 0
    for index in range(first_node, tree.used[0]["nodes"]):
        node = tree.nodes[index]
        discount = tree.discounts[node["depth"]]
        node["policy"], earned = _best_column(lower, first_row, node["particles"])
        node["default"] = node["lower"] = node["upper"] = discount * earned
        if node["depth"] < len(tree.discounts) - 1:
            node["upper"] = discount * max(earned, _best_column(upper, first_row, node["particles"])[1])
        first_row += node["particles"]


@part
def _best_column(values: Floats, first_row: int, count: int) -> tuple[int, float]:
    best, most = 0, -np.inf
    for column in range(values.shape[1]):
        total = 0.0
        for row in range(first_row, first_row + count):
            total += values[np.uint64(row), column]
        if total > most:
            best, most = column, total
    return best, most
