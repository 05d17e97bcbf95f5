"""Which states and actions a policy can meet, however rarely. A simulation must allow for those that it missed."""

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Ints, Matrix, Sparse
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.rows import row_entries, steps_from

# In table entries, of which one round of the search is charged a few thousand besides its own.
_MOST_WORK, _WORK_A_ROUND = 2_000_000, 2000
_MOST_MARKS = 50_000_000


def reachable_by_actions(model: POMDP, actions: Ints, horizon: int | None) -> Bools:
    """(states, actions): what some sequence of these `actions` can meet."""
    steps = steps_from(_links(model, actions), model.start > 0)
    return np.outer(steps < (horizon or np.inf), np.isin(np.arange(model.n_actions), actions))


def can_lead_to(model: POMDP, targets: Bools) -> Bools:
    """The states from which some actions can lead to one of the `targets`."""
    backwards = sparse.csr_array(_links(model, np.arange(model.n_actions)).T)
    return np.isfinite(steps_from(backwards, targets))


def reachable_by_graph(model: POMDP, actions: Ints, successors: Matrix, horizon: int | None) -> Bools:
    """(states, actions): what a policy graph can meet, by breadth-first search over pairs of a node and a state.

    Where that would take long, the answer is for any sequence of the graph's actions.
    """
    n, transitions, emissions = model.n_states, model._transitions, model._emissions
    if len(actions) * n > _MOST_MARKS:
        return reachable_by_actions(model, actions, horizon)
    reached = np.zeros((n, model.n_actions), np.bool_)
    visited = np.zeros(len(actions) * n, np.bool_)
    held = np.flatnonzero(model.start)
    frontier = model.openings._of(held) * n + held  # Of ``node * n + state``.
    step = work = 0
    while len(frontier):
        visited[frontier] = True
        nodes, states = np.divmod(frontier, n)
        reached[states, actions[nodes]] = True
        step += 1
        if step == horizon:
            break

        pairs = states * model.n_actions + actions[nodes]
        work += _WORK_A_ROUND + _entries_in(transitions, pairs)
        if work > _MOST_WORK:
            return reachable_by_actions(model, actions, horizon)
        owners, moves = row_entries(transitions.indptr, pairs)
        nodes, states = np.divmod(np.unique(nodes[owners] * n + transitions.indices[moves]), n)

        arrivals = actions[nodes] * n + states
        work += _entries_in(emissions, arrivals)
        if work > _MOST_WORK:
            return reachable_by_actions(model, actions, horizon)
        owners, emitted = row_entries(emissions.indptr, arrivals)
        next_nodes = np.asarray(successors[nodes[owners], emissions.indices[emitted]], np.intp) - 1
        found = next_nodes * n + states[owners]
        frontier = np.unique(found[~visited[found]])
    return reached


def _links(model: POMDP, actions: Ints) -> Sparse:
    """(states, states): where one of these actions can lead."""
    moves = model._transitions.tocoo()
    states, taken = np.divmod(moves.row, model.n_actions)
    usable = np.isin(taken, actions) & (moves.data > 0)
    return sparse.csr_array((np.ones(usable.sum()), (states[usable], moves.col[usable])), (model.n_states,) * 2)


def _entries_in(table: Sparse, rows: Ints) -> int:
    return int((table.indptr[rows + 1] - table.indptr[rows]).sum())
